"""Finds a list's rows again after a redesign, and which record each of them last gave."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from crawler.extract.fields.declarations import Rule
from crawler.extract.fields.types import TEXT, URL
from crawler.learning.candidates import elements_with
from crawler.learning.from_history import CannotMend, PastRecord, example_of
from crawler.learning.rows import nearest_to, row_selectors
from crawler.learning.samples import Sample, folded, last_segment, spread

Fields = dict[str, Any]

_MAX_ROWS, _RECORDS_TRIED = 200, 4


def paired_rows(
    rows: Sequence[Sample], old: Sequence[Fields], rules: Sequence[Rule]
) -> Iterator[PastRecord]:
    """Pairs each old record with the one row that has the most of its unique texts."""
    names = [rule.name for rule in rules if rule.type in (TEXT, URL) or rule.key]
    marks = [
        {folded(last_segment(str(each[name]))) for name in names if each.get(name)}
        for each in old[:_MAX_ROWS]
    ]
    times = Counter(mark for own in marks for mark in own)
    texts = [
        folded(" | ".join(row.node.xpath(".//text() | descendant-or-self::*/@*").getall()))
        for row in rows[:_MAX_ROWS]
    ]
    taken = set()
    for record, own in zip(old, marks, strict=False):
        patterns = [
            re.compile(rf"(?<!\w){re.escape(mark)}(?!\w)")
            for mark in own
            if mark and times[mark] == 1
        ]
        counts = [sum(bool(pattern.search(text)) for pattern in patterns) for text in texts]
        most = max(counts, default=0)
        if most and counts.count(most) == 1 and (at := counts.index(most)) not in taken:
            taken.add(at)
            yield PastRecord(rows[at], record)


def row_selector(page: Sample, old: Sequence[Fields], rules: Sequence[Rule]) -> tuple[str, int]:
    """Returns a selector for the rows, and how many old records it finds. Raises CannotMend."""
    document, found = page.document, dict[str, int]()
    for record in spread(old, _RECORDS_TRIED):
        pair = PastRecord(page, record)
        readable = (rule for rule in rules if rule.type and pair.had(rule) is not None)
        places = (
            [each.root for each in islice(elements_with(example_of(rule, pair), rule), 30)]
            for rule in readable
        )
        if not (elements := [each for each in places if each]):
            continue
        first = min(elements, key=len)[0]
        nearest = [nearest_to(first, each) for each in elements]
        # A value that has changed may be found in another row, and would make the box too large.
        all_but_one = ([e for e in nearest if e is not one] for one in nearest if one is not first)
        for some in (nearest, *all_but_one):
            for name in islice(row_selectors(some, document), 1):
                rows = document.rows(page.site, name)
                found.setdefault(name, len(list(paired_rows(rows, old, rules))))
    best = max(found, key=found.__getitem__, default=None)
    if best is None or 2 * found[best] < min(len(old), _MAX_ROWS):
        raise CannotMend(f"the records that {document.url} had are no longer in rows there")
    return best, found[best]
