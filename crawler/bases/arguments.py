"""The `-a` arguments that several kinds of spider take."""

import re

from crawler.errors import UserError


def page_limit(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,17}", text):
        raise UserError(f"-a max_pages={text!r} should be a whole number from 1 up")
    return int(text)
