"""The report in headless Chromium."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from scrapy.settings import Settings

from crawler.rendering.launch import launch_options
from tests.report.made_up import HOSTILE, hostile_night, products

pytestmark = pytest.mark.servers


def in_chromium(test):
    """Gives the test a tab, in a thread: Playwright's event loop cannot share the reactor's."""

    def browse(store):
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(**launch_options(Settings()))
            with closing(browser):
                test(store, browser.new_page(viewport={"width": 375, "height": 700}))

    def threaded(store):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(browse, store).result()

    return threaded


@in_chromium
def test_a_hostile_site_runs_no_script_and_causes_no_request(store, tab):
    address, asked = hostile_night(store).as_uri(), []
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto(address, wait_until="networkidle")
    assert asked == [address]
    assert tab.evaluate("window.ran") is None
    assert HOSTILE in tab.inner_text("#samples")


@in_chromium
def test_markup_that_slipped_through_would_be_stopped_by_the_policy(store, tab):
    path, failures = store.night({"a.test": products(1)}), []
    path.write_text(path.read_text("utf-8").replace("<main>", f"<main>{HOSTILE}"), "utf-8")
    tab.on("requestfailed", lambda request: failures.append(request.failure))
    tab.goto(path.as_uri(), wait_until="networkidle")
    assert tab.evaluate("window.ran") is None
    assert failures == ["csp"]


@in_chromium
def test_on_a_phone_the_verdict_is_first_and_nothing_overflows_in_light_or_dark(store, tab):
    store.night({"a.test": products(5)})
    tab.goto(store.night({"a.test": products(5, note="x" * 900)}, {"a.test": "y" * 300}).as_uri())
    assert tab.inner_text("body").startswith("Run failed")
    assert tab.locator("h1").bounding_box()["y"] < 60
    assert tab.evaluate("document.documentElement.scrollWidth") == 375
    colour = "getComputedStyle(document.body).backgroundColor"
    light = tab.evaluate(colour)
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate(colour) != light


@in_chromium
def test_ten_thousand_sources_load_and_the_last_can_be_found(store, tab):
    sources = {f"shop-number-{n}.test": products(1) for n in range(10_000)}
    path = store.night(sources, {name: f"{name}: emptied" for name in list(sources)[::4]})
    tab.goto(path.as_uri())
    assert path.stat().st_size < 2_000_000
    assert "2,500 of 10,000 sources" in tab.inner_text("h1")
    assert tab.evaluate("window.find('shop-number-9999.test')")
