"""Edits made in site-packages come back as a patch."""

import sys

import pytest

from support.project import CORE, DEMO, replacing, snapshot, write

NOT_SOURCE = ("dist-info", "__pycache__", ".orig", ".bin")


def change(site, old, new, path="demo/core.py"):
    assert old in (site / path).read_text()
    write(site / path, (site / path).read_text().replace(old, new))


def patched_afresh(project, image="img"):
    site = project.install("demo-1.0-py3-none-any.whl", name=f"fresh-{image}")
    project.run(f"apply {image} --site", site)
    return snapshot(site, without=NOT_SOURCE)


@pytest.fixture
def site(demo):
    site = demo.install()
    demo.run("apply --site", site)
    return site


def test_changed_new_and_deleted_files_come_back(demo, site):
    assert "no edit" in demo.refused("capture --site", site)
    change(site, "x + 20", "x + 21")
    write(site / "demo/__init__.py", "DEBUG = True\n")
    write(site / "demo/probe/dump.py", "X = 1\n")
    (site / "demo/util.py").unlink()
    for litter in ("demo/core.py.orig", "demo/__pycache__/core.pyc", "demo/tensor.bin"):
        write(site / litter, "\0")
    before = snapshot(site)
    assert "tensor.bin" in demo.run("capture --site", site).err
    assert snapshot(site) == before
    assert demo.read("series/img").endswith("demo/live-edits.patch\n")
    assert patched_afresh(demo) == snapshot(site, without=NOT_SOURCE)


def test_a_second_capture_takes_only_what_is_new(demo, site):
    change(site, "x + 5", "x + 50")
    demo.env["PYTHONPATH"] = str(site)
    demo.run("capture --name first --python", sys.executable)
    assert "no edit" in demo.refused("capture --name again --site", site)
    change(site, "x + 8", "x + 80")
    demo.run("capture --name second --site", site)
    assert "+    y = x + 50" not in demo.read("patches/demo/second.patch")
    assert patched_afresh(demo) == snapshot(site, without=NOT_SOURCE)


def test_patches_that_the_install_lacks_are_not_undone(demo):
    site = demo.install()
    demo.run("apply --without one --site", site)
    demo.add("demo/three.patch", replacing("x + 8", "x + 80"))
    change(site, "x + 5", "x + 50")
    assert "other text in demo/core.py" in demo.run("capture --site", site).err
    wanted = CORE.replace("x + 2", "x + 20").replace("x + 5", "x + 50").replace("x + 8", "x + 80")
    assert patched_afresh(demo)["demo/core.py"][0].decode() == wanted


def test_a_series_on_top_is_no_edit(demo, site):
    demo.add("demo/top.patch", replacing("x + 8", "x + 80"), image="top")
    demo.run("apply top --on-top --site", site)
    change(site, "x + 5", "x + 50")
    demo.run("capture --into img --site", site)
    assert patched_afresh(demo)["demo/core.py"][0].decode() == CORE.replace("x + 2", "x + 20").replace(
        "x + 5", "x + 50"
    )


def test_a_file_whose_earlier_text_is_unknown_is_refused(demo, site):
    change(site, "x + 5", "x + 50")
    write(demo.root / "patches/demo/one.patch", replacing("x + 2", "x + 22"))
    assert "demo/core.py" in demo.refused("capture --site", site)


def test_an_unpatched_install_of_another_release(project):
    project.pin()
    site = project.install(
        project.index.publish("demo", "0.9", DEMO | {"demo/core.py": CORE.replace("y * 8", "8 * y")})
    )
    change(site, "x + 2", "x + 20")
    assert "--into" in project.refused("capture --site", site, status=2)
    assert "--from demo==0.9" in project.refused("capture --into img --site", site)
    write(site / "demo-0.9.dist-info/RECORD", "".join(f"{path},,\n" for path in DEMO))
    assert "cannot be told from upstream's" in project.refused("capture --into img --site", site)
    project.run("capture --into img --from demo==0.9 --site", site)
    assert patched_afresh(project)["demo/core.py"][0].decode() == CORE.replace("x + 2", "x + 20")


def test_a_source_file_that_became_a_link_to_its_edited_copy_is_not_left_out(demo, site, tmp_path):
    change(site, "x + 5", "x + 50")
    write(tmp_path / "mine.py", "DEBUG = True\n")
    (site / "demo/__init__.py").unlink()
    (site / "demo/__init__.py").symlink_to(tmp_path / "mine.py")
    assert "demo/__init__.py was changed and is a symlink" in demo.refused("capture --site", site)
