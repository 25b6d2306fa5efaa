"""Decides whether a resumed run can simply go on, or has to go through its answers again."""

import hashlib
import inspect
import json
import logging
import marshal
import sys
import sysconfig
from collections.abc import Iterator, Sized
from pathlib import Path
from types import ModuleType

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.utils.misc import load_object

from crawler.base.user_folder import is_our_module
from crawler.conf.scrapy_components import own_dupefilter, users_components
from crawler.store.runs.jobs import Run
from crawler.store.values import tagged_json

logger = logging.getLogger(__name__)

PART = "resume"
"""Its name in the run's session."""

# These are Scrapy's, or are saved with the run.
_NOT_ITS_OWN = frozenset({"crawler", "settings", "state", "_rules", "_follow_links"})
_MAX_COMPARED = 200
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


class Resuming:
    """Notes what a later process needs for that: the user's code, and whether it remembers things.

    What a spider keeps on `self`, a pipeline or a dupefilter in memory, dies with the process. Only
    the responses can bring it back. A project with JOBDIR has seen to its pipelines itself.
    """

    def __init__(self, crawler: Crawler) -> None:
        settings, self._spider = crawler.settings, crawler.spider
        kinds = crawler.spidercls.__mro__
        self._is_plain = not any(is_our_module(kind.__module__) for kind in kinds)
        pipelines = users_components(settings, "ITEM_PIPELINES")
        self._why: str | None = None
        if own_dupefilter(settings):
            self._why = "its dupefilter has forgotten what it saw"
        elif pipelines and self._is_plain and not settings["JOBDIR"]:
            self._why = "the project's pipelines have not seen the earlier items"
        self._code = _digest_of_code([crawler.spidercls, *map(load_object, pipelines)])
        self._at_first: dict[str, object] | None = None

    def begin(self, spider: Spider) -> None:
        """The spider is open, and has yet to see a response."""
        self._spider, self._at_first = spider, _attributes(spider) if self._is_plain else None

    @property
    def would_rewind(self) -> bool:
        """If so, nothing is published before the run's end, as it would be published twice."""
        return self._why is not None

    def saved(self) -> dict[str, str | None]:
        """It looks at the spider, so it is called on the event loop, before each commit."""
        watches = self._why is None and self._spider is not None and self._at_first is not None
        if watches and _attributes(self._spider) != self._at_first:
            self._why = "the spider keeps things on `self`"
        return {"code": self._code, "why": self._why}

    def must_rewind(self, run: Run) -> bool:
        saved = tagged_json.loads(json.loads(run.session or "{}").get(PART, "{}"))
        changed = saved.get("code", self._code) != self._code
        if why := "the code has changed" if changed else saved.get("why"):
            logger.info("Its archived responses go through the spider again, as %s.", why)
        return bool(why)


def _attributes(spider: Spider | None) -> dict[str, object]:
    """A summary of each, which changes when the attribute does."""
    holders = [*reversed(type(spider).__mro__[:-1]), spider]
    values = {name: value for holder in holders for name, value in vars(holder).items()}
    return {
        name: _summary(value)
        for name, value in values.items()
        if not (name in _NOT_ITS_OWN or name.startswith("__") or callable(value))
    }


def _summary(value: object, depth: int = 0) -> object:
    if isinstance(value, str | bytes | int | float | None):
        return value
    if isinstance(value, dict | list | tuple) and len(value) <= _MAX_COMPARED and depth < 3:
        members = value.values() if isinstance(value, dict) else value
        return [_summary(member, depth + 1) for member in list(members)]
    return id(value), len(value) if isinstance(value, Sized) else None


def _digest_of_code(classes: list[type]) -> str:
    """Of the user's modules that define these, and of those that they import from."""
    digest = hashlib.sha256()
    kinds = [kind for each in classes for kind in getattr(each, "__mro__", ())]
    homes = {module for kind in kinds if (module := _users_module(kind))}
    imported = {found for home in homes for found in _imported_by(home)}
    for file in sorted(str(module.__file__) for module in homes | imported):
        digest.update(Path(file).read_bytes())
    # A class from a notebook has no file.
    for kind in (kind for kind in kinds if kind.__module__ == "__main__"):
        for member in filter(inspect.isfunction, vars(kind).values()):
            digest.update(marshal.dumps((member.__code__.co_code, member.__code__.co_names), 2))
            digest.update(repr([c for c in member.__code__.co_consts if type(c) is str]).encode())
    return digest.hexdigest()[:16]


def _imported_by(module: ModuleType) -> Iterator[ModuleType]:
    for value in list(vars(module).values()):
        is_code = inspect.ismodule(value) or inspect.isclass(value) or inspect.isfunction(value)
        if is_code and (found := _users_module(value)):
            yield found


def _users_module(value: object) -> ModuleType | None:
    module = value if inspect.ismodule(value) else sys.modules.get(value.__module__)
    file = getattr(module, "__file__", None)
    if module is None or not file or file.startswith(_LIBRARIES) or is_our_module(module.__name__):
        return None
    is_a_library = module.__name__ == "crawler" or "site-packages" in file
    return module if not is_a_library and Path(file).is_file() else None
