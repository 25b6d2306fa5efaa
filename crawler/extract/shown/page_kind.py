"""Tells a product's page from a list or an article, where no markup says which it is."""

import re
from decimal import Decimal
from math import inf

from crawler.extract.page import Page
from crawler.extract.shown import details, words
from crawler.extract.shown.hints import Hint
from crawler.extract.shown.mentions import AmountKind, Mention, mentions_in
from crawler.extract.shown.own_price import SURE, ShownPrices, amount_of
from crawler.extract.shown.subject import Subject, is_a_heading
from crawler.urls.markets import is_a_front_page

_ENOUGH_SIGNS, _BUTTON_LINES, _CARDS_OF_A_LIST = 3, 80, 4
_CLOSE_LINES, _MIN_PROSE = 10, 400
_A_POST = re.compile(r"(?:^|\s)(?:type-post|single-post|blog-post)(?!\S)")


def looks_like_a_list(shown: ShownPrices) -> bool:
    """Whether other products come before the page's own price, or that is one of many alike."""
    heading, best = shown.subject.heading, shown.rivals[0].mention if shown.rivals else None
    top, own = heading.number if heading else 0, best.line.number if best else inf
    cards = (each.line.number for each in shown.mentions if each.kind is AmountKind.NEIGHBOUR)
    is_sure = bool(best) and shown.rivals[0].points >= SURE
    alike = {
        each.text: each.line.number
        for each in shown.mentions
        if best and each.slot == best.slot and (each.kind is AmountKind.PRICE or not is_sure)
    }
    # A product's own variants stand closer together than cards do.
    spread = max(alike.values(), default=0) - min(alike.values(), default=0)
    is_one_of_many = len(alike) >= _CARDS_OF_A_LIST and spread >= 3 * (len(alike) - 1)
    return is_one_of_many or sum(top < number < own for number in cards) >= _CARDS_OF_A_LIST


def lists_products_from(shown: ShownPrices, lowest: Decimal) -> bool:
    """Whether the page sells nothing itself, and lists products that cost `lowest` or more."""
    amounts = [amount_of(each) or lowest for each in _cards(shown.subject, shown.mentions)]
    sells = shown.rivals or shown.subject.buttons
    return not sells and len(amounts) >= _CARDS_OF_A_LIST and min(amounts) >= lowest


def looks_like_a_product(shown: ShownPrices, *, says_so: bool) -> bool:
    """Whether a page with no product in its markup presents one all the same.

    `says_so` is whether its Open Graph type is "product". That is only one sign among several,
    since many shops give every page that type.
    """
    subject, rivals = shown.subject, shown.rivals
    if subject.heading is None or subject.is_headed_by_a_link:
        return False
    titles = [subject.heading]
    if not is_a_heading(subject.heading):
        titles += (e for e in subject.lines if e.spot.tag == "h1" and not subject.is_beside(e.spot))
    if any(words.OTHER_PAGES.match(each.text) for each in titles):
        return False
    top, stock = subject.heading.number, details.stated_stock(subject)
    has_a_code = any(details.codes(subject))
    has_a_button = any(abs(button.number - top) < _BUTTON_LINES for button in subject.buttons)
    signs = 2 * has_a_button + says_so + bool(stock) + has_a_code
    if not rivals:
        has_cards = any(each.kind is AmountKind.NEIGHBOUR for each in shown.mentions)
        return bool(stock and has_a_code) or (signs > 2 * has_a_button > 0 and not has_cards)
    best = rivals[0].mention
    signs += 1 + bool(best.hints & Hint.PRICE or words.PRICE.search(best.ahead))
    signs += bool(shown.former_beside(best) or rivals[0].points >= SURE)
    near = [line.text[:80] for line in subject.near(3, 3 * _CLOSE_LINES)]
    signs += 2 * any(map(words.OF_A_LISTING.match, near)) + any(map(words.OF_A_PRODUCT.match, near))
    if _only_features_it(subject, best):
        return False
    places = [each.line.number for each in shown.own[:20] if each.text == best.text]
    is_sold = any(0 <= b.number - at <= _CLOSE_LINES for b in subject.buttons for at in places)
    if has_a_code and is_sold and len(rivals) == 1 and len(subject.buttons) <= 2:
        return True
    return signs >= _ENOUGH_SIGNS and not looks_like_a_list(shown)


def _only_features_it(subject: Subject, price: Mention) -> bool:
    """Whether the price is under another heading of a front page, or far down in a dated post."""
    assert subject.heading is not None
    between = subject.lines[subject.heading.number + 1 : price.line.number]
    if is_a_front_page(subject.page.url):
        return any(map(is_a_heading, between))
    names = (spot.element.attr("class") or "" for spot in subject.heading.spot.upwards())
    is_dated = any(spot.tag == "time" for line in between[:3] for _, spot in line.parts)
    is_a_post = is_dated or any(map(_A_POST.search, names))
    return is_a_post and sum(len(line.text) for line in between) >= _MIN_PROSE


def offered_products(page: Page) -> list[str]:
    """Returns the URLs of the products that a page lists with prices, less recommendations."""
    subject = Subject(page)
    urls = (subject.link_of_card(each.spot) for each in _cards(subject, mentions_in(subject)))
    return list(dict.fromkeys(filter(None, urls)))


def _cards(subject: Subject, mentions: list[Mention]) -> list[Mention]:
    return [e for e in mentions if subject.is_in_a_card(e.spot) and not e.hints & Hint.ASIDE]
