"""What a record says of itself beyond its fields: its key, and what went wrong in reading it."""

from functools import singledispatch


@singledispatch
def declared_key(item: object) -> str | None:
    """The modules of keyed models register here, so that other spiders need not load them."""
    return None


@singledispatch
def reading_faults(item: object) -> list[str]:
    return []
