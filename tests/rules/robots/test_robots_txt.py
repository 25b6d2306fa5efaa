"""Reading robots.txt."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.rules.robots.robots_txt import MAX_BYTES, Access, Decision, Robots, access
from crawler.rules.robots.usage_signals import Usage
from tests.public_data import cases

CLOSED_TO_ALL = "User-agent: *\nDisallow: /\n"

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def robots(text):
    return Robots(text if isinstance(text, bytes) else text.encode(), "Mannerly")


def allows(text, path="/page"):
    return robots(text).decide(f"https://a.test{path}").allowed


def test_the_public_cases_are_right_except_where_they_contradict_the_rfc():
    standard = [case for case in cases("robots") if case["standard"]]
    wrong = [
        case["url"]
        for case in standard
        if Robots(case["bytes"], case["user_agent"]).decide(case["url"]).allowed != case["allowed"]
    ]
    assert len(wrong) <= 3
    # RFC 9309 §2.2.2 always allows /robots.txt, and has URLs escaped before they are compared.
    assert [url for url in wrong if url.isascii() and not url.endswith("/robots.txt")] == []


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        *[(status, Access.RULES) for status in (200, 204)],
        *[(status, Access.NO_RULES) for status in (301, 401, 403, 404, 410)],
        *[(status, Access.CLOSED) for status in (429, 500, 503, 999)],
    ],
)
def test_the_status_opens_or_closes_a_site(status, expected):
    assert access(status, b"") is access(status, CLOSED_TO_ALL.encode()) is expected


@pytest.mark.parametrize(
    "body",
    [
        "<html><body><pre>User-agent: *\nDisallow: /a?b&amp;copy=1</pre></body></html>",
        "<!DOCTYPE html><title>x</title><p><b>User-agent:</b>&nbsp;*<br>Disallow: /a?b&copy=1</p>",
        "<br><b>Warning</b>: headers already sent<br>\nUser-agent: *\nDisallow: /a?b&copy=1",
        "User-agent: *\nDisallow: /a?b&copy=1\n<html>" + "<p>Welcome</p>" * 100,
    ],
    ids=["pre", "line breaks", "after a warning", "before a page"],
)
def test_directives_in_a_little_html_are_rules(body):
    assert access(200, body.encode()) is Access.RULES
    assert robots(body).decide("https://a.test/a?b&copy=1").rule == "Disallow: /a?b&copy=1"


@pytest.mark.parametrize(
    "body",
    [
        "\ufeff\n<!doctype html><h1>Not found</h1><button>Allow cookies</button><a>Sitemap</a>",
        f"<html><script>const example = `\n{CLOSED_TO_ALL}`</script></html>",
        f"<html><p>{'How to keep crawlers out. ' * 40}</p><pre>{CLOSED_TO_ALL}</pre></html>",
    ],
    ids=["soft 404", "script", "tutorial"],
)
def test_an_ordinary_page_has_no_rules(body):
    assert access(200, body.encode()) is Access.NO_RULES
    assert allows(body)


def test_real_pages_have_no_rules():
    pages = cases("articles") + cases("ordinary") + cases("products")
    assert {access(200, page["bytes"]) for page in pages} == {Access.NO_RULES}


@pytest.mark.parametrize(
    ("agent", "ours"),
    [
        *[(agent, True) for agent in ("mannerly", "MANNERLY/2.0", "Mannerly*", "*")],
        *[(agent, False) for agent in ("Manner", "Mannerly-News", "Mannerly2", "Unmannerly", "")],
    ],
)
def test_a_group_is_chosen_by_the_whole_token(agent, ours):
    assert allows(f"User-agent: {agent}\nDisallow: /") is not ours


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        (CLOSED_TO_ALL + "User-agent: Mannerly\nDisallow:", True),
        (CLOSED_TO_ALL + "User-agent: Mannerly", True),
        ("User-agent: Mannerly\nDisallow:\n" + CLOSED_TO_ALL, True),
        ("User-agent: Mannerly\nDisallow: /a\nUser-agent: mannerly\nDisallow: /p", False),
        ("User-agent: Mannerly\n\nSitemap: /s\nOdd: 1\nUser-agent: b\nDisallow: /", False),
        ("User-agent: Mannerly\nCrawl-delay: 1\nUser-agent: b\nDisallow: /", False),
        ("Disallow: /\nUser-agent: *\nDisallow: /a", True),
        ("user agent *\rDissallow : /page", False),
        ("User-agent: *\n# no longer\u2028Disallow: /", True),
    ],
)
def test_lines_form_groups_and_groups_merge(text, allowed):
    assert allows(text) is allowed


@pytest.mark.parametrize(
    ("rules", "path", "allowed"),
    [
        ("Disallow: /a\nAllow: /a", "/a", True),
        ("Disallow: /a*\nAllow: /ab", "/ab", True),
        ("Disallow: /ab\nAllow: /a*", "/ab", True),
        ("Disallow: /*?\nAllow: /abc", "/abc?d", True),
        ("Disallow: /*?", "/a?", False),
        ("Disallow: /*?", "/a%3F", True),
        ("Disallow: /*.pdf$", "/a.pdf#top", False),
        ("Disallow: /*.pdf$", "/a.pdf?v=1", True),
        ("Disallow: /a$b", "/a$b", False),
        ("Disallow: /a%2A", "/a*", False),
        ("Disallow: /a%2A", "/ab", True),
        ("Disallow: /é", "/%c3%a9", False),
        ("Disallow: /%7Eme", "/~me", False),
        ("Disallow: /a b", "/a%20b", False),
        ("Disallow: /a/b", "/a%2Fb", True),
        ("Disallow: /go?to=https://b.test", "/go?to=https%3A%2F%2Fb.test", False),
        ("Disallow: /*to=%2F", "/go?to=%2f", False),
        ("Disallow: /*%", "/a%20b", False),
        ("Disallow: /closed", "/open/%2E./closed", False),
        ("Disallow: /", "", False),
        ("Disallow: /", "/robots.txt", True),
        ("Disallow: /\nAllow: /a/index.html", "/a/", False),
    ],
)
def test_the_longest_match_decides(rules, path, allowed):
    assert allows(f"User-agent: *\n{rules}", path) is allowed


@pytest.mark.slow
@quick
@given(
    st.lists(st.tuples(st.from_regex(r"/[ab/*]{0,4}\$?", fullmatch=True), st.booleans())),
    st.text("ab/", max_size=6).map("/".__add__),
)
def test_decisions_agree_with_a_naive_reading_of_the_rfc(rules, path):
    text = "".join(f"{'Allow' if allow else 'Disallow'}: {rule}\n" for rule, allow in rules)
    matches = [(len(r), allow) for r, allow in rules if re.match(r.replace("*", ".*"), path)]
    assert allows(f"User-agent: *\n{text}", path) is max(matches, default=(0, True))[1]


def test_the_deciding_line_is_given_as_written():
    rules = robots("User-agent: *\n  disallow:/Private/  # staff\nAllow: /Private/é")
    assert rules.decide("http://a.test/Private/x") == Decision(False, "disallow:/Private/")
    assert rules.decide("http://a.test/Private/%C3%A9") == Decision(True, "Allow: /Private/é")
    assert rules.decide("http://a.test/") == Decision(True, None)


def test_many_wildcards_do_not_backtrack():
    assert allows("User-agent: *\nDisallow: /" + "*a" * 200 + "b$", "/" + "a" * 5000)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_marks_and_utf16_are_read(encoding):
    assert not allows(CLOSED_TO_ALL.encode(encoding))


def test_bytes_that_are_not_utf8_match_their_own_escapes():
    rules = robots(b"# \xff\nUser-agent: *\nDisallow: /caf\xe9")
    assert rules.decide("http://a.test/caf%E9") == Decision(False, "Disallow: /caf%E9")
    assert rules.decide("http://a.test/caf%E8").allowed


@pytest.mark.parametrize(("rest", "allowed"), [("", True), ("\n", True), ("ublic\n", False)])
def test_a_line_cut_by_the_size_limit_is_dropped(rest, allowed):
    last = "\nAllow: /p"
    assert allows(CLOSED_TO_ALL.ljust(MAX_BYTES - len(last), "#") + last + rest) is allowed


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        *[("2", 2), ("0.5", 0.5), (".5", 0.5), ("0", 0), ("10 s", 10), ("3\nCrawl-delay: x", 3)],
        *[(value, None) for value in ("", "soon", "-1", "nan", "inf", "1e999", "1_0")],
    ],
)
def test_a_crawl_delay_is_a_number_of_seconds(value, seconds):
    assert robots(f"User-agent: *\nCrawl-delay: {value}").crawl_delay == seconds


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("User-agent: *\nCrawl-delay: 1\nUser-agent: b\nCrawl-delay: 99", 1),
        ("User-agent: b\nCrawl-delay: 99\nUser-agent: *\nDisallow: /a", None),
        ("User-agent: Mannerly\nUser-agent: b\nDisallow: /a\nCrawl-delay: 4", 4),
        ("User-agent: *\nCrawl-delay: 9\nUser-agent: Mannerly\nDisallow:", None),
    ],
)
def test_another_crawlers_delay_is_not_ours(text, seconds):
    assert robots(text).crawl_delay == seconds


def test_sitemaps_belong_to_no_group():
    text = "Sitemap: /a.xml\nUser-agent: b\nsitemap:https://a.test/B.xml\nSitemap:\nSitemap: /a.xml"
    assert robots(text).sitemaps == ("/a.xml", "https://a.test/B.xml")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("Content-Signal: search=yes, ai-input=no,AI-Train = No", Usage(True, False, False)),
        ("Content-Signal: ai-train=maybe", Usage()),
        ("Content-Signal: ai-train=no\nContent-Signal: /a/ search=yes", Usage(True, None, False)),
        ("Content-Signal: ai-train=no\nContent-Signal: /a/* ai-train=yes", Usage(ai_train=True)),
        ("Content-Usage: train-ai=n\nContent-Usage: /a/\ttrain-ai=y", Usage(ai_train=True)),
        ("Content-Usage: train-ai=n\nContent-Usage: /b/ train-ai=y", Usage(ai_train=False)),
        ("Content-Usage: train-ai=n\nContent-Usage: /a/", Usage()),
        ("Content-Usage: /a search=n\nContent-Usage: /a search=y", Usage(search=False)),
        ("Content-Usage: /a/ train-ai=y\nContent-Signal: ai-train=no", Usage(ai_train=False)),
        ("Allow: /\nUser-agent: b\nContent-Signal: ai-train=no\nContent-Usage: search=n", Usage()),
    ],
)
def test_usage_comes_from_our_group_by_the_longest_path(lines, expected):
    assert robots(f"User-agent: *\n{lines}").usage("https://a.test/a/page") == expected


PIECES = [
    *(
        b"\nUser-agent: *",
        b"\nDisallow: /",
        b"\nSitemap: ",
        b"\nContent-Usage: ",
        b"\nCrawl-delay:",
    ),
    *(b"\xff\xfe", b"\0", b"\xe9", b"<p>", b"&#xD800;", b"%", b"*", b"$", b"/", b"1", b" "),
]


@quick
@given(st.lists(st.sampled_from(PIECES)).map(b"".join), st.text("/%*.?\0\ud800\udce9"))
def test_any_bytes_give_answers_that_can_be_stored(body, path):
    rules = robots(body)
    rules.usage(f"http://a.test/{path}")
    told = [rules.decide(f"http://a.test/{path}").rule or "", *rules.sitemaps]
    assert b"\0" not in "".join(told).encode()
