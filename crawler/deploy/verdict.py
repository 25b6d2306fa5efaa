"""Says how a scrapyd job ended, as the last line of its log: scrapyd shows no exit status."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scrapy.settings import BaseSettings

from crawler.base.errors import REFUSED
from crawler.base.outcomes import Status
from crawler.gates.run_result import RunResult
from crawler.monitoring.alerts import alert
from crawler.monitoring.alerts.outbox import Outbox
from crawler.monitoring.logs import hide_secrets, safe
from crawler.store.runs.jobs import Job

_NOT_STARTED = "not started"


@dataclass(frozen=True)
class ScrapydJob:
    """This process as a scrapyd job, whose verdict goes into its log."""

    id: str
    job: Job
    settings: BaseSettings

    def ended(self, run_result: RunResult) -> None:
        """Logs a run's verdict. The run has sent its own alert."""
        self._log(run_result.status, run_result.status.exit_code, f"run {run_result.run}")

    def left(self, exit_code: int, problem: str) -> None:
        """Logs and alerts an exit that leaves no run.json, as nothing else would tell of it."""
        by_code = {status.exit_code: str(status) for status in Status}
        status = _NOT_STARTED if exit_code == REFUSED else by_code[exit_code]
        hide_secrets(self.settings)
        outbox = Outbox.despite_mistakes(self.settings)
        outbox.deliver(alert.of_job(self.job, self.id, status, exit_code, problem), outbox.channels)
        self._log(status, exit_code, problem)

    def _log(self, status: str, exit_code: int, detail: str) -> None:
        """Writes the verdict without the logging module, which may be off or not yet set up."""
        line = " ".join(safe(f"Verdict: {status} (exit status {exit_code}): {detail}").split())
        if not (path := self.settings["LOG_FILE"]):
            print(line)
            return
        with suppress(OSError), Path(path).open("a", encoding="utf-8") as log:
            print(line, file=log)
