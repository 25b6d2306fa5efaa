"""What is known of a URL, a host and a source, as records of fixed width."""

from enum import IntEnum
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawler.urls.normalization import host_of, request_key
from crawler.urls.public_suffixes import source_of

Array = NDArray[Any]

TERMS = 128
SKETCH = 16
MAX_GRAPHS = 2**11 - 1
_SOURCE_BITS = 52
_MAX_URL = 2048


class FetchState(IntEnum):
    """How a URL's last fetch ended."""

    NEW = 0
    GOOD = 1
    DUPLICATE = 2
    REDIRECT = 3
    GONE = 4
    FAILING = 5
    BARRED = 6


def _record(**kinds: Any) -> np.dtype[Any]:
    return np.dtype(list(kinds.items()))


_INT, _BIG, _REAL, _TIME = "<i4", "<i8", "<f4", "<f8"
_PLACE = {"source": _BIG, "host": _BIG, "key": _BIG}

PLACE = _record(**_PLACE)
URL = _record(
    **_PLACE,
    born=_TIME,
    viewed_at=_TIME,  # when a page that links to it was last fetched
    fetched_at=_TIME,
    good_at=_TIME,
    authority=_REAL,  # what its backlinks bring
    semantic=_REAL,  # the same, each times the likeness of the two pages
    passed=_REAL,  # the authority from which its own links were last credited
    closeness=_REAL,  # to the user's topic; until it is fetched, by the pages that link to it
    backlinks=_INT,
    outside=_INT,  # the backlinks from other sources
    checks=_REAL,  # comparisons with the previous text; these three fade with each new one
    changes=_REAL,
    watched=_REAL,  # the seconds that those comparisons span
    aside_for="<u4",  # the start, in whole seconds, of a run that may not fetch it
    digest="<u4",
    sketch=("u1", SKETCH),
    size=_INT,  # bytes in the database
    status="<i2",
    standing="u1",
    failures="u1",  # in a row
    seed="?",
    linking="?",  # it has a row in the table of pages
)
HOST = _record(
    source=_BIG,
    host=_BIG,
    urls=_INT,
    fetched=_INT,
    good=_INT,
    pass_number=_INT,
    taken=_INT,  # in that pass
    vouched="?",  # a source in good standing links to it
)
SOURCE = _record(
    source=_BIG,
    sponsor=_BIG,  # the source that first linked to it, if that one was breeding
    fetched_at=_TIME,
    authority=_REAL,  # what other sources bring
    urls=_INT,
    hosts=_INT,
    vouched_hosts=_INT,
    fetched=_INT,  # distinct URLs
    good=_INT,
    pages=_INT,  # those that had content; the sums below are over them
    links=_REAL,
    external=_REAL,
    strangers=_REAL,  # links to sources that were unknown until then
    sprawl=_REAL,  # see trash.sprawl
    growth=_REAL,  # pages that named an unknown host of a known source
    duplicates=_INT,
    wordless=_INT,  # pages in no language
    foreign=_INT,  # pages in a language that the user did not ask for
    languages="<u8",  # a bit for each, by hash
    referrers=_INT,
    vouchers=_INT,  # the referrers in good standing
    located=_INT,  # the referrers whose address is known
    addresses="<u8",  # a bit for each of theirs, by hash
    looked=_INT,  # sources that it sponsored and that gave a page
    bred=_INT,  # those of them that breed in turn
    generation=_INT,  # how many breeding sources in a row led to it
    checks=_REAL,
    changes=_REAL,
    watched=_REAL,
    pass_number=_INT,
    taken=_INT,
    seeded="?",
    platform="?",  # its name is handed out by a hosting platform
    terms=("i1", TERMS),
)
PAGE = _record(**_PLACE, credited_at=_TIME, terms=("i1", TERMS))
LINK = _record(**_PLACE, authority=_REAL, semantic=_REAL)
FLIGHT = _record(**_PLACE, generated_at=_TIME, expires_at=_TIME, address=_BIG, sponsor=_BIG)
REFERRAL = _record(source=_BIG, target=_BIG, vouches="?", located="?")


class GraphKey(NamedTuple):
    """Where a URL's rows are. Each part is a hash."""

    source: int
    host: int
    key: int


class Names(NamedTuple):
    source: str
    host: str
    url: str


def hashed(name: str) -> int:
    return key_of(blake2b(name.encode(errors="replace"), digest_size=8).digest())


def key_of(url_key: bytes) -> int:
    return int.from_bytes(url_key[:8]) >> 1


def source_id(graph: int, source: str) -> int:
    return graph << _SOURCE_BITS | hashed(source) >> 63 - _SOURCE_BITS


def sources_of(graph: int) -> tuple[int, int]:
    """The least and the greatest id that a source of the graph can have."""
    return graph << _SOURCE_BITS, (graph + 1 << _SOURCE_BITS) - 1


def locate(graph: int, url: str) -> tuple[GraphKey, Names] | None:
    """None for what is not an http(s) URL."""
    return (_locate if len(url) <= _MAX_URL else _locate.__wrapped__)(graph, url)


def is_followable(url: str) -> bool:
    return len(url) <= _MAX_URL


@lru_cache(maxsize=32_768)
def _locate(graph: int, url: str) -> tuple[GraphKey, Names] | None:
    origin = _origin(graph, "/".join(url.split("/", 3)[:3]))
    if origin is None or not url.isprintable():
        return None
    source, host, source_name, host_name = origin
    return GraphKey(source, host, key_of(request_key("GET", url))), Names(
        source_name, host_name, url
    )


@lru_cache(maxsize=8192)
def _origin(graph: int, origin: str) -> tuple[int, int, str, str] | None:
    host = host_of(origin)
    if not host:
        return None
    source = source_of(host)
    return source_id(graph, source), hashed(host), source, host


def places(some: list[GraphKey]) -> Array:
    return np.array(some, "<i8").reshape(-1, 3).view(PLACE).reshape(-1)


def as_kind(records: Array, kind: np.dtype[Any]) -> Array:
    """Records of another kind, with the fields that the two share and the rest zero."""
    made = np.zeros(len(records), kind)
    for name in set(kind.names or ()) & set(records.dtype.names or ()):
        made[name] = records[name]
    return made


def ramp(value: Array | float, low: float, high: float) -> Array:
    """0 up to `low`, 1 from `high`, and a straight line between."""
    return np.asarray(np.minimum(np.maximum((value - low) / (high - low), 0.0), 1.0))
