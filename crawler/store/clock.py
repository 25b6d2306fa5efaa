"""Mends the waits that a clock which was ahead has left in the state.

Nothing has happened later than now, so such a time is taken to be now. Only waits are changed.
Receipts keep their times, since it may be today's clock that is wrong.
"""

from sqlalchemy import Connection, update

from crawler.base.times import MAX_SKEW
from crawler.store.db.policy_schema import graphs
from crawler.store.db.schema import complaints, run_hosts, workers


def rewind(db: Connection, now: float) -> None:
    """A host's own record is mended when it is read, by `Pace.rewind`."""
    ahead = now + MAX_SKEW
    for column in (workers.c.heartbeat, workers.c.pulse, graphs.c.used_at):
        db.execute(update(column.table).where(column > ahead).values({column: now}))
    in_full = complaints.c.expires_at - complaints.c.at + now
    db.execute(update(complaints).where(complaints.c.at > ahead).values(at=now, expires_at=in_full))


def wake_hosts(db: Connection, run: int, now: float) -> None:
    """For a resume. A host that still has to wait is put off again, by its own record."""
    asleep = (run_hosts.c.run == run) & (run_hosts.c.wake_at > now)
    db.execute(update(run_hosts).where(asleep).values(wake_at=0))
