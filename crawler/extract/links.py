"""Finds the links in markup that the parser has written back.

There every tag is in lower case and every value in double quotes, so a pattern reads it exactly.
That costs a fifth of asking the tree for each element.
"""

import re

from crawler.extract.markup import unescaped

_OTHERS = r"""(?:\ [^\ >][^\ >=]*+(?:="[^"]*+")?+)*?"""
_TARGET = r"""="([^"\#]*+\#?)"""
_LINK = re.compile(
    rf"""<(?: a(?:rea)?{_OTHERS}\ href{_TARGET}
    | (?: link(?={_OTHERS}\ rel="(?:[^"]*?\s)??(?i:next)[\s"]){_OTHERS}\ href
        | frame{_OTHERS}\ src ){_TARGET}
    | (?=[sxint!])(?:
        (?=iframe{_OTHERS}\ src{_TARGET}|)
        (script|style|xmp|iframe|noembed|noframes|template)[\ >](?:[^<]++|<(?!/\4>))*+
      | !--(?:[^-]++|-(?!->))*+ ))""",
    re.VERBOSE,
)


def hrefs_in(markup: str) -> list[str]:
    """The distinct targets in page order, each up to any `#`, and none that is only a fragment."""
    found = dict.fromkeys([a or b or c for a, b, c, _ in _LINK.findall(markup)])
    hrefs = [(unescaped(href) if "&" in href else href).strip() for href in found]
    return [href for href in hrefs if href not in ("", "#")]
