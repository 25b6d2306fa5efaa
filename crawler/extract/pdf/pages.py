"""A program that reads a PDF from its input, and writes its text and what it says of itself as
JSON.

Its arguments are its limits of CPU seconds and of memory. It imports nothing of Mannerly's.
"""

import json
import re
import resource
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

_RAISED, _LOWERED = (
    str.maketrans("0123456789-−", signs) for signs in ("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻", "₀₁₂₃₄₅₆₇₈₉₋₋")
)
_SPACE = re.compile(" +")
_MAX_BLOCKS, _MAX_TITLE, _MAX_GUTTERS, _MIN_ROWS = 200, 200, 6, 3
# Widths, in heights of a line.
_GUTTER, _MIN_COLUMN = 0.7, 8
# With fewer letters a page than this, the text is only a scanner's stamp.
_LETTERS_A_SCAN = 20


class _Block(NamedTuple):
    text: str
    left: float
    bottom: float
    right: float
    top: float
    size: float
    line: int = 0
    """Equal for the pieces of one line."""


def _lines(page: Any) -> Iterator[_Block]:
    for _, group in groupby(_by_column([*_pieces(page.get_textpage())]), attrgetter("line")):
        pieces = [*group]
        text = " ".join(piece.text for piece in pieces)
        yield pieces[0]._replace(text=text, right=max(piece.right for piece in pieces))


def _pieces(layer: Any) -> Iterator[_Block]:
    """The lines, cut at each gap that is wide enough to lie between columns."""
    text, box = _characters(layer), partial(layer.get_charbox, loose=True)

    def piece(start: int, end: int, line: int) -> _Block:
        first, last = box(start), box(end - 1)
        left, right = min(first[0], last[0]), max(first[2], last[2])
        words = _with_exponents(layer, text[start:end], start)
        return _Block(words, left, first[1], right, first[3], first[3] - first[1], line)

    # PDFium marks a hyphen at a line's end, and puts no break after it.
    for found in re.finditer(r"\S(?:[^\r\n\x02\ufffe]*[^\s\x02\ufffe])?[\x02\ufffe]?", text):
        start = line = found.start()
        for space in _SPACE.finditer(text, *found.span()):
            before, after = box(space.start() - 1), box(space.end())
            gap, size = after[0] - before[2], before[3] - before[1]
            # Nor does it always put one where the text goes back to the column before.
            goes_back = gap < -_MIN_COLUMN * size and after[3] < before[3] - size / 10
            if gap > _GUTTER * size or goes_back:
                yield piece(start, space.start(), line)
                start, line = space.end(), space.end() if goes_back else line
        yield piece(start, found.end(), line)


def _by_column(pieces: list[_Block]) -> list[_Block]:
    """Columns of prose that are drawn row by row are put one after the other."""
    after_gaps = {round(b.left) for a, b in pairwise(pieces) if a.right < b.left}
    starts = Counter(start for piece in pieces if (start := round(piece.left)) in after_gaps)
    for start, rows in sorted(starts.most_common(_MAX_GUTTERS)):
        if rows >= _MIN_ROWS:
            pieces = [*_parted_at(start - 2, pieces)]
    return pieces


def _parted_at(gutter: float, pieces: list[_Block]) -> Iterator[_Block]:
    # A band ends at what crosses the gutter, and at a space across the page.
    bands = [pieces[:1]]
    for last, piece in pairwise(pieces):
        crosses = any(each.left < gutter < each.right for each in (last, piece))
        if crosses or abs(last.top - piece.top) > 2.5 * piece.size:
            bands.append([])
        bands[-1].append(piece)
    for are_columns, some in groupby(bands, partial(_are_columns, gutter)):
        run = [piece for band in some for piece in band]
        if are_columns:
            # PDFium has marked no hyphen that it took for the middle of a line.
            run = [p._replace(text=re.sub(r"(?<=\w)-$", "\x02", p.text)) for p in run]
            run.sort(key=lambda piece: piece.left > gutter)
        yield from run


def _are_columns(gutter: float, band: list[_Block]) -> bool:
    left = [a for a, b in pairwise(band) if a.left < gutter < b.left]
    right = [piece for piece in band if 0 < piece.left - gutter < 2 * piece.size]
    return all(len(column) >= _MIN_ROWS and _is_prose(column) for column in (left, right))


def _is_prose(column: Sequence[_Block]) -> bool:
    """Unlike a table's cells, most lines are long and full, and run on in the line below."""
    width = max(line.right for line in column) - (left := min(line.left for line in column))
    run_on = sum(
        line.right - left > max(0.75 * width, _MIN_COLUMN * line.size)
        and line.bottom - below.top < line.size
        and below.text[0].isalpha()
        and not below.text[0].isupper()
        for line, below in pairwise(column)
    )
    has_sentences = any(re.search(r"[^\W\d][.,] |[。，、]", f"{line.text} ") for line in column)
    return has_sentences and run_on > 0.4 * len(column)


def _characters(layer: Any) -> str:
    """Returns a page's text with one character for each of PDFium's, so that indexes agree."""
    if len(text := str(layer.get_text_range())) == layer.count_chars():
        return text
    codes = (raw.FPDFText_GetUnicode(layer, at) for at in range(layer.count_chars()))
    return "".join(chr(code) if 0 < code < 0x110000 else " " for code in codes)


def _with_exponents(layer: Any, text: str, start: int) -> str:
    """Digits that are smaller than what they follow, and off its line, are spelt so."""
    letters, base = list(text), 0
    for found in re.finditer(r"(?<=\S)[-−0-9]", text):
        at = found.start()
        base = base if letters[at - 1] != text[at - 1] else at - 1
        own, before = (layer.get_charbox(start + each, loose=True) for each in (at, base))
        height = before[3] - before[1]
        if own[3] - own[1] < 0.85 * height:
            if own[1] > before[1] + 0.2 * height:
                letters[at] = found[0].translate(_RAISED)
            elif own[1] < before[1] - 0.02 * height:
                letters[at] = found[0].translate(_LOWERED)
    return "".join(letters)


def _whole_lines(parts: Iterator[_Block]) -> list[_Block]:
    """PDFium may end a line where the text is raised or lowered."""
    lines: list[_Block] = []
    for part in parts:
        last = lines[-1] if lines else None
        is_level = (
            last
            and part.bottom < last.top - last.size / 4
            and part.top > last.bottom + last.size / 4
        )
        if not (last and is_level and -last.size < part.left - last.right < last.size):
            lines.append(part)
            continue
        text, gap = part.text, " " * (part.left - last.right > last.size / 6)
        if part.size < 0.85 * last.size and not gap:
            first, space, rest = text.partition(" ")
            raised = part.bottom > last.bottom + last.size / 5
            spelt = first.translate(_RAISED if raised else _LOWERED)
            text = (
                (spelt if re.match(r"[-−]?\d+\W*$", first) else "_^"[raised] + first) + space + rest
            )
        elif last.text[-1:].isdecimal() and text[0].isdecimal():
            gap = " "
        lines[-1] = last._replace(text=last.text + gap + text, right=part.right)
    return lines


def _blocks(lines: list[_Block]) -> list[_Block]:
    """Lines that follow closely under one another make a paragraph."""
    groups: list[list[_Block]] = []
    for line in lines:
        last = groups[-1][-1] if groups else None
        is_close = last and -1.2 * line.size < last.bottom - line.top < 0.6 * line.size
        if last and is_close and line.left < last.right + line.size:
            groups[-1].append(line)
        else:
            groups.append([line])
    blocks = []
    for group in groups:
        texts, lefts, bottoms, rights, tops, sizes, _ = zip(*group, strict=True)
        sides = min(lefts), min(bottoms), max(rights), max(tops)
        blocks.append(_Block("\n".join(texts), *sides, sizes[0]))
    return blocks


def _in_reading_order(blocks: list[_Block]) -> list[_Block]:
    """Keeps the file's order, but puts each block after those straight above it."""
    if len(blocks) > _MAX_BLOCKS:
        return blocks
    ordered: dict[_Block, None] = {}

    def place(block: _Block) -> None:
        for other in blocks:
            is_above = other.bottom >= block.top and other.top > block.top
            overlaps = other.left < block.right and block.left < other.right
            if is_above and overlaps and other not in ordered:
                place(other)
        ordered[block] = None

    for block in blocks:
        place(block)
    return list(ordered)


def _without_running_heads(pages: list[list[_Block]]) -> list[list[_Block]]:
    """A page's number, or a line at the top or the foot of most pages."""

    def shape(block: _Block) -> tuple[str, int]:
        def unnumbered(found: re.Match[str]) -> str:
            return "0" if int(found[0]) <= len(pages) else found[0]

        return re.sub(r"\b\d{1,5}\b", unnumbered, block.text), round(block.top / 5)

    def edges(page: list[_Block]) -> set[_Block]:
        by_height = sorted(page, key=lambda block: block.top)
        return {block for block in (*by_height[:1], *by_height[-1:]) if "\n" not in block.text}

    seen = Counter(shape(block) for page in pages if len(page) > 1 for block in edges(page))
    running = {each for each, times in seen.items() if times > max(2, len(pages) / 3)}
    return [
        [block for block in page if shape(block) not in running or block not in edges(page)]
        for page in pages
    ]


def _unhyphenated(text: str) -> str:
    """A hyphen at a line's end stays in an address, and where the rest of the text shows it to
    belong.
    """
    broken = r"(?<!\S)([^\s\x02\ufffe]*)[\x02\ufffe]\n*([^\s\x02\ufffe]*)"
    whole = re.sub(broken, " ", text).lower()
    known = {*re.findall(r"\w+", whole), *re.findall(r"\b(?=(\w+-\w+))", whole)}

    def joined(found: re.Match[str]) -> str:
        left, right = (re.split(r"\W", found[n].lower())[at] for n, at in ((1, -1), (2, 0)))
        are_words = min(len(left), len(right)) > 2 and {left, right} <= known
        is_a_compound = re.search(r"[-@/\d]", found[0]) or are_words
        stays = f"{left}-{right}" in known or (is_a_compound and left + right not in known)
        return found[1] + "-" * bool(stays) + found[2]

    return re.sub("[\x02\ufffe]", "-", re.sub(broken, joined, text))


def _read(body: bytes) -> dict[str, str]:
    try:
        pdf = pypdfium2.PdfDocument(body)
        pages = []
        for page in pdf:
            blocks = _blocks(_whole_lines(_lines(page)))
            pages.append(blocks if page.get_rotation() else _in_reading_order(blocks))
            page.close()
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        return {"fault": "is encrypted" if is_locked else "is damaged"}
    text = "\n\n".join(block.text for page in _without_running_heads(pages) for block in page)
    text = re.sub(r"[\0-\x08\x0b-\x1f]", "", _unhyphenated(text))
    letters = sum(map(str.isalnum, text[: 100 * len(pages)]))
    if not letters or (len(pages) > 3 and letters < _LETTERS_A_SCAN * len(pages) / 4):
        return {"fault": "has no text, as a scan has none"}
    stated = {name: pdf.get_metadata_value(name) for name in ("Title", "Author", "CreationDate")}
    largest = max(pages[0], key=lambda block: block.size, default=None)
    stands_out = largest and largest.size > 1.2 * min(block.size for block in pages[0])
    heading = " ".join(largest.text.split()) if largest and stands_out else ""
    return {
        "text": text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"),
        "title": stated["Title"],
        "author": stated["Author"],
        "created": stated["CreationDate"],
        "heading": heading if len(heading) <= _MAX_TITLE else "",
    }


if __name__ == "__main__":
    seconds, memory = map(int, sys.argv[1:])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    # macOS has no such limit.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    print(json.dumps(_read(sys.stdin.buffer.read())))
