"""Sends the one alert that lists the published changes which match a job's WATCH.

Each channel has a cursor in the feed of changes, which moves on only when its alert has arrived.
So what could not be sent goes with the next run, and what has been forgotten never does.
"""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from crawler.base.errors import UserError
from crawler.monitoring.alerts import alert
from crawler.monitoring.alerts.outbox import Outbox
from crawler.rules.changes import wording
from crawler.rules.changes.fields import (
    as_if_read_alike,
    changed_fields,
    is_part_of,
    last_known,
    own_fields,
    url_of,
)
from crawler.rules.changes.watch import ADDED, CHANGED, REMOVED, WatchRule, may_be_a_typo, rules_of
from crawler.store.db.database import Database
from crawler.store.files.data_folder import Folder
from crawler.store.queries.changes import Change, changes_after, last_cursor
from crawler.store.queries.items import read_items, sample_ids, unknown_fields
from crawler.store.queries.runs import run_details
from crawler.store.queries.watches import begin_watching, note_told, watching
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import ItemState

logger = logging.getLogger(__name__)

_LOG = "log"
_MAX_LISTED, _MAX_VALUE = 500, 500


def watch_rules(settings: BaseSettings, spider: object = None) -> list[WatchRule]:
    """Returns the rules of WATCH and of the spider's `watch`. Raises UserError."""
    given = settings["WATCH"] or []
    try:
        rules = rules_of(json.loads(given) if isinstance(given, str) else given, "setting WATCH")
    except json.JSONDecodeError:
        raise UserError('setting WATCH: with -s it is JSON, such as [{"event": "added"}]') from None
    if (settings.getpriority("WATCH") or 0) < SETTINGS_PRIORITIES["spider"]:
        rules = [replace(rule, is_project_wide=True) for rule in rules]
    own = getattr(spider, "watch", None)
    # A plain spider may have an attribute of this name for something else.
    if isinstance(own, list | tuple) and any(isinstance(each, dict) for each in own):
        rules += rules_of(own, "the spider's watch")
    return rules


def watch(
    database: Database, run: Run, rules: Sequence[WatchRule], outbox: Outbox, *, has_ended: bool
) -> None:
    """Notes the job's rules, as its run begins and when it has ended."""
    channels = (outbox.channels or [_LOG]) if rules else []
    with database.write() as db:
        begin_watching(db, run, channels, [rule.given for rule in rules], has_ended=has_ended)


def send_changes(database: Database, folder: Folder, run: Run, outbox: Outbox) -> None:
    """Returns when the alerts are delivered, or given up."""
    with database.read() as db:
        given, by_cursor = watching(db, run.job)
    rules = rules_of(given, "WATCH")
    for cursor, channels in by_cursor.items():
        with database.read() as db:
            last, details = last_cursor(db, run.spider), run_details(db, run.id)
            matches = _matches(changes_after(db, folder, run.spider, cursor, run.job), rules)
            listed = list(islice(matches, _MAX_LISTED))
            number = len(listed) + sum(1 for _ in matches)
        told = channels
        if listed:
            news = alert.of_changes(
                run, json.loads(details.arguments), details.status, listed, number, cursor
            )
            told = outbox.deliver(news, channels)
            if _LOG in channels:
                logger.warning(
                    "WATCH has no ALERT_WEBHOOK_URL or ALERT_EMAIL_TO, so: %s", news.body
                )
                told.append(_LOG)
        with database.write() as db:
            note_told(db, run.job, told, last)


def warn_of_unknown_fields(
    database: Database, folder: Folder, run: Run, rules: Sequence[WatchRule]
) -> None:
    """A project-wide rule may be meant for another spider, so only a likely typo in it is named."""
    with database.read() as db:
        unknown = unknown_fields(db, folder, run, [rule.field for rule in rules if rule.field])
        ids = sample_ids(db, run, [ItemState.PUBLISHED, ItemState.HELD], 20) if unknown else []
        sample = [own_fields(item) for item in read_items(db, folder, ids)]
    own = {rule.field for rule in rules if not rule.is_project_wide}
    for field in unknown:
        if field in own or any(may_be_a_typo(field, item) for item in sample):
            logger.warning("WATCH names the field %r, which this run's items do not have.", field)


def _matches(changes: Iterable[Change], rules: Sequence[WatchRule]) -> Iterator[dict[str, Any]]:
    for change in changes:
        event = REMOVED if change.deleted else ADDED if change.is_new else CHANGED
        if change.item is None or (event == CHANGED and change.old is None):
            continue
        new = own_fields(change.item)
        old = own_fields(as_if_read_alike(change.old or {}, change.item))
        matched = [rule for rule in rules if rule.matches(event, old, new)]
        if change.past:
            # A night without the record, or without its price, hides no move.
            known = own_fields(last_known([old, *change.past]))
            if moved := [r for r in rules if r.is_of_a_move and r.matches(CHANGED, known, new)]:
                old, matched = known, [rule for rule in rules if rule in matched or rule in moved]
        fields = changed_fields(old, new)
        if not matched or (event == CHANGED and not fields):
            continue
        if event != CHANGED:
            named = [rule.field for rule in matched if rule.field]
            fields = {n: v for n, v in fields.items() if any(is_part_of(n, each) for each in named)}
        yield {
            "event": event,
            "id": change.record,
            "run": change.run,
            "url": url_of(change.item),
            "name": wording.name_of(new),
            "rules": list(map(str, matched)),
            "fields": {
                name: {k: _short(v) for k, v in values.items()} for name, values in fields.items()
            },
            "item": {name: _short(value) for name, value in new.items()},
        }


def _short(value: Any) -> Any:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return value if len(text) <= _MAX_VALUE else wording.cut(text, _MAX_VALUE)
