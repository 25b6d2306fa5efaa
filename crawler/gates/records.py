"""Holds each record against its own last published version.

A price is any field that is named like money. A sale explains a move of up to a factor of 20. If
sales explain four in five of a source's moved prices, the price and fields such as `list_price`
fail no drift gate, and the history of baselines starts again.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial

from sqlalchemy import Connection

from crawler.gates.thresholds import GateRules
from crawler.rules.changes import wording
from crawler.rules.changes.fields import own_fields
from crawler.rules.changes.prices import (
    NumberChange,
    VersionWithPage,
    comes_with_a_sale,
    is_explained,
    is_money,
    moves,
)
from crawler.store.files.data_folder import Folder
from crawler.store.queries.record_pairs import RecordPair, archived_text, changed_records
from crawler.store.runs.jobs import Run

# Of a source's records whose price has moved, this many are looked at, and this share must be
# explained. Smaller moves are those of any night.
_SAMPLE, _EXPLAINED, _ORDINARY = 40, 0.8, 1.04


class RecordChecks:
    """Finds the records of some sources that have jumped, and the sales that their pages show."""

    def __init__(self, db: Connection, folder: Folder, rules: GateRules) -> None:
        self._db, self._folder, self._rules = db, folder, rules
        self.jumps: dict[str, dict[int, str]] = defaultdict(dict)
        """By source and item, why it is to be held."""
        self._samples: dict[str, dict[str, list[tuple[NumberChange, RecordPair]]]] = defaultdict(
            dict
        )
        self._sales = cache(self._explained_fields)

    def read(self, run: Run, sources: Sequence[str]) -> None:
        for pair in changed_records(self._db, self._folder, run, sources):
            for move in moves(own_fields(pair.old), own_fields(pair.new)):
                if is_money(move.field) or self._rules.names("jumps", move.field):
                    self._check(move, pair)

    def is_part_of_a_sale(self, source: str, field: str) -> bool:
        """Whether the pages explain this field's shift, or a price's that this field goes with."""
        if not (is_money(field) or comes_with_a_sale(field)):
            return False
        return field in self._sales(source) or bool(
            comes_with_a_sale(field) and self._sales(source)
        )

    def _check(self, move: NumberChange, pair: RecordPair) -> None:
        sample = self._samples[pair.source].setdefault(move.field, [])
        if len(sample) < _SAMPLE and move.is_beyond(_ORDINARY):
            sample.append((move, pair))
        factor = self._rules.threshold("jumps", move.field)
        if factor and move.is_beyond(factor) and not self._is_explained(move, pair):
            self.jumps[pair.source][pair.id] = wording.change(
                move.field, str(move.old), str(move.new)
            ).replace('"', "")

    def _explained_fields(self, source: str) -> set[str]:
        return {
            field
            for field, sample in self._samples[source].items()
            if sample
            and sum(self._is_explained(*each) for each in sample) >= _EXPLAINED * len(sample)
        }

    def _is_explained(self, move: NumberChange, pair: RecordPair) -> bool:
        old, new = (
            VersionWithPage(
                own_fields(item),
                cache(
                    partial(
                        archived_text, self._db, self._folder, item["provenance"]["warc_record"]
                    )
                ),
            )
            for item in (pair.old, pair.new)
        )
        return is_explained(move, old, new)
