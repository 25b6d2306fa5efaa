"""Which earlier record a product continues, when it is not at the address that it had.

A SKU alone says too little: national shops share it, so does an open-box item, and a template may
give one to every product. So a product continues a record of the same page that nothing tells it
from, or one that has left its own page. Each rule must fit one record and one product alone.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from crawler.rules.changes.fields import Fields, number_of, value_at


@dataclass(frozen=True, slots=True, eq=False)
class Sighting:
    """A product as it was seen, tonight or before."""

    id: bytes
    pages: Collection[bytes]
    has_left: bool
    """Of an earlier one: its page is known not to have it any more."""
    has_its_sku_alone: bool
    url: str | None
    name: str | None
    sku: str | None
    gtin: str | None
    variant: str | None
    group: str | None
    condition: str | None
    currency: str | None
    amount: object
    tells_condition: bool
    """Whether it was read in a way that would have shown it to be used."""

    @classmethod
    def of(
        cls, id: bytes, pages: Collection[bytes], fields: Fields, *, has_left: bool, is_alone: bool
    ) -> Self:
        texts = ("url", "name", "sku", "gtin", "variant", "group", "condition", "price.currency")
        url, name, sku, gtin, variant, group, state, code = (value_at(fields, n) for n in texts)
        amount = number_of(fields.get("price"))
        alone = is_alone and bool(sku)
        tells = bool(state) or fields.get("price_source") in ("json-ld", "microdata")
        marks = url, name, sku, gtin, variant, group, state, code
        return cls(id, pages, has_left, alone, *marks, amount, tells)


class _Rule(NamedTuple):
    key: Callable[[Sighting], Hashable]
    """Must be equal. It is None where the rule does not apply."""
    fits: Callable[[Sighting, Sighting], bool]
    on_its_page: bool = True
    takes_the_first: bool = False


def _agree(old: Sighting, new: Sighting, *names: str) -> bool:
    """What only one of them states is no difference."""
    values = ((getattr(old, name), getattr(new, name)) for name in names)
    return all(was == now or None in (was, now) for was, now in values)


def _differ_in_condition(old: Sighting, new: Sighting) -> bool:
    return old.tells_condition and new.tells_condition and old.condition != new.condition


def _are_alone(old: Sighting, new: Sighting) -> bool:
    return old.has_its_sku_alone and new.has_its_sku_alone


def _is_the_same_variant(old: Sighting, new: Sighting) -> bool:
    have_other_urls = old.group and new.group and old.url != new.url
    return _agree(old, new, "sku", "gtin", "variant") and not (have_other_urls and not old.variant)


def _has_moved(old: Sighting, new: Sighting) -> bool:
    return old.has_left and old.condition == new.condition and _agree(old, new, "currency")


_RULES = (
    _Rule(lambda it: it.sku and (it.sku, it.variant), lambda *both: _agree(*both, "gtin")),
    _Rule(lambda it: it.sku, lambda *both: _are_alone(*both) or _is_the_same_variant(*both)),
    _Rule(lambda it: it.gtin, lambda *both: _agree(*both, "sku")),
    _Rule(lambda it: "?" in (it.url or "") and it.group and it.url, lambda *b: _agree(*b, "sku")),
    _Rule(lambda it: it.variant, lambda *both: _agree(*both, "sku", "gtin")),
    _Rule(lambda it: True, _is_the_same_variant),
    # A product that had one price, and is now seen to have variants.
    _Rule(lambda it: it.amount, lambda old, new: not old.group and bool(new.group), True, True),
    _Rule(lambda it: it.sku and (it.sku, it.name, it.variant, it.currency), _has_moved, False),
    _Rule(lambda it: it.sku, lambda *both: _are_alone(*both) and _has_moved(*both), False),
    _Rule(lambda it: it.gtin and (it.gtin, it.sku, it.currency), _has_moved, False),
)


def predecessors(earlier: Sequence[Sighting], tonight: Sequence[Sighting]) -> dict[bytes, bytes]:
    """Maps the id of each of tonight's products that continues an earlier one to that one's."""
    found: dict[bytes, bytes] = {}
    taken: set[bytes] = set()
    for rule in _RULES:
        old = _by_key(rule, [each for each in earlier if each.id not in taken])
        new = _by_key(rule, [each for each in tonight if each.id not in found])
        for key, (first, *others) in new.items():
            if len(old.get(key, ())) != 1 or (others and not rule.takes_the_first):
                continue
            [last] = old[key]
            is_free = first.id not in found and last.id not in taken
            if is_free and rule.fits(last, first) and not _differ_in_condition(last, first):
                found[first.id] = last.id
                taken.add(last.id)
    return found


def _by_key(rule: _Rule, sightings: list[Sighting]) -> dict[Hashable, list[Sighting]]:
    index: dict[Hashable, list[Sighting]] = defaultdict(list)
    for each in sightings:
        if key := rule.key(each):
            for page in each.pages if rule.on_its_page else [None]:
                index[page, key].append(each)
    return index
