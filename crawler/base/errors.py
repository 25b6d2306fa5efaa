"""The error for a mistake that the user can put right."""

import sys
from typing import NoReturn

from crawler.base.terminal import printable

PREFIX = "mannerly: "
REFUSED = 2


class UserError(Exception):
    """Bad arguments, settings or input: shown as one line, with exit status 2."""


class Leaving(SystemExit):
    """An exit whose cause has been printed."""

    def __init__(self, problem: str, status: int) -> None:
        super().__init__(status)
        self.problem, self.status = problem, status


def leave(problem: object, status: int = REFUSED) -> NoReturn:
    print(printable(f"{PREFIX}{problem}"), file=sys.stderr)
    raise Leaving(str(problem), status)
