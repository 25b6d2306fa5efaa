"""Joining middlewares changes nothing for a user's own."""

from pathlib import Path

import middlewares
from crawler.frontier.middleware_chain import joined


def hook_among_ours(parameters):
    path = Path(middlewares.__file__).with_name("mine.py")
    return eval(compile(f"lambda {parameters}: None", path, "eval"))


def test_a_hook_that_takes_the_spider_is_left_for_scrapy_to_call():
    plain, mine = hook_among_ours("request"), hook_among_ours("request, spider")
    hooks = list(joined([plain, plain, mine, plain], "process_request"))
    assert [hook is mine for hook in hooks] == [False, True, False]
