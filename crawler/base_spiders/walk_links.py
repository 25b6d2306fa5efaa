"""Marks a walk's links that may be no ordinary pages, and judges the responses to them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scrapy import Request
from scrapy.http import Response

from crawler.base import meta
from crawler.base.outcomes import Skip
from crawler.extract.page import Page
from crawler.frontier.visit import this_visit
from crawler.rules.links.roles import PageLinks, Role, carries, has_switched, is_view
from crawler.rules.links.samples import Kind, file_kind
from crawler.rules.scope import looks_like_a_file
from crawler.rules.text_types import looks_like_text

_TRIES_OF_A_VIEW = 2


@dataclass(frozen=True)
class LinkJudge:
    skips_actions: bool
    follows_switches: bool
    wants_file: Callable[[str], bool]

    def judge_target(self, request: Request) -> None:
        """A redirect's request has the `meta` of the link, whose marks are not its own."""
        given = request.meta
        if not carries(request.url, given.get(meta.SWITCH, "?")):
            given.pop(meta.SWITCH, None)
            given.pop("dont_merge_cookies", None)
        for name in (meta.SAMPLE, meta.UNLINKED):
            given.pop(name, None)
        marks = self.about(request.url)
        given.update({name: marks[name] for name in (meta.SAMPLE, meta.SKIP) if name in marks})

    def about(self, url: str, links: PageLinks | None = None) -> dict[str, Any]:
        """The `meta` for a link that may be no ordinary page."""
        links = links or PageLinks()
        found = links.role(url) if self.skips_actions else None
        if found and found.role is Role.ACTION:
            return {meta.SKIP: Skip.ACTION.because(found.sign)}
        if found and found.role is Role.SWITCH:
            if not self.follows_switches and links.only_switches(url, found.sign):
                return {meta.SKIP: Skip.ACTION.because(f"it switches to {found.sign}")}
            return {meta.SWITCH: found.sign, "dont_merge_cookies": True}
        if looks_like_a_file(url) and not self.wants_file(url):
            if looks_like_text(url) or url.endswith("/robots.txt"):
                return {meta.SKIP: Skip.TYPE.because("a text file")}
            kind = file_kind(
                url,
                beside_pages=links.has_pages_beside(url),
                common_name=links.has_common_name(url),
            )
        else:
            kind = (
                Kind(Skip.VIEW.value, found.sign, found.sign, _TRIES_OF_A_VIEW) if found else None
            )
        return {meta.SAMPLE: list(kind)} if kind else {}

    def why_no_page(self, page: Page, response: Response) -> str | None:
        """For a response that shows its link to have been a utility view or a switch."""
        visit, given = this_visit(), response.meta
        if not self.skips_actions:
            return None
        suspected = given.get(meta.SAMPLE, [None])[0] == Skip.VIEW
        if is_view(page, suspected=suspected, noindex="noindex" in visit.download.directives):
            return Skip.VIEW
        sign = given.get(meta.SWITCH, "")
        set_cookies = [line.decode("latin-1") for line in response.headers.getlist("Set-Cookie")]
        if has_switched(page, sign, set_cookies):
            return Skip.ACTION.because(f"it switches to {sign}")
        return None
