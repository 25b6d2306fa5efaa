"""Format 2 stores Mannerly's own types by tag, where format 1 named their modules."""

import hashlib
import json
import re

from sqlalchemy import Connection, bindparam, select, update

from crawler.store.db.migrations.format1 import pages, runs

_TAGS = {
    "crawler.bases.api:Trail": "api-trail",
    "crawler.bases.article:Article": "article",
    "crawler.extract.documents:Document": "document",
    "crawler.extract.money:Money": "money",
    "crawler.extract.products:Product": "product",
    "crawler.extract.quantities:Quantity": "quantity",
    "crawler.extract.selectors:Query": "query",
    "crawler.extract.selectors:Selection": "selection",
    "crawler.extract.site:Site": "site",
    "crawler.policy.values:Pick": "policy-pick",
    "crawler.web.paging:Paging": "paging",
    "crawler.web.paging:_ByCursor": "paging-by-cursor",
    "crawler.web.paging:_ByLink": "paging-by-link",
    "crawler.web.paging:_ByNumber": "paging-by-number",
    "crawler.web.paging:_ByOffset": "paging-by-offset",
}
# No user's value can match: quotes in a string are escaped, and a dict with "$" is stored as pairs.
_CLASS_NAME = re.compile(r'(?<=\{"\$":"object","v":\[")[^"]+')
_ROWS_AT_ONCE = 1000


def tag_types(db: Connection) -> None:
    """In the requests and sessions of unfinished runs."""
    for run, session in db.execute(select(runs.c.id, runs.c.session)).all():
        if session is not None:
            parts = {name: with_tags(text) for name, text in json.loads(session).items()}
            db.execute(update(runs).where(runs.c.id == run).values(session=json.dumps(parts)))
    named = select(*pages.c["id", "request", "handler"]).where(pages.c.request.contains('"object"'))
    batch, last = named.order_by(pages.c.id).limit(_ROWS_AT_ONCE), -1
    while rows := db.execute(batch.where(pages.c.id > last)).all():
        changes = [
            {"page": page, "request": (new := with_tags(old)), "handler": _handler(handler, new)}
            for page, old, handler in rows
        ]
        db.execute(update(pages).where(pages.c.id == bindparam("page")), changes)
        last = rows[-1].id


def with_tags(text: str) -> str:
    """Takes tagged JSON with no white space, as it is stored."""
    return _CLASS_NAME.sub(lambda name: _TAGS.get(name[0]) or _moved(name[0]), text)


def _moved(name: str) -> str:
    """Format 1 imported a user's spider module that had the name of ours from another package."""
    return re.sub(r"^user_spiders\.", "spiders.", name)


def _handler(old: str, request: str) -> str:
    """A handler is the callback's name and a hash of the stored `cb_kwargs`, if there are any."""
    if not (values := json.loads(request).get("cb_kwargs")):
        return old
    text = json.dumps(values, separators=(",", ":"))
    return f"{old.partition(':')[0]}:{hashlib.blake2b(text.encode(), digest_size=8).hexdigest()}"
