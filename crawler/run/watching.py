"""A run's part in WATCH: its rules are checked and noted at the start, and applied at the end."""

import logging
from contextlib import closing

from scrapy.crawler import Crawler
from sqlalchemy.exc import DBAPIError

from crawler.conf.config import config_of
from crawler.monitoring.alerts.data_changes import (
    send_changes,
    warn_of_unknown_fields,
    watch,
    watch_rules,
)
from crawler.monitoring.alerts.outbox import Outbox
from crawler.run.crash_message import describe
from crawler.store.db.database import Database
from crawler.store.runs.jobs import Mode
from crawler.store.worker import Worker

logger = logging.getLogger(__name__)


class Watching:
    def __init__(self, crawler: Crawler) -> None:
        """Raises UserError for a wrong rule."""
        self._rules = watch_rules(crawler.settings, crawler.spider or crawler.spidercls)
        self._outbox = Outbox.of(config_of(crawler), crawler.settings)

    def begin(self, worker: Worker) -> None:
        if worker.run.mode is not Mode.PROBE and not worker.joined:
            worker.despite_outages(
                lambda: watch(
                    worker.database, worker.run, self._rules, self._outbox, has_ended=False
                )
            )

    def end(self, worker: Worker) -> None:
        """The worker has left the run and may no longer write, so the state is opened anew."""
        if not self._rules or worker.run.mode is Mode.PROBE:
            return
        try:
            with closing(Database(worker.folder.state)) as database:
                watch(database, worker.run, self._rules, self._outbox, has_ended=True)
                warn_of_unknown_fields(database, worker.folder, worker.run, self._rules)
                send_changes(database, worker.folder, worker.run, self._outbox)
        except (DBAPIError, OSError) as error:
            logger.warning("What matches WATCH will go with the next run: %s.", describe(error))
