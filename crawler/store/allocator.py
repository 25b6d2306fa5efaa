"""Has a crawl reuse its freed memory, and give it back to the system now and then."""

import ctypes
import gc
from functools import cache

# glibc's mallopt(3). By default it returns a page's tree at once, and faults in the next anew.
_OPTIONS = {"M_TRIM_THRESHOLD": (-1, 8 * 2**20), "M_MMAP_THRESHOLD": (-3, 2**20)}
# A request makes thousands of objects that die young. By default 700 start a collection.
_YOUNG_OBJECTS = 20_000


def tune_memory() -> None:
    gc.set_threshold(_YOUNG_OBJECTS, 5, 10)
    if hasattr(_libc(), "malloc_trim"):
        for option, value in _OPTIONS.values():
            _libc().mallopt(option, value)


def release_free_memory() -> None:
    """Parse trees and batches leave holes that glibc keeps, a quarter of a long crawl's size."""
    if hasattr(_libc(), "malloc_trim"):
        _libc().malloc_trim(0)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
