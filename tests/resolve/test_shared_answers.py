"""`--answers FILE`: answers that are committed, merged by git, and used by someone else."""

import shutil

import pytest

from support.project import CORE, DEMO, replacing, tool, unified, write

UPSTREAM = DEMO | {"demo/core.py": CORE.replace("x + 2", "x + 3 - 1"), "demo/util.py": "LIMIT = 5\nNAME = 'util'\n"}
MOVE = "refresh --quick --to demo==2.0"
SHARED = f"{MOVE} --answers answers.jsonl"


@pytest.fixture
def team(project):
    """Each of two images has a patch that clashes with 2.0."""
    project.pin()
    project.add("demo/one.patch", replacing("x + 2", "x + 20"), image="a")
    project.add("demo/two.patch", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"), image="b")
    project.index.publish("demo", "2.0", UPSTREAM)
    return project


def answer(project, image, side="patch", move=SHARED):
    """Settle one image's conflict, and leave the answer as the only change."""
    saved = {path: path.read_bytes() for path in project.root.glob("[ps]*/**/*") if path.is_file()}
    pins = project.read("vendor-pins.toml")
    project.run(move, image, status=3)
    project.run("resolve --take", side)
    project.run("refresh --continue")
    for folder in ("vendor", "patches", "series"):
        shutil.rmtree(project.root / folder)
    for path, data in (saved | {project.root / "vendor-pins.toml": pins}).items():
        write(path, data)


def outcomes(project):
    return [each["outcome"] for each in project.json(SHARED, "--dry-run", status=None)["patches"]]


def merge_branches(project, first, second):
    def git(*words):
        tool("git", *words, cwd=project.root)

    def commit():
        git("add", ".")
        git("commit", "-qm", "work")

    git("init", "-qb", "main")
    commit()
    for branch, work in (("first", first), ("second", second)):
        git("checkout", "-qb", branch, "main")
        work()
        commit()
    git("merge", "--no-edit", "first")


def test_a_missing_file_is_mentioned_once(team):
    done = team.run(SHARED, "--resolver", "exit 1", "--tries", "1", status=3)
    assert done.err.count("there is no answers.jsonl yet") == 1


def test_two_branches_answers_merge_and_serve_everywhere(team):
    merge_branches(team, lambda: answer(team, "a"), lambda: answer(team, "b"))
    assert team.json("outlook --quick")["pins"][0]["newest_clean"] is None
    assert team.json("outlook --quick --answers answers.jsonl")["pins"][0]["newest_clean"] == "2.0"
    team.run(SHARED)
    assert "\n-LIMIT = 5\n+LIMIT = 2\n" in team.read("patches/demo/two.patch")
    write(team.root / "late.diff", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"))
    team.run("import late.diff --into c --from demo==1.0 --quick --answers answers.jsonl")
    assert "\n-LIMIT = 5\n+LIMIT = 2\n" in team.read("patches/demo/late.patch")


def test_branches_that_disagree_are_asked_again(team):
    merge_branches(team, lambda: answer(team, "b"), lambda: answer(team, "b", "both"))
    assert "different answers to one conflict of two.patch" in team.run(SHARED, "b", "--dry-run", status=3).err
    answer(team, "b")
    assert outcomes(team) == ["conflict", "merged"]


def test_a_merge_does_not_bring_back_a_forgotten_answer(team):
    answer(team, "b")
    merge_branches(
        team, lambda: team.run("resolve --redo two.patch --answers answers.jsonl"), lambda: answer(team, "a")
    )
    assert "LIMIT = 2" in team.read("answers.jsonl")
    assert outcomes(team) == ["merged", "conflict"]


def test_a_file_as_people_save_it_is_read_or_refused_by_line(team):
    answer(team, "a")
    answer(team, "b")
    header, one, two = team.read("answers.jsonl").splitlines()
    marked = ["\ufeff" + header, "<<<<<<< HEAD", one + " ", "||||||| base", "", "=======", two, ">>>>>>> theirs"]
    write(team.root / "answers.jsonl", "\r\n".join(marked).encode())
    assert outcomes(team) == ["merged", "merged"]
    for bad in (
        two[:-9],
        two.replace("LIMIT = 2", "LIMIT = 3"),
        '{"format": 3}',
        "[]",
        two.replace('["two.patch"]', "[]"),
    ):
        write(team.root / "answers.jsonl", f"{header}\n{one}\n{bad}\n")
        assert "answers.jsonl, line 3: " in team.refused(SHARED)
    assert "line 1" in team.refused(MOVE, "--answers", "vendor-pins.toml")
    for place in ("series/answers", "nowhere/answers.jsonl", "."):
        team.refused(MOVE, "--answers", place, status=2)


def test_a_file_that_is_named_midway_gets_the_earlier_answers(team):
    team.run(MOVE, status=3)
    team.run("resolve --take patch")
    team.run("refresh --continue", status=3)
    team.run("resolve --take patch")
    team.run("refresh --continue --answers", "../../our [1] answers", cwd=team.root / "vendor/b")
    assert all(text in team.read("our [1] answers") for text in ("x + 20", "LIMIT = 2"))
    tool("git", "init", "-q", cwd=team.root)
    assert tool("git", "check-attr", "merge", "our [1] answers", cwd=team.root).endswith("merge: union\n")


def test_an_accept_holds_for_one_release_and_one_revision_of_the_patch(project):
    old = "import os\n\n\n" + CORE
    project.pin(DEMO | {"demo/core.py": old})
    project.add("demo/one.patch", unified("demo/core.py", old, old.replace("x + 7", "x + os.X_OK")), sync=False)
    project.add("demo/two.patch", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"))
    for version in ("2.0", "3.0"):
        project.index.publish("demo", version, UPSTREAM | {"demo/core.py": CORE})
    project.run(SHARED, status=3)
    project.run("resolve --take patch", status=None)
    project.run("refresh --continue --accept", status=3)
    project.run("refresh --abort")
    assert outcomes(project)[0] != "conflict"
    assert project.json(SHARED.replace("2.0", "3.0"), "--dry-run", status=3)["patches"][0]["outcome"] == "conflict"
    write(project.root / "patches/demo/one.patch", project.read("patches/demo/one.patch").replace("X_OK", "R_OK"))
    assert outcomes(project)[0] == "conflict"


@pytest.mark.parametrize("file", ["answers.jsonl", "../answers.jsonl"])
def test_a_resolvers_answers_are_shared_and_it_cannot_write_its_own(team, file):
    take = "sed -i -e '/^<<<<<<</,/^=======/d' -e '/^>>>>>>>/d' demo/*.py"
    team.run(MOVE, "--answers", file, status=3)
    before = team.read(file)
    said = team.run("refresh --continue --tries 1 --resolver", f"{take}; echo >> ../../{file}", status=3)
    assert ("changed files outside" in said.err, team.read(file)) == (True, before)
    team.run("refresh --continue --resolver", take)
    assert all(text in team.read(file) for text in ("x + 20", "LIMIT = 2"))
