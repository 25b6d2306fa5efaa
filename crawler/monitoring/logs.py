"""Keeps the log short, and free of secrets and of a site's control characters."""

import logging
import re
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.logformatter import LogFormatter, LogFormatterResult
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from crawler.base.terminal import printable
from crawler.downloader.errors import download_error_of
from crawler.frontier.visit import current_visit
from crawler.redaction.credentials import is_secret_name
from crawler.redaction.redact import learn_from_arguments, redact_text

# These fill the screen at INFO with what a run's summary says better.
_CHATTY = (
    "scrapy.addons",
    "scrapy.core.engine",
    "scrapy.extensions.memusage",
    "scrapy.middleware",
    "scrapy.spidermiddlewares.httperror",
    "scrapy.statscollectors",
    "scrapy.utils.log",
)
_SECRET_ENDINGS = ("_PASS", "_APIKEY", "_SECRET_ACCESS_KEY", "_WEBHOOK_URL")
_MIN_SECRET = 6
_MAIL_PASS = re.compile(r"(?<='MAIL_PASS': ).*?(?=,\n '|\}\Z)", re.DOTALL)
# Secret settings are not put in `KNOWN`, which also rewrites items and archived bodies: a
# password such as "postgres" would be taken out of every page. A log can afford that.
_secrets: set[str] = set()


def guard_logs(settings: BaseSettings) -> None:
    logging.setLogRecordFactory(_SafeRecord)
    hide_secrets(settings)
    if not is_debugging(settings):
        for name in _CHATTY:
            logging.getLogger(name).addFilter(_is_serious)
        logging.getLogger("scrapy.crawler").addFilter(_is_not_the_settings)


def is_debugging(settings: BaseSettings) -> bool:
    return settings["LOG_LEVEL"] in ("DEBUG", logging.DEBUG)


def hide_secrets(settings: BaseSettings) -> None:
    learn_from_arguments(settings.getdict("JOB_ARGUMENTS"))
    for name, value in settings.items():
        if is_secret_setting(name) and isinstance(value, str):
            hide(value)


def is_secret_setting(name: str) -> bool:
    return is_secret_name(name) or name.endswith(_SECRET_ENDINGS)


def hide(secret: str) -> None:
    if len(secret) >= _MIN_SECRET:
        _secrets.add(secret)


def _is_serious(record: logging.LogRecord) -> bool:
    return record.levelno > logging.INFO


def _is_not_the_settings(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith("Overridden settings")


def safe(text: str) -> str:
    # Scrapy lists its changed settings when debugging, where a password may be escaped or wrapped.
    text = _MAIL_PASS.sub("REDACTED", text)
    # Longest first, as one secret may hold another.
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "REDACTED")
    return printable(redact_text(text), lines=True)


class _SafeRecord(logging.LogRecord):
    """Cleans its text only when a handler asks for it, so that unshown records cost nothing."""

    def getMessage(self) -> str:
        return safe(super().getMessage())

    @property
    def exc_text(self) -> str | None:
        text: str | None = vars(self).get("exc_text")
        return text

    @exc_text.setter
    def exc_text(self, text: str | None) -> None:
        vars(self)["exc_text"] = text and safe(text)


class PlainFormatter(LogFormatter):
    """A download error is an outcome with a reason, and needs no traceback."""

    _debugging = True

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        formatter = cls()
        formatter._debugging = is_debugging(crawler.settings)
        return formatter

    # Scrapy filters by level only in its handler, when each record has been made already.
    def crawled(self, request: Request, response: Response, spider: Spider) -> Any:
        return super().crawled(request, response, spider) if self._debugging else None

    def scraped(self, item: Any, response: Response | Failure | None, spider: Spider) -> Any:
        return super().scraped(item, response, spider) if self._debugging else None

    def download_error(
        self, failure: Failure, request: Request, spider: Spider, errmsg: str | None = None
    ) -> LogFormatterResult:
        result = super().download_error(failure, request, spider, errmsg)
        if failure.value is not None and download_error_of(failure.value) is not None:
            result["level"] = logging.DEBUG
        return result

    def spider_error(self, failure: Failure, *args: Any, **kwargs: Any) -> LogFormatterResult:
        return _unless_cut_off(super().spider_error(failure, *args, **kwargs))

    def item_error(
        self, item: Any, exception: BaseException, *args: Any, **kwargs: Any
    ) -> LogFormatterResult:
        return _unless_cut_off(super().item_error(item, exception, *args, **kwargs))


def _unless_cut_off(result: LogFormatterResult) -> LogFormatterResult:
    """Code that a stalled crawl has cancelled is named in the run's one line."""
    if (visit := current_visit()) is not None and visit.abandoned:
        result["level"] = logging.DEBUG
    return result
