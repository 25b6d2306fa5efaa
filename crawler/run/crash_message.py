"""Puts what crashed a run or a command into one line."""

import errno
import logging

from sqlalchemy.exc import DBAPIError

from crawler.base.errors import UserError
from crawler.redaction.redact import redact_text
from crawler.store.files.outages import StoreOutage

logger = logging.getLogger(__name__)

_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS)


def describe(error: BaseException) -> str:
    """Only a bug is worth a traceback as well."""
    if isinstance(error, DBAPIError):
        return f"the state database failed ({error.orig})"
    if isinstance(error, StoreOutage):
        return str(error)
    if isinstance(error, OSError):
        if error.errno in _OF_THE_DISK:
            return f"the disk failed ({error})"
        if error.strerror is None:
            return redact_text(str(error) or type(error).__name__)
        what = "the system refused" if error.filename is None else f"cannot use {error.filename}"
        return f"{what} ({error.strerror})"
    if isinstance(error, UserError):
        return str(error)
    logger.error("This is a bug in Mannerly:", exc_info=error)
    return redact_text(f"a bug ({type(error).__name__}: {error})")
