import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.page import Page
from crawler.rules.challenges import vendor_marks
from crawler.rules.challenges.detection import (
    PageKind,
    PageVerdict,
    SeenResponse,
    judge,
    judge_alone,
)
from crawler.rules.challenges.site_memory import SiteMemory
from tests.public_data import cases
from tests.rules.challenges import made_up_pages as made
from tests.rules.challenges.made_up_pages import ANALYTICS, NAV, STORY, STYLE, html, script


def answer(body, status=200, path="/page", headers=None, expected=None):
    url = f"https://a.test{path}"
    page = None if body is None else Page(body, url)
    lists = {name: [value] for name, value in (headers or {}).items()}
    return SeenResponse(
        url, status, lists, len((body or "").encode(errors="replace")), page, expected
    )


def kind(*args, floor=256, **kwargs):
    return judge(answer(*args, **kwargs), SiteMemory(), floor).kind


def each(pages):
    return pytest.mark.parametrize("body", pages.values(), ids=pages.keys())


def site_of_large_pages():
    memory = SiteMemory()
    for n in range(6):
        judge(answer(html(f"Page {n}", NAV + STORY, STYLE), path=f"/{n}"), memory)
    return memory


@pytest.mark.parametrize("table", [vendor_marks.MARKERS, ()], ids=["with vendors", "without"])
def test_every_public_challenge_is_caught_whatever_its_status(table, monkeypatch):
    monkeypatch.setattr(vendor_marks, "MARKERS", table)
    for case in cases("challenges"):
        body = case["bytes"].decode()
        assert kind(body, case["status"], headers=case["headers"]) is PageKind.CHALLENGE, case[
            "file"
        ]
        assert kind(body) is PageKind.CHALLENGE, case["file"]
        assert judge_alone(answer(body)).kind is PageKind.CHALLENGE, case["file"]


def test_no_public_page_is_taken_for_a_challenge():
    memory = SiteMemory()
    for n, case in enumerate(cases("articles") + cases("products") + cases("ordinary") * 4):
        found = judge(answer(case["bytes"].decode(), path=f"/{n}"), memory)
        assert found.kind is not PageKind.CHALLENGE, case["file"]
        assert found.kind is PageKind.PAGE or "url" not in case, case["file"]


@each(made.CHALLENGES)
def test_an_unlisted_vendors_challenge_is_caught(body):
    assert [kind(body, status) for status in (200, 403, 503)] == [PageKind.CHALLENGE] * 3
    assert judge_alone(answer(body)).kind is PageKind.CHALLENGE


@each(made.CHALLENGES_IF_SUCCESSFUL)
def test_an_empty_or_refusing_page_is_a_challenge_only_where_it_claims_success(body):
    assert kind(body) is PageKind.CHALLENGE
    assert kind(body, 403) is PageKind.PAGE


@each(made.PAGES)
def test_a_short_real_page_is_kept_even_at_many_urls_among_large_pages(body):
    memory = site_of_large_pages()
    for n in range(5):
        assert judge(answer(body, path=f"/copy/{n}"), memory).kind is PageKind.PAGE
    assert judge_alone(answer(body)).kind is PageKind.PAGE


@each(made.SHELLS)
def test_an_app_shell_needs_rendering_and_is_no_refusal(body):
    memory = site_of_large_pages()
    for n in range(5):
        assert judge(answer(body, path=f"/app/{n}"), memory).kind is PageKind.SHELL
    assert judge_alone(answer(body)).kind is PageKind.PAGE


@each(made.ERROR_PAGES)
def test_a_plain_error_page_is_no_challenge(body):
    for status in (301, 401, 403, 404, 429, 500, 503, 522):
        assert kind(body, status, floor=5000, expected=False) is PageKind.PAGE, status


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (403, {"cf-mitigated": "challenge"}, PageKind.CHALLENGE),
        (202, {"x-amzn-waf-action": "Challenge"}, PageKind.CHALLENGE),
        (403, {"server": "AkamaiGHost"}, PageKind.CHALLENGE),
        (302, {"location": "https://g.test/sorry/index?continue=x"}, PageKind.CHALLENGE),
        (307, {"location": "/blocked?url=L2E=&uuid=1"}, PageKind.CHALLENGE),
        (302, {"location": "/sorry/we-moved"}, PageKind.PAGE),
        (301, {"location": "/blocked-drains?url=1"}, PageKind.PAGE),
        (302, {"location": "http://["}, PageKind.PAGE),
        (404, {"server": "AkamaiGHost"}, PageKind.PAGE),
        (200, {"server": "cloudflare", "x-datadome": "protected", "x-iinfo": "1"}, PageKind.PAGE),
    ],
)
def test_only_headers_that_mean_a_refusal_decide(status, headers, expected):
    assert kind(None, status, headers=headers) is expected


@pytest.mark.parametrize(
    ("body", "options", "expected"),
    [
        ("", {"status": 204}, PageKind.PAGE),
        ("", {"status": 304}, PageKind.PAGE),
        (None, {"floor": 5000}, PageKind.PAGE),
        ("", {"floor": 0}, PageKind.PAGE),
        ("blocked", {"floor": 0}, PageKind.PAGE),
        (html("Ferry", STORY), {"floor": 5000}, PageKind.CHALLENGE),
        (html("Ferry", STORY), {"floor": 5000, "expected": True}, PageKind.CHALLENGE),
        (html("Ferry", STORY * 99), {"expected": False}, PageKind.CHALLENGE),
        (html("", made.COOKIE), {"expected": True}, PageKind.PAGE),
        (html("", "<div id=px-captcha></div>"), {"expected": True}, PageKind.CHALLENGE),
        ("<div>" * 6000, {}, PageKind.PAGE),
    ],
    ids=lambda value: str(value)[:30],
)
def test_floors_and_the_spiders_expectation_apply_to_successful_html(body, options, expected):
    assert kind(body, **options) is expected


def test_the_learned_floor_decides_only_with_other_signs():
    body = html("Shop", "<p>We protect this shop.</p>" + script("fetch('/t?token=1')"))
    assert kind(body) is PageKind.PAGE
    assert judge(answer(body), site_of_large_pages()).kind is PageKind.CHALLENGE


def wall(n):
    return html(
        "Notice",
        f"<h1>We could not serve https://a.test/item/{n}</h1><p>Our systems keep it safe for "
        "everyone, and something in this visit did not look the way we expect. Should that go on, "
        f"the administrator can restore access.</p>{STORY * 2}<p>Ticket {n * 7919 + 10**15:x}, "
        f"Fri, 25 Dec 2026 09:1{n % 10}:00, from 192.0.2.{n}</p>" + script(f"var nonce='{n}'"),
    )


def test_one_template_answering_many_urls_is_a_challenge_and_retracts_the_earlier_ones():
    stored, found = None, []
    for n in (1, 1, 1, 2, 3, 4, 1):
        memory = SiteMemory.from_json(stored)
        found.append(judge(answer(wall(n), path=f"/item/{n}"), memory))
        stored = memory.to_json()
    template, reason = found[0].template, found[-1].reason
    assert template
    assert found == [
        *[PageVerdict(PageKind.PAGE, template=template)] * 4,
        PageVerdict(PageKind.CHALLENGE, reason, template, retract=True),
        *[PageVerdict(PageKind.CHALLENGE, reason)] * 2,
    ]


@pytest.mark.parametrize(
    "body",
    [
        html("Ferry", f"<h1>Ferry</h1>{STORY}{ANALYTICS}"),
        html("Ferry", f"<h1>Ferry</h1>{STORY}" + script("var csrf_token='%'")),
        html("Product %", "<h1>Product %</h1><p>In stock.</p>" + made.TOKEN_FORM),
        html("Shop", "<p>Product %</p><p>Reference: AB12345%</p>" + made.TOKEN_FORM),
        html("Shop", "<p>Barcode 400638133393%</p>" + made.TOKEN_FORM),
        html("Oops", "<p>Your request for /p/% was not found. Try again. Ref: 9f8e7d%a</p>"),
        html("Search", "<p>No results. Try again.</p>" + script("var token='%'")),
        html("Photo", "<img src=/photo?n=%><p>At the quay.</p>" + made.TOKEN_FORM),
        html("Safety", f"{NAV}<p>We protect and secure access to your device with a firewall.</p>"),
    ],
    ids=range(9),
)
def test_duplicates_missing_pages_and_near_twins_are_no_template(body):
    memory = site_of_large_pages()
    for n in range(6):
        found = judge(answer(body.replace("%", str(n)), path=f"/p/{n}"), memory)
        assert found.kind is PageKind.PAGE


def test_a_proven_template_is_forgotten_after_many_good_pages():
    memory = SiteMemory()
    for n in range(3):
        judge(answer(wall(n), path=f"/item/{n}"), memory)
    for n in range(250):
        memory.note_page(f"https://a.test/{n}", 9000)
    assert judge(answer(wall(1), path="/item/1"), memory).kind is PageKind.PAGE


def test_the_memory_stays_small():
    memory = SiteMemory()
    for n in range(500):
        memory.note_page(f"https://a.test/{n}", 15_000_000)
        memory.note_template(f"{n // 3:012x}", f"https://a.test/{n}")
    assert len(memory.to_json()) < 1024


@pytest.mark.parametrize("text", [None, "", "{", "[]", '{"sizes":{"a":"b"},"templates":{}}'])
def test_an_unreadable_memory_is_an_empty_one(text):
    assert SiteMemory.from_json(text).to_json() == SiteMemory().to_json()


PARTS = [*made.CHALLENGES.values(), *made.PAGES.values(), wall(1), "\0", "\ud800", "<meta"]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.integers(0, len(PARTS) - 1), max_size=3),
    st.sampled_from([200, 202, 302, 403, 404]),
    st.text(max_size=8),
)
def test_seeing_the_same_answer_again_teaches_nothing(parts, status, path):
    memory = SiteMemory()
    seen = answer("".join(PARTS[n] for n in parts), status, f"/{path}")
    first, learned = judge(seen, memory), memory.to_json()
    assert judge(seen, memory) == first
    assert SiteMemory.from_json(memory.to_json()).to_json() == learned
