"""Each template gives a spider that runs, and the examples are short and right."""

import ast
import shutil
from pathlib import Path

import pytest

from crawler.demo.shop import PRODUCTS
from crawler.demo.site import PracticeSite
from tests.sites import Reply, page, prose

EXAMPLES = Path(__file__).parents[3] / "examples"
NAMES = ["shop_listing", "shop_sitemap", "shop_api"]
PRICES = {product.name: {"amount": product.price, "currency": "GBP"} for product in PRODUCTS}


@pytest.fixture
def examples(mannerly):
    shutil.copytree(EXAMPLES, mannerly.folder, dirs_exist_ok=True)
    return mannerly


def generated(mannerly, template, url, **arguments):
    assert mannerly.run("genspider", "-t", template, "my-shop", url).code == 0
    result = mannerly.crawl("my-shop", **arguments)
    assert result.code == 0
    return result.rows


@pytest.mark.parametrize("name", NAMES)
def test_an_example_is_at_most_twenty_lines_imports_aside(name):
    source = (EXAMPLES / "spiders" / f"{name}.py").read_text("utf-8")
    imports = [node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom)]
    assert len(source.splitlines()) - len(imports) <= 20


def test_the_examples_fixtures_replay(examples):
    result = examples.run("check", *NAMES)
    assert result.code == 0
    assert "4 fixtures, 0 failed" in result.stdout


@pytest.mark.parametrize(
    ("name", "path"), list(zip(NAMES, ["/shop/", "/", "/api/products"], strict=True))
)
def test_an_example_gives_the_practice_sites_products(examples, serve, name, path):
    result = examples.crawl(name, url=serve(PracticeSite()).url + path)
    assert result.code == 0
    assert sorted(row["sku"] for row in result.rows) == [product.sku for product in PRODUCTS]
    assert {row["name"]: row["price"] for row in result.rows} == PRICES


@pytest.mark.slow
def test_the_listing_template_runs_in_an_empty_folder(mannerly, serve):
    rows = generated(mannerly, "listing", f"{serve(PracticeSite()).url}/shop/")
    assert {row["title"]: row["price"] for row in rows} == PRICES


@pytest.mark.slow
def test_the_sitemap_template_runs_in_an_empty_folder(mannerly, serve):
    rows = generated(mannerly, "sitemap", serve(PracticeSite()).url, AUTOTHROTTLE_MAX_DELAY=0.2)
    assert {row["title"]: row["price"] for row in rows if row["price"]} == PRICES


@pytest.mark.slow
def test_the_api_template_runs_in_an_empty_folder(mannerly, serve):
    rows = generated(mannerly, "api", f"{serve(PracticeSite()).url}/api/products")
    assert {row["id"]: row["name"] for row in rows} == {p.sku: p.name for p in PRODUCTS}


@pytest.mark.slow
def test_the_article_template_reads_a_list_or_a_feed(mannerly, serve):
    byline = (
        '<meta name="author" content="Ann Miller">'
        '<meta property="article:published_time" content="2025-03-04T09:00:00+01:00">'
    )
    pages = {
        "/news/": page("News", extra='<a href="/a">A</a> <a href="/b">B</a>'),
        "/a": page("Frost", head=byline),
        "/b": page("Thaw", extra='<time datetime="2025-03-05">Wednesday</time>'),
    }
    site = serve(pages)
    feed = f"<rss><channel><item><link>{site.url}/b</link></item></channel></rss>"
    pages["/feed"] = Reply(feed, headers={"Content-Type": "application/rss+xml"})
    rows = {row["title"]: row for row in generated(mannerly, "article", f"{site.url}/news/")}
    assert {title: (row["author"], row["published"]) for title, row in rows.items()} == {
        "Frost": ("Ann Miller", "2025-03-04T09:00:00+01:00"),
        "Thaw": (None, "2025-03-05"),
    }
    assert prose("Frost") in rows["Frost"]["text"]
    assert [r["title"] for r in mannerly.crawl("my-shop", url=f"{site.url}/feed").rows] == ["Thaw"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-t", "lisitng", "shop", "http://127.0.0.1/"], "there are api, article, listing"),
        (["-t", "api", "site", "http://127.0.0.1/"], "named 'site' already"),
        (["-t", "api", "shop", "http://127.0.0.1/?api_key=abc"], "use secret()"),
    ],
)
def test_genspider_refuses_a_mistake_and_writes_nothing(mannerly, arguments, words):
    result = mannerly.run("genspider", *arguments)
    assert result.code == 2
    assert words in result.stderr
    assert not (mannerly.folder / "spiders").exists()
