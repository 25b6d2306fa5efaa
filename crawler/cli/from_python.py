"""`crawler.crawl`: runs a job from a script or a notebook, in a process of its own.

Twisted's reactor can run only once in a process, and not inside a notebook's event loop.
"""

import json
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle

from crawler.base.errors import REFUSED, UserError
from crawler.base.outcomes import Status

if TYPE_CHECKING:
    from scrapy import Spider

    from crawler.store.files.data_folder import Folder

JOB, ANSWER = "job", "answer"
"""The two files by which the processes talk."""


@dataclass(frozen=True)
class CrawlResult:
    """How a run ended, in the words of run.json."""

    status: str
    exit_code: int
    run: str | None = None
    """The run's id. None if the process died before it could tell."""
    _folder: "Folder | None" = field(default=None, repr=False)

    def items(self) -> Iterator[dict[str, Any]]:
        """The run's published items with their provenance, as `-O` writes them."""
        from crawler.store.dataset.stored_items import ItemLines, published
        from crawler.store.opening import open_database
        from crawler.store.queries.past_runs import find_run

        if self._folder is None or self.run is None:
            return
        with closing(open_database(self._folder)) as database:
            with database.read() as db:
                run = find_run(db, self.run)
            yield from map(json.loads, ItemLines(database, self._folder, published(run.id)))


def crawl(
    spider: "str | type[Spider]", /, settings: Mapping[str, Any] | None = None, **arguments: Any
) -> CrawlResult:
    """Runs a job, or resumes its unfinished run, as the `crawl` command does.

    Raises UserError where that command would exit with status 2.
    """
    try:
        job = cloudpickle.dumps((spider, dict(settings or {}), arguments))
    except (pickle.PickleError, TypeError) as error:
        raise UserError(f"the job cannot be sent to its own process: {error}") from None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / JOB).write_bytes(pickle.dumps((sys.path, job)))
        code = _run([sys.executable, "-m", "crawler.cli.job_process", name])
        answer = pickle.loads((folder / ANSWER).read_bytes()) if (folder / ANSWER).exists() else ""
    if isinstance(answer, CrawlResult):
        return answer
    if code == REFUSED:
        raise UserError(answer)
    status = Status.INTERRUPTED if code == Status.INTERRUPTED.exit_code else Status.CRASHED
    return CrawlResult(status.value, status.exit_code)


def _run(command: list[str]) -> int:
    """Runs the job's process. Each Ctrl-C is passed on to it, and raised when it has stopped."""
    interrupted = False
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                interrupted = True
                process.send_signal(signal.SIGINT)
    if interrupted:
        raise KeyboardInterrupt
    return process.returncode
