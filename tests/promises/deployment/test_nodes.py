"""One run on real scrapyd nodes that share PostgreSQL and S3."""

import json
import os
import signal
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.cluster import PASSWORD, SECRET, free_ports
from tests.harness import FAST, wait_until
from tests.scrapyd import bare_python, scrapyd
from tests.sites import TOLERANCE, chain, error, gaps, most_at_once, numbered, quiet_after

pytestmark = [pytest.mark.servers, pytest.mark.timeout(600)]

DELAY, WAIT, LEASE, PAGES = 4.0, 20, 20, 7


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, seaweed):
    folder = tmp_path_factory.mktemp("nodes")
    python, env = bare_python(folder / "env", ["cluster"]), seaweed.env | {"PGPASSWORD": PASSWORD}
    with ExitStack() as stack:
        started = [stack.enter_context(scrapyd(folder / name, python, env)) for name in "ab"]
        for node in started:
            node.deploy()
        yield started


def schedule(mannerly, nodes, cluster, urls, *options, **settings):
    (mannerly.folder / "urls.txt").write_text("\n".join(urls))
    command = ["schedule", "site", "-a", f"urls={mannerly.folder / 'urls.txt'}", "-O", "out.jsonl"]
    command += [f"--node={node.url}" for node in nodes]
    return mannerly.begin(
        *command, "--json", *options, feed="out.jsonl", **FAST | settings | cluster.keywords
    )


def workers(node):
    return [job["pid"] for job in node.get("listjobs")["running"]]


def test_three_workers_lose_nothing_and_break_no_pace_whatever_befalls_them(
    mannerly, serve, nodes, cluster
):
    names = [f"site-{number}.localhost" for number in range(200)]
    paths = ["/", *numbered(PAGES - 1)]
    pages = {name + path: html for name in names for path, html in chain(name, paths[1:]).items()}
    for name in names[::10]:
        pages[f"{name}/"] = [error(503, {"Retry-After": str(WAIT)}), pages[f"{name}/"]]
    server = serve(pages)
    port = server.url.rpartition(":")[2]
    settings = {"DOWNLOAD_DELAY": DELAY, "RANDOMIZE_DOWNLOAD_DELAY": False, "LEASE_SECONDS": LEASE}
    urls = [f"http://{name}:{port}/" for name in names]
    process = schedule(mannerly, [nodes[0], *nodes], cluster, urls, **settings)

    wait_until(lambda: len({hit.host for hit in server.log if hit.path == "/"}) == len(names), 200)
    time.sleep(DELAY)
    killed, frozen = workers(nodes[0])
    os.kill(killed, signal.SIGKILL)
    os.kill(frozen, signal.SIGSTOP)
    time.sleep(DELAY)
    cluster.postgres.stop()
    time.sleep(DELAY)
    cluster.postgres.start()
    [survivor] = nodes[1].folder.glob("logs/*/*/*.log")
    wait_until(lambda: survivor.read_text().count("has gone") >= 2, 200)
    os.kill(frozen, signal.SIGCONT)
    result = process.wait(400)

    run_result = json.loads(result.stdout)
    assert (result.code, run_result["status"], run_result["workers"]) == (0, "passed", 3)
    assert Counter(row["url"] for row in result.rows) == Counter(
        url[:-1] + path for url in urls for path in paths
    )
    for name in names:
        log = [hit for hit in server.log if hit.host == name]
        assert min(gaps(log)) >= DELAY - 10 * TOLERANCE
        assert most_at_once(log) == 1
        # Only what a lost worker had fetched since its last commit is asked for again.
        assert len(log) <= PAGES + 3 + (name in names[::10]) + 1
        if name in names[::10]:
            assert (
                quiet_after(next(hit for hit in log if hit.path == "/"), log)
                >= WAIT - 10 * TOLERANCE
            )
    assert mannerly.run("verify", **cluster.keywords).code == 0
    wait_until(lambda: not workers(nodes[0]) + workers(nodes[1]))
    assert "Verdict: passed" in survivor.read_text()
    logs = "".join(log.read_text() for node in nodes for log in node.folder.rglob("*.log"))
    assert "silent past LEASE_SECONDS" in logs
    assert PASSWORD not in logs
    assert SECRET not in logs


def test_ctrl_c_cancels_every_job_and_the_same_command_resumes(mannerly, serve, nodes, cluster):
    hosts = serve.hosts(**{name: chain(name, numbered(30)) for name in "abcd"})
    process = schedule(mannerly, nodes, cluster, hosts.urls, DOWNLOAD_DELAY=2)
    wait_until(lambda: all(server.hits("/p1") for server in hosts))
    process.signal(signal.SIGINT)
    assert process.wait().code == 4
    assert not workers(nodes[0]) + workers(nodes[1])
    result = schedule(mannerly, nodes, cluster, hosts.urls).wait()
    assert (result.code, len(result.rows)) == (0, 124)
    assert {number for server in hosts for number in Counter(server.paths).values()} == {1}


def test_a_job_that_no_node_can_start_is_told_in_one_line(mannerly, nodes, cluster):
    result = schedule(mannerly, nodes[:1], cluster, ["http://a.localhost/"], "-a", "folow=0").wait()
    assert result.code == 2
    assert "did you mean follow?" in result.stderr.splitlines()[-1]


@pytest.fixture
def idle_node(tmp_path):
    """Starts the same node each time. With a long `poll_interval`, its jobs stay pending."""
    [port], python = free_ports(1), bare_python(tmp_path / "env", ["cluster"])
    return lambda cluster, poll_interval: scrapyd(
        tmp_path / "node",
        python,
        env=cluster.seaweed.env | {"PGPASSWORD": PASSWORD},
        http_port=port,
        poll_interval=poll_interval,
    )


def pending(node):
    return node.get("listjobs")["pending"]


def test_a_pending_job_is_waited_for_while_its_node_freezes_and_restarts(
    mannerly, serve, idle_node, cluster
):
    site = serve(chain("a", numbered(3)))
    with idle_node(cluster, 3600) as node:
        node.deploy()
        process = schedule(mannerly, [node], cluster, [site.url])
        wait_until(lambda: pending(node))
        os.kill(node.pid, signal.SIGSTOP)
        time.sleep(8)
    time.sleep(3)
    assert process.running
    with idle_node(cluster, 0.1):
        result = process.wait()
    assert (result.code, len(result.rows)) == (0, 4)
    assert "does not answer" in result.stderr


def test_a_cancel_reaches_a_node_that_was_away(mannerly, idle_node, cluster):
    with idle_node(cluster, 3600) as node:
        node.deploy()
        process = schedule(mannerly, [node], cluster, ["http://a.localhost/"])
        wait_until(lambda: pending(node))
    process.signal(signal.SIGINT)
    time.sleep(2)
    with idle_node(cluster, 3600) as node:
        assert process.wait(50).code == 4
        assert pending(node) == []


def test_a_node_that_stays_away_is_named(mannerly, idle_node, cluster):
    with idle_node(cluster, 3600) as node:
        node.deploy()
        process = schedule(mannerly, [node], cluster, ["http://a.localhost/"], RETRY_MAX_ELAPSED=3)
        wait_until(lambda: pending(node))
    result = process.wait()
    assert result.code == 1
    assert f"node {node.url} has not answered" in result.stderr.splitlines()[-1]


def test_a_job_that_its_node_has_forgotten_may_still_turn_up(mannerly, serve, idle_node, cluster):
    site = serve(chain("a", numbered(3)))
    with idle_node(cluster, 0.1) as node:
        node.deploy()
        process = schedule(mannerly, [node], cluster, [site.url])
        wait_until(lambda: workers(node))
        [job] = workers(node)
        os.kill(job, signal.SIGSTOP)
        os.kill(node.pid, signal.SIGKILL)
        with idle_node(cluster, 0.1):
            time.sleep(3)
            os.kill(job, signal.SIGCONT)
            result = process.wait()
    assert (result.code, len(result.rows)) == (0, 4)
