"""Reads a few of a run's items: why some were invalid, and what the others say."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from crawler.rules.changes.fields import own_fields, url_of
from crawler.rules.changes.wording import cut, shown
from crawler.store.files.data_folder import Folder
from crawler.store.queries.items import read_items, sample_ids
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import ItemState

_MAX_INVALID_READ = 2000
_MAX_REASONS = 15
_MAX_SAMPLES = 8
_MAX_FIELDS = 100
_MAX_LENGTH = 320
_BREAK = re.compile(r"\s*[\r\n]\s*")
# Reasons quote the value or the URL at fault, and would otherwise all differ.
_VALUE = re.compile(r"""(?<!\w)(https?://\S+|'[^']*'|"[^"]*"|\d[\d.,]*)""")


@dataclass(frozen=True)
class InvalidReason:
    reason: str
    """As it was given for the example."""
    count: int
    example: str | None


@dataclass(frozen=True)
class ItemExcerpt:
    url: str | None
    texts: dict[str, str]


def faults(db: Connection, folder: Folder, run: Run) -> tuple[list[InvalidReason], int]:
    """The commonest reasons, and the number of invalid items that were read for them."""
    counts: Counter[str] = Counter()
    first: dict[str, tuple[str, str | None]] = {}
    ids = sample_ids(db, run, [ItemState.INVALID], _MAX_INVALID_READ)
    for row in read_items(db, folder, ids):
        reason = str(row.get("invalid"))[:_MAX_LENGTH]
        counts[kind := _VALUE.sub("", reason)] += 1
        first.setdefault(kind, (reason, url_of(row)))
    commonest = counts.most_common(_MAX_REASONS)
    reasons = [InvalidReason(first[kind][0], n, first[kind][1]) for kind, n in commonest]
    return reasons, counts.total()


def samples(db: Connection, folder: Folder, run: Run, failed: Sequence[str]) -> list[ItemExcerpt]:
    """Picks a few items. Up to half are from the failed sources, which the reader must judge."""
    valid = [ItemState.PUBLISHED, ItemState.HELD]
    of_failed = sample_ids(db, run, valid, _MAX_SAMPLES // 2, sources=failed)
    others = sample_ids(db, run, valid, 3 * _MAX_SAMPLES, but=of_failed)
    rows = [*read_items(db, folder, of_failed), *read_items(db, folder, others)]
    return [ItemExcerpt(url_of(row), texts) for row in rows if (texts := _texts(row))][
        :_MAX_SAMPLES
    ]


def _texts(row: dict[str, Any]) -> dict[str, str]:
    texts = {
        name: value if isinstance(value, str) else shown(value)
        for name, value in own_fields(row).items()
    }
    return {
        name: cut(_BREAK.sub(" ¶ ", text[: 4 * _MAX_LENGTH].strip()), _MAX_LENGTH)
        for name, text in islice(texts.items(), _MAX_FIELDS)
    }
