"""Turns requests into leads: decides what makes two of them the same."""

import os
from collections import OrderedDict
from functools import lru_cache

from scrapy import Request

from crawler.base import meta
from crawler.base.outcomes import Skip
from crawler.frontier.queue_entry import Hop
from crawler.frontier.recent_set import Recent
from crawler.frontier.request_serializer import Freezer, is_sitemap
from crawler.frontier.supplied_secrets import SUPPLIED
from crawler.frontier.visit import Visit
from crawler.redaction.known_secrets import KNOWN
from crawler.redaction.redact import redact_url
from crawler.store.runs.bans import Bans
from crawler.store.values.entries import HostId, Lead
from crawler.urls.normalization import host_of, origin_of, request_key, salted
from crawler.urls.public_suffixes import source_of
from crawler.urls.userinfo import split_login

NOWHERE = HostId("-", "-")
"""Stands for the host of what has none: items from start(), and URLs that are not http(s)."""

_REMEMBERED_STARTS = 100_000


def host_id(url: str) -> HostId:
    return _host_id("/".join(url.split("/", 3)[:3]))


@lru_cache(maxsize=8192)
def _host_id(origin: str) -> HostId:
    host = host_of(origin)
    return HostId(source_of(host), host) if host else NOWHERE


def with_login_as_header(request: Request) -> Request:
    url, authorization = split_login(request.url)
    if authorization is None:
        return request
    request = request.replace(url=url)
    request.headers.setdefault("Authorization", authorization)
    return request


class LeadMaker:
    def __init__(self, freezer: Freezer, bans: Bans) -> None:
        self._freezer, self._bans = freezer, bans
        self._recent: Recent[tuple[bytes, str]] = Recent()
        self._starts: OrderedDict[bytes, int] = OrderedDict()

    def make(self, request: Request, parent: Visit | None, *, listed: bool) -> Lead | None:
        """None for a request that is known to be a duplicate without asking the store."""
        skipped = request.meta.pop(meta.SKIP, None)
        request = with_login_as_header(request)
        if not request.meta.pop(meta.ARCHIVED, False):
            SUPPLIED.learn(request, parent, is_users=listed)
        host = host_id(request.url)
        if host is NOWHERE:
            skipped = Skip.SCOPE.because("not an http(s) URL")
        elif self._is_banned(host, request.url):
            skipped = Skip.FORGOTTEN
        url_key = request_key(request.method, request.url, request.body)
        depth = request.meta.get("depth")
        lead = Lead(
            host,
            key=url_key,
            url_key=url_key,
            url=request.url,
            request=None,
            handler=self._freezer.handler(request),
            priority=request.priority,
            depth=depth if isinstance(depth, int) and 0 <= depth < 2**31 else 0,
            counted=_is_counted(request),
            start=listed,
            listed=listed,
            skipped=skipped,
        )
        if parent is None and (pick := request.meta.get(meta.PICK)):
            lead.again, lead.not_before = True, pick.not_before
        chain = self._descend(lead, request, parent) if parent else ()
        lead.came_by = tuple(redact_url(hop.url) for hop in chain)
        if skipped is not None:
            # It must not stand in the way of the same URL coming in by another door.
            lead.key = salted(url_key, "skipped")
        elif not self._key_in_chain(lead, request, chain) and request.dont_filter:
            self._key_unfiltered(lead, parent)
        fresh = self._recent.add((lead.key, lead.handler))
        if not (fresh or lead.start or lead.again or lead.came_by):
            return None
        # A forgotten URL is kept only as its hash.
        lead.url = f"{origin_of(lead.url)}/…" if skipped == Skip.FORGOTTEN else redact_url(lead.url)
        if skipped is None:
            lead.request, lead.volatile = self._freezer.freeze(request, chain)
        return lead

    def _is_banned(self, host: HostId, url: str) -> bool:
        """`forget` may have been given the URL as it was published."""
        covers = self._bans.cover
        return covers(host.source, url) or (bool(KNOWN) and covers(host.source, redact_url(url)))

    def _descend(self, lead: Lead, request: Request, parent: Visit) -> tuple[Hop, ...]:
        page = parent.ticket.page
        if page is None:
            return ()
        lead.parent = page.id
        if request is not parent.download.follow_up:
            if parent.host.id.source != lead.host.source:
                lead.linked_from = parent.host.id.source
            return ()
        lead.start, lead.counted = page.start, page.counted
        hop = Hop(parent.request.url, parent.request.method, page.key, page.url_key)
        return (*parent.ticket.chain, hop)

    def _key_in_chain(self, lead: Lead, request: Request, chain: tuple[Hop, ...]) -> bool:
        """A redirect is never a duplicate of its own chain."""
        alike = [hop for hop in chain if hop.url_key == lead.url_key]
        same = next((hop for hop in alike if hop.url == request.url), None)
        if same is not None:
            lead.key, lead.reopens = same.key, True
        elif alike:
            lead.key = salted(alike[0].key, request.url)
        return bool(alike)

    def _key_unfiltered(self, lead: Lead, parent: Visit | None) -> None:
        """A key of its own, but the same one again when start() or its page is run again."""
        if lead.start:
            lead.forced = True
            if lead.listed and (earlier := self._count_start(lead.url_key)):
                lead.key = salted(lead.url_key, earlier)
        elif parent is not None and parent.ticket.page is not None:
            parent.result.repeats[lead.url_key] += 1
            lead.key = salted(
                lead.url_key, parent.ticket.page.key, parent.result.repeats[lead.url_key]
            )
        else:
            lead.key = os.urandom(16)

    def _count_start(self, key: bytes) -> int:
        earlier = self._starts.pop(key, 0)
        self._starts[key] = earlier + 1
        if len(self._starts) > _REMEMBERED_STARTS:
            self._starts.popitem(last=False)
        return earlier


def _is_counted(request: Request) -> bool:
    path = "/" + request.url.partition("://")[2].partition("/")[2]
    return not (is_sitemap(request) or path == "/robots.txt" or path.startswith("/.well-known/"))
