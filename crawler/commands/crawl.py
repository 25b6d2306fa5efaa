"""`crawl`: runs a job, or resumes its unfinished run."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from scrapy.settings import BaseSettings

from crawler.base.errors import Leaving
from crawler.base.outcomes import Status
from crawler.cli.base_command import named_values
from crawler.cli.engine_command import Resumable
from crawler.deploy.verdict import ScrapydJob
from crawler.store.runs.jobs import SCRAPYD_JOB, Job

_CUT_SHORT = (Status.INTERRUPTED.exit_code, "stopped by a signal, with no time for run.json")


class Command(Resumable):
    synopsis = "[options] <spider>"
    _scrapyd: ScrapydJob | None = None

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        arguments = named_values(opts.spargs)
        if (id := arguments.get(SCRAPYD_JOB)) is None or "RUN_EXTRA_WORKER" in named_values(
            opts.set
        ):
            super().process_options(args, opts)
            return
        # Now, so that the job's log and the receivers of alerts are known if one is refused.
        early = self.settings.copy()
        for name, value in named_values(opts.set).items():
            if not isinstance(early[name], BaseSettings):
                early.set(name, value, "cmdline")
        self._scrapyd = ScrapydJob(id, Job.of(" ".join(args), arguments), early)
        self.settings.set("SCRAPYD_JOB", id, "cmdline")
        with _reporting_exits(self._scrapyd):
            super().process_options(args, opts)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if self._scrapyd is None:
            super().run(args, opts)
            return
        with _reporting_exits(self._scrapyd):
            super().run(args, opts)
        if self.run_result is None:
            self._scrapyd.left(*_CUT_SHORT)
        else:
            self._scrapyd.ended(self.run_result)

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        self.run_job(self.spider_named(self.one(args, "spider")), opts)


@contextmanager
def _reporting_exits(job: ScrapydJob) -> Iterator[None]:
    """Has the scrapyd job log and alert any exit from the block, which leaves no run.json."""
    try:
        yield
    except Leaving as leaving:
        job.left(leaving.status, leaving.problem)
        raise
    except KeyboardInterrupt:
        job.left(*_CUT_SHORT)
        raise SystemExit(Status.INTERRUPTED.exit_code) from None
    except Exception as error:
        job.left(Status.CRASHED.exit_code, f"{type(error).__name__}: {error}")
        raise
