"""Puts what crashed a run or a command into one line."""

import logging

from sqlalchemy.exc import DBAPIError

from crawler.errors import UserError
from crawler.store.outages import Outage
from crawler.web.secrets import redact_text

logger = logging.getLogger(__name__)


def describe(error: BaseException) -> str:
    """Only a bug is worth a traceback as well."""
    if isinstance(error, DBAPIError):
        return f"the state database failed ({error.orig})"
    if isinstance(error, Outage):
        return str(error)
    if isinstance(error, OSError):
        return f"the disk failed ({error})"
    if isinstance(error, UserError):
        return str(error)
    logger.error("This is a bug in Mannerly:", exc_info=error)
    return redact_text(f"a bug ({type(error).__name__}: {error})")
