"""A diff, for a person to read."""

import json
from collections.abc import Iterator
from typing import Any

from crawler.history.diff import Diff, Difference
from crawler.store.queries.diff_matching import ChangeKind

_MAX_SHOWN = 20
_WIDTH = 70
_CONTEXT = 20


def lines(diff: Diff, *, everything: bool = False) -> Iterator[str]:
    names = {kind: kind.replace("_", " ") for kind in ChangeKind}
    totals = ", ".join(f"{diff.counts[kind]:,} {names[kind]}" for kind in ChangeKind)
    yield f"From {diff.old.name} to {diff.new.name}: {totals}."
    for kind in (kind for kind in ChangeKind if diff.counts[kind]):
        yield ""
        yield f"{names[kind].capitalize()}:"
        for record in diff.records(kind, None if everything else _MAX_SHOWN):
            yield from _record(record)
        if not everything and (more := diff.counts[kind] - _MAX_SHOWN) > 0:
            yield f"  and {more:,} more, which --all or --json lists"


def glimpse(fields: dict[str, Any]) -> str:
    """Enough of an item to tell it from others on its page."""
    return _cut(", ".join(f"{k}={_shown(v)}" for k, v in fields.items() if k != "url"))


def _record(record: Difference) -> Iterator[str]:
    yield f"  {record.url or '(no page)'}  {glimpse(record.item)}"
    for name, values in (record.fields or {}).items():
        old, new = _shown(values["old"]), _shown(values["new"])
        # Long values are shown from where they part.
        parting = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
        start = next(parting, min(len(old), len(new))) - _CONTEXT
        if start > 0 and max(len(old), len(new)) > _WIDTH:
            old, new = f"...{old[start:]}", f"...{new[start:]}"
        yield f"    {name}: {_cut(old)} -> {_cut(new)}"
    if record.reason:
        yield f"    {record.outcome}: {record.reason}" if record.outcome else f"    {record.reason}"


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _cut(text: str) -> str:
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."
