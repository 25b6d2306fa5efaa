"""A crawled corpus leaves as shards with a true card, and a refusal loses no permitted text."""

import json

import pyarrow.parquet as pq
import pytest

from crawler.feeds.data_card import FACTS
from tests.harness import wait_until
from tests.sites import page, plain

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def crawled(serve, new_mannerly):
    """Two nights of a site that refuses training, and of one with a copy of its essay."""

    def after_the_original(_):
        wait_until(lambda: hosts.original.hits("/essay"))
        return page("Mirror", links=["/a-copy-of-the-essay"])

    hosts = serve.hosts(
        original={
            "/robots.txt": plain("User-agent: *\nContent-Signal: ai-train=no\nDisallow: /shut\n"),
            "/": page("Original", links=["/essay", "/shut", "/missing"]),
            "/essay": page("Essay"),
        },
        mirror={
            "/": after_the_original,
            "/a-copy-of-the-essay": page("Essay"),
        },
    )
    mannerly = new_mannerly()
    for _ in range(2):
        result = mannerly.crawl("site", urls=[hosts.original.url, hosts.mirror.url])
        assert result.code == 0
    return mannerly, hosts, result


def exported(mannerly, *options):
    assert mannerly.run("export", "site", "-O", "corpus/", "--shard-rows", 1, *options).code == 0
    folder = mannerly.folder / "corpus"
    rows = pq.read_table(sorted(folder.glob("*.parquet"))).to_pylist()
    sources = sorted((row["title"], row["provenance"]["source"]) for row in rows)
    return sources, json.loads((folder / FACTS).read_bytes())


def test_each_text_is_there_once_and_two_nights_count_as_one(crawled):
    mannerly, hosts, last_night = crawled
    original, mirror = hosts.original.address, hosts.mirror.address
    rows, card = exported(mannerly)
    assert rows == [("Essay", original), ("Mirror", mirror), ("Original", original)]
    assert card["crawl"]["pages"] == last_night.pages
    assert card["crawl"]["pages"]["disallowed"] == card["dropped"]["duplicates"] == 1
    assert card["permissions"]["robots_verdict"] == {"allowed": 2, "no_rules": 1}


def test_the_mirrors_copy_comes_forward_for_a_purpose_that_the_original_refuses(crawled):
    mannerly, hosts, _ = crawled
    rows, card = exported(mannerly, "--purpose", "ai-train")
    assert rows == [("Essay", hosts.mirror.address), ("Mirror", hosts.mirror.address)]
    assert card["dropped"]["filters"] == {"--purpose": 2}
    assert card["dropped"]["replaced_by_a_duplicate"] == 1
