"""The index of documents' texts: a row for each document, found by hash, canonical URL or band."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, select

from crawler.extract.text.minhash import bands
from crawler.store.db.bulk import delete_rows, insert_rows, joined, matching, run_over, update_rows
from crawler.store.db.schema import text_keys, texts

# Thousands of pages may share a template, or one canonical URL. Only the oldest few are compared.
MAX_PER_KEY = 4
_AT_ONCE = 2000
UNSAVED = 2**62
"""New texts count on from here until they are saved, so that no id depends on another worker's."""

_HOLDERS = (
    "SELECT found.key, found.text FROM ({}) AS given CROSS JOIN text_keys AS found "
    "WHERE found.key = given.column1 AND found.text IN "
    f"(SELECT text FROM text_keys WHERE key = given.column1 ORDER BY text LIMIT {MAX_PER_KEY})"
)


@dataclass(slots=True)
class IndexedText:
    """A document's latest version. Its id stays, and so tells which document came first."""

    id: int
    source: str
    identity: bytes
    corpus: str
    url_key: bytes
    digest: bytes
    claim: bytes
    signature: bytes
    group_key: bytes = b""
    """Of its near copies."""
    copy_key: bytes = b""
    """Of its copies, which are among those, and have one text on each source."""
    _lookups: set[int] | None = field(default=None, init=False, compare=False)

    def lookups(self) -> set[int]:
        if self._lookups is None:
            salt = self.corpus.encode()
            parts = (self.digest, self.claim, *bands(self.signature))
            hashes = [hashlib.blake2b(part + salt, digest_size=8).digest() for part in parts]
            self._lookups = {int.from_bytes(each, signed=True) for each in hashes}
        return self._lookups


_COLUMNS = [each.name for each in fields(IndexedText) if each.init]
_ELDERS = (
    f"SELECT {', '.join(f'found.{name}' for name in _COLUMNS)} "
    "FROM ({}) AS given CROSS JOIN texts AS found WHERE found.group_key = given.column1 "
    "AND found.id <= coalesce((SELECT id FROM texts WHERE group_key = given.column1 "
    f"ORDER BY id LIMIT 1 OFFSET {MAX_PER_KEY - 1}), {UNSAVED})"
)
_LAST_ID = "(SELECT coalesce(max(id), 0) FROM texts)"
_ADD_TEXTS = (
    f"INSERT INTO texts ({', '.join(_COLUMNS)}) "
    f"SELECT {_LAST_ID} + row_number() OVER (ORDER BY column1), "
    f"{', '.join(f'column{n}' for n in range(2, len(_COLUMNS) + 1))} FROM ({{}}) AS given"
)
_ADD_KEYS = (
    f"INSERT INTO text_keys (key, text) SELECT column1, {_LAST_ID} + column2 FROM ({{}}) AS given"
)
_COPIES = (
    select(*texts.c[*_COLUMNS])
    .where(texts.c.copy_key == bindparam("group"), texts.c.source == bindparam("of_source"))
    .order_by(texts.c.id)
    .limit(_AT_ONCE // 100)
)


def find(db: Connection, rows: Sequence[dict[str, Any]]) -> list[IndexedText]:
    return [IndexedText(*row) for row in matching(db, texts, rows, *_COLUMNS)]


def holders(db: Connection, keys: Collection[int]) -> dict[int, list[int]]:
    found = defaultdict(list)
    for key, text in joined(db, text_keys, _HOLDERS, [{"key": key} for key in sorted(keys)]):
        found[key].append(text)
    return found


def elders(db: Connection, groups: Collection[bytes]) -> dict[bytes, list[IndexedText]]:
    """The oldest few of each group of near copies."""
    found: dict[bytes, list[IndexedText]] = {group: [] for group in groups}
    for row in joined(db, texts, _ELDERS, [{"group_key": group} for group in sorted(found)]):
        found[row.group_key].append(IndexedText(*row))
    return found


def copies_on(db: Connection, group: bytes, source: str) -> list[IndexedText]:
    """The oldest few of a group of copies that are on this source."""
    return [IndexedText(*row) for row in db.execute(_COPIES, {"group": group, "of_source": source})]


def replace(db: Connection, old: Iterable[IndexedText], new: Collection[IndexedText]) -> None:
    """The UNSAVED ones, whose ids have no gaps, are given the next ids in the same order."""
    delete_rows(db, text_keys, _key_rows(old))
    changed = [text for text in new if text.id < UNSAVED]
    update_rows(db, texts, _rows(changed))
    insert_rows(db, text_keys, _key_rows(changed))
    added = sorted((text for text in new if text.id >= UNSAVED), key=lambda text: text.id)
    run_over(db, texts, _ADD_TEXTS, _rows(added))
    run_over(db, text_keys, _ADD_KEYS, _key_rows(added, added[-1].id) if added else [])


def erase(db: Connection, which: ColumnElement[bool]) -> None:
    query = select(*texts.c[*_COLUMNS]).where(which).limit(_AT_ONCE)
    while part := [IndexedText(*row) for row in db.execute(query)]:
        delete_rows(db, text_keys, _key_rows(part))
        db.execute(delete(texts).where(texts.c.id.in_([text.id for text in part])))


def _rows(some: Iterable[IndexedText]) -> list[dict[str, Any]]:
    return [{name: getattr(text, name) for name in _COLUMNS} for text in some]


def _key_rows(some: Iterable[IndexedText], counted_from: int = 0) -> list[dict[str, int]]:
    pairs = sorted((key, text.id - counted_from) for text in some for key in text.lookups())
    return [{"key": key, "text": text} for key, text in pairs]
