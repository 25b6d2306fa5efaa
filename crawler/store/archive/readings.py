"""Finds what was read from a page, which is archived with one of its exchanges."""

from contextlib import suppress
from typing import NamedTuple

from crawler.store.archive import warc
from crawler.store.archive.lookup import Archived, Responses
from crawler.store.archive.segments import reading
from crawler.store.files.data_folder import Folder
from crawler.store.values.item_lines import fields_of
from crawler.store.values.queued import Queued


class StoredReadings(NamedTuple):
    fields: bytes
    text: str | None
    """That of the job's newest document from the page, which the fields leave out."""


def readings_of(
    page: Queued, archive: Responses, folder: Folder, at_hand: Archived | None = None
) -> StoredReadings | None:
    """None if they cannot be had, as they only save time. They may be in `at_hand`."""
    if page.known is None or (record := page.known.readings) is None:
        return None
    with suppress(OSError), reading(folder) as reader:
        if at_hand is None or at_hand.record != record:
            at_hand = archive.read(record, page.known_exchange)
        text = fields_of(reader.unpacked(page.document)).get("text") if page.document else None
        fields = warc.metadata_in(at_hand.exchange)
        return StoredReadings(fields, text if isinstance(text, str) else None)
    return None
