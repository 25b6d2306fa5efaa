"""Which requests ask to be rendered."""

from scrapy import Request

from crawler import meta
from crawler.bases.arguments import switch


def spider_renders(spider: object) -> bool:
    """`-a render=0` leaves a string on the spider, and a callback may be named `render`."""
    value = getattr(spider, "render", False)
    if isinstance(value, str):
        return switch("render", value or "0")
    return isinstance(value, int) and bool(value)


def request_renders(request: Request, default: bool) -> bool:
    return bool(request.meta.get(meta.RENDER, request.meta.get("playwright", default)))
