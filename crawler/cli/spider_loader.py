"""Finds spiders: the built-in ones, and those in the user's own `spiders/` folder."""

import builtins
import traceback
from importlib.resources import files
from pathlib import Path

from scrapy import Request, Spider, spiderloader
from scrapy.settings import BaseSettings
from scrapy.utils.misc import walk_modules_iter
from scrapy.utils.spider import iter_spider_classes

from crawler.base.errors import UserError


class SpiderLoader(spiderloader.SpiderLoader):
    """Adds the package at USER_SPIDERS_DIR to SPIDER_MODULES.

    A user's spider replaces a built-in one of its name, and a file that cannot be imported is a
    one-line error. The folder around that package must be importable already.
    """

    def __init__(self, settings: BaseSettings) -> None:
        super().__init__(settings)
        folder = settings["USER_SPIDERS_DIR"] and Path(settings["USER_SPIDERS_DIR"]).resolve()
        # In a clone, that folder is the one with the built-in spiders.
        is_theirs = folder and folder != Path(str(files("crawler.spiders"))).resolve()
        self._users = _spiders_in(folder) if is_theirs and folder.is_dir() else {}

    def load(self, spider_name: str) -> type[Spider]:
        return self._users.get(spider_name) or super().load(spider_name)

    def list(self) -> builtins.list[str]:
        return [*dict.fromkeys([*super().list(), *self._users])]

    def find_by_request(self, request: Request) -> builtins.list[str]:
        return [name for name in self.list() if self.load(name).handles_request(request)]


def _spiders_in(folder: Path) -> dict[str, type[Spider]]:
    try:
        modules = walk_modules_iter(folder.name)
        return {spider.name: spider for module in modules for spider in iter_spider_classes(module)}
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if frame.filename.startswith(str(folder.parent))]
        where = f"{theirs[-1].filename} line {theirs[-1].lineno}" if theirs else folder
        raise UserError(f"cannot load {where}: {type(error).__name__}: {error}") from None
