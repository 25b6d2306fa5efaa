"""A dataclass's values by name."""

from typing import Any


def values_of(one: Any) -> dict[str, Any]:
    """Returns the fields uncopied, which is many times quicker than `dataclasses.asdict`."""
    return {name: getattr(one, name) for name in one.__dataclass_fields__}
