"""Finds Chromium, and says how to start it so that it can reach nothing."""

import os
import shutil
from typing import Any

from scrapy.settings import BaseSettings

from crawler.base.errors import UserError
from crawler.base.extras import require

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# What escapes interception, such as a WebSocket, goes to a proxy whose name never resolves.
_DEAD_PROXY = {"server": "http://nowhere.invalid:1", "bypass": "<-loopback>"}
_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--dns-prefetch-disable",
    "--no-first-run",
    "--no-pings",
)


def launch_options(settings: BaseSettings) -> dict[str, Any]:
    """Raises UserError if something is missing. Imports nothing, and downloads nothing."""
    require("render", "rendering")
    for name in ("PLAYWRIGHT_CDP_URL", "PLAYWRIGHT_CONNECT_URL", "PLAYWRIGHT_BROWSER_TYPE"):
        if settings.get(name) not in (None, "", "chromium"):
            raise UserError(f"remove {name}: only a Chromium that we start is kept off the network")
    try:
        options = dict(settings.getdict("PLAYWRIGHT_LAUNCH_OPTIONS"))
    except (TypeError, ValueError):
        raise UserError("setting PLAYWRIGHT_LAUNCH_OPTIONS should be a JSON object") from None
    if not options.get("channel"):
        options["executable_path"] = _program(options.get("executable_path"))
    return {
        # Playwright turns the sandbox off unless told, and Chromium has none for root.
        "chromium_sandbox": not (hasattr(os, "geteuid") and os.geteuid() == 0),
        **options,
        "args": [*options.get("args", ()), *_FLAGS],
        "ignore_default_args": ["--disable-popup-blocking"],
        "proxy": _DEAD_PROXY,
        # Ctrl-C reaches the whole process group, and the crawl is to decide what ends when.
        "handle_sigint": False,
    }


def _program(given: object) -> str:
    if given:
        if found := shutil.which(str(given)):
            return found
        raise UserError(f"PLAYWRIGHT_LAUNCH_OPTIONS: executable_path {given} is not a program")
    if found := next(filter(None, map(shutil.which, _PROGRAMS)), None):
        return found
    raise UserError(
        "rendering needs Chromium: apt-get install chromium, "
        "or give its executable_path in PLAYWRIGHT_LAUNCH_OPTIONS"
    )
