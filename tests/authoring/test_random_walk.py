"""Seeded walks of edits, series commands and git activity, over twin functions and a shared patch.

Each edit is a line that names itself and its function. Three things must hold throughout: no command loses such a
line, none stands in another function, and GNU patch gives the tree that `apply` gives.
"""

import random
import re
import shutil
from contextlib import suppress

import pytest

from patchseries.apply.apply import apply
from patchseries.authoring.new import new
from patchseries.authoring.position import position
from patchseries.authoring.push_pop import pop, push
from patchseries.authoring.refresh import refresh
from patchseries.authoring.rename import rename
from patchseries.errors import SeriesError
from patchseries.repo.workspace import Workspace
from patchseries.setup.pin import sync_pins
from support.project import snapshot, tool

BODY = "".join(f"    {name} = 0\n" for name in "abcdefghi")
FILES = {f"demo/{name}.py": "".join(f"def {name}_{n}():\n{BODY}\n\n" for n in range(3)) for name in ("x", "y")}
IMAGES = ("one", "two")
MARK = re.compile(r"mark_\d+_in_(\w+)")


def marks_in(folder):
    return {
        found[0] for data, _ in snapshot(folder, without=(".rej",)).values() for found in MARK.finditer(data.decode())
    }


class Walk:
    def __init__(self, project, seed):
        self.project, self.root, self.random = project, project.root, random.Random(seed)
        self.pristine = project.install(project.pin(FILES))
        self.workspace = Workspace(self.root, index_url=project.index.url, cache_dir=self.root.parent / "cache")
        self.unsaved = {image: set() for image in IMAGES}
        self.tops = {}
        """The patch that was on top when the tool last wrote each folder."""
        self.number = self.saved = self.compared = 0
        self.git("init", "-qb", "main")
        self.start("one")
        self.edit("one")
        self.save("one")
        shutil.copy(self.root / "series/one", self.root / "series/two")
        self.apply("two")
        self.commit()
        self.git("branch", "side")

    def git(self, *arguments):
        return tool("git", *arguments, cwd=self.root)

    def name(self):
        self.number += 1
        return self.number

    def command(self, image, function, *arguments, **options):
        """Gives the result, or None for a refusal, which must change nothing."""
        before, stored = snapshot(self.root, without=(".git/",)), marks_in(self.root / "patches")
        try:
            result = function(self.workspace, *arguments, image=image, **options)
        except SeriesError:
            assert snapshot(self.root, without=(".git/",)) == before
            return None
        assert stored <= marks_in(self.root / "patches")
        assert self.unsaved[image] <= marks_in(self.root / "vendor" / image)
        return result

    def moved_top(self, image, result):
        if result:
            self.tops[image] = position(self.workspace, image).top
        return result

    def edit(self, image):
        path = self.root / "vendor" / image / self.random.choice(list(FILES))
        lines = path.read_text().splitlines(True)
        at = self.random.choice([index for index, line in enumerate(lines) if re.match(r"    . = 0", line)])
        function = next(line[4:-4] for line in reversed(lines[:at]) if line.startswith("def "))
        mark = f"mark_{self.name()}_in_{function}"
        lines[at : at + self.random.randrange(2)] = [f"    {mark} = 1\n"]
        path.write_text("".join(lines))
        self.unsaved[image].add(mark)

    def save(self, image, patch=None):
        if done := self.command(image, refresh, patch=patch):
            assert done.patch == (patch or self.tops[image])
            assert all(f"+    {mark} " in self.project.read(f"patches/{done.patch}") for mark in self.unsaved[image])
            self.saved += len(self.unsaved[image])
            self.unsaved[image].clear()
            self.moved_top(image, done)

    def edit_and_save(self, image):
        self.edit(image)
        self.save(image)

    def save_lower(self, image):
        if applied := position(self.workspace, image).applied:
            self.edit(image)
            self.save(image, self.random.choice(applied))

    def start(self, image):
        self.moved_top(image, self.command(image, new, f"demo/p{self.name()}"))

    def push(self, image):
        self.moved_top(image, self.command(image, push))

    def pop(self, image):
        self.moved_top(image, self.command(image, pop))

    def rename(self, image):
        if done := self.command(image, rename, f"r{self.name()}"):
            listing = [each for each in IMAGES if done.new in self.project.read(f"series/{each}")]
            self.tops |= {each: done.new for each in listing if self.tops[each] == done.old}

    def apply(self, image, **options):
        if not self.moved_top(image, self.command(image, apply, **options)):
            return
        peer = self.root.parent / "peer"
        shutil.rmtree(peer, ignore_errors=True)
        shutil.copytree(self.pristine, peer)
        for name in self.project.read(f"series/{image}").split():
            if diff := (self.root / "patches" / name).read_bytes():
                tool("patch", "-p1", "-F0", "--batch", "--no-backup-if-mismatch", cwd=peer, stdin=diff)
        assert snapshot(peer) == snapshot(self.root / "vendor" / image)
        self.compared += 1
        for path in FILES:
            for function in self.project.vendored(path, image).split("def ")[1:]:
                assert {found[1] for found in MARK.finditer(function)} <= {function.partition("(")[0]}

    def discard(self, image):
        unsaved, self.unsaved[image] = self.unsaved[image], set()
        self.apply(image, force=True)
        self.unsaved[image] = unsaved & marks_in(self.root / "vendor" / image)

    def commit(self, _=None):
        self.git("add", "-A")
        self.git("commit", "-qm", "step", "--allow-empty")

    def other_branch(self):
        self.commit()
        return "side" if self.git("branch", "--show-current") == "main\n" else "main"

    def switch(self, _):
        self.git("checkout", "-q", self.other_branch())

    def merge(self, _):
        tool("sh", "-c", f"git merge -qm merge {self.other_branch()} || true", cwd=self.root)
        with suppress(SeriesError):
            if self.git("diff", "--name-only", "--diff-filter=U") in ("", "vendor-pins.toml\n"):
                sync_pins(self.workspace)
                return self.commit()
        return self.git("reset", "-q", "--hard")

    def stash(self, image):
        self.git("stash", "-qu")
        self.save(image)

    def step(self):
        weights = {
            **{self.edit: 2, self.save: 2, self.edit_and_save: 6, self.save_lower: 3, self.start: 4, self.rename: 1},
            **{self.push: 1, self.pop: 1, self.apply: 4, self.discard: 3},
            **{self.commit: 2, self.switch: 2, self.merge: 2, self.stash: 1},
        }
        self.random.choices(list(weights), list(weights.values()))[0](self.random.choice(IMAGES))


@pytest.mark.parametrize("seed", range(3))
def test_no_edit_is_lost_or_misplaced(project, seed):
    walk = Walk(project, seed)
    for _ in range(80):
        walk.step()
    assert walk.saved > 3
    assert walk.compared > 3
