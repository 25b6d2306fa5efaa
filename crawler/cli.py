"""The `mannerly` command: `scrapy` with this project's settings, from any folder."""

import gc
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from crawler.errors import UserError, leave
from crawler.outcomes import Status
from crawler.own_folder import SPIDERS, own_settings
from crawler.streams import forgive_closed_streams

_COMMANDS = "crawler.commands"


def main() -> None:
    forgive_closed_streams()
    os.environ["SCRAPY_SETTINGS_MODULE"] = "settings"
    # Nothing that the imports build is garbage.
    gc.disable()
    try:
        # Imported here, so that Ctrl-C during the slow imports gives no traceback.
        # The first inspects the stack and every loaded module, so it is quickest done now.
        import scrapy.core.downloader.contextfactory  # noqa: F401
        from scrapy import cmdline
        from scrapy.utils.project import get_project_settings

        from crawler.config import FILE_PRIORITY

        settings = get_project_settings()
        settings.set("USER_SPIDERS_DIR", SPIDERS, "project")
        settings.setdict(own_settings(Path(), settings["ADDONS"]), FILE_PRIORITY)
        name = next((word for word in sys.argv[1:] if not word.startswith("-")), "")
        if settings["COMMANDS_MODULE"] == _COMMANDS and _is_ours(name):
            # Scrapy would import every command that is installed, in order to run one.
            commands = {name: import_module(f"{_COMMANDS}.{name}").Command()}
            vars(cmdline)["_get_commands_dict"] = lambda *_: commands
        gc.freeze()
        gc.enable()
        cmdline.execute(sys.argv, settings)
    except UserError as error:
        leave(error)
    except KeyboardInterrupt:
        sys.exit(Status.INTERRUPTED.exit_code)


def _is_ours(name: str) -> bool:
    return name.isalpha() and find_spec(f"{_COMMANDS}.{name}") is not None
