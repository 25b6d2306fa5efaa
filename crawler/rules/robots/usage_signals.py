"""Reads what a site says its content may be used for.

`Content-Usage` has the labels `search`, `ai-use` and `train-ai`. It follows the editors' copies and
digests of draft-ietf-aipref-vocab-08 and draft-ietf-aipref-attach-05. It was checked against their
examples, and against the reader in `sluicer` 0.10.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import http_sf

PURPOSES = ("search", "ai-input", "ai-train")


@dataclass(frozen=True)
class Usage:
    """For each purpose: permitted, refused, or None where the site said nothing."""

    search: bool | None = None
    ai_input: bool | None = None
    ai_train: bool | None = None

    def allows(self, purpose: str) -> bool | None:
        """`purpose` is one of PURPOSES. None where the site said nothing of it."""
        answer: bool | None = getattr(self, purpose.replace("-", "_"))
        return answer

    def refuses(self, purpose: str | None) -> bool:
        return purpose is not None and self.allows(purpose) is False

    def merge(self, other: "Usage") -> "Usage":
        """Both statements at once: a refusal wins, then a permission."""
        return Usage(
            _strictest(self.search, other.search),
            _strictest(self.ai_input, other.ai_input),
            _strictest(self.ai_train, other.ai_train),
        )


_NO_AI = Usage(ai_input=False, ai_train=False)
_ROBOTS_DIRECTIVES = {"noai": _NO_AI, "noindex": Usage(search=False), "nofollow": Usage()}
# Mining takes in both uses by a model. TDMRep leaves search indexing to robots.txt.
_TDM_RESERVATIONS = {"1": _NO_AI, "0": Usage(ai_input=True, ai_train=True)}

# These are followed by a colon and a value, so they look like the name of a crawler.
_DIRECTIVES_WITH_VALUES = frozenset(
    {"max-image-preview", "max-snippet", "max-video-preview", "unavailable_after"}
)
_NAME_AND_COLON = re.compile(r"\s*+([a-z*][\w.*-]*+)(?:/[\w.]*+)?\s*+:")
_SIGNAL = re.compile(r"(?<![\w-])(search|ai[-_]input|ai[-_]train)\s*+=\s*+(yes|no)(?![\w-])")


def page_usage(
    headers: Mapping[str, Sequence[str]],
    metas: Sequence[tuple[str, str]],
    token: str,
    reserved: bool | None = None,
) -> Usage:
    """What a response's headers and meta tags, both with lower-case names, say to `token`.

    `reserved` is what the site's tdmrep.json says of its URL.
    """
    in_page = _reservations(content for name, content in metas if name == "tdm-reservation")
    in_header = _reservations(headers.get("tdm-reservation", ()))
    return merged(
        [
            *(_ROBOTS_DIRECTIVES[each] for each in page_directives(headers, metas, token)),
            # In TDMRep's order of processing, the tag overrides the header, and that the file.
            *(in_page or in_header or [reservation(reserved)]),
            content_usage(", ".join(filter(None, headers.get("content-usage", ())))),
            *map(content_signal, headers.get("content-signal", ())),
        ]
    )


def page_directives(
    headers: Mapping[str, Sequence[str]], metas: Sequence[tuple[str, str]], token: str
) -> list[str]:
    """Which of noai, nofollow and noindex its robots tags say to `token`, in that order."""
    token = token.lower()
    values = [*headers.get("x-robots-tag", ()), *(v for n, v in metas if n in ("robots", token))]
    said = {directive for value in values for directive in _directives(value, token)}
    if "none" in said:
        said |= {"noindex", "nofollow"}
    return sorted(said & _ROBOTS_DIRECTIVES.keys())


def reservation(reserved: bool | None) -> Usage:
    """What it means that rights to text and data mining are reserved, or are not."""
    return Usage() if reserved is None else _TDM_RESERVATIONS[str(int(reserved))]


def merged(statements: Iterable[Usage]) -> Usage:
    """Any number of statements at once."""
    return reduce(Usage.merge, statements, Usage())


def content_signal(text: str) -> Usage:
    """Reads a Content Signals list, such as "search=yes, ai-train=no"."""
    return merged(
        Usage(**{name.replace("-", "_"): answer == "yes"})
        for name, answer in _SIGNAL.findall(text.lower())
    )


def content_usage(text: str) -> Usage:
    """Reads a statement in the IETF's vocabulary (draft-ietf-aipref-vocab-08): "train-ai=n"."""
    said = _preferences(text) if text else {}
    # Earlier drafts, which sites have deployed, had a category above all the others, and one for
    # generative models below "train-ai". They grant nothing now, but a refusal is still one.
    general = False if False in (said.get("bots"), said.get("all")) else None
    return Usage(
        search=said.get("search", general),
        ai_input=said.get("ai-use", general),
        ai_train=said.get("train-ai", general) if said.get("train-genai", True) else False,
    )


def _preferences(text: str) -> dict[str, bool]:
    """§6.5: only the tokens `y` and `n` count, and what is no RFC 9651 dictionary says nothing."""
    try:
        members = http_sf.parse(text.strip(" \t").encode("ascii"), tltype="dictionary")
    except (ValueError, OverflowError):
        return {}
    assert isinstance(members, dict)
    values = {key: item[0] if isinstance(item, tuple) else item for key, item in members.items()}
    tokens = {key: str(value) for key, value in values.items() if isinstance(value, http_sf.Token)}
    return {key: token == "y" for key, token in tokens.items() if token in ("y", "n")}


def _directives(value: str, token: str) -> Iterator[str]:
    """The directives addressed to us. A crawler's name holds until the next name."""
    ours = True
    for piece in value.lower().split(","):
        named = _NAME_AND_COLON.match(piece)
        if named and named[1] not in _DIRECTIVES_WITH_VALUES:
            ours = named[1] in (token, "*", "robots")
            piece = piece[named.end() :]
        if ours:
            # Joined to its name, the "none" of "max-image-preview: none" is no directive.
            joined = ":".join(part.strip() for part in piece.split(":"))
            yield from joined.replace(";", " ").split()


def _reservations(values: Iterable[str]) -> list[Usage]:
    words = (word.strip() for value in values for word in value.split(","))
    return [_TDM_RESERVATIONS[word] for word in words if word in _TDM_RESERVATIONS]


def _strictest(one: bool | None, other: bool | None) -> bool | None:
    return other if one is None or other is False else one
