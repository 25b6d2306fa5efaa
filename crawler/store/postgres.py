"""The state in PostgreSQL. Writers take turns, as in SQLite, so the same statements hold."""

import hashlib
import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Executable, create_engine, delete, select, text
from sqlalchemy.exc import DBAPIError, OperationalError

from crawler.errors import UserError
from crawler.store.outages import Outage, Waiting
from crawler.store.schema import commits, metadata

# Idle sessions can be timed out from this version on.
_OLDEST = 14
_CONNECTION = {
    "application_name": "mannerly",
    "client_encoding": "utf8",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_SESSION = (
    "SET jit = off; SET synchronous_commit = on; "
    "SET default_transaction_isolation = 'read committed'; "
    # Every statement has its index. But a run or source that is newer than the statistics would
    # be taken for one row, and then be scanned whole for each of its rows.
    "SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan; "
    # NOT IN takes quadratic time once its set is thought too large to hash.
    "SET hash_mem_multiplier = 64"
)
# The second limit is for a process that falls silent while rows are being sent to it.
_TAKE_TURN = (
    "SELECT set_config('idle_in_transaction_session_timeout', %(limit)s, true), "
    "set_config('tcp_user_timeout', %(limit)s, true), pg_advisory_xact_lock(%(lock)s)"
)
# The server's own numbers would not do: after a crash, it gives out the last ones again.
_SIGN = (
    "INSERT INTO commits (writer, number, at) VALUES (%s, %s, %s) "
    "ON CONFLICT (writer) DO UPDATE SET number = excluded.number, at = excluded.at"
)
_SIGNATURES_LAST = 7 * 86_400
_ENCODING_AND_CLOCK = (
    "SELECT current_setting('server_encoding'), extract(epoch FROM clock_timestamp())::float8"
)
# Paces, back-offs and leases are times that one machine writes and another reads.
_MOST_SECONDS_APART = 1.0
_REFUSAL = re.compile(r"authentication failed|does not exist|no password|pg_hba|invalid ", re.I)
_UNTIL_A_COMMIT_IS_KNOWN = 900.0


class Postgres:
    def __init__(self, url: str, idle_limit: float) -> None:
        """A process that is silent for `idle_limit` seconds loses any lock that it holds."""
        self._idle_limit = idle_limit
        self._lost_a_lock = False
        self._writer: str | None = None
        try:
            self._options = _CONNECTION | conninfo_to_dict(url)
        except psycopg.Error:
            # Its own message may quote the password.
            raise UserError("STATE_URL should be like postgresql://user@host/database") from None
        self._engine = create_engine(
            "postgresql+psycopg://", creator=self._connect, hide_parameters=True
        )
        self._check_server()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        if self._lost_a_lock:
            raise Outage("the state database has dropped a connection")
        with _outages(), self._engine.connect() as db:
            self._take_turn(db)
            yield db
            now, number = time.time(), secrets.randbits(63)
            if self._writer is None:
                db.execute(delete(commits).where(commits.c.at < now - _SIGNATURES_LAST))
                self._writer = secrets.token_hex(8)
            db.exec_driver_sql(_SIGN, (self._writer, number, now))
            try:
                db.commit()
            except DBAPIError as error:
                if not (error.connection_invalidated and self._committed(number)):
                    raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with _outages(), self._engine.connect() as db:
            yield db.execution_options(isolation_level="REPEATABLE READ")

    def touch(self, statement: Executable) -> None:
        with _outages(), self._engine.connect() as db:
            db.execution_options(isolation_level="AUTOCOMMIT").execute(statement)

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        with _outages():
            holder = self._connect()
        released = threading.Event()
        keeper = threading.Thread(target=self._keep, args=(holder, released), daemon=True)
        try:
            with _outages():
                holder.autocommit = True
                holder.execute(
                    "SELECT set_config('idle_session_timeout', %s, false), pg_advisory_lock(%s)",
                    (self._milliseconds, _key(name)),
                )
            keeper.start()
            yield
        finally:
            released.set()
            if keeper.is_alive():
                keeper.join()
            holder.close()
            self._lost_a_lock = False

    def scrub(self, patience: float) -> bool:
        """The server's log is its own."""
        return True

    def wipe(self, patience: float) -> bool:
        """Frees the places of deleted rows. Only VACUUM FULL would overwrite them at once."""
        self.touch(text(f"VACUUM {', '.join(metadata.tables)}"))
        return True

    def close(self) -> None:
        self._engine.dispose()

    @property
    def _milliseconds(self) -> str:
        return str(round(self._idle_limit * 1000))

    def _connect(self) -> psycopg.Connection[object]:
        connection = psycopg.Connection[object].connect(**self._options)  # type: ignore[arg-type]
        connection.execute(_SESSION)
        connection.commit()
        return connection

    def _check_server(self) -> None:
        try:
            with self.read() as db:
                version = int((db.dialect.server_version_info or (0,))[0])
                asked_at = time.time()
                encoding, clock = db.exec_driver_sql(_ENCODING_AND_CLOCK).one()
                apart = max(asked_at - clock, clock - time.time())
        except Outage as outage:
            if _REFUSAL.search(str(outage)):
                raise UserError(f"STATE_URL cannot be used: {outage}") from None
            raise
        if version < _OLDEST:
            raise UserError(f"STATE_URL has PostgreSQL {version}, and {_OLDEST} or later is needed")
        if encoding != "UTF8":
            raise UserError(f"STATE_URL names a database in {encoding}: create it in UTF8")
        if apart > _MOST_SECONDS_APART:
            raise UserError(
                f"this machine's clock and the state database's are {apart:.1f} s apart: "
                "keep both on NTP"
            )

    def _keep(self, holder: psycopg.Connection[object], released: threading.Event) -> None:
        try:
            while not released.wait(self._idle_limit / 4):
                holder.execute("SELECT 1")
        except psycopg.Error:
            self._lost_a_lock = True

    def _take_turn(self, db: Connection) -> None:
        db.exec_driver_sql(_TAKE_TURN, {"limit": self._milliseconds, "lock": _key("write")})

    def _committed(self, number: int) -> bool:
        """The connection broke during a commit, which must be neither lost nor repeated."""

        def ask() -> bool:
            with _outages(), self._engine.connect() as db:
                # Once we have the turn, that transaction has ended one way or the other.
                self._take_turn(db)
                last = db.scalar(select(commits.c.number).filter_by(writer=self._writer))
            return bool(last == number)

        try:
            return Waiting(_UNTIL_A_COMMIT_IS_KNOWN).until_done(ask)
        except Outage as outage:
            raise UserError(str(outage)) from None


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except psycopg.OperationalError as error:
        raise _outage(error) from error
    except DBAPIError as error:
        on_standby = isinstance(error.orig, psycopg.errors.ReadOnlySqlTransaction)
        too_large = isinstance(error.orig, psycopg.errors.ProgramLimitExceeded)
        passing = isinstance(error, OperationalError) and not too_large
        if passing or on_standby or error.connection_invalidated:
            raise _outage(error.orig) from error
        raise


def _outage(error: object) -> Outage:
    return Outage(f"the state database failed ({' '.join(str(error).splitlines()[0].split())})")


def _key(name: str) -> int:
    digest = hashlib.blake2b(f"mannerly {name}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
