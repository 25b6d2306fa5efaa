"""The settings module of the `mannerly` command, and of `scrapy` in a clone.

This folder is installed as `crawler.settings`. `defaults` has every setting with its default,
`components` the order of the middlewares and pipelines, and `addon` puts both into any project.
The folder has no `__init__.py`, so that `settings.addon` hides no project's own `settings`.
"""

from crawler.settings.defaults import *  # noqa: F403

ADDONS = {"crawler.Mannerly": 0}
COMMANDS_MODULE = "crawler.commands"
SPIDER_LOADER_CLASS = "crawler.cli.spider_loader.SpiderLoader"
NEWSPIDER_MODULE = "crawler.spiders"
SPIDER_MODULES = ["crawler.spiders"]
