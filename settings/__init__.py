"""The project's settings: the defaults, and the add-on that brings in the components."""

from settings.defaults import *  # noqa: F403

ADDONS = {"settings.addon.Mannerly": 0}
COMMANDS_MODULE = "crawler.commands"
SPIDER_LOADER_CLASS = "crawler.loader.SpiderLoader"
NEWSPIDER_MODULE = "spiders"
SPIDER_MODULES = ["spiders"]
