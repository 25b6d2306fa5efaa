"""For scrapyd-deploy, which builds its egg through this file. The package is in pyproject.toml."""

import sys

if sys.argv[1:2] in (["clean"], ["bdist_egg"], ["bdist_uberegg"]):
    from crawler.deploy.egg import setup
else:
    from setuptools import setup

setup()
