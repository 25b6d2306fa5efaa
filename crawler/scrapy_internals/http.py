"""The private parts of Scrapy's headers, its responses and its HTTP download handler."""

import weakref
from typing import Any

from scrapy.core.downloader.contextfactory import _get_creator_context, _ScrapyClientContextFactory
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.http import Headers, Response, TextResponse
from scrapy.utils._download_handlers import check_stop_download, get_warnsize_msg
from scrapy.utils.ssl import _log_ssl_conn_debug_info as log_tls_session

__all__ = ["check_stop_download", "get_warnsize_msg", "log_tls_session"]


def context_factory(handler: HTTP11DownloadHandler) -> Any:
    """What the handler has made of the TLS settings."""
    return handler._contextFactory


def bind_address(handler: HTTP11DownloadHandler) -> Any:
    return handler._bind_address


def is_scrapys_own(factory: Any) -> bool:
    """False for a context factory of the user's."""
    return type(factory) is _ScrapyClientContextFactory


def openssl_context(factory: Any) -> Any:
    # The host name plays no part in the context.
    return _get_creator_context(factory.creatorForNetloc(b"localhost", 443))


def fields_of(headers: Headers) -> dict[bytes, list[bytes]]:
    """As `dict(headers.items())`, which would spell each name anew."""
    return dict(dict.items(headers))


def untie_selector(response: Response) -> None:
    """A response and its selector hold each other, and so a whole tree, until a collection."""
    selector = response._cached_selector if isinstance(response, TextResponse) else None
    if selector is not None:
        selector.response = weakref.proxy(response)
