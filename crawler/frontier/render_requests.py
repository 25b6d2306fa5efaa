"""The steps that a request has the browser take, as a key and as data that can be stored."""

import hashlib
import json
from typing import Any

from scrapy import Request

from crawler.base import meta
from crawler.base.spider_arguments import switch
from crawler.store.values import tagged_json

STEPS = "playwright_page_methods"
_PAGE_METHOD = "scrapy_playwright.page:PageMethod"


def steps_of(request: Request) -> list[Any]:
    steps = request.meta.get(STEPS) or ()
    return list(steps.values() if isinstance(steps, dict) else steps)


def rendered_key(key: bytes, request: Request) -> bytes:
    """Where a rendered page is archived: apart from the site's answer, and from other ways to
    render it.
    """
    steps = [_parts(step) for step in steps_of(request)]
    way = json.dumps([request.url.partition("#")[2], steps], default=_name)
    return hashlib.blake2b(key + way.encode(), digest_size=16, person=b"rendered").digest()


def with_plain_steps(values: dict[str, Any]) -> dict[str, Any] | None:
    """A request's meta with its PageMethods as data that can be stored, if it has only those."""
    steps = values.get(STEPS)
    if not steps or not isinstance(steps, dict | list | tuple):
        return None
    each = steps.values() if isinstance(steps, dict) else steps
    if any(tagged_json.class_name(type(step)) != _PAGE_METHOD for step in each):
        return None
    if isinstance(steps, dict):
        return values | {STEPS: {name: _parts(step) for name, step in steps.items()}}
    return values | {STEPS: [_parts(step) for step in steps]}


def with_live_steps(values: dict[str, Any]) -> dict[str, Any]:
    # That module imports nothing of Playwright.
    from scrapy_playwright.page import PageMethod  # type: ignore[import-untyped]

    def built(parts: list[Any]) -> PageMethod:
        return PageMethod(parts[0], *parts[1], **parts[2])

    if isinstance(steps := values[STEPS], dict):
        return values | {STEPS: {name: built(parts) for name, parts in steps.items()}}
    return values | {STEPS: [built(parts) for parts in steps]}


def _parts(step: object) -> list[Any]:
    return [getattr(step, name, None) for name in ("method", "args", "kwargs")]


def _name(value: object) -> str:
    """The same in every process, which a repr with an address in it is not."""
    return str(getattr(value, "__qualname__", type(value).__qualname__))


def spider_renders(spider: object) -> bool:
    """`-a render=0` leaves a string on the spider, and a callback may be named `render`."""
    value = getattr(spider, "render", False)
    if isinstance(value, str):
        return switch("render", value or "0")
    return isinstance(value, int) and bool(value)


def request_renders(request: Request, default: bool) -> bool:
    return bool(request.meta.get(meta.RENDER, request.meta.get("playwright", default)))
