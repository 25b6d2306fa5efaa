"""The trap rule, on whole sites that are walked in memory."""

import random
import re
from collections import Counter, deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.page import Page
from crawler.rules.traps.budgets import Lineage, SourceBudgets, heritage
from crawler.rules.traps.novelty import Novelty, NoveltyCheck, PageSketch
from crawler.rules.traps.seen_text import Seen
from crawler.rules.traps.url_patterns import regex_for, shape_of
from crawler.urls.normalization import normalise
from tests import plain_trap_sites, trap_sites
from tests.sites import page
from tests.trap_sites import front, letters

TRAPS = trap_sites.TRAPS | plain_trap_sites.TRAPS
HONEST = trap_sites.HONEST | plain_trap_sites.HONEST
QUICK = (
    "calendar by offset",
    "deepening path",
    "facets in the query",
    "soft 404",
    "cursors",
    "five words a page",
)


def cases(sites):
    return [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in sites]


SITE = "http://a.example"


def walk(answer, limit=2500, forgets_every=None):
    """Breadth first, as the frontier goes. Returns the paths fetched, and those cut."""
    ledger, seen, fetched, cut = SourceBudgets(), Seen(words=2**16), [], {}
    queue, known = deque([(f"{SITE}/", Lineage(), None)]), {f"{SITE}/"}
    while queue and len(fetched) < limit:
        url, lineage, parent = queued = queue.popleft()
        candidate = ledger.candidate(url, lineage, parent)
        if ruling := ledger.rule(candidate):
            ledger.enforce(candidate, ruling)
            if not ruling.probe:
                cut.setdefault(ruling.tag, []).append(queued)
                continue
        fetched.append(url.removeprefix(SITE))
        read = Page(answer(fetched[-1]), url)
        leads = [u for u in read.links if (n := normalise(u)) not in known and not known.add(n)]
        content = PageSketch(url, read.title or "", read.main_text, leads, read)
        finding = NoveltyCheck(seen, "a.example", content, ledger.fruitful).finding(candidate.steps)
        queue.extendleft(reversed(cut.pop(ledger.record(candidate, finding, ruling), [])))
        handed_down = heritage(candidate, finding) or Lineage()
        queue += [(lead, handed_down, len(fetched)) for lead in leads]
        if forgets_every and len(fetched) % forgets_every == 0:
            ledger, seen = SourceBudgets.from_json(ledger.to_json()), Seen(words=2**16)
            ledger.grow_wary()
    return fetched, [url.removeprefix(SITE) for entries in cut.values() for url, *_ in entries]


@pytest.mark.parametrize("name", cases(TRAPS))
def test_a_trap_costs_under_150_requests(name):
    fetched, cut = walk(TRAPS[name], limit=300)
    assert len(fetched) < 150
    assert cut


@pytest.mark.parametrize("name", cases(HONEST))
def test_an_honest_site_loses_nothing(name):
    answer, pages = HONEST[name]
    fetched, cut = walk(answer)
    assert (len(fetched), cut[:3]) == (pages, [])


@pytest.mark.parametrize("name", ["calendar by offset", "soft 404", "one page, numbered"])
def test_forgetting_all_text_gives_a_trap_no_fresh_budget(name):
    assert len(walk(TRAPS[name], limit=300, forgets_every=30)[0]) < 150


def test_an_honest_chain_outlives_a_trap_of_its_own_pattern():
    chain = [f"/post/{letters(random.Random(n))}-tale" for n in range(300)]

    def answer(path):
        if path == "/":
            return front([chain[0], "/post/lost-tale"])
        if path not in chain:
            return TRAPS["soft 404"](path)
        number = chain.index(path)
        # Now and then a page repeats the one before.
        return page(f"Tale {number - (number % 50 == 49)}", chain[number + 1 : number + 2])

    fetched, _ = walk(answer)
    assert set(chain) <= set(fetched)
    assert len(fetched) - len(chain) < 150


@pytest.mark.parametrize("hubs", [["/all"], ["/dead", "/live"]])
def test_honest_pages_queued_behind_a_trap_of_their_pattern_are_found(hubs):
    items = [f"/item/{n}" for n in range(1200)]
    listed = {"/": hubs, "/all": items, "/dead": items[:1000], "/live": items[1000:1005]}

    def answer(path):
        copy = path not in listed and int(path[6:]) < 1000
        return page("Gone away" if copy else path, listed.get(path, ()))

    fetched, _ = walk(answer)
    honest = set(items[1000:]) & set(listed[hubs[-1]])
    assert honest <= set(fetched)
    assert len(fetched) - len(honest) < 250


@pytest.mark.slow
def test_honest_pages_in_a_traps_directory_do_not_keep_it_alive():
    def answer(path):
        if not path.startswith("/shop/item"):
            return (
                front(["/shop/", "/shop/item/1"])
                if path == "/"
                else TRAPS["facets in the path"](path)
            )
        number = int(path[11:])
        return page(path, [f"/shop/item/{n}" for n in range(number * 8, number * 8 + 8) if n < 900])

    kinds = Counter("item" in path for path in walk(answer)[0])
    assert kinds[True] == 1 + 8 + 64 + 900 - 512
    assert kinds[False] < 150


def test_text_is_new_to_each_source():
    seen, content = Seen(words=2**16), PageSketch(f"{SITE}/a", "Title", "Some words of its own")
    findings = [NoveltyCheck(seen, name, content, lambda _: False).finding(0) for name in "aba"]
    assert findings == [Novelty.NEWS, Novelty.NEWS, Novelty.REPEAT]


def test_what_is_met_often_outlasts_a_flood_and_the_rest_is_forgotten():
    seen = Seen(marks=100, words=2**10)
    assert seen.new_lines("a", ["once", "often"]) == seen.new("a", ["once", "often"]) != []
    for number in range(10_000):
        for new in (seen.new, seen.new_lines):
            assert "often" not in new("a", [str(number), "often"])
    assert seen.is_new("a", "once")


def test_a_ledger_stays_small_and_keeps_its_traps():
    ledger = SourceBudgets()
    trap = ledger.candidate(f"{SITE}/trap/1", Lineage(), None)
    for _ in range(100):
        ledger.record(trap, Novelty.REPEAT)
    for number in range(2000):
        name = letters(random.Random(number))
        ledger.record(ledger.candidate(f"{SITE}/{name}/a/b", Lineage(), None), Novelty.REPEAT)
    assert len(ledger.to_json()) < 30_000
    assert SourceBudgets.from_json(ledger.to_json()).rule(trap)


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("/cal/2026/05", "/cal/{n}/{n}"),
        ("/cal?m=5&y=2026&m=6", "/cal?m=*&y=*"),
        ("/blog/some-title.html", "/blog/*.html"),
        ("/list/page-7", "/list/page-{n}"),
        ("/s/9f86d081884c7d65/home", "/s/{id}/*"),
        ("/about?visit=9f86d081884c7d65", "/*?visit=*"),
    ],
)
def test_a_pattern_has_blanks_for_what_varies(path, pattern):
    assert shape_of(SITE + path).pattern == f"a.example{pattern}"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab1/?&=.-%2*{}( é", max_size=25), st.text(max_size=80))
def test_any_page_can_be_read_and_its_override_matches_it(path, text):
    url = Page('<a href="http://www.a.example/' + path + '">', SITE).links[0]
    shape = shape_of(url)
    assert re.search(regex_for(shape.pattern), url)
    assert re.search(regex_for(shape.section), url)
    seen, content = Seen(words=2**16), PageSketch(url, "", text)
    findings = [NoveltyCheck(seen, "a", content, lambda _: False).finding(0) for _ in range(3)]
    assert findings[-1] is Novelty.REPEAT
