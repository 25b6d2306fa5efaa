"""Format 2 tells apart URLs that format 1 took for one, and so gives some of them new keys.

A URL with a trailing slash has the first bit of its key flipped. A parameter such as `utm_zone`,
which format 1 dropped for its prefix, is part of the key. Identities that are made of a key follow.
The archive's keys and the bans stay: they are looked up in both forms.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, Select, Table, bindparam, or_, select, update

from crawler.store.db.migrations import format1
from crawler.store.db.migrations.format1 import exchanges, items, pages, texts, urls

_PREFIXES = ("utm_", "mtm_", "hsa_", "piwik_", "matomo_")
_STILL_DROPPED = frozenset(
    """
    utm_source utm_medium utm_campaign utm_term utm_content utm_id utm_name utm_cid utm_reader
    utm_referrer utm_social utm_social-type utm_brand utm_place utm_pubreferrer utm_swu utm_viz_id
    utm_source_platform utm_creative_format utm_marketing_tactic utm_expid utm_nooverride
    mtm_source mtm_medium mtm_campaign mtm_keyword mtm_kwd mtm_content mtm_cid mtm_group
    mtm_placement matomo_campaign matomo_kwd matomo_keyword piwik_campaign piwik_kwd piwik_keyword
    hsa_acc hsa_cam hsa_grp hsa_ad hsa_src hsa_tgt hsa_kw hsa_mt hsa_net hsa_ver hsa_la hsa_ol
    """.split()  # noqa: SIM905
)
_ROWS_AT_ONCE = 1000
_PLACE_TABLES = ("policy_urls", "policy_pages", "policy_seeds", "policy_loans")
_LINK_BYTES = 32


def rekey(db: Connection) -> None:
    """Items go first, since they are matched with their pages by the old keys."""
    _rekey_items(db)
    _rekey_pages(db)
    _rekey_validators(db)
    _rekey_graph(db)


def _rekey_items(db: Connection) -> None:
    """All versions of a record take the key of the newest one's URL, so its history stays one."""
    columns = items.c["id", "source", "url_key", "identity", "group_key", "fields_hash"]
    # `broad` drops old pages, whose URLs are then known only from the archive.
    archived = (exchanges.c.source == items.c.source) & (exchanges.c.key == items.c.url_key)
    good = select(exchanges.c.url).where(archived, exchanges.c.status == 200)
    query = select(
        *columns,
        pages.c.url,
        good.order_by(exchanges.c.id.desc()).limit(1).scalar_subquery().label("archived_url"),
    ).outerjoin_from(items, pages, pages.c.id == items.c.page)
    newest: dict[bytes, str] = {}
    for batch in _batches(db, query, items):
        for row in batch:
            url = row.url or row.archived_url
            if url and (row.url_key in newest or _new_key(url, row.url_key) != row.url_key):
                newest[row.url_key] = url
    for batch in _batches(db, select(*columns), items) if newest else ():
        moved = [_moved(row, newest[row.url_key]) for row in batch if row.url_key in newest]
        _update(db, items, moved)
    query = select(*texts.c["id", "url_key", "identity"])
    for batch in _batches(db, query, texts) if newest else ():
        changes = []
        for id, old, identity in (row for row in batch if row.url_key in newest):
            new = _new_key(newest[old], old)
            by_key = identity == _hash("url", old.hex())
            own = _hash("url", new.hex()) if by_key else identity
            changes.append({"row": id, "url_key": new, "identity": own})
        _update(db, texts, changes)


def _moved(item: Row[Any], url: str) -> dict[str, Any]:
    def identities(key: bytes, target: str) -> tuple[bytes, ...]:
        """Of a document, of an item with no key, and of a product with no SKU."""
        product = _hash(f"key of {item.source}", f"url:{target}")
        return _hash("url", key.hex()), _hash(key.hex(), item.fields_hash.hex()), product

    key, (old, new) = _new_key(url, item.url_key), _targets(url)
    renamed = dict(zip(identities(item.url_key, old), identities(key, new), strict=True))
    return {
        "row": item.id,
        "url_key": key,
        "identity": renamed.get(item.identity, item.identity),
        "group_key": renamed.get(item.group_key, item.group_key),
    }


def _rekey_pages(db: Connection) -> None:
    query = select(*pages.c["id", "url", "key", "url_key"]).where(_may_change(pages))
    for batch in _batches(db, query, pages):
        changes = [
            {"row": id, "url_key": new, "key": new if key == old else key}
            for id, url, key, old in batch
            if (new := _new_key(url, old)) != old
        ]
        _update(db, pages, changes)


def _rekey_validators(db: Connection) -> None:
    its_response = exchanges.c.record == urls.c.record
    query = select(exchanges.c.url, *urls.c["source", "url_key"]).join_from(
        urls, exchanges, its_response
    )
    changes = [
        {"of_source": source, "old": old, "url_key": new}
        for url, source, old in db.execute(query.where(_may_change(exchanges)))
        if (new := _new_key(url, old)) != old
    ]
    if changes:
        one = (urls.c.source == bindparam("of_source")) & (urls.c.url_key == bindparam("old"))
        db.execute(update(urls).where(one), changes)


def _rekey_graph(db: Connection) -> None:
    """A graph knows a URL by the first 63 bits of its key, also within its packed records."""
    tables = [format1.metadata.tables[name] for name in _PLACE_TABLES]
    moved = {}
    for url, old in db.execute(select(*tables[0].c["url", "key"]).where(_may_change(tables[0]))):
        key = _key(_targets(url)[0])
        if int.from_bytes(key[:8]) >> 1 != old:
            key = (old << 1).to_bytes(8)
        if (new := int.from_bytes(_new_key(url, key)[:8]) >> 1) != old:
            moved[old] = new
    for table in tables if moved else ():
        one = [table.c[name] == bindparam(f"old_{name}") for name in ("source", "host", "key")]
        for source in db.scalars(select(table.c.source).distinct()).all():
            changes = []
            for row in db.execute(select(table).where(table.c.source == source)).mappings():
                values = {"key": moved.get(row["key"], row["key"])}
                for name, size in (("state", len(row["state"])), ("links", _LINK_BYTES)):
                    if name in row:
                        values[name] = _with_new_keys(row[name], size, moved)
                if any(row[name] != value for name, value in values.items()):
                    changes.append({f"old_{n}": row[n] for n in ("source", "host", "key")} | values)
            if changes:
                db.execute(update(table).where(*one), changes)


def _with_new_keys(records: bytes, size: int, moved: dict[int, int]) -> bytes:
    """Each record has a URL's key in its third field of eight bytes."""
    changed = bytearray(records)
    for at in range(16, len(records), size):
        if (old := int.from_bytes(records[at : at + 8], "little")) in moved:
            changed[at : at + 8] = moved[old].to_bytes(8, "little")
    return bytes(changed)


def _new_key(url: str, key: bytes) -> bytes:
    old, new = _targets(url)
    # A key that is not that of a plain GET for the stored URL cannot be worked out anew.
    if new != old and key == _key(old):
        key = _key(new)
    path = url.partition("#")[0].partition("?")[0].partition("://")[2].partition("/")[2]
    return bytes([key[0] ^ 0x80]) + key[1:] if path.endswith("/") and path.strip("/") else key


def _targets(url: str) -> tuple[str, str]:
    """A URL that is spelt in the usual way, as it is hashed by format 1 and by format 2."""
    place, _, query = url.partition("#")[0].partition("?")
    place = place.rstrip("/") + "/" * (place.rstrip("/").count("/") == 2)
    pairs = sorted(filter(None, query.split("&")), key=lambda pair: pair.partition("=")[0])
    new = [pair for pair in pairs if pair.partition("=")[0].lower() not in _STILL_DROPPED]
    old = [pair for pair in new if not pair.lower().startswith(_PREFIXES)]
    before, after = (f"{place}?{'&'.join(kept)}" if kept else place for kept in (old, new))
    return before, after


def _key(target: str) -> bytes:
    data = target.encode("utf-8", "surrogatepass")
    return hashlib.blake2b(b"GET %d %b" % (len(data), data), digest_size=16).digest()


def _hash(kind: str, text: str) -> bytes:
    return hashlib.blake2b(f"{kind}:{text}".encode(), digest_size=16).digest()


def _may_change(table: Table) -> Any:
    return or_(table.c.url.endswith("/"), table.c.url.contains("?"), table.c.url.contains("#"))


def _batches(db: Connection, query: Select[Any], table: Table) -> Iterator[list[Any]]:
    query, last = query.order_by(table.c.id).limit(_ROWS_AT_ONCE), -1
    while rows := list(db.execute(query.where(table.c.id > last))):
        yield rows
        last = rows[-1].id


def _update(db: Connection, table: Table, changes: list[dict[str, Any]]) -> None:
    if changes:
        db.execute(update(table).where(table.c.id == bindparam("row")), changes)
