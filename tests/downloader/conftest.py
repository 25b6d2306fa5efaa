"""A handler and its servers for each test, with no way for a name look-up to leave the machine."""

import asyncio
import functools
import logging
import socket

import pytest
import pytest_twisted
from scrapy import Request, Spider
from scrapy.utils.defer import deferred_f_from_coro_f
from scrapy.utils.test import get_crawler
from twisted.logger import LogLevel, globalLogPublisher

from crawler.base.meta import WIRE
from crawler.downloader.errors import download_error_of
from crawler.downloader.handler import BoundedHandler
from crawler.settings import defaults
from tests.downloader.servers import Server

OURS = ("CONNECT_TIMEOUT", "DNSCACHE_TTL", "DOWNLOAD_VERIFY_CERTIFICATES", "DRIP_WINDOW")


class Net:
    def __init__(self):
        self.settings = {name: getattr(defaults, name) for name in OURS} | {"DOWNLOAD_TIMEOUT": 10}
        self._servers = []

    @functools.cached_property
    def crawler(self):
        crawler = get_crawler(Spider, self.settings)
        crawler.spider = Spider("test")
        return crawler

    @functools.cached_property
    def handler(self):
        return BoundedHandler.from_crawler(self.crawler)

    async def serve(self, *scripts, host="127.0.0.1", tls=None):
        self._servers.append(await Server(scripts, host, tls).start())
        return self._servers[-1]

    async def get(self, url, wire=None, *, method="GET", headers=None, body=None, **meta):
        if wire:
            meta[WIRE] = wire
        request = Request(url, method=method, headers=headers, body=body, meta=meta)
        return await self.handler.download_request(request)

    async def download_error(self, url, wire=None, *, raises=Exception, **options):
        with pytest.raises(raises) as caught:
            await self.get(url, wire, **options)
        return download_error_of(caught.value)

    async def close(self):
        await self.handler.close()
        await asyncio.gather(*(server.stop() for server in self._servers))


@pytest.fixture
def net(caplog):
    errors = []

    def note(event):
        if event["log_level"] in (LogLevel.error, LogLevel.critical):
            errors.append(event)

    globalLogPublisher.addObserver(note)
    net = Net()
    yield net
    pytest_twisted.blockon(deferred_f_from_coro_f(net.close)())
    globalLogPublisher.removeObserver(note)
    assert not errors
    assert not [
        record
        for record in caplog.get_records("call")
        if record.levelno >= logging.WARNING and record.name.startswith(("scrapy", "crawler"))
    ]


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """All that DNS knows: a name's addresses, or a function that gives them."""
    table = {}
    real = socket.getaddrinfo

    def getaddrinfo(host, port, *args, **kwargs):
        if host == "::1" or host.startswith("127."):
            return real(host, port, *args, **kwargs)
        if host not in table:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        found = table[host]() if callable(table[host]) else table[host]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (a, port)) for a in found]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return table
