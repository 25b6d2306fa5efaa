"""A spider finds its requests, cookies and state after a kill as it left them."""

import gzip
import json
import stat
from types import SimpleNamespace

import pytest

from tests.ordeal import KILLED
from tests.sites import Reply, hub, numbered, page

COOKIE, STATE = "c00kie-f6b1d2e97a", "st4te-90ac37be15"

LUGGAGE = """
    import dataclasses, datetime, decimal, os, pydantic, scrapy

    ODD = "nul \\0 and lone \\ud800"

    class Loose(scrapy.Item):
        name = scrapy.Field()

    @dataclasses.dataclass
    class Plain:
        price: decimal.Decimal

    class Strict(pydantic.BaseModel):
        day: datetime.date

    def luggage():
        return {
            "items": [Loose(name="a"), Plain(decimal.Decimal("1.10")), Strict(day="2024-02-29")],
            "moment": datetime.datetime(2024, 2, 29, 12, 30, tzinfo=datetime.UTC),
            "set": {7},
            "tuple": (1, b"\\xff", None),
            "numbered": {1: "one", "$": "dollar"},
            "odd": ODD,
        }

    class Luggage(scrapy.Spider):
        name = "luggage"

        async def start(self):
            yield {"name": "from start"}
            for _ in range(2):
                yield scrapy.Request(self.url + "/twice", self.twice, dont_filter=True)
            yield scrapy.Request(self.url + "/", dont_filter=True)

        def twice(self, response):
            yield {"name": "twice"}

        def parse(self, response):
            self.state.update(secret=os.environ["SECRET"], luggage=luggage())
            yield {"name": "odd", "text": ODD, ODD: [ODD]}
            yield response.follow("/fatal", self.fatal, priority=9)
            yield response.follow("/kwargs", self.kwargs, cb_kwargs=luggage())
            yield response.follow("/meta", self.meta, meta={"luggage": luggage()})
            yield response.follow("/missing", self.twice, errback=self.missed)
            for body in (b"\\x00\\xff one", b"two"):
                yield response.follow(
                    "/post", self.posted, method="POST", body=body, headers={"X-Mine": "kept"}
                )
            yield scrapy.http.JsonRequest(self.url + "/json", self.posted, data={"page": 2})

        def fatal(self, response):
            if "DIE" in os.environ:
                os.kill(os.getpid(), 9)
            same = self.state == {"secret": os.environ["SECRET"], "luggage": luggage()}
            yield {"name": "state", "same": same}

        def kwargs(self, response, **given):
            yield {"name": "kwargs", "same": repr(given) == repr(luggage())}

        def meta(self, response):
            yield {"name": "meta", "same": repr(response.meta["luggage"]) == repr(luggage())}

        def missed(self, failure):
            yield {"name": "errback"}

        def posted(self, response):
            yield {"name": f"{type(response.request).__name__} {response.request.body.hex()}"}
"""


def files_holding(text, folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return [
        file
        for file in files
        if text.encode() in (gzip.decompress if file.suffix == ".gz" else bytes)(file.read_bytes())
    ]


class TestARunKilledWithRequestsWaiting:
    @pytest.fixture(scope="class")
    @classmethod
    def run(cls, serve, new_mannerly):
        pages = hub("Luggage", ["/twice", "/fatal", "/kwargs", "/meta", "/post", "/json"])
        login = Reply(page("Login"), headers={"Set-Cookie": f"visit={COOKIE}; Path=/"})
        server = serve(pages | {"/": login})
        mannerly = new_mannerly()
        mannerly.spider(LUGGAGE)
        env = {"SECRET": STATE}
        # The delay keeps the other requests waiting until the fatal one has been read.
        killed = mannerly.crawl(
            "luggage", url=server.url, env=env | {"DIE": ""}, DOWNLOAD_DELAY=0.3
        )
        assert killed.code == KILLED
        modes = {
            secret: {stat.S_IMODE(f.stat().st_mode) for f in files_holding(secret, mannerly.data)}
            for secret in (COOKIE, STATE)
        }
        asked = len(server.log)
        result = mannerly.crawl("luggage", url=server.url, env=env)
        return SimpleNamespace(
            result=result,
            rows={row["name"]: row for row in result.rows},
            server=server,
            later=server.log[asked:],
            modes=modes,
            folder=mannerly.folder,
        )

    def test_every_request_has_its_outcome(self, run):
        assert run.result.code == 0
        assert sum(run.result.pages.values()) == 10
        assert run.result.pages["gone"] == 1

    def test_what_start_gave_before_is_dropped_even_with_dont_filter(self, run):
        assert (len(run.server.hits("/")), len(run.server.hits("/twice"))) == (1, 2)
        for rows in (run.result.rows, run.result.items):
            assert [row["name"] for row in rows].count("from start") == 1

    @pytest.mark.parametrize("carrier", ["kwargs", "meta", "state"])
    def test_values_come_back_with_their_types(self, run, carrier):
        assert run.rows[carrier]["same"]

    def test_an_errback_is_still_called(self, run):
        assert "errback" in run.rows

    def test_a_post_keeps_its_body_its_headers_and_its_class(self, run):
        posts = [hit for hit in run.later if hit.method == "POST"]
        assert {hit.body: hit.headers["X-Mine"] for hit in posts} == {
            b"\x00\xff one": "kept",
            b"two": "kept",
            b'{"page": 2}': None,
        }
        assert f"JsonRequest {json.dumps({'page': 2}).encode().hex()}" in run.rows

    def test_a_nul_and_a_lone_surrogate_cost_no_item(self, run):
        assert run.rows["odd"]["text"].startswith("nul \0 and lone ")
        assert len(run.result.items) == len(run.result.rows)

    def test_cookies_are_still_sent(self, run):
        assert {hit.headers["Cookie"] for hit in run.later} == {f"visit={COOKIE}"}

    def test_only_the_owner_can_read_cookies_and_state_meanwhile(self, run):
        assert run.modes == {COOKIE: {0o600}, STATE: {0o600}}
        assert stat.S_IMODE((run.result.data / "state.sqlite").stat().st_mode) == 0o600

    @pytest.mark.parametrize("secret", [COOKIE, STATE], ids=["cookie", "state"])
    def test_no_file_holds_them_once_the_run_has_ended(self, run, secret):
        assert files_holding(secret, run.folder) == []


DEADLY = """
    import os, scrapy

    class Deadly(scrapy.Spider):
        name = "deadly"

        async def start(self):
            yield scrapy.Request(self.url + "/")

        def parse(self, response):
            path = response.url.removeprefix(self.url)
            if path == os.environ.get("DIE_AT"):
                os.kill(os.getpid(), 9)
            yield {"path": path}
            unstorable = self.callbacks == "lambdas"
            callback = (lambda response: self.parse(response)) if unstorable else self.parse
            yield from response.follow_all(css="nav a", callback=callback)
"""


@pytest.mark.slow
def test_the_parent_of_requests_that_could_not_be_stored_is_redone(serve, mannerly):
    pages = hub("Lambdas", numbered(3)) | {
        "/p2": page("Branch", links=["/leaf1", "/leaf2"]),
        "/leaf1": page("Leaf 1"),
        "/leaf2": page("Leaf 2"),
    }
    server = serve(pages)
    mannerly.spider(DEADLY)
    job = {"url": server.url, "callbacks": "lambdas"}
    for path in ("/p2", "/leaf2"):
        assert mannerly.crawl("deadly", env={"DIE_AT": path}, **job).code == KILLED
    result = mannerly.crawl("deadly", **job)
    assert (result.code, result.pages) == (0, {"ok": len(pages)})
    for rows in (result.rows, result.items):
        assert sorted(row["path"] for row in rows) == sorted(pages)
    assert len(server.hits("/")) == 3


@pytest.mark.parametrize("callbacks", [pytest.param("methods", marks=pytest.mark.slow), "lambdas"])
@pytest.mark.slow
def test_a_page_that_keeps_killing_the_process_fails_alone(serve, mannerly, callbacks):
    pages = hub("Deadly", numbered(12))
    server = serve(pages)
    mannerly.spider(DEADLY)
    job = {"url": server.url, "callbacks": callbacks, "CONCURRENT_REQUESTS_PER_DOMAIN": 4}
    results = [mannerly.crawl("deadly", env={"DIE_AT": "/p6"}, **job) for _ in range(4)]
    assert [result.code for result in results] == [KILLED, KILLED, KILLED, 0]
    assert results[-1].pages == {"ok": 12, "failed": 1}
    assert sorted(row["path"] for row in results[-1].rows) == sorted(pages.keys() - {"/p6"})
