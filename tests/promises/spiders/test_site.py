"""The `site` spider walks what it was asked to, and no further."""

import pytest

from crawler.demo.site import PracticeSite
from tests.sites import TOLERANCE, Reply, hub, numbered, page, page_hits, quiet_after, redirect


def asked(server):
    return sorted(hit.path for hit in page_hits(server))


def sitemap(*paths):
    def answer(hit):
        urls = "".join(f"<url><loc>http://{hit.headers['Host']}{p}</loc></url>" for p in paths)
        body = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{urls}</urlset>'
        return Reply(body, headers={"Content-Type": "application/xml"})

    return answer


class TestScope:
    @pytest.fixture(scope="class")
    @classmethod
    def hosts(cls, serve):
        hosts = serve.hosts(stranger=hub("Stranger"))
        outside = ["/", "/docs-old/a", "../blog/a", f"{hosts.stranger.url}/docs/a"]
        not_pages = ["mailto:post@a.example", "javascript:void(0)", "http://["]
        hosts.docs = serve(
            hub("Docs", ["/docs/a", "/docs/deep/b", "/docs/unlinked", "/docs-old/a", "/blog/a"])
            | {"/docs/start.html": page("Start", links=["a", "deep/b", *outside, *not_pages])}
            | {"/sitemap.xml": sitemap("/docs/unlinked", "/blog/a")},
            "127.0.0.3",
        )
        hosts.moved = serve(
            {"/old/": redirect("/new/"), "/new/": page("New", links=["/new/a", "/old/a"])}
            | {"/new/a": page("New a"), "/old/a": page("Old a")},
            "127.0.0.4",
        )
        hosts.listed = serve({"/report.zip": page("No archive after all")}, "127.0.0.5")
        hosts.leaving = serve({"/": redirect(f"{hosts.stranger.url}/")}, "127.0.0.6")
        hosts.named = serve({})
        links = [f"http://{name}.shop.localhost:{hosts.named.port}/a" for name in ("www", "blog")]
        hosts.named.answer.pages |= {"/": page("Shop", links=links), "/a": page("Shop a")}
        return hosts

    @pytest.fixture(scope="class")
    @classmethod
    def result(cls, hosts, new_mannerly):
        urls = [
            f"{hosts.docs.url}/docs/start.html",
            f"{hosts.moved.url}/old/",
            f"{hosts.listed.url}/report.zip",
            hosts.leaving.url,
            f"http://shop.localhost:{hosts.named.port}/",
        ]
        # Only the named hosts' address is opened, so that the stranger's stays private.
        return new_mannerly().crawl("site", urls=urls, ALLOWED_NETWORKS="127.0.0.1/32")

    def test_links_and_the_sitemap_are_followed_within_the_directory(self, hosts, result):
        inside = ["/docs/a", "/docs/deep/b", "/docs/start.html", "/docs/unlinked"]
        assert asked(hosts.docs) == sorted(result.rows_from(hosts.docs)) == inside

    def test_www_is_the_same_site_and_another_subdomain_is_not(self, hosts, result):
        assert {hit.host for hit in hosts.named.log} == {"shop.localhost", "www.shop.localhost"}

    def test_the_scope_moves_with_a_listed_url_that_redirects(self, hosts, result):
        assert {"/new/", "/new/a"} <= set(result.rows_from(hosts.moved))

    def test_a_listed_url_is_tried_whatever_it_looks_like(self, hosts, result):
        assert set(result.rows_from(hosts.listed)) == {"/report.zip"}

    def test_neither_link_nor_redirect_leads_to_an_unlisted_private_host(self, hosts, result):
        assert asked(hosts.leaving) == ["/"]
        assert hosts.stranger.log == []


def test_the_scope_moves_to_another_host_inside_the_allowed_networks(serve, mannerly):
    target = serve(hub("Target", ["/a"]), "127.0.0.2")
    start = serve({"/": redirect(f"{target.url}/", 301)})
    result = mannerly.crawl("site", url=start.url, ALLOWED_NETWORKS="127.0.0.0/8")
    assert target.paths[0] == "/robots.txt"
    assert [row["provenance"]["source"] for row in result.rows] == [target.address] * 2
    assert result.code == 0


def test_follow_0_fetches_only_what_is_listed(serve, mannerly):
    server = serve(hub("Listed", numbered(3)) | {"/sitemap.xml": sitemap("/p3")})
    result = mannerly.crawl("site", urls=[f"{server.url}/", f"{server.url}/p1"], follow=0)
    assert asked(server) == sorted(result.rows_from(server)) == ["/", "/p1"]


def test_allow_and_deny_narrow_what_is_followed_but_not_what_is_listed(serve, mannerly):
    server = serve(hub("Narrow", ["/news/a", "/news/draft-b", "/sport/c"]))
    mannerly.crawl("site", url=server.url, allow="/news/", deny="draft")
    assert asked(server) == ["/", "/news/a"]


def test_max_pages_caps_each_source(serve, mannerly):
    hosts = serve.hosts(one=hub("One", numbered(9)), two=hub("Two", numbered(9)))
    result = mannerly.crawl("site", urls=hosts.urls, max_pages=4)
    assert [len(asked(server)) for server in hosts] == [4, 4]
    assert (result.code, len(result.rows)) == (0, 8)


class TestThePracticeSite:
    site = PracticeSite()

    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, serve):
        return serve(cls.site)

    @pytest.fixture(scope="class")
    @classmethod
    def result(cls, server, new_mannerly):
        return new_mannerly().crawl("site", url=server.url)

    def test_every_document_is_found_once_and_the_run_passes(self, server, result):
        found = [row["url"].removeprefix(server.url) for row in result.rows]
        assert sorted(self.site.copies.get(path, path) for path in found) == sorted(
            self.site.documents
        )
        assert result.code == 0

    def test_each_trouble_has_its_outcome(self, result):
        expected = {"challenge": 1, "gone": 1, "disallowed": len(self.site.closed)}
        assert {outcome: result.pages.get(outcome) for outcome in expected} == expected
        assert not {"failed", "invalid", "pending"} & set(result.pages)

    def test_the_closed_section_and_the_rate_limit_are_respected(self, server, result):
        assert not set(self.site.closed) & set(server.paths)
        [refusal] = [hit for hit in server.log if hit.status == 429]
        assert quiet_after(refusal, server.log) >= 1 - TOLERANCE


def test_the_demo_passes_a_good_night_stops_a_broken_one_and_ends_with_the_report(mannerly, serve):
    hook = serve({"/": "ok"})
    mine = f'ALERT_WEBHOOK_URL = "{hook.url}/"\n[GATES]\nfill = false\n'
    (mannerly.folder / "mannerly.toml").write_text(mine)
    result = mannerly.run("demo")
    assert hook.log == []
    assert (result.code, result.run["status"], result.run["items"]) == (0, "failed", 0)
    assert len(result.items) == len(PracticeSite().documents)
    assert all(item["title"] for item in result.items)
    assert "challenge" in result.output
    reason = next(gate["message"] for gate in result.run["gates"] if not gate["passed"])
    assert "title" in reason
    assert reason in result.output
    assert result.stdout.endswith(f"{mannerly.data}/runs/{result.run_id}/report.html\n")
    assert "Traceback" not in result.output
