"""Mends spiders after seeded redesigns of the public product pages: `python -m benchmarks.repair`.

A real page becomes a shop of ten, by giving it other names, prices and codes. Its spider selects
by classes and ids. Overnight the shop is redesigned, and a fifth of its prices change. A field that
this breaks is mended if it then reads every page right, and mended wrongly if it reads any wrong.
"""

import argparse
import json
import random
import re
import string
from collections import Counter, defaultdict
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial

from lxml import html as lxml_html

from benchmarks.learning import labelled_pages, pages_without_their_markup
from benchmarks.products import MARKUP
from crawler import Site
from crawler.extract.fields.selectors import Selection
from crawler.extract.values.json_values import plain
from crawler.learning.candidates import candidates_for
from crawler.learning.from_history import CannotMend, PastRecord, mend
from crawler.learning.samples import Example, FetchedPage, meaning
from crawler.learning.typed_values import readings_of
from tests.public_data import cases

PAGES = 10
WORDS = ("panel", "tile", "hero", "slot", "pane", "unit", "cell", "band", "plate", "frame", "zone")


def rename(root, targets, seed, new_name=None):
    def word(rng):
        return "-".join(rng.sample(WORDS, 3))

    @cache
    def renamed(name):
        return (new_name or word)(random.Random(f"{seed} {name}"))

    for element in root.iter("*"):
        for attribute in ("class", "id"):
            if names := element.get(attribute, "").split():
                element.set(attribute, " ".join(map(renamed, names)))


def hash_names(root, targets, seed):
    letters = string.ascii_lowercase + string.digits
    rename(root, targets, seed, lambda rng: "css-" + "".join(rng.choices(letters, k=6)))


def wrap(root, targets, seed):
    for target in targets.values():
        for element in (target, target.getparent()):
            element.addprevious(box := lxml_html.Element("div", {"class": "wrapper"}))
            box.append(element)
            box.tail, element.tail = element.tail, None
    rename(root, targets, seed)


def move(root, targets, seed):
    heading = next(iter(targets.values()))
    heading.getparent().addprevious(box := lxml_html.Element("section", {"class": "buy"}))
    for element in reversed(targets.values()):
        element.addprevious(gap := lxml_html.Element("i"))
        gap.tail, element.tail = element.tail, None
        box.append(element)
    hash_names(root, targets, seed)


def into_json(root, targets, seed, page):
    for element in root.iter("*"):
        if element.tag != "script":
            element.text = element.text and page.price_pattern.sub("", element.text)
        element.tail = element.tail and page.price_pattern.sub("", element.tail)
    targets["price"].clear(keep_tail=True)
    offer = {"amount": str(page.price), "compareAt": str(page.price + 20)}
    state = {"props": {"related": [{"amount": "7.77"}], "product": {"offer": offer}}}
    script = lxml_html.Element("script", {"id": "__NEXT_DATA__", "type": "application/json"})
    script.text = json.dumps(state)
    root.find("body").append(script)
    rename(root, targets, seed)


def add_decoys(root, targets, seed, page):
    """Last night's price, struck out or not; another product's; and that of delivery."""
    price = targets["price"]

    def copy(amount, template="{}"):
        shown = page.spelt(lxml_html.tostring(price, encoding=str, with_tail=False), amount)
        return lxml_html.fragment_fromstring(template.format(shown))

    former = random.Random(seed).choice(
        ["<del>{}</del>", "<div>Was {}</div>", '<div style="text-decoration:line-through">{}</div>']
    )
    if page.former != page.price:
        price.addprevious(copy(page.former, former))
    root.find("body").insert(0, copy(page.shop.other, '<aside><a href="/b">Also</a> {}</aside>'))
    price.getparent().addnext(copy(page.shop.other, "<div>Delivery: {}</div>"))
    rename(root, targets, seed)


REDESIGNS = {
    "classes renamed": rename,
    "classes hashed": hash_names,
    "wrappers added": wrap,
    "blocks moved": move,
    "a value moved into JSON": into_json,
    "decoy prices": add_decoys,
}


def digits_of(amount):
    return re.sub(r"\D", "", f"{amount.normalize():f}")


def pattern_of(amount):
    """However its digits are grouped."""
    digits = "([., \xa0]?)".join(digits_of(amount))
    return re.compile(
        rf"(?<![\w.,#-]){digits}(?![1-9]|0[1-9]|000|[.,]\d*[1-9]|[a-zA-Z%]{{2}}\b(?<!kr))"
    )


class Shop:
    def __init__(self, url, html, values, currency, seed):
        self.url, self.html, self.values, self.rng = url, html, values, random.Random(seed)
        self.site = Site("", currency=currency or "EUR")
        self.price = Decimal(values["price"])
        self.other = self.some_price()
        self.rules = dict(self._rules())

    def _rules(self):
        sample = FetchedPage(self.html, self.url).sample(self.site)
        for name, text in self.values.items():
            typed = next(readings_of(name, text))
            example = Example(sample, typed.spellings, typed.accepts)
            for each in candidates_for(example, typed.rule):
                if each.query.language == "css" and re.fullmatch(
                    r"[\w .#>-]*[.#][\w .#>-]+", each.query.text
                ):
                    yield name, replace(typed.rule, selection=Selection((each.query,)))
                    break

    def some_price(self):
        """With as many digits, so that the page spells it in the same way."""
        text = re.sub(r"\d", lambda _: self.rng.choice("123456789"), digits_of(self.price))
        return Decimal(text).scaleb(
            self.price.normalize().as_tuple().exponent * ("." in f"{self.price.normalize():f}")
        )


class ShopPage:
    def __init__(self, shop, number, price, former):
        self.shop, self.number, self.price, self.former = shop, number, price, former
        self.price_pattern = pattern_of(price)

    def spelt(self, text, amount, pattern=None):
        def respell(found):
            marks = (*found.groups(), "")
            return "".join(map("".join, zip(digits_of(amount), marks, strict=True)))

        return (pattern or self.price_pattern).sub(respell, text)

    def tree(self):
        root, pattern = lxml_html.document_fromstring(self.shop.html), pattern_of(self.shop.price)
        texts = [text for name, text in self.shop.values.items() if name != "price"]

        def changed(text):
            parts = re.split(f"({'|'.join(map(re.escape, texts)) or '$^'})", text)
            parts[::2] = (self.spelt(each, self.price, pattern) for each in parts[::2])
            parts[1::2] = (f"{each}{'ABCDEFGHKM'[self.number]}" for each in parts[1::2])
            return "".join(parts)

        for element in root.iter("*"):
            element.text = element.text and changed(element.text)
            element.tail = element.tail and changed(element.tail)
            for name, value in element.attrib.items():
                if name in ("content", "value", "title", "alt") or name.startswith("data-"):
                    element.set(name, changed(value))
        return root

    def sample(self, root):
        url = f"{self.shop.url.partition('?')[0]}?n={self.number}"
        return FetchedPage(lxml_html.tostring(root, encoding=str), url).sample(self.shop.site)


def values_on(sample, rules):
    return {name: plain(sample.read(r, *r.selection.queries).value) for name, r in rules.items()}


def nights(shop, redesign, seed):
    """Each page's pair, and the values that it truly has tonight."""
    changed = shop.rng.sample(range(PAGES), PAGES // 5)
    for number in range(PAGES):
        former = shop.some_price()
        old = ShopPage(shop, number, former, former)
        new = ShopPage(shop, number, shop.some_price() if number in changed else former, former)
        before, root = old.sample(old.tree()), new.tree()
        truth = values_on(new.sample(root), shop.rules)
        if None in truth.values() or meaning(truth["price"])[0] != new.price:
            raise LookupError("the page does not take other values")
        targets = {n: root.cssselect(r.selection.queries[0].text)[0] for n, r in shop.rules.items()}
        redesign(root, targets, seed, *[new] * (redesign in (into_json, add_decoys)))
        yield (
            PastRecord(
                new.sample(root), values_on(before, shop.rules), partial(lambda s: s, before)
            ),
            truth,
        )


def verdicts(shop, redesign, seed, say):
    pairs, truths = zip(*nights(shop, redesign, seed), strict=True)
    for name, rule in shop.rules.items():
        wanted = [meaning(truth[name]) for truth in truths]
        if [pair.reads(rule, *rule.selection.queries) for pair in pairs] == wanted:
            continue
        try:
            queries = (mend(rule, pairs) or rule.selection).queries
        except CannotMend as error:
            say(f"    refused {name}: {error}")
            yield "refused"
            continue
        read = [pair.reads(rule, *queries) for pair in pairs]
        is_wrong = any(now not in (None, right) for now, right in zip(read, wanted, strict=True))
        yield (found := "wrong" if is_wrong else "right" if read == wanted else "refused")
        say(f"    {found} {name}: {rule.selection} -> {Selection(queries)}")


def shops(seed):
    """Half of them have lost their markup, which would otherwise often give the answer."""
    whole = {case["url"]: case["bytes"].decode() for case in cases("pages")}
    pages = {page[0]: page for page in (*pages_without_their_markup(), *labelled_pages())}
    for at, (url, html, values, currency) in enumerate(pages.values()):
        html = MARKUP.sub("", html) if (at + seed) % 2 else whole.get(url, html)
        given = {name: accepted[0] for name, accepted in values.items() if accepted}
        if "price" in given and "price" in (shop := Shop(url, html, given, currency, seed)).rules:
            yield shop


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=len(REDESIGNS), help="redesigns of each shop")
    parser.add_argument("--only", default="", help="a part of the URLs to take")
    parser.add_argument("--verbose", action="store_true")
    options, counts, names = parser.parse_args(), defaultdict(Counter), [*REDESIGNS]
    say = print if options.verbose else lambda line: None
    for at, shop in enumerate(shops(options.seed)):
        for turn in range(options.each) if options.only in shop.url else ():
            name = names[(at + options.seed + turn) % len(names)]
            say(f"{name}: {shop.url}")
            try:
                found = Counter(verdicts(shop, REDESIGNS[name], options.seed, say))
            except LookupError:
                break
            counts[name] += found
    for name, found in (*sorted(counts.items()), ("in all", sum(counts.values(), Counter()))):
        print(f"{name}: {', '.join(f'{found[n]} {n}' for n in ('right', 'wrong', 'refused'))}")


if __name__ == "__main__":
    main()
