"""Judges a batch of sources: by their own pages, and against their baselines.

A source is compared with its last baseline and, to catch a slow slide, with the middle and the
oldest of its history. `accept` starts that history again. A run that `max_pages` caps is a full
one, since the cap is part of the job. `reparse --before` neither sets a baseline nor is compared
with one.

A plain spider may pass things over on purpose. An item that its own pipeline or middleware drops
still counts, if it lacks no value or its page is unchanged. A spider that follows only new links
passes if it finds an item, or if nothing has changed since it last passed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from scrapy.crawler import Crawler
from sqlalchemy import Connection, Row

from crawler.base.errors import UserError
from crawler.base.outcomes import Cause, Outcome, Skip
from crawler.base.user_folder import is_plain_spider
from crawler.conf.config import config_of
from crawler.gates.drift import drift_gates
from crawler.gates.records import RecordChecks
from crawler.gates.source_gates import Gate, gates_for, vanished_gate, with_loss
from crawler.gates.thresholds import GateRules
from crawler.rules.profiles.profile import Profile
from crawler.store.files.data_folder import Folder
from crawler.store.queries.incremental import is_as_when_it_passed, skips_known_pages
from crawler.store.queries.not_expected import not_expected
from crawler.store.queries.profiles import missing_pages, profiles_of
from crawler.store.queries.tallies import Tally, has_items, source_tallies, sources_with_reason
from crawler.store.queries.verdicts import count_tried
from crawler.store.runs.baselines import stored_profiles
from crawler.store.runs.jobs import Run
from crawler.store.runs.versions import reworded_sources

_HISTORY = 30
_ENOUGH_FOR_A_SLIDE = 20
# Of the baseline's items. A filter that drops a few more than last night is no incremental crawl.
_INCREMENTAL = 2 / 3


@dataclass(frozen=True)
class Standards:
    """What a job's sources are held to."""

    rules: GateRules
    min_success: float
    historic: bool
    needs_items: bool
    """The spider has no other way to notice that it matches nothing at all."""
    only_sources: tuple[str, ...]
    """If there are any, the run was asked to pass the others by."""
    may_skip: bool = False
    """The spider is a plain one, which may keep its own list of the pages that it has had."""

    @classmethod
    def of(cls, crawler: Crawler) -> "Standards":
        config, spider = config_of(crawler), crawler.spider or crawler.spidercls
        try:
            settings = crawler.settings.getdict("GATES")
        except (TypeError, ValueError):
            raise UserError('setting GATES: should be a table such as {"fill": 0.1}') from None
        return cls(
            GateRules.of(settings, getattr(spider, "gates", None) or {}),
            config.min_success_rate,
            historic=config.historic,
            needs_items=getattr(spider, "needs_items", False),
            only_sources=config.reparse_sources,
            may_skip=is_plain_spider(crawler.spidercls),
        )

    @property
    def counts_items(self) -> bool:
        return self.rules.threshold("items") is not None


@dataclass(frozen=True)
class SourceVerdict:
    source: str
    tally: Tally
    gates: list[Gate]
    profile: Profile | None
    """None for a source that gave nothing, where nothing was expected."""
    whole: bool
    complete: bool
    incremental: bool = False
    """It gave far fewer items than before because the user's code passed them over."""
    jumps: Mapping[int, str] = field(default_factory=dict)
    """The items that are held by themselves, each with the reason."""

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates)

    @property
    def is_due(self) -> bool:
        """Whether it has passed, and there is anything to publish."""
        settled = self.tally.pages.total() > self.tally.pages[Outcome.PENDING]
        return self.passed and bool(self.tally.items or settled)


@dataclass(frozen=True)
class Judge:
    """Applies the gates to some sources, and gives a `SourceVerdict` for each.

    Its `Standards` come from MIN_SUCCESS_RATE and GATES. It reads one snapshot of the store, and
    writes nothing.
    """

    db: Connection
    folder: Folder
    run: Run
    standards: Standards
    finished: bool
    """No limit ended the run before these sources were done."""
    run_is_complete: bool

    def judge(self, rows: Sequence[Row[Any]]) -> list[SourceVerdict]:
        """Takes what `to_judge` gives."""
        db, run, names = self.db, self.run, [row.source for row in rows]
        tallies = source_tallies(db, run.id, names)
        profiles = profiles_of(db, self.folder, run.id, {name: tallies[name] for name in names})
        # Today's baseline says nothing of what a site was like before it.
        stored = {} if self.standards.historic else stored_profiles(db, run, names, _HISTORY)
        left_alone = sources_with_reason(db, run.id, names, Cause.LEFT_ALONE)
        reworded = reworded_sources(db, run, names)
        sources = count_tried(db, run.id) or 1
        run_is_empty = not has_items(db, run.id)
        records = RecordChecks(db, self.folder, self.standards.rules)
        if not self.standards.historic:
            records.read(run, names)
        return [
            self._one(
                row,
                tallies[row.source],
                profiles[row.source],
                _history(stored, row.source),
                records,
                sources=sources,
                run_is_empty=run_is_empty,
                left_alone=row.source in left_alone,
                reworded=row.source in reworded,
            )
            for row in rows
        ]

    def _one(
        self,
        row: Row[Any],
        tally: Tally,
        profile: Profile,
        history: list[Profile],
        records: RecordChecks,
        *,
        sources: int,
        run_is_empty: bool,
        left_alone: bool,
        reworded: bool,
    ) -> SourceVerdict:
        source, standards = row.source, self.standards
        asked_for = not standards.only_sources or source in standards.only_sources
        whole = self.finished and asked_for and tally.ran_its_course
        had_items = bool(history and history[0].items)
        if had_items and (profile.items < history[0].items or tally.skipped[Skip.TRAP]):
            profile.cut_pages, profile.cut_items = not_expected(self.db, self.run.id, source)
        had_items = had_items and history[0].items > profile.cut_items
        fell = had_items and tally.items < _INCREMENTAL * (history[0].items - profile.cut_items)
        skips = bool(tally.passed_over) or (fell and whole and self._spider_skips(source, tally))
        incremental = fell and skips
        whole &= not incremental
        # A source that shares links may be there only to lead to others.
        expected = run_is_empty or (standards.needs_items and not row.entangled)
        expected &= not (tally.discontinued and not had_items)
        owes_items = not skips and ((had_items and whole) or (expected and self.finished))
        gates = gates_for(
            source,
            tally,
            seeded=row.seeded,
            min_success=standards.min_success,
            needs_items=standards.counts_items
            and owes_items
            and bool(tally.good or not tally.pages),
        )
        sound = all(gate.passed for gate in gates)
        # Nor is a source that kept its items from us a standard for the nights to come.
        withheld = not tally.items and tally.bad > tally.pages[Outcome.INVALID]
        whole &= sound or not (left_alone or withheld)
        if history and tally.gave_a_page and (sound or tally.items):
            if profile.items < history[0].items:
                profile.missing_examples = missing_pages(self.db, self.run.id, source)
            # How much of a source that is only linked to gets seen depends on the other sources.
            comparable = whole and (row.seeded or not row.entangled or self.run_is_complete)
            gates += drift_gates(
                source,
                profile,
                history,
                standards.rules,
                sources=sources,
                whole=comparable,
                is_part_of_a_sale=partial(records.is_part_of_a_sale, source),
                reworded=reworded,
            )
        elif had_items and sound and whole and row.seeded:
            gates = [vanished_gate(source, tally, history[0].items)]
        elif had_items and not tally.items:
            missing = missing_pages(self.db, self.run.id, source)
            gates = [with_loss(gate, history[0].items, missing) for gate in gates]
        of_note = tally.gave_a_page or tally.bad or not all(gate.passed for gate in gates)
        # Links from another source may be missing if that one had a bad night.
        complete = self.finished and tally.complete and (self.run_is_complete or not row.entangled)
        complete &= not incremental
        kept = profile if of_note else None
        # A source that has failed is held whole.
        jumps = records.jumps[source] if all(gate.passed for gate in gates) else {}
        return SourceVerdict(source, tally, gates, kept, whole, complete, incremental, jumps)

    def _spider_skips(self, source: str, tally: Tally) -> bool:
        """With no new item to show that its selectors work, nothing else may have changed."""
        return (
            self.standards.may_skip
            and bool(tally.good and not tally.bad)
            and (bool(tally.items) or is_as_when_it_passed(self.db, self.run, source))
            and skips_known_pages(self.db, self.folder, self.run, source)
        )


def _history(stored: Mapping[str, list[str]], source: str) -> list[Profile]:
    """Newest first. A small source has too little to show a slide, so one baseline will do."""
    texts = stored.get(source, [])
    history = [Profile.from_json(text) for text in texts[:1]]
    if history and history[0].items >= _ENOUGH_FOR_A_SLIDE:
        history += map(Profile.from_json, texts[1:])
    since = next((n for n, each in enumerate(history) if each.starts_history), len(history))
    return history[: since + 1]
