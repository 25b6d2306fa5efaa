"""Finds out whether a bucket's keys may write and delete, before any work depends on it."""

import secrets

from crawler.store.files.data_folder import Folder


def check_writable(folder: Folder) -> None:
    """Raises Refusal if they may not. Commands that only read do not call this."""
    if folder.bucket is None:
        return
    path = f"write-check-{secrets.token_hex(8)}"
    # Deleting comes first, so that keys which may only write leave nothing behind.
    folder.files.delete(path)
    with folder.files.replacing(path) as file:
        file.write(b"Mannerly checks that it may write here. This file can be deleted.\n")
    folder.files.delete(path)
