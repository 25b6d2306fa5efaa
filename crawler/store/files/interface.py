"""What the store needs of the place where its files are: a disk, or a bucket."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Protocol


class Opened(Protocol):
    def read(self, position: int, length: int) -> bytes:
        """Less, if the file ends sooner."""

    def close(self) -> None: ...


class Growing(Protocol):
    def write(self, data: bytes) -> None: ...

    def sync(self) -> None:
        """Makes all that is written outlast this machine's power. It may be tried again."""

    def close(self) -> None: ...


class Staged(Protocol):
    def replacing(self, path: str) -> AbstractContextManager[BinaryIO]: ...

    def finish(self) -> None:
        """Only then are they all in place."""

    def discard(self) -> None: ...


class Files(Protocol):
    """Paths are relative, with `/`. Reading a missing file raises FileNotFoundError."""

    is_remote: bool

    def shown(self, path: str) -> str:
        """Where a user finds it."""

    def size_of(self, path: str) -> int:
        """0 if it is missing or out of reach."""

    def open(self, path: str) -> Opened: ...

    def read(self, path: str) -> bytes: ...

    def replacing(self, path: str) -> AbstractContextManager[BinaryIO]:
        """The file is whole or as it was, whenever the process dies."""

    def staging(self, scratch: Path, check: Callable[[], None]) -> Staged:
        """For many files. `check` is called just before any is put in place."""

    def new_spool(self, path: str) -> Growing: ...

    def delete(self, path: str) -> None:
        """If it is there."""

    def under(self, folder: str) -> Iterator[tuple[str, int]]:
        """The paths at any depth, with their sizes."""

    def folders_in(self, folder: str) -> list[str]: ...

    def settle(self, folder: str, *, prune: bool) -> None:
        """Makes deletions in it last. With `prune`, folders that are left empty go too."""


@dataclass(frozen=True)
class BucketAddress:
    bucket: str
    prefix: str
    """Empty, or with a slash at its end."""
    options: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    """For boto3's client."""

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".rstrip("/")
