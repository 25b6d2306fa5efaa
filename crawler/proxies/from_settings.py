"""Reads PROXIES, PROXIES_FILE and the environment. What cannot be used is an error."""

import io
import json
import logging
import re
from contextlib import suppress
from urllib.request import getproxies_environment

from scrapy.settings import BaseSettings

from crawler.base.errors import UserError
from crawler.base.user_folder import input_file
from crawler.inputs.proxy_lists import proxies_in, read_proxies
from crawler.urls.proxy_urls import Proxy, parse_proxy

logger = logging.getLogger(__name__)

_STRAY = re.compile(r"(HTTPS?_|ROTATING_)?PROXY(_URL|_LIST|_FILE|_LIST_PATH)?", re.IGNORECASE)


def listed_proxies(settings: BaseSettings) -> list[Proxy]:
    proxies = []
    if (given := _asked(settings, "PROXIES")) is not None:
        if isinstance(given, str):
            with suppress(ValueError):
                given = json.loads(given)
        entries = given if isinstance(given, list | tuple) else str(given).split()
        for number, entry in enumerate(entries, 1):
            try:
                proxies += proxies_in(str(entry))
            except ValueError as error:
                which = f"entry {number}" if len(entries) > 1 else "an entry"
                hint = " (for a file, use PROXIES_FILE)" if ":" not in str(entry) else ""
                raise UserError(f"setting PROXIES: {which} {error}{hint}") from None
        if not proxies:
            raise _empty("PROXIES")
    if (name := _asked(settings, "PROXIES_FILE")) is not None:
        try:
            with input_file(str(name)).open("rb") as file:
                proxies += read_proxies(io.BytesIO(file.read()), str(name))
        except OSError as error:
            # It may be a proxy, and hold a password.
            shown = "" if ":" in str(name) else f"={name}"
            raise UserError(f"setting PROXIES_FILE{shown}: {error.strerror}") from None
    return proxies


def proxies_by_scheme() -> dict[str, Proxy]:
    """Reads http_proxy and https_proxy, with all_proxy for either that is not set."""
    variables, proxies = getproxies_environment(), {}
    for scheme in ("http", "https"):
        if (name := scheme if scheme in variables else "all") in variables:
            try:
                proxies[scheme] = parse_proxy(variables[name])
            except ValueError as error:
                raise UserError(f"the variable {name}_proxy {error}") from None
    return proxies


def warn_of_strays(settings: BaseSettings) -> None:
    """These may be for the user's own code to read, so they cannot be refused."""
    if not settings["DOWNLOADER_MIDDLEWARES"]:
        for name in filter(_STRAY.fullmatch, settings):
            logger.warning("Mannerly does not read %s: for a proxy, set PROXIES.", name)


def _asked(settings: BaseSettings, name: str) -> object:
    value = settings[name]
    if value == "":
        raise _empty(name)
    return None if str(value).lower() == "none" else value


def _empty(name: str) -> UserError:
    """An unset shell variable must not make a crawl go direct."""
    return UserError(f"setting {name} is empty: to use no proxy, say {name}=none")
