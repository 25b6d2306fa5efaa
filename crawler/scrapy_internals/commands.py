"""The private parts of Scrapy's command line."""

import argparse
from pathlib import Path
from types import ModuleType
from typing import Any

from scrapy import cmdline
from scrapy.commands import ScrapyCommand
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.settings import Settings


def all_commands(settings: Settings) -> dict[str, ScrapyCommand]:
    """Scrapy's own, those of installed packages, and those in COMMANDS_MODULE."""
    return cmdline._get_commands_dict(settings, True)


def execute(name: str, command: ScrapyCommand, argv: list[str], settings: Settings) -> None:
    """Runs Scrapy's command line with this one command, so that no other is imported."""
    cmdline._get_commands_dict = lambda settings, inproject: {name: command}
    cmdline.execute(argv, settings)


def stop_reactor(process: AsyncCrawlerProcess) -> None:
    process._stop_reactor()


def import_file(path: Path) -> ModuleType:
    from scrapy.commands.runspider import _import_file

    return _import_file(path)


def edit_file(editor: str, path: Path) -> int:
    """Returns the editor's exit status."""
    from scrapy.commands.edit import _edit_file

    return _edit_file(editor, path)


def template_variables(genspider: Any, module: str, name: str, url: str, template: str) -> Any:
    """What Scrapy's `genspider` command fills into a spider's template."""
    return genspider._generate_template_variables(module, name, url, template)


class FetchHooks:
    """A mixin that comes before Scrapy's `fetch` command."""

    answered = False

    def _print_response(self, response: Any, opts: argparse.Namespace) -> None:
        self.answered = True
        super()._print_response(response, opts)  # type: ignore[misc]


class ShellHooks:
    """A mixin that comes before Scrapy's `shell` command."""

    def before_engine(self, crawler: Any) -> None:
        """Is called with the crawler, before its engine is made."""

    def after_engine(self, crawler: Any) -> None:
        """Is called once the engine has been made."""

    def _init_with_reactor(self, crawler: Any) -> None:
        self.before_engine(crawler)
        super()._init_with_reactor(crawler)  # type: ignore[misc]
        self.after_engine(crawler)
