"""The `mannerly` command: `scrapy` with this project's settings, from any folder."""

import gc
import os
import sys
import tomllib
from pathlib import Path
from typing import Any

from crawler.errors import UserError, leave
from crawler.outcomes import Status

_SETTINGS_FILE = Path("mannerly.toml")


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
        settings.set("USER_SPIDERS_DIR", "spiders", "project")
        for name, value in _own_settings().items():
            settings.set(
                name, {**settings["ADDONS"], **value} if name == "ADDONS" else value, FILE_PRIORITY
            )
        execute(sys.argv, settings)
    except UserError as error:
        leave(error)
    except KeyboardInterrupt:
        sys.exit(Status.INTERRUPTED.exit_code)


def _own_settings() -> dict[str, Any]:
    """Names may be in either case, and the file as any editor saves it."""
    if not _SETTINGS_FILE.is_file():
        return {}
    try:
        data = _SETTINGS_FILE.read_bytes()
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
        values = tomllib.loads(text)
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise UserError(f"{_SETTINGS_FILE}: {error}") from None
    for heading in ("settings", "mannerly"):
        if isinstance(values.get(heading), dict):
            values |= values.pop(heading)
    return {name.upper().replace("-", "_"): value for name, value in values.items()}
