"""The lines on a terminal are redrawn in place, and make way for the log."""

import logging
import os
import pty
import re
import sys
import termios
from contextlib import suppress

from crawler.monitoring.status_lines import Screen, is_terminal


class Terminal:
    """A pty, and what a person would see on it."""

    def __init__(self, columns=100):
        self._reader, self.device = pty.openpty()
        termios.tcsetwinsize(self.device, (24, columns))
        os.set_blocking(self._reader, False)
        self._bytes = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._reader)
        os.close(self.device)

    def shown(self):
        with suppress(BlockingIOError):
            while True:
                self._bytes += os.read(self._reader, 65536)
        rows, row, column = [""], 0, 0
        for token in re.findall(r"(?s)\x1b\[\d*[A-Za-z]|.", self._bytes.decode(errors="replace")):
            if token == "\r":
                column = 0
            elif token == "\n":
                row += 1
                rows += [""] * (row == len(rows))
            elif token == "\x1b[J":
                rows[row:] = [rows[row][:column]]
            elif up := re.fullmatch(r"\x1b\[(\d+)A", token):
                row -= int(up[1])
            elif len(token) == 1:
                rows[row] = rows[row][:column] + token + rows[row][column + 1 :]
                column += 1
        return "\n".join(rows).rstrip("\n")


def test_lines_are_redrawn_below_the_log_and_print_and_are_gone_at_the_end(monkeypatch):
    with (
        Terminal(columns=20) as terminal,
        open(terminal.device, "w", closefd=False) as err,
        open(terminal.device, "w", closefd=False) as out,
        monkeypatch.context() as patch,
    ):
        handler = logging.StreamHandler(err)
        patch.setenv("TERM", "xterm")
        patch.setattr(sys, "stderr", err)
        patch.setattr(sys, "stdout", out)
        patch.setattr(logging.root, "handlers", [handler])
        screen = Screen()
        screen.draw(["first drawing", "of three", "lines"])
        screen.draw(["second", "x" * 50])
        assert terminal.shown() == "second\n" + "x" * 19

        logging.warning("log")
        screen.restore()
        assert terminal.shown() == "log\nsecond\n" + "x" * 19
        print("half", end="")
        screen.draw(["not within a line"])
        print(" a line")
        screen.draw(["fourth", "and last"])
        assert terminal.shown() == "log\nhalf a line\nfourth\nand last"

        screen.close()
        screen.restore()
        assert terminal.shown() == "log\nhalf a line"
        assert (sys.stdout, sys.stderr, handler.stream) == (out, err, err)


def test_a_dumb_terminal_is_taken_for_a_file(monkeypatch):
    with Terminal() as terminal, open(terminal.device, "w", closefd=False) as stream:
        monkeypatch.setenv("TERM", "dumb")
        assert not is_terminal(stream)
