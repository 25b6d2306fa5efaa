"""Keeps a command going when its standard output or error has no reader.

`| head`, `2>&-` and a terminal that went away say nothing about the command's work. What is
written to such a stream is dropped, and the exit status stays that of the work.
"""

import errno
import io
import os
import stat
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

STDOUT = 1


class _Forgiving(io.FileIO):
    _failed = False

    def write(self, data: "ReadableBuffer") -> int:
        if not self._failed:
            try:
                return super().write(data)
            except OSError as error:
                # Once only, or Python would report it again when it flushes at exit.
                self._failed = self.fileno() == STDOUT
                # A result that a full disk has cut short is an error. A log line is not.
                if self._failed and not has_no_reader(error, STDOUT):
                    raise
        return memoryview(data).nbytes


def forgive_closed_streams() -> None:
    """Call it before any file is opened, which could take the number of a closed stream."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        try:
            os.fstat(number)
        except OSError:
            _plug(number)
        old = getattr(sys, name)
        # A stream that is not Python's first has been replaced already, here or by a caller.
        if number and old is getattr(sys, f"__{name}__"):
            new = io.TextIOWrapper(
                io.BufferedWriter(_Forgiving(number, "w", closefd=False)),
                encoding=getattr(old, "encoding", "utf-8"),
                errors=getattr(old, "errors", "backslashreplace"),
                line_buffering=old is None or old.line_buffering or old.write_through,
            )
            if old is not None:
                old.flush()
            setattr(sys, name, new)


def has_no_reader(error: OSError, descriptor: int) -> bool:
    hung_up = error.errno == errno.EIO and stat.S_ISCHR(os.fstat(descriptor).st_mode)
    return hung_up or isinstance(error, ConnectionError) or error.errno == errno.EBADF


def _plug(number: int) -> None:
    """Output becomes a pipe with no reader, so that a feed to it is not counted as delivered."""
    if number == STDOUT:
        reader, descriptor = os.pipe()
        os.close(reader)
    else:
        descriptor = os.open(os.devnull, os.O_RDWR)
    if descriptor != number:
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.set_inheritable(number, True)
