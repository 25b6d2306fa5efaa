"""Finds the links in markup that the parser has written back.

There every tag is in lower case and every value in double quotes, so a pattern reads it exactly.
That costs a fifth of asking the tree for each element.
"""

import re

from crawler.extract.html.markup import end_of_raw, is_in_a_tag, unescaped

_OTHERS = r"""(?:\ [^\ >][^\ >=]*+(?:="[^"]*+")?+)*?"""
_TARGET = r"""="([^"\#]*+\#?)"""
_LINK = re.compile(
    rf"""<(?: a(?:rea)?{_OTHERS}\ (?:xlink:)?href{_TARGET}
    | (?: link(?={_OTHERS}\ rel="(?:[^"]*?\s)??(?i:next)[\s"]){_OTHERS}\ href
        | frame{_OTHERS}\ src ){_TARGET}
    | (?=[sxintp!]|/te)
      (?=iframe{_OTHERS}\ src{_TARGET}|)
      (!--|(?:script|style|xmp|iframe|noembed|noframes|plaintext|/?template)(?=[\ >])) )""",
    re.VERBOSE,
)


def hrefs_in(markup: str) -> list[str]:
    """The distinct targets in page order, each up to any `#`, and none that is only a fragment."""
    found, at, templates = {}, 0, 0
    while match := _LINK.search(markup, at):
        link, other, frame, name = match.groups()
        at = match.end()
        if name is not None:
            if is_in_a_tag(markup, match.start()):
                continue
            if name.endswith("template"):
                templates += 1 if name == "template" else -1
            else:
                at = end_of_raw(markup, name, at)
        if not templates:
            found[link or other or frame or ""] = True
    hrefs = [(unescaped(href) if "&" in href else href).strip() for href in found]
    return [href for href in hrefs if href not in ("", "#")]
