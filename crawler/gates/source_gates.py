"""The gates that a source must pass to be published."""

from dataclasses import dataclass, replace

from crawler.base.outcomes import BAD, Outcome, Skip
from crawler.store.queries.tallies import Tally

PAGES = "pages"

_CLOSED_TO_US = (Skip.USAGE, Skip.LOGIN, Skip.PAYWALL)


@dataclass(frozen=True)
class Gate:
    name: str
    passed: bool
    message: str
    source: str | None = None


def gates_for(
    source: str, tally: Tally, *, seeded: bool, min_success: float, needs_items: bool = False
) -> list[Gate]:
    if tally.banned:
        return []
    objections = [Gate("spider", False, f"{source}: {why}", source) for why in tally.objections]
    gates = objections + _by_pages(source, tally, seeded and not objections, min_success)
    if needs_items and seeded and not tally.items and all(gate.passed for gate in gates):
        gates.append(
            Gate(
                "items",
                False,
                f"{source} gave no item: check the spider's selectors and URL patterns, or if "
                'none is fine, give it gates = {"items": False}',
                source,
            )
        )
    return gates


def vanished_gate(source: str, tally: Tally, items_before: int) -> Gate:
    """For a source that gave items in its baseline, and now gives no page."""
    what = ", ".join(f"{n:,} {outcome}" for outcome, n in tally.pages.most_common())
    if closed := [why for why in _CLOSED_TO_US if tally.skipped[why]]:
        what += f", for {' and '.join(closed)}"
    message = (
        f"{source} gave no page ({what or 'none tried'}): its items fell from {items_before:,} to 0"
    )
    return Gate(PAGES, False, message, source)


def with_loss(gate: Gate, items_before: int, missing: list[str]) -> Gate:
    """For a source that gave items in its baseline, and none now."""
    if gate.passed:
        return gate
    message = f"{gate.message}; items fell from {items_before:,} to 0"
    if missing:
        message += f"; see {' and '.join(missing[:2])}"
    return replace(gate, message=message)


def _by_pages(source: str, tally: Tally, seeded: bool, min_success: float) -> list[Gate]:
    """No gates for a source that has nothing to judge, such as one that only redirected."""
    good, bad, shells = tally.good, tally.bad, tally.skipped[Skip.RENDERING]
    stand_ins = tally.skipped[Skip.STAND_IN]
    if not (good or bad or shells or stand_ins):
        # A site is free to forbid us, and a page to be gone. That fails nothing, but is told.
        closed = [
            f"{tally.pages[o]} {o}" for o in (Outcome.DISALLOWED, Outcome.GONE) if tally.pages[o]
        ]
        closed += [f"{tally.skipped[w]} skipped ({w})" for w in _CLOSED_TO_US if tally.skipped[w]]
        message = f"{source} gave no page: {', '.join(closed)}"
        return [Gate(PAGES, True, message, source)] if seeded and closed and not tally.items else []
    what = [f"{n} {outcome}" for outcome, n in tally.pages.most_common() if outcome in BAD]
    gates = []
    if good or bad:
        rate = good / (good + bad)
        message = f"{source}: {good} of {good + bad} pages succeeded"
        if bad:
            # Rounded down, so that a rate just short of the mark is never shown as meeting it.
            message += f" ({int(rate * 1000) / 10}%, where {min_success * 100:g}% is needed"
            message += "; one bad page is forgiven)" if bad == 1 and rate < min_success else ")"
            message += f": {', '.join(what)}"
        gates.append(Gate("success", bad <= 1 or rate >= min_success, message, source))
    if seeded and not good and not tally.items and all(gate.passed for gate in gates):
        what += [f"{shells} {Skip.RENDERING}"] if shells else []
        what += [f"{stand_ins} {Skip.STAND_IN}"] if stand_ins else []
        gates.append(Gate(PAGES, False, f"{source} gave no usable page: {', '.join(what)}", source))
    return gates
