"""Thins out the markup that the parser writes back, since each tag left costs time in Python."""

import re
from html import escape

_UNREAD = re.compile(
    r"<((?:script|style|svg|template|iframe|noembed|noframes|select|textarea|title|video|audio"
    r"|canvas|xmp|plaintext)(?=[ >])|!--)"
)
_SHOWN_AS_WRITTEN = ("xmp", "plaintext")
_SCRIPT_MARK = re.compile(r"<!(?=--)|-->|</?script(?=[ \t\n\f\r/>])", re.ASCII | re.IGNORECASE)
# Tags that change no text, and the signs by which a heading links to itself.
_PLAIN = re.compile(
    r"""<(?:span(?:\ class="(?:[a-z][a-z0-9]?|pre|sig-[a-z -]++|std\ std-[a-z]++|default_value)")?>
        (?:([^<]*+)|<span\ class="pre">([^<]*+)</span>)</span
    |a(?=[^>]*?\ href="\#)\ [^>]*+>[\#¶🔗\u200b]</a
    |/?(?:code|em|strong|b|img|picture|source|input|meta|link|tbody)(?:\ [^>]*+)?)>""",
    re.VERBOSE,
)
# A link with only text in it, and no class but those of cross-references. In a heading, its address
# matters.
_PLAIN_LINK = re.compile(
    r"""<a(?:\ class="(?:reference[a-z ]*+|xref|link)")?\ href="[^"]*+"
    (?:\ (?:title|rel|target)="[^"]*+")*+>([^<]*+)</a>(?!\s*+</h\d)""",
    re.VERBOSE,
)
LINK_EDGE = "\0"
"""Stands for each tag of such a link. The parser lets none through from a page."""
_SIGNS_OF_CONTENT = ("<main", '"main"', "articleBody", '-content"', '-body"')
_MAIN_ROLE = ' role="main"'
_MARKUP_A_LINK = 300


class Markup:
    """`text` is a `<body>`, in which every element is closed and no attribute holds `<` or `>`."""

    def __init__(self, body: str) -> None:
        plain = "".join(filter(None, _PLAIN.split(_narrowed(_readable(body)))))
        self.text = LINK_EDGE.join(_PLAIN_LINK.split(plain))
        self._next_h1 = 0
        # Looking ahead rereads what is then not passed over, so it has an allowance.
        self._allowance = 4 * len(self.text)

    def end_of_idle(self, start: int, tag: str, *, sure: bool) -> int | None:
        """Where the end tag is of an element that is named as no content, and shows none.

        Most of a page's tags are in these. Unless its name is `sure`, it must be mainly links.
        """
        if self._allowance < 0:
            return None
        text = self.text
        if self._next_h1 < start:
            self._next_h1 = found if (found := text.find("<h1", start)) >= 0 else len(text)
        end, closed = _end_of(text, tag, start, self._next_h1)
        self._allowance -= (end if closed else self._next_h1) - start
        if not closed or _may_be_content(text[start:end], sure):
            return None
        return end - len(f"</{tag}>")


def unescaped(text: str) -> str:
    """The parser writes no other references than these."""
    text = text.replace("&nbsp;", "\xa0").replace("&lt;", "<").replace("&gt;", ">")
    return text.replace("&quot;", '"').replace("&amp;", "&")


def is_in_a_tag(markup: str, at: int) -> bool:
    """In `<img src=x <!-- old -->` there is no comment, but an attribute with an odd name."""
    before = markup.rfind("<", 0, at)
    return before >= 0 and markup.find(">", before, at) < 0


def end_of_raw(markup: str, name: str, start: int) -> int:
    """Just past the end of the element or comment (`!--`) that `start` is in; else the length."""
    closing = "-->" if name == "!--" else f"</{name}>"
    end = (markup.rfind if name == "plaintext" else markup.find)(closing, start)
    if name == "script" and end >= 0 and markup.find("<!--", start, end) >= 0:
        end = _script_end_tag(markup, start)
    return end + len(closing) if end >= 0 else len(markup)


def _script_end_tag(markup: str, start: int) -> int:
    """HTML Standard 13.2.5.27: within `<!--`, a script may write a whole other script."""
    escapes = 0
    for found in _SCRIPT_MARK.finditer(markup, start):
        mark = found[0].lower()
        if mark == "</script":
            if escapes < 2:
                return found.start()
            escapes = 1
        elif mark == "-->":
            escapes = 0
        elif (mark, escapes) in (("<!", 0), ("<script", 1)):
            escapes += 1
    return -1


def _may_be_content(inside: str, sure: bool) -> bool:
    paragraphs = inside.count("<p")
    if sure:
        return paragraphs > 2 and any(sign in inside for sign in _SIGNS_OF_CONTENT)
    return (
        len(inside) > _MARKUP_A_LINK * (inside.count("<a ") + inside.count(LINK_EDGE) // 2 + 1)
        or paragraphs + inside.count("<br") > 2
        or (paragraphs > 0 and ("<pre" in inside or "<main" in inside))
    )


def _readable(body: str) -> str:
    """Without comments, and without the elements that hold no text for a reader."""
    kept, at = [], 0
    while found := _UNREAD.search(body, at):
        kept.append(body[at : found.start()])
        name, at = found[1], found.end()
        if is_in_a_tag(body, found.start()):
            kept.append(name)
            continue
        if (at := end_of_raw(body, name, at)) == len(body):
            return "".join([*kept, "</body>"])
        if name in _SHOWN_AS_WRITTEN:
            text = body[body.find(">", found.end()) + 1 : at - len(f"</{name}>")]
            kept.append(f"<pre>{escape(text, quote=False)}</pre>")
    return "".join([*kept, body[at:]])


def _narrowed(body: str) -> str:
    """Only the one main box, if it has the heading and most of the paragraphs."""
    if (start := body.find("<main")) >= 0:
        tag, alone = "main", body.find("<main", start + 1) < 0
    elif (role := body.find(_MAIN_ROLE)) >= 0:
        tag, alone = "div", body.find(_MAIN_ROLE, role + 1) < 0
        start = body.rfind("<", 0, role)
    else:
        return body
    if not (alone and body.startswith((f"<{tag} ", f"<{tag}>"), start)):
        return body
    end, closed = _end_of(body, tag, start + 1, len(body))
    main = body[start:end]
    if not closed or "<h1" not in main or 2 * main.count("</p>") <= body.count("</p>"):
        return body
    return f"{body[: body.find('>') + 1]}{main}</body>"


def _end_of(text: str, tag: str, start: int, limit: int) -> tuple[int, bool]:
    """Just past the end tag of the element that `start` is in, and whether that was found."""
    end, unclosed, opening, closing = start, 1, f"<{tag}", f"</{tag}>"
    while unclosed and (found := text.find(closing, end, limit)) >= 0:
        unclosed += text.count(opening, end, found) - 1
        end = found + len(closing)
    return end, not unclosed
