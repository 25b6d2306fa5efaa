"""The domains that the crawl policy thinks most and least of."""

from typing import TYPE_CHECKING

from sqlalchemy import Connection

from crawler.store.runs import Run

if TYPE_CHECKING:
    from crawler.policy.insight import SourceScore


def leading_domains(db: Connection, run: Run) -> "dict[str, list[SourceScore]]":
    """By what the policy knows now, which later runs may have added to."""
    # It loads numpy, which other reports need not wait for.
    from crawler.policy.insight import graph_of, leading_sources

    if (graph := graph_of(db, run.job)) is None:
        return {}
    top, trashiest = leading_sources(db, graph)
    return {"Top domains": top, "Trashiest domains": trashiest}
