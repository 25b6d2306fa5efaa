"""`backup` gives a whole copy that works as a DATA_DIR, whatever else is going on."""

import json
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests import killer
from tests.harness import wait_until
from tests.killer import Plan
from tests.promises.durability.test_damage import hooked, site, traces
from tests.sites import hub, numbered, slowly

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def crawled(serve, new_mannerly):
    hosts, mannerly = serve.hosts(one=site("quince"), other=site("medlar")), new_mannerly()
    assert mannerly.crawl("site", urls=hosts.urls).code == 0
    return SimpleNamespace(data=mannerly.data, hosts=hosts, one=hosts["one"])


@pytest.fixture
def copy(crawled, mannerly):
    shutil.copytree(crawled.data, mannerly.data)
    return mannerly


@pytest.mark.slow
def test_a_backup_is_owner_only_verifies_and_keeps_the_bans(copy, crawled, new_mannerly):
    restored = new_mannerly()
    copy.run("forget", "--url", f"{crawled.one.url}/p1", "--yes")
    (copy.data / "warc" / "notes.txt").touch()
    told = json.loads(copy.run("backup", restored.data, "--json").stdout)
    assert (told["runs"], told["damaged"], told["left_out"]) == (1, [], ["warc/notes.txt"])
    assert {path.stat().st_mode & 0o77 for path in (restored.data, *restored.data.rglob("*"))} == {
        0
    }
    assert "13 published items: all match" in restored.run("verify").stdout
    result = restored.crawl("site", urls=crawled.hosts.urls)
    assert (result.code, result.run["skipped"]) == (0, {"forgotten": 1})


@pytest.mark.parametrize(
    "where",
    [pytest.param("folder", marks=slow), pytest.param("cluster", marks=pytest.mark.servers)],
)
@pytest.mark.parametrize("spool", [1, None], ids=["always sealing", "one spool"])
def test_each_backup_of_a_running_crawl_resumes_to_the_whole_result(
    serve, mannerly, new_mannerly, request, where, spool
):
    keywords = request.getfixturevalue("cluster").keywords if where == "cluster" else {}
    paths = numbered(150)
    pages = {"a": slowly(hub("a", paths), 0.3), "b": hub("b", numbered(5))}
    hosts = serve.hosts(**pages)
    process = mannerly.start("site", urls=hosts.urls, SPOOL_MAX_BYTES=spool, **keywords)
    wait_until(lambda: hosts["a"].hits("/p8"))
    copies = [new_mannerly(), new_mannerly()]
    assert [mannerly.run("backup", each.data, **keywords).code for each in copies] == [0, 0]
    assert process.running
    pages["a"] |= hub("a", paths)
    assert process.wait().code == 0
    for each in copies:
        asked = len(hosts["a"].hits("/p1"))
        result = each.crawl("site", urls=hosts.urls)
        assert (result.code, len(result.rows), len(hosts["a"].hits("/p1"))) == (0, 157, asked)
        assert each.run("verify").code == 0


# Stops the backup when it has copied a file of one source, until a file named "go" appears.
PAUSE = """
import os, sys, time
opened = set()
def pause(event, args):
    if event == "open" and str(args[0]).endswith(".gz"):
        opened.add(os.path.basename(os.path.dirname(os.path.dirname(args[0]))))
    if len(opened) > 1 and not os.path.exists("go"):
        opened.clear()
        open("paused", "w").close()
        while not os.path.exists("go"):
            time.sleep(0.01)
sys.addaudithook(pause)
"""


@slow
def test_what_retention_erases_during_a_backup_is_not_in_it(copy, crawled, new_mannerly):
    restored = new_mannerly()
    process = copy.begin("backup", restored.data, env=hooked(copy, PAUSE))
    wait_until((copy.folder / "paused").exists)
    assert traces(restored.data, "quince") or traces(restored.data, "medlar")
    assert copy.crawl("site", url=crawled.hosts["other"].url, RETENTION_DAYS=1e-7).code == 0
    (copy.folder / "go").touch()
    assert process.wait().code == 0
    assert traces(restored.data, "quince") == []
    assert "7 published items: all match" in restored.run("verify").stdout


@slow
def test_a_forget_during_a_backup_leaves_both_whole(copy, crawled, new_mannerly):
    restored = new_mannerly()
    process = copy.begin("backup", restored.data, env=hooked(copy, PAUSE))
    wait_until((copy.folder / "paused").exists)
    forget = copy.begin("forget", crawled.one.address, "--yes")
    assert copy.run("verify").code == 0
    (copy.folder / "go").touch()
    assert (process.wait().code, forget.wait().code) == (0, 0)
    assert traces(copy.data, "quince") == []
    assert "14 published items: all match" in restored.run("verify").stdout


@slow
def test_a_killed_backup_is_refused_unless_it_is_whole(copy, crawled):
    env, target = hooked(copy, Path(killer.__file__).read_text("utf-8")), copy.folder / "copy"
    refused = 0
    while True:
        plan = Plan(spared=tuple(killer.steps_struck(copy.folder)))
        if copy.run("backup", target, env=env | plan.env).code != -signal.SIGKILL:
            break
        if target.exists() and any(target.iterdir()):
            result = copy.run("verify", DATA_DIR=target)
            refused += result.code == 2
            assert (
                "unfinished backup" in result.stderr or "14 published items: all" in result.stdout
            )
        shutil.rmtree(target, ignore_errors=True)
    assert refused > 5


@slow
def test_a_backup_of_a_damaged_folder_has_the_rest_and_says_so(copy, new_mannerly):
    restored = new_mannerly()
    (file := min(copy.data.glob("items/**/*.gz"))).unlink()
    result = copy.run("backup", restored.data)
    assert (result.code, file.name in result.stderr) == (3, True)
    assert len(restored.run("export", "site", "-O", "-:jsonl").stdout.splitlines()) == 7


@slow
@pytest.mark.parametrize("name", ["data", "data/in", "link/in", ".", "full", "full/a", "s3://b/c"])
def test_a_target_that_is_in_use_or_nested_is_refused(copy, name):
    (copy.folder / "link").symlink_to(copy.data)
    (copy.folder / "full").mkdir()
    (copy.folder / "full" / "a").touch()
    result = copy.run("backup", name)
    assert (result.code, result.stderr.count("\n")) == (2, 1)
    assert not list(copy.folder.rglob("UNFINISHED-BACKUP"))
