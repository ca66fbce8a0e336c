"""Ask the type checker about a patched series, and keep only what the patches have to answer for."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from patchseries import __version__
from patchseries.core.patch.model import digest_of, sha256, to_bytes
from patchseries.core.syntax.corpus import Corpus
from patchseries.core.syntax.edited import EditedFile, whole_module, words
from patchseries.core.syntax.interface import withdrawn_names
from patchseries.core.syntax.names import module_name
from patchseries.core.syntax.references import Finding, Use, use_at
from patchseries.core.trees.stack import Stack
from patchseries.core.trees.tree import Patched
from patchseries.errors import SeriesError
from patchseries.outside.threads import in_parallel
from patchseries.outside.type_checker import TypeCheckerFailed, check_types, checker_identity
from patchseries.outside.unpacked import UnpackedTree, lay_out
from patchseries.workspace.lint import edited_files, origins_in
from patchseries.workspace.workspace import Workspace


class Suspect(NamedTuple):
    """A finding in lines that a patch changed, or about a name that a patch changed."""

    path: str
    finding: Finding
    use: Use
    patch: str


class Checker:
    """What the series of one run share: unpacked releases, and results remembered in the cache."""

    def __init__(self, workspace: Workspace) -> None:
        self.access = workspace.access
        self._unpacked: dict[str, UnpackedTree] = {}
        self._corpora: dict[str, Corpus] = {}

    def unpacked(self, stack: Stack) -> list[UnpackedTree]:
        def unpack(name: str) -> UnpackedTree:
            key = " ".join(stack.pins[name].content)
            with self.access.one_at_a_time(f"unpack {key}"):
                if key not in self._unpacked:
                    self._unpacked[key] = UnpackedTree(self.access.cache, stack.trees[name].pristine)
            return self._unpacked[key]

        return in_parallel(unpack, stack.pins)

    def upstream(self, stack: Stack) -> Corpus:
        key = repr([pin.content for pin in stack.pins.values()])
        if key not in self._corpora:
            trees = reversed(self.unpacked(stack))
            self._corpora[key] = Corpus({path: data for tree in trees for path, data in tree.texts.items()})
        return self._corpora[key]

    def note_name(self, *key: object) -> str:
        return f"types-{sha256(json.dumps([__version__, checker_identity(), key]).encode())}"

    def judge(
        self, keys: Mapping[str, object], work: Callable[[str], Any], skipped: str
    ) -> tuple[dict[str, Any], list[str]]:
        """By image, the JSON that `work(image)` gives, computed once for each key. Also a warning for each failure.

        `skipped` says what goes unchecked when the type checker cannot run.
        """
        failures: dict[str, list[str]] = {}

        def judge_alike(images: list[str]) -> dict[str, Any]:
            try:
                name = self.note_name(keys[images[0]])
                if (result := self.access.cache.get_note(name)) is None:
                    self.access.cache.put_note(name, result := work(images[0]))
                return dict.fromkeys(images, result)
            except OSError as error:
                failures.setdefault(str(error), []).extend(images)
            except SeriesError as error:
                if self.access.is_online and not isinstance(error, TypeCheckerFailed):
                    error.hints.append("--quick skips the type checker, and the downloads that it needs")
                    raise
                failures.setdefault("; ".join([error.message, *error.hints]), []).extend(images)
            return {}

        alike: dict[str, list[str]] = {}
        for image, key in keys.items():
            alike.setdefault(json.dumps(key), []).append(image)
        results = {image: x for group in in_parallel(judge_alike, alike.values(), 2) for image, x in group.items()}
        return results, [f"{skipped} in {', '.join(sorted(x))}: {why}" for why, x in sorted(failures.items())]


class TypedStack:
    """A patched series, as the type checker sees it."""

    def __init__(self, checker: Checker, stack: Stack) -> None:
        self._checker, self.stack = checker, stack
        self.changes = {
            path: file and file.data
            for tree in stack.trees.values()
            for path, file in tree.changes.items()
            if path.endswith((".py", ".pyi"))
        }

    @cached_property
    def content(self) -> object:
        """JSON that is equal for two stacks only if their Python files are."""
        changes = {x: digest_of(self.stack.get(x)) for x in sorted(self.changes)}
        return [[pin.content for pin in self.stack.pins.values()], changes]

    @cached_property
    def key(self) -> object:
        """Like `content`, and also equal only if the same patches are to blame."""
        return [self.content, [[patch.name, sha256(repr(patch.diffs).encode())] for patch in self.stack.applied]]

    @cached_property
    def edited(self) -> dict[str, EditedFile]:
        return edited_files(self.stack)

    @cached_property
    def packages(self) -> set[str]:
        """The top-level modules and packages of the pins and the patches."""
        paths = (path for tree in self.stack.trees.values() for path in (*tree.pristine.entries, *tree.changes))
        return {path.partition("/")[0].removesuffix(".py") for path in paths if path.endswith((".py", ".pyi"))}

    @property
    def upstream(self) -> Corpus:
        return self._checker.upstream(self.stack)

    @cached_property
    def withdrawn(self) -> dict[str, str]:
        """Each name that a patch removed or gave a stricter signature, with that patch."""
        names = {}
        for path, file in self.edited.items():
            for name, node in withdrawn_names(file).items():
                span = (vars(node)["lineno"], vars(node)["end_lineno"]) if node else None
                runs = [
                    file.removed_text(x) + file.added_text(x)
                    for x in file.changes
                    if (span and span[0] < x.added.stop and x.added.start <= span[1])
                    or to_bytes(name) in words(file.removed_text(x))
                ]
                names[name] = self.author(path, b"".join(runs[:1]).splitlines())
        gone = (path for path, data in self.changes.items() if data is None)
        return names | {module_name(path).rpartition(".")[2]: self.author(path, []) for path in gone}

    def users_of_withdrawn(self) -> list[str]:
        """The files of upstream that mention a withdrawn name, and that no patch touches."""
        return sorted({x for name in self.withdrawn for x in self.upstream.mentioning(name)} - self.changes.keys())

    def author(self, path: str, lines: Iterable[bytes]) -> str:
        """The last patch that adds or removes one of these lines in the file; failing that, the last to touch it."""
        wanted = {line.strip() for line in lines} - {b""}
        diffs = [(patch.name, diff) for patch in self.stack.applied for diff in patch.diffs if path in diff.paths]
        exact = [
            name
            for name, diff in diffs
            if any(line[:1] != b" " and line[1:].strip() in wanted for hunk in diff.hunks for line in hunk.lines)
        ]
        return exact[-1] if exact else diffs[-1][0]

    def suspects(self, paths: Sequence[str]) -> list[Suspect]:
        """Imports from outside the pins are left out, since those packages are not there to be found."""
        return [x for path, findings in self._findings(paths).items() for x in self._suspects_in(path, findings)]

    def without_inherited(self, suspects: list[Suspect]) -> list[Suspect]:
        """Drop those that upstream's file has as often without the patches, as when we only re-indent a line."""
        origins = origins_in(self.stack)
        doubtful = {x for x in suspects if not self._is_all_new(x)}
        pristine = TypedStack(self._checker, Stack(self.stack.pins, _without_changes(self.stack)))
        paths = {origins.get(x.path, x.path) for x in doubtful}
        inherited = Counter(
            (path, pristine._use(path, finding).reference)
            for path, findings in pristine._findings(sorted(x for x in paths if pristine.stack.get(x))).items()
            for finding in findings
        )
        ours = Counter((x.path, x.use.reference) for x in doubtful)
        return [
            x
            for x in suspects
            if x not in doubtful
            or ours[x.path, x.use.reference] > inherited[origins.get(x.path, x.path), x.use.reference]
        ]

    def _is_all_new(self, suspect: Suspect) -> bool:
        file, finding = self.edited.get(suspect.path), suspect.finding
        return bool(
            file
            and file.added_lines.issuperset(range(finding.line, finding.end_line + 1))
            and not any(to_bytes(suspect.use.reference.name) in file.removed_text(x) for x in file.changes if x.removed)
        )

    def _suspects_in(self, path: str, findings: list[Finding]) -> Iterator[Suspect]:
        file = self.edited.get(path)
        withdrawn = set(map(to_bytes, self.withdrawn))
        data = self._text(path)
        may_use_withdrawn = any(name in data for name in withdrawn)
        for finding in findings:
            use = file and use_at(finding, file.module, file.lines, path)
            if file and use and file.touches(*_blamed_lines(finding, use)):
                own = [n for n in range(finding.line, use.last_line + 1) if n in file.added_lines][:1]
                lines = [file.lines[n - 1] for n in own or range(use.first_line, use.last_line + 1)]
                patch = self.author(path, lines)
            elif may_use_withdrawn and finding.kind != "other":
                use = self._use(path, finding)
                _, name, owner = use.reference
                names = [name, *([] if finding.kind == "attribute" else owner.split("."))]
                if "__init__" in names:  # a call of the base class's constructor
                    names += [x for x in self.withdrawn if b"(%s" % to_bytes(x) in data]
                patch = next((self.withdrawn[x] for x in names if x in self.withdrawn), "")
            else:
                continue
            kind, _, owner = use.reference
            is_foreign = finding.kind == "import" and (kind != "import" or owner.partition(".")[0] not in self.packages)
            if patch and not is_foreign:
                yield Suspect(path, finding, use, patch)

    def _use(self, path: str, finding: Finding) -> Use:
        data = self._text(path)
        return use_at(finding, whole_module(data), data.splitlines(True), path)

    def _text(self, path: str) -> bytes:
        file = self.stack.get(path)
        return file.data if file else b""

    def _findings(self, paths: Sequence[str]) -> dict[str, list[Finding]]:
        if not paths:
            return {}
        cache, name = self._checker.access.cache, self._checker.note_name(self.content)
        known = cache.get_note(name) or {}
        if missing := [path for path in paths if path not in known]:
            trees = self._checker.unpacked(self.stack)
            with cache.scratch() as project:
                lay_out(project / "site", trees, self.changes)
                known |= check_types(project, missing)
            cache.put_note(name, known)
        return {path: [Finding(*row) for row in known[path]] for path in paths}


def _blamed_lines(finding: Finding, use: Use) -> tuple[int, int]:
    """A call can be broken by a change to any of its lines; anything else only by a change to its own."""
    return (use.first_line, use.last_line) if finding.kind in ("call", "keyword") else (finding.line, finding.end_line)


def _without_changes(stack: Stack) -> dict[str, Patched]:
    return {name: Patched(tree.pristine) for name, tree in stack.trees.items()}
