"""A dataclass's values by name."""

from typing import Any


def values_of(one: Any) -> dict[str, Any]:
    """Shallow, and so many times quicker than `dataclasses.asdict`, which copies every number."""
    return {name: getattr(one, name) for name in one.__dataclass_fields__}
