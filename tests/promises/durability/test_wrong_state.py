"""A folder whose state does not know its files is refused, and a user's files are left alone."""

import json
import shutil
import signal
from types import SimpleNamespace

import pytest

from tests.harness import wait_until
from tests.sites import hub, numbered, slowly

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def history(serve, new_mannerly):
    """Two crawls and a `forget`, with the state as it was before each of the last two."""
    server, mannerly, other = serve(hub("Kept", numbered(3))), new_mannerly(), new_mannerly()
    state, states = mannerly.data / "state.sqlite", {"emptied": b""}
    mannerly.crawl("site", url=server.url)
    states["before a crawl"] = state.read_bytes()
    mannerly.crawl("site", url=server.url)
    states["before a forget"] = state.read_bytes()
    assert mannerly.run("forget", "--url", f"{server.url}/p1", "--yes").code == 0
    other.crawl("site", url=server.url)
    states["another folder's"] = (other.data / "state.sqlite").read_bytes()
    return SimpleNamespace(data=mannerly.data, server=server, states=states)


@pytest.fixture
def copy(history, mannerly):
    shutil.copytree(history.data, mannerly.data)
    return mannerly


def contents(data):
    return {path: path.is_file() and path.read_bytes() for path in data.rglob("*")}


def assert_refused(result):
    assert (result.code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "put back" in result.stderr


@slow
@pytest.mark.parametrize("bare", [False, True], ids=["whole", "without stamp and reports"])
@pytest.mark.parametrize(
    "how", ["emptied", "before a crawl", "before a forget", "another folder's"]
)
def test_a_wrong_state_is_refused_with_nothing_fetched_or_changed(copy, history, how, bare):
    (copy.data / "state.sqlite").write_bytes(history.states[how])
    if bare:
        (copy.data / "state-stamp").unlink()
        shutil.rmtree(copy.data / "runs")
    before, asked = contents(copy.data), len(history.server.log)
    assert_refused(copy.crawl("site", url=history.server.url))
    assert_refused(copy.run("forget", "--url", f"{history.server.url}/p2", "--yes"))
    assert (contents(copy.data), len(history.server.log)) == (before, asked)


@slow
def test_every_command_refuses_a_folder_whose_state_is_deleted(copy, history):
    (copy.data / "state.sqlite").unlink()
    url, before, asked = history.server.url, contents(copy.data), len(history.server.log)
    for command in (
        f"crawl site -a url={url}",
        f"reparse site -a url={url}",
        f"fetch {url}",
        f"shell {url} -c 1",
        f"parse {url} --spider site -a url={url}",
        f"doctor {url}",
        f"explain {url}",
        f"fixture site {url}",
        "export site -O x.jsonl",
        "graph links -O x.jsonl",
        "forget --list",
        "accept last",
        "backup copy",
        *("runs", "diff", "report", "verify"),
    ):
        assert_refused(copy.run(*command.split()))
    assert "1 problem" in copy.run("doctor").stdout
    assert (contents(copy.data), len(history.server.log)) == (before, asked)


@pytest.mark.slow
def test_a_banned_url_is_not_fetched_once_the_state_is_deleted(serve, mannerly):
    server = serve(hub("Banned"))
    mannerly.crawl("site", url=server.url)
    mannerly.run("forget", server.url, "--yes")
    shutil.rmtree(mannerly.data / "runs")
    (mannerly.data / "state.sqlite").unlink()
    asked = len(server.log)
    assert_refused(mannerly.crawl("site", url=server.url))
    assert (len(server.log), (mannerly.data / "state.sqlite").exists()) == (asked, False)


@slow
def test_a_state_from_before_a_ban_is_refused_though_no_file_has_changed(copy):
    older = (state := copy.data / "state.sqlite").read_bytes()
    copy.run("forget", "never-crawled.test", "--yes")
    state.write_bytes(older)
    assert_refused(copy.run("runs"))


@slow
def test_a_state_from_the_middle_of_a_run_is_refused(serve, mannerly):
    server = serve(slowly(hub("Long", numbered(30)), 0.1))
    process = mannerly.start("site", url=server.url)
    wait_until(lambda: server.hits("/p5"))
    process.signal(signal.SIGINT)
    assert process.wait().code == 4
    older = (state := mannerly.data / "state.sqlite").read_bytes()
    assert mannerly.crawl("site", url=server.url).code == 0
    state.write_bytes(older)
    assert_refused(mannerly.run("runs"))


@slow
@pytest.mark.parametrize("stamped", [True, False])
def test_a_users_files_lock_nobody_out_and_forget_names_and_keeps_them(copy, history, stamped):
    warc = min(copy.data.glob("warc/*/*/*.gz"))
    names = (f"copy of {warc.name}", ".DS_Store", f"{warc.name.partition('.')[0]}.99.warc.gz")
    under_source = [*map(warc.with_name, names), warc.parents[1] / warc.name]
    run = min(copy.data.glob("runs/*"))
    others = [run / "notes.part", run.with_name("notes"), copy.data / "spool" / "erasure.my.part"]
    for file in under_source + others:
        shutil.copy(warc, file)
    if not stamped:
        (copy.data / "state-stamp").unlink()
    assert copy.crawl("site", url=history.server.url, RETENTION_DAYS=1e-7).code == 0
    told = json.loads(copy.run("forget", history.server.url, "--yes", "--json").stdout)
    assert told["unknown_files"] == sorted(map(str, under_source))
    assert all(file.exists() for file in under_source + others)


@pytest.mark.servers
@pytest.mark.parametrize("bucket", [True, False])
def test_an_emptied_postgresql_is_refused_and_gets_no_tables(serve, mannerly, cluster, bucket):
    import psycopg

    server, keywords = serve(hub("a")), cluster.keywords | ({} if bucket else {"STORE_URL": None})
    assert mannerly.crawl("site", url=server.url, **keywords).code == 0
    assert "The state database is sound" in mannerly.run("doctor", **keywords).stdout
    with psycopg.connect(cluster.state_url, autocommit=True) as db:
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        assert_refused(mannerly.crawl("site", url=server.url, **keywords))
        assert not db.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'public'").fetchall()
