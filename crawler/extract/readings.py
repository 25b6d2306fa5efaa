"""Keeps what has been read from a page, so that an unchanged page need not be parsed again.

Only pure functions of a page are kept, each under its name and arguments. The rules that depend on
a site's other pages, on settings or on the time still run on every page, from these values. A value
that was not kept is read from the page itself. So a crawl gives the same with or without them.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

_P = ParamSpec("_P")
_T = TypeVar("_T")

_STAMP, _TEXT = "stamp", "item-text"
# No encoded value has these bytes, since the encoder escapes no slash.
_THE_ITEMS_TEXT, _ON_THE_SITE = rb'"\/\/text"', rb'"\/'
_MIN_SHARED_TEXT = 200


class Readings:
    """The values that have been read from one page, in this visit or an earlier one."""

    def __init__(self, stored: dict[str, bytes] | None = None) -> None:
        self._stored = stored or {}
        self._values: dict[str, Any] = {}
        self._new: dict[str, None] = {}
        """The names of the values that are not stored, unless they were only steps to others."""
        self._depth = 0

    def recall(
        self,
        name: str,
        kind: Any,
        read: Callable[[], _T],
        holds: Callable[[_T], bool] | None = None,
    ) -> _T:
        """The value of this name, whose type is `kind`. It must not be changed afterwards.

        `read` is called if there is none, or if `holds` says that the one there is outdated.
        """
        values = self._values
        is_known = name in values or (name in self._stored and self.has(name, kind))
        if not is_known or (holds and not holds(values[name])):
            self._stored.pop(name, None)
            self._depth += 1
            try:
                values[name] = read()
            finally:
                self._depth -= 1
        if not self._depth and name not in self._stored:
            self._new[name] = None
        value: _T = values[name]
        return value

    def has(self, name: str, kind: Any) -> bool:
        if name not in self._values and name in self._stored:
            with suppress(ValueError):
                self._values[name] = _adapter(kind).validate_json(self._stored[name])
        return name in self._values

    @property
    def has_grown(self) -> bool:
        return bool(self._new)

    def encoded(self, stamp: str, origin: str, text: str | None) -> bytes:
        """As `application/warc-fields`, less `text`, which is stored with the page's item.

        Links leave out the page's `origin`, so that they do not spell out a URL that is forgotten.
        """
        values = dict(self._stored)
        for name in self._new:
            with suppress(ValueError):
                values[name] = to_json(self._values[name])
        written = to_json(text) if text and len(text) >= _MIN_SHARED_TEXT else b""
        sharing = [name for name, value in values.items() if written and written in value]
        values |= {name: values[name].replace(written, _THE_ITEMS_TEXT) for name in sharing}
        own = {_STAMP: stamp.encode()} | ({_TEXT: digest(written).encode()} if sharing else {})
        lines = [b"%s: %s\r\n" % (name.encode(), each) for name, each in (own | values).items()]
        return b"".join(lines).replace(_start_of_a_link(origin), _ON_THE_SITE)

    @classmethod
    def decoded(cls, data: bytes, stamp: str, origin: str, text: str | None) -> "Readings | None":
        """None if they have another stamp. Those that need another `text` are left out."""
        lines = (line.partition(b": ") for line in data.split(b"\r\n") if line)
        fields, written = {name.decode(): value for name, _, value in lines}, to_json(text)
        if fields.pop(_STAMP, None) != stamp.encode():
            return None
        has_the_text = fields.pop(_TEXT, None) == digest(written).encode()
        stored, start = {}, _start_of_a_link(origin)
        for name, value in fields.items():
            parts = [part.replace(_ON_THE_SITE, start) for part in value.split(_THE_ITEMS_TEXT)]
            if has_the_text or len(parts) == 1:
                stored[name] = written.join(parts)
        return cls(stored)


class HasReadings(Protocol):
    @property
    def readings(self) -> Readings: ...


_S = TypeVar("_S", bound=HasReadings)


def remembered(read: Callable[Concatenate[_S, _P], _T]) -> Callable[Concatenate[_S, _P], _T]:
    """Keeps a function's result in the readings of its first argument, a page or a view of one.

    It must depend on nothing but that page and its other arguments, which are hashable values.
    """
    name = f"{read.__module__.rpartition('.')[2]}.{read.__qualname__}"
    kind = read.__annotations__["return"]

    def full_name(*args: object, **kwargs: object) -> str:
        return name_with(name, args, kwargs)

    named: Callable[..., str] = lru_cache(maxsize=64, typed=True)(full_name)

    @wraps(read)
    def recall(subject: _S, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        full = named(*args, **kwargs) if args or kwargs else name
        return subject.readings.recall(full, kind, lambda: read(subject, *args, **kwargs))

    return recall


def name_with(name: str, *arguments: object) -> str:
    return f"{name}.{digest(ascii(arguments).encode())}"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _start_of_a_link(origin: str) -> bytes:
    return to_json(f"{origin}/").removesuffix(b'"')


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
