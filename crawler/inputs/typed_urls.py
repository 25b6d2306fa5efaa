"""Reads one URL as a person typed or pasted it."""

import re

from ada_url import normalize_url

_PADDING = (
    " \t\n\r\v\f\x1a\x85\xa0\u200b\u200e\u200f\u2007\u2009\u202a\u202c\u202f\u2060\u3000\ufeff"
)
_WRAPPERS = {"''", '""', "<>", "‘’", "“”"}
_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff\ufffd]")
# The URL Standard lets commas and the like into a host, but no name that resolves has them.
_SOUND_HOST = re.compile(
    r"https?://(?:[^/@]*+@)?+(?!https?[:/])(?:(?:[\w-]++\.?+)++|\[[0-9a-f:]++\])(?::\d++)?/"
)
# Left as it is by the URL Standard's parser, as most lines of a long list are.
_FINISHED = re.compile(
    r"https?://(?:[a-z0-9]++(?:-[a-z0-9]++)*+\.)++[a-z]++"
    r"(?:/(?![.%])[\w.~%+,;=:@-]*+)++(?:\?[\w.~%+,;=:@&/-]*+)?+",
    re.ASCII,
)
_BARE = re.compile(
    r"""(?://)?+ (?!mailto:) (?:[^\s/@:]++:[^\s/@]*+@)?+
    (?: (?P<local> \d{1,3}(?:\.\d{1,3}){3} | \[[0-9a-f:.]++\] | localhost )
      | (?:[^\s./:@?\#]++\.(?=[^/:?\#]))++ (?P<ending> [^\W\d_][^\s./:@?\#]++ ) \.? )
    (?::\d++)?+ (?:[/?\#]\S*+)?""",
    re.IGNORECASE | re.VERBOSE,
)
# These end the names of files, and are not top-level domains.
_FILE_ENDING = re.compile(
    r"txt|[ct]sv|xlsx?|docx?|html?|php|aspx?|pdf|jpe?g|png|gif|webp|json|xml|url"
)
_ATTEMPT = re.compile(r"\S*:/|[hf]\w{1,5}(?:[:;]\S|//)|https?:|www\b\S|\S*\w\.[^\W\d]{2}\S*$", re.I)


def start_url(text: str) -> str | None:
    """The absolute URL without its fragment, or None if the text is no http(s) URL.

    A bare domain gets https://, and a bare IP address or localhost http://.
    """
    if _FINISHED.fullmatch(text):
        return text
    text = trim(text)
    if text[:1] + text[-1:] in _WRAPPERS:
        text = trim(text[1:-1])
    if not text.isprintable() or not text.isascii():
        if _CONTROL.search(text):
            return None
        text = text.replace("\xa0", " ")
    if not _SCHEME.match(text):
        bare = _BARE.fullmatch(text)
        if bare is None or _FILE_ENDING.fullmatch((bare["ending"] or "").lower()):
            return None
        text = ("http://" if bare["local"] else "https://") + text.removeprefix("//")
    if " " in text and not _is_space_in_path(text):
        return None
    try:
        url = normalize_url(text.partition("#")[0])
    except ValueError:
        return None
    return url if _SOUND_HOST.match(url) else None


def trim(text: str) -> str:
    """Without the spaces and invisible marks that copying and pasting leave around it."""
    return text.strip().strip(_PADDING)


def has_scheme(text: str) -> bool:
    return _SCHEME.match(text) is not None


def is_meant_as_url(text: str) -> bool:
    """Whether the text is a URL or a typo for one, and so neither a title nor a heading."""
    is_file_name = "/" not in text and _FILE_ENDING.fullmatch(text.rpartition(".")[2].lower())
    return not is_file_name and _ATTEMPT.match(text[:200]) is not None


def _is_space_in_path(text: str) -> bool:
    """Tells ".../annual report.pdf" from a URL with a remark or another URL after it."""
    first, *others = text.split()
    return (
        not first.endswith(("/", ",", ";", "|"))
        and not any("://" in word or word[0] in "-|,;" for word in others)
        and ("?" in first or re.search(r"\w\.\w|[/?]", others[-1]) is not None)
    )
