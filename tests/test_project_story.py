"""A whole project's life, with no file edited by hand but upstream's source."""

import json
import sys

from support.project import CORE, DEMO, replacing, snapshot, tool, write

STABLE, EDGE = ("chat", "code", "vision"), ("batch", "embed")
IMAGES = sorted(STABLE + EDGE)


def release(number):
    """Each release shifts the patched lines a little further down."""
    more = {"demo/io.py": "MODE = 'r'\n", "demo/view.py": "WIDTH = 80\n"}
    return DEMO | more | {"demo/core.py": "# licence\n" * number + CORE}


def into(images):
    return " ".join(f"--into {image}" for image in images)


def test_five_images_from_two_versions_to_one_pin(project):
    def git(*words):
        return tool("git", *words, cwd=project.root)

    def commit():
        git("add", "-A")
        git("commit", "-qm", "a step")

    def write_patch(image, name, *edit):
        project.run(f"new -s {image} {name} -m 'Some reason'")
        project.edit(*edit, image=image)
        project.run(f"refresh {image}")

    wheels = [project.index.publish("demo", f"{number}.0", release(number)) for number in (1, 2, 3)]
    pulls = project.root.parent / "pulls"
    git("init", "-qb", "main")

    # Five images on two versions share three patches: one written here, and two pull requests.
    project.run("pin add demo==1.0")
    project.run("pin add demo==2.0 --as edge")
    write_patch("chat", "demo/own", "x + 1", "x + 10")
    project.run(f"import patches/demo/own.patch --pin demo {into(STABLE[1:])}")
    project.run(f"import patches/demo/own.patch --pin edge {into(EDGE)}")
    write(pulls / "fast.diff", replacing("x + 4", "x + 40"))
    write(pulls / "limit.diff", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"))
    project.run(f"import ../pulls/fast.diff ../pulls/limit.diff {into(IMAGES)}")
    assert [project.read(f"series/{image}") for image in ("code", "embed")] == [
        f"{pin}/own.patch\n{pin}/fast.patch\n{pin}/limit.patch\n" for pin in ("demo", "edge")
    ]

    # A pull request gets a new revision.
    write(pulls / "fast.diff", replacing("x + 4", "x + 41"))
    assert "`--replace edge/fast.patch`" in project.run("import --replace demo/fast").err
    assert project.run("import --replace edge/fast").err == ""
    commit()

    # The images move in two groups, each from both versions, and end on one pin with one copy of each patch.
    project.run("refresh chat batch --to demo==3.0 --quick")
    project.run("refresh code vision embed --to demo==3.0 --quick")
    project.run("pin rename demo-chat demo")
    assert [(pin["pin"], pin["version"], pin["images"]) for pin in project.json("pin list")["pins"]] == [
        ("demo", "3.0", IMAGES)
    ]
    assert list(snapshot(project.root / "patches")) == ["demo/fast.patch", "demo/limit.patch", "demo/own.patch"]
    review = project.json("review")
    assert (review["series"], [patch["changes"] for patch in review["patches"]]) == ([], [["renamed"]] * 3)
    commit()

    # One image is built, and one of its patches turns out to be bad.
    project.run("export --all --format pyz -o ../dist")
    site = project.install(wheels[-1])
    tool(sys.executable, project.root.parent / "dist/embed.pyz", "--site", site)
    built = snapshot(site)
    probe = f"import sys; sys.path.insert(0, {str(site)!r}); import demo.core; exit(demo.core.step_4(0) != 16)"
    found = project.run("bisect embed --json --site", site, "--", sys.executable, "-B", "-c", probe)
    assert json.loads(found.out)["first_bad"] == "demo/fast.patch"
    assert snapshot(site) == built

    # An edit made in the running container comes back, and the bad patch goes.
    write(site / "demo/__init__.py", "DEBUG = True\n")
    project.run("capture --name debug --site", site)
    project.run("delete --everywhere fast")
    commit()

    # Two branches add unrelated patches on the one pin, and git merges them.
    git("switch", "-qc", "left")
    write_patch("code", "mode", "'r'", "'rb'", "demo/io.py")
    commit()
    git("switch", "-qc", "right", "main")
    write_patch("vision", "width", "80", "120", "demo/view.py")
    commit()
    git("merge", "-q", "--no-edit", "left")
    project.run("check --quick")

    common = release(3) | {"demo/core.py": release(3)["demo/core.py"].replace("x + 1", "x + 10")}
    common["demo/util.py"] = "LIMIT = 2\nNAME = 'util'\n"
    for image, own in {
        "embed": {"demo/__init__.py": "DEBUG = True\n"},
        "code": {"demo/io.py": "MODE = 'rb'\n"},
        "vision": {"demo/view.py": "WIDTH = 120\n"},
        "chat": {},
    }.items():
        project.run(f"apply {image}")
        assert {path: project.vendored(path, image) for path in common} == common | own


def test_only_a_patch_with_the_same_effect_is_shared_by_import(demo):
    write(demo.root / "one.diff", replacing("x + 2", "x + 21"))
    assert "exists already" in demo.refused("import one.diff --into other")
    write(demo.root / "series/parking", "# demo/one.patch\n")
    assert "exists already" in demo.refused("import patches/demo/one.patch --into parking")


def test_parking_a_patch_needs_no_other_step(demo):
    write(demo.root / "series/img", "demo/one.patch\n# demo/two.patch\n")
    demo.run("check --quick")
