"""A crawl shows how it stands: in place on a terminal, and in plain lines elsewhere."""

import os
import re
import signal
import subprocess

import pytest

from tests.harness import BIN, FAST, wait_until
from tests.monitoring.test_metrics import read
from tests.monitoring.test_status_lines import Terminal
from tests.promises.quality.test_alerts import SPIDER
from tests.sites import error, page

WAITING = {"/p1": page("One"), "/p2": error(403), "/p3": error(429, {"Retry-After": "300"})}


def test_a_terminal_shows_who_waits_and_why_and_is_left_with_the_log_and_summary(mannerly, serve):
    mannerly.spider(SPIDER)
    command = [BIN / "mannerly", "crawl", "mine", f"-aurl={serve(WAITING).url}", "-apages=3"]
    command += [f"-s{name}={value}" for name, value in FAST.items()]
    with Terminal() as terminal:
        crawl = subprocess.Popen(
            command,
            cwd=mannerly.folder,
            env={"PATH": os.environ["PATH"], "TERM": "xterm"},
            stdin=subprocess.DEVNULL,
            stderr=terminal.device,
        )
        try:
            wait_until(lambda: "Retry-After, " in terminal.shown())
            *_, totals, waiting = terminal.shown().splitlines()
            crawl.send_signal(signal.SIGINT)
            wait_until(lambda: terminal.shown() and crawl.poll() is not None)
        finally:
            crawl.kill()
        left = terminal.shown()
    assert re.fullmatch(r"2 URLs done \(.+\), 1 queued, about \d min left\.", totals)
    assert re.fullmatch(r"  Waiting 127\.0\.0\.1  Retry-After, \d min more", waiting)
    assert re.search(r"(?m)^[\d :-]+ INFO: 127\.0\.0\.1 asked us to wait 5 min\.$", left)
    assert "\nRun interrupted" in left
    assert "queued" not in left
    assert "Waiting" not in left


@pytest.mark.slow
def test_plain_lines_and_metrics_count_across_a_resume(mannerly, serve):
    mannerly.spider(SPIDER)
    site = serve(WAITING)

    def until_it_waits():
        log = mannerly.output_file("err")
        settings = {"LOGSTATS_INTERVAL": 0.1, "METRICS_FILE": "%(name)s.prom"}
        crawl = mannerly.start("mine", url=site.url, pages=3, **settings)
        wait_until(lambda: "Waiting: 127.0.0.1 (Retry-After, " in log.read_text())
        wait_until((mannerly.folder / "mine.prom").exists)
        wait_until(lambda: read(mannerly.folder / "mine.prom")["run_status:running"])
        during = read(mannerly.folder / "mine.prom")
        crawl.signal(signal.SIGTERM)
        return crawl.wait(), during

    until_it_waits()
    result, during = until_it_waits()
    assert "INFO: 2 URLs done (0.0 a second), 1 queued. Waiting: " in result.stderr
    assert "\x1b" not in result.output
    assert (during["pages:ok"], during["pages:pending"]) == (1, 1)
    assert read(mannerly.folder / "mine.prom")["run_status:interrupted"] == 1
