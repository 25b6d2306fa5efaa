"""Keeps a migration from changing the format under a job that an older Mannerly is running."""

import time
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, select, text, update

from crawler.base.errors import UserError
from crawler.store.db.migrations.format1 import runs, workers
from crawler.store.files.locks import is_held

# Another role's sessions show no start, and are taken to be old.
_CONNECTED_SINCE = text(
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND usesysid IS NOT NULL "
    "AND pid <> pg_backend_pid() AND coalesce(backend_start, 'epoch') <= to_timestamp(:moment)"
)


def exclude_older_workers(db: Connection) -> None:
    """Raises UserError if one is at work. The rest are evicted, so that none can wake and write."""
    query = select(workers).add_columns(runs.c.spider)
    for worker in db.execute(query.join(runs, runs.c.id == workers.c.run)).all():
        if _is_alive(db, worker):
            raise UserError(
                f"an older Mannerly is running {worker.spider!r} on this data, which has to be "
                "converted first: let it finish, or stop it and resume it with this version"
            )
    db.execute(update(workers).values(stage="evicted"))


def _is_alive(db: Connection, worker: Row[Any]) -> bool:
    if db.dialect.name == "sqlite":
        return is_held(Path(str(db.engine.url.database)).parent / "locks" / worker.name)
    # It may be on any machine. If it lives, the connection that it last wrote by is still open.
    heard_at = max(worker.heartbeat, worker.pulse)
    is_recent = abs(time.time() - heard_at) < worker.lease
    return is_recent and db.scalar(_CONNECTED_SINCE, {"moment": heard_at}) is not None
