"""The process in which `crawler.crawl` runs its job. Its argument is the folder that holds it."""

import argparse
import os
import pickle
import sys
from pathlib import Path
from typing import Any

from scrapy import Spider
from scrapy.settings import Settings
from scrapy.utils.conf import init_env
from scrapy.utils.project import ENVVAR, get_project_settings

from crawler.base.errors import Leaving
from crawler.base.user_folder import PROJECT_SETTINGS
from crawler.cli.base_command import plain_errors
from crawler.cli.engine_command import Resumable
from crawler.cli.from_python import ANSWER, JOB, CrawlResult
from crawler.cli.main import folder_settings
from crawler.scrapy_internals.commands import execute


class _Command(Resumable):
    requires_project = False

    def __init__(self, spider: str | type[Spider], arguments: dict[str, Any], answer: Path) -> None:
        super().__init__()
        self._spider, self._arguments, self._answer = spider, arguments, answer

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        spider = self.spider_named(self._spider) if isinstance(self._spider, str) else self._spider
        opts.spargs = self._arguments
        self.run_job(spider, opts)
        if (ended := self.run_result) is not None and not self.config.run_extra_worker:
            result = CrawlResult(ended.status.value, self.exitcode, ended.run, self.config.folder)
            self._answer.write_bytes(pickle.dumps(result))


def _settings(given: dict[str, Any]) -> Settings:
    """Returns the settings of the Scrapy project that we are in, or else those of `mannerly`."""
    if ENVVAR not in os.environ:
        init_env()
    is_ours = os.environ.get(ENVVAR, PROJECT_SETTINGS) == PROJECT_SETTINGS
    settings = folder_settings() if is_ours else get_project_settings()
    addons = {**settings.getdict("ADDONS"), **given.pop("ADDONS", {})}
    if not any("Mannerly" in str(addon) for addon in addons):
        addons["crawler.Mannerly"] = 0
    settings.setdict(given | {"ADDONS": addons}, "cmdline")
    return settings


def main() -> None:
    folder = Path(sys.argv[1])
    sys.path[:], job = pickle.loads((folder / JOB).read_bytes())
    spider, given, arguments = pickle.loads(job)
    try:
        with plain_errors():
            settings = _settings(given)
        command = _Command(spider, arguments, folder / ANSWER)
        execute("crawl", command, ["mannerly", "crawl", *sys.argv[2:]], settings)
    except Leaving as leaving:
        (folder / ANSWER).write_bytes(pickle.dumps(leaving.problem))
        raise


if __name__ == "__main__":
    main()
