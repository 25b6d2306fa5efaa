"""The settings module of a scrapyd job. It is copied to the top of each egg, and runs from there.

scrapyd puts an egg last on the import path, so a Mannerly that is installed on the node would run
in place of the deployed one. Only the egg has this module, which puts the egg first.
"""

import sys
from pathlib import Path

_EGG = str(Path(__file__).parent)

if __package__ != "crawler.deploy":
    sys.path.insert(0, _EGG)

    from crawler.deploy.unpacking import unpack
    from crawler.settings import project

    globals().update({name: value for name, value in vars(project).items() if name.isupper()})
    globals().update(unpack(_EGG, project.ADDONS))
