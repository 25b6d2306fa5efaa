"""A run that goes wrong tells someone, and is none the worse if it cannot."""

import json
import signal

import pytest

from crawler.demo.server import Reply
from tests.harness import wait_until
from tests.monitoring.test_metrics import read
from tests.sites import numbered, page

HOOK = "/services/T0/B0/s3cr3t"
CHALLENGE = Reply(page("Wait"), headers={"cf-mitigated": "challenge"})
SPIDER = """
    import scrapy

    class Mine(scrapy.Spider):
        name = "mine"

        async def start(self):
            for n in range(1, int(self.pages) + 1):
                yield scrapy.Request(f"{self.url}/p{n}")

        def parse(self, response):
            yield {"title": response.css("h1::text").get()}
"""


@pytest.fixture
def start(mannerly, serve):
    """Begins a crawl of these answers, with a webhook."""
    mannerly.spider(SPIDER)

    def start(answers, hook, **settings):
        site = serve(dict(zip(numbered(len(answers)), answers, strict=True)))
        settings |= {"ALERT_WEBHOOK_URL": hook.url + HOOK, "AUTOTHROTTLE_MAX_DELAY": 0.01}
        return mannerly.start("mine", url=site.url, pages=len(answers), **settings), site

    return start


def sent(hook):
    return [json.loads(hit.body) for hit in hook.log]


def test_a_site_that_turns_to_challenges_is_told_of_during_the_run_and_after_it(
    mannerly, serve, start
):
    on_disk = {}

    def receive(hit):
        on_disk[json.loads(hit.body)["event"]] = any(mannerly.data.glob("runs/*/run.json"))
        return Reply("ok")

    def last(hit):
        wait_until(lambda: on_disk)
        return Reply(page("Last"))

    hook = serve(receive)
    crawl, _ = start(
        [*map(page, numbered(12)), *[CHALLENGE] * 6, last],
        hook,
        RETRY_TIMES=0,
        STOP_EARLY=False,
        ALERT_EMAIL_TO="me@a.test",
        MAIL_HOST="127.0.0.1",
        MAIL_PORT=serve.refusing().rpartition(":")[2],
        MAIL_PASS="pw\\1",
        LOG_LEVEL="DEBUG",
    )
    result = crawl.wait()
    assert result.code == 3
    assert on_disk == {"challenge_rate": False, "run_ended": True}
    rise, end = sent(hook)
    assert (rise["host"], rise["challenges"]) == ("127.0.0.1", 5)
    assert (end["status"], end["run"], end["pages"]["challenge"]) == ("failed", result.run_id, 6)
    assert "did not pass the gates" in end["text"]
    assert result.stderr.count("The alert by e-mail failed: Connection refused.") == 2
    for secret in ("s3cr3t", "pw\\", "Traceback"):
        assert secret not in result.output + json.dumps(result.run)
    metrics = read(result.data / "runs" / result.run_id / "metrics.prom")
    assert (metrics["run_exit_code"], metrics["challenges"], metrics["items:held"]) == (3, 6, 13)


@pytest.mark.slow
def test_a_run_that_passes_despite_one_stubborn_page_sends_nothing(serve, start):
    hook = serve({HOOK: "ok"})
    answers = [*map(page, numbered(12)), CHALLENGE]
    result = start(answers, hook, METRICS_FILE="spiders/mine.py/m.prom")[0].wait()
    assert (result.code, result.pages["challenge"], hook.log) == (0, 1, [])
    assert result.stderr.count("Could not write the metrics") == 1


@pytest.mark.slow
def test_a_probe_sends_nothing_and_writes_no_metrics(mannerly, serve):
    hook, site = serve({HOOK: "ok"}), serve({"/": CHALLENGE})
    settings = {"ALERT_WEBHOOK_URL": hook.url + HOOK, "METRICS_FILE": "m.prom", "RETRY_TIMES": 0}
    mannerly.run("fetch", f"{site.url}/", **settings)
    assert site.hits("/")
    assert hook.log == list(mannerly.folder.glob("**/*.prom")) == []


@pytest.mark.slow
def test_an_interrupted_run_ends_as_ever_though_the_webhook_hangs(serve, start):
    hook = serve({HOOK: Reply("ok", delay=150)})
    crawl, site = start([Reply(page("Slow"), delay=60)], hook)
    wait_until(lambda: site.hits("/p1"))
    crawl.signal(signal.SIGTERM)
    result = crawl.wait()
    assert (result.code, [alert["status"] for alert in sent(hook)]) == (4, ["interrupted"])
    assert result.stderr.count("The alert by webhook failed: no answer in time.") == 1


@pytest.mark.slow
def test_a_crash_is_told_of_even_if_run_json_cannot_be_written(mannerly, serve, start):
    hook = serve({HOOK: "ok"})
    mannerly.data.mkdir()
    (mannerly.data / "runs").touch()
    result = start([page("One")], hook)[0].wait()
    [alert] = sent(hook)
    assert (result.code, result.run, alert["status"]) == (1, None, "crashed")
    assert "Not a directory" in alert["text"] or "File exists" in alert["text"]
