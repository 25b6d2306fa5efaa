"""`genspider`: writes a new spider from one of our templates, or one of Scrapy's."""

import argparse
import json
import keyword
import re
from importlib import import_module
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

from scrapy.commands import genspider
from scrapy.spiderloader import get_spider_loader

from crawler.base.errors import UserError
from crawler.cli.base_command import Checked, plain_errors
from crawler.inputs.typed_urls import start_url
from crawler.redaction.redact import redact_text
from crawler.scrapy_internals.commands import edit_file, template_variables
from crawler.urls.parameters import without_session_ids


class Command(Checked, genspider.Command):
    def syntax(self) -> str:
        return "[options] <name> <url>"

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        with plain_errors():
            if opts.list:
                print(
                    "\n".join(
                        ["Available templates:", *(f"  {name}" for name in self._templates())]
                    )
                )
            elif opts.dump:
                print(self._template(opts.dump))
            elif len(args) != 2:
                raise UserError("name the new spider and its URL: genspider -t listing NAME URL")
            else:
                self._generate(args[0], args[1], opts)

    def _generate(self, name: str, typed_url: str, opts: argparse.Namespace) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
            raise UserError(
                f"a spider's name is made of letters, digits, _, . and -, unlike {name!r}"
            )
        if (url := start_url(typed_url)) is None:
            raise UserError(f"{redact_text(typed_url)!r} is not an http(s) URL")
        if redact_text(url) != without_session_ids(url):
            raise UserError(
                "the URL holds a key or a password: leave that out, and use secret() in the spider"
            )
        module = genspider.sanitize_module_name(name)
        module += "_" if keyword.iskeyword(module) else ""
        path = self._folder() / f"{module}.py"
        template = self._template(opts.template)
        if not opts.force and (path.exists() or name in get_spider_loader(self.settings).list()):
            taken = path if path.exists() else f"a spider named {name!r}"
            raise UserError(f"there is {taken} already: choose another name, or add --force")
        values = template_variables(self, module, name, url, opts.template)
        # Within a Python string, whichever quotes a template uses.
        values["url"] = json.dumps(url)[1:-1].replace("'", "%27")
        values |= {"domain": urlsplit(url).hostname, "NAME": module.upper()}
        path.parent.mkdir(exist_ok=True)
        path.write_text(Template(template).safe_substitute(values), "utf-8")
        print(f"Wrote {path}. Put in the site's selectors, then: crawl {name} -O {module}.jsonl")
        if opts.edit:
            self.exitcode = edit_file(self.settings["EDITOR"] or "vi", path)

    def _folder(self) -> Path:
        if self.config.user_spiders_dir is not None:
            return self.config.user_spiders_dir
        package = self.settings["NEWSPIDER_MODULE"]
        return Path(import_module(package).__path__[0]) if package else Path()

    def _templates(self) -> dict[str, Traversable]:
        folders = (files("crawler.spiders") / "templates", Path(self.templates_dir))
        found = (
            file for folder in folders for file in sorted(folder.iterdir(), key=lambda f: f.name)
        )
        return {
            file.name.removesuffix(".tmpl"): file for file in found if file.name.endswith(".tmpl")
        }

    def _template(self, name: str) -> str:
        own = Path(name if name.endswith(".tmpl") else f"{name}.tmpl")
        templates = self._templates()
        if not own.is_file() and name not in templates:
            raise UserError(f"there is no template {name!r}: there are {', '.join(templates)}")
        return (own if own.is_file() else templates[name]).read_text(encoding="utf-8-sig")
