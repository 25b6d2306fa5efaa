"""Mannerly: a crawler that is a good guest, loses nothing, and gives every row a receipt.

The names here are what spiders and projects import. Each is loaded when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crawler.base.errors import UserError as UserError
    from crawler.base_spiders.api import ApiSpider as ApiSpider
    from crawler.base_spiders.article import ArticleSpider as ArticleSpider
    from crawler.base_spiders.listing import ListingSpider as ListingSpider
    from crawler.base_spiders.sitemap import SitemapSpider as SitemapSpider
    from crawler.cli.from_python import crawl as crawl
    from crawler.extract.documents import Document as Document
    from crawler.extract.fields.selectors import css as css
    from crawler.extract.fields.selectors import json_ld as json_ld
    from crawler.extract.fields.selectors import json_path as json_path
    from crawler.extract.fields.selectors import page_url as page_url
    from crawler.extract.fields.selectors import xpath as xpath
    from crawler.extract.fields.types import Country as Country
    from crawler.extract.fields.types import Key as Key
    from crawler.extract.fields.types import Url as Url
    from crawler.extract.records import Record as Record
    from crawler.extract.records import faults_of as faults_of
    from crawler.extract.records import key_of as key_of
    from crawler.extract.records import read_record as read_record
    from crawler.extract.values.amounts import parse_amount as parse_amount
    from crawler.extract.values.money import Money as Money
    from crawler.extract.values.quantities import Quantity as Quantity
    from crawler.extract.values.site_conventions import Site as Site
    from crawler.fixtures.testing import fixture_tests as fixture_tests
    from crawler.frontier.visit import fail_source as fail_source
    from crawler.redaction.api_keys import secret as secret
    from crawler.rules.api_pagination import by_cursor as by_cursor
    from crawler.rules.api_pagination import by_link as by_link
    from crawler.rules.api_pagination import by_number as by_number
    from crawler.rules.api_pagination import by_offset as by_offset
    from crawler.settings.addon import Mannerly as Mannerly

__version__ = "0.1.0"

_EXPORTS = {
    "base.errors": ["UserError"],
    "base_spiders.api": ["ApiSpider"],
    "base_spiders.article": ["ArticleSpider"],
    "base_spiders.listing": ["ListingSpider"],
    "base_spiders.sitemap": ["SitemapSpider"],
    "cli.from_python": ["crawl"],
    "extract.values.amounts": ["parse_amount"],
    "extract.documents": ["Document"],
    "extract.fields.types": ["Country", "Key", "Url"],
    "extract.values.money": ["Money"],
    "extract.values.quantities": ["Quantity"],
    "extract.records": ["Record", "faults_of", "key_of", "read_record"],
    "extract.values.site_conventions": ["Site"],
    "extract.fields.selectors": ["css", "json_ld", "json_path", "page_url", "xpath"],
    "fixtures.testing": ["fixture_tests"],
    "frontier.visit": ["fail_source"],
    "redaction.api_keys": ["secret"],
    "rules.api_pagination": ["by_cursor", "by_link", "by_number", "by_offset"],
    "settings.addon": ["Mannerly"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
