"""Documents join groups by text, by canonical URL and by likeness, across sources and runs."""

import random
from itertools import permutations

import pytest

from crawler.extract.text.minhash import signature_of
from crawler.store.dataset import text_index
from crawler.store.dataset.duplicate_groups import join_groups
from crawler.store.db.schema import text_keys
from crawler.store.db.schema import texts as texts_table
from crawler.store.runs.jobs import Job, Mode, Resume, open_run
from crawler.store.values.entries import CommitEntry, HostId, Item, Sketch, line_digest


def words(seed, number=600):
    return [f"w{n}" for n in random.Random(seed).sample(range(10**6), number)]


def like(text, jaccard, seed="tail"):
    """The same start, and another end."""
    runs = len(text) - 4
    changed = round(runs * (1 - jaccard) / (1 + jaccard))
    return text[:-changed] + words(f"{seed} {text[0]}", changed)


def document(url, text, canonical=None, corpus="site"):
    source, key, text = url.partition("/")[0], line_digest(url.encode()), " ".join(text)
    claim = line_digest((canonical or url).encode())
    sketch = Sketch(corpus, line_digest(text.encode()), claim, signature_of(text))
    item = Item(key, sketch, len(url), True, 0, key, key, b"")
    return CommitEntry(HostId(source, source), url_key=key), item


@pytest.fixture
def join(db, folder):
    """Each call is a run of its own."""

    def joined(*batch):
        run, _ = open_run(db, folder, Job("site", {}), Mode.CRAWL, Resume.NEVER, 0, 0)
        return join_groups(db, run, batch)

    return joined


@pytest.mark.parametrize(("jaccard", "low", "high"), [(0.9, 297, 300), (0.5, 0, 2)])
def test_near_duplicates_are_found_and_half_alike_texts_are_not(join, jaccard, low, high):
    originals = [words(seed, 200) for seed in range(300)]
    first = join(*(document(f"a/{n}", text) for n, text in enumerate(originals)))
    second = join(*(document(f"b/{n}", like(text, jaccard)) for n, text in enumerate(originals)))
    assert low <= sum(a.group == b.group for a, b in zip(first, second, strict=True)) <= high


def test_a_copy_in_the_same_batch_is_a_duplicate_and_a_latecomer_ranks_lower(join):
    text = words(1)
    first, copy = join(document("original/long", text), document("b/", like(text, 0.95)))
    assert (first.group, first.duplicate, copy.duplicate) == (copy.group, False, True)
    assert first.rank < copy.rank
    copy, first = join(
        document("b/", like(text, 0.95)), document("original/long", like(text, 0.97))
    )
    assert first.rank < copy.rank


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("order", list(permutations(["original/long", "b/"])), ids=" ".join)
def test_an_original_stays_ahead_of_its_mirror_when_both_are_rewritten(join, order, together):
    join(document("original/long", words(1)), document("b/", words(1)))
    rewritten = [document(url, words(2)) for url in order]
    members = join(*rewritten) if together else [join(each)[0] for each in rewritten]
    assert kept(members, order) == ["original/long"]


def test_an_original_stays_ahead_of_a_mirror_that_has_the_text_twice(join):
    urls = ["b/", "b/again", "original/long"]
    join(*(document(url, words(1)) for url in ["original/long", "b/", "b/again"]))
    assert kept([join(document(url, words(2)))[0] for url in urls], urls) == ["original/long"]


def test_a_former_mirror_goes_ahead_of_those_that_copy_its_own_text(join):
    join(document("a/", words(1)), document("b/long", words(1)))
    urls = ["b/long", "c/"]
    assert kept([join(document(url, words(2)))[0] for url in urls], urls) == ["b/long"]


def test_a_new_version_is_no_duplicate_of_the_old_one(join):
    join(document("a/", words(1)))
    assert not join(document("a/", like(words(1), 0.95)))[0].duplicate


def test_a_page_that_is_rewritten_leaves_its_group_to_the_copy(join):
    _, copy = join(document("a/", words(1)), document("b/", words(1)))
    [rewritten] = join(document("a/", words(2)))
    [third] = join(document("c/", words(1)))
    assert third.group == copy.group != rewritten.group


def test_a_chain_of_small_edits_does_not_join_unlike_texts(join):
    long = words(1, 1200)
    chain = join(*(document(f"{n}/", long[n : n + 600]) for n in range(0, 201, 20)))
    assert chain[0].group == chain[1].group != chain[-1].group


def kept(members, urls):
    best = {}
    for member, url in sorted(zip(members, urls, strict=True), key=lambda each: each[0].rank):
        best.setdefault(member.group, url)
    return sorted(best.values())


@pytest.mark.parametrize("banner", [[], ["mirrored"]])
@pytest.mark.parametrize("order", list(permutations(["a/1", "a/2", "b/1", "b/2"])), ids=" ".join)
def test_two_versions_of_a_page_stay_and_their_mirror_goes_in_any_order(join, order, banner):
    texts = {url: [*words(1), url[-1], *banner * (url[0] == "b")] for url in order}
    members = join(*(document(url, texts[url]) for url in order))
    assert kept(members, order) == [f"{order[0][0]}/1", f"{order[0][0]}/2"]
    assert len({member.near_group or member.group for member in members}) == 1


def test_a_mirror_of_one_version_does_not_stand_for_the_other(join):
    order = ["b/2", "a/1", "a/2"]
    members = join(*(document(url, [*words(1), url[-1]]) for url in order))
    assert kept(members, order) == ["a/1", "b/2"]


def test_a_canonical_merges_only_where_the_text_agrees(join):
    texts = [words(seed) for seed in range(30)]
    first = join(*(document(f"a/{n}", text) for n, text in enumerate(texts)))

    def merged(source, jaccard, claims):
        batch = [
            document(f"{source}/{n}", like(text, jaccard, source), f"a/{n}" if claims else None)
            for n, text in enumerate(texts)
        ]
        return sum(a.group == b.group for a, b in zip(first, join(*batch), strict=True))

    assert merged("b", 0.75, claims=False) < 10 < 22 < merged("c", 0.75, claims=True)
    assert merged("d", 0.5, claims=True) == 0


def test_a_copy_is_found_among_many_pages_of_one_template(join):
    pages = [words("template", 300) + words(seed, 200) for seed in range(300)]
    first = join(*(document(f"a/{n}", text, "a/") for n, text in enumerate(pages)))
    assert len({member.group for member in first}) == 300
    assert join(document("b/", like(pages[-1], 0.95)))[0].group == first[-1].group


def test_each_spider_has_a_corpus_of_its_own(join):
    one, other = join(document("a/", words(1)), document("b/", words(1), corpus="broad"))
    assert one.group != other.group


def test_no_key_outlives_its_text(db, join):
    join(document("a/", words(1)))
    join(document("a/", words(2)))
    assert len(db.execute(text_keys.select()).all()) == 10
    text_index.erase(db, texts_table.c.source == "a")
    assert db.execute(text_keys.select()).all() == db.execute(texts_table.select()).all() == []
