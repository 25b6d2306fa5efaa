"""Mannerly: a crawler that is a good guest, loses nothing, and gives every row a receipt.

The names here are what spiders import. Each is loaded when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crawler.bases.api import ApiSpider as ApiSpider
    from crawler.bases.article import ArticleSpider as ArticleSpider
    from crawler.bases.listing import ListingSpider as ListingSpider
    from crawler.bases.sitemap import SitemapSpider as SitemapSpider
    from crawler.extract.amounts import parse_amount as parse_amount
    from crawler.extract.documents import Document as Document
    from crawler.extract.field_types import Country as Country
    from crawler.extract.field_types import Key as Key
    from crawler.extract.field_types import Url as Url
    from crawler.extract.money import Money as Money
    from crawler.extract.quantities import Quantity as Quantity
    from crawler.extract.records import Record as Record
    from crawler.extract.records import faults_of as faults_of
    from crawler.extract.records import key_of as key_of
    from crawler.extract.records import read_record as read_record
    from crawler.extract.selectors import css as css
    from crawler.extract.selectors import json_ld as json_ld
    from crawler.extract.selectors import json_path as json_path
    from crawler.extract.selectors import page_url as page_url
    from crawler.extract.selectors import xpath as xpath
    from crawler.extract.site import Site as Site
    from crawler.fixtures.testing import fixture_tests as fixture_tests
    from crawler.frontier.visit import fail_source as fail_source
    from crawler.web.keys import secret as secret
    from crawler.web.paging import by_cursor as by_cursor
    from crawler.web.paging import by_link as by_link
    from crawler.web.paging import by_number as by_number
    from crawler.web.paging import by_offset as by_offset

__version__ = "0.1.0"

_EXPORTS = {
    "bases.api": ["ApiSpider"],
    "bases.article": ["ArticleSpider"],
    "bases.listing": ["ListingSpider"],
    "bases.sitemap": ["SitemapSpider"],
    "extract.amounts": ["parse_amount"],
    "extract.documents": ["Document"],
    "extract.field_types": ["Country", "Key", "Url"],
    "extract.money": ["Money"],
    "extract.quantities": ["Quantity"],
    "extract.records": ["Record", "faults_of", "key_of", "read_record"],
    "extract.site": ["Site"],
    "extract.selectors": ["css", "json_ld", "json_path", "page_url", "xpath"],
    "fixtures.testing": ["fixture_tests"],
    "frontier.visit": ["fail_source"],
    "web.keys": ["secret"],
    "web.paging": ["by_cursor", "by_link", "by_number", "by_offset"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
