"""Turns a user's list file into lines, whatever encoding it was saved in."""

import io
import json
from collections.abc import Iterator

import chardetng_py

from crawler.base.errors import UserError
from crawler.extract.html.encoding import is_binary, python_codec

_NOT_LISTS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file",
    b"\x1f\x8b": "a gzip archive",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text",
}


def text_lines(data: bytes, name: str) -> Iterator[str]:
    """Raises UserError for a file that is no text."""
    # The first tells the Unicode forms apart, and the second, which is Firefox's, the code pages.
    encoding: str = json.detect_encoding(data)
    if encoding == "utf-8":
        encoding = python_codec(chardetng_py.detect(data, allow_utf8=True))
    what = next((what for magic, what in _NOT_LISTS.items() if data.startswith(magic)), None)
    if what or is_binary(data[:4096].decode(encoding, "replace")):
        raise not_a_list(name, what or "a binary file")
    # Files joined end to end have a byte order mark at the start of each.
    lines = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace")
    return (line.removesuffix("\n").replace("\ufeff", "") for line in lines)


def not_a_list(name: str, what: str) -> UserError:
    return UserError(f"{name} is {what}, not a list; save it as CSV or plain text")
