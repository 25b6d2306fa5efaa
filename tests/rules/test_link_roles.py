"""What a link is taken for, and what a host's answers teach about its parameters."""

import pytest

from crawler.extract.page import Page
from crawler.rules.links.cookies import may_last
from crawler.rules.links.parameters import HostParameters
from crawler.rules.links.roles import PageLinks, Role
from crawler.rules.links.samples import Samples, file_kind
from crawler.rules.redirect_pages import onward_links
from crawler.rules.scope import scope_of
from crawler.urls.normalization import location_url

SITE = "http://a.test"
ONE, TWO = "0f3a9c1be7d24a55b6c8d9e0f1a2b3c4", "9d8c7b6a5f4e3d2c1b0a9f8e7d6c5b4a"


def linking(url, *hrefs, text=""):
    return Page(text + "".join(f'<a href="{href}">x</a>' for href in hrefs), SITE + url)


@pytest.mark.parametrize(
    ("on", "link", "role"),
    [
        ("/shop/", '<a href="?add-to-cart=7">', Role.ACTION),
        ("/shop/", '<a href="/cart/add?id=7">', Role.ACTION),
        ("/shop/", '<a href="/index.php?route=checkout/cart/add">', Role.ACTION),
        ("/shop/", '<a rel="nofollow" href="?acheter=7">', Role.ACTION),
        ("/shop/?page=2", '<a rel="nofollow" href="?page=2&kaufen=7">', Role.ACTION),
        ("/shop/", '<a rel="nofollow" href="/account/login">', Role.ACTION),
        ("/wiki/Pot", '<a href="/w.php?title=Pot&action=history">', Role.ACTION),
        ("/d.php?id=pot", '<a href="?id=pot&do=backlink">', Role.ACTION),
        ("/index.php", '<a href="?action=history">', Role.VIEW),
        ("/about", '<a href="/about/history">', Role.VIEW),
        ("/", '<a href="/?currency=USD">', Role.SWITCH),
        ("/", '<a href="/?c=USD">', Role.SWITCH),
        ("/", '<a href="/lang/de">', Role.SWITCH),
        ("/", '<a href="/de/">', Role.SWITCH),
        ("/", '<a href="/logout">', Role.SWITCH),
        ("/?lang=de", '<a href="/a?lang=de">', None),
        ("/", '<a href="/ai/?sale=on">', None),
        ("/docs/", '<a href="/docs/cart/add">', None),
        ("/", '<a href="/index.php?action=view&id=5">', None),
        ("/", '<a rel="nofollow" href="/report/annual">', None),
        ("/", '<a rel="nofollow" href="/story?id=5">', None),
        ("/list", '<a rel="nofollow" href="?sort=new&start=20">', None),
        ("/list", '<a rel="nofollow next" href="?x=k3">', None),
        ("/list", '<a rel="nofollow" href="?x=k3">次へ', None),
        ("/list", '<div class="pagination"><a rel="nofollow" href="?x=k3">', None),
        ("/list", '<a href="?x=1"></a><a rel="nofollow" href="?x=1">', None),
    ],
)
def test_a_link_has_its_role(on, link, role):
    page = Page(link, SITE + on)
    found = PageLinks(page.url, page).role(page.links[0])
    assert (found and found.role) == role


@pytest.mark.parametrize(
    ("link", "switches"),
    [
        *((f'<a href="/s/2">{label}', True) for label in ("USD", "€ Euro", "Prices in £", "FR")),
        *((f'<a href="/x?w=2">{label}', True) for label in ("Deutsch", "US Dollar", "excl. VAT")),
        ('<a href="/s/2" hreflang="de"><img src="de.png">', True),
        ('<ul class="currency-list"><li><a href="/s/2">Kronor', True),
        *((f'<a href="/s/2">{label}', False) for label in ("$25", "ALL", "English tea", "Top")),
    ],
)
def test_in_a_session_a_links_label_may_show_that_it_switches(link, switches):
    page = Page(link, f"{SITE}/")
    found = PageLinks(page.url, page, in_session=True).role(page.links[0])
    assert (found and found.role) == (Role.SWITCH if switches else None)


def test_what_every_link_carries_switches_nothing():
    page = linking("/", *(f"/{n}?language=en" for n in range(4)))
    assert PageLinks(page.url, page).role(page.links[0]) is None


def test_a_page_among_files_earns_its_folder_more_tries():
    samples = Samples()
    picture, other = (
        file_kind(f"{SITE}/wiki/a.{end}", beside_pages=True) for end in ("png", "pdf")
    )
    samples.miss(picture, answered=False)
    assert not samples.are_enough(picture)
    samples.miss(picture, answered=True)
    assert (samples.are_enough(picture), samples.are_enough(other)) == (True, False)
    samples.hit(other)
    assert not samples.are_enough(picture)


@pytest.mark.parametrize(
    ("page", "is_one"),
    [
        (linking("/", f"/a?sid={ONE}", f"/b?t=1&sid={ONE}"), False),
        (linking("/a", f"/?sid={ONE}", f"/b?sid={ONE}", "/c", "/d"), True),
        (linking("/", f"/story?sid={ONE}", f"/story?sid={TWO}"), False),
        (linking("/", f"/story?sid={ONE}"), False),
        (linking("/", f"/a?sid={ONE}", f"/b?sid={TWO}"), False),
        (linking("/news", f"/print?sid={ONE}", f"/talk?sid={ONE}", "/"), False),
        (linking(f"/story?sid={ONE}", f"/print?sid={ONE}", f"/talk?sid={ONE}"), False),
    ],
)
def test_an_id_in_a_pages_links_is_a_session_if_a_page_that_needs_none_has_it(page, is_one):
    assert HostParameters().session_ids(page) == [f"sid={ONE}"] * is_one


@pytest.mark.parametrize(("issued", "is_one"), [([TWO], True), ([ONE], False), ([], False)])
def test_an_id_in_most_links_is_a_session_if_a_visitor_without_it_gets_another(issued, is_one):
    host, front = HostParameters(), linking("/", f"/a?sid={ONE}", f"/b?sid={ONE}")
    assert (host.session_ids(front), host.suspect) == ([], (f"sid={ONE}", f"{SITE}/a"))
    host.answered(f"sid={ONE}", [f"{SITE}/b?sid={id}" for id in issued])
    assert host.session_ids(front) == [f"sid={ONE}"] * is_one


def test_a_parameter_is_ignored_until_it_chooses_a_page():
    host, twin = HostParameters(), f"{SITE}/a?via=new"
    for number in range(9):
        assert host.ignored_in(twin, checking=False) is None
        host.read(linking(f"/a?via={number}", text="A"))
    host.read(linking("/b", text="B"))
    host.read(linking("/b?via=1", text="B"))
    assert host.ignored_in(twin, checking=False) == "via"
    assert host.ignored_in(f"{SITE}/unread?via=1", checking=False) is None
    host.read(linking("/b?via=2", text="Another"))
    assert (host.ignored_in(twin, checking=False), host.disproved) == (None, ["via"])


@pytest.mark.parametrize(("hosts", "remembered"), [(1, 100), (4000, 5)])
def test_each_host_remembers_fewer_pages_when_many_are_in_memory(hosts, remembered):
    host, paths = HostParameters(), [f"/{number}" for number in range(100)]
    for path in paths:
        for value in (1, 2):
            host.read(linking(f"{path}?via={value}", text=path), hosts)
    known = [path for path in paths if host.ignored_in(f"{SITE}{path}?via=3", checking=False)]
    assert known == paths[-len(known) :]
    assert remembered <= len(known) <= 2 * remembered


@pytest.mark.parametrize(
    ("name", "value", "url", "needed", "lasts"),
    [
        ("currency", "USD", "/", False, False),
        ("currency", "USD", "/", True, False),
        ("language", "de", "/", False, False),
        ("checked", "1", "/", True, True),
        ("session", TWO, "/a", False, True),
        ("session", TWO, "/a?x=1", False, False),
        ("__cf_bm", "x", "/a?x=1", False, True),
    ],
)
def test_a_links_cookie_lasts_only_if_it_changes_no_choice(name, value, url, needed, lasts):
    held = {"currency": "EUR", "session": ONE}
    assert may_last(name, value, held, SITE + url, needed=needed) is lasts


@pytest.mark.parametrize(
    ("hops", "links", "scope"),
    [
        (["/docs/", "/docs/v2/intro/"], [], "/docs/"),
        (["/docs", "/docs/intro"], [], "/docs/"),
        (["/docs/index.html", "/docs/a/b.html"], [], "/docs/"),
        (["/old/", "/new/", "/new/start/"], [], "/new/"),
        (["/old", "/new/"], [], "/new/"),
        (["/docs/", "/en/docs/intro/"], [], "/en/docs/"),
        (["/en/docs"], ["/en/docs/a", "/en/blog"], "/en/docs/"),
        (["/docs/3.11"], ["/docs/3.11/a"], "/docs/3.11/"),
        (["/blog/post"], ["/blog/other"], "/blog/"),
        (["/wiki/Main_Page"], ["/wiki/Main_Page/de"], "/wiki/"),
        (["/docs"], [], "/docs/"),
        (["/index.php?id=1"], ["/index.php/a"], "/"),
        (["http://old.test/", "/project/"], [], "/project/"),
        (["http://old.test/docs/", "/docs/intro/"], [], "/docs/"),
    ],
)
def test_the_scope_follows_from_the_redirects_and_the_links(hops, links, scope):
    hops, links = ([SITE * url.startswith("/") + url for url in urls] for urls in (hops, links))
    assert scope_of(hops, links) == SITE + scope


@pytest.mark.parametrize(
    ("html", "targets"),
    [
        ("<script>location.replace('a' + location.hash)</script>", ["/a"]),
        ("<body onload=\"window.location='/a'\">", ["/a"]),
        ("<script>setTimeout(function () { document.location.href = '/a' }, 9)</script>", ["/a"]),
        ("<script>document.cookie = 'x=1'; location = '/a';</script>", []),
        ("<script>location = '/' + language + '/';</script>", []),
        ("<script>function go() { location = '/a'; }</script>", []),
        (f"<p>{'Much to read. ' * 20}</p><script>location = '/a';</script>", []),
        ('<noscript><meta http-equiv="refresh" content="0;url=/nojs.html"></noscript>', []),
    ],
)
def test_only_a_page_that_does_nothing_else_leads_on(html, targets):
    found = onward_links(Page(html, f"{SITE}/"), runs_scripts=False)
    assert found == [SITE + target for target in targets]


@pytest.mark.parametrize(
    ("location", "url"),
    [
        (b"/caf\xe9?q=\xf7", f"{SITE}/caf%E9?q=%F7"),
        (b"\\\\b.test\\c", "http://b.test/c"),
        (b"http:c#top", f"{SITE}/docs/c#top"),
        ("//bücher.test".encode(), "http://xn--bcher-kva.test/"),
        (b"mailto:a@a.test", None),
    ],
)
def test_a_location_is_resolved_like_a_link(location, url):
    assert location_url(location, f"{SITE}/docs/a") == url
