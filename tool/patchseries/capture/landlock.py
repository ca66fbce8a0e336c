"""Have Linux deny a process, and all that it starts, any write outside some folders. It needs no privilege."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# These numbers are the same on every architecture; see landlock(7).
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _RULE_PATH_BENEATH = 1
_SET_NO_NEW_PRIVILEGES = 38
_WRITE_FILE = 1 << 1
_REMOVE_AND_MAKE = 0b1_1111_1111 << 4
_MOVE_BETWEEN_FOLDERS = 1 << 13  # since version 2
_TRUNCATE = 1 << 14  # since version 3
_HARMLESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty")


def version() -> int:
    """The version of Landlock that the kernel offers, or 0 if it offers none."""
    if sys.platform != "linux":
        return 0
    try:
        return _system_call(_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


@contextmanager
def writing_only_in(folder: Path) -> Iterator[Callable[[], None] | None]:
    """Gives the function that a new process must call to confine itself, or None where there is no Landlock."""
    if not (offered := version()):
        yield None
        return
    rights = _WRITE_FILE | _REMOVE_AND_MAKE | _MOVE_BETWEEN_FOLDERS * (offered >= 2) | _TRUNCATE * (offered >= 3)
    ruleset = _system_call(_CREATE_RULESET, struct.pack("=Q", rights), 8, 0)

    def confine() -> None:
        if ctypes.CDLL(None).prctl(_SET_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))):
            raise OSError("the process cannot give up gaining privileges")
        _system_call(_RESTRICT_SELF, ruleset, 0)

    try:
        _allow(ruleset, str(folder), rights)
        for device in _HARMLESS_DEVICES:
            with suppress(FileNotFoundError):
                _allow(ruleset, device, rights & (_WRITE_FILE | _TRUNCATE))
        yield confine
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH)
    try:
        _system_call(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)


def _system_call(*arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
