"""Kills a crawl, or fills its disk, at a chosen step of its writing.

A test copies this file among its spiders, so that the product needs no hooks. A step is a write
to the disk, the functions that led to it, and whether it is about to happen or has just happened.
"""

import errno
import functools
import json
import os
import signal
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

_VARIABLE = "KILLER_PLAN"
_STEPS_FILE = "steps.txt"


@dataclass(frozen=True)
class Plan:
    """Strikes at the first step that has all the `words`, once `skip` such steps have passed."""

    words: tuple[str, ...] = ()
    skip: int = 0
    spared: tuple[str, ...] = ()
    fill_disk: bool = False

    @property
    def env(self):
        return {_VARIABLE: json.dumps(asdict(self))}


def steps_struck(folder):
    file = folder / _STEPS_FILE
    return file.read_text().splitlines() if file.exists() else []


class _Killer:
    def __init__(self, plan):
        self._plan = plan
        self._passed = 0
        self._full = False

    def wrap(self, owner, name, tear=None):
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*args, **kwargs):
            if not (callers := _callers()):
                return original(*args, **kwargs)
            self._reach(f"{callers} before {name}")
            if tear:
                self._reach(f"{callers} during {name}", lambda: tear(original, *args))
            # Deleting works on a full disk.
            if self._full and name != "unlink":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            result = original(*args, **kwargs)
            self._reach(f"{callers} after {name}")
            return result

        setattr(owner, name, wrapper)

    def _reach(self, step, last_act=None):
        plan = self._plan
        if self._full or step in plan.spared or not set(plan.words) <= set(step.split()):
            return
        self._passed += 1
        if self._passed <= plan.skip:
            return
        with Path(_STEPS_FILE).open("a") as file:
            print(step, file=file)
        if last_act:
            last_act()
        if plan.fill_disk:
            self._full = True
        else:
            os.kill(os.getpid(), signal.SIGKILL)


def _callers():
    """The stage of the work, and the last two of the product's functions on the way here."""
    names, frame = [], sys._getframe()
    while frame := frame.f_back:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(
            (
                "crawler.store",
                "crawler.feeds",
                "crawler.gates",
                "crawler.history",
                "crawler.erasure",
            )
        ):
            names.insert(0, frame.f_code.co_qualname)
    # Every transaction ends there, and making a folder goes as deep as the folder does.
    names = [name for name in dict.fromkeys(names) if name != "Database.write"]
    stages = [name for name in names if name in STAGES]
    return " ".join(dict.fromkeys([*stages[:1], *stages[-1:], *names[-2:]]))


STAGES = (
    "Worker.commit",
    "Sealing.step",
    "recover",
    "Gating._judge",
    "write_files",
    "deliver_published",
    "RunResult.write",
)


def _tear(append, spool, data):
    append(spool, data[: len(data) // 2])
    spool._file._file.flush()


def _install(plan):
    from sqlalchemy import Connection

    from crawler.store.archive.spool import Spool

    killer = _Killer(plan)
    killer.wrap(os, "fsync")
    killer.wrap(Path, "replace")
    killer.wrap(Path, "unlink")
    killer.wrap(Spool, "append", _tear)
    killer.wrap(Connection, "commit")


if _VARIABLE in os.environ:
    _install(Plan(**json.loads(os.environ[_VARIABLE])))
