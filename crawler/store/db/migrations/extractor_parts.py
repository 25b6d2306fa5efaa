"""Format 2 describes Mannerly's own code as one part of an extractor.

Format 1 listed the built-in spiders' classes and functions too. Left in, each of those would be
reported as removed by the next run.
"""

import json

from sqlalchemy import Connection, select, update

from crawler.store.db.migrations.format1 import extractors

_CLASSES = ("Walk.", "SiteSpider.", "BroadSpider.", "ProductsSpider.")
_NAMES = (
    *("logger", "_LISTED_PRIORITY", "_MOST_BAD_LINES_TOLD", "_LINES_AT_ONCE", "_PRIORITY_STEPS"),
    *("_source()", "_directory()"),
)


def drop_built_in_parts(db: Connection) -> None:
    for row, text in db.execute(select(extractors.c.id, extractors.c.parts)).all():
        parts = json.loads(text)
        if "Walk._listed_url_failed()" in parts:
            kept = {k: v for k, v in parts.items() if not (k.startswith(_CLASSES) or k in _NAMES)}
            db.execute(update(extractors).filter_by(id=row).values(parts=json.dumps(kept)))
