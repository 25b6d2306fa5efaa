"""Sitemaps of every kind lead to pages that no link does, and an honest lastmod saves requests."""

import codecs
import gzip
from types import SimpleNamespace

import pytest

from tests.sites import Reply, error, hub, numbered, page, page_hits, plain, redirect

NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"
OLD, NEW = "2020-03-02T10:00:00Z", "2021-06-07T08:00:00Z"
PATHS = numbered(20)


def urlset(urls, lastmod=lambda url: OLD, namespace=NAMESPACE):
    entries = (f"<url><loc>{url}</loc><lastmod>{lastmod(url)}</lastmod></url>\n" for url in urls)
    return f'<?xml version="1.0"?>\n<urlset xmlns="{namespace}">\n{"".join(entries)}</urlset>'


def index(urls):
    entries = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls)
    return f'<sitemapindex xmlns="{NAMESPACE}">{entries}</sitemapindex>'


def xml(body, content_type="application/xml", **headers):
    return Reply(body, headers={"Content-Type": content_type} | headers)


def origin(hit):
    return f"http://{hit.headers['Host']}"


def listing(paths, **options):
    return lambda hit: xml(urlset([origin(hit) + path for path in paths], **options))


def zipped(url):
    return gzip.compress(urlset([url]).encode())


def cut_gzip(url):
    filler = "".join(f"<!-- {number**3} -->" for number in range(5000))
    whole = gzip.compress(urlset([url]).replace("</urlset>", f"{filler}</urlset>").encode())
    return whole[: len(whole) // 2]


# Each makes a sitemap that lists the one URL it is given.
KINDS = {
    "plain.xml": lambda url: xml(urlset([url])),
    "packed.xml.gz": lambda url: xml(zipped(url), "application/gzip"),
    "encoded.xml": lambda url: xml(zipped(url), **{"Content-Encoding": "gzip"}),
    "twice.xml.gz": lambda url: xml(
        gzip.compress(zipped(url)), "application/gzip", **{"Content-Encoding": "gzip"}
    ),
    "list.txt": lambda url: plain(f"\ufeff\r\n\r\n{url}\r\n"),
    "feed.rss": lambda url: xml(
        f'<rss version="2.0"><channel><item><link>{url}</link></item></channel></rss>',
        "application/rss+xml",
    ),
    "feed.atom": lambda url: xml(
        f'<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="{url}"/></entry></feed>',
        "application/atom+xml",
    ),
    "bom.xml": lambda url: xml(f"\ufeff\n\n  {urlset([url])}"),
    "utf16.xml": lambda url: xml(codecs.BOM_UTF16_LE + urlset([url]).encode("utf-16-le")),
    "namespace.xml": lambda url: xml(urlset([url], namespace="urn:village-press")),
    "mislabelled.xml": lambda url: xml(urlset([url]), "text/html"),
    "cut.xml": lambda url: xml(urlset([url]).replace("</urlset>", "<url><loc>ht")),
    "cut.xml.gz": lambda url: xml(cut_gzip(url), "application/gzip"),
}


def page_of(kind):
    return f"/from-{kind.replace('.', '-')}"


def sitemap_of(kind):
    return lambda hit: KINDS[kind](origin(hit) + page_of(kind))


def unlinked(name, paths):
    return hub(name, paths) | {"/": page(name)}


@pytest.fixture(scope="module")
def hosts(serve):
    kinds = {f"/maps/{kind}": sitemap_of(kind) for kind in KINDS}
    rules = "User-agent: *\nDisallow: /closed\n\nSitemap: {0}/index.xml\nSitemap: {0}/second.xml\n"
    named = {
        "/robots.txt": lambda hit: plain(rules.format(origin(hit))),
        "/index.xml": lambda hit: xml(index([f"{origin(hit)}/inner.xml"])),
        "/inner.xml": lambda hit: xml(index(origin(hit) + path for path in [*kinds, "/index.xml"])),
        "/second.xml": listing(["/second", "/closed"]),
    }
    return serve.hosts(
        named=unlinked("Named", [*map(page_of, KINDS), "/second", "/closed"]) | named | kinds,
        usual=hub("Usual", ["/both"])
        | {"/hidden": page("Hidden"), "/sitemap.xml": listing(["/", "/hidden", "/both"])},
        moved=unlinked("Moved", ["/a"])
        | {"/sitemap.xml": redirect("/real.xml", 301), "/real.xml": listing(["/a"])},
        broken=hub("Broken", ["/a"]) | {"/sitemap.xml": error(500)},
        folder=unlinked("Folder", ["/docs/a", "/blog/a"])
        | {"/sitemap.xml": listing(["/docs/a", "/blog/a"])},
    )


@pytest.fixture(scope="module")
def result(hosts, new_mannerly):
    return new_mannerly().crawl("site", urls=[*hosts.urls[:-1], f"{hosts.folder.url}/docs/"])


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_sitemap_is_read_through_robots_txt_and_nested_indexes(hosts, result, kind):
    assert page_of(kind) in result.rows_from(hosts.named)


def test_a_sitemap_is_looked_for_at_the_usual_place_and_its_redirect_followed(hosts, result):
    assert set(result.rows_from(hosts.usual)) == {"/", "/both", "/hidden"}
    assert set(result.rows_from(hosts.moved)) == {"/", "/a"}


def test_nothing_is_asked_for_twice_though_an_index_lists_itself(hosts, result):
    for server in (hosts.named, hosts.usual):
        assert sorted(server.paths) == sorted(set(server.paths))


def test_a_listed_page_is_still_subject_to_robots_txt_and_to_the_scope(hosts, result):
    assert ("/second" in hosts.named.paths, "/closed" in hosts.named.paths) == (True, False)
    assert ("/docs/a" in hosts.folder.paths, "/blog/a" in hosts.folder.paths) == (True, False)


def test_sitemaps_are_archived_but_not_counted_and_a_broken_one_fails_nothing(hosts, result):
    assert result.code == 0
    assert result.pages == {"ok": len(result.rows), "disallowed": 1, "gone": 1}
    assert set(result.rows_from(hosts.broken)) == {"/", "/a"}
    assert len(result.responses(f"{hosts.named.url}/maps/packed.xml.gz")) == 1


@pytest.fixture(scope="module")
def nights(serve, new_mannerly):
    names = ("honest", "liar", "undated")
    sites = {name: hub(name, PATHS) | {"/sitemap.xml": listing(PATHS)} for name in names}
    sites["undated"]["/sitemap.xml"] = listing(PATHS, lastmod=lambda _: "")
    hosts = serve.hosts(**sites)
    mannerly = new_mannerly()
    first = mannerly.crawl("site", urls=hosts.urls)
    sites["honest"] |= {
        "/p20": page("Honestly edited"),
        "/sitemap.xml": listing(PATHS, lastmod=lambda url: NEW if url.endswith("/p20") else OLD),
    }
    sites["liar"] |= {path: page(f"Quietly edited {path}") for path in PATHS}
    for server in hosts:
        server.log.clear()
    second = mannerly.crawl("site", urls=hosts.urls)
    return SimpleNamespace(first=first, second=second, **vars(hosts))


def test_an_unchanged_lastmod_saves_requests_once_spot_checks_bear_it_out(nights):
    checked = {hit.path for hit in page_hits(nights.honest)} - {"/", "/p20"}
    # The later checks are random: one page in twenty.
    assert 1 <= len(checked) <= 14
    assert nights.second.pages["unchanged"] == len(PATHS) - 1 - len(checked)


def test_a_page_that_was_not_asked_for_still_yields_its_item(nights):
    old, new = (result.rows_from(nights.honest) for result in (nights.first, nights.second))
    saved = set(PATHS) - set(nights.honest.paths)
    assert saved
    assert new.keys() == old.keys()
    for path in saved:
        assert new[path]["text"] == old[path]["text"]
        assert new[path]["provenance"]["warc_record"] == old[path]["provenance"]["warc_record"]


def test_a_new_lastmod_brings_the_new_page(nights):
    assert nights.second.rows_from(nights.honest)["/p20"]["title"] == "Honestly edited"


def test_a_site_whose_lastmod_lies_is_fetched_in_full(nights):
    rows = nights.second.rows_from(nights.liar)
    assert [rows[path]["title"] for path in PATHS] == [f"Quietly edited {path}" for path in PATHS]


def test_with_no_lastmod_nothing_is_saved(nights):
    assert set(PATHS) <= set(nights.undated.paths)


@pytest.mark.slow
def test_lastmod_saves_nothing_for_a_walk_that_yields_records(serve, mannerly):
    server = serve(hub("Shop", PATHS) | {"/sitemap.xml": listing(PATHS)})
    mannerly.spider("""
        from crawler.base_spiders.walk import Walk

        class Prices(Walk):
            name = "prices"

            def read(self, page, response):
                yield {"name": response.css("h1::text").get()}
    """)
    for _ in range(2):
        assert len(mannerly.crawl("prices", url=f"{server.url}/").rows) == len(PATHS) + 1
    assert {len(server.hits(path)) for path in PATHS} == {2}


@pytest.mark.slow
def test_a_file_of_50000_urls_and_nearly_50_mb_is_read_to_its_end_and_no_further(serve, mannerly):
    def huge(hit):
        paths = [*(f"/elsewhere/{n}" for n in range(49_999)), "/docs/last", "/docs/beyond"]
        body = urlset(origin(hit) + path for path in paths)
        body = body.replace("</url>", f"<note>{'x' * 880}</note></url>").encode()
        return xml(gzip.compress(body, 1), "application/gzip")

    server = serve(hub("Huge", ["/docs/", "/docs/last", "/docs/beyond"]) | {"/sitemap.xml": huge})
    result = mannerly.crawl("site", url=f"{server.url}/docs/")
    assert set(result.rows_from(server)) == {"/docs/", "/docs/last"}
    assert "50,000" in result.output
    assert result.peak_mb < 600
