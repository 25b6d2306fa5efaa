"""A spider's own selectors, each of which may be CSS or XPath."""

from typing import TypeVar

from parsel import Selector, SelectorList

_S = TypeVar("_S", bound=Selector)


def select(node: _S, selector: str) -> SelectorList[_S]:
    is_xpath = selector.startswith(("/", "(", "./"))
    return node.xpath(selector) if is_xpath else node.css(selector)


def check_selector(name: str, selector: str) -> None:
    try:
        select(Selector(text="<p>"), selector)
    except Exception as error:
        raise ValueError(f"{name}={selector!r} is no CSS or XPath selector: {error}") from None
