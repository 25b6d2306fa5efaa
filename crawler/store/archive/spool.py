"""A worker's one append-only file, where exchanges and items wait to be sealed."""

from dataclasses import dataclass

from sqlalchemy import insert

from crawler.store.db.database import Database
from crawler.store.db.schema import files
from crawler.store.files.data_folder import Folder


@dataclass(frozen=True, slots=True)
class SpoolPlace:
    file: int
    position: int
    length: int

    def columns(self) -> dict[str, int]:
        return {"file": self.file, "position": self.position, "length": self.length}


class Spool:
    """Only what lies within the length in the state database counts as written."""

    def __init__(
        self, database: Database, folder: Folder, worker: str, number: int, now: float
    ) -> None:
        path = f"spool/{worker}-{number:05}.spool"
        with database.write() as db:
            new = insert(files).values(path=path, worker=worker).returning(files.c.id)
            self.id: int = db.execute(new).scalar_one()
        self._file = folder.files.new_spool(path)
        self.opened_at = now
        self.length = 0
        self._synced = 0

    def append(self, data: bytes) -> SpoolPlace:
        place = SpoolPlace(self.id, self.length, len(data))
        self._file.write(data)
        self.length += len(data)
        return place

    def sync(self) -> None:
        if self.length > self._synced:
            self._file.sync()
            self._synced = self.length

    def close(self) -> None:
        self._file.close()
