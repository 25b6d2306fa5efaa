"""Parses HTML within a limit on nesting, without paying the quadratic price of a hostile page.

The parser walks its stack of open elements for some tags, and copies unclosed formatting elements
into every later paragraph. So a page with enough tags to hurt is first surveyed as text, and only
then parsed and measured exactly.
"""

import re
from collections import defaultdict

from resiliparse.parse.html import HTMLTree

MAX_DEPTH = 5000
SHALLOW = 48

# With this few tags, the parser's worst case is a fraction of a second.
_HARMLESS_TAGS = 1_000
_HARMLESS_PLAIN_TAGS = 20_000
_HARMLESS_TAG_LENGTH = 30_000
_HARMLESS_STYLES = 2
# Past these, the page's nesting would cost the parser gigabytes or many seconds.
_MAX_COPIES = 1_000_000
_MAX_STEPS = 300_000_000


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_FORMATTING = _names("b big code em font i nobr s small strike strong tt u")
_NEVER_OPEN = _names(
    "area base basefont bgsound body br col embed frame head hr html image img input keygen link "
    "meta param source track wbr"
)
_HEADINGS = _names("h1 h2 h3 h4 h5 h6")
_CELLS = _names("td th caption")
_ROW_GROUPS = _names("tbody thead tfoot colgroup")
_TABLE_PARTS = _CELLS | _ROW_GROUPS | {"tr"}
_SCOPES = _CELLS | _names("table template object applet marquee")
_BLOCKS = _HEADINGS | _names(
    "address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption "
    "figure footer form header hgroup li listing main menu nav ol p pre section summary table ul"
)
_RAW_TEXT = _names("script style textarea title xmp iframe noembed noframes")
_FOREIGN = _names("svg math")
_SIBLINGS = _names("p li dd dt td th option")
_NEEDED_PARENT = {"optgroup": "select", "rb": "ruby", "rp": "ruby", "rt": "ruby"}
_SPECIAL = _BLOCKS | _SCOPES | _TABLE_PARTS | {"button", "select"}
# HTML Standard 13.2.6.4: a start tag ends these open elements, unless one of those lies between.
_IMPLIED_ENDS: dict[str, tuple[frozenset[str], frozenset[str]]] = {
    "li": (_names("li"), _names("ul ol menu dl table section blockquote")),
    **dict.fromkeys(("dd", "dt"), (_names("dd dt"), _names("dl ul ol table section blockquote"))),
    **dict.fromkeys(_CELLS, (_CELLS, _names("table"))),
    "tr": (_CELLS | {"tr"}, _names("table")),
    **dict.fromkeys(_ROW_GROUPS, (_TABLE_PARTS, _names("table"))),
    "table": (_names("table"), _CELLS),
    "optgroup": (_names("option optgroup"), _names("select")),
    **dict.fromkeys(("rb", "rp", "rt"), (_names("rb rp rt"), _names("ruby"))),
    **{name: (_names(name), _names("table")) for name in ("option", "button", "select")},
}

_TOKEN = re.compile(
    r"""<(?: (script|style|textarea|title|xmp|iframe|noembed|noframes)(?=[\s/>]).*?(?:</\1|\Z)
           | (/?)([a-z][^\s/>]*)((?:[^>=]+|=\s*"[^"]*"|=\s*'[^']*'|=){0,200})
           | !(?=--).*?(?:--!?>|\Z) )""",
    re.ASCII | re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
# Spelling out both cases is several times faster than ignoring case.
_STYLED = re.compile(
    rf"<(?:{'|'.join(n + '|' + n.upper() for n in sorted(_FORMATTING))})[\s/][^<>]{{0,200}}"
)
_START = re.compile(rf"(?:[^<]*+<){{{_HARMLESS_PLAIN_TAGS}}}")
# The parser compares each attribute of a tag with all those before it.
_ENDLESS_ATTRIBUTES = re.compile(
    rf"""(?>[\s/]*[^\s/>=]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]*))?){{{MAX_DEPTH}}}"""
)
# Gives an end tag, a start tag or the beginning of odd markup, or nothing for what holds no tags.
_ATTRIBUTES = r"""(?:[ \t\n\r]++[\w:.-]++(?:="[^"<]*+"|='[^'<]*+')?+){0,100}+[ \t\n\r]*+/?>"""
_TIDY_TOKEN = re.compile(
    rf"""<(?: /([a-z][a-z0-9-]*+)>
           | span(?:\ class="[^"<]*+")?+>[^<]*+</span>
           | (?:script{_ATTRIBUTES}(?:[^<]++|<(?![/!]))*+</script>|style{_ATTRIBUTES}[^<]*+</style>)
           | !(?:--(?!-?>)[^<>]*?--|DOCTYPE[^<>]*+|doctype[^<>]*+)>
           | ([a-z][a-z0-9-]*+){_ATTRIBUTES}
           | (.) )""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)
_END, _START_TAG = 1, 2
_SURROGATE = re.compile("[\ud800-\udfff]")
_BELOW_SHALLOW = " > ".join("*" * (SHALLOW + 1))


def too_deep_to_parse(html: str, tags: int) -> bool:
    """Whether the markup alone shows that it nests too deeply to be given to the parser.

    `tags` is how often it has a `<`.
    """
    if tags > _HARMLESS_PLAIN_TAGS:
        if _is_tidy(html):
            return False
        # The survey is slow and only a model, so the parser itself is tried on the start first.
        start = _START.match(html)
        if start is not None and (
            too_deep_to_parse(start[0], _HARMLESS_PLAIN_TAGS)
            or depth_bound(parse(start[0])) > MAX_DEPTH
        ):
            return True
    elif not _may_be_costly(html, tags):
        return False
    return _OpenElements().overflows(html)


def _is_tidy(html: str) -> bool:
    """Whether it is shallow and ends each element in turn, as most generated pages do."""
    stack, styles, foreign = [""], 0, 0
    for token in _TIDY_TOKEN.finditer(html):
        if not (kind := token.lastindex) or (name := token[kind]) in _NEVER_OPEN:
            # In a drawing or a formula, an <input> stays open and a <script> holds tags.
            if foreign:
                return False
        elif kind == _END and name == stack.pop():
            styles -= name in _FORMATTING
            foreign -= name in _FOREIGN
        elif kind == _START_TAG and stack[-1] not in _RAW_TEXT and len(stack) < SHALLOW:
            stack.append(name)
            foreign += name in _FOREIGN
            if name in _FORMATTING and (styles := styles + 1) > _HARMLESS_STYLES:
                return False
        else:
            return False
    return True


def _may_be_costly(html: str, tags: int) -> bool:
    step = _HARMLESS_TAG_LENGTH
    gaps = (at for at in range(step, len(html) - step, step) if html.find("<", at, at + step) < 0)
    if any(_ENDLESS_ATTRIBUTES.match(html, html.rfind("<", 0, at) + 1) for at in gaps):
        return True
    # The parser keeps at most three unclosed formatting elements that are exactly alike.
    return tags > _HARMLESS_TAGS and 3 * len(set(_STYLED.findall(html))) * tags > _MAX_COPIES


def parse(html: str) -> HTMLTree:
    """The tree of any text, even one with lone surrogates."""
    html = html.removeprefix("\ufeff")
    try:
        return HTMLTree.parse(html)
    except UnicodeError:
        return HTMLTree.parse(_SURROGATE.sub("\ufffd", html))


def depth_bound(tree: HTMLTree) -> int:
    """The tree's depth: exact up to just past `MAX_DEPTH`, but never less than `SHALLOW`."""
    root = tree.document
    if root is None or root.query_selector(_BELOW_SHALLOW) is None:
        return SHALLOW
    node, depth, deepest = root.first_element_child, 1, SHALLOW
    while node is not None and deepest <= MAX_DEPTH:
        if (following := node.first_element_child) is not None:
            depth += 1
            deepest = max(deepest, depth)
        else:
            while node is not None and (following := node.next_element_sibling) is None:
                node, depth = node.parent_element, depth - 1
        node = following
    return deepest


class _OpenElements:
    """A rough model of the parser's stack of open elements, at constant cost a tag."""

    def __init__(self) -> None:
        self._stack: list[str] = []
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        self._special: list[int] = []
        self._scopes: list[int] = []
        self._vacant = 0
        # Formatting elements that ended without an end tag: by name, their distinct attributes.
        self._unclosed: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._attributes: dict[int, str] = {}
        self._reopened = 0
        self._copies = 0
        self._steps = 0

    def overflows(self, html: str) -> bool:
        stack = self._stack
        for token in _TOKEN.finditer(html):
            _, slash, name, attributes = token.groups()
            if name is None:
                continue
            if len(attributes) > 400 and _ENDLESS_ATTRIBUTES.match(html, token.end(3)):
                return True
            if (name := name.lower()) in _NEVER_OPEN:
                continue
            if slash:
                self._end(name)
            elif name in _SIBLINGS and stack and stack[-1] == name and not self._places["svg"]:
                self._copies += self._reopened
            else:
                self._start(name, attributes)
            if (
                len(self._stack) - self._vacant + self._reopened > MAX_DEPTH
                or self._copies > _MAX_COPIES
                or self._steps > _MAX_STEPS
            ):
                return True
        return False

    def _start(self, name: str, attributes: str) -> None:
        stack, places = self._stack, self._places
        if places["svg"] or places["math"]:
            if attributes.endswith("/"):
                return
        elif (
            (name in ("svg", "math") and attributes.endswith("/"))
            or (name in _TABLE_PARTS and not places["table"])
            or (name == "form" and places["form"])
        ):
            return
        if name in _IMPLIED_ENDS and (name not in _NEEDED_PARENT or places[_NEEDED_PARENT[name]]):
            self._imply_end(*_IMPLIED_ENDS[name])
        if name in _BLOCKS:
            if places["p"]:
                self._end("p")
            if name in _HEADINGS and stack and stack[-1] in _HEADINGS:
                self._cut(len(stack) - 1)
        elif name in ("a", "nobr") and places[name]:
            self._end(name)
        if name in _SPECIAL:
            self._special.append(len(stack))
            if name in _SCOPES:
                self._scopes.append(len(stack))
        elif name in _FORMATTING:
            self._attributes[len(stack)] = attributes
        places[name].append(len(stack))
        stack.append(name)

    def _imply_end(self, ended: frozenset[str], barriers: frozenset[str]) -> None:
        places = self._places
        if found := [places[name][-1] for name in ended if places[name]]:
            barrier = max([places[name][-1] for name in barriers if places[name]], default=-1)
            if inside := [place for place in found if place > barrier]:
                self._cut(min(inside))

    def _end(self, name: str) -> None:
        stack = self._stack
        if stack and (stack[-1] == name or (name in _HEADINGS and stack[-1] in _HEADINGS)):
            self._cut(len(stack) - 1, explicit=True)
            return
        places = self._places.get(name)
        scope = self._scopes[-1] if self._scopes else -1
        if not places or (places[-1] < scope and name != "table" and name not in _TABLE_PARTS):
            self._steps += len(stack) - scope
            if self._unclosed.get(name):
                self._unclosed[name].popitem()
                self._reopened -= 1
        elif name in _SPECIAL or not self._special or places[-1] > self._special[-1]:
            self._cut(places[-1], explicit=True)
        elif name in _FORMATTING or name == "a":
            # Misnested around a block: the block stays open, and only this element goes.
            stack[places.pop()] = ""
            self._vacant += 1

    def _cut(self, place: int, explicit: bool = False) -> None:
        stack = self._stack
        # Formatting does not leak out of a table cell.
        leaks = not self._scopes or self._scopes[-1] < place
        while len(stack) > place or (stack and not stack[-1]):
            name = stack.pop()
            if not name:
                self._vacant -= 1
                continue
            self._places[name].pop()
            if name in _SPECIAL:
                self._special.pop()
                if name in _SCOPES:
                    self._scopes.pop()
                elif not self._scopes or len(stack) == place:
                    self._copies += self._reopened
            elif name in _FORMATTING and leaks and not (explicit and len(stack) == place):
                unclosed = self._unclosed[name]
                if (attributes := self._attributes[len(stack)]) not in unclosed:
                    unclosed[attributes] = None
                    self._reopened += 1
