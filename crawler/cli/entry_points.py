"""Gives our commands to a Scrapy project that has the add-on, and to no other.

Scrapy loads every installed package's commands, before any add-on and for every project.
"""

import argparse
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from scrapy.commands import ScrapyCommand
from scrapy.utils.project import get_project_settings, inside_project

from crawler.base.errors import leave

ADDON = "crawler.Mannerly"
_NAMES_OF_THE_ADDON = {ADDON, "settings.addon.Mannerly", "crawler.settings.addon.Mannerly"}


class _NotAdopted(ScrapyCommand):
    requires_crawler_process = False

    def short_desc(self) -> str:
        return "(Mannerly's; needs its add-on)"

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        leave(f"use the `mannerly` command, or add ADDONS = {{{ADDON!r}: 0}} to this project")


class _NoProject(_NotAdopted):
    """Scrapy keeps such a command from use outside a project, unless an entry point names it."""

    def short_desc(self) -> str:
        return "(needs a project)"

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        leave("`scrapy` has this command only within a project; `mannerly` has it in any folder")


@cache
def _is_adopted() -> bool:
    addons = get_project_settings()["ADDONS"]
    names = {
        key if isinstance(key, str) else f"{key.__module__}.{key.__name__}"
        for key in addons
        if addons[key] is not None
    }
    return bool(names & _NAMES_OF_THE_ADDON)


def __getattr__(name: str) -> type[ScrapyCommand]:
    """Each entry point names its command here."""
    if name.startswith("_") or find_spec(f"crawler.commands.{name}") is None:
        raise AttributeError(name)
    package = "crawler.commands" if _is_adopted() else "scrapy.commands"
    if find_spec(f"{package}.{name}") is None:
        return _NotAdopted
    command: type[ScrapyCommand] = import_module(f"{package}.{name}").Command
    return _NoProject if command.requires_project and not inside_project() else command
