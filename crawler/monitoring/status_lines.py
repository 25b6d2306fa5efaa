"""A few lines at the foot of a terminal, redrawn in place below whatever else is written."""

import atexit
import logging
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, TextIO, cast

# The cursor rests at the start of our lines, so that erasing needs no count of rows, which a
# resized window would make wrong.
_ERASE = "\r\x1b[J"
_USUAL_SIZE = (80, 24)


def is_terminal(stream: TextIO | None) -> bool:
    isatty = getattr(stream, "isatty", None)
    return bool(isatty and isatty()) and os.environ.get("TERM") != "dumb"


class Screen:
    """Until it is closed, the log and `print` pass through it, and it makes way for them."""

    def __init__(self) -> None:
        self._terminal = sys.stderr
        self._lock = threading.RLock()
        self._on_screen = self._mid_line = False
        self._lines: Sequence[str] = ()
        self._undo = ExitStack()
        for name in ("stdout", "stderr"):
            if is_terminal(stream := getattr(sys, name)):
                self._stand_in_for(name, stream)
        # A second Ctrl-C skips the run's ending.
        atexit.register(self.close)

    def draw(self, lines: Sequence[str]) -> None:
        with self._lock, suppress(OSError, ValueError):
            self._lines = lines
            if self._mid_line or self._in_background():
                return
            size = os.get_terminal_size(self._terminal.fileno())
            columns, rows = size if all(size) else _USUAL_SIZE
            # A line that wrapped, or scrolled off the top, could not be erased.
            fitted = [line[: columns - 1] for line in lines[: max(rows - 1, 1)]]
            up = f"\x1b[{len(fitted) - 1}A" if len(fitted) > 1 else ""
            self._put(_ERASE + "\n".join(fitted) + f"{up}\r")
            self._on_screen = True

    def restore(self) -> None:
        """Draws erased lines again. `write` does not, as a debugger's prompt may come next."""
        if self._lines and not self._on_screen:
            self.draw(self._lines)

    def write(self, stream: TextIO, text: str) -> int:
        with self._lock:
            self._erase()
            written = stream.write(text)
            stream.flush()
            self._mid_line = not text.endswith("\n") if text else self._mid_line
            return written

    def close(self) -> None:
        atexit.unregister(self.close)
        with self._lock:
            self._erase()
            self._lines = ()
        with suppress(OSError, ValueError):
            self._undo.close()

    def _stand_in_for(self, name: str, stream: TextIO) -> None:
        stand_in = cast(TextIO, _Through(self, stream))
        setattr(sys, name, stand_in)
        self._undo.callback(setattr, sys, name, stream)
        for handler in logging.root.handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream is stream:
                handler.setStream(stand_in)
                self._undo.callback(handler.setStream, stream)

    def _in_background(self) -> bool:
        """After Ctrl-Z and `bg`, the foot of the terminal is the shell's."""
        try:
            return os.tcgetpgrp(self._terminal.fileno()) != os.getpgrp()
        except OSError:
            return False

    def _erase(self) -> None:
        if self._on_screen and not self._in_background():
            with suppress(OSError, ValueError):
                self._put(_ERASE)
        self._on_screen = False

    def _put(self, text: str) -> None:
        self._terminal.write(text)
        self._terminal.flush()


class _Through:
    def __init__(self, screen: Screen, stream: TextIO) -> None:
        self._screen, self._stream = screen, stream

    def write(self, text: str) -> int:
        return self._screen.write(self._stream, text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
