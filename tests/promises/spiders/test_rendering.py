"""Rendering in Debian's chromium, judged by what the servers were asked."""

import json
import os
import signal
import socket
import threading
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from crawler.demo.server import Reply
from tests.harness import BIN, wait_until
from tests.sites import TOLERANCE, error, gaps, most_at_once, page, plain, prose, redirect

pytestmark = pytest.mark.servers

NO_BROWSER = json.dumps({"executable_path": "/no/such/chromium"})
BUNDLE = Reply(
    """
    fetch("/api" + location.pathname).then(r => r.json()).then(data => {
        const links = data.links.map(link => `<a href="${link}">Read on</a>`).join("");
        root.innerHTML = `<main><h1>${data.title}</h1><p>${data.text}</p>${links}</main>`;
    });
    """,
    headers={"Content-Type": "text/javascript"},
)
CHALLENGE = Reply(
    "<html><title>Just a moment...</title><script>fetch('/solved')</script></html>",
    200,
    {"cf-mitigated": "challenge"},
)
SHOP = """
    import scrapy

    class Shop(scrapy.Spider):
        name = "shop"
        render = True

        async def start(self):
            for url in self.pages.split():
                yield scrapy.Request(url)

        def parse(self, response):
            yield {"title": response.css("h1::text").get()}
"""


def shell(script="", extra=""):
    return (
        '<!doctype html><html lang="en"><head><title>The app</title></head><body>'
        f'<div id="root"></div>{extra}<script src="/app.js"></script><script>{script}</script>'
    )


def data(title, links=()):
    body = json.dumps({"title": title, "text": prose(title), "links": list(links)})
    return Reply(body, headers={"Content-Type": "application/json"})


def app(*paths, **scripts):
    """Each page is an empty shell, which the bundle fills from /api/<its path>."""
    shells = {path: shell() for path in paths} | {f"/{n}": shell(s) for n, s in scripts.items()}
    return {"/app.js": BUNDLE} | shells | {f"/api{path}": data(f"Page {path}") for path in shells}


def titles(result):
    return sorted(row["title"] for row in result.rows + result.held)


def listed(server, *paths):
    return " ".join(server.url + path for path in paths)


def marked():
    """An environment by which the processes of one crawl can be told from all others."""
    return {"RENDERING_TEST": uuid.uuid4().hex}


def processes(env):
    """The command lines, by process id, of that crawl and of the browser that it started."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if env["RENDERING_TEST"].encode() in (line := (folder / "cmdline").read_bytes()):
                found[int(folder.name)] = line
    return found


def launched_with(env):
    return json.dumps({"args": [f"--mark={env['RENDERING_TEST']}"]})


def browsers(env):
    return [pid for pid, line in processes(env).items() if b"--remote-debugging-pipe" in line]


@pytest.fixture(scope="module")
def walked(serve, new_mannerly):
    front = Reply(shell(), headers={"Set-Cookie": "visit=1", "ETag": '"shell"'})
    server = serve(app("/a", "/b") | {"/": front, "/api/": data("Front", ["/a", "/old"])})
    server.answer.pages["/old"] = redirect("/b")
    mannerly = new_mannerly()
    settings = {"CONCURRENT_REQUESTS": 1, "DOWNLOAD_DELAY": 0.2, "RANDOMIZE_DOWNLOAD_DELAY": False}
    result = mannerly.crawl("site", url=server.url, render=1, **settings)
    return server, mannerly, result, list(server.log)


def test_a_walk_reads_and_follows_what_scripts_draw_with_one_download_slot(walked):
    server, _, result, _ = walked
    assert (result.code, result.pages) == (0, {"ok": 3, "redirect": 1})
    assert prose("Page /b") in result.rows_from(server)["/b"]["text"]
    assert "ERROR" not in result.stderr


def test_the_browser_has_our_pace_name_and_cookies_and_asks_for_nothing_twice(walked):
    *_, log = walked
    assert min(gaps(log)) >= 0.2 - TOLERANCE
    assert most_at_once(log) == 1
    [agent] = {hit.headers["User-Agent"] for hit in log}
    assert agent.startswith("Mannerly/")
    assert {hit.headers["Cookie"] for hit in log if hit.path.startswith("/api")} == {"visit=1"}
    assert len({hit.path for hit in log}) == len(log)


def test_the_receipt_is_a_record_of_its_own_that_refers_to_the_response(walked):
    server, mannerly, result, _ = walked
    provenance = result.rows_from(server)["/a"]["provenance"]
    [drawn] = [record for record in result.warc if record.id == provenance["warc_record"]]
    [sent] = result.responses(f"{server.url}/a")
    assert provenance["rendered"] is True
    assert (drawn.type, drawn.warc_headers["WARC-Refers-To"]) == ("conversion", sent.id)
    assert b"<h1>Page /a</h1>" in drawn.payload
    assert sent.payload == shell().encode()
    assert result.responses(f"{server.url}/api/a")
    assert result.warcio_check().returncode == 0
    assert mannerly.run("verify").code == 0


def test_reparse_the_cache_and_fixtures_need_no_browser_and_no_request(walked):
    server, mannerly, first, log = walked
    mannerly.spider("import sys; sys.modules['playwright'] = None", module="no_playwright")
    job = ("-a", f"url={server.url}", "-a", "render=1")
    assert mannerly.run("reparse", "site", *job, "-O", "again.jsonl").code == 0
    again = [json.loads(line) for line in (mannerly.folder / "again.jsonl").open()]
    cached = mannerly.crawl("site", url=server.url, render=1, HTTPCACHE_ENABLED=True)
    for rows in (again, cached.rows):
        receipts = [
            {(row["text"], row["provenance"]["warc_record"]) for row in each}
            for each in (rows, first.rows)
        ]
        assert receipts[0] == receipts[1]
    assert mannerly.run("fixture", "site", f"{server.url}/a").code == 0
    [expected] = mannerly.folder.glob("fixtures/site/*/expected.json")
    assert prose("Page /a") in expected.read_text()
    assert mannerly.run("check").code == 0
    assert server.log == log


def test_an_unchanged_shell_is_drawn_again_and_a_plain_spider_never_gets_the_drawing(
    serve, mannerly
):
    def front(hit):
        return Reply(shell(), 304 if hit.headers["If-None-Match"] else 200, {"ETag": '"same"'})

    server = serve(app("/") | {"/": front, "/api/": [data("Monday"), data("Tuesday")]})
    mannerly.spider(SHOP)
    pages = listed(server, "/")
    assert titles(mannerly.crawl("shop", pages=pages)) == ["Monday"]
    assert titles(mannerly.crawl("shop", pages=pages, render=0, HTTPCACHE_ENABLED=True)) == [None]
    assert titles(mannerly.crawl("shop", pages=pages, render=0)) == [None]
    second = mannerly.crawl("shop", pages=pages)
    assert server.hits("/")[-1].status == 304
    assert (titles(second), second.pages) == (["Tuesday"], {"ok": 1})


def test_the_cache_draws_a_page_that_it_holds_only_as_it_was_sent(serve, mannerly):
    server = serve(app("/"))
    first = mannerly.crawl("site", url=server.url)
    assert "add -a render=1" in first.stderr
    second = mannerly.crawl("site", url=server.url, render=1, HTTPCACHE_ENABLED=True)
    assert (second.pages, len(server.hits("/"))) == ({"ok": 1}, 1)


def test_more_hosts_than_the_browser_has_room_for_all_get_their_turn(serve, mannerly):
    slow = {"/api/": plain(data("Page /").body, delay=2)}
    hosts = serve.hosts(**{name: app("/") | slow for name in "abcdef"})
    mannerly.spider(SHOP)
    result = mannerly.crawl("shop", pages=" ".join(hosts.urls), SCRAPER_SLOT_MAX_ACTIVE_SIZE=1)
    assert titles(result) == ["Page /"] * 6
    assert most_at_once([server.hits("/api/")[0] for server in hosts]) <= 4


def test_the_browser_reaches_only_what_the_crawl_itself_may(serve, mannerly):
    private = serve({"/secret": plain("secret")}, "127.0.0.9")
    with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        for listener in (tcp, udp):
            listener.bind(("127.0.0.1", 0))
            listener.setblocking(False)
        tcp.listen()
        raw, stun = (f"127.0.0.1:{each.getsockname()[1]}" for each in (tcp, udp))
        tries = [
            f"fetch('{private.url}/secret')",
            "fetch('/hop')",
            "fetch('/forbidden')",
            f"new WebSocket('ws://{raw}/')",
            f"new Worker(URL.createObjectURL(new Blob([`new WebSocket('ws://{raw}/')`])))",
            f"const c = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{stun}'}}]}});"
            "c.createDataChannel('d'); c.setLocalDescription()",
            "navigator.serviceWorker.register('/never.js')",
            "navigator.sendBeacon('/never')",
            "new EventSource('/never')",
            "open('/never')",
            "new FontFace('f', 'url(/never.woff)').load()",
        ]
        tags = (
            '<img src="/never.png"><video src="/never.mp4" autoplay></video>'
            '<iframe src="/never"></iframe><link rel="prefetch" href="/never">'
            f'<link rel="preconnect" href="http://{raw}">'
            '<script src="/cdn-cgi/challenge-platform/never.js"></script>'
            '<script type="speculationrules">{"prefetch": [{"urls": ["/never"]}]}</script>'
        )
        script = "".join(f"try {{ {each} }} catch {{}}\n" for each in tries)
        own = {
            "/": shell(script, tags),
            "/hop": redirect(f"{private.url}/secret"),
            "/robots.txt": plain("User-agent: *\nDisallow: /forbidden"),
        }
        server = serve(app("/") | own)
        mannerly.spider(SHOP)
        result = mannerly.crawl("shop", pages=listed(server, "/"), expect="h1")
        with pytest.raises(BlockingIOError):
            tcp.accept()
        with pytest.raises(BlockingIOError):
            udp.recv(1)
    assert titles(result) == ["Page /"]
    assert sorted(server.paths) == ["/", "/api/", "/app.js", "/hop", "/robots.txt"]
    assert private.log == []
    assert "1 page had to be drawn without a script or data" in result.stderr


def test_a_page_cannot_read_another_origin_that_does_not_allow_it(serve, mannerly):
    shared = Reply("shared", headers={"Access-Control-Allow-Origin": "*"})
    other = serve({"/closed": plain("secret"), "/open": shared}, "127.0.0.8")
    script = f"""
        const read = url => fetch(url).then(r => r.text(), () => "no");
        Promise.all(["{other.url}/closed", "/hop", "{other.url}/open"].map(read))
            .then(texts => document.querySelector("h1").textContent = texts.join(" "));
    """
    reader = page("Reader", extra=f"<script>{script}</script>")
    server = serve({"/": reader, "/hop": redirect(f"{other.url}/closed")})
    mannerly.spider(SHOP)
    result = mannerly.crawl(
        "shop", pages=listed(server, "/"), expect="h1", ALLOWED_NETWORKS="127.0.0.8/32"
    )
    assert titles(result) == ["no no shared"]


def test_a_challenge_is_never_run_and_a_half_drawn_page_is_never_ok(serve, mannerly):
    pages = app("/good", "/down", "/guarded", "/barred", leaves="location = '/never'")
    pages |= {
        "/wall": CHALLENGE,
        "/api/down": error(500),
        "/api/guarded": CHALLENGE,
        "/robots.txt": plain("User-agent: *\nDisallow: /api/barred"),
    }
    server = serve(pages)
    mannerly.spider(SHOP)
    paths = ("/good", "/down", "/guarded", "/barred", "/leaves", "/wall")
    result = mannerly.crawl("shop", pages=listed(server, *paths), RETRY_TIMES=0)
    assert result.pages == {"ok": 1, "failed": 2, "challenge": 2, "disallowed": 1}
    assert titles(result) == ["Page /good"]
    assert f"the page needs {server.url}/api/down: HTTP 500" in result.stderr
    assert not {"/solved", "/never", "/api/barred"} & set(server.paths)


def test_an_endless_script_or_endless_requests_cost_one_page_each(serve, mannerly):
    greedy = "for (let n = 0; n < 50; n++) fetch('/api/good?' + n)"
    polls = "setInterval(() => fetch('/api/good'), 100)"
    emoji = "document.title = '\\ud83d'"
    server = serve(app("/good", spins="while (true);", greedy=greedy, polls=polls, emoji=emoji))
    server.answer.pages |= {f"/api/good?{n}": data("More") for n in range(50)}
    mannerly.spider(SHOP)
    pages = listed(server, "/spins", "/greedy", "/polls", "/emoji", "/good")
    result = mannerly.crawl("shop", pages=pages, RENDER_TIMEOUT=12, RENDER_MAX_REQUESTS=10)
    assert titles(result) == ["Page /emoji", "Page /good", "Page /polls"]
    assert "not rendered within RENDER_TIMEOUT" in result.stderr
    assert "over RENDER_MAX_REQUESTS" in result.stderr
    assert sum("?" in path for path in server.paths) <= 10


def test_waiting_for_a_host_is_not_held_against_the_page_and_expect_is_waited_for(serve, mannerly):
    late = "setTimeout(() => root.insertAdjacentHTML('afterbegin', '<h1 id=late>Late</h1>'), 2000)"
    pages = app("/never", late="") | {"/late": shell(f"fetch('/slow').then(() => {late})")}
    server = serve(pages | {"/slow": plain("at last", delay=11)})
    mannerly.spider(SHOP)
    result = mannerly.crawl(
        "shop", pages=listed(server, "/late", "/never"), expect="#late::text", RENDER_TIMEOUT=10
    )
    assert (titles(result), result.pages) == (["Late"], {"ok": 1, "challenge": 1})


def test_scrapy_playwrights_own_meta_opts_in_and_its_steps_are_taken(serve, mannerly):
    button = "<button onclick=\"root.querySelector('h1').textContent = 'Clicked'\">More</button>"
    server = serve(app("/steps", "/plain", "/live") | {"/steps": shell(extra=button)})
    mannerly.spider("""
        import scrapy
        from scrapy_playwright.page import PageMethod

        class Steps(scrapy.Spider):
            name = "steps"

            async def start(self):
                steps = {"playwright_page_methods": [PageMethod("click", "button")]}
                live = {"playwright_include_page": True}
                yield scrapy.Request(self.url + "/steps", meta={"playwright": True} | steps)
                yield scrapy.Request(self.url + "/live", meta={"playwright": True} | live)
                out = {"playwright": True, "render": False}
                yield scrapy.Request(self.url + "/plain", meta=out)

            def parse(self, response):
                yield {"title": response.css("h1::text").get("Empty")}
    """)
    result = mannerly.crawl("steps", url=server.url)
    assert titles(result) == ["Clicked", "Empty"]
    assert "playwright_include_page is not supported" in result.stderr
    assert "kept in memory" not in result.stderr
    mannerly.run("reparse", "steps", "-a", f"url={server.url}", "-O", "again.jsonl")
    assert "Clicked" in "".join(f.read_text() for f in mannerly.folder.glob("again*.jsonl"))


@pytest.mark.parametrize(
    ("settings", "env", "advice"),
    [
        ({"PLAYWRIGHT_LAUNCH_OPTIONS": NO_BROWSER}, None, "/no/such/chromium is not a program"),
        ({}, {"PATH": str(BIN)}, "apt-get install chromium"),
    ],
)
def test_a_missing_browser_is_one_line(serve, mannerly, settings, env, advice):
    result = mannerly.crawl("site", url=serve({}).url, render=1, env=env, **settings)
    [line] = result.stderr.splitlines()
    assert (result.code, advice in line) == (2, True)


def held_up(serve, mannerly, env):
    """A crawl whose one page is in the browser, and waits for its data until it is released."""
    release = threading.Event()

    def first_time(hit):
        release.wait(60)
        return data("Page /")

    server = serve(app("/") | {"/api/": [first_time, data("Page /")]})
    job = {"url": server.url, "render": 1, "max_pages": 1}
    crawl = mannerly.start("site", PLAYWRIGHT_LAUNCH_OPTIONS=launched_with(env), **job)
    wait_until(lambda: server.hits("/api/"))
    assert browsers(env)
    return crawl, release, job


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_browser_and_the_run_resumes(serve, mannerly, number):
    crawl, release, job = held_up(serve, mannerly, env := marked())
    # A terminal and a service manager signal the whole group, and `kill -9` only the one process.
    (os.kill if number is signal.SIGKILL else os.killpg)(crawl.pid, number)
    stopped = crawl.wait()
    release.set()
    assert stopped.code == (-9 if number is signal.SIGKILL else 4)
    assert "Traceback" not in stopped.stderr or number is signal.SIGKILL
    wait_until(lambda: not browsers(env), 40)
    resumed = mannerly.crawl("site", **job)
    assert (resumed.code, resumed.pages, len(resumed.rows)) == (0, {"ok": 1}, 1)


def test_a_browser_that_dies_is_started_again(serve, mannerly):
    crawl, release, _ = held_up(serve, mannerly, env := marked())
    for pid in browsers(env):
        os.kill(pid, signal.SIGKILL)
    release.set()
    result = crawl.wait()
    assert (result.code, result.pages) == (0, {"ok": 1})
    assert not browsers(env)


def test_the_routes_of_an_app_are_pages(serve, mannerly):
    texts = {route: prose(route) for route in ("", "#/about", "#!/news")}
    script = f"""
        const links = ["#/", "#/about", "#!/news", "#top"].map(to => `<a href="${{to}}">Go</a>`);
        const text = {json.dumps(texts)}[location.hash];
        root.innerHTML = `<nav>${{links.join(" ")}}</nav><main><p>${{text}}</p></main>`;
    """
    server = serve({"/": shell(script), "/app.js": Reply("", headers=BUNDLE.headers)})
    result = mannerly.crawl("site", url=server.url, render=1)
    found = {row["url"].removeprefix(f"{server.url}/"): row["text"] for row in result.rows}
    assert (result.code, found) == (0, texts)
    assert mannerly.run("verify").code == 0
    again = mannerly.run("reparse", "site", "-a", f"url={server.url}", "-a", "render=1")
    assert again.run["items"] == len(texts)
    told = mannerly.run("explain", f"{server.url}/#/about", "--json")
    assert json.loads(told.stdout)["runs"][0]["pages"][0]["url"] == f"{server.url}/#/about"


def test_a_shadow_tree_that_a_script_draws_is_read(serve, mannerly):
    script = f"""
        root.innerHTML = "<main><x-y>{prose("Light")}</x-y></main>";
        const shadow = root.querySelector("x-y").attachShadow({{mode: "open"}});
        shadow.innerHTML = "<p>{prose("Shadow")}</p><p><slot></slot></p>";
    """
    server = serve({"/": shell(script), "/app.js": Reply("", headers=BUNDLE.headers)})
    [row] = mannerly.crawl("site", url=server.url, render=1).rows
    assert row["text"] == f"{prose('Shadow')}\n\n{prose('Light')}"
