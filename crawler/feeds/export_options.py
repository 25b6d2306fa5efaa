"""Reads the options of `export`: what to leave out, and which outputs are folders."""

import argparse
import re
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from crawler.base.errors import UserError
from crawler.base.times import DAY, moment_of
from crawler.feeds.feed_options import Sharding
from crawler.feeds.filters import Filters
from crawler.feeds.license_filter import wanted_licenses
from crawler.rules.robots.usage_signals import PURPOSES
from crawler.store.values.entries import Dedupe

FILTERS = {
    "--since": ("DATE", "only items last checked from this UTC date or time on"),
    "--until": ("DATE", "only items last checked up to this one"),
    "--purpose": ("PURPOSE", "leave out what a site refuses for search, ai-input or ai-train"),
    "--exclude-training-barred": (None, "leave out pages whose robots.txt bars training crawlers"),
    "--license": ("LICENSES", "only these: URLs, cc-by, cc0 and the like, any or none"),
    "--language": ("CODES", "only these languages, such as en,de (may be repeated)"),
    "--min-confidence": ("0..1", "only documents whose language is at least this certain"),
    "--min-length": ("N", "only texts of at least N characters"),
    "--max-length": ("N", "only texts of at most N characters"),
    "--date-from": ("DATE", "only documents that state this year, month or day, or a later one"),
    "--date-to": ("DATE", "only documents that state this one, or an earlier one"),
    "--fetched-from": ("DATE", "only items fetched from this UTC date or time on"),
    "--fetched-to": ("DATE", "only items fetched up to this one"),
}
_LISTS = ("--language", "--license")
_SHARD_FORMATS = ("parquet", "jsonl", "jsonl.gz")
_FILE_SUFFIXES = (".parquet", ".jsonl", ".jl", ".json", ".csv", ".xml", ".gz", ".xlsx")
_SHARD_SIZE = 256 * 10**6
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) ?(?:([kmgt])(i?)b?|b)", re.ASCII)
_WHOLE = re.compile(r"\d{1,18}|\d{1,3}(?:[,_]\d{3}){1,5}", re.ASCII)
_PERIOD = re.compile(r"(\d{4})(?:-(\d\d))?", re.ASCII)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--table", help="in a database (default: the spider's name)")
    add("--dedupe", help="copies, near or none (default: as each document was crawled)")
    add("--no-provenance", action="store_true", help="leave out each row's receipt")
    add("--format", help="of a folder's shards: parquet (the default), jsonl or jsonl.gz")
    add("--shard-size", metavar="SIZE", help="the most that a shard takes on disk (default: 256MB)")
    add("--shard-rows", metavar="N", help="the most rows in a shard")
    for name, (value, purpose) in FILTERS.items():
        if value is None:
            add(name, action="store_true", help=purpose)
        else:
            add(name, metavar=value, action="append", help=purpose)


class Options:
    """The options of `export`, read and checked. Raises UserError for a wrong one."""

    def __init__(self, opts: argparse.Namespace) -> None:
        self._opts = opts
        self.given: dict[str, str | bool] = {}
        """Each filter that is used, with its value."""
        for name in FILTERS:
            if value := getattr(opts, name[2:].replace("-", "_")):
                if value is not True and name not in _LISTS and len(set(value)) > 1:
                    raise UserError(f"{name} can be given only once")
                self.given[name] = value is True or ",".join(dict.fromkeys(value))
        self.dedupe: Dedupe | None = _checked("--dedupe", opts.dedupe, _dedupe)
        self.checked = self._moments("--since", "--until")
        fetched = self._moments("--fetched-from", "--fetched-to")
        self.filters = filters = Filters(
            purpose=self._read("--purpose", _purpose),
            exclude_training_barred=opts.exclude_training_barred,
            licenses=self._read("--license", wanted_licenses) or frozenset(),
            languages=self._read("--language", _languages) or frozenset(),
            min_confidence=self._read("--min-confidence", _share),
            min_length=self._read("--min-length", _whole),
            max_length=self._read("--max-length", _whole),
            date_from=self._read("--date-from", lambda text: _days(text)[0]),
            date_to=self._read("--date-to", lambda text: _days(text)[1]),
            fetched_from=fetched[0],
            fetched_before=fetched[1],
        )
        self._in_order("--min-length", "--max-length", filters.min_length, filters.max_length)
        self._in_order("--date-from", "--date-to", filters.date_from, filters.date_to)

    def outputs(self, wanted: list[str]) -> tuple[list[str], dict[str, tuple[str, Sharding]]]:
        """The files, as Scrapy's -O takes them, and the folders, each with its format."""
        opts = self._opts
        size = _checked("--shard-size", opts.shard_size, _size)
        rows = _checked("--shard-rows", opts.shard_rows, _rows)
        asked = _checked("--format", opts.format, _shard_format)
        files, folders = [], {}
        for output in wanted:
            name, colon, named = output.rpartition(":")
            if not colon or not re.fullmatch(r"[a-z.]+", named):
                name, named = output, ""
            if not _is_folder(name, named, bool(asked or size or rows)):
                files.append(output)
                continue
            kind = _checked(f"-O {name}:", named or None, _shard_format) or asked or "parquet"
            limit = size or (None if rows else _SHARD_SIZE)
            folders[name] = kind.removesuffix(".gz"), Sharding(limit, rows, kind.endswith(".gz"))
        if not folders and (size or rows or (asked and not all(f.endswith(asked) for f in files))):
            option = "--shard-size" if size else "--shard-rows" if rows else "--format"
            raise UserError(
                f"{option} is for a folder, such as -O corpus/, not for {files[0]!r}"
                if files
                else f"{option} is not for a database"
            )
        if folders and opts.no_provenance:
            raise UserError("--no-provenance is not for a folder, whose data card rests on it")
        return files, folders

    def _read(self, name: str, reader: Any) -> Any:
        return _checked(name, self.given.get(name), reader)

    def _moments(self, first: str, last: str) -> tuple[float | None, float | None]:
        start = self._read(first, lambda text: _span(text)[0])
        end = self._read(last, lambda text: _span(text)[1])
        self._in_order(first, last, start, end and end - 0.0005)
        return start, end

    def _in_order(self, first: str, last: str, low: Any, high: Any) -> None:
        if low is not None and high is not None and low > high:
            given = self.given
            raise UserError(
                f"nothing can pass both {first} {given[first]} and {last} {given[last]}"
            )


def _checked(name: str, text: Any, reader: Any) -> Any:
    try:
        return None if text is None else reader(text.strip())
    except ValueError as error:
        raise UserError(f"{name} {text!r} {error}") from None


def _is_folder(name: str, named_format: str, wanted: bool) -> bool:
    if name in ("", "-", "stdout", "stdout:") or name.endswith("/"):
        return name.endswith("/")
    path = Path(name).expanduser() if name.startswith("~/") else Path(name)
    if path.suffix.lower() in _FILE_SUFFIXES:
        return False
    if path.exists():
        return path.is_dir()
    return not named_format and (wanted or not path.suffix)


def _shard_format(text: str) -> str:
    kind = text.lower().lstrip(".").replace("jsonlines", "jsonl")
    if kind not in _SHARD_FORMATS:
        raise ValueError("should be parquet, jsonl or jsonl.gz")
    return kind


def _dedupe(text: str) -> Dedupe:
    if text.lower() not in list(Dedupe):
        raise ValueError("should be copies, near or none")
    return Dedupe(text.lower())


def _purpose(text: str) -> str:
    if (purpose := text.lower().replace("_", "-")) not in PURPOSES:
        raise ValueError("should be search, ai-input or ai-train")
    return purpose


def _size(text: str) -> int:
    if match := _SIZE.fullmatch(text.lower()):
        unit = (1024 if match[3] else 1000) ** ("kmgt".index(match[2]) + 1 if match[2] else 0)
        if size := int(Decimal(match[1]) * unit):
            return size
    raise ValueError("should be a size such as 256MB or 1GiB; --shard-rows takes a number of rows")


def _whole(text: str) -> int:
    if not _WHOLE.fullmatch(text):
        raise ValueError("should be a whole number, such as 200")
    return int(text.replace(",", ""))


def _rows(text: str) -> int:
    if not (rows := _whole(text)):
        raise ValueError("should be at least 1")
    return rows


def _share(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text[:30], re.ASCII) or float(text[:30]) > 1:
        raise ValueError("should be a number from 0 to 1, such as 0.8")
    return float(text[:30])


def _languages(text: str) -> frozenset[str]:
    import pycountry

    codes = set()
    for word in text.lower().replace(",", " ").split() or [""]:
        code = word.replace("_", "-").partition("-")[0]
        ways = ("alpha_2",) if len(code) < 3 else ("alpha_3", "bibliographic", "name")
        found = next(filter(None, (pycountry.languages.get(**{way: code}) for way in ways)), None)
        if found is None:
            raise ValueError(f"should be language codes such as en,de: {word!r} is none")
        codes.add(getattr(found, "alpha_2", found.alpha_3))
    return frozenset(codes)


def _days(text: str) -> tuple[date, date]:
    """The first and the last day of a year, a month or a day."""
    try:
        if not (period := _PERIOD.fullmatch(text)):
            return date.fromisoformat(text), date.fromisoformat(text)
        first = date(int(period[1]), int(period[2] or 1), 1)
        if period[2] in (None, "12"):
            return first, first.replace(month=12, day=31)
        return first, first.replace(month=first.month + 1) - timedelta(days=1)
    except ValueError:
        raise ValueError("should be like 2026, 2026-01 or 2026-01-31") from None


def _span(text: str) -> tuple[float, float]:
    """When it begins, and the first moment after it. Times are shown to the millisecond."""
    try:
        first, last = _days(text)
        return moment_of(first.isoformat()), moment_of(last.isoformat()) + DAY
    except ValueError:
        pass
    try:
        return moment_of(text), moment_of(text) + 0.001
    except ValueError:
        raise ValueError("should be like 2026-01-31 or 2026-01-31T18:00:00Z") from None
