"""`broad`: documents from any domain that the seeds lead to, as the crawl policy chooses."""

import math
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.base import meta
from crawler.base.errors import UserError
from crawler.conf.config import config_of
from crawler.conf.policy_settings import PolicyRules
from crawler.extract.documents import Document
from crawler.frontier.dupefilter import host_id
from crawler.frontier.visit import this_visit
from crawler.redaction.named_values import REDACTED
from crawler.redaction.redact import redact_given_url, redact_url
from crawler.rules.scope import looks_binary
from crawler.rules.sitemaps.parser import Sitemap
from crawler.run.lifecycle import lifecycle_of
from crawler.spiders.site import SiteSpider
from crawler.store.runs.jobs import Mode
from crawler.store.values.policy import Pick
from crawler.urls.normalization import normalise
from crawler.urls.parameters import without_session_ids

_PRIORITY_STEPS = 100


class BroadSpider(SiteSpider):
    """It yields no request: its links go to the policy, whose picks come through `request_for`."""

    name = "broad"
    own_arguments = ("topic", "pdf")
    policy_rules: PolicyRules
    _seeds_with_secrets: dict[str, dict[str, int]]
    _real_urls: dict[str, str]

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        config = config_of(crawler)
        if config.contact_url is None and config.run_mode is Mode.CRAWL:
            raise UserError(
                "`broad` visits sites that have never heard of you, so it needs "
                "-s CONTACT_URL=... for their owners to reach you"
            )
        spider = super().from_crawler(crawler, *args, **kwargs)
        topic = spider.arguments.get("topic", config.policy.topic)
        spider._seeds_with_secrets, spider._real_urls = {}, {}
        spider.policy_rules = replace(config.policy, topic=topic)
        return spider

    def seeds(self) -> Sequence[str]:
        return [self._alias(url) for url in self.listed_urls() if self._is_not_ruled_out(url)]

    def _alias(self, url: str) -> str:
        """The name by which the policy knows a seed: its URL, less any secret."""
        if "=" not in url or REDACTED not in (shown := redact_given_url(url)):
            return url
        seeds = self._seeds_with_secrets.setdefault(normalise(shown), {})
        number = seeds.setdefault(url, len(seeds))
        alias = shown.replace(REDACTED, f"{REDACTED}{number or ''}")
        self._real_urls[normalise(alias)] = url
        return alias

    def request_for(self, pick: Pick) -> Request | None:
        """None for what an earlier run noted and this one's arguments or settings rule out."""
        if not pick.seed and not (self._given.follow and self._may_be_picked(pick.url)):
            return None
        flags: dict[str, Any] = {meta.PICK: pick, meta.START: pick.seed}
        if pick.new and not pick.seed:
            # Only these are watched for traps: a page that is fetched again brings no new text.
            flags[meta.SCOPE] = pick.url
        if not pick.seed:
            flags |= self.link_judge.about(pick.url)
        priority = round(_PRIORITY_STEPS * math.log(max(pick.weight, 1e-300)))
        url = self._real_urls.get(normalise(pick.url), pick.url) if pick.seed else pick.url
        return self.as_the_user(Request(url, meta=flags, priority=priority))

    async def start(self) -> AsyncIterator[Request]:
        self.load_language_model()
        if config_of(self.crawler).run_mode is Mode.REPARSE:
            async for url in lifecycle_of(self.crawler).archived_urls():
                yield Request(url, meta={meta.ARCHIVED: True})

    @property
    def walk_reach(self) -> None:
        """The policy fetches known pages again by itself."""

    def follows_redirect(self, request: Request) -> bool:
        self.link_judge.judge_target(request)
        return not self._given.narrows_out(request.url)

    def parse_content(self, response: Response) -> Iterator[Any]:
        # It loads numpy, which other spiders need not wait for.
        from crawler.policy.page_content import read_content

        visit = this_visit()
        items: list[Any] = []
        if self.is_a_sitemap(response):
            links = [entry.url for entry in Sitemap(response.body, response.url)]
        elif (page := self.readable(response)) is not None:
            items = list(self.items_of(page, response))
            found, roles = self.links_of(page)
            links = [
                url
                for url in found
                if "#" not in url and meta.SKIP not in self.link_judge.about(url, roles)
            ]
        else:
            return
        document = next((item for item in items if isinstance(item, Document)), None)
        links = links if self._given.follow and not self.is_a_dead_end() else []
        visit.result.content = read_content(
            document.plain_text if document and not visit.download.withheld else "",
            [url for url in map(without_session_ids, links) if self._may_be_picked(url)],
            document.language if document else None,
            self.policy_rules.topic,
        )
        yield from items

    def _may_be_picked(self, url: str) -> bool:
        # What the policy knows outlives the run, so it holds no secret of the user's.
        is_public = REDACTED not in redact_url(url)
        wanted = not (
            self._given.narrows_out(url) or (looks_binary(url) and not self.wants_file(url))
        )
        return wanted and is_public and self._is_not_ruled_out(url)

    def _is_not_ruled_out(self, url: str) -> bool:
        host = host_id(url)
        denied = config_of(self.crawler).denied.covering(host.name)
        return not (denied or lifecycle_of(self.crawler).bans.cover(host.source, url))
