"""`pack`: makes the current folder one that scrapyd-deploy can deploy."""

import argparse
import re
from pathlib import Path

from crawler.base.errors import UserError
from crawler.base.extras import require
from crawler.base.user_folder import PROJECT_SETTINGS
from crawler.cli.base_command import Reporting
from crawler.deploy import egg
from crawler.redaction.redact import redact_text
from crawler.urls.normalization import absolute

_URL = "http://localhost:6800/"
_SETUP = '''\
"""For scrapyd-deploy: packs Mannerly, spiders/, mannerly.toml and the modules here as an egg."""

from crawler.deploy.egg import setup

# Name any other files that jobs read, such as "urls.txt".
setup(also=[])
'''


class Command(Reporting):
    synopsis = "[options] [URL of scrapyd]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--project", help="its name in scrapyd (default: the folder's)")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        if self.settings["SETTINGS_MODULE"] != PROJECT_SETTINGS:
            raise UserError("a Scrapy project of your own needs no `pack`: run scrapyd-deploy")
        require("scrapyd", "deploying")
        folder, setup, targets = Path.cwd(), Path("setup.py"), Path("scrapy.cfg")
        url = self.one(args, "URL") if args else _URL
        if not absolute(url) or not url.isprintable():
            raise UserError(f"{redact_text(url)!r} should be scrapyd's URL, such as {_URL}")
        project = opts.project or re.sub(r"\W+", "_", folder.name, flags=re.ASCII) or "mannerly"
        if not re.fullmatch(r"\w[\w-]*", project, re.ASCII):
            raise UserError(f"--project {project!r} should be of letters, digits, _ and -")
        if setup.exists() and egg.__name__.encode() not in setup.read_bytes():
            raise UserError("there is another setup.py here: move it away")
        has_target = targets.exists() and b"[deploy" in targets.read_bytes()
        if has_target and (args or opts.project):
            raise UserError("scrapy.cfg has a [deploy] section already: change it there")
        written = []
        if not setup.exists():
            setup.write_text(_SETUP, "utf-8")
            written.append(str(setup))
        if not has_target:
            gap = "\n" if targets.exists() else ""
            address = url.rstrip("/").replace("%", "%%")
            with targets.open("a", encoding="utf-8") as file:
                file.write(f"{gap}[deploy]\nurl = {address}/\nproject = {project}\n")
            written.append(str(targets))
        done = f"Wrote {' and '.join(written)}" if written else "This folder is ready"
        self.show(opts, {"written": written}, [f"{done}. Now: scrapyd-deploy"])
