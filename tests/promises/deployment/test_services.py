"""Real crawls on an old MinIO and behind PgBouncer, and with keys that may do too little."""

import json
from collections import Counter

import psycopg
import pytest

from tests.cluster import PASSWORD, SECRET
from tests.harness import wait_until
from tests.sites import hub, numbered, page, page_hits

pytestmark = pytest.mark.servers

READING = [("runs",), ("verify",), ("diff",), ("export", "site", "-O", "all.jsonl")]


def refusal(result):
    [line] = result.stderr.splitlines()
    assert result.code == 2
    assert SECRET not in line
    assert PASSWORD not in line
    return line


def crawl_twice(mannerly, serve, **keywords):
    pages = hub("a", numbered(8))
    site = serve(pages)
    for night in (1, 2):
        pages["/p1"] = page(f"night {night}")
        result = mannerly.crawl("site", url=site.url, **keywords)
        assert (result.code, len(result.rows)) == (0, 9)
        assert "Pausing" not in result.stderr
    return site


def test_a_store_that_demands_content_md5_is_crawled_into_and_erased_from(mannerly, serve, minio):
    store = {"STORE_URL": minio.new_prefix(), "env": minio.env()}
    crawl_twice(mannerly, serve, **store)

    def tops():
        return {key.partition("/")[0] for key in minio.keys_in(store["STORE_URL"])}

    assert tops() == {"items", "runs", "state-id", "state-stamp", "warc"}
    assert mannerly.run("forget", "127.0.0.1", "--yes", **store).code == 0
    assert tops() == {"runs", "state-id", "state-stamp"}


@pytest.mark.parametrize(
    ("actions", "changes", "told"),
    [
        ((), {"AWS_SECRET_ACCESS_KEY": "wrong"}, "check AWS_SECRET_ACCESS_KEY"),
        ((), {"AWS_ACCESS_KEY_ID": "wrong"}, "check AWS_ACCESS_KEY_ID"),
        (("ListBucket", "GetObject", "PutObject"), {}, "AccessDenied when asked to delete"),
        (("ListBucket", "GetObject", "DeleteObject"), {}, "AccessDenied when asked to write"),
        (("ListBucket", "PutObject", "DeleteObject"), {}, "AccessDenied when asked to read"),
    ],
)
def test_keys_that_cannot_do_a_crawls_work_are_refused_before_any_request(
    mannerly, serve, minio, actions, changes, told
):
    site, store_url = serve(hub("a")), minio.new_prefix()
    env = minio.env(*actions) | changes
    assert told in refusal(mannerly.crawl("site", url=site.url, STORE_URL=store_url, env=env))
    assert (site.log, minio.keys_in(store_url)) == ([], [])


def test_read_only_keys_read_even_after_a_kill_and_change_nothing(mannerly, serve, minio):
    store_url = minio.new_prefix()
    writing = {"STORE_URL": store_url, "env": minio.env()}
    reading = {"STORE_URL": store_url, "env": minio.env("ListBucket", "GetObject")}
    site = crawl_twice(mannerly, serve, **writing)
    assert "AccessDenied" in refusal(mannerly.run("forget", "127.0.0.1", "--yes", **reading))
    other = serve(hub("b", numbered(50)), "127.0.0.2")
    killed = mannerly.start("site", url=other.url, DOWNLOAD_DELAY=0.5, **writing)
    wait_until(lambda: len(page_hits(other)) > 6)
    killed.kill()
    for command in (("runs",), ("verify",), ("export", "site", "-O", "all.jsonl")):
        assert mannerly.run(*command, **reading).code == 0
    assert (mannerly.folder / "all.jsonl").read_text().count(site.url) >= 9
    resumed = mannerly.crawl("site", url=other.url, **writing)
    assert (resumed.code, len(resumed.rows)) == (0, 51)


def test_a_bucket_that_goes_in_mid_run_stops_the_run_at_once(mannerly, serve, minio):
    site, client = serve(hub("a", numbered(200))), minio.client()
    client.create_bucket(Bucket="doomed")
    keywords = {"STORE_URL": "s3://doomed", "env": minio.env()}
    process = mannerly.start("site", url=site.url, DOWNLOAD_DELAY=0.5, **keywords)
    wait_until(lambda: len(page_hits(site)) > 2)
    client.meta.events.register(
        "before-sign.s3.DeleteBucket",
        lambda request, **_: request.headers.add_header("x-minio-force-delete", "true"),
    )
    client.delete_bucket(Bucket="doomed")
    result = process.wait()
    assert result.code == 1
    assert "NoSuchBucket" in result.stderr
    assert "Traceback" not in result.stderr
    assert "NoSuchBucket" in refusal(mannerly.crawl("site", url=site.url, **keywords))


def test_every_command_works_behind_pgbouncer(mannerly, serve, postgres, pgbouncer):
    state_url = pgbouncer().before(postgres.new_database())
    site = crawl_twice(mannerly, serve, STATE_URL=state_url, WORKERS=2)
    diff = json.loads(mannerly.run("diff", "--json", STATE_URL=state_url).stdout)
    assert len(diff["changed"]) == 1
    reparse = ("reparse", "site", "-a", f"url={site.url}")
    for command in (*READING, reparse, ("forget", "127.0.0.1", "--yes")):
        assert mannerly.run(*command, STATE_URL=state_url).code == 0


def test_of_two_starts_behind_pgbouncer_one_crawls(mannerly, serve, postgres, pgbouncer):
    site, state_url = serve(hub("a", numbered(20))), pgbouncer().before(postgres.new_database())
    keywords = {"url": site.url, "STATE_URL": state_url, "DOWNLOAD_DELAY": 0.5}
    processes = [mannerly.start("site", **keywords) for _ in range(2)]
    winner, loser = sorted((each.wait() for each in processes), key=lambda result: result.code)
    assert winner.code == 0
    assert "already running" in refusal(loser)
    assert Counter(hit.path for hit in page_hits(site)) == Counter(["/", *numbered(20)])


@pytest.mark.parametrize(
    ("mode", "change", "told"),
    [
        ("statement", str, "statement pooling mode"),
        ("transaction", lambda url: url.replace(PASSWORD, "wrong"), "authentication failed"),
        ("transaction", lambda url: f"{url}_none", "does not exist"),
        ("transaction", lambda url: f"{url}?options=-cjit%3Don", "startup parameter"),
        ("transaction", lambda url: f"{url}?sslmode=require", "does not support SSL"),
    ],
)
def test_a_pooler_that_cannot_be_used_is_refused_in_one_line(
    mannerly, serve, postgres, pgbouncer, mode, change, told
):
    site, state_url = serve(hub("a")), change(pgbouncer(mode).before(postgres.new_database()))
    assert told in refusal(mannerly.crawl("site", url=site.url, STATE_URL=state_url))
    assert site.log == []


def test_a_database_user_who_may_not_write_can_read_but_not_crawl(mannerly, serve, postgres):
    state_url = postgres.new_database()
    site = crawl_twice(mannerly, serve, STATE_URL=state_url)
    asked, reader = len(site.log), state_url.replace("tester:", "reader:")
    with psycopg.connect(state_url, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'")
        admin.execute("GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader")
        for command in READING:
            assert mannerly.run(*command, STATE_URL=reader).code == 0
        admin.execute("GRANT INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO reader")
    assert "lacks DELETE" in refusal(mannerly.crawl("site", url=site.url, STATE_URL=reader))
    standby = f"{state_url}?options=-cdefault_transaction_read_only%3Don"
    assert "read-only" in refusal(mannerly.crawl("site", url=site.url, STATE_URL=standby))
    assert len(site.log) == asked
