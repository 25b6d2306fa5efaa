"""A spider that follows only new links passes, and one whose selector has broken does not."""

import pytest

from tests.sites import hub, numbered, page

pytestmark = pytest.mark.slow

SPIDER = """
    class S(Base):
        name = "s"
        def parse(self, response):
            seen = open("hooks.txt").read().split() if os.path.exists("hooks.txt") else []
            for link in response.css(".site-menu a::attr(href)").getall():
                if link not in seen:
                    hook(link)
                    yield response.follow(link, self.detail)
        def detail(self, response):
            yield {"title": response.css("h1::text").get()}
"""


def test_nights_with_few_new_pages_or_none_pass_until_the_selector_breaks(project):
    pages = hub("Shop", numbered(32))
    one, nights = project(SPIDER, pages=pages), []
    fronts = [page("Shop", numbered(n)) for n in (30, 32, 32)]
    for front in (*fronts, *[fronts[-1].replace("site-menu", "menu")] * 2):
        pages["/"] = front
        done = one.scrapy()
        nights.append((done.code, len(done.items)))
    assert nights == [(0, 30), (0, 2), (0, 0), (3, 0), (3, 0)]
    assert len(one.scrapy("export", "s", "-O", "out.jsonl").items) == 32
