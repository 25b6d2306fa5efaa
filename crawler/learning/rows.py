"""Finds the selector of a list's rows, from the elements that hold one row's values."""

from collections.abc import Iterator, Sequence

from crawler.extract.html.css_or_xpath import select
from crawler.learning.naming import Element, own_names, selectors_for
from crawler.learning.samples import FetchedPage

_MAX_TRIES = 60


def nearest_to(element: Element, others: Sequence[Element]) -> Element:
    """Returns the one of `others` that has the closest ancestor in common with the element."""
    boxes = {box: size for size, box in enumerate((element, *element.iterancestors()))}
    return min(
        others, key=lambda it: next(boxes[b] for b in (it, *it.iterancestors()) if b in boxes)
    )


def row_selectors(elements: Sequence[Element], document: FetchedPage) -> Iterator[str]:
    """Yields a selector for each repeated box around all these elements, the smallest first."""
    root = document.root.root
    shared = [each for each in (elements[0], *elements[0].iterancestors()) if each is not root]
    for other in elements[1:]:
        around = {other, *other.iterancestors()}
        shared = [each for each in shared if each in around]
    for box in shared[:5]:
        if box.getparent() is None:
            continue
        way, kind = [each.tag for each in box.iterancestors()], own_names(box)[0][1]
        twins = [
            each
            for each in root.iter(box.tag)
            if [e.tag for e in each.iterancestors()] == way and _is_built_like(each, box, kind)
        ]
        named = selectors_for(box, root, "product item row card")[:_MAX_TRIES]
        # As a table's headings and spacers are rows too.
        parts = {own_names(each)[0][1] for each in elements if each is not box}
        named += [(cost + 0.5, f"{name}:has({part})") for cost, name in named for part in parts]
        for _, name in sorted(named) if len(twins) > 1 else ():
            matched = {each.root for each in select(document.root, name)}
            # Some cards have another class or a wrapper, so a few more than the twins are rows too.
            if (
                box in matched
                and len(matched & {*twins}) >= 0.98 * len(twins)
                and _are_rows(matched - {*twins}, box, len(twins))
            ):
                yield name
                break


def _is_built_like(one: Element, box: Element, kind: str) -> bool:
    tags = [{each.tag for each in element.iterdescendants("*")} for element in (one, box)]
    shares_a_class = {*one.get("class", "").split()} & {*box.get("class", "").split()}
    is_alike = 2 * len(tags[0] & tags[1]) >= len(tags[0] | tags[1])
    # Rows side by side may differ in all their classes, as "odd" and "even" do.
    is_beside = one.getparent() is box.getparent() and len(one) == len(box) > 1
    return is_alike and bool(shares_a_class or is_beside or not box.get("class") or kind == box.tag)


def _are_rows(others: set[Element], box: Element, twins: int) -> bool:
    return len(others) <= twins / 2 and all(_is_built_like(each, box, "") for each in others)
