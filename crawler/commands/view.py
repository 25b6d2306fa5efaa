"""`view`: Scrapy's own, which changes no job's history."""

from scrapy.commands import view

from crawler.command_line import Probing


class Command(Probing, view.Command):
    pass
