"""The budgets of a source's URL patterns, which pages without news use up.

A URL is *bred* if the page that linked to it had no news. Bred URLs have budgets of their own, so
a trap that feeds itself never spends what honest pages of the same pattern need.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Self
from zlib import crc32

from crawler.rules.traps.novelty import Novelty
from crawler.rules.traps.url_patterns import Shape, shape_of

# Pages in a row without news. Of one pattern:
_PATTERN = 64
_FIRST_GENERATION = 80
_BESIDE_A_TRAP = 24
# Of a section, for URLs that only recombine those that had none, and for any that are bred:
_RECOMBINED = 72
_SECTION = 96

_FRUITFUL, _LAPSE = 5, 8
_TRIAL = 3
_MAX_BUDGETS = 64
_MAX_PIECES = 400
_ANY_VALUE = 32
_WARY = 24
_MAX_PROBES, _MAX_PARENTS, _MAX_SECTION_PROBES = 32, 8, 6


class BudgetKind(StrEnum):
    LINKED = "linked"
    BRED = "bred"
    SECTION = "section"


@dataclass(frozen=True, slots=True)
class Lineage:
    """What a page without news hands down to the URLs that it is first to link to."""

    generation: int = 0
    """How many pages without news led here, one after the other."""
    steps: int = 0
    pattern: str = ""
    """The parent's."""
    section: str = ""
    """Where the first of those pages was."""

    def to_json(self) -> str:
        return json.dumps([self.generation, self.steps, self.pattern, self.section])

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        return cls(*json.loads(text)) if text else cls()


@dataclass(frozen=True, slots=True)
class Candidate:
    shape: Shape
    lineage: Lineage
    parent: int | None
    section: str
    """The one that it is charged to."""

    @property
    def bred(self) -> bool:
        return self.lineage.generation > 0

    @property
    def steps(self) -> int:
        return self.lineage.steps + 1 if self.lineage.pattern == self.shape.pattern else 0


@dataclass(slots=True)
class TrapBudget:
    kind: str
    name: str
    section: str
    spent: int = 0
    """Pages since the last one with news."""
    barren: int = 0
    """All its pages without news."""
    news: int = 0
    wary: int = 0
    """For so many more pages, news may be only what an earlier process had seen."""
    cut: int = 0
    probed_at: int = 0
    probes: int = 0
    parents: int = 0
    parent: int | None = None
    owes: bool = False
    """A section's: bred URLs have been cut since the last were brought back."""
    pieces: dict[str, list[int]] = field(default_factory=dict)
    """A section's: hashes of what its URLs without news were made of, by slot."""

    def renew(self) -> None:
        if self.wary:
            self.spent = max(self.spent - 1, 0)
        else:
            self.spent = self.cut = self.probed_at = self.probes = self.parents = 0


_STORED = [each.name for each in fields(TrapBudget)]


@dataclass(frozen=True, slots=True)
class Ruling:
    """On a URL whose budget is spent."""

    budget: TrapBudget
    probe: bool
    """It is fetched all the same, in case the pattern has come to honest pages."""
    tag: str
    """Shared by the cut URLs that one find would bring back."""


class SourceBudgets:
    """One source's budgets in one run."""

    def __init__(self) -> None:
        self._budgets: dict[tuple[str, str], TrapBudget] = {}
        self.changed = False

    def __iter__(self) -> Iterator[TrapBudget]:
        return iter(self._budgets.values())

    def candidate(self, url: str, lineage: Lineage, parent: int | None) -> Candidate:
        return self.placed(shape_of(url), lineage, parent)

    def placed(self, shape: Shape, lineage: Lineage, parent: int | None) -> Candidate:
        """Sections that never had news count as one, or a trap could invent them without end."""
        proven = (BudgetKind.SECTION, shape.section) in self._budgets
        own = shape.section if proven else f"{shape.section.partition('/')[0]}/…"
        return Candidate(
            shape, lineage, parent, shape.section if shape.session else lineage.section or own
        )

    def fruitful(self, pattern: str) -> bool:
        found = [
            self._budgets.get((kind, pattern)) for kind in (BudgetKind.LINKED, BudgetKind.BRED)
        ]
        budgets = [budget for budget in found if budget]
        return sum(b.news for b in budgets) >= _FRUITFUL and all(b.spent < _LAPSE for b in budgets)

    def rule(self, url: Candidate, under_way: int = 0) -> Ruling | None:
        """None if it may be fetched, even should the pages under way all bring nothing."""
        if (budget := self._spent(url, under_way)) is None:
            return None
        if url.bred:
            return Ruling(budget, False, _tag(url.section))
        if self._tries_parent(budget, url):
            return Ruling(budget, True, "")
        limit, min_gap = (
            (_MAX_SECTION_PROBES, 128) if budget.kind == BudgetKind.SECTION else (_MAX_PROBES, 16)
        )
        due = budget.cut - budget.probed_at >= max(min_gap, budget.cut // 6)
        return Ruling(budget, due and budget.probes < limit, _tag(budget.name, budget.probes))

    def enforce(self, url: Candidate, ruling: Ruling) -> None:
        """The URL has been cut, or sent as a probe."""
        budget, self.changed = ruling.budget, True
        if url.bred:
            if section := self._budgets.get((BudgetKind.SECTION, url.section)):
                section.owes = True
            return
        budget.parent = url.parent
        if not ruling.probe:
            budget.cut += 1
        elif ruling.tag:
            budget.probed_at, budget.probes = budget.cut, budget.probes + 1
        else:
            budget.parents += 1

    def record(self, url: Candidate, finding: Novelty, probe: Ruling | None = None) -> str | None:
        """Returns the tag of the cut URLs that now deserve another chance, if any do."""
        if probe is not None and finding is not Novelty.REPEAT:
            self._credit(url)
            probe.budget.renew()
            return probe.tag
        if finding in (Novelty.NEWS, Novelty.LISTING):
            return self._credit(url)
        if finding is Novelty.REPEAT or url.bred:
            self._charge(url)
        # A page with news can name only so many pages. It takes breeding to make them endless.
        elif (section := self._budget(BudgetKind.SECTION, url.section, url)).spent < _PATTERN // 2:
            section.spent, self.changed = section.spent + 1, True
        return None

    def redirected(self, url: Candidate, *, again: bool, elsewhere: bool) -> None:
        """`again`: another URL led to the same target. `elsewhere`: that has another pattern."""
        own = self._budgets.get(
            (BudgetKind.BRED if url.bred else BudgetKind.LINKED, url.shape.pattern)
        )
        if again:
            self._charge(url)
        elif elsewhere and own and own.spent:
            if section := self._budgets.get((BudgetKind.SECTION, url.section)):
                section.spent = max(section.spent - own.spent, 0)
            own.renew()
            self.changed = True

    def to_json(self) -> str:
        told = [{name: value for name in _STORED if (value := getattr(b, name))} for b in self]
        return json.dumps(told, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        ledger = cls()
        for values in json.loads(text or "[]"):
            ledger._budgets[values["kind"], values["name"]] = TrapBudget(**values)
        return ledger

    def grow_wary(self) -> None:
        """For when the text seen so far is forgotten, so that a trap's next pages seem new."""
        for budget in self:
            budget.wary = _WARY if budget.spent >= _LAPSE else 0

    def _spent(self, url: Candidate, under_way: int) -> TrapBudget | None:
        pattern = url.shape.pattern
        linked, bred = (
            self._budgets.get((kind, pattern)) for kind in (BudgetKind.LINKED, BudgetKind.BRED)
        )
        own, other = (bred, linked) if url.bred else (linked, bred)
        limit = _FIRST_GENERATION if url.lineage.generation == 1 else _PATTERN
        if other and other.spent >= _PATTERN:
            limit = _BESIDE_A_TRAP
        if own and own.spent and own.spent + under_way >= limit:
            return own
        section = self._budgets.get((BudgetKind.SECTION, url.section))
        if not (section and section.spent) or (spent := section.spent + under_way) < _RECOMBINED:
            return None
        if self.fruitful(pattern):
            return None
        if url.shape.plain and not url.bred:
            # Copies may each have a pattern of their own, as when any folder name will do.
            wild = any(_takes_anything(section, slot) for slot, _ in _marks(url.shape))
            suspect = spent >= _SECTION and (wild or (own and own.spent > own.news))
            return section if suspect and _recombines(section, url.shape) else None
        # Pages that were under way together may have used up what was left for the articles.
        untried = own is None and url.shape.plain and url.shape.section != url.section
        if url.bred and spent >= _SECTION + _LAPSE * untried:
            return section
        # The next level of a deep index may be the one that has the articles.
        on_trial = url.bred and url.shape.plain and (own is None or own.spent < _TRIAL)
        return section if not on_trial and _recombines(section, url.shape) else None

    def _tries_parent(self, budget: TrapBudget, url: Candidate) -> bool:
        other = budget.kind == BudgetKind.LINKED and url.parent != budget.parent
        return other and budget.parents < _MAX_PARENTS

    def _charge(self, url: Candidate) -> None:
        section = self._budget(BudgetKind.SECTION, url.section, url)
        own = self._budget(
            BudgetKind.BRED if url.bred else BudgetKind.LINKED, url.shape.pattern, url
        )
        for budget in (section, own):
            budget.spent, budget.barren = budget.spent + 1, budget.barren + 1
            budget.wary = max(budget.wary - 1, 0)
        room = _MAX_PIECES - sum(map(len, section.pieces.values()))
        for slot, mark in _marks(url.shape)[: max(room, 0)]:
            known = section.pieces.setdefault(slot, [])
            if mark not in known and len(known) < _ANY_VALUE:
                known.append(mark)
        self.changed = True

    def _credit(self, url: Candidate) -> str | None:
        # Honest pages that run beside a trap must not keep it alive, so only a find renews more
        # than its own pattern.
        find = not self.fruitful(url.shape.pattern)
        own = self._budget(
            BudgetKind.BRED if url.bred else BudgetKind.LINKED, url.shape.pattern, url
        )
        section = self._budgets.get((BudgetKind.SECTION, url.section))
        self._budget(BudgetKind.SECTION, url.shape.section, url)
        renewed, tag = [own], None
        if url.bred:
            parents = [
                self._budgets.get((k, url.lineage.pattern))
                for k in (BudgetKind.LINKED, BudgetKind.BRED)
            ]
            renewed += [budget for budget in parents if budget and budget is not own]
        # Below two levels without news: a new kind of page, or one that keeps bringing news.
        revives = not own.barren if find else section is not None and section.owes
        if revives and url.lineage.generation > 1:
            if section:
                section.owes, self.changed = False, True
            renewed = [b for b in self if b.section == url.section or b in renewed]
            tag = _tag(url.section)
        elif section and find and _recombines(section, url.shape):
            # Among facets a late find is to be expected, and is no sign of more.
            section.spent = section.spent * 2 // 3 if url.shape.combines else section.spent
            renewed += [] if url.shape.combines else [section]
        self.changed |= own.news < _FRUITFUL or any(b.spent or b.wary for b in renewed)
        own.news = min(own.news + (not own.wary), _FRUITFUL)
        for budget in renewed:
            budget.renew()
            budget.wary = max(budget.wary - 1, 0)
        return tag

    def _budget(self, kind: BudgetKind, name: str, url: Candidate) -> TrapBudget:
        """Past the bound, the one goes that has least to tell, and of those the longest unused."""
        home = name if kind is BudgetKind.SECTION else url.section
        budget = self._budgets.pop((kind, name), None) or TrapBudget(kind, name, home)
        if len(self._budgets) >= _MAX_BUDGETS:
            least = min(self, key=lambda b: (b.spent >= _LAPSE, b.news >= _FRUITFUL, b.spent))
            del self._budgets[least.kind, least.name]
        self._budgets[kind, name] = budget
        return budget


def heritage(url: Candidate, finding: Novelty) -> Lineage | None:
    """What the page hands down."""
    if finding is Novelty.NEWS:
        return None
    if finding is Novelty.LISTING:
        return Lineage(0, url.steps, url.shape.pattern)
    return Lineage(url.lineage.generation + 1, url.steps, url.shape.pattern, url.section)


def _tag(name: str, gap: int | None = None) -> str:
    return f"{_hash(name):x} {gap}"


def _hash(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _marks(shape: Shape) -> list[tuple[str, int]]:
    depth = len(shape.path)
    path = [(f"{n}/{depth}", _hash(piece.form)) for n, piece in enumerate(shape.path)]
    return path + [(f"{_hash(piece.slot):x}", _hash(piece.form)) for piece in shape.query]


def _recombines(section: TrapBudget, shape: Shape) -> bool:
    """Whether each piece has been in a URL without news, or its slot has held anything at all."""
    known = {mark for marks in section.pieces.values() for mark in marks}
    return all(
        (mark in known and ("/" in slot or slot in section.pieces))
        or _takes_anything(section, slot)
        for slot, mark in _marks(shape)
    )


def _takes_anything(section: TrapBudget, slot: str) -> bool:
    return len(section.pieces.get(slot, ())) >= _ANY_VALUE
