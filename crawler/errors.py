"""The error for a mistake that the user can put right."""

import sys
from typing import NoReturn

from crawler.terminal import printable


class UserError(Exception):
    """Bad arguments, settings or input: shown as one line, with exit status 2."""


def leave(problem: object, status: int = 2) -> NoReturn:
    print(printable(f"mannerly: {problem}"), file=sys.stderr)
    sys.exit(status)
