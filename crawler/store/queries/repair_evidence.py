"""Reads a run's pages from the archive, beside what each of them last gave."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, select

from crawler.base.outcomes import GOOD, Outcome
from crawler.store.dataset.partitions import lines_by_id
from crawler.store.db.database import storable
from crawler.store.db.schema import exchanges, items, pages, runs
from crawler.store.files.data_folder import Folder
from crawler.store.queries.record_pairs import archived_text
from crawler.store.runs.jobs import Mode, Run, load_run
from crawler.store.values.item_lines import parsed


@dataclass(frozen=True)
class ReadPage:
    url: str
    source: str
    url_key: bytes
    is_a_detail: bool
    is_invalid: bool
    record: str


def last_crawl(db: Connection, spider: str) -> Run | None:
    newest = select(func.max(runs.c.id)).where(
        runs.c.spider == storable(spider), runs.c.mode == Mode.CRAWL
    )
    return None if (found := db.scalar(newest)) is None else load_run(db, found)


class RepairEvidence:
    """What `repair` reads of one run: its pages, their bodies and their earlier records."""

    def __init__(self, db: Connection, folder: Folder, run: Run) -> None:
        self._db, self._folder, self._run = db, folder, run

    def pages(self) -> list[ReadPage]:
        """Returns the pages that came whole, in the order of the crawl."""
        query = (
            select(*pages.c["id", "url", "source", "url_key", "handler", "outcome"])
            .add_columns(func.coalesce(exchanges.c.refers_to, exchanges.c.record).label("record"))
            .join_from(exchanges, pages, pages.c.id == exchanges.c.page)
            .where(exchanges.c.run == self._run.id, exchanges.c.final, pages.c.counted)
            .where(pages.c.outcome.in_([*GOOD, Outcome.INVALID]))
        )
        last = {row.id: row for row in self._db.execute(query.order_by(pages.c.id, exchanges.c.id))}
        return [
            ReadPage(
                row.url,
                row.source,
                row.url_key,
                "parse_detail" in row.handler,
                row.outcome == Outcome.INVALID,
                row.record,
            )
            for row in last.values()
        ]

    def is_whole(self) -> bool:
        """Whether no page of the run is still to be fetched."""
        lacking = pages.c.outcome.in_([Outcome.PENDING, Outcome.FAILED])
        query = select(pages.c.id).where(pages.c.run == self._run.id, pages.c.counted, lacking)
        return self._db.scalar(query.limit(1)) is None

    def text_of(self, record: str | None) -> str:
        return archived_text(self._db, self._folder, record)

    def last_given(self, page: ReadPage) -> list[dict[str, Any]]:
        """Returns the records that an earlier run had from the page. This run's are no example."""
        before = (items.c.run < self._run.id) | (items.c.first_run < self._run.id)
        its = select(items.c.id).where(
            items.c.url_key == page.url_key, items.c.spider + "" == self._run.spider
        )
        query = its.where(before, items.c.in_dataset | (items.c.retired_by >= self._run.id))
        ids = self._db.scalars(query.order_by(items.c.id)).all()
        lines = lines_by_id(self._db, self._folder, ids)
        return [parsed(lines[id]) for id in ids if id in lines]

    def earlier_urls(self, *, details: bool) -> set[str]:
        """Returns the detail pages, or the lists, that the job's last published crawl read."""
        of_the_job = select(runs.c.id).where(runs.c.job == self._run.job, runs.c.id < self._run.id)
        stood = items.c.in_dataset | (items.c.retired_by >= self._run.id)
        last = select(func.max(items.c.run)).where(items.c.run.in_(of_the_job), stood)
        run = self._db.scalar(last) or self._db.scalar(
            of_the_job.order_by(runs.c.id.desc()).limit(1)
        )
        rows = self._db.execute(
            select(*pages.c["url", "handler"]).where(pages.c.run == run, pages.c.counted)
        )
        return {url for url, handler in rows if ("parse_detail" in handler) == details}
