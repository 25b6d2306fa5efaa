"""`crawl`: runs a job, or resumes its unfinished run."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from scrapy.settings import BaseSettings

from crawler.base.errors import Leaving
from crawler.base.outcomes import Status
from crawler.cli.engine_command import Resumable
from crawler.deploy.verdict import ScrapydJob
from crawler.store.runs.jobs import SCRAPYD_JOB, Job

_CUT_SHORT = (Status.INTERRUPTED.exit_code, "stopped by a signal, with no time for run.json")


class Command(Resumable):
    requires_project = True
    _scrapyd: ScrapydJob | None = None

    def syntax(self) -> str:
        return "[options] <spider>"

    def short_desc(self) -> str:
        return "Run a spider, or resume its unfinished run"

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        arguments = _pairs(opts.spargs)
        if (id := arguments.get(SCRAPYD_JOB)) is None or "RUN_MATE" in _pairs(opts.set):
            super().process_options(args, opts)
            return
        # Now, so that the job's log and the receivers of alerts are known if one is refused.
        early = self.settings.copy()
        for name, value in _pairs(opts.set).items():
            if not isinstance(early[name], BaseSettings):
                early.set(name, value, "cmdline")
        self._scrapyd = ScrapydJob(id, Job.of(" ".join(args), arguments), early)
        self.settings.set("SCRAPYD_JOB", id, "cmdline")
        with _telling(self._scrapyd):
            super().process_options(args, opts)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if self._scrapyd is None:
            super().run(args, opts)
            return
        with _telling(self._scrapyd):
            super().run(args, opts)
        if self.run_result is None:
            self._scrapyd.left(*_CUT_SHORT)
        else:
            self._scrapyd.ended(self.run_result)

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        self.run_job(self.spider_named(self.one(args, "spider")), opts)


def _pairs(texts: list[str]) -> dict[str, str]:
    return dict(text.partition("=")[::2] for text in texts)


@contextmanager
def _telling(job: ScrapydJob) -> Iterator[None]:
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
