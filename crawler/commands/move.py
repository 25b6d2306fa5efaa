"""`move`: copies the data folder into PostgreSQL and S3."""

import argparse
from dataclasses import asdict

from crawler.base.errors import UserError
from crawler.base.terminal import count
from crawler.cli.base_command import Reporting, require_crawl
from crawler.store.files.data_folder import Folder
from crawler.store.moving import move


class Command(Reporting):
    synopsis = "-s STATE_URL=postgresql://... -s STORE_URL=s3://... [options]"

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        target = self.config.folder
        if args or not (target.state_url and target.bucket):
            raise UserError(
                "say where to, with -s STATE_URL=postgresql://... -s STORE_URL=s3://..."
            )
        require_crawl(Folder(target.root))
        moved = move(target)
        lines = [
            f"Copied {count(moved.runs, 'run')} to STATE_URL and {target.shown}: "
            f"{count(moved.rows, 'row')}, and {count(moved.files, 'file')} "
            f"of {moved.bytes / 1e6:,.1f} MB.",
            f"Run `mannerly verify` with these settings, and then delete {target.root}: "
            "`forget` no longer reaches it.",
        ]
        self.show(opts, asdict(moved), lines)
