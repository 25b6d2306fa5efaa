"""The commands and the built-in spiders, as the command line knows them."""

import pkgutil
from argparse import ArgumentParser
from functools import cache
from importlib import import_module

from scrapy.commands import ScrapyCommand
from scrapy.settings import Settings
from scrapy.utils.spider import iter_spider_classes

from crawler import commands, spiders
from crawler.base_spiders import walk_arguments

COMMANDS = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
WALK_ARGUMENTS = {
    spider.name: {*walk_arguments._NAMES, *spider.own_arguments}
    for module in pkgutil.iter_modules(spiders.__path__, "crawler.spiders.")
    for spider in iter_spider_classes(import_module(module.name))
}
# The reference does not repeat the options that these have in Scrapy.
_AS_IN_SCRAPY = ("fetch", "genspider", "parse", "shell", "view")


@cache
def _parser(kind):
    command, parser = kind(), ArgumentParser(conflict_handler="resolve")
    command.settings = Settings()
    command.add_options(parser)
    return parser


def parser_of(name):
    return _parser(import_module(f"crawler.commands.{name}").Command)


def own_options(name):
    """The spellings of each option that it does not have from Scrapy."""
    base = _Bare
    if name in _AS_IN_SCRAPY:
        base = import_module(f"scrapy.commands.{name}").Command
    inherited = _parser(base)._option_string_actions
    spellings = (action.option_strings for action in parser_of(name)._actions)
    return [names for names in spellings if names and names[0] not in inherited]


class _Bare(ScrapyCommand):
    def short_desc(self):
        return ""

    def run(self, args, opts):
        pass
