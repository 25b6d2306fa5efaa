"""`schedule`: runs one job on several scrapyd nodes, and waits for its verdict."""

import argparse
import json
import logging
import re
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from scrapy.utils.log import configure_logging

from crawler.base.errors import UserError
from crawler.cli.base_command import named_values
from crawler.cli.engine_command import Resumable
from crawler.feeds.feed_options import feeds_in
from crawler.gates.run_result import RunResult
from crawler.gates.summary import summary
from crawler.monitoring.logs import is_secret_setting
from crawler.redaction.credentials import is_secret_header
from crawler.redaction.redact import redact_text, without_password
from crawler.run.shutdown import write_feeds
from crawler.store.cluster.worker_group import new_group, refuse_if_running
from crawler.store.files.outages import Waiting
from crawler.store.runs.jobs import Job, Resume, Run

if TYPE_CHECKING:
    from crawler.deploy.nodes import Node, NodeJob
    from crawler.deploy.watch import Watch

logger = logging.getLogger(__name__)

_OUR_OWN = ("DATA_DIR", "FEEDS", "LOG_FILE", "STATE_URL", "AWS_ACCESS_KEY_ID")
_BARE_ADDRESS = re.compile(r"none|(\w+://)?([\w.-]+|\[[\w:.]+\]):\d+/?|\w+://[\w.-]+/?", re.I)
_SCRAPYDS_OWN = ("project", "spider", "setting", "jobid", "priority", "_version")


class Command(Resumable):
    synopsis = "[options] <spider> --node URL [--node URL ...]"
    requires_crawler_process = False

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--node",
            metavar="URL",
            action="append",
            required=True,
            help="a scrapyd, or several with commas; one that is named twice gets two jobs",
        )
        parser.add_argument("--project", help="its name on the nodes, if they have several")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.deploy.nodes import Node, NodeJob
        from crawler.deploy.watch import Watch

        configure_logging(self.settings)
        spider, config, group = self.one(args, "spider"), self.config, new_group()
        nodes = [
            Node(url.strip()) for given in opts.node for url in given.split(",") if url.strip()
        ]
        _check(opts, len(nodes))
        settings = self._settings(opts) | {
            "RUN_WORKER_GROUP": group,
            "RUN_WORKER_GROUP_SIZE": len(nodes) * config.workers,
        }
        feeds = feeds_in(self.settings, {**opts.spargs, "name": spider}, time.time())
        if any(feed.append for feed in feeds):
            raise UserError("`schedule` cannot add to a feed: use -O")
        database, folder = self.existing_store()
        with database.read() as db:
            refuse_if_running(db, folder, Job.of(spider, opts.spargs))
        project = _project(nodes, opts.project)
        waiting = Waiting(config.retry_max_elapsed)
        watch = Watch(database, folder, group, waiting, config.lease_seconds)
        jobs = [NodeJob(node, project, spider) for node in nodes]
        run, run_result = _run(jobs, watch, opts.spargs, settings)
        run_result.feeds, run_result.held_feeds = {}, {}
        write_feeds(database, folder, run, feeds, run_result)
        print("\n".join(summary(run_result, folder)), file=sys.stderr)
        if opts.json:
            print(run_result.to_json(), end="")
        self.exitcode = run_result.status.exit_code

    def _settings(self, opts: argparse.Namespace) -> dict[str, Any]:
        """What was typed, and where the data is. The rest is the deployed project's."""
        config = self.config
        if not (config.state_url and config.store_url):
            raise UserError("nodes need a state and a store to share: set STATE_URL and STORE_URL")
        settings: dict[str, Any] = {}
        for name, value in named_values(opts.set).items():
            if name in _OUR_OWN or (name.startswith("AWS_") and _is_secret(name, value)):
                continue
            if _is_secret(name, value):
                raise UserError(
                    f"scrapyd would write {name} to its log: put it in the deployed mannerly.toml"
                )
            settings[name] = value
        settings |= {"STATE_URL": without_password(config.state_url), "STORE_URL": config.store_url}
        settings["WORKERS"] = config.workers
        if (bucket := config.folder.bucket) and (endpoint := bucket.options.get("endpoint_url")):
            settings["AWS_ENDPOINT_URL"] = endpoint
        if config.run_resume is not Resume.AUTO:
            settings["RUN_RESUME"] = config.run_resume
        return settings


def _check(opts: argparse.Namespace, nodes: int) -> None:
    if not nodes:
        raise UserError("name a scrapyd with --node URL")
    if opts.join:
        raise UserError("to add a worker, schedule the job on its node with the setting RUN_JOIN=1")
    for name in opts.spargs.keys() & set(_SCRAPYDS_OWN):
        raise UserError(f"scrapyd takes -a {name} for itself: give the argument another name")
    for name, value in opts.spargs.items():
        if _is_secret(name, value):
            raise UserError(
                f"scrapyd would write the secret in -a {name} to its log: have the spider take it "
                "from the deployed mannerly.toml or the node's environment"
            )


def _is_secret(name: str, value: str) -> bool:
    if name == "PROXIES":
        return not all(map(_BARE_ADDRESS.fullmatch, filter(None, re.split(r"[,\s]+", value))))
    if is_secret_setting(name) or redact_text(value) != value:
        return True
    with suppress(ValueError):
        if isinstance(table := json.loads(value), dict):
            return any(is_secret_header(k) or _is_secret(k, str(v)) for k, v in table.items())
    return False


def _project(nodes: "list[Node]", named: str | None) -> str:
    having = {node.url: node.projects() for node in nodes}
    shared = set.intersection(*map(set, having.values()))
    if named is None and len(shared) > 1:
        raise UserError(f"say which project, with --project: {', '.join(sorted(shared))}")
    for url, projects in having.items():
        if not (named in projects if named else projects):
            raise UserError(f"node {url} has no project{f' {named!r}' if named else ''}: deploy it")
    if not shared:
        raise UserError("the nodes have no project in common: deploy it to each")
    return named or shared.pop()


def _run(
    jobs: "list[NodeJob]", watch: "Watch", arguments: dict[str, str], settings: dict[str, Any]
) -> tuple[Run, RunResult]:
    """Schedules the jobs and waits for their run. An error or a signal cancels those begun."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        for job in jobs:
            watch.jobs.append(job)
            job.schedule(arguments, settings)
            logger.info("Job %s is scheduled on %s.", job.id, job.node.url)
        return watch.until_the_end()
    except UserError:
        watch.cancel()
        raise
    except KeyboardInterrupt:
        logger.info("Cancelling the jobs. Ctrl-C again leaves without their result.")
        watch.cancel()
        return watch.until_the_end(cancelled=True)
