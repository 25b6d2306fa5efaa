"""`fetch`: Scrapy's own, which changes no job's history."""

from scrapy.commands import fetch

from crawler.command_line import Probing


class Command(Probing, fetch.Command):
    pass
