"""The code blocks of the README and docs/ work as they are written.

A page's blocks run in order in one folder, with servers on loopback in place of the example hosts.
"""

import csv
import html
import json
import os
import re
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from crawler.demo.shop import PRODUCTS
from crawler.demo.site import PracticeSite
from crawler.redaction.redact import without_password
from tests.cluster import PASSWORD, free_ports
from tests.harness import BIN, TIMEOUT, Mannerly, Process, _environment, wait_until
from tests.manual import PAGES, Command
from tests.promises.deployment.test_cluster import dask  # noqa: F401 (a fixture)
from tests.scrapyd import Job, scrapyd
from tests.shops import product, usual_price
from tests.sites import Pages, page, prose
from tests.warcs import exchange, write

NEEDS_SERVERS = {
    "spiders": ("Rendering",),
    "deploying": ("scrapyd", "Many machines", "Offline passes"),
}
# Their output is held against what the commands print.
GUIDES = ("prices", "corpus", "scrapy")
# Run ids, dates and durations. And a page's exchanges: a sitemap is spot-checked at random.
VARYING = re.compile(
    r"\d{8}T\d{9}Z-\w{4}|\d{4}-\d\d-\d\d \d\d:\d\d|(?<=after )[\d.]+ s"
    r"|\b[12](?= archived exchange)|(?<=archived exchange)s"
)
QUICKLY = "-s AUTOTHROTTLE_ENABLED=0 -s DOWNLOAD_DELAY=0 -s RETRY_BACKOFF_BASE=0.01"
OFFLINE = dict.fromkeys(("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"), "1")
SITES = {
    "shop.localhost/": page("Shop", ["/p1"]),
    "shop.localhost/p1": page("Shop /p1"),
    "blog.localhost/": page("Blog"),
    "docs.localhost/guide/": page("Guide", ["/guide/more"]),
    "docs.localhost/guide/more": page("More"),
    "tools.localhost/": page("Tools", ["/t1"]),
    "tools.localhost/t1": product(1, usual_price(1)),
    "app.localhost/": (
        '<!doctype html><html lang="en"><title>The app</title><div id="root"></div>'
        f'<script>root.innerHTML = "<main><p>{prose("Drawn")}</p></main>"</script>'
    ),
}


class Reader:
    """Does what a page says. `said` has the last result of each command, by its name."""

    def __init__(self, mannerly, serve):
        self.mannerly, self.folder, self.said = mannerly, mannerly.folder, {}
        self.answering, self.pages = threading.Event(), Pages(dict(SITES))
        self.answering.set()
        self.site = serve(lambda hit: self.answering.wait(TIMEOUT) and self.pages(hit))
        [self.practice_port] = free_ports(1)
        self.stand_ins = {
            r"\b8047\b": str(self.practice_port),
            r"--serve$": f"--serve {self.practice_port}",
            r"https://(\w+)\.example/": rf"http://\1.localhost:{self.site.port}/",
            # The sites' server also answers as a proxy.
            r"\w+\.example:(3128|8080)": f"127.0.0.1:{self.site.port}",
            r"\.example\b": ".localhost",
        }
        self.env = _environment() | OFFLINE | {"HOME": str(self.folder), "PYTHONUTF8": "1"}
        self.env["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        self.before = lambda block: None
        self.after = lambda command, result: None
        self.printed, self.expected_warning = "", ""
        for name in ("sites.txt", "seeds.txt"):
            self._write(name, "https://shop.example/\nhttps://blog.example/\n")

    def follow(self, name, *, servers=False):
        blocks = blocks_of(name, servers)
        for place, block in enumerate(blocks):
            self.before(block)
            if block.language == "sh":
                self.printed = ""
                self._run_all([command for command in block.commands if not command.kind])
            elif block.language == "python" and not block.file:
                self._run_python(block.code, blocks[place + 1 : place + 2])
            elif block.file and any(later.commands for later in blocks[place:]):
                self._write(block.file, block.code, "a" if block.is_appended else "w")
            elif name in GUIDES and block.language == "text" and blocks[place - 1].commands:
                self._check_output(block.code)

    def _check_output(self, shown):
        """The lines were printed in that order, among others. One that ends in "..." is cut."""
        printed = iter(VARYING.sub("", self.printed).splitlines())
        for line in filter(None, VARYING.sub("", self._local(shown)).splitlines()):
            form = re.escape(line.removesuffix("...")) + ".*" * line.endswith("...")
            assert any(re.fullmatch(form, each) for each in printed), f"{line}\n{self.printed}"

    def _run_all(self, commands):
        for command, following in zip(commands, [*commands[1:], Command("")], strict=False):
            if "--serve" in command.words:
                output, site = self.mannerly.output_file("out"), self._start(command)
                wait_for(site, lambda output=output: "is at http" in output.read_text())
            elif "--join" in following.words:
                # The run is kept from ending until it has been joined.
                self.answering.clear()
                first = self._start(command)
                wait_for(first, lambda: self.site.log and self._workers() == 2)
            elif "--join" in command.words:
                second = self._start(command)
                wait_for(second, lambda: self._workers() == 3)
                self.answering.set()
                self._finish(command, second)
                self._finish(command, first)
            else:
                self._finish(command, self._start(command))

    def _workers(self):
        with closing(sqlite3.connect(self.mannerly.data / "state.sqlite")) as db:
            return db.execute("SELECT max(workers) FROM runs").fetchone()[0]

    def _start(self, command):
        return self._launch("bash", "-c", self._local(command.line))

    def _launch(self, *words):
        self.mannerly._processes.append(process := Process(self.mannerly, words, self.env, None))
        return process

    def _finish(self, command, process):
        result = process.wait()
        assert result.code == command.exit_code, command.line
        log = result.stderr.replace(self.expected_warning, "")
        assert not re.search("WARNING|ERROR|Traceback", log), command.line
        self.printed += result.output
        program, *arguments = command.words
        self.said[arguments[0] if program == "mannerly" else program] = result
        self.after(command, result)

    def _run_python(self, code, following):
        self.said["python"] = result = self._launch(sys.executable, "-c", code).wait()
        assert result.code == 0, code
        assert all(result.stdout == shown.code for shown in following if shown.language == "text")

    def _write(self, name, text, mode="w"):
        with (self.folder / name).open(mode, encoding="utf-8") as file:
            file.write(self._local(text))

    def _local(self, text):
        for example, stand_in in self.stand_ins.items():
            text = re.sub(example, stand_in, text)
        for host in re.findall(r"(?:https?|tcp|postgresql)://(?:[^/@\s]+@)?([\w.-]+)", text):
            assert re.fullmatch(r"127\.0\.0\.1|\w+\.localhost", host), f"no stand-in for {host}"
        return text


class EditedSite(PracticeSite):
    """The practice site, as it is on a guide's later nights."""

    def edit(self, pattern, replacement):
        self._pages = {path: re.sub(pattern, replacement, was) for path, was in self._pages.items()}

    def remove(self, path):
        del self._pages[path]


def wait_for(process, condition):
    wait_until(lambda: condition() or not process.running)


def blocks_of(name, servers):
    sections = NEEDS_SERVERS.get(name, ())
    return [block for block in PAGES[name].blocks if (block.section in sections) == servers]


@pytest.fixture
def reader(tmp_path, serve):
    # `pack` names the project after its folder.
    (folder := tmp_path / "prices").mkdir()
    with closing(Mannerly(folder)) as mannerly:
        yield Reader(mannerly, serve)


@pytest.fixture
def practice(reader, serve):
    """A practice site for the reader that a test can edit, and that is crawled without waits."""
    site = EditedSite()
    reader.stand_ins[r"\b8047\b"] = str(serve(site).port)
    reader.stand_ins[r"^(mannerly|scrapy) (crawl|learn) [^#]*"] = rf"\g<0> {QUICKLY} "
    return site


def rows(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def check_readme(reader):
    assert "3 fixtures, 0 failed" in reader.said["check"].stdout
    assert len(rows(reader.folder / "pages.jsonl")) == 2


def check_spiders(reader):
    said = reader.said
    assert said["shell"].stdout.strip() == "TD-104"
    assert "89.99" in said["parse"].stdout
    assert "2 fixtures, 0 failed" in said["check"].stdout
    assert "2 passed" in said["pytest"].stdout
    with (reader.folder / "shop.csv").open(encoding="utf-8-sig") as file:
        prices = {row["sku"]: row["price.amount"] for row in csv.DictReader(file)}
    assert prices == {product.sku: product.price for product in PRODUCTS}


def check_politeness(reader):
    assert reader.site.paths[:2] == ["/robots.txt", "/"]


def check_policy(reader):
    assert len(rows(reader.folder / "pages.jsonl")) == 3
    assert "weight" in reader.said["explain"].stdout.lower()
    assert "blog.localhost" in (reader.folder / "domains.csv").read_text("utf-8")


def check_deploying(reader):
    shared = min(reader.mannerly.data.glob("runs/*/run.json"))
    assert json.loads(shared.read_bytes())["workers"] == 3
    assert any("Proxy-Authorization" in hit.headers for hit in reader.site.log)


def check_signing(reader):
    assert "Requests are signed for" in reader.said["doctor"].stdout
    assert all("Signature" in hit.headers for hit in reader.site.log)
    assert len(json.loads((reader.folder / "directory.json").read_bytes())["keys"]) == 2


# What a page's commands must have done, besides exiting as it says.
CHECKS = {
    "README": check_readme,
    "spiders": check_spiders,
    "politeness": check_politeness,
    "signing": check_signing,
    "policy": check_policy,
    "deploying": check_deploying,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(PAGES.keys() - {"archive", *GUIDES}))
def test_a_page_works_as_it_is_written(name, reader):
    # Other pages take it for granted that the contact is set, as these two tell their reader to.
    if name not in ("README", "spiders"):
        reader.stand_ins[r"^mannerly (crawl|doctor)\b"] = r"\g<0> -s CONTACT_URL=mailto:a@b.test"
    reader.follow(name)
    if name in CHECKS:
        CHECKS[name](reader)


@pytest.mark.slow
def test_a_shop_becomes_a_nightly_watch_that_outlasts_a_redesign(reader, practice):
    nights = [
        {r"24\.00": "19.00"},
        {r"3\.20": "32.00"},
        {r"32\.00": "3.20", "<script.*?</script>": ""},
    ]

    def before(block):
        if block.code.startswith("mannerly crawl") and block.section in (
            "See what changed",
            "When a night fails",
        ):
            for edit in nights.pop(0).items():
                practice.edit(*edit)

    reader.before, reader.expected_warning = before, "WARNING: invalid"
    reader.stand_ins = {r"https://hooks\.example": reader.site.url} | reader.stand_ins
    reader.pages.pages["/services/KEY"] = "ok"
    reader.follow("prices")
    alerts = [json.loads(hit.body) for hit in reader.site.hits("/services/KEY")]
    events = [alert["event"] for alert in alerts]
    assert events == ["data_changed", "records_held", "run_ended", "data_changed"]
    [shown] = [b.code for b in PAGES["prices"].blocks if re.match(r"Watering .*\n  price", b.code)]
    assert reader._local(shown).strip() in html.unescape(alerts[0]["text"])
    with closing(sqlite3.connect(reader.folder / "prices.sqlite")) as db:
        prices = dict(db.execute("SELECT sku, price_amount FROM products"))
    assert prices == {product.sku: product.price for product in PRODUCTS} | {"TD-102": "19.00"}


@pytest.mark.slow
def test_a_site_becomes_a_corpus_and_an_index_that_follows_it(reader, practice):
    def before(block):
        if block.code.startswith("import json"):
            assert "num_rows: 26" in reader.said["python"].stdout

    reader.before, reader.expected_warning = before, "WARNING: challenge"
    reader.follow("corpus")
    practice.edit("<h1>About this site</h1>", r"\g<0><h2>Quinces</h2>")
    practice.remove("/shop/?page=2")
    [nightly] = [block for block in PAGES["corpus"].blocks if "python index.py" in block.code]
    reader._run_all(nightly.commands)
    with closing(sqlite3.connect(reader.folder / "index.sqlite")) as db:
        titles = [title for [title] in db.execute("SELECT title FROM pages")]
        [[text]] = db.execute("SELECT text FROM pages WHERE pages MATCH 'quinces'")
    assert len(titles) == 24
    assert not {"Cold frame", "The shop, page 2"} & set(titles)
    assert "## Quinces" in text


@pytest.mark.slow
def test_a_scrapy_project_is_hardened_by_one_line(reader, practice):
    reader.follow("scrapy")
    prices = {row["name"]: row["price"] for row in rows(reader.folder / "shop.jsonl")}
    assert prices == {product.name: f"£{product.price}" for product in PRODUCTS}
    assert reader.said["python"].stdout.endswith("passed 6\n")


@pytest.mark.slow
def test_a_warc_file_is_imported_and_a_lost_state_is_made_good(reader):
    guide = reader._local("https://docs.example/guide/")
    records = [*exchange(guide, page("Guide", ["more"])), *exchange(f"{guide}more", page("More"))]
    write(reader.folder / "guide.warc.gz", records)
    reader.follow("archive")
    assert len(rows(reader.folder / "pages.jsonl")) == 2
    assert "Checked 2 published items" in reader.said["verify"].stdout
    assert reader.site.log == []


@pytest.mark.servers
def test_the_rendering_section_works_as_it_is_written(reader):
    (reader.folder / "mannerly.toml").write_text('CONTACT_URL = "mailto:a@b.test"')
    reader.follow("spiders", servers=True)
    assert [row["text"] for row in rows(reader.folder / "pages.jsonl")] == [prose("Drawn")]


@pytest.mark.servers
def test_the_sections_on_scrapyd_and_many_machines_work_as_they_are_written(
    reader,
    cluster,
    dask,  # noqa: F811
    tmp_path,
):
    secrets = cluster.seaweed.env | {"PGPASSWORD": PASSWORD}
    reader.env |= secrets
    with scrapyd(tmp_path / "node", env=secrets) as node:

        def after(command, result):
            if command.words[0] in ("curl", "scrapyd-deploy"):
                assert json.loads(result.stdout)["status"] == "ok"
            if "schedule.json" in command.line:
                job = Job(node, "prices", "site", json.loads(result.stdout)["jobid"])
                assert job.wait().verdict.startswith("passed")
                # That job's crawl is the one to be moved.
                reader.mannerly.data.symlink_to(node.folder / "data")

        reader.after = after
        reader.stand_ins = {
            r"(localhost|\w+\.example):6800": node.url.removeprefix("http://"),
            r'postgresql://[^"]+': without_password(cluster.state_url),
            r's3://[^"]+': cluster.store_url,
            r"https://s3\.example": cluster.seaweed.endpoint,
            r"tcp://dask\.example:8786": dask,
        } | reader.stand_ins
        reader.follow("deploying", servers=True)
    assert "Copied 1 run" in reader.said["move"].stdout
    assert len(rows(reader.folder / "pages.jsonl")) == 2
    assert "Wrote 2 items" in reader.said["export"].output
