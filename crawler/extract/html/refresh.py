"""Reads where a page sends its reader: by a refresh, or by a script that sets `location`."""

import re

# HTML Standard 4.2.5.3, "shared declarative refresh steps".
_REFRESH = re.compile(r"\s*(\d+\.?\d*|\.\d+)[\d.]*(?:$|[\s;,]+(?:url\s*=\s*)?(.*))", re.I | re.S)
_GOES_TO = re.compile(
    r"""\blocation (?: (?:\.href)? \s*=\s* | \.(?:replace|assign)\(\s* )
    (["'`]) ([^"'`\s{}]{1,2000}) \1
    (?= \s* (?: [;)},"] | $ | \+ \s* (?:window\.|document\.)? location\.(?:hash|search) ) )""",
    re.VERBOSE | re.MULTILINE,
)


def read_refresh(content: str) -> tuple[float, str] | None:
    """The delay and the link of a `Refresh` header or meta tag. An empty link means a reload."""
    if (found := _REFRESH.match(content.strip())) is None:
        return None
    href = (found[2] or "").strip()
    if href.startswith(("'", '"')):
        href = href[1:].partition(href[0])[0]
    return float(found[1]), href


def locations_in(script: str) -> list[str]:
    """The links that a script gives to `location` as they stand. Nothing is worked out or run."""
    return [found[2].replace("\\/", "/") for found in _GOES_TO.finditer(script)]
