"""`history`: lists the versions of one record."""

import argparse

from crawler.base.errors import UserError
from crawler.cli.base_command import Reporting, add_source_option, source_options


class Command(Reporting):
    synopsis = "[options] <spider> <key or URL>"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_source_option(parser, "only this source's record, where several have the key")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.history.record_history import history, table
        from crawler.store.queries.past_runs import require_runs

        if len(args) != 2:
            raise UserError("name a spider, and a record's key or URL")
        database, folder = self.existing_store()
        with database.read() as db:
            require_runs(db, args[0])
            versions, lost = history(
                db, folder, args[0], args[1].strip(), source_options(opts.source)
            )
        self.show(opts, versions, table(versions))
        self.fail_if_damaged("The history lacks", lost, "version")
