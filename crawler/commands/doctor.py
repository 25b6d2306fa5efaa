"""`doctor`: pre-flight checks of this set-up and, in a handful of requests, of a site."""

import argparse

from crawler.base.errors import UserError
from crawler.base.outcomes import Status
from crawler.cli.engine_command import ProbingInTurn
from crawler.inputs.typed_urls import start_url


class Command(ProbingInTurn):
    synopsis = "[options] [url]"

    async def probe(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.doctor.diagnosis import check_setup, diagnose
        from crawler.doctor.findings import quoted
        from crawler.doctor.probe import look
        from crawler.doctor.signing import check_signing

        if len(args) > 1:
            raise UserError("name one URL, or none to check only this set-up")
        url = start_url(args[0]) if args else None
        if args and url is None:
            raise UserError(f"{quoted(args[0])!r} is not an http(s) URL")
        loader = self.runner.spider_loader
        ours = check_setup(self.config, self.settings, map(loader.load, loader.list()))
        if isinstance(signing := await check_signing(self.runner, self.config), Status):
            self.exitcode = signing.exit_code
            return
        seen = await look(self.runner, self.config, url) if url else None
        if isinstance(seen, Status):
            self.exitcode = seen.exit_code
            return
        diagnosis = diagnose(self.config, ours + signing, seen)
        self.show(opts, diagnosis.to_dict(), diagnosis.lines())
