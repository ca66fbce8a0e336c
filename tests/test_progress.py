"""What a terminal shows while a command works."""

import os
import pty
import select
import sys

import pytest

from patchseries.disk.transaction import locked
from patchseries.terminal import progress

ERASE_LINE = b"\x1b[2K"


@pytest.fixture
def on_a_terminal(monkeypatch):
    """Makes standard error a terminal, and gives a reporter that draws at once and a way to await text there."""
    ours, theirs = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)

    def shown_until(text):
        shown = b""
        while text not in shown:
            assert select.select([ours], [], [], 30)[0], shown
            shown += os.read(ours, 1 << 16)
        return shown

    def start():  # pytest puts its own stream back between a fixture and its test
        monkeypatch.setattr(sys, "stderr", stream)
        return progress.TerminalReporter(), shown_until

    with open(theirs, "w") as stream:
        yield start
    os.close(ours)


def test_work_under_a_lock_is_shown_with_its_downloads_and_then_erased(on_a_terminal, tmp_path):
    reporter, shown_until = on_a_terminal()
    with locked(str(tmp_path), reporter):
        reporter.expect("[bold]demo.whl", 5_000_000)
        assert b"[bold]demo.whl" in shown_until(b"5.0 MB")
        shown_until(b"working, ")
    reporter.show("done")
    assert shown_until(b"done\r\n").endswith(ERASE_LINE + b"done\r\n")


def test_the_display_makes_way_for_a_program_that_uses_the_terminal(on_a_terminal):
    reporter, shown_until = on_a_terminal()
    with reporter.working("first"):
        shown_until(b"first, ")
        with reporter.working(None), reporter.working("second"):
            os.write(sys.stderr.fileno(), b"Password:")
            assert shown_until(b"Password:").endswith(ERASE_LINE + b"Password:")
        assert b"second" not in shown_until(b"first, ")
