"""A run's one stored session, to which each of its workers adds what it has changed."""

import json
from typing import Any

from sqlalchemy import Connection, select, update

from crawler.store.db.schema import runs
from crawler.store.values import tagged_json

_ABSENT: Any = object()


def stored_session(db: Connection, run: int) -> str:
    return db.scalar(select(runs.c.session).where(runs.c.id == run)) or "{}"


def save_session(db: Connection, run: int, before: str, after: str) -> None:
    if (stored := stored_session(db, run)) != before:
        old, parts = json.loads(before), json.loads(stored)
        for name, text in json.loads(after).items():
            if text != old.get(name):
                parts[name] = _merged_text(old.get(name), text, parts.get(name))
        after = json.dumps(parts)
    db.execute(update(runs).where(runs.c.id == run).values(session=after))


def merged(before: Any, ours: Any, theirs: Any) -> Any:
    """Both sides' changes to dicts and sets. Where both have changed any other value, ours."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        old = before if isinstance(before, dict) else {}
        for key in {*ours, *theirs}:
            value = merged(*(each.get(key, _ABSENT) for each in (old, ours, theirs)))
            if value is _ABSENT:
                ours.pop(key, None)
            else:
                ours[key] = value
        return ours
    if isinstance(ours, set) and isinstance(theirs, set):
        had = before if isinstance(before, set) else set()
        ours -= had - theirs
        ours |= theirs - had
        return ours
    return theirs if ours == before and theirs != before else ours


def _merged_text(before: str | None, ours: str, theirs: str | None) -> str:
    if theirs is None or theirs == before:
        return ours
    try:
        old = _ABSENT if before is None else tagged_json.loads(before)
        return tagged_json.dumps(merged(old, tagged_json.loads(ours), tagged_json.loads(theirs)))
    except tagged_json.Unstorable:
        return ours
