"""Keeps a body once, where a site that answers no 304 sends it again."""

from dataclasses import replace

from scrapy import Request
from scrapy.http import Response

from crawler.base import meta
from crawler.middlewares.base import Middleware
from crawler.run.lifecycle import lifecycle_of
from crawler.store.archive.segments import Unreadable
from crawler.store.archive.warc import lasting_headers


class SameBodiesMiddleware(Middleware):
    """Makes a revisit record of a response that says just what the URL's last one said.

    Its items then have that one's receipt, as after a 304. It needs the body's hash from
    `DecodingMiddleware`, and follows `ConcealMiddleware`, which may rewrite a body.
    """

    async def process_response(self, request: Request, response: Response) -> Response:
        visit = self.visit_of(request)
        download = visit.download
        last, new, body = download.last_response, download.captured, download.body
        record, content_hash = (
            (last.record, last.content_hash) if last else request.meta.get(meta.LAST_COPY, ("", ""))
        )
        if (
            not (new and body and (receipt := download.receipt))
            or content_hash != body.content_hash
        ):
            return response
        if new.received.status != 200 or new.truncated or new.rendered or download.archived_body:
            return response
        run = lifecycle_of(self.crawler)
        try:
            old = await run.store.read(run.archive.read, record, visit.known_exchange)
        except Unreadable:
            return response
        is_the_same = (old.url, old.requester) == (new.sent.url, download.requester)
        if (
            is_the_same
            and old.final
            and lasting_headers(old.received.headers) == lasting_headers(new.received.headers)
        ):
            received = replace(new.received, body=old.received.body)
            download.captured = replace(
                new,
                received=received,
                refers_to=(old.record, old.fetched_at),
                payload_digest=old.payload_digest,
            )
            download.receipt = replace(receipt, record=old.record, fetched_at=old.fetched_at)
        return response
