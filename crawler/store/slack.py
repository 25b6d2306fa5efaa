"""Wipes the unused middle of SQLite's pages, which `secure_delete` overlooks.

When SQLite moves rows to a neighbouring page, their old bytes may stay between the first page's
list of cells and its content. Deleting such a row later wipes only its new place. The layout is
that of "B-tree Pages" in SQLite's "Database File Format".
"""

import os
import re
import struct
from pathlib import Path

# By a b-tree page's first byte, the length of its header.
_HEADERS = {2: 12, 5: 12, 10: 8, 13: 8}
# Other pages begin with a page number, whose first byte is under 2 only this far.
MOST_PAGES = 2**25 - 1
_PAGES_AT_ONCE = 256
_CELLS_AND_CONTENT = struct.Struct(">3xHH")
# Zeros and the offsets of former cells tell nothing, and are not worth a write.
_HARMLESS = re.compile(rb"(?:[\0-\x0f].)*+\0?", re.DOTALL)


def wipe_slack(path: Path, page_size: int) -> None:
    """The caller holds the write lock, with the log empty. No byte that SQLite reads changes."""
    # Never closed: closing any descriptor of a file drops all of this process's locks on it.
    file = os.open(path, os.O_RDWR)
    # The first page has only the schema.
    position = page_size
    while block := os.pread(file, page_size * _PAGES_AT_ONCE, position):
        for page in range(0, len(block), page_size):
            if (header := _HEADERS.get(block[page])) is None:
                continue
            cells, content = _CELLS_AND_CONTENT.unpack_from(block, page)
            start, end = page + header + 2 * cells, page + min(content or page_size, page_size)
            slack = block[start:end]
            if slack != bytes(len(slack)) and not _HARMLESS.fullmatch(slack):
                os.pwrite(file, bytes(len(slack)), position + start)
        position += len(block)
    os.fsync(file)
