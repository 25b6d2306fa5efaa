"""`runs` lists every run with what became of it. Its two nights serve `diff` and `explain` too."""

import argparse
import json
import shutil
import signal
from contextlib import closing, redirect_stdout
from functools import cache
from importlib import import_module
from io import StringIO
from types import SimpleNamespace

import pytest
from scrapy.settings import Settings
from sqlalchemy import insert, update

from crawler.base.errors import UserError
from crawler.conf.config import check
from crawler.store.db.database import Database
from crawler.store.db.schema import run_sources, runs
from crawler.store.queries.past_runs import find_run
from tests.harness import Mannerly, wait_until
from tests.sites import Sites, error, hub, numbered, page, page_hits, plain, redirect, slowly

SPIDER = """
    import scrapy
    from crawler import Key, Record
    from crawler.extract.documents import Document
    from crawler.frontier.visit import this_visit

    class Tool(Record, version=1):
        sku: Key[str]
        price: int

    class Shops(scrapy.Spider):
        name = "shops"

        async def start(self):
            for url in self.starts.split():
                yield scrapy.Request(url)

        def parse(self, response):
            if "/doc" in response.url:
                yield Document.of(this_visit().download.page, response.url)
            for tool in response.css("b"):
                sku, price = tool.attrib["id"], number(tool.attrib["title"])
                yield Tool.model_construct(sku=sku, price=price)
            for note in response.css("i::text").getall():
                yield {"note": note}
            yield from response.follow_all(css="a")

    def number(text):
        return int(text) if text.isdigit() else text
"""
ESCAPE = "\x1b[31m"


def tools(**prices):
    marks = "".join(f'<b id="{sku}" title="{price}">Tool</b>' for sku, price in prices.items())
    return page(f"Tools {' '.join(prices)}", extra=marks)


def notes(*texts):
    return page("Notes", extra="".join(f"<i>{text}</i>" for text in texts))


def linked(name, pages, unlinked=()):
    front = page(name, links=[path for path in pages if path not in unlinked])
    return {"/": front, "/robots.txt": plain("User-agent: *\nDisallow: /private\n"), **pages}


def steady_shop(night):
    """It passes on both nights, with no bad page."""
    both = {
        "/many": tools(**{f"same{n}": n for n in range(25)}),
        "/private": page("Private"),
        "/key?api_key=hunter2": tools(keyed=1),
        "/doc-long-name": page("Frost"),
    }
    if night == 1:
        pages = {
            "/saw": tools(saw=10),
            "/pair": tools(awl=1, axe=2),
            "/gone": tools(gone=3),
            "/moved": tools(moved=4),
            "/orphan": tools(orphan=5),
            "/here": tools(wanderer=6),
            "/notes": notes("kept", "dropped"),
            "/doc-edited": page("Thaw"),
        }
    else:
        pages = {
            "/saw": [error(429, {"Retry-After": "1"}), tools(saw=12)],
            "/pair": tools(awl=1, adze=7),
            "/gone": error(404),
            "/moved": redirect("/pair"),
            "/there": tools(wanderer=6),
            "/notes": notes("kept", f"new{ESCAPE}"),
            "/doc-edited": page("Thaw", text="The river rose. " * 20),
            "/doc": page("Frost"),
        }
    return linked("Steady", both | pages)


def shaky_shop(night):
    """It fails its gates on the second night."""
    pages = {f"/{sku}": tools(**{sku: 1}) for sku in ("down", "bad", "unreached", "held")}
    pages["/doc-a"] = pages["/doc-b"] = page("Hail")
    if night == 1:
        return linked("Shaky", pages)
    pages |= {"/down": error(500), "/bad": tools(bad="free"), "/held": tools(held=2)}
    pages |= {"/doc-a": error(404), "/doc-b": error(403)}
    return linked("Shaky", pages, unlinked=["/unreached"])


@cache
def two_nights(base):
    """The sites are shut when this returns."""
    (base / "nights").mkdir(exist_ok=True)
    steady, shaky, results = {}, {}, []
    with Sites() as serve, closing(Mannerly(base / "nights")) as mannerly:
        sites = serve.hosts(steady=steady, shaky=shaky)
        for night in (1, 2):
            for pages, shop in ((steady, steady_shop), (shaky, shaky_shop)):
                pages.clear()
                pages.update(shop(night))
            if night == 2:
                steady["/saw"].insert(0, None)  # the first night took the first turn
            mannerly.spider(SPIDER.replace("version=1", f"version={night}"))
            results.append(
                mannerly.crawl(
                    "shops",
                    starts=" ".join(sites.urls),
                    RETRY_TIMES=1,
                    env={"PYTHONDONTWRITEBYTECODE": "1"},
                )
            )
    assert [result.code for result in results] == [0, 3]
    return SimpleNamespace(
        data=mannerly.data,
        first=results[0],
        second=results[1],
        steady=sites.steady.url,
        shaky=sites.shaky.url,
    )


def command(data, name, *arguments):
    """What a command prints, run in this process. With --json, parsed."""
    settings = Settings()
    settings.setmodule("crawler.settings.project", "project")
    settings.set("DATA_DIR", str(data), "cmdline")
    made = import_module(f"crawler.commands.{name}").Command()
    made.settings, made.config = settings, check(settings)
    parser = argparse.ArgumentParser()
    made.add_options(parser)
    options, rest = parser.parse_known_args(arguments)
    with redirect_stdout(StringIO()) as printed:
        made.perform(rest, options)
    return json.loads(printed.getvalue()) if options.json else printed.getvalue()


def altered(nights, folder, *statements):
    """A copy of the data folder, with these changes to its state."""
    data = shutil.copytree(nights.data, folder / "data")
    with closing(Database(data / "state.sqlite")) as database, database.write() as db:
        for statement in statements:
            db.execute(statement)
    return data


def new_run(name, **values):
    row = {"job": "j", "spider": "other", "arguments": "{}", "mode": "crawl"} | values
    return insert(runs).values(name=name, started_at=1, active_at=1, **row)


@pytest.fixture
def nights(tmp_path_factory):
    return two_nights(tmp_path_factory.getbasetemp())


def test_the_history_agrees_with_each_runs_account_oldest_first(nights):
    listed = command(nights.data, "runs", "--json")
    assert [run["id"] for run in listed] == [nights.first.run_id, nights.second.run_id]
    for run, result in zip(listed, (nights.first, nights.second), strict=True):
        for name in ("run", "spider", "status", "items", "items_held", "pages", "elapsed"):
            assert run[name] == result.run[name]


def test_a_change_of_schema_is_dated_under_the_run_that_brought_it(nights):
    lines = command(nights.data, "runs", "shops").splitlines()
    assert lines[2].split()[:2] == [nights.second.run_id, "failed"]
    day = nights.second.run["versions"][-1]["since"][:10]
    assert f"  {day} Tool/2: the schema version went from 1 to 2" in lines[3:]


def test_a_run_whose_account_is_damaged_is_counted_from_the_store(nights, tmp_path):
    data = altered(nights, tmp_path)
    (data / "runs" / nights.second.run_id / "run.json").write_text("[")
    run = command(data, "runs", "--json")[-1]
    for name in ("status", "items", "items_held", "items_invalid", "pages"):
        assert run[name] == nights.second.run[name]


def test_killed_abandoned_and_accepted_runs_say_so_and_probes_are_left_out(nights, tmp_path):
    data = altered(
        nights,
        tmp_path,
        update(run_sources).where(~run_sources.c.passed).values(accepted=True),
        new_run("3", status="abandoned"),
        new_run("4"),
        new_run("5", mode="probe"),
    )
    statuses = [run["status"] for run in command(data, "runs", "--json")]
    assert statuses == ["passed", "accepted", "abandoned", "killed"]
    assert len(command(data, "runs", "other", "--json")) == 2


def test_a_spider_with_no_run_is_an_error_that_names_those_with_one(nights):
    with pytest.raises(UserError, match="these have: shops"):
        command(nights.data, "runs", "shop")


def test_a_run_is_found_by_its_id_a_unique_prefix_or_last_but_never_a_probe(nights, tmp_path):
    data = altered(nights, tmp_path, new_run("9-probe", mode="probe"))
    first, second = nights.first.run_id, nights.second.run_id
    with closing(Database(data / "state.sqlite")) as database, database.read() as db:
        found = [find_run(db, text).name for text in (first, first[:-3], "last")]
        assert found == [first, first, second]
        for text, why in (("2", "several"), ("9-probe", "no run"), ("%", "no run"), ("", "no run")):
            with pytest.raises(UserError, match=why):
                find_run(db, text)


@pytest.mark.slow
def test_a_run_is_running_then_interrupted_and_once_resumed_can_be_killed(serve, mannerly):
    site = serve(slowly(hub("Slow", numbered(300)), 0.1))

    def status():
        [run] = command(mannerly.data, "runs", "--json")
        return run["status"]

    crawl = mannerly.start("site", url=site.url)
    wait_until(lambda: len(page_hits(site)) > 3)
    assert status() == "running"
    crawl.signal(signal.SIGINT)
    crawl.wait()
    assert status() == "interrupted"
    crawl, before = mannerly.start("site", url=site.url), len(page_hits(site))
    wait_until(lambda: len(page_hits(site)) > before + 25)
    assert status() == "running"
    crawl.kill()
    assert status() == "killed"


@pytest.mark.slow
def test_the_real_commands_exit_0_and_make_no_request(serve, mannerly):
    site = serve(hub("Quiet", ["/a"]))
    for _ in range(2):
        mannerly.crawl("site", url=site.url)
    requests = len(site.log)
    for arguments in (["runs"], ["diff"], ["explain", f"{site.url}/never"]):
        result = mannerly.run(*arguments, "--json")
        assert result.code == 0
        assert json.loads(result.stdout)
    wrong = mannerly.run("diff", "1", "2")
    assert (wrong.code, len(wrong.output.splitlines())) == (2, 1)
    assert len(site.log) == requests
