"""Ask the type checker about a patched series, and keep only what the patches have to answer for."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from patchseries.analysis.lint import edited_files, origins_in
from patchseries.analysis.type_checker import Meanwhile, TypeCheckerFailed, check_types, checker_identity
from patchseries.analysis.unpacked import UnpackedTree, lay_out
from patchseries.disk.result_cache import recall, remember, remembered
from patchseries.disk.threads import in_parallel
from patchseries.errors import SeriesError
from patchseries.languages.python.corpus import Corpus
from patchseries.languages.python.definitions import Definitions
from patchseries.languages.python.edited import EditedFile, mentioning, parse_outline, words
from patchseries.languages.python.interface import withdrawn_names
from patchseries.languages.python.names import imports, module_name
from patchseries.languages.python.outline import typed_outline
from patchseries.languages.python.references import Diagnostic, Reference, Suspect, suspect_at
from patchseries.model.finding import Finding
from patchseries.model.patch.values import digest_of, sha256, to_bytes
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched
from patchseries.repo.workspace import Workspace

_GO_WITHOUT = "--quick skips the type checker, and the downloads that it needs"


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

    def judge(self, keys: Mapping[str, object], work: Callable[[str], list[Finding]]) -> list[Finding]:
        """What `work(image)` finds in each image, computed once for each key.

        Refuses if that cannot be done, since a pass would be taken for a clean result.
        """

        def judge_alike(images: list[str]) -> dict[str, list[Finding]]:
            try:
                inputs = [checker_identity(), keys[images[0]]]
                return dict.fromkeys(images, remembered(self.access.cache, inputs, lambda: work(images[0])))
            except OSError as error:
                raise TypeCheckerFailed(
                    f"the type checker cannot work in the cache: {error}",
                    hint=f"point SERIES_CACHE_DIR at a folder that you can write to; or {_GO_WITHOUT}",
                ) from None
            except SeriesError as error:
                error.hints.append(_GO_WITHOUT)
                raise

        alike: dict[str, list[str]] = {}
        for image, key in keys.items():
            alike.setdefault(json.dumps(key), []).append(image)
        found = {image: x for group in in_parallel(judge_alike, alike.values(), 2) for image, x in group.items()}
        return [finding.at(image=image) for image in keys for finding in found[image]]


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
    def definitions(self) -> Definitions:
        return Definitions(self.upstream, self.changes)

    @cached_property
    def without_patches(self) -> TypedStack:
        trees = {name: Patched(tree.pristine) for name, tree in self.stack.trees.items()}
        return TypedStack(self._checker, Stack(self.stack.pins, trees))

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

    def blamed(self, suspect: Suspect) -> Suspect:
        """A suspect on our lines, with the patch that wrote them."""
        file = self.edited[suspect.path]
        own = [n for n in range(suspect.lines.start, suspect.span.stop) if n in file.added_lines][:1]
        return suspect._replace(patch=self.author(suspect.path, [file.lines[n - 1] for n in own or suspect.span]))

    def is_on_our_lines(self, suspect: Suspect) -> bool:
        """A call can be broken by a change to any of its lines; anything else only by a change to its own."""
        file, is_call = self.edited.get(suspect.path), suspect.reference.kind in ("call", "keyword")
        return bool(file and file.touches(suspect.span if is_call else suspect.lines))

    def pyflakes_sees_names(self, path: str) -> bool:
        """Whether pyflakes reports this file's undefined names. It cannot past newer syntax, or an `import *`."""
        file = self.edited.get(path)
        return not file or bool(file.module and all(found.name != "*" for found in imports(file.module, path)))

    def suspects(self, users: Sequence[str], meanwhile: Meanwhile = None) -> list[Suspect]:
        """The findings on our lines, and those about withdrawn names in the patched files and in the files `users`.

        Imports from outside the pins are left out, since those packages are not there to be found.
        """
        names = sorted(map(to_bytes, self.withdrawn))
        wanted = [*names, b"super().__init__("] if names else []  # such a call does not name the class
        texts = {path: file.for_type_checker(wanted) for path, file in self.edited.items()}
        found: list[Suspect] = []
        for path, findings in self._findings(texts | self._shortened(users, wanted), meanwhile).items():
            ours = dict(self._on_our_lines(path, findings))
            others = self._about(path, [x for x in findings if x not in ours], wanted)
            found += [*ours.values(), *(x._replace(patch=patch) for x in others if (patch := self._withdrawer(x)))]
        return [x for x in found if x.reference.kind != "import" or x.reference.owner.split(".")[0] in self.packages]

    def failures(self, paths: Iterable[str], references: Iterable[Reference]) -> list[Suspect]:
        """Where these files have findings in the functions that mention one of the references."""
        names = sorted({to_bytes(reference.word) for reference in references})
        findings = self._findings(self._shortened(sorted(filter(self.stack.get, paths)), names))
        return [x for path in findings for x in self._about(path, findings[path], names)]

    def without_inherited(self, suspects: list[Suspect]) -> list[Suspect]:
        """Drop those that upstream's file has without the patches, as when we only re-indent a line."""
        origins = origins_in(self.stack)
        doubtful = Counter((x.path, x.reference) for x in suspects if not self._is_all_new(x))
        failures = self.without_patches.failures(
            {origins.get(path, path) for path, _ in doubtful}, (reference for _, reference in doubtful)
        )
        inherited = Counter((x.path, x.reference) for x in failures)

        def is_inherited(path: str, reference: Reference) -> bool:
            count = inherited[origins.get(path, path), reference]
            # An attribute that upstream itself reads in the same words is there, though the checker cannot see it.
            return count >= (1 if reference.kind == "attribute" else doubtful[path, reference])

        return [x for x in suspects if self._is_all_new(x) or not is_inherited(x.path, x.reference)]

    def _is_all_new(self, suspect: Suspect) -> bool:
        """Whether upstream's file cannot have the same finding, so that it need not be checked."""
        file, reference = self.edited.get(suspect.path), suspect.reference
        if not file or not file.added_lines.issuperset(suspect.lines):
            return False
        if reference.kind == "attribute":
            return to_bytes(f"{reference.owner}.{reference.name}") not in file.upstream
        return not any(to_bytes(reference.word) in file.removed_text(x) for x in file.changes)

    def _on_our_lines(self, path: str, findings: list[Diagnostic]) -> Iterator[tuple[Diagnostic, Suspect]]:
        file = self.edited.get(path)
        for finding in findings:
            # This first test spares a look at the syntax around most of upstream's own findings.
            if file and (finding.is_about_call or file.touches(range(finding.line, finding.end_line + 1))):
                suspect = suspect_at(finding, file.module, file.lines, path)
                if self.is_on_our_lines(suspect):
                    yield finding, self.blamed(suspect)

    def _about(self, path: str, findings: list[Diagnostic], names: Sequence[bytes]) -> list[Suspect]:
        """The findings that may be about one of these names."""
        data = self._text(path)
        names, lines = [name for name in names if name in data], data.splitlines(True)
        likely = [
            x
            for x in findings
            if any(
                x.is_about_call or x.kind == "import" or name in b"".join(lines[x.line - 1 : x.end_line])
                for name in names
            )
        ]
        module = parse_outline(data, mentioning(data, names)) if likely else None
        return [suspect_at(finding, module, lines, path) for finding in likely]

    def _withdrawer(self, suspect: Suspect) -> str | None:
        """The patch that withdrew what a suspect names."""
        path, reference = suspect.path, suspect.reference
        if reference.kind in ("other", "name"):
            return None
        names = [reference.name, *([] if reference.kind == "attribute" else reference.owner.split("."))]
        if "__init__" in names:  # a call of the base class's constructor
            names += [name for name in self.withdrawn if b"(%s" % to_bytes(name) in self._text(path)]
        return next((self.withdrawn[name] for name in names if name in self.withdrawn), None)

    def _text(self, path: str) -> bytes:
        file = self.stack.get(path)
        return file.data if file else b""

    def _shortened(self, paths: Sequence[str], names: Sequence[bytes]) -> dict[str, bytes]:
        texts = {path: self._text(path) for path in paths}
        return {path: typed_outline(data, mentioning(data, names)) for path, data in texts.items()}

    def _findings(self, texts: Mapping[str, bytes], meanwhile: Meanwhile = None) -> dict[str, list[Diagnostic]]:
        """What the type checker finds in these shortened forms of the stack's files."""
        if not texts:
            return {}
        cache, inputs = self._checker.access.cache, ["diagnostics", checker_identity(), self.content]
        keys = {path: f"{path} {sha256(data)}" for path, data in texts.items()}
        known: dict[str, list[Diagnostic]] = recall(cache, inputs) or {}
        if missing := {path: data for path, data in texts.items() if keys[path] not in known}:
            trees = self._checker.unpacked(self.stack)
            with cache.scratch() as project:
                lay_out(project / "site", trees, self.changes | missing)
                known |= {keys[path]: found for path, found in check_types(project, list(missing), meanwhile).items()}
            remember(cache, inputs, known)
        return {path: known[keys[path]] for path in texts}
