"""What a project's settings say about the parts of Scrapy that Mannerly replaces.

A project may name one of Scrapy's middlewares, turn it off, or put a subclass in its place. Each of
those then applies to the middleware of ours that does its work.
"""

from contextlib import suppress
from enum import Enum, auto
from typing import Any

from scrapy.dupefilters import RFPDupeFilter
from scrapy.pipelines import ItemPipelineManager
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.misc import load_object
from scrapy.utils.request import RequestFingerprinter

from crawler.base.errors import UserError

_THEIRS, _OURS = "scrapy.downloadermiddlewares", "crawler.middlewares"
RETRY = f"{_THEIRS}.retry.RetryMiddleware"
OFFSITE = f"{_THEIRS}.offsite.OffsiteMiddleware"
ROBOTS = f"{_THEIRS}.robotstxt.RobotsTxtMiddleware"
URL_LENGTH = "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware"
FEED_EXPORTER = "scrapy.extensions.feedexport.FeedExporter"
CLOSE_SPIDER = "scrapy.extensions.closespider.CloseSpider"

# Each of Scrapy's, with ours if that has no other work and so goes when Scrapy's does.
_REPLACED: dict[str, dict[str, str | None]] = {
    "DOWNLOADER_MIDDLEWARES": {
        RETRY: None,
        OFFSITE: None,
        ROBOTS: None,
        f"{_THEIRS}.httpcache.HttpCacheMiddleware": None,
        f"{_THEIRS}.cookies.CookiesMiddleware": f"{_OURS}.cookies.CookiesMiddleware",
        f"{_THEIRS}.httpauth.HttpAuthMiddleware": f"{_OURS}.httpauth.HttpAuthMiddleware",
        f"{_THEIRS}.redirect.RedirectMiddleware": f"{_OURS}.redirect.RedirectMiddleware",
        f"{_THEIRS}.redirect.MetaRefreshMiddleware": f"{_OURS}.redirect.MetaRefreshMiddleware",
    },
    "SPIDER_MIDDLEWARES": {URL_LENGTH: None},
    "EXTENSIONS": {
        FEED_EXPORTER: None,
        CLOSE_SPIDER: None,
        "scrapy.extensions.spiderstate.SpiderState": None,
        "scrapy.extensions.throttle.AutoThrottle": None,
    },
}
# Between our throttle and our retries, so that it sees each response that is worth a retry.
_PLACE_OF_A_RETRY = 601.5
_ABOVE_THE_PROJECT = SETTINGS_PRIORITIES["cmdline"]

_OWN_PARTS = {
    "SCHEDULER": ("crawler.run.scheduler.PacingScheduler", "paces and resumes through its own"),
    "DOWNLOADER": ("crawler.run.downloader.UnpacedDownloader", "paces through its own"),
}
_QUEUES = tuple(name for name in dir(default_settings) if name.endswith("_QUEUE"))
# Scrapy's own values are honoured, as ours does what they do. A class of the project's cannot be.
ONLY_SCRAPYS = {
    **dict.fromkeys(_QUEUES, "Mannerly keeps its queue in DATA_DIR"),
    **dict.fromkeys(
        ("DNS_RESOLVER", "TWISTED_DNS_RESOLVER"), "Mannerly checks each address itself"
    ),
    **dict.fromkeys(("HTTPCACHE_STORAGE", "HTTPCACHE_POLICY"), "Mannerly's cache is its archive"),
    "ROBOTSTXT_PARSER": "Mannerly reads robots.txt by RFC 9309 itself",
}
_ITS_LOG = "Mannerly logs its own pace, retries and outcomes"
_THE_ARCHIVE = "the archive is the cache"
# They change no item, so a project that has them is told, and goes on.
SUPERSEDED = {
    "JOBDIR": "a run resumes from DATA_DIR by itself",
    "RETRY_PRIORITY_ADJUST": "a retry waits out its back-off",
    **dict.fromkeys(("AUTOTHROTTLE_DEBUG", "RETRY_GIVE_UP_LOG_LEVEL"), _ITS_LOG),
    **dict.fromkeys(("DUPEFILTER_DEBUG", "SCHEDULER_DEBUG"), _ITS_LOG),
    **dict.fromkeys(("HTTPCACHE_DIR", "HTTPCACHE_GZIP", "HTTPCACHE_DBM_MODULE"), _THE_ARCHIVE),
    **dict.fromkeys(
        ("HTTPCACHE_ALWAYS_STORE", "HTTPCACHE_IGNORE_RESPONSE_CACHE_CONTROLS"), _THE_ARCHIVE
    ),
}


class ComponentUse(Enum):
    AS_USUAL = auto()
    OFF = auto()
    SUBCLASS = auto()


def choice_of(settings: BaseSettings, scrapys: str) -> ComponentUse:
    """What the project has done with one of Scrapy's components, by its import path."""
    return ComponentUse[settings.getdict("REPLACED_COMPONENTS").get(scrapys, "AS_USUAL")]


def adopt_choices(settings: BaseSettings) -> None:
    """Applies to our components what the project did to Scrapy's.

    The add-on calls it before the settings are frozen.
    """
    choices = dict(settings.getdict("REPLACED_COMPONENTS"))
    for setting, replaced in _REPLACED.items():
        for scrapys, ours in replaced.items() if settings[setting] else ():
            choice = choices.get(scrapys) or _choose(settings[setting], scrapys).name
            choices[scrapys] = choice
            if ours and choice != ComponentUse.AS_USUAL.name:
                settings[f"{setting}_BASE"].pop(ours, None)
    settings.set("REPLACED_COMPONENTS", choices, "addon")
    if choice_of(settings, ROBOTS) is ComponentUse.OFF:
        settings.set("ROBOTSTXT_OBEY", False, _ABOVE_THE_PROJECT)
    # That policy asks the site whether a page has changed, as every crawl of ours does.
    if _path(settings["HTTPCACHE_POLICY"]).endswith(".RFC2616Policy"):
        settings.set("HTTPCACHE_ENABLED", False, _ABOVE_THE_PROJECT)
    handlers = settings["DOWNLOAD_HANDLERS"]
    # Mannerly calls scrapy-playwright itself, so that the browser obeys robots.txt.
    for scheme in [name for name in handlers if "scrapy_playwright" in str(handlers[name])]:
        handlers.set(scheme, settings["DOWNLOAD_HANDLERS_BASE"][scheme], _ABOVE_THE_PROJECT)


def _choose(components: BaseSettings, scrapys: str) -> ComponentUse:
    """Takes Scrapy's own out of the components, as ours is there already."""
    choice = ComponentUse.AS_USUAL
    for key, place in list(components.items()):
        # Scrapy will tell of one that does not load.
        with suppress(Exception):
            kind, original = load_object(key), load_object(scrapys)
            if kind is original and place is not None:
                components.set(key, None, _ABOVE_THE_PROJECT)
            elif kind is original and choice is ComponentUse.AS_USUAL:
                choice = ComponentUse.OFF
            elif place is not None and _is_users(kind) and issubclass(kind, original):
                choice = ComponentUse.SUBCLASS
                if scrapys == RETRY:
                    components.set(key, _PLACE_OF_A_RETRY, _ABOVE_THE_PROJECT)
    return choice


def users_components(settings: BaseSettings, setting: str) -> list[Any]:
    """Returns the components in a setting that are neither Scrapy's nor ours."""
    given = (key for key, place in settings.getdict(setting).items() if place is not None)
    return [key for key in given if not _path(key).startswith(("scrapy.", f"{_OURS}."))]


def own_dupefilter(settings: BaseSettings) -> bool:
    return load_object(settings["DUPEFILTER_CLASS"]) is not RFPDupeFilter


def own_fingerprinter(settings: BaseSettings) -> bool:
    return load_object(settings["REQUEST_FINGERPRINTER_CLASS"]) is not RequestFingerprinter


def superseded(settings: BaseSettings) -> list[str]:
    """A notice for each setting of the project's that has no effect."""
    return [
        f"{name} has no effect: {why}."
        for name, why in SUPERSEDED.items()
        if settings[name] and settings[name] != getattr(default_settings, name, None)
    ]


def refuse_what_cannot_be_honoured(settings: BaseSettings) -> None:
    for name, (ours, why) in _OWN_PARTS.items():
        if settings[name] != ours:
            raise UserError(f"Mannerly {why} {name.lower()}: remove {name}")
    for name, why in ONLY_SCRAPYS.items():
        in_use = not name.startswith("HTTPCACHE") or settings.getbool("HTTPCACHE_ENABLED")
        if in_use and settings[name] and not _path(settings[name]).startswith("scrapy."):
            raise UserError(f"{why}: remove {name}")
    if not issubclass(load_object(settings["ITEM_PROCESSOR"]), ItemPipelineManager):
        raise UserError(
            "Mannerly stores items by pipelines: make ITEM_PROCESSOR an ItemPipelineManager"
        )
    if not (settings.getbool("TWISTED_REACTOR_ENABLED") and is_asyncio_available()):
        raise UserError(
            "Mannerly needs Twisted's asyncio reactor: remove TWISTED_REACTOR and "
            "TWISTED_REACTOR_ENABLED, and install no other reactor"
        )
    uncached = {"http", "https"} & set(settings.getlist("HTTPCACHE_IGNORE_SCHEMES"))
    if uncached and settings.getbool("HTTPCACHE_ENABLED"):
        raise UserError("the archive has http and https alike: remove HTTPCACHE_IGNORE_SCHEMES")
    if settings["JOBDIR"] and own_dupefilter(settings):
        raise UserError(
            "a dupefilter that kept to JOBDIR would lose pages at a kill: remove JOBDIR"
        )


def _is_users(kind: type) -> bool:
    return not kind.__module__.startswith(f"{_OURS}.")


def _path(component: Any) -> str:
    return (
        component if isinstance(component, str) else f"{component.__module__}.{component.__name__}"
    )
