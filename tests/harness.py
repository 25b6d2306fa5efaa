"""Runs the real `mannerly` command in a folder of its own, and reads what it leaves there."""

import csv
import gzip
import json
import os
import resource
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

BIN = Path(sys.executable).parent
CONTACT_URL = "https://crawler.example/contact"
FAST = {
    "DOWNLOAD_DELAY": 0,
    "AUTOTHROTTLE_ENABLED": False,
    "RETRY_BACKOFF_BASE": 0.05,
    "CONTACT_URL": CONTACT_URL,
}
TIMEOUT = 180


def wait_until(condition, timeout=TIMEOUT):
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {timeout} s")
        time.sleep(0.01)


class Mannerly:
    """A user's working folder.

    UPPERCASE keywords are settings, and None leaves one at the project's default. Lowercase
    keywords are spider arguments; a list given as `urls` is written to a file.
    """

    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "data"
        self._processes = []

    def spider(self, source, module="mine"):
        (self.folder / "spiders").mkdir(exist_ok=True)
        (self.folder / "spiders" / f"{module}.py").write_text(textwrap.dedent(source), "utf-8")

    def run(self, *arguments, env=None, timeout=TIMEOUT, **settings):
        """Any command, with no setting but DATA_DIR and those given."""
        return self._launch(arguments, settings, env, feed=None).wait(timeout)

    def begin(self, *arguments, env=None, feed=None, **settings):
        """As `run`, in the background."""
        return self._launch(arguments, settings, env, feed)

    def crawl(self, spider, *arguments, timeout=TIMEOUT, **keywords):
        return self.start(spider, *arguments, **keywords).wait(timeout)

    def start(self, spider, *arguments, feed="out.jsonl", fast=True, env=None, **keywords):
        """Begins a crawl in the background."""
        settings = {name: value for name, value in keywords.items() if name.isupper()}
        command = ["crawl", spider, *arguments, *(["-O", feed] if feed else [])]
        for name, value in keywords.items():
            if name == "urls" and isinstance(value, list):
                (self.folder / "urls.txt").write_text("\n".join(value) + "\n", "utf-8")
                value = "urls.txt"
            if name not in settings:
                command += ["-a", f"{name}={value}"]
        return self._launch(command, (FAST if fast else {}) | settings, env, feed)

    def close(self):
        for process in self._processes:
            process.kill()

    def _launch(self, arguments, settings, env, feed):
        command = [str(BIN / "mannerly"), *map(str, arguments)]
        for name, value in ({"DATA_DIR": self.data} | settings).items():
            if value is not None:
                command += ["-s", f"{name}={value}"]
        self._processes.append(Process(self, command, _environment() | (env or {}), feed))
        return self._processes[-1]

    def output_file(self, stream):
        """Where the next command's stream goes: a file, as a full pipe would stall a crawl."""
        (self.folder / ".output").mkdir(exist_ok=True)
        return self.folder / ".output" / f"{len(self._processes)}.{stream}"


def _environment():
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith(("SCRAPY_", "ZYTE_"))
    }
    return kept | {"PYTHONPATH": str(Path(__file__).parent / "resolver")}


class Process:
    """A command that may still be running."""

    def __init__(self, mannerly, command, env, feed):
        self._mannerly, self._feed = mannerly, feed
        self._out, self._err = mannerly.output_file("out"), mannerly.output_file("err")
        self._usage, self._seen_peak = None, 0
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self._child = subprocess.Popen(
                command,
                cwd=mannerly.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def running(self):
        if self._child.returncode is None:
            with suppress(OSError):
                status = Path(f"/proc/{self.pid}/status").read_text()
                if "VmHWM:" in status:
                    self._seen_peak = int(status.partition("VmHWM:")[2].split()[0])
            pid, status, self._usage = os.wait4(self.pid, os.WNOHANG)
            if pid:
                self._child.returncode = os.waitstatus_to_exitcode(status)
        return self._child.returncode is None

    @property
    def _peak(self):
        """Linux starts a child's figure at its parent's peak, so below that it says nothing."""
        inherited = self._usage.ru_maxrss <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return (inherited and self._seen_peak) or self._usage.ru_maxrss

    def signal(self, number):
        if self.running:
            os.kill(self.pid, number)

    def kill(self):
        """`kill -9` for the command and any workers that it started."""
        if self.running:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            wait_until(lambda: not self.running)

    def wait(self, timeout=TIMEOUT):
        try:
            wait_until(lambda: not self.running, timeout)
        except TimeoutError:
            self.kill()
            pytest.fail(f"not done in {timeout} s:\n{self._err.read_text('utf-8', 'replace')}")
        result = Result(
            code=self._child.returncode,
            stdout=self._out.read_text("utf-8", "replace"),
            stderr=self._err.read_text("utf-8", "replace"),
            peak_mb=self._peak / (2**20 if sys.platform == "darwin" else 2**10),
            data=self._mannerly.data,
            feed=self._feed and self._mannerly.folder / self._feed,
        )
        # pytest shows this beside a failure.
        print(f"$ {' '.join(self._child.args)}\n{result.output[-6000:]}exit {result.code}")
        return result


@dataclass(frozen=True)
class WarcRecord:
    file: Path
    type: str
    id: str
    url: str | None
    status: int | None
    warc_headers: dict
    # HTTP headers, with lowercase names.
    headers: dict
    # As archived, so still compressed if it came that way.
    payload: bytes


class Result:
    """What a command left. The run and the feeds are read at once, the store when first asked."""

    def __init__(self, code, stdout, stderr, peak_mb, data, feed):
        self.code, self.stdout, self.stderr, self.peak_mb = code, stdout, stderr, peak_mb
        self.output = stdout + stderr
        self.data = data
        newest = max(data.glob("runs/*/run.json"), default=None)
        self.run = newest and json.loads(newest.read_bytes())
        self.run_id = newest and newest.parent.name
        self.rows = _feed_rows(feed) if feed else []
        self.held = _feed_rows(feed.with_suffix(f".held{feed.suffix}")) if feed else []

    def __repr__(self):
        return f"<exit {self.code}: {self.output[-600:]!r}>"

    @property
    def pages(self):
        """The outcomes that occurred, with their counts."""
        return {outcome: number for outcome, number in self.run["pages"].items() if number}

    def rows_from(self, server):
        """One server's rows, published or held, by the path of their final URL."""
        found = {row["provenance"]["final_url"]: row for row in self.rows + self.held}
        return {
            url.removeprefix(server.url): row
            for url, row in found.items()
            if url.startswith(f"{server.url}/")
        }

    @cached_property
    def items(self):
        return _stored_rows(self.data / "items")

    @cached_property
    def aside(self):
        return _stored_rows(self.data / "aside")

    @property
    def warc_files(self):
        return sorted(self.data.glob("warc/**/*.warc.gz"))

    @cached_property
    def warc(self):
        return [record for file in self.warc_files for record in _warc_records(file)]

    def responses(self, url):
        return [record for record in self.warc if record.type == "response" and record.url == url]

    def warcio_check(self):
        command = [BIN / "warcio", "check", "-v", *self.warc_files]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False)


def _feed_rows(file):
    if not file.exists():
        return []
    if file.suffix == ".csv":
        with file.open(encoding="utf-8-sig", newline="") as lines:
            return list(csv.DictReader(lines))
    if file.suffix == ".json":
        return json.loads(file.read_bytes())
    return _json_lines(file.read_bytes()) if file.suffix in (".jsonl", ".jl") else []


def _stored_rows(folder):
    files = sorted(folder.glob("**/*.jsonl.gz"))
    return [row for file in files for row in _json_lines(gzip.decompress(file.read_bytes()))]


def _json_lines(data):
    return [json.loads(line) for line in data.splitlines()]


def _warc_records(file):
    with file.open("rb") as stream:
        for record in ArchiveIterator(stream):
            http = record.http_headers
            answered = http and record.rec_type in ("response", "revisit")
            yield WarcRecord(
                file=file,
                type=record.rec_type,
                id=record.rec_headers["WARC-Record-ID"],
                url=record.rec_headers.get_header("WARC-Target-URI"),
                status=int(http.get_statuscode()) if answered else None,
                warc_headers=dict(record.rec_headers.headers),
                headers={name.lower(): value for name, value in (http.headers if http else [])},
                payload=record.raw_stream.read(),
            )
