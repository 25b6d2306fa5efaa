"""The metrics file is one that Prometheus can read."""

from prometheus_client.parser import text_string_to_metric_families

from crawler.base.outcomes import Status
from crawler.gates.run_result import RunResult
from crawler.gates.source_gates import Gate
from crawler.monitoring.host_waits import Wait, Why
from crawler.monitoring.metrics import MetricsFile, at_the_end, while_running
from crawler.monitoring.snapshot import Snapshot
from crawler.store.runs.jobs import Job


def samples(path):
    families = text_string_to_metric_families(path.read_text("utf-8"))
    return [sample for family in families for sample in family.samples]


def read(path):
    """Values by name, as `pages:ok` where there is a label besides the job's."""
    found = {}
    for sample in samples(path):
        own = [value for name, value in sample.labels.items() if name not in ("spider", "job_id")]
        found[":".join([sample.name.removeprefix("mannerly_"), *own])] = sample.value
    return found


def ended(**fields):
    return at_the_end(RunResult(Status.FAILED, "r1", "shop", {}, "crawl", "", "", 1, "", **fields))


def test_the_end_of_a_run_replaces_what_was_written_during_it(tmp_path):
    path = tmp_path / "metrics.prom"
    file = MetricsFile(None, path, Job("shop", {}))
    file.write(while_running(Snapshot({"ok": 3}, 7, 1, [Wait("a", Why.LEASE, 2)]), 4), 0, 1, 5)
    during = {"run_status:running": 1, "pages:ok": 3, "pages:pending": 7, "items:scraped": 4}
    assert read(path).items() >= (during | {"hosts_waiting:lease": 1}).items()
    assert "run_exit_code" not in read(path)
    first = path.stat().st_ino

    gates = [Gate("success", passed, "") for passed in (False, False, True)]
    gauges = ended(pages={"ok": 9}, items_held=8, sources={"failed": 2}, gates=gates)
    file.write(gauges, 6, 12.5, 1_800_000_000.25)
    expected = {
        "run_status:running": 0,
        "run_status:failed": 1,
        "run_exit_code": 3,
        "run_duration_seconds": 12.5,
        "run_updated_timestamp_seconds": 1_800_000_000.25,
        "pages:ok": 9,
        "items:held": 8,
        "sources:failed": 2,
        "gates_failed:success": 2,
        "challenges": 6,
    }
    assert read(path).items() >= expected.items()
    assert path.stat().st_ino != first
    assert list(tmp_path.iterdir()) == [path]


def test_labels_are_escaped_and_bounded(tmp_path):
    path = tmp_path / "metrics.prom"
    gates = [Gate(f"{n}\n" + "x" * 500, False, "") for n in range(1000)]
    MetricsFile(None, path, Job('a"},b\\é', {})).write(ended(gates=gates), 0, 0, 0)
    assert {sample.labels["spider"] for sample in samples(path)} == {'a"},b\\é'}
    assert len(samples(path)) < 100
    assert max(len(sample.labels.get("gate", "")) for sample in samples(path)) < 110


def test_each_spider_and_job_can_have_a_file_of_its_own(tmp_path):
    pattern = tmp_path / "100%" / "%(name)s-%(job)s.prom"
    for job in (Job("a/b", {}), Job("a/b", {"url": "u"})):
        MetricsFile(pattern, tmp_path / "unused", job).write(ended(), 0, 0, 0)
    files = list(pattern.parent.glob("a%2Fb-*.prom"))
    assert len({samples(file)[0].labels["job_id"] for file in files}) == 2


def test_a_file_that_cannot_be_written_is_logged_once_and_leaves_nothing(tmp_path, caplog):
    (taken := tmp_path / "taken").mkdir()
    file = MetricsFile(taken, taken, Job("shop", {}))
    for _ in range(3):
        file.write(ended(), 0, 0, 0)
    [message] = caplog.messages
    assert message.startswith(f"Could not write the metrics to {taken}")
    assert list(tmp_path.iterdir()) == [taken]
