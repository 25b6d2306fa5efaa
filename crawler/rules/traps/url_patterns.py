"""What a URL looks like once its numbers, ids and slugs are taken for blanks."""

import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote_plus

_MAX_URL = 2000
_MAX_NAME = 40
_SHOWN_PIECES = 8
_DEEPEST = 12

_DIGITS = re.compile(r"\d+")
_NUMBER = re.compile(r"[-+]?\d[\d._:/-]*")
_PAGE_NUMBER = re.compile(r"(?:[a-z]++[-_=]?){0,2}\{(?:n|id)\}(?:\.\w+)?", re.IGNORECASE)
_EXTENSION = re.compile(r"\.(?:[sx]?html?|php|aspx?|jsp|cgi|cfm)$")
_BLANKS = re.compile(r"((?:\{n\}|\{id\}|[^A-Za-z0-9_./:-])+)")
# Letters and digits by turns, cases by turns, or more consonants than anyone can say.
_RANDOM = re.compile(
    r"\d[A-Za-z]++\d|[A-Za-z]\d++[A-Za-z]|[a-z][A-Z]{2}[a-z]|[A-Z][a-z][A-Z][a-z]?[A-Z]"
    r"|[b-df-hj-np-tv-xz]{6}|^(?=\d*+[a-f])(?=[a-f]*+\d)[\da-f]+$"
    r"|^(?=.{12})(?=(?:[^A-Z]*+[A-Z]){2}).*(?:[a-z][A-Z\d]{2}|[A-Z]{2}[a-z]|[a-z][A-Z][a-z]?[A-Z])"
)
_SESSION = re.compile(
    r"sess(?:ion)?[-_]?(?:id|key)?$|token|nonce"
    r"|^(?:sid|s|t|ts|timestamp|_|cb|ref|rand|random|rnd|visit|visitor|tracking)$"
)
# An id under one of these names chooses a record, or a place in a list.
_CHOOSES = re.compile(
    r"id$|^(?:p|v|sku|item|product|doc|key|code|slug|name|title|q)$"
    r"|page|cursor|after|before|from|start|next|offset|continu|until|since"
)
_CALENDAR = re.compile(
    r"[ck]alend|agenda|(?<![a-z])(?:cal|month|week|day|year|date)(?![a-z])"
    r"|(?<!\d)(?:19|20)\d\d[-/_]\d\d?(?!\d)"
)


@dataclass(frozen=True, slots=True)
class Piece:
    """A segment of the path, or a parameter of the query."""

    slot: str
    """The parameter's name, or the segment before."""
    value: str
    form: str
    """The value, with blanks for its numbers and ids."""


@dataclass(frozen=True, slots=True)
class Shape:
    pattern: str
    """Such as `shop.example/item/{n}?sort=*`."""
    section: str
    """The host and the first segment, which holds patterns without number."""
    path: tuple[Piece, ...]
    query: tuple[Piece, ...]
    session: bool
    """Its query seems to say who is visiting."""
    dated: bool

    @property
    def pieces(self) -> tuple[Piece, ...]:
        return self.path + self.query

    @property
    def plain(self) -> bool:
        """Too short to be a combination of choices."""
        words = sum(piece.form != "{n}" for piece in self.path)
        return len(self.query) + max(words - 2, 0) <= 1

    @property
    def loops(self) -> bool:
        words = [piece.value for piece in self.path if piece.form != "{n}"]
        return len(words) - len(set(words)) >= 2 or len(self.path) > _DEEPEST

    @property
    def combines(self) -> bool:
        """Whether it has several choices in it."""
        worded = sum(not piece.value.isdecimal() and piece.form != "{id}" for piece in self.query)
        return worded >= 2 or len(self.query) >= 3 or (not self.query and not self.plain)

    @property
    def numbered(self) -> bool:
        """As the pages of a list are."""
        return any(_PAGE_NUMBER.fullmatch(piece.form) for piece in self.pieces)

    @property
    def counts(self) -> set[str]:
        """The numbers that follow from it alone: those next to its own, and to its depth."""
        own = [int(p.value) for p in self.pieces if p.value.isdecimal() and len(p.value) < 10]
        return {str(n + step) for n in (len(self.path), *own[-3:]) for step in (-1, 0, 1, 2)}

    @property
    def series(self) -> str:
        """Equal for the pages of one list."""
        return " ".join([self.pattern, *sorted(piece.form for piece in self.query)])


def looks_random(word: str) -> bool:
    return len(word) >= 6 and _starts_randomly(word[:64])


@lru_cache(maxsize=8192)
def _starts_randomly(start: str) -> bool:
    return _RANDOM.search(start) is not None


@lru_cache(maxsize=2048)
def shape_of(url: str) -> Shape:
    """For an absolute URL. No value of its query reaches the pattern or the section."""
    address, _, parameters = url[:_MAX_URL].partition("#")[0].partition("?")
    host, *segments = address.partition("://")[2].split("/")
    host = host.rpartition("@")[2].removeprefix("www.")
    values = [unquote_plus(segment) for segment in segments if segment]
    path = tuple(map(_piece, ["", *values], values))
    pairs = (unquote_plus(pair).partition("=") for pair in parameters.split("&") if pair)
    query = tuple(_parameter(name, value) for name, _, value in pairs)
    session = any(map(_is_session, query))
    forms = [piece.form for piece in path]
    # With a query the last segment names a script. Without one, it is the page's own slug.
    if forms and (session or not query):
        forms[-1] = _slug(forms[-1])
    shown = forms if len(forms) <= _SHOWN_PIECES else [*forms[:_SHOWN_PIECES], "…"]
    names = sorted({piece.slot for piece in query})[:_SHOWN_PIECES]
    pattern = f"{host}/{'/'.join(shown)}" + (f"?{'=*&'.join(names)}=*" if names else "")
    section = f"{host}/{path[0].form if path else ''}…"
    if session:
        section = f"{host}/…?{min(piece.slot for piece in query if _is_session(piece))}=*"
    dated = _CALENDAR.search(f"{'/'.join(values)}?{parameters}".lower()) is not None
    return Shape(pattern, section, path, query, session, dated)


def regex_for(pattern: str) -> str:
    """A regular expression that finds the URLs of a pattern or a section, and perhaps more."""
    address, _, names = pattern.partition("?")
    parts = _BLANKS.split(address.removesuffix("…"))
    regex = "".join(".*" if n % 2 else re.escape(part) for n, part in enumerate(parts))
    first = names.partition("=")[0]
    return regex.removesuffix(".*") + (
        f".*{re.escape(first)}" if first.isascii() and first.isalpha() else ""
    )


def _piece(slot: str, value: str) -> Piece:
    stem = _EXTENSION.sub("", value)
    if _NUMBER.fullmatch(stem):
        form = "{n}"
    elif len(stem) > _MAX_NAME or (looks_random(stem) and not (stem.isalpha() and stem.islower())):
        # A slug with a model number in it is still a slug.
        form = "*" if sum(word.isalpha() for word in stem.split("-")) > 1 else "{id}"
    else:
        form = _DIGITS.sub("{n}", stem)
    return Piece(slot, stem, form + value[len(stem) :])


def _parameter(name: str, value: str) -> Piece:
    return _piece(_piece("", name).form, value)


def _is_session(parameter: Piece) -> bool:
    name = parameter.slot.lower()
    if _SESSION.search(name) and "page" not in name:
        # A one-letter name is as often a topic or a search.
        return len(name) > 1 or parameter.form == "{id}" or len(parameter.value) >= 9
    return "{id}" in (name, parameter.form) and not _CHOOSES.search(name)


def _slug(form: str) -> str:
    stem = _EXTENSION.sub("", form)
    numbered = "{n}" in stem and len(re.findall(r"[^\W\d_]+", stem.replace("{n}", " "))) <= 1
    return form if numbered or stem == "{id}" else "*" + form[len(stem) :]
