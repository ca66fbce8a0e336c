"""One pyz holds several images, takes the one that fits the install, and never guesses."""

import json
import subprocess
import sys

import pytest

from support.project import DEMO, replacing, snapshot, write

NEWER = DEMO | {"demo/util.py": "LIMIT = 1\nNAME = 'newer'\n"}


def run_pyz(project, site, *arguments):
    command = [sys.executable, "-I", "-S", project.root.parent / "fixes.pyz", "--site", site, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def refused(project, site, *arguments):
    before = snapshot(site)
    done = run_pyz(project, site, *arguments)
    assert (done.returncode, snapshot(site)) == (1, before), done.stderr
    return done.stderr


def add_newer(demo, version):
    """The image `next`, on another release or build. Gives an install for `img`, and one for it."""
    old = demo.install(name="old")
    new = demo.install(demo.index.publish("demo", version, NEWER), name="new")
    demo.run(f"pin add demo=={version} --as newer")
    demo.add("newer/limit.patch", replacing("LIMIT = 1", "LIMIT = 3", "demo/util.py", NEWER["demo/util.py"]), "next")
    return old, new


@pytest.mark.parametrize("version", ["2.0", "1.0+other"])
def test_each_install_gets_its_image(demo, version):
    old, new = add_newer(demo, version)
    done = demo.run("export next img --format pyz -o ../fixes.pyz --json")
    assert ([x["image"] for x in json.loads(done.out)["exports"]], done.err) == (["img", "next"], "")
    for site, image, limit in ((old, "img", "LIMIT = 2"), (new, "next", "LIMIT = 3")):
        pristine = snapshot(site)
        assert run_pyz(demo, site).stdout.startswith(f"{image}: applied")
        assert run_pyz(demo, site).stdout.startswith(f"{image}: already applied")
        assert limit in (site / "demo/util.py").read_text()
        assert run_pyz(demo, site, "revert").returncode == 0
        assert snapshot(site) == pristine


def test_no_match_is_refused_even_with_drift_allowed(demo):
    add_newer(demo, "2.0")
    demo.run("export img next --format pyz -o ../fixes.pyz")
    site = demo.install(demo.index.publish("demo", "3.0", DEMO))
    error = refused(demo, site, "--allow-drift")
    assert "img: demo 3.0 is installed, the pin is 1.0\n  next: demo 3.0 is installed, the pin is 2.0" in error
    assert "did you mean next?" in refused(demo, site, "--image", "nxt")
    assert run_pyz(demo, site, "--image", "img", "--allow-drift").returncode == 0
    assert json.loads(run_pyz(demo, site, "status", "--json").stdout)["state"] == "applied"
    write(site / "demo/util.py", "LIMIT = 9\nNAME = 'util'\n")
    assert "-LIMIT = 2\n+LIMIT = 9\n" in run_pyz(demo, site, "diff").stdout


def test_several_matches_are_refused(demo):
    site = demo.install()
    demo.add("demo/one.patch", demo.read("patches/demo/one.patch"), "small")
    assert "small will need --image, since img" in demo.run("export img small --format pyz -o ../fixes.pyz").err
    assert (demo.root.parent / "fixes.pyz").read_bytes().count(b"x + 20") == 1
    assert "img: demo 1.0\n  small: demo 1.0\n" in refused(demo, site)
    write(site / "demo/util.py", "LIMIT = 9\n")  # only `img` touches it, which does not make `small` the one
    assert "2 images of this pyz match" in refused(demo, site, "--allow-drift")
    assert run_pyz(demo, site, "small").stdout.startswith("small: applied")
    assert "2 images of this pyz match" in refused(demo, site, "run", "--on-top", "--", "true")
    assert run_pyz(demo, site, "revert").stdout.startswith("small: reverted")


def test_what_several_images_cannot_have(demo):
    demo.add("demo/empty.patch", "Subject: Later\n", "begun")
    assert "only a pyz file" in demo.refused("export img begun --format diff -o ../out", status=2)
    assert "--until is only for" in demo.refused("export img begun --format pyz --until one -o ../out", status=2)
    assert "error: begun: " in demo.refused("export img begun --format pyz -o ../out")
