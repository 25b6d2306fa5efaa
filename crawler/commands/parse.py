"""`parse`: Scrapy's own, which changes no job's history."""

from scrapy.commands import parse

from crawler.command_line import Probing


class Command(Probing, parse.Command):
    pass
