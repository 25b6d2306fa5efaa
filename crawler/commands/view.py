"""`view`: Scrapy's own, which changes no job's history."""

from scrapy.commands import view

from crawler.cli.engine_command import Probing


class Command(Probing, view.Command):
    pass
