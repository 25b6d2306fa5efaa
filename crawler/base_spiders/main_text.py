"""Reads the MAIN_TEXT setting for the spiders that yield documents."""

from scrapy.settings import BaseSettings

from crawler.base.extras import require
from crawler.extract.documents import Method


def main_text_method(settings: BaseSettings) -> Method:
    """Raises UserError if it needs an extra that is not installed."""
    if settings["MAIN_TEXT"] != "trafilatura":
        return "fast"
    require("trafilatura", "MAIN_TEXT=trafilatura")
    return "trafilatura"
