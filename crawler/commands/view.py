"""`view`: Scrapy's own, which changes no job's history."""

from scrapy.commands import view

from crawler.crawl_commands import Probing


class Command(Probing, view.Command):
    pass
