"""Login walls and paywalls, and the ordinary pages that resemble them."""

import json

import pytest

from crawler.extract.page import Page
from crawler.rules.challenges.login_walls import is_login_url, is_login_wall
from crawler.rules.challenges.paywalls import paywall_mark
from tests.sites import page, prose

URL = "https://a.test/here"
FORM = (
    '<form method="post"><label>Name</label><input name="user"><label>Password</label>'
    '<input type="password" name="pw"><button>Log in</button></form>'
)


def html(title, body):
    return f"<html><head><title>{title}</title></head><body>{body}</body></html>"


def is_wall(text, url=URL, asked_for=None):
    parsed = Page(text, url)
    return is_login_wall(parsed, parsed.main_text, asked_for)


@pytest.mark.parametrize(
    "text",
    [
        html("The Gazette", FORM),
        page("Log in | The Gazette", text=prose("terms", 12), extra=FORM),
        page("The harvest", text="Please sign in to continue.", extra=FORM),
        page("Anmelden", text="Bitte geben Sie Ihre Daten ein.", extra=FORM),
        page("Sign in", text="Use your account.", extra='<form><input type="email"></form>'),
        page("The harvest", text="You must be logged in to view this page."),
        page("Protected: Minutes", text="This content is password protected.", extra=FORM),
    ],
)
def test_a_page_that_only_asks_for_a_login_is_a_wall(text):
    assert is_wall(text)


@pytest.mark.parametrize(
    "text",
    [
        page("The harvest").replace("<header>", f"<header>{FORM}"),
        page("The harvest", text="It was good.").replace("<header>", f"<header>{FORM}"),
        page("The harvest", text="It was good.").replace("<main", f"<div>{FORM}</div><main"),
        page("How to log in", text="Use the box above.").replace("<header>", f"<header>{FORM}"),
        page("The harvest", extra=f"<p>You must be logged in to post a comment.</p>{FORM}"),
        page("Login", text=prose("manual", 40), extra=FORM),
        page("Login", text="The login command starts a session."),
        html("The harvest", f"<form><h1>The harvest</h1><p>{prose(1, 9)}</p>{FORM[20:]}"),
    ],
)
def test_a_page_that_offers_or_describes_a_login_is_none(text):
    assert not is_wall(text)


def test_a_wordy_page_with_a_form_is_a_wall_only_for_those_sent_there_to_log_in():
    text, asked_for = page("Welcome", text=prose("offers", 40), extra=FORM), "https://a.test/club"
    assert is_wall(text, "https://a.test/account/login", asked_for)
    assert is_wall(text, "https://a.test/door?next=%2Fclub", asked_for)
    assert not is_wall(text, "https://a.test/new-club", asked_for)
    assert not is_wall(text, "https://a.test/docs/login/", "https://a.test/docs/login")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://a.test/users/sign_in?next=/", True),
        ("https://a.test/wp-login.php", True),
        ("https://login.a.test/", True),
        ("https://a.test/blog/login-tips", False),
        ("https://a.test/?q=/login", False),
    ],
)
def test_a_login_is_known_by_its_address(url, expected):
    assert is_login_url(url) is expected


def json_ld(value):
    return f'<script type="application/ld+json">{json.dumps(value)}</script>'


def paid(kind="NewsArticle", free=False, **more):
    return {"@type": kind, "isAccessibleForFree": free, **more}


def microdata(kind, value):
    return (
        f'<div itemscope itemtype="https://schema.org/{kind}">'
        f'<meta itemprop="isAccessibleForFree" content="{value}"></div>'
    )


@pytest.mark.parametrize(
    ("markup", "walled"),
    [
        (json_ld(paid()), True),
        (json_ld(paid(free="False")), True),
        (json_ld({"@graph": [paid(["BlogPosting"], "http://schema.org/False")]}), True),
        (json_ld({"@type": "Article", "hasPart": [paid("WebPageElement")]}), True),
        (json_ld({"@type": "WebPage", "mainEntity": paid()}), True),
        (microdata("Article", "false"), True),
        ('<meta property="article:content_tier" content="locked">', True),
        ('<meta name="article:content_tier" content="Locked">', True),
        ('<meta property="article:content_tier" content="metered">', True),
        ('<meta property="article:content_tier" content="free">', False),
        (json_ld(paid(free=True, hasPart=paid("WebPageElement"))), False),
        (json_ld({"@type": "Article", "isPartOf": paid("CreativeWork")}), False),
        (json_ld({"@type": "ItemList", "itemListElement": [paid()]}), False),
        (json_ld(paid("MusicEvent")), False),
        (microdata("Museum", "false"), False),
        (microdata("Article", "true"), False),
        ('<script type="application/ld+json">{"isAccessibleForFree": </script>', False),
        ('<pre>"isAccessibleForFree": false</pre>', False),
    ],
)
def test_a_paywall_is_what_the_publisher_says_of_this_page(markup, walled):
    assert (paywall_mark(Page(page("The harvest", extra=markup), URL)) is not None) is walled
