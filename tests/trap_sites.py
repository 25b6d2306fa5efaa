"""Traps, and honest sites that resemble them. Each maps a path to HTML, or to None for a 404."""

import calendar
import random
import re
import string
import time
from datetime import date, timedelta
from urllib.parse import parse_qsl, urlencode

from tests.sites import page, prose

FACETS = {
    "color": "red green blue black white",
    "size": "small medium large huge",
    "fabric": "wool cotton linen silk",
    "brand": "acme globex initech hooli",
    "sort": "price newest rating",
}
_NAMES = [f"{a} {b}" for a in "Oak Elm Ash Fir Yew Bay".split() for b in "coat hat scarf sock vest glove cape belt".split()]  # fmt: skip # noqa: E501, SIM905


def anchors(links, tag="li"):
    return "".join(f'<{tag}><a href="{href}">{label}</a></{tag}> ' for href, label in links)


def letters(chance, length=8):
    return "".join(chance.choices(string.ascii_lowercase, k=length))


def front(links):
    return page("Front", links)


def numbers_in(path):
    return [
        int(number) for number in re.findall(r"-?\d+", path.replace("-0", " ").replace("-", " "))
    ]


def calendar_site(spell):
    """Years, months and days, each linking every way."""

    def answer(path):
        if path == "/":
            return front([spell(2026, 5)])
        year, month, day = [*numbers_in(path), 0, 0][:3]
        links = [(spell(year + step), year + step) for step in (-1, 0, 1)]
        if not month:
            links += [(spell(year, m), calendar.month_name[m]) for m in range(1, 13)]
            return page(f"Events in {year}", text="Choose a month.", extra=anchors(links))
        first = date(year, month, day or 1)
        for near in (first - timedelta(28), first + timedelta(31)):
            links.append((spell(near.year, near.month), f"Go to {near:%B %Y}"))
        if day:
            for near in (first - timedelta(1), first + timedelta(1)):
                links.append((spell(near.year, near.month, near.day), f"{near:%a %d %b}"))
            told = f"Nothing is planned for {first:%A, %B} {day}, {year}."
            return page(f"{first:%A %d %B %Y}", text=told, extra=anchors(links))
        weeks = calendar.Calendar().monthdatescalendar(year, month)
        rows = (anchors([(spell(d.year, d.month, d.day), d.day) for d in w], "td") for w in weeks)
        grid = f"<table><tr>{'<tr>'.join(rows)}</table>"
        return page(f"{first:%B %Y}", text="No events this month.", extra=grid + anchors(links))

    return answer


def months_by_offset(path):
    if path == "/":
        return front(["/whats-on?m=0"])
    offset = int(path.partition("=")[2])
    year, month = divmod(2026 * 12 + offset, 12)
    title = f"{calendar.month_name[month + 1]} {year}"
    days = " ".join(map(str, range(1, calendar.monthrange(year, month + 1)[1] + 1)))
    return page(title, [f"?m={offset - 1}", f"?m={offset + 1}"], days)


def deepening(*links):
    def answer(path):
        if path == "/":
            return front(["/files/"])
        trail = " > ".join(path.strip("/").split("/"))
        extra = f"<p>You are here: {trail}</p><p>Level {path.count('/')}</p>"
        return page(f"Index of {path}", links, prose("deep"), extra=extra)

    return answer


def facets(spell, *, inline=False, shown=12):
    def answer(path):
        if path == "/":
            return front([spell([])])
        words = re.findall(r"[a-z]+", path)[1:]
        chosen = list(zip(words[::2], words[1::2], strict=True))
        chance = random.Random(path)
        names = chance.sample(_NAMES, chance.randint(1, shown))
        goods = [f"{name} ${_NAMES.index(name) + 9}.99" for name in names]
        listed = "".join(f"<p>{each}</p>" for each in goods)
        if inline:
            listed = "<p>" + " ".join(f"<span>{each}</span>" for each in goods)
        links = [
            (spell([*chosen, (name, value)]), f"{value.title()} ({chance.randint(1, 99)})")
            for name, values in FACETS.items()
            for value in values.split()
            if (name, value) not in chosen
        ]
        title = "Clothes: " + " and ".join(value for _, value in chosen)
        told = f"Showing {len(names)} of {chance.randint(12, 999)} results"
        return page(title, text=told, extra=listed + anchors(links))

    return answer


def soft_404(spell, told="Sorry, we could not find {}."):
    def answer(path):
        chance = random.Random(path)
        links = [spell(chance) for _ in range(5)]
        if path == "/":
            return front(links)
        labels = [(link, link.rpartition("/")[2].replace("-", " ")) for link in links]
        return page("Oops", text=told.format(path.rpartition("/")[2]), extra=anchors(labels))

    return answer


def one_page(spell, noise, *, listed=1000, breeds=0):
    def answer(path):
        chance = random.Random(path)
        if path == "/":
            return front([spell(chance, n) for n in range(listed)])
        links = [spell(chance, chance.getrandbits(30)) for _ in range(breeds)]
        return page("Welcome", links, extra=f"<p>{noise(chance, path)}</p>")

    return answer


def hex_id(chance):
    return f"{chance.getrandbits(64):016x}"


def sessions_everywhere(path):
    chance = random.Random(path)
    links = [f"/{name}?visit={hex_id(chance)}" for name in ("about", "help", "a/team", "b/jobs")]
    return page(path.partition("?")[0], links)


def endless_list(path):
    number = (numbers_in(path) or [0])[0]
    links = [(f"/list?page={n}", f"Page {n}") for n in (max(number - 1, 1), number + 1)]
    return page(f"Page {number}", text="That is all for now.", extra=anchors(links))


def by_query(*numbers):
    return "/cal?" + urlencode(list(zip("ymd", numbers, strict=False)))


def by_path(*numbers):
    return "/events/" + "/".join(f"{number:02}" for number in numbers)


def in_query(chosen):
    return f"/shop?{urlencode(chosen)}"


def in_path(chosen):
    return "/shop/" + "".join(f"{name}/{value}/" for name, value in chosen)


TRAPS = {
    "calendar in the path": calendar_site(by_path),
    "calendar in the query": calendar_site(by_query),
    "calendar by ISO date": calendar_site(lambda *n: "/x?at=" + "-".join(f"{v:02}" for v in n)),
    "calendar by offset": months_by_offset,
    "deepening path": deepening("a/b/"),
    "branching path": deepening("a/", "b/", "c/"),
    "facets in the query": facets(in_query),
    "facets in the path": facets(in_path),
    "facets side by side": facets(in_query, inline=True),
    "facets as slugs": facets(lambda c: "/shop/" + "-".join(f"{n}-{v}" for n, v in c)),
    "soft 404": soft_404(lambda c: f"/post/{letters(c)}-{letters(c)}"),
    "soft 404 of any shape": soft_404(
        lambda c: "".join(f"/{letters(c)}" for _ in range(c.randint(1, 3)))
    ),
    "soft 404 that does not say so": soft_404(lambda c: f"/{letters(c)}", "You asked for {}."),
    "soft 404 by number": soft_404(lambda c: f"/n/{c.randrange(10**6)}", "Story {} is away."),
    "one page, numbered": one_page(lambda c, n: f"/item/{n}", lambda c, p: ""),
    "one page with the time": one_page(
        lambda c, n: f"/view?x={n}",
        lambda c, p: f"Made {time.ctime(c.random() * 2e9)} in {c.random():.3f}s at {time.time()}",
    ),
    "one page with a token": one_page(
        lambda c, n: f"/home?u={hex_id(c)}",
        lambda c, p: f"{prose(3, 80)} Hello {p[8:]}, code {hex_id(c)}",
    ),
    "one page with a short token": one_page(
        lambda c, n: f"/x/{n}", lambda c, p: f"{prose(3, 80)} Code {hex_id(c)[:8]}."
    ),
    "one page with a counter": one_page(
        lambda c, n: f"/home?u={hex_id(c)}", lambda c, p: f"You are guest {c.randrange(10**5)}"
    ),
    "one page with a word for a token": one_page(
        lambda c, n: f"/s/{hex_id(c)}/home", lambda c, p: f"Token: {letters(c, 12)}"
    ),
    "one page, listed and breeding": one_page(
        lambda c, n: f"/home?u={hex_id(c)}", lambda c, p: "", breeds=3
    ),
    "one page behind slugs": one_page(lambda c, n: f"/go/{letters(c)}", lambda c, p: ""),
    "sessions on every link": sessions_everywhere,
    "endless list": endless_list,
}


def archive(spell, body, *, articles=0, known=False):
    """300 pages in a chain. `known` articles are all linked from the front page."""

    def slug(number):
        return f"/story/{letters(random.Random(number))}-tale"

    def answer(path):
        if path == "/":
            return front([spell(1), *map(slug, range(articles * 300 if known else 0))])
        if path.startswith("/story/"):
            return page(path[7:].replace("-", " "))
        number = numbers_in(path)[-1]
        mine = range((number - 1) * articles, number * articles)
        listed = anchors((slug(n), slug(n)[7:].replace("-", " ")) for n in mine)
        onward = [spell(n) for n in (number - 1, number + 1) if 1 <= n <= 300]
        return page(f"Archive, page {number}", onward, "", extra=body(number, listed))

    return answer, 301 + 300 * articles


def products(spell, describe, *, each=600):
    """`each` at a time are on a page of the list, which tells only their names."""
    numbers = {spell(n): n for n in range(600)}
    paths = list(numbers)

    def answer(path):
        if path in numbers:
            title, text = describe(numbers[path])
            return page(title, text=text, extra=f"<p>{prose('boilerplate')}</p>")
        start = int(dict(parse_qsl(path[2:])).get("from", 0))
        onward = [f"/?from={start + each}"] if start + each < len(paths) else []
        links = [(link, describe(numbers[link])[0]) for link in paths[start : start + each]]
        return page("Catalogue", onward, extra=anchors(links))

    return answer, 600 + 600 // each


def dated_index(path):
    """Three levels with nothing but dates, above the articles."""
    if path == "/":
        return front([f"/paper/{year}/" for year in range(2000, 2012)])
    if path.startswith("/story/"):
        return page(path, text=prose(path))
    numbers = numbers_in(path)
    below = {1: [f"{m:02}/" for m in range(1, 13)], 2: ["01/", "15/"]}.get(len(numbers))
    links = below or [f"/story/{letters(random.Random(path))}"]
    return page(f"Issues of {'-'.join(map(str, numbers))}", links, "Choose one.")


def readings(path):
    if path == "/":
        return front(["/weather/2020-01-01"])
    day, chance = date.fromisoformat(path[-10:]), random.Random(path)
    onward = [f"/weather/{day + timedelta(1)}"] if day < date(2020, 12, 31) else []
    told = f"High {chance.randint(10, 35)} low {chance.randint(0, 9)} rain {chance.randint(0, 30)}"
    return page(f"Weather on {day:%d %B %Y}", onward, told)


def _paged(number):
    return f"/archive/page/{number}"


def _name(number):
    return f"{_NAMES[number % 48]} {FACETS['color'].split()[number // 48 % 5]} {number // 240}"


HONEST = {
    "archive of one sentence a page": archive(_paged, lambda n, _: f"<p>{prose(n, 1)}</p>"),
    "archive of numbered entries": archive(
        _paged, lambda n, _: "".join(f"<p>Entry {n * 3 + i}</p>" for i in range(3))
    ),
    "archive of entries numbered by page": archive(
        _paged, lambda n, _: "".join(f"<p>Post {n}-{i}: notes</p>" for i in range(1000, 1003))
    ),
    "archive of codes": archive(
        _paged, lambda n, _: "<p>" + " ".join(f"lot{n}x{i}" for i in range(20))
    ),
    "archive of one number a page": archive(_paged, lambda n, _: f"<p>Entry {n + 5000}</p>"),
    "archive that only states its end": archive(_paged, lambda n, _: f"<p>Page {n} of 300</p>"),
    "archive of one new link a page": archive(_paged, lambda _, links: links, articles=1),
    "archive of titles seen before": archive(_paged, lambda _, ls: ls, articles=2, known=True),
    "archive with its links in a menu": archive(
        _paged,
        lambda _, ls: f"<nav>{re.sub('>[a-z]+ tale', '>More', ls)}</nav>",
        articles=1,
        known=True,
    ),
    "archive behind a long query": archive(
        lambda n: f"/index.php?view=all&order=old&page={n}",
        lambda _, ls: ls,
        articles=1,
        known=True,
    ),
    "products by number alone": products(lambda n: f"/p/{n}", lambda n: (f"Product {n}", "")),
    "products by number, in pages": products(
        lambda n: f"/p/{n}", lambda n: (f"Product {n}", "In stock"), each=100
    ),
    "products with few prices": products(
        lambda n: f"/shop/all/tools/{n + 7000}", lambda n: (f"Widget {n}", f"${n % 9}.99"), each=20
    ),
    "products named in the URL": products(
        lambda n: f"/shop/{_name(n).replace(' ', '-')}", lambda n: (_name(n), f"${n % 9}"), each=30
    ),
    "products by code": products(
        lambda n: f"/item?id=AB{n}C{n % 7}X", lambda n: (f"Part AB{n}C{n % 7}X", f"${n % 9}")
    ),
    "products with a code of their own": products(
        lambda n: f"/p/{hex_id(random.Random(n))}", lambda n: (f"Part AB{n}C{n % 7}X", f"${n % 9}")
    ),
    "products by long number": products(
        lambda n: f"/p/{n}", lambda n: (f"Part {4000000000 + n * 7}", f"${n % 9}")
    ),
    "products behind long ids": products(
        lambda n: f"/p/{hex_id(random.Random(n))}", lambda n: (f"Widget {n}", "In stock")
    ),
    "index by year, month and day": (dated_index, 1 + 12 + 144 + 288 * 2),
    "daily readings": (readings, 367),
}
