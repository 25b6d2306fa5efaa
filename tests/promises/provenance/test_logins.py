"""A response that was fetched with a cookie or a credential serves only that job and identity."""

import secrets
from base64 import b64decode
from http.cookies import SimpleCookie
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from tests.harness import FAST
from tests.sites import Reply, error, page, redirect

MEMBER = """
    import os
    import scrapy

    class Member(scrapy.Spider):
        name = "member"

        async def start(self):
            yield scrapy.Request(f"{self.site}/login")

        def parse(self, response):
            user = getattr(self, "user", None) or os.environ["SHOP_USER"]
            form = {"user": user, "csrf_token": response.css("input::attr(value)").get()}
            yield scrapy.FormRequest(response.url, formdata=form, callback=self.inside)

        def inside(self, response):
            yield {"url": response.url, "title": response.css("h1::text").get()}
            yield from response.follow_all(css="a", callback=self.inside)
"""
HEADERS = """
    import os
    import scrapy

    class Seen(scrapy.Spider):
        name = "seen"

        async def start(self):
            for url in self.urls.split():
                cookies = {"cur": os.environ["CUR"]} if url.endswith("/given") else None
                url = url.replace("CUR", os.environ["CUR"])
                yield scrapy.Request(url, cookies=cookies)

        def parse(self, response):
            names = ("Content-Disposition", "Link", "X-Auth-Token")
            headers = {name: response.headers.get(name, b"").decode() for name in names}
            yield {"url": response.url, "title": response.css("h1::text").get(), **headers}
            yield from response.follow_all(css="a")
"""


def cookie(hit, name):
    found = SimpleCookie(hit.headers["Cookie"] or "").get(name)
    return found and found.value


def same_tag(hit, html, headers=None, on_304=None):
    """As many sites do: one ETag for a page, whoever asks and whatever they are shown."""
    if hit.headers["If-None-Match"] == '"v1"':
        return Reply("", 304, {"ETag": '"v1"', **(on_304 or {})})
    return Reply(html, 200, {"ETag": '"v1"', **(headers or {})})


class Club:
    """Logs in by form, into the session that the form's page began. It sends no Vary."""

    def __init__(self):
        self.users, self.tokens = {}, {}

    def __call__(self, hit):
        session = cookie(hit, "sid")
        if hit.path == "/login" and hit.method == "GET":
            session = secrets.token_hex(16)
            self.tokens[session] = secrets.token_hex(8)
            form = f'<form method="post"><input value="{self.tokens[session]}"></form>'
            return same_tag(hit, page("Sign in", extra=form), {"Set-Cookie": f"sid={session}"})
        if hit.path == "/login":
            form = parse_qs(hit.body.decode())
            if form["csrf_token"] != [self.tokens.get(session)]:
                return error(403)
            self.users[session] = form["user"][0]
            return redirect("/")
        user = self.users.get(session, "a guest")
        links = ["/orders", "/drafts"] if user == "ann" else ["/orders"]
        if hit.path not in ("/", *links):
            return error(404)
        return same_tag(hit, page(f"{hit.path} of {user}", links=links))


def titles(result):
    return sorted(row["title"] for row in result.rows)


def statuses(log, *paths):
    return [hit.status for hit in log if hit.path in paths]


ANNS = ["/ of ann", "/drafts of ann", "/orders of ann"]
BOBS = ["/ of bob", "/orders of bob"]


@pytest.fixture(scope="module")
def club(serve, new_mannerly):
    server, mannerly = serve(Club()), new_mannerly()
    mannerly.spider(MEMBER)
    runs = SimpleNamespace(mannerly=mannerly, server=server, logs={})

    def crawl(name, *arguments, **keywords):
        server.log.clear()
        setattr(runs, name, mannerly.crawl(*arguments, **keywords))
        runs.logs[name] = list(server.log)

    crawl("ann", "member", site=server.url, user="ann")
    crawl("bob", "member", site=server.url, user="bob")
    crawl("guest", "site", urls=[f"{server.url}/", f"{server.url}/drafts"])
    crawl("ann_again", "member", site=server.url, user="ann")
    return runs


def reparse(mannerly, spider, env=None, **arguments):
    given = [part for name, value in arguments.items() for part in ("-a", f"{name}={value}")]
    command = ("reparse", spider, *given, "-O", "again.jsonl")
    return mannerly.begin(*command, feed="again.jsonl", env=env).wait()


def test_each_login_and_the_guest_get_their_own_pages(club):
    assert titles(club.ann) == titles(club.ann_again) == ANNS
    assert titles(club.bob) == BOBS
    assert titles(club.guest) == ["/ of a guest", "/orders of a guest"]


def test_a_login_keeps_its_304s_in_a_new_session_though_others_came_between(club):
    assert statuses(club.logs["ann_again"], "/", "/orders", "/drafts") == [304] * 3


def test_the_page_that_begins_a_session_is_fetched_in_full(club):
    assert statuses(club.logs["ann_again"], "/login") == [200, 302]


def test_a_reparse_reads_its_own_logins_pages(club):
    assert titles(reparse(club.mannerly, "member", site=club.server.url, user="bob")) == BOBS


def test_a_reparse_of_another_job_reads_no_members_page(club):
    result = reparse(club.mannerly, "site", url=f"{club.server.url}/")
    assert titles(result) == ["/ of a guest", "/orders of a guest"]


@pytest.mark.slow
def test_the_cache_serves_each_login_its_own_pages(club):
    club.server.log.clear()
    keywords = {"site": club.server.url, "HTTPCACHE_ENABLED": True}
    assert titles(club.mannerly.crawl("member", user="bob", **keywords)) == BOBS
    assert {hit.path for hit in club.server.log} == {"/login"}
    assert titles(club.mannerly.crawl("member", user="cy", **keywords)) == [
        "/ of cy",
        "/orders of cy",
    ]


@pytest.mark.slow
def test_a_fixture_is_of_the_login_that_it_names(club):
    url = f"{club.server.url}/orders"
    assert "/orders of bob" in club.mannerly.run("fixture", "member", url, "-a", "user=bob").stdout


@pytest.mark.slow
def test_a_page_that_is_gone_for_a_guest_stays_in_a_members_dataset(serve, mannerly):
    def answer(hit):
        members_only = hit.path == "/club" and not hit.headers["Authorization"]
        known = hit.path in ("/", "/club") and not members_only
        return Reply(page(hit.path, links=["/club"])) if known else error(404)

    server = serve(answer)
    mannerly.crawl("site", url=server.url, HTTPAUTH_USER="ann", HTTPAUTH_PASS="a-password",
                   HTTPAUTH_DOMAIN=server.url.removeprefix("http://"))  # fmt: skip
    assert mannerly.crawl("site", url=f"{server.url}/").pages["gone"] == 1
    exported = mannerly.begin("export", "site", "-O", "all.jsonl", feed="all.jsonl").wait()
    assert titles(exported) == ["/", "/club"]


@pytest.mark.slow
def test_logins_from_the_environment_are_told_apart_within_one_job(serve, mannerly):
    server = serve(Club())
    mannerly.spider(MEMBER)
    seen = {
        user: titles(mannerly.crawl("member", site=server.url, env={"SHOP_USER": user}))
        for user in ("ann", "bob")
    }
    assert seen == {"ann": ANNS, "bob": BOBS}
    assert titles(reparse(mannerly, "member", {"SHOP_USER": "ann"}, site=server.url)) == ANNS


@pytest.mark.slow
def test_passwords_from_the_settings_are_told_apart_within_one_job(serve, mannerly):
    def answer(hit):
        user = b64decode(hit.headers.get("Authorization", "Basic ")[6:]).decode().partition(":")[0]
        return same_tag(hit, page(f"Home of {user}"))

    server = serve({"/": answer})

    def login(user):
        domain = server.url.removeprefix("http://")
        return {"HTTPAUTH_USER": user, "HTTPAUTH_PASS": "secret", "HTTPAUTH_DOMAIN": domain}

    for user in ("ann", "bob"):
        assert titles(mannerly.crawl("site", url=server.url, **login(user))) == [f"Home of {user}"]
    command = ("reparse", "site", "-a", f"url={server.url}", "-O", "again.jsonl")
    again = mannerly.begin(*command, feed="again.jsonl", **FAST, **login("ann")).wait()
    assert titles(again) == ["Home of ann"]


FILE = {"Content-Disposition": 'attachment; filename="prices.html"'}
LINK = {"Link": '</more?token=Zx81kQpLm4Vb>; rel="next"'}
TOKEN = {"X-Auth-Token": "T0k3n-for-the-next-call"}


@pytest.fixture(scope="module")
def nights(serve, new_mannerly):
    """Two nights of one job, which asks for dollars and then for euros."""
    today, sessions = SimpleNamespace(currency="USD"), {}

    def priced(headers=None):
        return lambda hit: same_tag(hit, page(f"Price in {cookie(hit, 'cur')}"), headers)

    def by_place(hit):
        return Reply(page("Shop", links=["/p"]), 200, {"Set-Cookie": f"cur={today.currency}"})

    def switch(hit):
        sessions[session := secrets.token_hex(16)] = hit.path[-3:]
        return Reply("", 302, {"Location": "/p", "Set-Cookie": f"sid={session}"})

    def sets(name, headers=None):
        """A new value with every full answer."""

        def answer(hit):
            value = {"Set-Cookie": f"{name}={secrets.token_urlsafe(18)}"}
            return same_tag(hit, page(hit.path, links=["/a", "/b"]), value | (headers or {}))

        return dict.fromkeys(("/", "/a", "/b"), answer)

    hosts = serve.hosts(
        varies={"/": by_place, "/p": priced({"Vary": "Cookie"})},
        silent={"/": by_place, "/p": priced()},
        given={"/given": priced()},
        switched={
            "/?cur=USD": switch,
            "/?cur=EUR": switch,
            "/p": lambda hit: same_tag(hit, page(f"Price in {sessions[cookie(hit, 'sid')]}")),
        },
        never={"/": lambda hit: same_tag(hit, page("Anything"), {"Vary": "*"})},
        analytics=sets("_ga", {"Vary": "Accept-Encoding, Cookie"}),
        counted=sets("visitor_id"),
        anonymous=sets("PHPSESSID"),
        headers={
            "/": lambda hit: same_tag(hit, page("File", links=["/link", "/token"]), FILE),
            "/link": lambda hit: same_tag(hit, page("Link"), LINK),
            "/token": lambda hit: same_tag(hit, page("Token"), TOKEN),
        },
    )
    starts = {hosts.given: "/given", hosts.switched: "/?cur=CUR"}
    urls = " ".join(server.url + starts.get(server, "/") for server in hosts)
    mannerly = new_mannerly()
    mannerly.spider(HEADERS)
    for today.currency in ("USD", "EUR"):
        for server in hosts:
            server.log.clear()
        result = mannerly.crawl("seen", urls=urls, env={"CUR": today.currency})
    return SimpleNamespace(hosts=hosts, second=result)


@pytest.mark.parametrize("host", ["varies", "silent", "given", "switched"])
def test_a_session_in_euros_gets_no_page_in_dollars(nights, host):
    rows = nights.second.rows_from(nights.hosts[host]).values()
    assert [row["title"] for row in rows if row["title"] != "Shop"] == ["Price in EUR"]


def test_a_page_that_varies_by_anything_is_fetched_in_full(nights):
    assert statuses(nights.hosts.never.log, "/") == [200]


@pytest.mark.parametrize("host", ["analytics", "counted"])
def test_a_cookie_that_counts_visitors_costs_no_304(nights, host):
    assert set(statuses(nights.hosts[host].log, "/", "/a", "/b")) == {304}


def test_an_anonymous_session_costs_only_the_page_that_begins_it(nights):
    assert statuses(nights.hosts.anonymous.log, "/a", "/b") == [304, 304]


def test_the_spider_sees_the_headers_of_the_first_night_again(nights):
    server = nights.hosts.headers
    rows = nights.second.rows_from(server)
    assert FILE.items() <= rows["/"].items()
    assert LINK.items() <= rows["/link"].items()
    assert statuses(server.log, "/") == [304]
    assert statuses(server.log, "/token") == [200]


@pytest.mark.slow
def test_another_language_is_fetched_though_the_site_sends_no_vary(serve, mannerly):
    server = serve({"/": lambda hit: same_tag(hit, page(f"In {hit.headers['Accept-Language']}"))})
    for language in ("en", "de"):
        headers = f'{{"Accept-Language": "{language}"}}'
        result = mannerly.crawl("site", url=server.url, DEFAULT_REQUEST_HEADERS=headers)
        assert titles(result) == [f"In {language}"]


def test_a_cookie_with_no_domain_stays_on_its_host(serve, mannerly):
    head = "HTTP/1.1 302 Found\r\nContent-Length: 0\r\nLocation: /next\r\n"
    cookies = "Set-Cookie: own=1\r\nSet-Cookie: wide=1; Domain=shop.localhost\r\n\r\n"
    pages = {"/": (head + cookies).encode(), "/sub": page("Sub")}
    server = serve(pages)
    pages["/next"] = page("Next", links=[f"http://sub.shop.localhost:{server.port}/sub"])
    mannerly.spider(HEADERS)
    start = f"http://shop.localhost:{server.port}/"
    mannerly.crawl("seen", urls=start, env={"CUR": ""}, ALLOWED_NETWORKS="127.0.0.0/8")
    sent = {hit.path: set(SimpleCookie(hit.headers["Cookie"] or "")) for hit in server.log}
    assert (sent["/next"], sent["/sub"]) == ({"own", "wide"}, {"wide"})


WAYS_IN = """
    import os
    import scrapy

    class Ways(scrapy.Spider):
        name = "ways"

        async def start(self):
            user, me = os.environ["SHOP_USER"], f"{self.site}/me"
            yield {
                "query": scrapy.Request(f"{self.site}/in?as={user}", self.inside),
                "header": scrapy.Request(
                    f"{self.site}/in", self.inside, headers={"X-As": user, "X-Password": user * 4}
                ),
                "cookie": scrapy.Request(
                    me, headers={"Cookie": f"as={user}"}, meta={"dont_merge_cookies": True}
                ),
            }[self.way]

        def inside(self, response):
            yield response.follow("/me")

        def parse(self, response):
            yield {"title": response.css("h1::text").get()}
"""


@pytest.mark.slow
@pytest.mark.parametrize("way", ["query", "header", "cookie"])
def test_a_reparse_keeps_to_its_login_where_no_form_is_posted(serve, mannerly, way):
    users = {}

    def site(hit):
        if hit.path.startswith("/in"):
            session = secrets.token_hex(16)
            users[session] = hit.headers["X-As"] or hit.path.partition("=")[2]
            return Reply(page("Welcome"), 200, {"Set-Cookie": f"sid={session}"})
        user = cookie(hit, "as") or users.get(cookie(hit, "sid"))
        return Reply(page(f"of {user}")) if hit.path == "/me" else error(404)

    job = {"site": serve(site).url, "way": way}
    mannerly.spider(WAYS_IN)
    for user in ("ann", "bob"):
        assert titles(mannerly.crawl("ways", env={"SHOP_USER": user}, **job)) == [f"of {user}"]
    for user in ("ann", "bob"):
        assert titles(reparse(mannerly, "ways", {"SHOP_USER": user}, **job)) == [f"of {user}"]
