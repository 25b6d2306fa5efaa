"""Turns a user's list file into lines, whatever encoding it was saved in."""

import io
import re
from collections.abc import Iterator

from crawler.base.errors import UserError

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (*range(1250, 1258), 932, 949, 950)),
    "gb18030",
)
_AROUND_NON_ASCII = re.compile(rb"(?<![^\r\n/])[^\r\n/\x80-\xff]*+[\x80-\xff][^\r\n]*")
_NOT_LISTS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file",
    b"\x1f\x8b": "a gzip archive",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text",
}


def text_lines(data: bytes, name: str) -> Iterator[str]:
    """Raises UserError for a file that is no text."""
    # It is slow to import, and most commands read no list.
    import chardet

    # Thousands of URLs in ASCII would outvote the few words that tell one code page from another.
    telling = data if b"\0" in data else b"\n".join(_AROUND_NON_ASCII.findall(data))
    encoding = chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"]
    what = next((what for magic, what in _NOT_LISTS.items() if data.startswith(magic)), None)
    if what or encoding is None:
        raise not_a_list(name, what or "a binary file")
    # Files joined end to end have a byte order mark at the start of each.
    lines = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace")
    return (line.removesuffix("\n").replace("\ufeff", "") for line in lines)


def not_a_list(name: str, what: str) -> UserError:
    return UserError(f"{name} is {what}, not a list; save it as CSV or plain text")
