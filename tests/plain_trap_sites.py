"""Traps and honest sites as a short script writes them: bare HTML, with no menu to tell apart."""

import calendar
import random
import re
import uuid
from datetime import date, timedelta
from urllib.parse import parse_qsl, quote, urlencode

from tests.sites import prose
from tests.trap_sites import letters

ABOUT = "The town hall is open to all residents and visitors, and the staff are glad to help. " * 3
WORDS = [letters(random.Random(n), 3 + n % 6) for n in range(400)]
MONTHS = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
CHOICES = {
    "color": ["red", "blue", "green", "black"],
    "size": ["s", "m", "l", "xl"],
    "brand": ["acme", "zeta", "nova", "orbit"],
    "price": ["0-10", "10-50", "50-100"],
    "sort": ["asc", "desc", "new"],
    "view": ["grid", "list"],
}


def bare(title, body, links=(), label="next"):
    anchors = " ".join(f'<a href="{link}">{label or link}</a>' for link in links)
    return (
        f"<html><head><title>{title}</title></head><body><h1>{title}</h1>"
        f"<p>{ABOUT}</p><div>{body}</div>{anchors}</body></html>"
    )


def words(seed, how_many):
    return " ".join(random.Random(seed).choices(WORDS, k=how_many))


def row(spell, tell, steps=(1,), end=None):
    """Page n links to its neighbours. `tell` gives its title and its body."""
    numbers = {}

    def link(number):
        numbers[spell(number)] = number
        return spell(number)

    def answer(path):
        if path == "/":
            return bare("Home", "", [link(1)])
        number = numbers[path]
        near = [number + step for step in steps if not end or 1 <= number + step <= end]
        return bare(*tell(number), map(link, near))

    return answer


def day(number):
    return date(2026, 1, 1) + timedelta(number)


def month(number):
    return date(2026 + number // 12, number % 12 + 1, 1)


def growing(grow, tell):
    return lambda path: bare(*tell(path), ["/d/"] if path == "/" else grow(path))


def good(number):
    chance = random.Random(number)
    kind = {name: chance.choice(values) for name, values in CHOICES.items()}
    return kind | {"id": number, "name": words(number, 2).title(), "cost": chance.randint(5, 99)}


GOODS = [good(number) for number in range(40)]


def shop(show, *, filters=False, spell=urlencode, read=parse_qsl, start="/shop?"):
    def answer(path):
        if path == "/":
            return bare("Home", "", [start.rstrip("?")])
        if path.startswith("/product/"):
            return bare(GOODS[int(path[9:])]["name"], prose(path))
        chosen = dict(read(path[len(start) :]))
        goods = random.Random(path).sample(GOODS, 10)
        if filters:
            wanted = [(name, chosen[name]) for name in ("color", "size", "brand") if name in chosen]
            goods = [each for each in GOODS if all(each[name] == value for name, value in wanted)]
        options = [chosen | {name: value} for name, values in CHOICES.items() for value in values]
        told = ", ".join(f"{name}={value}" for name, value in chosen.items())
        body = f"<p>Filters: {told}. We found {len(goods)} things for you.</p>{show(goods)}"
        return bare(f"Shop {told}", body, [start + spell(sorted(o.items())) for o in options], "")

    return answer


def as_links(goods):
    return "".join(f'<li><a href="/product/{g["id"]}">{g["name"]}</a> ${g["cost"]}' for g in goods)


def listed(spell, tell, how_many=1000):
    paths = {spell(number): number for number in range(how_many)}
    return lambda path: bare("Home", "", paths) if path == "/" else bare(*tell(paths[path]))


def token(seed):
    return uuid.UUID(int=random.Random(seed).getrandbits(128))


def flags(path):
    on = dict(parse_qsl(path.partition("?")[2]))
    links = [on | {f"f{n}": value} for n in range(8) for value in "012"]
    return bare("Search", f"Chosen: {on}", [f"/s?{urlencode(sorted(o.items()))}" for o in links])


def grid(number):
    return calendar.HTMLCalendar().formatmonth(month(number).year, month(number).month)


def posts(number):
    return "".join(f"<h2>{words((number, n).__repr__(), 4)}</h2>" for n in range(3))


BOTH = (-1, 1)
TRAPS = {
    "months by number": row(lambda n: f"/cal/{n}", lambda n: (f"Month {n}", "No events.")),
    "days by number": row(lambda n: f"/d/{n}", lambda n: (f"Day {n}", f"Nothing on day {n}.")),
    "days as one number": row(
        lambda n: f"/e/{day(n):%Y%m%d}", lambda n: (f"{day(n):%A, %d %B %Y}", "Free"), BOTH
    ),
    "days by the clock": row(
        lambda n: f"/e?at={1767225600 + n * 86400}", lambda n: (f"Events {day(n)}", "None"), BOTH
    ),
    "days with their place in the year": row(
        lambda n: f"/diary/{day(n)}",
        lambda n: (day(n), f"{day(n):%A}, week {day(n):%W}, day {day(n):%j} of {day(n).year}."),
    ),
    "weeks": row(
        lambda n: f"/plan/{day(7 * n):%G-W%V}",
        lambda n: (f"Week {day(7 * n):%V, %G}", f"{day(7 * n):%b %d} to {day(7 * n + 6):%b %d}"),
        BOTH,
    ),
    "months by name": row(
        lambda n: f"/events/{month(n):%B-%Y}".lower(),
        lambda n: (f"{month(n):%B %Y}", grid(n)),
        BOTH,
    ),
    "months in a grid": row(
        lambda n: f"/index.php?option=events&y={month(n).year}&mo={month(n).month}",
        lambda n: (f"Events {month(n).month}/{month(n).year}", grid(n)),
        (-12, -1, 1, 12),
    ),
    "months in German": row(
        lambda n: f"/termine/{n}",
        lambda n: (f"Termine im {MONTHS.split()[n % 12]} {month(n).year}", "Keine Termine."),
    ),
    "years": row(lambda n: f"/y/{2025 + n}", lambda n: (f"Year {2025 + n}", "No events."), BOTH),
    "days with a weekly event": row(
        lambda n: f"/on/{day(n):%Y/%m/%d}",
        lambda n: (day(n), f"{WORDS[n % 7]} club meets on {day(n):%B %d} at {9 + n % 7}:30."),
    ),
    "months with events at first": row(
        lambda n: f"/calendar?month={month(n):%Y-%m}",
        lambda n: (f"{month(n):%B %Y}", prose(n) if 0 < n < 24 else grid(n)),
        BOTH,
    ),
    "months that name their neighbours": row(
        lambda n: f"/c?m={n}",
        lambda n: (f"Month {n}", f"After month {n - 1}, before month {n + 1}. No events."),
    ),
    "pages past the last": row(
        lambda n: f"/blog/page/{n}", lambda n: (f"Blog, page {n}", posts(min(n, 10)))
    ),
    "offsets past the last": row(
        lambda n: f"/list?offset={n * 20}",
        lambda n: ("List", f"Entries {n * 20 + 1} to {n * 20 + 20}. There is nothing to show."),
    ),
    "pages that always have one more": row(
        lambda n: f"/list/{n}", lambda n: (f"Page {n} of {n + 1}", "Empty."), (1, 2, 3)
    ),
    "cursors": row(lambda n: f"/feed?cursor={token(n).hex}", lambda n: ("Feed", "The end.")),
    "one segment again": growing(lambda p: [f"{p}d/"], lambda p: ("Folder", f"You are at {p}")),
    "numbered segments": growing(
        lambda p: [f"{p}{p.count('/')}/"], lambda p: (f"Depth {p.count('/')}", "")
    ),
    "named levels": growing(
        lambda p: [f"{p}level{p.count('/')}/", f"{p}more/"], lambda p: (f"Folder {p}", "")
    ),
    "random segments": growing(
        lambda p: [f"{p}{letters(random.Random(p + k))}/" for k in "abc"],
        lambda p: (p.split("/")[-2], p.replace("/", " / ")),
    ),
    "a menu of relative links": growing(
        lambda p: [f"{p}{name}/" for name in WORDS[:12]], lambda p: ("Site", prose(p[-4:]))
    ),
    "a query that grows": growing(
        lambda p: [f"/d/?back={quote(p, safe='')}"], lambda p: ("Sign up", f"Then back to {p}")
    ),
    "a parameter again": growing(
        lambda p: [f"{p}&x=1" if "?" in p else f"{p}?x=1"], lambda p: ("Same", "")
    ),
    "facets over links": shop(as_links),
    "facets that filter": shop(as_links, filters=True),
    "facets in a table": shop(
        lambda gs: (
            "<table>" + "".join(f"<tr><td>{g['name']}<td>{g['cost']}" for g in gs) + "</table>"
        )
    ),
    "facets in a sentence": shop(lambda gs: ", ".join(g["name"] for g in gs) + "."),
    "facets in one run of words": shop(lambda gs: " ".join(g["name"] for g in gs)),
    "facets in a ranking": shop(
        lambda gs: "".join(f"<p>{n}. {g['name']} {g['cost']} EUR</p>" for n, g in enumerate(gs))
    ),
    "facets in one parameter": shop(
        as_links,
        spell=lambda pairs: "f=" + ",".join(map(":".join, pairs)),
        read=lambda query: re.findall(r"(\w+):([\w-]+)", query),
    ),
    "facets in one segment": shop(
        as_links,
        spell=lambda pairs: "+".join(map("_".join, pairs)),
        read=lambda rest: re.findall(r"([a-z]+)_([\w-]+)", rest),
        start="/shop/",
    ),
    "facets as flags": flags,
    "missing items in a row": row(
        lambda n: f"/item/{n}", lambda n: ("Sorry", f"Item {n} does not exist."), (1, 2)
    ),
    "missing items, listed": listed(
        lambda n: f"/item/{n}", lambda n: ("Sorry", f"Item {n} is not available.")
    ),
    "missing items with a reference": listed(
        lambda n: f"/a/{WORDS[n % 400]}-{n}", lambda n: ("Page not found", f"Reference {token(n)}")
    ),
    "missing items with suggestions": listed(
        lambda n: f"/{words(n, 3).replace(' ', '-')}",
        lambda n: (
            "Oops!",
            "Try " + ", ".join(g["name"] for g in random.Random(n).sample(GOODS, 3)),
        ),
    ),
    "empty searches": listed(
        lambda n: f"/search?q={letters(random.Random(n))}",
        lambda n: (f"Search: {letters(random.Random(n))}", "Your search matched nothing."),
    ),
    "one page in many folders": listed(
        lambda n: f"/{letters(random.Random(n))}/{WORDS[n % 400]}/index.html", lambda n: ("Hi", "")
    ),
    "one page with a session in its path": listed(
        lambda n: f"/home;visit={token(n).hex.upper()}",
        lambda n: ("Hi", f"{prose(3, 80)} {token(n)}"),
    ),
    "one page that says its number": listed(
        lambda n: f"/copy/{n}", lambda n: ("Hi", f"{prose(1)} (copy {n})")
    ),
    "one page with a saying": listed(
        lambda n: f"/p?id={n}", lambda n: ("Hi", prose(random.Random(n).randrange(10), 1))
    ),
    "one page that counts": listed(
        lambda n: f"/p/{n}", lambda n: ("Hi", f"This page was served {n * 3 + 7001} times.")
    ),
    "one long page with a token": listed(
        lambda n: f"/l/{n}",
        lambda n: ("Hi", "".join(f"<p>{prose(k, 1)}</p>" for k in range(200)) + str(token(n))),
    ),
    "one page, shuffled": listed(
        lambda n: f"/v/{n}",
        lambda n: ("Hi", " ".join(prose(k, 1) for k in random.Random(n).sample(range(8), 8))),
    ),
}


def chain(spell, tell):
    return row(spell, tell, BOTH, 300), 301


def paged(number):
    return f"/archive/{number}"


HONEST = {
    "words of a small vocabulary": chain(paged, lambda n: (f"Archive {n}", words(n, 60))),
    "five words a page": chain(paged, lambda n: ("Archive", words(n, 5))),
    "ten words in any order": chain(
        paged, lambda n: ("Archive", " ".join(random.Random(n).choices(WORDS[:10], k=80)))
    ),
    "numbered words": chain(
        paged, lambda n: ("Archive", " ".join(f"word{n * 50 + k}" for k in range(50)))
    ),
    "news at the foot of a long page": chain(
        paged, lambda n: ("Log", "".join(f"<p>{prose(k, 1)}</p>" for k in [*range(90), n + 99]))
    ),
    "hashes": chain(paged, lambda n: ("Log", " ".join(token(n * 9 + k).hex for k in range(9)))),
    "three headings a page": chain(lambda n: f"/?paged={n}", lambda n: ("Blog", posts(n))),
    "months with posts": chain(
        lambda n: f"/{month(n):%Y/%m}/", lambda n: (f"{month(n):%B %Y}", grid(n) + posts(n))
    ),
    "an event every tenth day": chain(
        lambda n: f"/calendar/{day(n)}", lambda n: (day(n), "None" if n % 10 else prose(n, 1))
    ),
    "posts behind cursors": chain(lambda n: f"/f?c={token(n).hex}", lambda n: ("Feed", posts(n))),
    "ever deeper, with text": chain(lambda n: "/a" * n, lambda n: ("Notes", prose(n))),
    "Chinese": chain(
        paged,
        lambda n: ("档案", "".join(chr(0x4E00 + (n * k * 7919) % 3000) for k in range(1, 30))),
    ),
    "numbered sections": chain(
        lambda n: f"/manual/ch{n // 10}/s{n % 10}.html",
        lambda n: (f"{n // 10}.{n % 10} {words(n, 2)}", "See the index."),
    ),
    "sentences with numbers": chain(
        paged,
        lambda n: (f"Archive {n}", f"Report {n} covers case {n * 17} and parcel {n * 31 + 5}."),
    ),
    "numbered stories": chain(
        paged,
        lambda n: (f"Page {n}", " ".join(f"This is story {k} of page {n}." for k in range(20))),
    ),
    "a name and a price": (
        listed(lambda n: f"/p/{n}", lambda n: (words(n, 2), f"${n % 40}.99"), 400),
        401,
    ),
    "a number and a price": (
        listed(lambda n: f"/p?id={n}", lambda n: (f"Widget {n}", f"Price: ${n + 3}.50"), 400),
        401,
    ),
    "colours and sizes": (
        listed(
            lambda n: f"/p/{WORDS[n % 20]}-{WORDS[20 + n // 20]}",
            lambda n: (f"{WORDS[n % 20]} {WORDS[20 + n // 20]}", "$9.99"),
            400,
        ),
        401,
    ),
}
