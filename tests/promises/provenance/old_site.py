"""WARC files of one site in the manners of other crawlers, for the tests of `import`."""

import gzip
import json

import brotli

from tests.sites import page
from tests.warcs import (
    LATER,
    chunked,
    exchange,
    record,
    response,
    revisit,
)

SITE = "https://old.test"
ROBOTS = "User-agent: *\nDisallow: /closed\nAllow: /\nContent-Signal: ai-train=no\n"
TEXT = {"Content-Type": "text/plain"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
TOKEN, SESSION, KEY = "tok4Zq81Lm0Xw7Pe2Rt", "s9Kd72Hq1Zx0Vb5Nm3Lw", "k3Jd8Qw2Zp9Xc4Vb7Nm1"
PASSWORD = "plum-tree-73-kettle"
READ = ["plain", "chunked", "gzipped", "brotli", "commoncrawl", "stale", "browser", "landed"]
READ += ["same", "twin", "headless", "validated", "twice", "recovered", "one id", "same id"]
UNREAD = ["closed", "truncated", "cut", "member", "bearer", "gone", "missing"]


def at(name):
    return f"{SITE}/{name.replace(' ', '-')}"


def first_file():
    """In the manners of Heritrix, Common Crawl and Browsertrix."""
    packed = gzip.compress(page("gzipped").encode())
    in_chunks = {"Transfer-Encoding": "chunked", "Content-Length": None}
    one_id = {"WARC-Record-ID": "<urn:uuid:1>"}
    links = [at(name) for name in READ + UNREAD if name != "landed"]
    return [
        record("warcinfo", None, "software: Heritrix/3.4"),
        record("response", "dns:old.test", "20200301\nold.test. 300 IN A 192.0.2.1"),
        *exchange(f"{SITE}/", page("Home", [*links, "/moved"])),
        record("metadata", f"{SITE}/", "outlink: /plain L"),
        record("resource", "urn:pageinfo:https://old.test/", "{}"),
        *exchange(at("plain"), page("plain"), version="1.1", at="2020-03-01T10:00:00.123456Z"),
        *exchange(at("chunked"), chunked(page("chunked")), headers=in_chunks),
        *exchange(at("gzipped"), chunked(packed), headers=in_chunks | {"Content-Encoding": "gzip"}),
        *exchange(
            at("brotli"),
            brotli.compress(page("brotli").encode()),
            headers={"Content-Encoding": "br"},
        ),
        *exchange(
            at("commoncrawl"),
            page("commoncrawl"),
            headers={"X-Crawler-Content-Encoding": "gzip", "X-Crawler-Content-Length": 99},
        )[::-1],
        *exchange(
            at("stale"),
            page("stale"),
            headers={
                "Content-Encoding": "gzip",
                "Transfer-Encoding": "chunked",
                "Content-Length": 99,
            },
        ),
        *exchange(
            at("browser"),
            page("browser"),
            headers={"x-orig-content-encoding": "br", "Content-Length": 9999, "Vary": "Accept"},
        ),
        *exchange(at("moved"), "", 301, {"Location": "/landed"}),
        *exchange(at("landed"), page("landed")),
        *exchange(at("closed"), page("closed")),
        *exchange(at("same"), page("same")),
        *exchange(at("headless"), page("headless")),
        *exchange(at("validated"), page("validated"), headers={"ETag": '"v1"'}),
        *exchange(at("twice"), page("twice"), at=LATER),
        *exchange(at("twice"), page("twice, as it was")),
        *exchange(at("gone"), page("gone")),
        *exchange(at("gone"), page("Not found"), 404, at=LATER),
        *exchange(at("recovered"), page("recovered")),
        *exchange(at("recovered"), page("Busy"), 503, at=LATER),
        response(at("one id"), page("one id"), fields=one_id),
        response(at("same id"), page("same id"), fields=one_id),
        response(at("truncated"), page("truncated")[:400], fields={"WARC-Truncated": "length"}),
        response(at("cut"), page("cut")[:400], headers={"Content-Length": 5000}),
        response("https://other.test/twin", page("twin")),
        *exchange(at("search"), '{"found": "ash"}', sent=FORM, posted="q=ash"),
        *exchange(at("search"), '{"found": "elm"}', sent=FORM, posted="q=elm"),
        *exchange(
            at("member"), page("member", extra=SESSION), sent={"Cookie": f"sessionid={SESSION}"}
        ),
        *exchange(
            at("bearer"), page("bearer", extra=TOKEN), sent={"Authorization": f"Bearer {TOKEN}"}
        ),
        *exchange(f"{SITE}/api?api_key={KEY}", f'{{"next": "/api?api_key={KEY}"}}'),
        *exchange(at("login"), "", 302, sent=FORM, posted=f"user=ann&password={PASSWORD}"),
    ]


def second_file():
    """Its revisits come before their originals are imported, and its robots.txt after the pages."""
    return [
        revisit(at("same"), page("same")),
        revisit(at("twin"), page("twin")),
        revisit(at("headless"), page("headless"), head=False),
        response(at("validated"), "", 304, {"ETag": '"v1"'}, at=LATER),
        revisit(at("missing"), page("missing")),
        response(at("robots.txt"), ROBOTS, headers=TEXT, at="2020-03-01T10:00:05Z"),
    ]


def stored_bytes(data):
    files = [file for file in data.rglob("*") if file.is_file()]
    return b"".join(
        gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files
    )


def titles(result):
    return sorted(row["title"] for row in result.rows + result.held)


def verified(mannerly, **settings):
    checked = json.loads(mannerly.run("verify", "--json", **settings).stdout)
    return checked["items"], checked["mismatches"], checked["damaged"]
