"""A corpus of Debian's Python and PostgreSQL manuals, with an edited mirror of the second."""

import gzip
import json
import re
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.nginx import POSTGRESQL_DOCS, nginx

pytestmark = [pytest.mark.servers, pytest.mark.timeout(1200)]

ORIGINAL, MIRROR = "127.0.0.2", "127.0.0.3"
# In each of the original's pages, and in none of the mirror's.
MARK = b"pgsql-docs@lists.postgresql.org"
# The spider and the source, as they lie side by side in the row of each of its items.
IN_A_ROW = f"site{ORIGINAL}".encode()


def mirrored(html):
    """Under a banner of its own, and with every twenty-fifth "the" replaced."""
    numbers = count(1)
    html = re.sub(r" the ", lambda _: " the " if next(numbers) % 25 else " that ", html)
    html = re.sub(r"<body[^>]*>", r"\g<0><header>A mirror in the hills</header>", html)
    return html.replace(MARK.decode(), "keeper@mirror.example")


def exported(mannerly):
    """By source, the texts of the files behind the exported URLs."""
    assert mannerly.run("export", "site", "-O", "corpus/", "--format", "jsonl").code == 0
    found = {}
    for shard in (mannerly.folder / "corpus").glob("*.jsonl"):
        for row in map(json.loads, shard.read_bytes().splitlines()):
            texts = found.setdefault(row["provenance"]["source"], {})
            name = row["url"].split("/", 3)[3] or "index.html"
            assert name not in texts
            texts[name] = row["text"]
    return found


def traces(data, *marks):
    found = []
    for file in filter(Path.is_file, data.rglob("*")):
        content = file.read_bytes()
        content = gzip.decompress(content) if file.suffix == ".gz" else content
        found += [(file.relative_to(data).parts[0], mark) for mark in marks if mark in content]
    return set(found)


@pytest.fixture(scope="module")
def corpus(python_docs, new_mannerly, tmp_path_factory):
    if not POSTGRESQL_DOCS.is_dir():
        pytest.skip("needs the Debian package postgresql-doc-15")
    copy, mannerly = tmp_path_factory.mktemp("mirror"), new_mannerly()
    for file in POSTGRESQL_DOCS.glob("*.html"):
        (copy / file.name).write_text(mirrored(file.read_text("utf-8")), "utf-8")
    with ExitStack() as stack:
        original = stack.enter_context(nginx(POSTGRESQL_DOCS, ORIGINAL))
        mirror = stack.enter_context(nginx(copy, MIRROR))
        urls = [f"{python_docs.url}/", f"{original.url}/"]
        assert mannerly.crawl("site", urls=urls, feed=None, timeout=400).code == 0
        assert mannerly.crawl("site", url=f"{mirror.url}/", feed=None, timeout=400).code == 0

    def state():
        return SimpleNamespace(
            texts=exported(mannerly),
            verified=mannerly.run("verify", "--json"),
            traces=traces(mannerly.data, MARK, f"{original.url}/".encode(), IN_A_ROW),
        )

    before = state()
    assert mannerly.run("forget", ORIGINAL, "--yes").code == 0
    return SimpleNamespace(before=before, after=state(), names={f.name for f in copy.iterdir()})


def test_each_page_is_exported_once_and_from_the_original(corpus):
    texts = corpus.before.texts
    assert set(texts) == {"127.0.0.1", ORIGINAL}
    assert set(texts[ORIGINAL]) == corpus.names
    assert sum(name.endswith(".html") for name in texts["127.0.0.1"]) > 500


def test_forgetting_the_original_brings_the_edited_copies_forward(corpus):
    before, after = corpus.before.texts, corpus.after.texts
    assert set(after) == {"127.0.0.1", MIRROR}
    assert after["127.0.0.1"] == before["127.0.0.1"]
    assert set(after[MIRROR]) == corpus.names
    assert sum(after[MIRROR][name] != before[ORIGINAL][name] for name in corpus.names) > 400


def test_nothing_of_the_original_is_left_in_any_file(corpus):
    assert {place for place, _ in corpus.before.traces} >= {"warc", "items", "state.sqlite", "runs"}
    assert corpus.after.traces == set()


def test_it_verifies_before_and_after(corpus):
    for state, manuals in ((corpus.before, 2), (corpus.after, 1)):
        assert state.verified.code == 0
        checked = json.loads(state.verified.stdout)
        assert checked["items"] + checked["duplicates"] > 500 + manuals * len(corpus.names)
