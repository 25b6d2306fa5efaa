"""Finds what was read from a page, which is archived with one of its exchanges."""

from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import bindparam, exists, func, select, union_all

from crawler.store.archive import warc
from crawler.store.archive.lookup import Archived
from crawler.store.archive.segments import placed, reading
from crawler.store.db.database import Database
from crawler.store.db.schema import exchanges, items, runs
from crawler.store.files.data_folder import Folder
from crawler.store.values.item_lines import fields_of

_others = items.alias()
_NEWEST_DOCUMENT = select(func.max(_others.c.id + 0)).where(
    _others.c.url_key == bindparam("url_key"),
    exists().where(runs.c.id == _others.c.run, runs.c.job == bindparam("job")),
    _others.c.text_hash.is_not(None),
)
_PLACES = union_all(
    placed(exchanges, exchanges.c.id.is_(None).label("is_the_item")).where(
        exchanges.c.record == bindparam("record")
    ),
    placed(items, items.c.id.is_not(None)).where(items.c.id == _NEWEST_DOCUMENT.scalar_subquery()),
)


class StoredReadings(NamedTuple):
    fields: bytes
    text: str | None
    """That of the job's newest document from the page, which the fields leave out."""


class ArchivedReadings:
    """Reads them for one job, together with the text that they share with its item."""

    def __init__(self, database: Database, folder: Folder, job: str) -> None:
        self._database, self._folder, self._job = database, folder, job

    def of(
        self, record: str, url_key: bytes, at_hand: Archived | None = None
    ) -> StoredReadings | None:
        """None if they cannot be had, as they only save time. They may be in `at_hand`."""
        where = {"record": record, "url_key": url_key, "job": self._job}
        with self._database.read() as db:
            places = {bool(row.is_the_item): row for row in db.execute(_PLACES, where)}
        if False not in places:
            return None
        with suppress(OSError), reading(self._folder) as reader:
            exchange = at_hand.exchange if at_hand and at_hand.record == record else None
            fields = warc.metadata_in(exchange or reader.unpacked(places[False]))
            text = fields_of(reader.unpacked(places[True])).get("text") if True in places else None
            return StoredReadings(fields, text if isinstance(text, str) else None)
        return None
