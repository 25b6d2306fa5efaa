"""Draws samples of the stored items, and measures their files."""

import json
import random
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import (
    Connection,
    func,
    select,
    text,
)

from crawler.store.archive.segments import placed, reading
from crawler.store.dataset.partitions import Partition, partitions
from crawler.store.db.schema import (
    files,
    items,
    run_sources,
)
from crawler.store.files.data_folder import Folder
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import RELEASED, ItemState

_PUBLISHED = items.c.state.in_(RELEASED)


def sample_ids(
    db: Connection,
    run: Run,
    states: Sequence[ItemState],
    size: int,
    *,
    sources: Sequence[str] | None = None,
    but: Sequence[int] = (),
) -> list[int]:
    """A random sample of a run's items, which is the same each time."""
    query = select(items.c.id).where(
        items.c.run == run.id, items.c.state.in_(states), items.c.id.not_in(but)
    )
    if sources is not None:
        query = query.where(items.c.source.in_(sources))
    ids = sorted(db.scalars(query))
    return random.Random(run.name).sample(ids, min(size, len(ids)))


def published_partitions(db: Connection, folder: Folder) -> Iterator[Partition]:
    return partitions(db, folder, select(items.c.id).where(_PUBLISHED))


def published_sizes(db: Connection) -> dict[str, int]:
    """By path, the bytes that published items take in each item file."""
    sizes = select(files.c.path, func.sum(items.c.length)).join_from(
        items, files, items.c.file == files.c.id
    )
    return {row[0]: row[1] for row in db.execute(sizes.where(_PUBLISHED).group_by(files.c.path))}


def runs_writing_files(db: Connection) -> set[int]:
    """The runs that have published items which are not yet in item files."""
    return set(db.scalars(select(run_sources.c.run).where(text("unfiled IS NOT NULL")).distinct()))


def read_items(db: Connection, folder: Folder, ids: list[int]) -> Iterator[dict[str, Any]]:
    places = {row.id: row for row in db.execute(placed(items).where(items.c.id.in_(ids)))}
    with reading(folder) as reader:
        for place in (places[each] for each in ids if each in places):
            if line := reader.unpacked_or_none(place):
                yield json.loads(line)
