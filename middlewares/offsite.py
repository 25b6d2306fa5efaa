"""Keeps a spider within its scope. What falls outside is recorded as skipped, never fetched."""

from typing import Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler

from crawler.base import meta
from crawler.base.outcomes import Skip
from crawler.conf.config import config_of
from crawler.conf.scrapy_components import OFFSITE, URL_LENGTH, ComponentUse, choice_of
from crawler.frontier.recent_set import RecentSet
from crawler.frontier.visit import current_visit
from crawler.rules.challenges.login_walls import is_login_url
from crawler.urls.normalization import host_of


class ScopeMiddleware:
    """Marks a request as skipped if it is outside `allowed_domains` or the spider's scope.

    It acts on the `request_scheduled` signal, so the frontier stores the request with its reason.
    Reads URLLENGTH_LIMIT and SKIP_WALLED_PAGES. As in Scrapy, `dont_filter` and `allow_offsite` get
    round `allowed_domains`.
    """

    def __init__(self, crawler: Crawler) -> None:
        settings, self._stats = crawler.settings, crawler.stats
        limits_length = choice_of(settings, URL_LENGTH) is ComponentUse.AS_USUAL
        self._max_url_length = settings.getint("URLLENGTH_LIMIT") if limits_length else 0
        self._keeps_to_domains = choice_of(settings, OFFSITE) is ComponentUse.AS_USUAL
        self._tells_logins = config_of(crawler).skip_walled_pages
        self._offsite_hosts: RecentSet[str] = RecentSet()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = cls(crawler)
        crawler.signals.connect(middleware.request_scheduled, signals.request_scheduled)
        return middleware

    def request_scheduled(self, request: Request, spider: Spider) -> None:
        if request.meta.get(meta.START):
            return
        visit = current_visit()
        redirected = visit is not None and visit.download.follow_up is request
        # A start URL is always tried, wherever it redirects to.
        if redirected and visit and visit.queued.page and visit.queued.page.start:
            return
        if self._max_url_length and len(request.url) > self._max_url_length:
            request.meta[meta.SKIP] = Skip.SIZE.because("the URL is over URLLENGTH_LIMIT")
            self._stats.inc_value("urllength/request_ignored_count")
        elif self._keeps_to_domains and not _in_allowed_domains(request, spider):
            request.meta[meta.SKIP] = Skip.SCOPE.because("outside allowed_domains")
            self._stats.inc_value("offsite/filtered")
            self._stats.inc_value("offsite/domains", self._offsite_hosts.add(host_of(request.url)))
        elif (
            redirected
            and (follows := getattr(spider, "follows_redirect", None))
            and not follows(request)
        ):
            assert visit is not None
            peek = visit.download.worth_a_look and host_of(request.url) == visit.host.id.name
            request.meta[meta.PEEK if peek else meta.SKIP] = (
                Skip.LOGIN.because("a redirect to a login")
                if self._tells_logins and is_login_url(request.url)
                else Skip.SCOPE.because("a redirect out of it")
            )


def _in_allowed_domains(request: Request, spider: Spider) -> bool:
    domains = getattr(spider, "allowed_domains", None)
    if not domains or request.dont_filter or request.meta.get("allow_offsite"):
        return True
    dotted = f".{host_of(request.url)}"
    domains = [domains] if isinstance(domains, str) else filter(None, domains)
    return any(dotted.endswith(f".{host_of(f'http://{domain}') or domain}") for domain in domains)
