"""Learns on one public page of a shop, and reads its others: `python -m benchmarks.learning`.

Each page is the example in turn. As in `learn`, the others are seen without their values, behind a
made-up list. Each labelled value of another page is counted as right, wrong or refused.
"""

import argparse
import asyncio
from collections import Counter, defaultdict
from decimal import Decimal
from html import escape

from benchmarks.products import MARKUP
from crawler import Site, read_record
from crawler.extract.page import Page
from crawler.extract.structured.products import read_products
from crawler.learning.exploring import CannotLearn, Explorer, UserExample
from crawler.learning.samples import FetchedPage, folded
from crawler.learning.source_text import spider_source
from crawler.urls.normalization import origin_of
from tests.public_data import cases


def labelled_pages():
    """Each with the values that its set accepts."""
    for case in (*cases("products"), *cases("products-unmarked")):
        values = {name: case.get(f"{name}s", []) for name in ("name", "price", "sku")}
        yield case["url"], case["bytes"].decode(), values, case.get("currency_code")


def pages_without_their_markup():
    """Each with the values that its markup had."""
    for case in (*cases("products"), *(c for c in cases("pages") if c["type"] == "product")):
        html = case["bytes"].decode()
        found = [each.product for each in read_products(Page(html, case["url"]))]
        if found and found[0].price and found[0].price_source != "page":
            values = {
                "name": [found[0].name],
                "price": [str(p.price.amount) for p in found if p.price],
            }
            yield case["url"], MARKUP.sub("", html), values, found[0].price.currency


def learn(pages, url, values, currency):
    """The spider's class."""

    async def fetch(wanted):
        return (wanted, b"", pages[wanted]) if wanted in pages else "404"

    cards = "".join(f'<li class="card"><a href="{escape(each)}">More</a></li>' for each in pages)
    start = FetchedPage(f"<ul>{cards}</ul>", f"{origin_of(url)}/all")
    explorer = Explorer(fetch, [UserExample(url, values)], (), currency)
    plan = asyncio.run(explorer.learn(start, start.url, ())).plan
    exec(source := spider_source("shop", plan), scope := {})
    return scope["ShopSpider"], source


def spiders_for(pages, url, values, currency, say):
    """By field. If the values cannot be learned together, each is tried alone, as a user would."""
    try:
        spider, source = learn(pages, url, values, currency)
    except CannotLearn as error:
        if len(values) == 1:
            say(f"refused: {error}")
            return {}
        alone = (spiders_for(pages, url, dict([each]), currency, say) for each in values.items())
        return {name: spider for each in alone for name, spider in each.items()}
    say(source[source.index("class Item") : source.index("    url:")])
    return dict.fromkeys(values, spider)


def value_of(spider, name, url, html):
    site = Site(url, None, spider.currency, spider.decimal_separator, spider.date_order)
    return getattr(read_record(spider.record, FetchedPage(html, url).root, site), name)


def verdict(value, accepted):
    if value is None:
        return "refused" if accepted else "right"
    if hasattr(value, "amount"):
        return "right" if value.amount in map(Decimal, accepted) else "wrong"
    return "right" if folded(value) in map(folded, accepted) else "wrong"


def measure(pages, say):
    shops, counts = defaultdict(list), Counter()
    for page in pages:
        shops[origin_of(page[0])].append((page[0].partition("#")[0], *page[1:]))
    for shop in (each for each in shops.values() if len(each) > 1):
        bodies = {url: html for url, html, _, _ in shop}
        for url, _, values, currency in shop:
            say(f"--- {url}")
            given = {name: accepted[0] for name, accepted in values.items() if accepted}
            spiders = spiders_for(bodies, url, given, currency, say) if given else {}
            for other, html, labels, _ in (each for each in shop if each[0] != url):
                for name in given:
                    value = value_of(spiders[name], name, other, html) if name in spiders else None
                    counts[found := verdict(value, labels[name])] += 1
                    if found != "right":
                        say(f"{found}: {name} {value!r}, not {labels[name]}, at {other}")
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verbose", action="store_true")
    say = print if parser.parse_args().verbose else lambda line: None
    for pages in (labelled_pages, pages_without_their_markup):
        counts = measure(pages(), say)
        told = ", ".join(f"{counts[each]} {each}" for each in ("right", "wrong", "refused"))
        print(f"{pages.__name__.replace('_', ' ')}: {told}")


if __name__ == "__main__":
    main()
