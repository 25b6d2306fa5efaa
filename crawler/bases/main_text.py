"""Reads the MAIN_TEXT setting for the spiders that yield documents."""

import sys
from importlib.util import find_spec

from scrapy.settings import BaseSettings

from crawler.errors import UserError
from crawler.extract.documents import Method


def main_text_method(settings: BaseSettings) -> Method:
    """Raises UserError if it needs an extra that is not installed."""
    if settings["MAIN_TEXT"] != "trafilatura":
        return "fast"
    if find_spec("trafilatura") is None:
        raise UserError(
            f"MAIN_TEXT=trafilatura needs trafilatura: {sys.executable} -m pip install trafilatura"
        )
    return "trafilatura"
