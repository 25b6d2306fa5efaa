"""The feeds that -O, -o and FEEDS ask for, checked before the crawl begins."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.conf import feed_complete_default_values_from_settings

from crawler.base.errors import UserError
from crawler.base.extras import require
from crawler.redaction.redact import redact_text

STDOUT = "stdout:"
_JSON_LINES = ("jsonl", "jsonlines", "jl")
_APPENDABLE = ("jsonl", "json", "csv")
_NOT_SUPPORTED = ("batch_item_count", "item_classes", "item_filter", "postprocessing", "uri_params")


@dataclass(frozen=True)
class Sharding:
    size: int | None = None
    """The bytes that a shard may take on disk."""
    rows: int | None = None
    gzip: bool = False


@dataclass(frozen=True)
class Feed:
    name: str
    """As the user gave it."""
    path: Path | None
    """None for standard output."""
    format: str
    """One of ours, or the import path of a Scrapy exporter."""
    append: bool = False
    encoding: str = "utf-8"
    fields: Mapping[str, str] | None = None
    """The fields to write, each with the name that it is written under."""
    options: Mapping[str, Any] = field(default_factory=dict)
    sharding: Sharding | None = None
    """Set where the path is a folder of shards, which only `export` writes."""

    @property
    def is_file(self) -> bool:
        """False for a pipe or a device, which cannot be replaced by a rename."""
        return self.path is not None and (self.path.is_file() or not self.path.exists())

    @property
    def held(self) -> "Feed | None":
        """Beside it, for the items that are not published."""
        if self.path is None or not self.is_file:
            return None
        name = str(_with_held(Path(self.name)))
        return replace(self, name=name, path=_with_held(self.path), append=False)


def feeds_in(
    settings: BaseSettings,
    parameters: Mapping[str, Any],
    now: float,
    folders: Mapping[str, Sharding] | None = None,
) -> list[Feed]:
    """`parameters` fill in a name such as `%(name)s.jsonl`. `folders` are keys of FEEDS."""
    stamp = datetime.fromtimestamp(now, UTC).replace(microsecond=0).isoformat().replace(":", "-")
    values = {**parameters, "time": stamp, "batch_time": stamp, "batch_id": 1}
    return [
        _feed(_filled(str(uri), values), options, settings, (folders or {}).get(uri))
        for uri, options in settings.getdict("FEEDS").items()
    ]


def _filled(uri: str, values: Mapping[str, Any]) -> str:
    try:
        return uri % values if "%(" in uri else uri
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"feed {uri!r}: cannot fill in {error}") from None


def _feed(
    name: str, given: dict[str, Any], settings: BaseSettings, sharding: Sharding | None
) -> Feed:
    options = feed_complete_default_values_from_settings(given, settings, name)
    if unsupported := next((key for key in _NOT_SUPPORTED if options.get(key)), None):
        raise UserError(f"feed {name!r}: the option {unsupported} is not supported")
    fields = options["fields"]
    feed = Feed(
        name,
        _path(name),
        _format(name, options["format"], settings),
        append=not options.get("overwrite"),
        encoding=options["encoding"] or "utf-8",
        fields=fields
        if isinstance(fields, Mapping | None)
        else dict(zip(fields, fields, strict=True)),
        options=options["item_export_kwargs"],
        sharding=sharding,
    )
    try:
        "".encode(feed.encoding)
    except LookupError:
        raise UserError(f"feed {name!r}: there is no encoding {feed.encoding!r}") from None
    try:
        if feed.path is not None:
            _check_writable(feed, feed.path)
    except OSError as error:
        raise UserError(f"feed {name!r}: {error.strerror}") from None
    return feed


def _path(name: str) -> Path | None:
    if name in (STDOUT, "-", "/dev/stdout"):
        return None
    if name.startswith("file:"):
        name = url2pathname(urlsplit(name).path)
    elif "://" in name:
        raise UserError(f"feed {redact_text(name)!r}: only local files and - are supported")
    try:
        return Path(name).expanduser().resolve()
    except (OSError, RuntimeError) as error:
        raise UserError(f"feed {name!r}: {error}") from None


def _format(name: str, kind: str, settings: BaseSettings) -> str:
    exporter = settings.getwithbase("FEED_EXPORTERS").get(kind)
    if kind == "parquet" and exporter in (None, "parquet"):
        require("parquet", f"feed {name!r}")
        return kind
    if exporter is None:
        raise UserError(f"feed {name!r}: there is no format {kind!r}; try jsonl, csv or parquet")
    if exporter == default_settings.FEED_EXPORTERS_BASE.get(kind) and kind in (
        *_JSON_LINES,
        "json",
        "csv",
    ):
        return "jsonl" if kind in _JSON_LINES else kind
    return exporter if isinstance(exporter, str) else f"{exporter.__module__}.{exporter.__name__}"


def _check_writable(feed: Feed, path: Path) -> None:
    if feed.sharding is None and path.is_dir():
        raise UserError(f"feed {feed.name!r} is a folder")
    if feed.sharding is None and not feed.is_file:
        return
    folder = next((parent for parent in path.parents if parent.exists()), path)
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"feed {feed.name!r}: cannot write in {folder}")
    if feed.append and feed.format not in _APPENDABLE and path.exists() and path.stat().st_size:
        raise UserError(f"feed {feed.name!r}: -o cannot add to this format; use -O, or JSONL")


def _with_held(path: Path) -> Path:
    return path.with_name(f"{path.stem}.held{path.suffix}")
