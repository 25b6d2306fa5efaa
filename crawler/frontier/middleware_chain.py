"""Joins our neighbouring middlewares into one step, as Scrapy wraps each step in a coroutine."""

from collections.abc import Callable, Iterable, Iterator
from inspect import iscoroutinefunction, signature
from itertools import groupby
from typing import Any

from scrapy import Request
from scrapy.http import Response

_Hook = Callable[..., Any]


def joined(hooks: Iterable[Any], name: str) -> Iterator[_Hook]:
    """The same hooks in the same order. Any that are not ours, or that await, stay as they are."""
    for plain, group in groupby(hooks, _is_plain):
        if plain:
            yield (_on_requests if name == "process_request" else _on_responses)(tuple(group))
        else:
            yield from group


def _is_plain(hook: _Hook) -> bool:
    """A user may have put a hook among ours that takes the spider, which only Scrapy can give."""
    if not getattr(hook, "__module__", "").startswith(
        "crawler.middlewares."
    ) or iscoroutinefunction(hook):
        return False
    return "spider" not in signature(hook).parameters


def _on_requests(hooks: tuple[_Hook, ...]) -> _Hook:
    def process_request(request: Request) -> Any:
        for hook in hooks:
            if (result := hook(request)) is not None:
                return result
        return None

    return process_request


def _on_responses(hooks: tuple[_Hook, ...]) -> _Hook:
    def process_response(request: Request, response: Response) -> Any:
        for hook in hooks:
            if isinstance(response := hook(request, response), Request):
                break
        return response

    return process_response
