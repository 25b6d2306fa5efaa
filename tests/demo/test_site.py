"""The practice site is what its attributes say it is."""

import json
from email.message import Message

import pytest
from parsel import Selector

from crawler.demo.server import Hit
from crawler.demo.site import PracticeSite


@pytest.fixture
def site():
    return PracticeSite()


def get(site, path, sent=None):
    headers = Message()
    for name, value in {"Host": "practice.test", **(sent or {})}.items():
        headers[name] = value
    return site(Hit(0, "GET", "practice.test", path, headers))


def settled(site, path):
    get(site, path)
    return get(site, path)


def test_links_lead_to_everything_but_the_unlinked_page(site):
    seen, queue = set(), ["/"]
    while queue:
        if (path := queue.pop()) not in seen:
            seen.add(path)
            queue += Selector(settled(site, path).body).css("a::attr(href)").getall()
    others = {*site.closed, *site.copies, *site.redirects, site.dead, site.walled}
    assert seen == (site.documents - {site.unlinked}) | others


def test_robots_txt_closes_a_section_and_leads_to_the_unlinked_page(site):
    rules = get(site, "/robots.txt").body
    assert "Disallow: /members/\n" in rules
    assert "Sitemap: http://practice.test/sitemap.xml\n" in rules
    assert f"<loc>http://practice.test{site.unlinked}</loc>" in get(site, "/sitemap.xml").body


def test_every_trouble_passes_but_one(site):
    limited = get(site, site.rate_limited[0])
    assert (limited.status, limited.headers["Retry-After"]) == (429, "1")
    assert get(site, site.flaky[0]).status == 500
    for path in [*site.challenged, *[site.walled] * 10]:
        reply = get(site, path)
        assert (reply.status, "<article>" in reply.body) == (200, False)
    for path in site.documents:
        reply = get(site, path)
        assert (reply.status, "<article>" in reply.body) == (200, True)


def test_only_copies_repeat_a_text(site):
    def text(path):
        return Selector(settled(site, path).body).css("article").get()

    assert len({text(path) for path in site.documents}) == len(site.documents)
    assert all(text(copy) == text(original) for copy, original in site.copies.items())


def test_an_unchanged_page_answers_304(site):
    first = get(site, "/about").headers
    since = {"If-Modified-Since": first["Last-Modified"]}
    assert get(site, "/about", {"If-None-Match": first["ETag"]}).status == 304
    assert get(site, "/about", since).status == 304
    assert get(site, "/about", since | {"If-None-Match": '"stale"'}).status == 200


def test_products_state_their_price_in_json_ld(site):
    for product in site.products:
        markup = json.loads(Selector(get(site, product.path).body).css("script::text").get())
        assert (markup["sku"], markup["offers"]["price"]) == (product.sku, product.price)


def test_a_redesign_empties_the_titles_and_owns_up_to_the_change(site):
    before, sitemap = get(site, "/about"), get(site, "/sitemap.xml")
    site.redesign()
    after = get(site, "/about", {"If-Modified-Since": before.headers["Last-Modified"]})
    assert "<title>About this site</title>" in before.body
    assert "<title></title>" in after.body
    assert get(site, "/sitemap.xml").body != sitemap.body
