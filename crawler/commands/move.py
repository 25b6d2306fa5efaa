"""`move`: copies the data folder into PostgreSQL and S3."""

import argparse
from dataclasses import asdict

from crawler.base.errors import UserError
from crawler.base.terminal import count
from crawler.cli.base_command import Reporting
from crawler.store.files.data_folder import Folder
from crawler.store.moving import move
from crawler.store.opening import refuse_without_state


class Command(Reporting):
    requires_project = True
    requires_crawler_process = False

    def syntax(self) -> str:
        return "-s STATE_URL=postgresql://... -s STORE_URL=s3://... [options]"

    def short_desc(self) -> str:
        return "Copy the data folder into STATE_URL and STORE_URL"

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        target = self.config.folder
        if args or not (target.state_url and target.bucket):
            raise UserError(
                "say where to, with -s STATE_URL=postgresql://... -s STORE_URL=s3://..."
            )
        refuse_without_state(Folder(target.root))
        if not Folder(target.root).has_state:
            raise UserError(f"there is no crawl in {target.root}: say where with -s DATA_DIR=...")
        moved = move(target)
        lines = [
            f"Copied {count(moved.runs, 'run')} to STATE_URL and {target.shown}: "
            f"{count(moved.rows, 'row')}, and {count(moved.files, 'file')} "
            f"of {moved.bytes / 1e6:,.1f} MB.",
            f"Run `mannerly verify` with these settings, and then delete {target.root}: "
            "`forget` no longer reaches it.",
        ]
        self.show(opts, asdict(moved), lines)
