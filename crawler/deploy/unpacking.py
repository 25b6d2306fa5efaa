"""On a scrapyd node: takes the user's folder out of the egg, for as long as the process lives."""

import atexit
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from crawler.base.user_folder import SPIDERS, note_deployed, own_settings, use_as_project

OWN = Path("own-folder")


def unpack(egg: str, addons: dict[str, Any]) -> dict[str, Any]:
    """Returns the folder's settings. As real files, its spiders can read what lies beside them."""
    place = Path(tempfile.mkdtemp(prefix="mannerly-egg-"))
    atexit.register(_remove, place, os.getpid())
    with ZipFile(egg) as archive:
        for member in archive.infolist():
            if Path(member.filename).is_relative_to(OWN):
                # A resumed run reads a list of URLs again if its time has changed.
                changed_at = time.mktime((*member.date_time, 0, 0, -1))
                os.utime(archive.extract(member, place), (changed_at, changed_at))
    folder = place / OWN
    note_deployed(folder)
    use_as_project(folder)
    return {"USER_SPIDERS_DIR": str(folder / SPIDERS), **own_settings(folder, addons)}


def _remove(place: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(place, ignore_errors=True)
