"""Run from within a new egg: checks its settings, and loads its spiders."""

from pathlib import Path

from scrapy.spiderloader import get_spider_loader
from scrapy.utils.project import get_project_settings

from crawler.base.errors import UserError, leave
from crawler.base.user_folder import own_settings
from crawler.conf.config import FILE_PRIORITY, check


def main() -> None:
    folder = None
    try:
        settings = get_project_settings()
        folder = Path(settings["USER_SPIDERS_DIR"]).parent
        settings.setdict(own_settings(folder, settings["ADDONS"]), FILE_PRIORITY)
        check(settings)
        get_spider_loader(settings)
    except UserError as error:
        leave(str(error).replace(f"{folder}/", ""))


if __name__ == "__main__":
    main()
