"""Finds the named values in a URL or a body, and blanks some with no other byte changed.

Each reader asks `hide` about every value. A caller that only wants to see the values answers False.
"""

import html
import json
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

REDACTED = "REDACTED"


class Field(NamedTuple):
    name: str
    value: str
    """With its escapes undone."""
    within: tuple[str, ...] = ()
    """The keys of the JSON objects around it."""


Hide = Callable[[Field], bool]

_NAME_IN_URL = re.compile(r"(?<=[?&;#])([^=?&;#]*+)=")
_VALUE_IN_URL = re.compile(r"[^&#]*")
_NAME_IN_FORM = re.compile(r"(?<![^&])([^=&]*+)=")
_VALUE_IN_FORM = re.compile(r"[^&]*")
_NAME_IN_TEXT = re.compile(r"(?<![\w.%\[\]-])([\w.%\[\]-]++)=")
_VALUE_IN_TEXT = re.compile(r"""'[^'\n]*+'|"[^"\n]*+"|(?:[^\s&#"'<>]|'(?=\w))*+""")
# A value is read again for the pairs within it, so this bounds the work on "a=a=a=...".
_MAX_NESTING = 4

# A string that never closes runs to the end, so that a cut body is still read in one pass.
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+"?)(\s*+:)?|[\[\]{}]|[^\s,:"\[\]{}]++', re.DOTALL)
_MAX_KEYS = 32
_BOUNDARY = re.compile(r'boundary=(?:"([^"]+)"|([^\s;]+))', re.IGNORECASE)
_PART_NAME = re.compile(r';\s*+name=(?:"([^"]*+)"|([^\s;]++))', re.IGNORECASE)
_BLANK_LINE = re.compile(r"\r?\n\r?\n")
_ELEMENT = re.compile(
    r"<(?P<tag>[\w:.-]++)(?P<attributes>[^<>]*+)>"
    r"(?:\s*+<!\[CDATA\[(?P<data>.*?)(?:\]\]>|\Z)|(?P<text>[^<]*+))",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""(?<![\w:.-])([\w:.-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_GRAPHQL_ARGUMENT = re.compile(r'(?<!\w)(\w++)\s*+:\s*+"((?:[^"\\]|\\.)*+)"')


def blank_url(url: str, hide: Hide) -> str:
    """The query, the fragment and path parameters, of an absolute or a relative URL."""
    return _blank_pairs(url, _NAME_IN_URL, _VALUE_IN_URL, hide)


def blank_text(text: str, hide: Hide) -> str:
    """Each `name=value` in a message."""
    return _blank_pairs(text, _NAME_IN_TEXT, _VALUE_IN_TEXT, hide)


def blank_body(body: bytes, content_type: str, hide: Hide, *, graphql: bool = True) -> bytes:
    """A form, JSON, multipart, XML or GraphQL body, whatever type it claims to have.

    `graphql`: whether to look into a GraphQL query that is sent as a string in JSON.
    """
    kind = content_type.partition(";")[0].strip().lower()
    # Latin-1 gives every byte back as it came, and the syntax of all these is ASCII.
    text = body.decode("latin-1")
    start = text[:200].lstrip("\xef\xbb\xbf \t\r\n")
    if kind.startswith("multipart/"):
        text = _blank_multipart(text, content_type, hide)
    elif kind.endswith("graphql"):
        text = _blank_graphql(text, hide)
    elif kind.endswith("json") or start.startswith(("{", "[")):
        text = _blank_json(text, hide, graphql=graphql)
    elif start.startswith("<"):
        text = _ELEMENT.sub(lambda element: _blank_element(element, hide), text)
    elif kind in ("application/x-www-form-urlencoded", "text/plain", ""):
        text = _blank_pairs(text, _NAME_IN_FORM, _VALUE_IN_FORM, hide)
    return text.encode("latin-1")


def fields_of_url(url: str, nesting: int = 0) -> list[Field]:
    """With those of any URL that is percent-encoded within it, as in `?next=`."""
    found: list[Field] = []
    blank_url(url, _collecting(found))
    for field in found[:] if nesting < _MAX_NESTING and "%" in url else ():
        if "%" in field.value or "=" in field.value:
            inner = field.value if "=" in field.value else unquote(field.value)
            found += fields_of_url(f"?{inner}", nesting + 1)
    return found


def fields_of_body(body: bytes, content_type: str) -> list[Field]:
    found: list[Field] = []
    blank_body(body, content_type, _collecting(found))
    return found


def _collecting(found: list[Field]) -> Hide:
    def note(field: Field) -> bool:
        found.append(field)
        return False

    return note


def _blank_pairs(text: str, names: re.Pattern[str], values: re.Pattern[str], hide: Hide) -> str:
    pieces = []
    copied = position = outer_end = nesting = 0
    while name := names.search(text, position):
        position = name.end()
        if not (value := values.match(text, position)) or not value[0]:
            continue
        nesting = nesting + 1 if position < outer_end else 0
        outer_end = max(outer_end, value.end())
        written = _from_bytes(value[0]) if names is _NAME_IN_FORM else value[0]
        if hide(Field(unquote_plus(name[1]), unquote_plus(written))):
            pieces += [text[copied:position], REDACTED]
            copied = position = value.end()
        elif nesting >= _MAX_NESTING:
            position = value.end()
    return "".join([*pieces, text[copied:]])


def _blank_json(text: str, hide: Hide, *, graphql: bool) -> str:
    keys = [""]

    def replace(token: re.Match[str]) -> str:
        if token[2]:
            keys[-1] = _json_string(token[1])
        elif token[0] in ("{", "["):
            # The members of a list go by the list's name.
            keys.append(keys[-1] if token[0] == "[" else "")
        elif token[0] in ("}", "]"):
            del keys[max(len(keys) - 1, 1) :]
        elif token[0] not in ("null", "true", "false"):
            value = _json_string(token[0]) if token[1] else token[0]
            if graphql and keys[-1] == "query" and "{" in value:
                query = _blank_graphql(value, hide)
                return token[0] if query == value else json.dumps(query)
            if hide(Field(keys[-1], value, tuple(keys[1 : min(len(keys) - 1, _MAX_KEYS)]))):
                return f'"{REDACTED}"'
        return token[0]

    return _JSON_TOKEN.sub(replace, text)


def _blank_graphql(text: str, hide: Hide) -> str:
    def replace(argument: re.Match[str]) -> str:
        field = Field(argument[1], _json_string(f'"{argument[2]}"'))
        return _blanked(argument, 2) if hide(field) else argument[0]

    return _GRAPHQL_ARGUMENT.sub(replace, text)


def _blank_element(element: re.Match[str], hide: Hide) -> str:
    """`<password>x</password>`, `<login password="x"/>` and `<field name="password">x</field>`."""
    attributes = {found[1]: found[2] or found[3] for found in _ATTRIBUTE.finditer(element[2])}
    name = attributes.get("name") or element["tag"].rpartition(":")[2]

    def replace(found: re.Match[str]) -> str:
        value = _from_bytes(html.unescape(found[2] or found[3] or ""))
        own = name if found[1] == "value" else found[1]
        is_data = value and found[1] != "name" and not found[1].startswith(("xmlns", "xsi:"))
        hidden = is_data and hide(Field(own, value))
        return _blanked(found, 2 if found[2] else 3) if hidden else found[0]

    group = "text" if element["data"] is None else "data"
    text = _from_bytes(element[group]).strip()
    text = html.unescape(text) if group == "text" else text
    whole = _blanked(element, group) if text and hide(Field(name, text)) else element[0]
    start, end = (at - element.start() for at in element.span("attributes"))
    return whole[:start] + _ATTRIBUTE.sub(replace, element["attributes"]) + whole[end:]


def _blank_multipart(text: str, content_type: str, hide: Hide) -> str:
    """RFC 7578 §4: each part is headers, a blank line, and a value that ends in a line break."""
    boundary = _BOUNDARY.search(content_type)
    if boundary is None:
        return text
    delimiter = f"--{boundary[1] or boundary[2]}"
    parts = text.split(delimiter)
    for index, part in enumerate(parts):
        gap = _BLANK_LINE.search(part)
        if gap and (name := _PART_NAME.search(part, 0, gap.start())):
            line_break = "\r\n" if gap[0].endswith("\r\n") else "\n"
            value = _from_bytes(part[gap.end() :].removesuffix(line_break))
            if hide(Field(name[1] or name[2] or "", value)):
                parts[index] = part[: gap.end()] + REDACTED + line_break
    return delimiter.join(parts)


def _blanked(match: re.Match[str], group: int | str) -> str:
    start, end = (at - match.start() for at in match.span(group))
    return match[0][:start] + REDACTED + match[0][end:]


def _json_string(quoted: str) -> str:
    try:
        return str(json.loads(_from_bytes(quoted)))
    except ValueError:
        return quoted


def _from_bytes(text: str) -> str:
    """Reads as UTF-8 what was decoded as Latin-1."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text
