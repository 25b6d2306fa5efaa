"""Gives freed memory back to the system."""

import ctypes
from collections.abc import Callable
from functools import cache


def release_free_memory() -> None:
    """Parse trees and batches leave holes that glibc keeps, a quarter of a long crawl's size."""
    if (trim := _malloc_trim()) is not None:
        trim(0)


@cache
def _malloc_trim() -> Callable[[int], int] | None:
    return getattr(ctypes.CDLL(None), "malloc_trim", None)
