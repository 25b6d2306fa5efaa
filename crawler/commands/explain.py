"""`explain`: says why a URL was or was not fetched, kept or scheduled."""

import argparse
import time
from dataclasses import asdict

from crawler.cli.base_command import Reporting
from crawler.redaction.redact import learn_from_url, redact_given_url
from crawler.urls.normalization import host_of


class Command(Reporting):
    synopsis = "[options] <url>"

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.history.explain import checked_url, explain
        from crawler.history.explain_text import lines
        from crawler.store.archive.lookup import is_archived_as_it_is

        # The error for too many arguments quotes them.
        self.one([redact_given_url(argument) for argument in args], "URL")
        url = checked_url(args[0])
        token, pace = self.config.robots_token, self.config.pace(host_of(url))
        database, folder = self.existing_store()
        with database.read() as db:
            if not is_archived_as_it_is(db, url):
                learn_from_url(url)
            found = explain(db, folder, url, token=token, pace=pace, now=time.time())
        self.show(opts, asdict(found), list(lines(found)))
