"""Fetch the commits between two releases, without their files, into a small repository in the cache."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import InvalidVersion, Version

from patchseries.errors import SeriesError, UsageError
from patchseries.model.packages.metadata import normalized, public_version
from patchseries.model.patch.values import sha256, to_bytes
from patchseries.model.pins import PINS_FILE, Pin
from patchseries.upstream.access import Access
from patchseries.upstream.network.git import git_in
from patchseries.upstream.network.urls import redacted, without_credentials

if TYPE_CHECKING:
    from git import Git

OLD, NEW = "refs/releases/old", "refs/releases/new"
FETCH = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc")
_HINT = "check the URL and your access"

_URL = re.compile(
    r"""(?: (?:https?|ssh):// (?:\w[^\s/?\#]*@)? | git:// ) \w[\w.-]* (?::\d+)? /[^\s?\#@\x00]*
      | \w[\w.-]* @ \w[\w.-]* : [\w/~][^\s\x00]*
      | file:///[^\x00-\x1f]+""",
    re.VERBOSE,
)
"""Git takes other spellings for a command to run, as in ext::COMMAND, or for an option; or they could hide a secret."""
_GIT_SOURCE = re.compile(r".* @ git\+(.+)@([0-9a-f]{40,})(?:#.*)?")
_FIRST_DEEPENING = 8


def remembered_url(access: Access, given: str) -> str:
    """What a pin keeps of the value of --history. Its credentials serve only the running command."""
    given = given.strip().removeprefix("git+")
    if not _URL.fullmatch(given):
        hint = "spell it https://HOST/PATH; ssh://, git://, USER@HOST:PATH and file:///PATH work too"
        raise UsageError("the value of --history is not the plain URL of a git repository", hint=hint)
    access.with_credentials[url := without_credentials(given)] = given
    return url


def history_url(old: Pin, new: Pin) -> str | None:
    """Where the history of a moving pin is. A pin of a commit has its own."""
    commits = (_GIT_SOURCE.fullmatch(pin.source or "") for pin in (new, old))
    return new.history or next((commit[1] for commit in commits if commit), None)


def name_in_cache(old: Pin, new: Pin) -> str:
    releases = [(pin.package, _commit_of(pin) or pin.version) for pin in (old, new)]
    return sha256(to_bytes(repr((history_url(old, new), releases))))


@contextmanager
def history_between(access: Access, url: str, old: Pin, new: Pin) -> Iterator[Git]:
    """Git, in a repository where OLD and NEW name the releases, with every commit that only one of them has."""
    if not _URL.fullmatch(url):
        raise SeriesError(f"what {PINS_FILE} names is not the plain URL of a git repository")
    folder = access.cache.history(name_in_cache(old, new))
    if not folder.exists():
        if not url.startswith("file:"):
            access.require_network("it")
        access.reporter.note(f"fetching the history of {new.package} from {redacted(url)}")
        with access.cache.scratch() as scratch:
            (partial := scratch / "history").mkdir()
            with _client(access, partial, url) as git:
                _fetch_range(git, partial, old, new)
            folder.parent.mkdir(exist_ok=True)
            with suppress(OSError):  # another command has just fetched the same
                partial.rename(folder)
    with _client(access, folder, url) as git:
        yield git


@contextmanager
def _client(access: Access, folder: Path, url: str) -> Iterator[Git]:
    """The URL is given anew to each run of git, so that no credentials reach the disk."""
    settings = [f"remote.origin.url={access.with_credentials.get(url, url)}", "fetch.negotiationAlgorithm=noop"]
    settings += ["http.lowSpeedLimit=1", "http.lowSpeedTime=60", "log.showSignature=false", "log.follow=false"]
    if url.startswith("file:"):
        # It must filter, or it sends every file of every commit; and never fetch, which its own settings would direct.
        settings.append("remote.origin.uploadpack=GIT_ALLOW_PROTOCOL= git -c uploadpack.allowFilter=true upload-pack")
    stage = "reading upstream's history" if url.startswith(("http", "git:", "file:")) else None  # ssh may ask questions
    with git_in(folder, f"git cannot read {url}", _HINT) as git, access.reporter.working(stage):
        git.set_persistent_git_options(c=settings)
        git.update_environment(
            GIT_DIR=str(folder),
            GIT_ALLOW_PROTOCOL="file:https:http:ssh:git" if access.is_online else "file",
            GIT_TERMINAL_PROMPT="0",
            GIT_LITERAL_PATHSPECS="1",
        )
        yield git


def _fetch_range(git: Git, folder: Path, old: Pin, new: Pin) -> None:
    git.init("--quiet", "--bare", "--template=")
    needs_tags = not (_commit_of(old) and _commit_of(new))
    tags = str(git.ls_remote("--tags", "--refs", "origin")).split()[1::2] if needs_tags else []
    wanted = [f"+{_commit_of(pin) or _tag_of(pin, tags)}:{ref}" for pin, ref in ((old, OLD), (new, NEW))]

    def fetch(extent: str) -> None:
        git.fetch(*FETCH, "--filter=blob:none", extent, "origin", *wanted)

    def cut_off() -> set[str]:
        """The commits of the range whose parents are not here."""
        shallow = folder / "shallow"
        edge = shallow.read_text().split() if shallow.exists() else []
        return set(git.rev_list(f"{OLD}...{NEW}").split()).intersection(edge)

    fetch("--depth=1")
    fetch(f"--shallow-since=@{min(map(int, git.log('--no-walk', '--format=%ct', OLD, NEW).split()))} +0000")
    more = _FIRST_DEEPENING
    while edge := cut_off():  # a release's branch, or one that was merged, began before the older release
        fetch(f"--deepen={more}")
        more *= 2
        if edge == cut_off():  # the repository is itself shallow
            raise SeriesError("the repository lacks some of the commits between the releases")


def _commit_of(pin: Pin) -> str | None:
    found = _GIT_SOURCE.fullmatch(pin.source or "")
    return found[2] if found else None


def _tag_of(pin: Pin, tags: list[str]) -> str:
    """The tag that spells the pin's version, as v1.0.post1, 1.0-rc1, release/1.0 or megatron-core's core_v1.0 do.

    One that names the package comes first. One with any other word, as gateway-v1.0, is another product's.
    """
    own, found = set(normalized(pin.package).split("-")), []
    for tag in tags:
        if spelled := re.fullmatch(r"refs/tags/(?:(.*?)[-_/@])??v?(\d[\w.-]*)", tag, re.IGNORECASE):
            words = set(re.findall(r"[^\W_]+", (spelled[1] or "").lower())) - {"release", "releases"}
            with suppress(InvalidVersion):
                if words <= own and Version(spelled[2]) == Version(public_version(pin.version)):
                    found.append((len(words), spelled[2] == pin.version, tag))
    if not found:
        raise SeriesError(f"{pin.label} has no tag there")
    return max(found)[2]
