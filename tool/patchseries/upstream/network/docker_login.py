"""The credentials that `docker login` stored, in its config.json or with a credential helper."""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
from collections.abc import Sequence
from typing import Any, NamedTuple

from patchseries.disk.transaction import read_file
from patchseries.errors import SeriesError
from patchseries.reporter import Reporter

_HELPER_SECONDS = 60


class Login(NamedTuple):
    """The credentials for one registry. Any part may be empty."""

    username: str = ""
    password: str = ""
    identity_token: str = ""
    """An OAuth refresh token, which the registry's token service trades for a bearer token."""
    registry_token: str = ""
    """A bearer token, ready to use."""


def stored_login(servers: Sequence[str], reporter: Reporter) -> Login:
    """The login for a registry. `servers` are the names that it may be stored under, Docker's own first."""
    path = os.path.join(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")
    try:
        config = json.loads((read_file(path) or b"").strip() or b"{}")
        helper = _entry_for(servers, config.get("credHelpers")) or config.get("credsStore")
        if helper and (login := _ask_helper(f"docker-credential-{helper}", servers[0], reporter)):
            return login
        entry = _entry_for(servers, config.get("auths")) or {}
        username, _, password = base64.b64decode(entry.get("auth") or "").decode().partition(":")
        return Login(
            username or entry.get("username", ""),
            password or entry.get("password", ""),
            entry.get("identitytoken", ""),
            entry.get("registrytoken", ""),
        )
    except (ValueError, TypeError, AttributeError):
        raise SeriesError(f"{path} cannot be read as Docker's settings", hint="run `docker login`") from None


def _entry_for(servers: Sequence[str], table: dict[str, Any] | None) -> Any:
    """The entry of the first server that `table` has. Its keys are hosts, or URLs on those hosts."""
    table = table or {}
    by_host = {re.sub(r"^https?://", "", key).partition("/")[0]: entry for key, entry in table.items()}
    return next(filter(None, [*map(table.get, servers), *map(by_host.get, servers)]), None)


def _ask_helper(program: str, server: str, reporter: Reporter) -> Login | None:
    """The login that a credential helper has, or None. A public container image needs none, so that is no error."""
    try:
        with reporter.working(None):  # it may ask for a passphrase
            question = server.encode()
            done = subprocess.run([program, "get"], input=question, capture_output=True, timeout=_HELPER_SECONDS)
        if done.returncode:
            return None
        answer = json.loads(done.stdout)
        username, secret = answer["Username"], answer["Secret"]
    except (OSError, subprocess.TimeoutExpired, ValueError, KeyError, TypeError):
        reporter.warn(f"Docker's settings name {program}, which is missing or gave no answer; going on without it")
        return None
    return Login(identity_token=secret) if username == "<token>" else Login(username, secret)
