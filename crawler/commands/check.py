"""`check`: Scrapy's own, which changes no job's history."""

from scrapy.commands import check

from crawler.command_line import Probing


class Command(Probing, check.Command):
    pass
