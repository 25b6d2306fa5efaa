"""Finds spiders: the built-in ones, and those in the user's own `spiders/` folder."""

import importlib
import pkgutil
import sys
import traceback
from pathlib import Path
from types import ModuleType

from scrapy import spiderloader
from scrapy.settings import BaseSettings
from scrapy.utils.misc import walk_modules_iter
from scrapy.utils.spider import iter_spider_classes

from crawler.errors import UserError

# Their folder extends our `spiders` package, so `from spiders.base import X` works as they
# expect. A file of theirs that has the name of one of ours is imported under this one.
_SHADOWED = "user_spiders"


class SpiderLoader(spiderloader.SpiderLoader):
    def __init__(self, settings: BaseSettings) -> None:
        self._folder = settings["USER_SPIDERS_DIR"] and Path(settings["USER_SPIDERS_DIR"]).resolve()
        super().__init__(settings)

    def _load_all_spiders(self) -> None:
        super()._load_all_spiders()
        package = importlib.import_module("spiders")
        if not self._folder or not self._folder.is_dir() or str(self._folder) in package.__path__:
            return
        ours = {module.name for module in pkgutil.iter_modules(package.__path__)}
        package.__path__.append(str(self._folder))
        sys.modules[_SHADOWED] = shadowed = ModuleType(_SHADOWED)
        shadowed.__path__ = [str(self._folder)]
        # As in any Scrapy project, a spider may import what lies beside its folder.
        sys.path.append(str(self._folder.parent))
        for module in pkgutil.iter_modules([str(self._folder)]):
            self._load_theirs(f"{_SHADOWED if module.name in ours else 'spiders'}.{module.name}")

    def _load_theirs(self, name: str) -> None:
        try:
            for module in walk_modules_iter(name):
                self._spiders |= {spider.name: spider for spider in iter_spider_classes(module)}
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            theirs = [f for f in frames if f.filename.startswith(str(self._folder.parent))]
            where = f"{theirs[-1].filename} line {theirs[-1].lineno}" if theirs else name
            raise UserError(f"cannot load {where}: {type(error).__name__}: {error}") from None
