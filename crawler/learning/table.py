"""Shows what a learned spider reads on the pages that it has seen, and what is still in doubt."""

import shlex
from typing import Any

from crawler.base.terminal import aligned, count
from crawler.extract.fields.reading import Reading
from crawler.extract.values.json_values import plain
from crawler.learning.exploring import Learned
from crawler.learning.from_example import FieldChoice
from crawler.learning.source_text import call
from crawler.rules.changes import wording

_CELL, _MAX_ROWS = 32, 20


def report(learned: Learned) -> tuple[dict[str, Any], list[str]]:
    """Returns what the spider reads and what is in doubt, for --json and as lines of text."""
    fields, samples = learned.plan.fields, [*learned.examples, *learned.others]
    readings = [[sample.read(each.rule, *each.queries) for each in fields] for sample in samples]
    table = [[*(each.rule.name for each in fields), "page"]]
    for sample, row in zip(samples[:_MAX_ROWS], readings, strict=False):
        cells = ("(refused)" if each.refusal else _cell(each.value) for each in row)
        table.append([*cells, "/" + sample.document.url.split("/", 3)[3]])
    lines = aligned(table)
    notes = _notes(learned, readings)
    records = [
        {
            "url": sample.document.url,
            **{f.rule.name: plain(r.value) for f, r in zip(fields, row, strict=True)},
        }
        for sample, row in zip(samples, readings, strict=True)
    ]
    told = [*notes, *(reach := _reach(learned))]
    return {"records": records, "notes": notes, "reach": reach}, [*lines, *[""] * bool(told), *told]


def _notes(learned: Learned, readings: list[list[Reading]]) -> list[str]:
    """Returns what the user should check. `readings` has a row of fields for each sample."""
    fields, samples = learned.plan.fields, [*learned.examples, *learned.others]
    notes = [_doubt(each) for each in fields if each.dispute]
    for at, each in enumerate(fields if learned.others else ()):
        if all(row[at].value is None for row in readings[len(learned.examples) :]):
            notes.append(
                f"{each.rule.name} is found on no other page. If one has it, learn again with "
                "--force and another --page."
            )
    if not learned.reaches_the_example:
        notes.append(
            f"The spider does not come to {samples[0].document.url} itself, so it misses other "
            "pages too. Add the lists that have them to `start_urls`."
        )
    required = [each for each in fields if not each.rule.optional]
    notes += [
        f"{sample.document.url} is not like the example, and a crawl will call it invalid. To "
        "leave such pages out, set `detail_urls`."
        for sample in learned.unlike
        if any(sample.read(each.rule, *each.queries).value is None for each in required)
    ][:1]
    refusals = {
        each.rule.name: f"{each.rule.name} is refused on a page: {reading.refusal}. "
        f"To mend that, {_again(sample.document.url, each.rule.name)}"
        for sample, row in zip(samples, readings, strict=True)
        for each, reading in zip(fields, row, strict=True)
        if reading.refusal
    }
    return [*notes, *refusals.values()]


def _cell(value: Any) -> str:
    text = stored if isinstance(stored := plain(value), str) else wording.shown(stored)
    return "-" if value is None else wording.cut(text, _CELL)


def _doubt(choice: FieldChoice) -> str:
    dispute, name = choice.dispute, choice.rule.name
    assert dispute is not None
    other = "a second price stands there"
    if dispute.rival:
        other = f"{call(dispute.rival)} reads {_cell(dispute.other)}"
    return (
        f"{name} is in doubt: at {dispute.url} it reads {_cell(dispute.chosen)}, and {other}. "
        f"To settle it, {_again(dispute.url, name)}"
    )


def _again(url: str, name: str) -> str:
    return f"learn again with --force --page {shlex.quote(url)} {name}=VALUE"


def _reach(learned: Learned) -> list[str]:
    """What a crawl will not find, as far as that can be seen."""
    route, told = learned.plan.route, []
    if route.base == "ListingSpider" and "next_page" not in route.attributes:
        told.append("No link to a next page was found, so it reads only what `start_urls` list.")
    if route.left_out:
        told.append(
            f"`detail_urls` leaves out {count(len(route.left_out), 'URL')} of the sitemap, such as "
            f"{route.left_out[0]}."
        )
    return told
