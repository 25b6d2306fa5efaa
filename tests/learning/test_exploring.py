"""What is learned from an example, judged by what the written spider reads on other pages."""

import json
import random
import re
from datetime import date
from decimal import Decimal

import pytest

from crawler import Money, Site, read_record
from crawler.learning.exploring import CannotLearn, Explorer, UserExample
from crawler.learning.links import links_of
from crawler.learning.samples import FetchedPage
from crawler.learning.source_text import literal, spider_source
from crawler.learning.table import report
from tests.garden_shop import NAMES, TOOLS, html, new_layout, new_list, plain_list, repriced, shop

ORIGIN = "https://shop.example"


class Lesson:
    def __init__(self, pages, *shown, start="/tools/", key=(), currency=None):
        self.pages, self.asked = pages, []
        examples = [UserExample(ORIGIN + path, values) for path, values in shown]
        explorer, first = Explorer(self._fetch, examples, key, currency), ORIGIN + start
        # Nothing here waits, so one step takes it to its end.
        with pytest.raises(StopIteration) as end:
            explorer.learn(FetchedPage(pages[start], first), first, ()).send(None)
        learned = end.value.value
        self.source, self.notes = spider_source("s", learned.plan), report(learned)[0]["notes"]
        exec(self.source, scope := {})
        self.spider = scope["SSpider"]

    async def _fetch(self, url):
        self.asked.append(url)
        body = self.pages.get(url.removeprefix(ORIGIN))
        return (url, body.encode(), body) if body else "404"

    def reads(self, path, name):
        spider, url = self.spider, ORIGIN + path
        site = Site(url, url, spider.currency, spider.decimal_separator, spider.date_order)
        return getattr(
            read_record(spider.record, FetchedPage(self.pages[path], url).root, site), name
        )


def of_three(body_of, head_of=lambda n: ""):
    pages = {
        f"/p/{n}": html(f"Thing {n}", f"<h1>Thing {n}</h1>{body_of(n)}", head_of(n))
        for n in (1, 2, 3)
    }
    links = "".join(f'<li><a href="{path}">See</a></li>' for path in pages)
    return pages | {"/tools/": html("All", f'<ul class="things">{links}</ul>')}


def euros(amount):
    return Money(amount=Decimal(amount), currency="EUR")


@pytest.mark.parametrize(
    ("name", "typed", "markup", "selector", "third"),
    [
        ("price", "1299", '<p class="cost">N.299,00 €</p>', '".cost"', euros(3299)),
        ("price", "1.299,00 €", '<p class="cost">€N,299</p>', '".cost"', euros(3299)),
        ("price", "11.99", '<p class="cost">€1N<sup>99</sup></p>', "convert=", euros("13.99")),
        ("price", "11.5", '<p>€ <i data-price="1N.50"></i></p>', "attr(data-price)", euros("13.5")),
        ("price", "11", '<b class="kQzXpT" itemprop="price">1N €</b>', "itemprop=price", euros(13)),
        ("price", "11", '<b class="a_price__x7Yz1">1N €</b>', "[class*=a_price__]", euros(13)),
        ("price", "11", "<p>RRP: 99 € Now: 1N €</p>", "pattern=", euros(13)),
        ("sku", "A-1", "<table><tr><th>UPC</th><td>A-N</td></tr></table>", "'UPC'", "A-3"),
        ("sku", "0071", '<p class="ref">Item no.: 007N (new)</p>', "pattern=", "0073"),
        ("stock", "21", '<p class="have">In stock (2N available)</p>', '".have"', 23),
        ("rating", "4.1", '<p class="stars">4,N</p>', '".stars"', Decimal("4.3")),
        ("day", "2026-05-01", '<p class="on">0N/05/2026</p>', "DMY", date(2026, 5, 3)),
        ("day", "1 May 2026", '<time datetime="2026-05-0N">Then</time>', "time", date(2026, 5, 3)),
        (
            "image",
            f"{ORIGIN}/i/1.jpg",
            '<img class="photo" src="/i/N.jpg">',
            "photo",
            f"{ORIGIN}/i/3.jpg",
        ),
        ("maker", "maker's 1", '<p class="by">By Maker’s N</p>', "pattern=", "Maker’s 3"),
    ],
)
def test_a_value_is_found_by_its_meaning_and_given_its_type(name, typed, markup, selector, third):
    pages = of_three(
        lambda n: markup.replace("N.", f"{n}.").replace("Now", "now").replace("N", str(n))
    )
    lesson = Lesson(pages, ("/p/1", {"name": "Thing 1", name: typed}))
    assert selector in lesson.source
    assert lesson.reads("/p/3", name) == third


@pytest.mark.parametrize(
    ("script", "selector"),
    [
        (
            '<script type="application/ld+json">{"@type": "Product", "offers": %s}</script>',
            "json_ld(",
        ),
        ('<script id="__NEXT_DATA__" type="application/json">{"p": %s}</script>', "__NEXT_DATA__"),
        ('<script>window.STATE = {"p": %s};</script>', "window.STATE"),
    ],
)
def test_structured_data_comes_before_a_generated_class(script, selector):
    pages = of_three(
        lambda n: f'<b class="css-1x2yz">{n}9,50 €</b>',
        lambda n: script % json.dumps({"price": n * 10 + 9.5, "priceCurrency": "EUR"}),
    )
    lesson = Lesson(pages, ("/p/1", {"name": "Thing 1", "price": "19.5"}))
    assert selector in lesson.source
    assert lesson.reads("/p/2", "price") == euros("29.5")


def test_a_code_that_is_only_in_the_address_is_read_from_it():
    pages = {
        f"/p/{name}-{n}71.html": html(name, f"<h1>{name}</h1>")
        for n, name in enumerate(["ab", "cd"], 1)
    }
    pages["/tools/"] = html("All", "".join(f'<p><a href="{path}">See</a></p>' for path in pages))
    lesson = Lesson(pages, ("/p/ab-171.html", {"name": "ab", "sku": "171"}))
    assert lesson.reads("/p/cd-271.html", "sku") == "271"


def test_two_prices_that_part_elsewhere_name_the_page_and_a_second_example_settles_it():
    pages = of_three(
        lambda n: f'<p class="gold">€{n}0</p><p class="blue">€{25 if n == 3 else n * 10}</p>'
    )
    first = ("/p/1", {"name": "Thing 1", "price": "10"})
    [note] = Lesson(pages, first).notes
    assert f"--page {ORIGIN}/p/3 price=VALUE" in note
    for price in ("25", "30"):
        lesson = Lesson(pages, first, ("/p/3", {"price": price}))
        assert (lesson.notes, lesson.reads("/p/3", "price")) == ([], euros(price))


def test_a_price_that_is_struck_out_on_other_pages_is_not_taken_there():
    tools = repriced(TOOLS, 1, 4, 7)
    lesson = Lesson(shop(tools, new_layout, new_list), ("/tools/garden-hoe", {"price": "28.76"}))
    assert [lesson.reads(tool.path, "price").amount for tool in tools] == [t.price for t in tools]
    assert (lesson.spider.detail_links, lesson.spider.next_page) == (".tile-link", "a[rel=next]")


def test_a_value_that_some_pages_lack_is_optional():
    pages = of_three(
        lambda n: (
            f'<p class="cost">€{n}</p><p class="by">Maker {n}</p>' * (n != 2)
            or '<p class="cost">€2</p>'
        )
    )
    lesson = Lesson(pages, ("/p/1", {"name": "Thing 1", "price": "1", "maker": "Maker 1"}))
    assert "maker: str | None" in lesson.source
    assert "price: Money =" in lesson.source


def test_a_key_that_two_records_share_is_refused():
    pages = of_three(lambda n: '<p class="sku">X1</p>')
    with pytest.raises(CannotLearn, match="sku cannot be the key"):
        Lesson(pages, ("/p/1", {"name": "Thing 1", "sku": "X1"}), key=["sku"])


def test_a_bare_number_needs_a_currency():
    pages = of_three(lambda n: f'<p class="cost">{n}7.50</p>')
    pages = {path: body.replace("£4.95", "today") for path, body in pages.items()}
    example = ("/p/1", {"name": "Thing 1", "price": "17.50"})
    with pytest.raises(CannotLearn, match="give --currency"):
        Lesson(pages, example)
    assert Lesson(pages, example, currency="EUR").reads("/p/2", "price") == euros("27.50")


def test_a_list_of_a_thousand_costs_a_few_dozen_requests():
    pages = {f"/p/{n}": html("A", f"<h1>Thing {n}</h1>") for n in range(1000)}
    pages["/tools/"] = html("All", "".join(f'<p><a href="{path}">See</a></p>' for path in pages))
    assert len(Lesson(pages, ("/p/1", {"name": "Thing 1"})).asked) < 36


def test_any_text_stays_a_string_in_the_spider():
    rng = random.Random(1)
    for _ in range(2000):
        text = "".join(rng.choices("\\\"'\n\r\0{}#aé\u2028\ud800😀 ", k=rng.randrange(6)))
        assert eval(literal(text)) == text


def test_a_row_that_moves_up_where_the_values_own_is_missing_is_not_taken_for_it():
    def table(n):
        own = f"<tr><th>Colour</th><td>Shade {n}</td></tr>" * (n != 2)
        own += "<tr><th>Kind</th><td>Tool</td></tr>"
        return f'<b class="cost">€{n}</b><table class="facts">{own}</table>'

    lesson = Lesson(
        of_three(table), ("/p/1", {"name": "Thing 1", "price": "1", "colour": "Shade 1"})
    )
    assert [lesson.reads(f"/p/{n}", "colour") for n in (2, 3)] == [None, "Shade 3"]


def test_letters_in_a_code_are_no_currency():
    pages = of_three(lambda n: f'<b class="cost">£{n}</b><i class="sku">TL00{n}</i>')
    assert Lesson(pages, ("/p/1", {"price": "1", "sku": "TL001"})).spider.currency == "GBP"


def test_a_pattern_does_not_rest_on_the_examples_own_words():
    pages = of_three(lambda n: f'<p class="lead">{"xyz"[n - 1] * 4} — does job {n}</p>')
    lesson = Lesson(pages, ("/p/1", {"name": "Thing 1", "summary": "does job 1"}))
    assert lesson.reads("/p/3", "summary") == "does job 3"


def test_a_tables_headings_and_spacers_are_no_rows():
    rows = "".join(
        f"<tr><td><b>{letter}</b></td></tr><tr><td></td></tr>"
        f"<tr><td><code>{letter}1</code></td><td><em>About {letter}</em></td></tr>"
        for letter in "abc"
    )
    pages = {"/tools/": html("Index", f"<table>{rows}</table>")}
    lesson = Lesson(pages, ("/tools/", {"module": "b1", "about": "About b"}))
    assert len(FetchedPage(pages["/tools/"], ORIGIN).root.css(lesson.spider.rows)) == 3


def test_a_front_page_gives_its_categories_and_not_its_shop_window():
    pages = shop()
    pages |= {"/dig/": plain_list(TOOLS[:4], "/dig/2"), "/dig/2": plain_list(TOOLS[4:8], None)}
    pages["/sow/"] = plain_list(TOOLS[8:], None)
    menu = '<a href="/about">Us</a><a href="/dig/">Dig</a><a href="/sow/">Sow</a>'
    pages["/"] = plain_list(TOOLS[1:3], None).replace("<nav>", f"<nav>{menu}")
    lesson = Lesson(pages, ("/tools/garden-hoe", {"price": "28.76", "sku": "GT-103"}), start="/")
    assert lesson.spider.start_urls == [f"{ORIGIN}/dig/", f"{ORIGIN}/sow/"]
    assert (lesson.spider.next_page, lesson.notes) == (".next", [])


def test_a_spider_that_would_not_come_to_its_own_example_says_so():
    pages = shop() | {"/tools/": plain_list(TOOLS[5:], None)}
    [note] = Lesson(pages, ("/tools/garden-hoe", {"price": "28.76"})).notes
    assert f"does not come to {ORIGIN}/tools/garden-hoe" in note


def test_a_zero_that_stands_for_no_price_is_refused():
    offer = '<meta itemprop="price" content="%s">'
    pages = of_three(lambda n: offer % (f"{n}7.50" if n < 3 else 0))
    lesson = Lesson(pages, ("/p/1", {"name": "Thing 1", "price": "17.5"}), currency="EUR")
    assert [lesson.reads(f"/p/{n}", "price") for n in (2, 3)] == [euros("27.5"), None]


@pytest.mark.parametrize("example", [TOOLS[1], TOOLS[2]], ids=["reduced", "regular"])
def test_a_sale_on_some_pages_is_read_and_a_neighbours_is_not(example):
    def layout(tool):
        price = f"<del>£{tool.was}</del> <ins>£{tool.price}</ins>" if tool.was else f"£{tool.price}"
        related = '<section class="related"><a href="/about">Other</a><ins>£1.50</ins></section>'
        return html(
            "A", f'<div class="own"><h1>{tool.name}</h1><p class="cost">{price}</p></div>{related}'
        )

    tools = repriced(TOOLS, 1, 4, 7)
    typed = {"name": example.name, "price": str(tools[TOOLS.index(example)].price)}
    lesson = Lesson(shop(tools, layout), (example.path, typed))
    assert [lesson.reads(tool.path, "price").amount for tool in tools] == [t.price for t in tools]


@pytest.mark.parametrize(
    "pager",
    [
        '<p class="pages"><a href="/tools/?page=1">1</a><a href="/tools/?page=2">2</a></p>',
        '<a class="px-3" href="/tools/?page=2"><svg></svg></a>',
        '<button class="more" data-url="/tools/?page=2">Show more</button>',
    ],
)
def test_the_next_page_is_found_by_its_url_too(pager):
    pages = shop() | {"/tools/": plain_list(TOOLS[:6], None).replace("</main>", f"{pager}</main>")}
    spider = Lesson(pages, ("/tools/garden-hoe", {"price": "28.76"})).spider
    first = FetchedPage(pages["/tools/"], f"{ORIGIN}/tools/")
    assert links_of(first, spider.next_page) == [f"{ORIGIN}/tools/?page=2"]
    assert links_of(first, spider.detail_links) == [ORIGIN + tool.path for tool in TOOLS[:6]]


def test_a_striped_table_gives_every_row_and_no_cell_is_taken_for_a_label():
    rows = "".join(
        f'<tr class="{"odd" if n % 2 else "even"}"><td>{name}</td><td>199{n}</td><td>{n}7</td></tr>'
        for n, name in enumerate(NAMES[:6])
    )
    pages = {
        "/tools/": html("All", f"<table><tr><th>A</th><th>B</th><th>C</th></tr>{rows}</table>")
    }
    spider = Lesson(pages, ("/tools/", {"name": "Rake", "year": "1991"})).spider
    found = FetchedPage(pages["/tools/"], ORIGIN).root.css(spider.rows)
    assert [read_record(spider.record, row, Site(ORIGIN)).year for row in found] == [
        *range(1990, 1996)
    ]


def test_a_sitemaps_other_folders_are_taken_if_their_pages_are_alike():
    paths = [f"/shop/{shelf}/{n}" for shelf in ("dig", "sow") for n in (1, 2, 3)]
    pages = {path: html("A", f'<h1>{path}</h1><b class="cost">€{path[-1]}7</b>') for path in paths}
    pages |= {"/shop/help/faq": html("A", "<h1>Help</h1>"), "/": html("A", "<h1>Welcome</h1>")}
    listed = "".join(f"<url><loc>{ORIGIN}{path}</loc></url>" for path in pages)
    pages["/sitemap.xml"] = f"<urlset>{listed}</urlset>"
    spider = Lesson(pages, (paths[0], {"name": paths[0], "price": "17"}), start="/").spider
    assert [path for path in pages if re.search(spider.detail_urls, ORIGIN + path)] == paths


def test_a_place_that_a_badge_shifts_is_in_doubt():
    pages = of_three(lambda n: f"<p>{'<i>New</i>' * (n == 3)}<i>Firm {n}</i><i>Town {n}</i></p>")
    notes = Lesson(pages, ("/p/1", {"name": "Thing 1", "firm": "Firm 1", "town": "Town 1"})).notes
    assert [note.partition(":")[0] for note in notes] == ["firm is in doubt", "town is in doubt"]


def test_a_whole_number_is_a_decimal_if_other_pages_have_fractions():
    pages = of_three(lambda n: f'<p class="weight">7{n}{".5" * (n == 3)} kg</p>')
    lesson = Lesson(pages, ("/p/2", {"name": "Thing 2", "weight": "72"}))
    assert lesson.reads("/p/3", "weight") == Decimal("73.5")
