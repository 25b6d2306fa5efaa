"""The versions that one record has had."""

from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

from sqlalchemy import Connection

from crawler.base.errors import UserError
from crawler.base.terminal import aligned, count
from crawler.redaction.redact import redact_text
from crawler.rules.changes import wording
from crawler.rules.changes.fields import percent_change, url_of
from crawler.store.files.data_folder import Folder
from crawler.store.queries.changes import identities_of, versions_of
from crawler.urls.normalization import absolute, normalise, request_key, route_of, salted, twin_key

Version = dict[str, Any]

_MAX_COLUMNS, _CELL = 6, 40


def history(
    db: Connection, folder: Folder, spider: str, name: str, sources: Sequence[str] = ()
) -> tuple[list[Version], int]:
    """Returns the versions with this key or URL, oldest first, and how many are damaged."""
    keys, url_keys = [name, f"sku:{name}"], []
    if url := absolute(name):
        keys.append(f"url:{normalise(url)}{route_of(name)}")
        key = request_key("GET", url)
        url_keys = [salted(key, route_of(name))] if route_of(name) else [key, twin_key(key)]
    if not (identities := identities_of(db, spider, keys, url_keys, sources)):
        raise UserError(
            f"spider {spider!r} has published no record with the key or URL {redact_text(name)!r}"
        )
    found, lost = versions_of(db, folder, spider, identities)
    return list(map(_version, found)), lost


def _version(item: dict[str, Any]) -> Version:
    provenance = item["provenance"]
    times = {name: provenance.pop(name) for name in ("first_seen", "last_seen")}
    return {"item": item, **times, "has_body": provenance["warc_record"] is not None}


def table(versions: list[Version]) -> list[str]:
    """A row for each version, with the fields that differ among them."""
    if not versions:
        return []
    items = [version["item"] for version in versions]
    names = [name for name in {n: None for item in items for n in item} if name != "provenance"]
    varying = [
        name for name in names if any(item.get(name) != items[0].get(name) for item in items)
    ]
    columns = (varying or [name for name in names if name != "url"])[:_MAX_COLUMNS]
    rows = [["First seen", "Last seen", *columns, ""]]
    for version, item, before in zip(versions, items, [items[0], *items], strict=False):
        times = (version[name][:16].replace("T", " ") for name in ("first_seen", "last_seen"))
        cells = (_cell(before.get(name), item.get(name)) for name in columns)
        rows.append([*times, *cells, "no body" if item["provenance"].get("body_dropped") else ""])

    about = filter(None, (wording.name_of(items[-1]), url_of(items[-1])))
    return [f"{'  '.join(about)}: {count(len(versions), 'version')}", *aligned(rows)]


def _cell(before: Any, value: Any) -> str:
    text = " ".join(value.split()) if isinstance(value, str) else wording.shown(value)
    if isinstance(before, str) and isinstance(value, str) and before != value and len(text) > _CELL:
        # A long text is shown from the word in which it parts from the last.
        shared = commonprefix([" ".join(before.split()), text]).rpartition(" ")[0]  # noqa: RUF071
        text = f"...{text[len(shared) :]}" if shared else text
    size = percent_change(before, value)
    return wording.cut(text, _CELL) + (f" ({wording.percent(size)})" if size else "")
