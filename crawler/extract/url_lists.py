"""Reads a list of URLs as people save them: plain text, or a table with a URL column."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from crawler.errors import UserError
from crawler.extract.encoding import guess_legacy_codec
from crawler.extract.table_layout import SEPARATORS, Layout, find_layout, split
from crawler.extract.typed_urls import has_scheme, start_url, trim

MAX_LINE = 2**16

_BLOCK = 2**16
_SAMPLE_LINES = 500
_MAX_ROW_LINES = 100

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_LISTS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file",
    b"\x1f\x8b": "a gzip archive",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text",
}
_STRUCTURED = re.compile(r"""\s*(?:<\?xml|<!doctype|<html|<urlset|\[\s*["{]|\{\s*")""", re.I)
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"])"?[\s,;|]*', re.IGNORECASE)
# "#,name,url" and "#1,Shop,https://..." are rows of a numbered table.
_COMMENT = re.compile(r'"?#(?!"?[,;|\t]|\d[^,;|\t]*+[,;|\t])|//\s|```|;(?=[^,;|\t]*+$).*\s')
_TRAILING_COMMENT = re.compile(r"\s(?:#|//\s)")
_COMMENTED_HEADER = re.compile(r"# ?(?:\w++[,;|\t])*url(?:[,;|\t]\w++)*", re.IGNORECASE)
_CREDENTIALS = re.compile(r"^(\w*+:?//)?+.*@", re.DOTALL)

_Line = tuple[int, str]


@dataclass(frozen=True)
class BadLine:
    """A line that should have held a URL. `message` names the file and the line."""

    number: int
    message: str


def read_urls(stream: BinaryIO, name: str) -> Iterator[str | BadLine]:
    """Each URL or bad line in order. Raises UserError before the first if the file is unusable."""
    lines: Iterator[_Line] = enumerate(text_lines(stream, name), 1)
    first = next((line for line in lines if not _is_blank(line[1])), (1, ""))
    stated = _SEPARATOR_LINE.fullmatch(first[1])
    if not stated:
        is_header = _COMMENTED_HEADER.fullmatch(first[1])
        lines = chain([(first[0], first[1].lstrip("# ")) if is_header else first], lines)
    rows = _rows(lines, stated[1] if stated else SEPARATORS)
    head = list(islice(rows, _SAMPLE_LINES))
    layout = find_layout([text for _, text in head], name, stated[1] if stated else None)
    if len(head) == layout.preamble:
        raise UserError(f"{name} has no URLs; put one on each line")
    read = _read_row if layout.separator else _read_line
    for number, text in chain(head[layout.preamble :], rows):
        if len(text) > MAX_LINE:
            yield _bad(name, number, text, "is too long")
        elif found := read(number, text, layout, name):
            yield found


def _read_line(number: int, line: str, layout: Layout, name: str) -> str | BadLine | None:
    if "#" in line or "// " in line:
        line = _TRAILING_COMMENT.split(trim(line), maxsplit=1)[0]
    if url := start_url(line):
        return url
    cells = split(line, None)
    if not any(cells) or tuple(cells) == layout.header:
        return None
    return start_url(cells[0].rstrip(SEPARATORS)) or _bad(name, number, cells[0])


def _read_row(number: int, line: str, layout: Layout, name: str) -> str | BadLine | None:
    cells = split(line, layout.separator)
    if tuple(cells) == layout.header:  # files joined end to end repeat it
        return None
    cell = cells[layout.column] if layout.column < len(cells) else ""
    if not cell:
        return _bad(name, number, line, f"has no URL in column {layout.column + 1}")
    url = start_url(cell)
    if url and layout.width and any(cells[layout.width :]) and _may_be_cut(line, cell, layout):
        return _bad(name, number, line, "has more cells than the header; put the URL in quotes")
    return url or _bad(name, number, cell)


def _may_be_cut(line: str, cell: str, layout: Layout) -> bool:
    """Whether the separator after the cell may be part of the URL."""
    if layout.separator == "\t" or cell.endswith("/") or "/" not in cell.split("//")[-1]:
        return False
    return line.partition(f"{cell}{layout.separator}")[2][:1] not in ("", " ", '"')


def _bad(name: str, number: int, text: str, fault: str = "is not an http(s) URL") -> BadLine:
    shown = _CREDENTIALS.sub(r"\1***@", trim(text), count=1)
    shown = shown if len(shown) <= 80 else f"{shown[:77]}..."
    return BadLine(number, f"{name} line {number}: {shown!r} {fault}")


def _is_blank(line: str) -> bool:
    return not trim(line).strip(f'{SEPARATORS}" \xa0')


def _rows(lines: Iterator[_Line], separators: str) -> Iterator[_Line]:
    """Drops blanks and comments, and joins the lines of a quoted cell (RFC 4180 section 2.6).

    A quote that is never properly closed stays on its own line, so it swallows no URLs.
    """
    between = re.escape(separators)
    opens = re.compile(rf'(?:(?: *+"(?:[^"]|"")*+")?+[^{between}"]*+[{between}])*+ *+"')
    closes = re.compile(rf'(?:[^"]|"")*+" *+(?:[{between}]|$)')
    ahead: deque[_Line] = deque()
    while row := ahead.popleft() if ahead else next(lines, None):
        number, text = row
        is_open = text.count('"') % 2 and opens.match(text)
        may_be_skipped = not text[:1].isalnum() and not (is_open and text.lstrip()[0] != "#")
        if may_be_skipped and (_is_blank(text) or _COMMENT.match(trim(text))):
            continue
        if is_open:
            ahead.extend(islice(lines, _MAX_ROW_LINES - len(ahead)))
            last = next((at for at, (_, more) in enumerate(ahead) if more.count('"') % 2), None)
            # A URL has no line breaks, so a quote before one was left open by mistake.
            is_url = has_scheme(text.rpartition('"')[2])
            if last is not None and not is_url and closes.match(ahead[last][1]):
                rest = [ahead.popleft()[1] for _ in range(last + 1)]
                ahead.appendleft((number, " ".join([text, *rest])[: MAX_LINE + 1]))
                continue
        yield row


def text_lines(stream: BinaryIO, name: str) -> Iterator[str]:
    """Every line, cut soon after MAX_LINE. A file may mix UTF-8 lines with older ones."""
    origin = stream.tell()
    codec = _unicode_codec(stream.read(_BLOCK), name)
    stream.seek(origin)
    legacy = None
    for lines in _line_batches(stream, codec):
        # Looked for only now, as that reads the whole file.
        if legacy is None and not (text := "".join(lines)).isascii() and _UNDECODED.search(text):
            here = stream.tell()
            stream.seek(origin)
            legacy = _legacy_codec(stream)
            stream.seek(here)
        if legacy:
            yield from (_recoded(line, legacy) for line in lines)
        else:
            yield from lines


def _line_batches(stream: BinaryIO, codec: str) -> Iterator[list[str]]:
    errors = "surrogateescape" if codec == "utf-8" else "replace"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)(errors), True)
    rest = ""
    for block in iter(partial(stream.read, _BLOCK), b""):
        # Files joined end to end have a BOM at the start of each.
        *lines, rest = (rest + decoder.decode(block).replace("\ufeff", "")).split("\n")
        rest = rest[: MAX_LINE + 1]
        yield lines
    yield (rest + decoder.decode(b"", final=True)).split("\n")


def _unicode_codec(head: bytes, name: str) -> str:
    """UTF-8 also stands for every code page that extends ASCII."""
    codec = next((codec for bom, codec in _BOMS.items() if head.startswith(bom)), "utf-8")
    even, odd = head[::2].count(0), head[1::2].count(0)
    if codec == "utf-8" and max(even, odd) > max(len(head) // 8, 4 * min(even, odd)):
        codec = "utf-16-be" if even > odd else "utf-16-le"
    text = head.decode(codec, "replace").lstrip("\ufeff")
    what = next((what for magic, what in _NOT_LISTS.items() if head.startswith(magic)), None)
    if what is None and len(_BINARY.findall(text)) > 1 + len(text) // 100:
        what = "a binary file"
    if what is None and _STRUCTURED.match(text):
        what = "HTML, XML or JSON"
    if what:
        raise UserError(f"{name} is {what}, not a list of URLs; save it as CSV or plain text")
    return codec


def _legacy_codec(stream: BinaryIO) -> str | None:
    """The code page of the lines that are not UTF-8, if there are any."""
    sample = bytearray()
    for lines in _line_batches(stream, "utf-8"):
        if not "".join(lines).isascii():
            for line in filter(_UNDECODED.search, lines):
                sample += line.encode("utf-8", "surrogateescape") + b"\n"
        if len(sample) > _BLOCK:
            break
    return guess_legacy_codec(bytes(sample)) if sample else None


def _recoded(line: str, codec: str) -> str:
    if line.isascii() or not _UNDECODED.search(line):
        return line
    return line.encode("utf-8", "surrogateescape").decode(codec, "replace")
