"""Scrapy's private names are used in one package, and each is still what we take it for."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest
import scrapy
from scrapy import cmdline
from scrapy.commands import edit, fetch, genspider, runspider, shell
from scrapy.core.downloader import Downloader, contextfactory
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.core.engine import ExecutionEngine, _Slot
from scrapy.core.scraper import Scraper
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.downloadermiddlewares.httpauth import HttpAuthMiddleware
from scrapy.downloadermiddlewares.redirect import BaseRedirectMiddleware
from scrapy.http import TextResponse
from scrapy.pipelines import ItemPipelineManager
from scrapy.utils import _download_handlers, ssl

import crawler

PACKAGE = Path(crawler.__file__).parent
INTERNALS = PACKAGE / "scrapy_internals"

# What we call or replace, with its parameters. "async" marks a coroutine.
FUNCTIONS = {
    ExecutionEngine._handle_downloader_output: "self result request",
    ExecutionEngine._start_scheduled_request: "self",
    ExecutionEngine.download_async: "async self request",
    ExecutionEngine.close_spider_async: "async self reason",
    Scraper.call_spider_async: "async self result request",
    Scraper.handle_spider_output_async: "async self result request response",
    Scraper._process_spidermw_output_async: "async self output response",
    ItemPipelineManager.process_item_async: "async self item",
    Downloader._enqueue_request: "async self request",
    Downloader._download: "async self slot request",
    Downloader._get_slot: "self request spider",
    CookiesMiddleware._process_cookies: "self cookies jar request",
    BaseRedirectMiddleware._redirect: "self redirected request reason",
    BaseRedirectMiddleware._redirect_request_using_get: "self request response redirect_url",
    AsyncCrawlerProcess._stop_reactor: "self _",
    cmdline._get_commands_dict: "settings inproject",
    fetch.Command._print_response: "self response opts",
    shell.Command._init_with_reactor: "self crawler",
    genspider.Command._generate_template_variables: "self module name url template_name",
    runspider._import_file: "filepath",
    edit._edit_file: "editor file_path",
    contextfactory._get_creator_context: "creator",
    ssl._log_ssl_conn_debug_info: "hostname connection",
    _download_handlers.get_warnsize_msg: "size limit request expected",
    _download_handlers.check_stop_download: "signal crawler request kwargs",
}
ATTRIBUTES = {
    ExecutionEngine: "_start _start_error _slot",
    _Slot: "closing nextcall",
    HttpAuthMiddleware: "_domain",
    TextResponse: "_cached_selector",
    HTTP11DownloadHandler: "_contextFactory _bind_address",
}
# An override that Scrapy no longer called would stop running in silence.
CALLERS = {
    "_handle_downloader_output": ExecutionEngine,
    "call_spider_async": Scraper,
    "handle_spider_output_async": Scraper,
    "process_item_async": Scraper,
    "close_spider_async": ExecutionEngine,
    "_enqueue_request": Downloader,
    "_process_cookies": CookiesMiddleware,
    "_print_response": fetch.Command,
    "_init_with_reactor": shell.Command,
    "_get_commands_dict": cmdline.execute,
}


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_a_function_keeps_its_parameters(function):
    is_async = ["async"] * inspect.iscoroutinefunction(function)
    assert " ".join([*is_async, *inspect.signature(function).parameters]) == FUNCTIONS[function]


@pytest.mark.parametrize("kind", ATTRIBUTES)
def test_an_attribute_that_is_read_is_still_set(kind):
    assert set(ATTRIBUTES[kind].split()) <= set(kind.__init__.__code__.co_names)


@pytest.mark.parametrize("name", CALLERS)
def test_scrapy_still_calls_what_we_override(name):
    assert re.search(rf"(?<!def )\b{name}\b", inspect.getsource(CALLERS[name]))


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def private_names(file):
    """Those that it imports from Scrapy, and those that it reads on any object but its own."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("scrapy."):
            yield from filter(is_private, [*node.module.split("."), *(a.name for a in node.names)])
        elif isinstance(node, ast.Attribute) and is_private(node.attr):
            yield from [node.attr] * (ast.unparse(node.value) not in ("self", "cls"))


def test_every_private_name_that_is_used_is_pinned_here():
    used = {name for file in INTERNALS.glob("*.py") for name in private_names(file)}
    pinned = {function.__name__ for function in FUNCTIONS} | {
        *" ".join(ATTRIBUTES.values()).split()
    }
    ours = {"_engine", "_download_handlers", contextfactory._ScrapyClientContextFactory.__name__}
    assert used - pinned - ours == set()


def test_no_other_package_uses_or_overrides_a_private_name_of_scrapys():
    source = "".join(file.read_text() for file in Path(scrapy.__file__).parent.rglob("*.py"))
    scrapys = set(re.findall(r"(?:def |class |self\.)(_[A-Za-z]\w+)", source))
    found = []
    for file in (file for file in PACKAGE.glob("*/**/*.py") if file.parent != INTERNALS):
        text = file.read_text()
        own = set(re.findall(r"(?:def |self\.|^    )(_\w+)", text, re.MULTILINE))
        if "scrapy" in text:
            found += [(file.name, name) for name in set(private_names(file)) & scrapys - own]
    for kind in our_subclasses_of_scrapys():
        bases = [base for base in kind.__mro__ if base.__module__.startswith("scrapy.")]
        theirs = set(
            re.findall(r"(?:def |self\.)(_[a-z]\w+)", "".join(map(inspect.getsource, bases)))
        )
        mine = set(re.findall(r"(?:def |self\.)(_[a-z]\w+)", inspect.getsource(kind)))
        found += [(kind.__name__, name) for name in mine & theirs]
    assert found == []


def our_subclasses_of_scrapys():
    for file in PACKAGE.glob("*/**/*.py"):
        if file.parent != INTERNALS and "scrapy" in file.read_text():
            name = ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
            for kind in vars(importlib.import_module(name)).values():
                if inspect.isclass(kind) and kind.__module__ == name:
                    yield kind
