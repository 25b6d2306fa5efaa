"""Records how the process ends while it reads a page that may have crashed an earlier one.

A dead process looks the same whether a page killed it or a person did. So while such a page is
read alone, each way in which it could end the process leaves a line in the worker's lock file.
A kill from outside, or a power cut, leaves none. An ordinary crawl starts no witness.
"""

import atexit
import ctypes
import faulthandler
import functools
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from crawler.store.cluster import memory_watch

OWN_THREAD = "mannerly"
"""How the name begins of a thread that runs no code of a page's."""

_FATAL_CALLS = (os._exit, os.kill, os.killpg, signal.raise_signal, signal.pthread_kill)
_FAULT = re.compile(r"^Fatal Python error: (.+)", re.MULTILINE)
_CALL = re.compile(r"^(?:Calling (\S+)|Returned)$", re.MULTILINE)
_MEMORY = re.compile(r"^Memory (\d+) (\S+) (\d+)$", re.MULTILINE)


def cause_of_death(record: str) -> str | None:
    """Reads what a witness wrote. Returns None if nothing shows that the page was the cause."""
    # An abort counts only on the main thread, which a SIGABRT from outside cannot reach.
    on_main_thread = 'File "' in record and "in _bootstrap" not in record
    if (fault := _FAULT.search(record)) and (fault[1] != "Aborted" or on_main_thread):
        return f"a fatal signal ({fault[1]})"
    if (calls := _CALL.findall(record)) and calls[-1]:
        return f"a call of {calls[-1]}"
    if grown := _MEMORY.findall(record):
        size, boot, kills = grown[-1]
        with suppress(OSError):
            boot_now, kills_now = memory_watch.oom_kills()
            if boot_now == boot and kills_now > int(kills):
                return f"the out-of-memory killer, after it had grown to {int(size) >> 20:,} MB"
    return None


class CrashWitness:
    """Appends to `record` until it is stopped. A process has one at a time."""

    active: "CrashWitness | None" = None

    def __init__(self, record: Path) -> None:
        self._pid = os.getpid()
        self._file = os.open(record, os.O_WRONLY | os.O_APPEND)
        self._had_faulthandler = faulthandler.is_enabled()
        faulthandler.enable(self._file, all_threads=False)
        # This line waits in the C library's buffer, which exit() flushes and a kill does not.
        self._libc = libc = ctypes.CDLL(None)
        libc.fdopen.restype = ctypes.c_void_p
        self._stream = ctypes.c_void_p(libc.fdopen(os.dup(self._file), b"a"))
        libc.fputs(b"Calling exit()\n", self._stream)
        # A process, since a thread could not run during one huge allocation.
        command = [sys.executable, "-I", "-S", memory_watch.__file__, str(self._pid)]
        self._watch = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=self._file, stderr=subprocess.PIPE
        )
        assert self._watch.stderr is not None
        self._watch.stderr.readline()
        # abort() unblocks it. One that is sent, as by a watchdog, goes to another thread.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGABRT])
        _wrap_fatal_calls()
        CrashWitness.active = self
        # Python's own exit, as after a second Ctrl-C, ends in exit() too.
        atexit.register(self.stop)

    def stop(self) -> None:
        if CrashWitness.active is not self or os.getpid() != self._pid:
            return
        CrashWitness.active = None
        atexit.unregister(self.stop)
        with self._watch:
            self._watch.kill()
        faulthandler.disable()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGABRT])
        if self._had_faulthandler:
            faulthandler.enable(2)
        # Closing would write the waiting line.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self._libc.fileno(self._stream))
        self._libc.fclose(self._stream)
        os.close(self._file)

    def note_call(self, name: str) -> None:
        self._write(f"Calling {name}()\n")

    def call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """A call that ends the process is one whose return is never noted."""
        if os.getpid() != self._pid or threading.current_thread().name.startswith(OWN_THREAD):
            return function(*args, **kwargs)
        module = "os" if hasattr(os, function.__name__) else "signal"
        self.note_call(f"{module}.{function.__name__}")
        try:
            return function(*args, **kwargs)
        finally:
            self._write("Returned\n")

    def _write(self, line: str) -> None:
        if CrashWitness.active is self:
            with suppress(OSError):
                os.write(self._file, line.encode())


@functools.cache
def _wrap_fatal_calls() -> None:
    """Wraps each call under every name that a module has for it, as by `from os import _exit`."""
    wrappers = {id(function): _witnessed(function) for function in _FATAL_CALLS}
    for module in list(sys.modules.values()):
        names = vars(module) if isinstance(module, ModuleType) else {}
        names.update({k: wrappers[id(v)] for k, v in list(names.items()) if id(v) in wrappers})


def _witnessed(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (witness := CrashWitness.active) is None:
            return function(*args, **kwargs)
        return witness.call(function, *args, **kwargs)

    return wrapper
