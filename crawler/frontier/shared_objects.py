"""Objects that a spider gives to several requests, such as an item that they fill in together.

Each stored request has a copy of its own, so the callbacks would never see each other's changes.
"""

import os
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from itemadapter import ItemAdapter
from scrapy import Request

# Where a request holds one: "meta" or "cb_kwargs", the keys that lead to it, and the object's name.
Reference = list[Any]

_WATCHED = 1024
# Objects are looked for this deep within `meta` and `cb_kwargs`, in containers up to this size.
_MAX_DEPTH, _MAX_MEMBERS = 3, 32


class SharedObjects:
    """Gives the callbacks one object where several stored requests were made with the same one."""

    def __init__(self) -> None:
        self._seen_once: OrderedDict[int, tuple[str, object]] = OrderedDict()
        self._names: dict[int, str] = {}
        self.live: dict[str, list[Any]] = {}
        """By name, each with the number of unfinished requests that have it."""

    def restore(self, live: dict[str, list[Any]]) -> None:
        self.live = live
        self._names = {id(value): name for name, (value, _) in live.items()}

    def note(self, request: Request) -> list[Reference]:
        return [
            reference
            for where in ("meta", "cb_kwargs")
            for key, value in getattr(request, where).items()
            if type(key) is str and not (where == "meta" and key.startswith(("_", "redirect_")))
            for reference in self._references([where, key], value)
        ]

    def attach(self, request: Request, references: list[Reference]) -> None:
        for where, *keys, last, name in references:
            # A container that is shared itself may have changed since.
            with suppress(LookupError, TypeError):
                reduce(getitem, keys, getattr(request, where))[last] = self.live[name][0]

    def release(self, references: list[Reference]) -> None:
        for *_, name in references:
            if (entry := self.live.get(name)) is not None:
                entry[1] -= 1
                if entry[1] <= 0:
                    del self.live[name], self._names[id(entry[0])]

    def _references(self, path: list[Any], value: Any) -> Iterator[Reference]:
        if not _is_changeable(value):
            return
        yield [*path, name := self._name(value)]
        is_container = type(value) in (dict, list) and len(value) <= _MAX_MEMBERS
        if is_container and len(path) <= _MAX_DEPTH and name not in self.live:
            for key, member in value.items() if isinstance(value, dict) else enumerate(value):
                if type(key) in (str, int):
                    yield from self._references([*path, key], member)

    def _name(self, value: object) -> str:
        if (name := self._names.get(id(value))) is not None:
            self.live[name][1] += 1
        elif id(value) in self._seen_once:
            name = self._names[id(value)] = self._seen_once.pop(id(value))[0]
            self.live[name] = [value, 2]
        else:
            name = os.urandom(6).hex()
            self._seen_once[id(value)] = name, value
            if len(self._seen_once) > _WATCHED:
                self._seen_once.popitem(last=False)
        return name


def _is_changeable(value: object) -> bool:
    if isinstance(value, str | int | float | None):
        return False
    return isinstance(value, list | set | dict) or ItemAdapter.is_item(value)
