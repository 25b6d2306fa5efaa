"""The history of each spider's schemas and extractors."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, insert, select

from crawler.base.times import iso
from crawler.extract.fingerprint import OF_THE_TEXT, changes
from crawler.store.db.bulk import upsert
from crawler.store.db.database import storable
from crawler.store.db.schema import extractors, field_types, items, runs
from crawler.store.runs.baselines import baseline_runs
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import Extractor

_MAX_SHOWN = 50


@dataclass(frozen=True)
class Version:
    since: str
    run: str
    schema: str
    extractor: str
    changes: list[str]
    """Against the version before it; empty for the first."""


def note_versions(db: Connection, run: Run, used: Iterable[Extractor], now: float) -> None:
    for new in used:
        model = {"spider": run.spider, "model": storable(new.model)}
        newest = select(extractors).filter_by(**model).order_by(extractors.c.id.desc()).limit(1)
        old = db.execute(newest).first()
        if old is not None and (old.version, old.fingerprint) == (new.version, new.fingerprint):
            continue
        told = [] if old is None else changes(json.loads(old.parts), new.parts)
        if old is not None and old.version != new.version:
            told.insert(0, f"the schema version went from {old.version} to {new.version}")
        row = {"version": new.version, "fingerprint": new.fingerprint, "run": run.name, "at": now}
        db.execute(
            insert(extractors),
            model | row | {"parts": json.dumps(new.parts), "changes": json.dumps(told)},
        )


def versions(db: Connection, spider: str) -> list[Version]:
    """Oldest first."""
    newest = select(extractors).filter_by(spider=spider).order_by(extractors.c.id.desc())
    return [
        Version(
            iso(row.at),
            row.run,
            f"{row.model}/{row.version}",
            row.fingerprint,
            json.loads(row.changes),
        )
        for row in reversed(db.execute(newest.limit(_MAX_SHOWN)).all())
    ]


def reworded_sources(db: Connection, run: Run, sources: Collection[str]) -> set[str]:
    """Those that give documents, whose text is found otherwise than in their baselines."""
    history = select(runs.c.id, extractors.c.changes).where(
        extractors.c.spider == run.spider, runs.c.name == extractors.c.run
    )
    changed_in = [
        id
        for id, told in db.execute(history)
        if any(change.startswith(OF_THE_TEXT) for change in json.loads(told))
    ]
    baselines = baseline_runs(db, run.id, sources) if changed_in else {}
    if not (older := [source for source, id in baselines.items() if id < max(changed_in)]):
        return set()
    theirs = select(items.c.source).where(items.c.run == run.id, items.c.source.in_(older))
    return set(db.scalars(theirs.where(items.c.text_hash.is_not(None)).distinct()))


def note_field_types(db: Connection, spider: str, types: Mapping[str, str]) -> None:
    rows = [{"spider": spider, "name": storable(n, 200), "kind": kind} for n, kind in types.items()]
    upsert(db, field_types, rows)


def field_types_of(db: Connection, spider: str) -> dict[str, str]:
    """By dotted name, the `FieldType` of each field that has had one."""
    return dict(db.execute(select(*field_types.c["name", "kind"]).filter_by(spider=spider)).all())
