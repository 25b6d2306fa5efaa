"""Where things are in the data folder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

_LONGEST_NAME = 200


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def state(self) -> Path:
        return self.root / "state.sqlite"

    @property
    def spool(self) -> Path:
        return self.root / "spool"

    def lock(self, name: str) -> Path:
        return self.root / "locks" / name

    def size_of(self, path: str) -> int:
        """Of a file in the folder; 0 if it is missing."""
        try:
            return (self.root / path).stat().st_size
        except FileNotFoundError:
            return 0

    def shelves_of(self, source: str) -> list[Path]:
        """The folders that hold a source's archive and items."""
        spiders = [
            spider
            for shelf in ("items", "held", "aside")
            for spider in (self.root / shelf).glob("*")
        ]
        places = (
            parent / f"source={_segment(source)}" for parent in (self.root / "warc", *spiders)
        )
        return [place for place in places if place.is_dir()]

    def run_file(self, run: str) -> Path:
        return self.root / "runs" / run / "run.json"


def warc_path(source: str, day: str, name: str) -> str:
    return f"warc/source={_segment(source)}/date={day}/{name}.warc.gz"


def items_path(shelf: str, spider: str, source: str, day: str, name: str) -> str:
    return f"{shelf}/spider={_segment(spider)}/source={_segment(source)}/date={day}/{name}.jsonl.gz"


def _segment(text: str) -> str:
    """Any text as part of one file name."""
    safe = quote(text, safe="", errors="backslashreplace")
    if len(safe) <= _LONGEST_NAME:
        return safe
    return f"{safe[: _LONGEST_NAME - 17]}-{hashlib.sha256(safe.encode()).hexdigest()[:16]}"
