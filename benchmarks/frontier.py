"""Measures the frontier's bounds: a huge queue, its resume, and thousands of hosts.

    python -m benchmarks.frontier [queue] [hosts] [--scale 0.1 1]

Every figure comes from the real `mannerly crawl`, against servers on loopback.
"""

import argparse
import asyncio
import json
import os
import resource
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from benchmarks.small_sites import address

MANNERLY = Path(sys.executable).with_name("mannerly")
URLS, HOSTS_OF_URLS = 5_000_000, 100_000
HOSTS, PAGES_A_HOST, OPEN_FILES = 3_000, 3, 1024
CRAWL_ON_FOR = 60
GIVE_UP_AFTER = 3600


class Web:
    """Answers on every loopback address. Those in `hanging` accept and then say nothing."""

    def __init__(self, hanging: frozenset[str]) -> None:
        self.hanging = hanging
        self.requests = self.pages = 0
        self.last_page_at = 0.0
        self.port = 0

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host = writer.get_extra_info("sockname")[0]
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
            while host.startswith("127."):
                path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
                self.requests += 1
                if host in self.hanging:
                    await reader.read()
                    return
                writer.write(self._reply(host, path))

    def _reply(self, host: str, path: str) -> bytes:
        if not path.startswith("/page/"):
            return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
        self.pages, self.last_page_at = self.pages + 1, time.monotonic()
        text = f"<p>This is the page at {path} of the host at {host}, and it is short.</p>" * 6
        body = f"<!doctype html><title>{host}{path}</title>{text}".encode()
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n"
        return head.encode() + body


@contextmanager
def serving(hanging: frozenset[str] = frozenset()) -> Iterator[Web]:
    web, loop = Web(hanging), asyncio.new_event_loop()
    listener = socket.socket()
    # Only a wildcard can listen on all of 127.0.0.0/8. Binding the device keeps it to loopback.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    listener.bind(("0.0.0.0", 0))
    web.port = listener.getsockname()[1]
    server = loop.run_until_complete(asyncio.start_server(web.answer, sock=listener, backlog=1024))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield web
    finally:
        loop.call_soon_threadsafe(server.close)


class Crawl:
    def __init__(self, folder: Path) -> None:
        command = [str(MANNERLY), "crawl", "site", "-a", "urls=urls.txt", "-a", "follow=0"]
        command += ["-s", "CONTACT_URL=https://example.org/benchmark", "-L", "ERROR"]
        environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        self.began = time.monotonic()
        self._process = subprocess.Popen(command, cwd=folder, env=environment)
        resource.prlimit(self._process.pid, resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
        self.peak_mb = self.cpu_seconds = 0.0
        self.most_files = 0
        self.ended = False

    def until(self, condition: Callable[[], bool], poll: float = 0.02) -> float:
        """Waits for the condition or the crawl's end. Returns the seconds since it began."""
        while not self.ended and not condition():
            if time.monotonic() - self.began > GIVE_UP_AFTER:
                self.kill()
                raise TimeoutError("the crawl is taking too long")
            files = len(list(Path(f"/proc/{self._process.pid}/fd").iterdir()))
            self.most_files = max(self.most_files, files)
            self._reap(os.WNOHANG)
            time.sleep(poll)
        return time.monotonic() - self.began

    def kill(self) -> None:
        if self.ended:
            raise RuntimeError("the crawl ended by itself, so its figures would mean nothing")
        os.kill(self._process.pid, signal.SIGKILL)
        self._reap(0)

    def _reap(self, flags: int) -> None:
        pid, self._process.returncode, usage = os.wait4(self._process.pid, flags)
        if pid:
            self.ended = True
            self.peak_mb, self.cpu_seconds = usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


def write_list(folder: Path, port: int, hosts: int, pages: int) -> None:
    with (folder / "urls.txt").open("w") as file:
        for host in map(address, range(hosts)):
            file.writelines(f"http://{host}:{port}/page/{page}\n" for page in range(pages))


def stored(folder: Path, query: str) -> int:
    state = f"file:{folder}/data/state.sqlite?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(state, uri=True)) as db:
        return int(db.execute(query).fetchone()[0] or 0)
    return 0


def queue(folder: Path, scale: float) -> dict[str, float]:
    """Queues the URLs while crawling them, kills the process, and resumes it."""
    urls, hosts = int(URLS * scale), int(HOSTS_OF_URLS * scale)
    with serving() as web:
        write_list(folder, web.port, hosts, urls // hosts)
        first = Crawl(folder)
        filled = first.until(lambda: stored(folder, "SELECT max(id) FROM pages") >= urls, poll=1)
        first.kill()
        time.sleep(0.5)
        queued, requests, pages = stored(folder, "SELECT queued FROM runs"), web.requests, web.pages
        second = Crawl(folder)
        resumed = second.until(lambda: web.requests > requests)
        second.until(lambda: time.monotonic() - second.began > resumed + CRAWL_ON_FOR, poll=1)
        second.kill()
    return {
        "hosts": hosts,
        "URLs still queued at the kill": queued,
        "seconds to queue them": filled,
        "peak MB while queueing": first.peak_mb,
        "seconds from resume to the first request": resumed,
        f"pages in the {CRAWL_ON_FOR} s after that": web.pages - pages,
        "peak MB after the resume": second.peak_mb,
        "MB of state": (folder / "data/state.sqlite").stat().st_size / 2**20,
    }


def hosts(folder: Path, scale: float) -> dict[str, float]:
    """Crawls many hosts, every tenth of which hangs, with the default settings."""
    number = int(HOSTS * scale)
    with serving(frozenset(address(n) for n in range(0, number, 10))) as web:
        write_list(folder, web.port, number, PAGES_A_HOST)
        crawl = Crawl(folder)
        seconds = crawl.until(lambda: False, poll=0.25)
    run = json.loads(max(folder.glob("data/runs/*/run.json")).read_bytes())
    return {
        "hosts": number,
        "pages ok": run["pages"]["ok"],
        "pages failed": run["pages"]["failed"],
        "seconds to the last live page": web.last_page_at - crawl.began,
        "seconds to the end": seconds,
        "CPU seconds": crawl.cpu_seconds,
        "most open files": crawl.most_files,
        "peak MB": crawl.peak_mb,
    }


def main() -> None:
    cases = {"queue": queue, "hosts": hosts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    parser.add_argument("--scale", nargs="+", type=float, default=[0.1, 1.0])
    options = parser.parse_args()
    for name in options.cases:
        for scale in options.scale:
            with tempfile.TemporaryDirectory() as folder:
                figures = cases[name](Path(folder), scale)
            print(f"{name}, at {scale:g} of the size")
            for label, value in figures.items():
                print(f"  {label:<44}{round(value, 1):>12,}", flush=True)


if __name__ == "__main__":
    main()
