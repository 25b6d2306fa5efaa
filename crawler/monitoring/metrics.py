"""A run's numbers as a Prometheus text file, for node_exporter's textfile collector."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from crawler.base.outcomes import Outcome, Status
from crawler.base.terminal import printable
from crawler.gates.run_result import RunResult
from crawler.monitoring.host_waits import Why
from crawler.monitoring.snapshot import Snapshot
from crawler.store.runs.jobs import Job

logger = logging.getLogger(__name__)

_RUNNING = "running"
_MAX_LABEL = 100
_MAX_GATES = 50
_JOB_ID = 12


@dataclass(frozen=True)
class Gauge:
    """All are gauges, as each run starts from nothing."""

    name: str
    help: str
    value: float | Mapping[str, float]
    label: str = ""
    """What the keys of `value` are."""


def while_running(snapshot: Snapshot, items: int) -> list[Gauge]:
    waiting = Counter(wait.why for wait in snapshot.waits)
    by_reason = {why.name.lower(): waiting[why] for why in Why}
    return [
        *_always(_RUNNING, {**snapshot.pages, Outcome.PENDING: snapshot.queued}),
        _items({"scraped": items}),
        Gauge("pages_per_second", "URLs done a second, of late.", snapshot.rate),
        Gauge("hosts_waiting", "Hosts that wait, by reason.", by_reason, "reason"),
    ]


def at_the_end(run_result: RunResult) -> list[Gauge]:
    items = {"published": run_result.items, "held": run_result.items_held}
    sources = {"passed": 0, "failed": 0} | run_result.sources
    # By name alone: a label for each source would have no bound.
    failed = Counter[str]()
    for gate in run_result.gates:
        failed[gate.name[:_MAX_LABEL]] += not gate.passed
    gates = dict(failed.most_common(_MAX_GATES))
    return [
        *_always(run_result.status, run_result.pages),
        Gauge("run_exit_code", "The exit code of the process.", run_result.status.exit_code),
        _items(items | {"invalid": run_result.items_invalid}),
        Gauge("sources", "Sources, by the verdict of their gates.", sources, "verdict"),
        Gauge("gates_failed", "Failures among the gates in run.json.", gates, "gate"),
    ]


def _always(status: str, pages: Mapping[str, int]) -> list[Gauge]:
    statuses = {str(name): int(name == status) for name in (_RUNNING, *Status)}
    outcomes = {str(outcome): pages.get(outcome, 0) for outcome in Outcome}
    return [
        Gauge("run_status", "1 for the status that the run has.", statuses, "status"),
        Gauge("pages", "URLs, by outcome.", outcomes, "outcome"),
    ]


def _items(by_state: Mapping[str, int]) -> Gauge:
    return Gauge("items", "Items, by state.", by_state, "state")


class MetricsFile:
    """Replaces a job's metrics file at each write. A failure is logged, and never raised."""

    def __init__(self, pattern: Path | None, default: Path, job: Job) -> None:
        # Prometheus keeps the label `job` for itself.
        job_id = job.id[:_JOB_ID]
        self._labels = f"{_label('spider', job.spider)},{_label('job_id', job_id)}"
        name = quote(job.spider, safe="")
        filled = str(pattern).replace("%(job)s", job_id).replace("%(name)s", name)
        self._path = Path(filled) if pattern else default
        # The collector reads only *.prom, and a job runs only once at a time.
        self._scratch = f".{job_id}.part"
        self._failing = False

    def write(self, gauges: Iterable[Gauge], challenges: int, elapsed: float, now: float) -> None:
        text = self._text(
            *gauges,
            Gauge("challenges", "Answers that were challenges, retries included.", challenges),
            Gauge("run_duration_seconds", "Time spent running, across resumes.", elapsed),
            Gauge("run_updated_timestamp_seconds", "When this file was written.", now),
        )
        try:
            self._replace(text)
        except (OSError, RuntimeError, ValueError) as error:
            if not self._failing:
                logger.warning("Could not write the metrics to %s: %s", self._path, error)
            self._failing = True
        else:
            self._failing = False

    def _replace(self, text: str) -> None:
        """Renames the text into place. It is not synced, as the next write makes good any loss."""
        path = self._path.expanduser()
        scratch = path.with_name(self._scratch)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            scratch.write_bytes(text.encode())
            scratch.replace(path)
        finally:
            with suppress(OSError):
                scratch.unlink()

    def _text(self, *gauges: Gauge) -> str:
        lines = []
        for gauge in gauges:
            name = f"mannerly_{gauge.name}"
            lines += [f"# HELP {name} {gauge.help}", f"# TYPE {name} gauge"]
            values = gauge.value if isinstance(gauge.value, Mapping) else {"": gauge.value}
            for key, value in values.items():
                own = f",{_label(gauge.label, key)}" if gauge.label else ""
                lines.append(f"{name}{{{self._labels}{own}}} {round(value, 3)}")
        return "\n".join(lines) + "\n"


def _label(name: str, value: str) -> str:
    escaped = printable(value[:_MAX_LABEL]).replace("\\", "\\\\").replace('"', '\\"')
    return f'{name}="{escaped}"'
