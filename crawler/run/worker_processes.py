"""WORKERS: the further processes that share a run on this machine."""

import asyncio
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from crawler.base.outcomes import Status
from crawler.conf.config import Config
from crawler.store.cluster.crash_witness import OWN_THREAD

# They say what goes wrong. The rest is for the first process to say.
_QUIET = {"LOGSTATS_INTERVAL": 0, "LOG_FILE_APPEND": True}


class WorkerProcesses:
    """Each is this command again. They stop when we do, and die when we die."""

    def __init__(self, config: Config, group: str) -> None:
        settings = {
            **_QUIET,
            "RUN_EXTRA_WORKER": True,
            "RUN_WORKER_GROUP": group,
            "RUN_WORKER_GROUP_SIZE": config.group_size,
        }
        command = [sys.executable, *sys.orig_argv[1:], "--pidfile="]
        command += [f"--set={name}={value}" for name, value in settings.items()]
        self._lease, self._since = config.lease_seconds, time.time()
        self._processes = [
            subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0)
            for _ in range(config.processes)
        ]

    @property
    def awaited(self) -> bool:
        """Whether one may have yet to come or to stop. One that takes a whole lease is stuck."""
        running = any(process.poll() is None for process in self._processes)
        return running and time.time() - self._since < self._lease

    def stop(self) -> None:
        self._since = time.time()
        for process in self._processes:
            with suppress(OSError):
                assert process.stdin is not None
                process.stdin.write(b"\n")

    def kill(self) -> None:
        while self._processes:
            with self._processes.pop() as process:
                process.kill()


def follow_the_first(stop: Callable[[], None]) -> None:
    """In an extra worker process. Its input is a pipe, on which the first process asks it to stop,
    or dies.
    """
    loop = asyncio.get_event_loop()

    def listen() -> None:
        while os.read(0, 1):
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(stop)
        os._exit(Status.CRASHED.exit_code)

    threading.Thread(target=listen, name=f"{OWN_THREAD} first process", daemon=True).start()
