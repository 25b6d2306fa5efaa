"""Measures the data folder, without making or changing it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from crawler.doctor.setup import DiskUsage
from crawler.store.files.data_folder import Folder


def measure(folder: Folder) -> DiskUsage:
    root = folder.root
    # Unlike Path.exists, these do not raise below a folder that we may not enter.
    nearest = next(path for path in (root, *root.parents) if os.path.lexists(path))
    writable = os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()
    if isinstance(folder.state, Path) and os.path.lexists(folder.state):
        writable &= os.access(folder.state, os.W_OK)
    free, size, oldest = None, 0, None
    with suppress(OSError):
        free = shutil.disk_usage(nearest).free
    for parent, _, names in os.walk(root):
        for name in names:
            # A running crawl removes its spools as it seals them.
            with suppress(OSError):
                file = Path(parent, name).lstat()
                size += file.st_size
                oldest = min(oldest or file.st_mtime, file.st_mtime)
    return DiskUsage(str(root), writable, free, size, oldest)
