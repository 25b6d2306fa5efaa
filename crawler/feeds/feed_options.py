"""The feeds that -O, -o and FEEDS ask for, checked before the crawl begins."""

import os
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import apply_uri_params
from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.conf import (
    feed_complete_default_values_from_settings,
    feed_process_params_from_cli,
)
from scrapy.utils.misc import load_object

from crawler.base.errors import UserError
from crawler.base.extras import require
from crawler.redaction.redact import redact_text

STDOUT = "stdout:"
_JSON_LINES = ("jsonl", "jsonlines", "jl")
_NOT_APPENDABLE = ("parquet", "xlsx", default_settings.FEED_EXPORTERS_BASE["xml"])
_BATCH = re.compile(r"%\(batch_(?:id|time)\)")


@dataclass(frozen=True)
class Sharding:
    size: int | None = None
    """The bytes that a shard may take on disk."""
    rows: int | None = None
    gzip: bool = False


@dataclass(frozen=True)
class Feed:
    """One output of a crawl or a command: where it goes, in which format, with which fields."""

    name: str
    """As the user gave it, without a password."""
    path: Path | None
    """None for standard output, and for a feed that goes to one of FEED_STORAGES."""
    format: Any
    """The name of one of ours, or a Scrapy exporter or its import path."""
    append: bool = False
    encoding: str = "utf-8"
    fields: Mapping[str, str] | None = None
    """The fields to write, each with the name that it is written under."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Its entry in FEEDS, with the defaults from the settings."""
    sharding: Sharding | None = None
    """Set where the path is a folder of shards, which only `export` writes."""
    uri: str = field(default="", repr=False)
    template: str = field(default="", repr=False)
    remote: bool = False
    """It goes to one of FEED_STORAGES."""
    batch_id: int = 1
    batch: Callable[[int], "Feed"] | None = None
    """Gives the feed of a batch, if there are to be batches."""
    crawler: Crawler | None = None
    provenance: bool = True
    types: Mapping[str, str] = field(default_factory=dict)
    """The `FieldType` of the spider's fields that have one."""

    @property
    def is_file(self) -> bool:
        """Whether a rename can replace it, which it cannot for a pipe or a device."""
        return self.path is not None and (self.path.is_file() or not self.path.exists())

    @property
    def held(self) -> "Feed | None":
        """The feed for the items that are not published, such as `items.held.jsonl`."""
        if self.path is None or not self.is_file:
            return None
        name = str(_with_held(Path(self.name)))
        return replace(self, name=name, path=_with_held(self.path), append=False, batch=None)


def feeds_in(
    settings: BaseSettings,
    parameters: Mapping[str, Any],
    now: float,
    folders: Mapping[str, Sharding] | None = None,
    crawler: Crawler | None = None,
) -> list[Feed]:
    """Returns the feeds in the settings. `parameters` fill in a name such as `%(name)s.jsonl`.

    `folders` are keys of FEEDS. FEED_URI, batches and `uri_params` apply only to a crawl.
    """
    stamp = datetime.fromtimestamp(now, UTC).replace(microsecond=0).isoformat().replace(":", "-")
    wanted = settings.getdict("FEEDS")
    if crawler and settings["FEED_URI"]:
        wanted = {settings["FEED_URI"]: {"format": settings["FEED_FORMAT"]}} | wanted

    def feed(template: str, given: dict[str, Any], batch_id: int = 1) -> Feed:
        options = feed_complete_default_values_from_settings(given, settings, template)
        batch_time = datetime.now(UTC).isoformat().replace(":", "-")
        values = {**parameters, "time": stamp, "batch_time": batch_time, "batch_id": batch_id}
        if crawler and options["uri_params"]:
            changed = load_object(options["uri_params"])(values, crawler.spider)
            values = values if changed is None else changed
        made = _feed(_filled(template, values), options, settings, (folders or {}).get(template))
        made = replace(made, template=template, batch_id=batch_id, crawler=crawler)
        if not (crawler and options["batch_item_count"]):
            return made
        if not _BATCH.search(template):
            raise UserError(f"feed {made.name!r}: batches need %(batch_id)d or %(batch_time)s")
        return replace(made, batch=lambda number: feed(template, given, number))

    return [feed(str(uri), given) for uri, given in wanted.items()]


def feeds_named(
    settings: BaseSettings,
    spider: str,
    files: list[str],
    folders: Mapping[str, tuple[str, Sharding]] | None = None,
) -> list[Feed]:
    """Returns the feeds that a command's -O names, in place of the project's FEEDS.

    `folders` gives the format and the sharding of each output that is a folder.
    """
    settings.set("FEEDS", {}, "cmdline")
    named = feed_process_params_from_cli(settings, [], overwrite_output=files)
    named |= {
        name: {"format": kind, "overwrite": True} for name, (kind, _) in (folders or {}).items()
    }
    settings.set("FEEDS", named, "cmdline")
    shardings = {name: sharding for name, (_, sharding) in (folders or {}).items()}
    feeds = feeds_in(settings, {"name": spider}, time.time(), shardings)
    if remote := next((feed for feed in feeds if feed.remote), None):
        raise UserError(f"feed {remote.name!r}: this command writes only local files and -")
    return feeds


def _filled(uri: str, values: dict[str, Any]) -> str:
    try:
        return apply_uri_params(uri, values)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"feed {redact_text(uri)!r}: cannot fill in {error}") from None


def _feed(
    uri: str, options: dict[str, Any], settings: BaseSettings, sharding: Sharding | None
) -> Feed:
    name = redact_text(uri) if "://" in uri else uri
    fields, remote = options["fields"], _is_remote(uri, name, settings)
    feed = Feed(
        name,
        None if remote else _path(uri),
        _format(name, options["format"], settings),
        append=not (remote or options.get("overwrite")),
        encoding=options["encoding"] or "utf-8",
        fields=fields if isinstance(fields, Mapping | None) else {each: each for each in fields},
        options=options,
        sharding=sharding,
        uri=STDOUT if uri == "-" else uri,
        remote=remote,
        provenance=settings.getbool("FEED_PROVENANCE", True),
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


def scheme_of(uri: str, settings: BaseSettings) -> str:
    """Returns a URI's key in FEED_STORAGES. A file's name may have a colon too, and gives ""."""
    scheme = uri.partition(":")[0].lower() if ":" in uri else ""
    return scheme if "://" in uri or scheme in settings.getwithbase("FEED_STORAGES") else ""


def _is_remote(uri: str, name: str, settings: BaseSettings) -> bool:
    scheme = scheme_of(uri, settings)
    storage = settings.getwithbase("FEED_STORAGES").get(scheme)
    if storage is None:
        raise UserError(f"feed {name!r}: FEED_STORAGES has nothing for {scheme or 'files'}")
    usual = default_settings.FEED_STORAGES_BASE.get(scheme)
    return scheme not in ("", "file", "stdout") or storage != usual


def _path(name: str) -> Path | None:
    if name in (STDOUT, "-", "/dev/stdout"):
        return None
    if name.startswith("file:"):
        name = url2pathname(urlsplit(name).path)
    try:
        return Path(name).expanduser().resolve()
    except (OSError, RuntimeError) as error:
        raise UserError(f"feed {name!r}: {error}") from None


def _format(name: str, kind: str, settings: BaseSettings) -> Any:
    exporter = settings.getwithbase("FEED_EXPORTERS").get(kind)
    if kind in ("parquet", "xlsx") and exporter in (None, kind):
        if kind == "parquet":
            require("parquet", f"feed {name!r}")
        return kind
    if exporter is None:
        raise UserError(f"feed {name!r}: there is no format {kind!r}; try jsonl, csv or parquet")
    is_scrapys = exporter == default_settings.FEED_EXPORTERS_BASE.get(kind)
    if is_scrapys and kind in (*_JSON_LINES, "json", "csv"):
        return "jsonl" if kind in _JSON_LINES else kind
    return exporter


def _check_writable(feed: Feed, path: Path) -> None:
    if feed.sharding is None and path.is_dir():
        raise UserError(f"feed {feed.name!r} is a folder")
    if feed.sharding is None and not feed.is_file:
        return
    folder = next((parent for parent in path.parents if parent.exists()), path)
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"feed {feed.name!r}: cannot write in {folder}")
    if feed.append and feed.format in _NOT_APPENDABLE and path.exists() and path.stat().st_size:
        raise UserError(f"feed {feed.name!r}: -o cannot add to this format; use -O, or JSONL")


def _with_held(path: Path) -> Path:
    return path.with_name(f"{path.stem}.held{path.suffix}")
