"""The `mannerly` command: `scrapy` with this project's settings, from any folder."""

import gc
import os
import sys
from pathlib import Path

from crawler.errors import UserError, leave
from crawler.outcomes import Status
from crawler.own_folder import SPIDERS, own_settings


def main() -> None:
    os.environ["SCRAPY_SETTINGS_MODULE"] = "settings"
    # Nothing that the imports build is garbage.
    gc.disable()
    try:
        # Imported here, so that Ctrl-C during the slow imports gives no traceback.
        # The first inspects the stack and every loaded module, so it is quickest done now.
        import scrapy.core.downloader.contextfactory  # noqa: F401
        from scrapy.cmdline import execute
        from scrapy.utils.project import get_project_settings

        import crawler.command_line  # noqa: F401
        from crawler.config import FILE_PRIORITY

        gc.freeze()
        gc.enable()
        settings = get_project_settings()
        settings.set("USER_SPIDERS_DIR", SPIDERS, "project")
        settings.setdict(own_settings(Path(), settings["ADDONS"]), FILE_PRIORITY)
        execute(sys.argv, settings)
    except UserError as error:
        leave(error)
    except KeyboardInterrupt:
        sys.exit(Status.INTERRUPTED.exit_code)
