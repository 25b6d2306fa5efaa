"""The `-a` arguments that several kinds of spider take."""

import re

from crawler.base.errors import UserError

YES, NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def page_limit(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,17}", text):
        raise UserError(f"-a max_pages={text!r} should be a whole number from 1 up")
    return int(text)


def switch(name: str, text: str) -> bool:
    if text.lower() not in YES + NO:
        raise UserError(f"-a {name}={text!r} should be 1 or 0")
    return text.lower() in YES
