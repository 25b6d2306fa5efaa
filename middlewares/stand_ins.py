"""Keeps a maintenance notice, a soft 404, a consent wall or a parked domain from passing."""

import time

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.base import meta
from crawler.base.outcomes import Outcome
from crawler.base_spiders.article import ArticleSpider
from crawler.base_spiders.declared import DeclaredSpider
from crawler.base_spiders.walk import Walk, is_listed
from crawler.conf.config import config_of
from crawler.extract.html.encoding import decode
from crawler.extract.page import MAX_HTML_BYTES, Page
from crawler.frontier.visit import Visit
from crawler.middlewares.base import Middleware
from crawler.rules.challenges.detection import PageKind, PageVerdict
from crawler.rules.decompression import Damaged, TooLarge
from crawler.rules.redirect_pages import only_leads_on
from crawler.rules.scope import is_front_page, looks_like_a_file
from crawler.rules.stand_ins import detection
from crawler.rules.stand_ins.detection import ShortPage
from crawler.rules.stand_ins.memory import Notice
from crawler.run.lifecycle import lifecycle_of
from crawler.store.archive.segments import Unreadable
from crawler.store.values.entries import PROVISIONAL_STAND_IN

_MAX_ERRORS_READ = 3
# How these end on a page that has no version to keep. Any other stand-in is a failure.
_ENDINGS = {Notice.MISSING: Outcome.GONE, Notice.REPEATED: Outcome.SKIPPED}


class StandInMiddleware(Middleware):
    """Notes on the `Download` that a response is a stand-in, and how its URL is to end.

    Reads SKIP_STAND_INS. A plain Scrapy spider gets every page. One that declares a record is
    spared only what says in words that it is a notice, since its own gates know the rest. It sees
    what `ChallengeMiddleware` has let pass, and `RetryMiddleware` acts on its verdict.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        spider = crawler.spider
        self._is_on = config_of(crawler).skip_stand_ins and isinstance(
            spider, Walk | DeclaredSpider
        )
        self._compares = isinstance(spider, Walk | ArticleSpider)
        self._expect = getattr(spider, "expect", None)

    async def process_response(self, request: Request, response: Response) -> Response:
        visit = self.visit_of(request)
        download, page = visit.download, visit.download.page
        if not self._is_on or page is None or download.judgement.kind is not PageKind.PAGE:
            return response
        # What a page or a sitemap names may well exist.
        guessed = meta.GUESSED in request.meta and looks_like_a_file(request.url)
        guessed &= not (visit.queued.chain or meta.NESTING in request.meta)
        if response.status in (404, 410) or (response.status == 200 and guessed):
            self._learn_not_found(visit, page)
        elif response.status == 200 and self._is_to_be_judged(visit, response, page):
            await self._judge(visit, page)
        return response

    def _is_to_be_judged(self, visit: Visit, response: Response, page: Page) -> bool:
        """A page that has what the spider expects is the page."""
        if not visit.queued.counted or visit.request.meta.get(meta.EXPECT, self._expect):
            return False
        if visit.is_to_be_rendered(response) or visit.download.withheld:
            return False
        return self._compares or detection.may_be_worded(page)

    def _learn_not_found(self, visit: Visit, page: Page) -> None:
        memory, body = visit.host.stand_ins, visit.download.body
        if not self._compares or memory.errors_read >= _MAX_ERRORS_READ:
            return
        if body is None or body.content_hash == memory.last_error:
            return
        memory.last_error = body.content_hash
        memory.errors_read += meta.GUESSED not in visit.request.meta
        detection.learn_long_not_found(page, memory, time.time())
        if (short := ShortPage.of(page)) and detection.learn_not_found(short, memory, time.time()):
            mark = PROVISIONAL_STAND_IN + short.mark
            visit.download.judgement = PageVerdict(PageKind.PAGE, template=mark, retract=True)

    async def _judge(self, visit: Visit, page: Page) -> None:
        redirected, has_version = bool(visit.queued.chain), visit.has_recent_items
        # A notice may be nothing but a picture.
        has_changed = has_version and not visit.has_the_same_body
        is_emptied = self._compares and has_changed and not page.main_text
        if (short := ShortPage(page) if is_emptied else ShortPage.of(page)) is None:
            is_front = is_listed(visit) or is_front_page(page.url)
            memory = visit.host.stand_ins
            if not is_front and detection.is_long_not_found(page, memory, time.time()):
                self._note(visit, Notice.MISSING, None, has_version=has_version)
            return
        if only_leads_on(page) or visit.says_its_record_is_gone:
            return
        if self._compares:
            last = await self._last_version(visit) if has_version else None
            if is_emptied and not (last and last.main_text):
                return
            has_version &= not (last and last.main_text == page.main_text)
            notice = detection.judge(
                short,
                last,
                visit.host.stand_ins,
                time.time(),
                redirected=redirected,
                listed=is_listed(visit),
                displaces=meta.DISPLACES in visit.request.meta and not visit.has_recent_items,
                is_sudden=visit.queued.page is not None and not visit.queued.page.missed_runs,
            )
        else:
            notice = detection.by_wording(short, redirected=redirected)
        mark = PROVISIONAL_STAND_IN + short.mark
        if notice is None:
            if visit.download.judgement.template is None:
                visit.download.judgement = PageVerdict(PageKind.PAGE, template=mark)
        else:
            self._note(visit, notice, mark, has_version=has_version)

    def _note(self, visit: Visit, notice: Notice, mark: str | None, *, has_version: bool) -> None:
        # A page that has also lost its last link is gone by two signs.
        keeps = has_version and not (
            notice is Notice.MISSING and meta.UNLINKED in visit.request.meta
        )
        visit.download.stand_in_ends = (
            Outcome.FAILED if keeps else _ENDINGS.get(notice, Outcome.FAILED)
        )
        visit.download.judgement = PageVerdict(PageKind.STAND_IN, notice, mark, retract=True)

    async def _last_version(self, visit: Visit) -> Page | None:
        known, body = visit.known, visit.download.body
        if known is None or body is None or visit.replayed:
            return None
        if visit.has_the_same_body:
            return visit.download.page
        run = lifecycle_of(self.crawler)
        try:
            archived = await run.store.read(run.archive.read, known.record, visit.known_exchange)
            content = archived.body(MAX_HTML_BYTES)
        except (Unreadable, Damaged, TooLarge):
            return None
        content_type = next(iter(archived.header(b"content-type")), None)
        return Page(decode(content, content_type).text, visit.request.url)
