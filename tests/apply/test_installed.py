"""Patching installed packages."""

import json
import os
import py_compile
import shutil
import sys
from contextlib import nullcontext

import pytest

from patchseries.errors import SeriesError
from patchseries.install.locate import Site
from support.project import CORE, DEMO, replacing, snapshot, tool, write

PATCHED = CORE.replace("x + 2", "x + 20")
NEW_FILE = "--- /dev/null\n+++ b/demo/extra/new.py\n@@ -0,0 +1 @@\n+X = 1\n"


def state(project, site):
    return json.loads(project.run("status img --json --site", site, status=None).out)["state"]


@pytest.fixture
def venv(tmp_path):
    tool(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    return tmp_path / "venv/bin/python", next((tmp_path / "venv/lib").glob("*/site-packages"))


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_real_installers_stay_clean(demo, index, venv, tmp_path, installer):
    python, site = venv
    [(filename, data)] = index.files.items()
    write(tmp_path / filename, data)

    def run(verb, *arguments):
        if installer == "pip":
            tool(sys.executable, "-m", "pip", "--python", python, verb, *arguments, *["-y"] * (verb == "uninstall"))
        else:
            tool(sys.executable, "-m", "uv", "pip", verb, "-p", python, "--cache-dir", tmp_path / "uv", *arguments)

    run("install", "--no-index", tmp_path / filename)
    demo.add("demo/new.patch", NEW_FILE)
    pristine, linked = snapshot(site, without=(".pyc",)), snapshot(tmp_path / "uv")
    demo.run("apply --installed --python", python)
    assert tool(python, "-c", "import demo.extra.new, demo.core as c; print(c.step_2(0))") == "40\n"
    assert snapshot(tmp_path / "uv") == linked
    demo.run("revert --python", python)
    assert snapshot(site, without=(".pyc",)) == pristine
    assert not (site / "demo/extra").exists()
    demo.run("apply --python", python)
    run("uninstall", "demo")
    assert not list(site.glob("demo*"))


def test_apply_needs_no_network_cache_or_git_and_repeats(demo, index):
    site = demo.install()
    demo.clear_cache()
    index.requests.clear()
    demo.env["PATH"] = ""
    assert state(demo, site) == "pristine"
    demo.run("apply --site", site)
    times = {path: path.stat().st_mtime_ns for path in site.rglob("*")}
    assert "nothing to do" in demo.run("apply --site", site).out
    assert times == {path: path.stat().st_mtime_ns for path in site.rglob("*")}
    assert not index.requests
    assert not os.path.exists(demo.env["SERIES_CACHE_DIR"])
    assert demo.json("status --site", site)["fingerprint"] == demo.json("apply")["fingerprint"]


def test_modes_times_links_and_bytecode(demo, tmp_path):
    site = demo.install()
    core = site / "demo/core.py"
    core.chmod(0o640)
    os.utime(core, (1, 1))
    os.link(core, tmp_path / "other name")
    compiled = py_compile.compile(core)
    demo.run("apply --site", site)
    assert (core.read_text(), core.stat().st_mode & 0o777) == (PATCHED, 0o640)
    assert core.stat().st_mtime > 1
    assert (tmp_path / "other name").read_text() == CORE
    assert not os.path.exists(compiled)


def test_drift_is_refused_unless_allowed_and_then_hunks_must_be_unique(demo):
    site = demo.install()
    write(site / "demo/core.py", CORE + CORE)
    assert state(demo, site) == "drifted"
    assert "several places" in demo.refused("apply --allow-drift --site", site)
    write(site / "demo/core.py", CORE + "#")
    assert "--allow-drift" in demo.refused("apply --site", site)
    assert "DRIFT: demo/core.py" in demo.run("apply --allow-drift --site", site).err
    assert state(demo, site) == "applied"
    demo.run("revert --site", site)
    assert (site / "demo/core.py").read_text() == CORE + "#"


def test_other_versions(demo, index):
    assert demo.run("apply --site", demo.install(index.publish("demo", "1.0+cu130", DEMO), name="a")).err == ""
    later = demo.install(index.publish("demo", "1.1", DEMO), name="b")
    assert "1.1 is installed" in demo.refused("apply --site", later)
    assert "DRIFT: demo 1.1" in demo.run("apply --allow-drift --site", later).err
    assert state(demo, later) == "applied"
    changed = index.publish("demo", "2.0", DEMO | {"demo/core.py": CORE.replace("x + 2", "x - 2")})
    assert "run `series refresh --to demo==2.0`" in demo.refused("apply --site", demo.install(changed, name="c"))


def test_a_newer_revision_replaces_an_older_one_even_in_a_dropped_package(demo):
    demo.pin({"other/a.py": "A = 1\n"}, "other")
    demo.add("other/p.patch", replacing("1", "2", "other/a.py", "A = 1\n"))
    site, fresh = demo.install(), demo.install(name="fresh")
    demo.run("apply --site", site)
    write(demo.root / "series/img", "demo/one.patch\n")
    write(demo.root / "patches/demo/one.patch", replacing("x + 3", "x + 30"))
    assert state(demo, site) == "outdated"
    for target in (site, fresh):
        demo.run("apply --site", target)
    assert snapshot(site) == snapshot(fresh)


def test_another_series_needs_replace(demo):
    site = demo.install()
    demo.add("demo/else.patch", replacing("x + 3", "x + 30"), image="second")
    demo.run("apply img --site", site)
    assert "--replace" in demo.refused("apply second --site", site)
    assert "another series, img" in demo.refused("revert second --site", site)
    demo.run("apply second --replace --site", site)
    assert (site / "demo/core.py").read_text() == CORE.replace("x + 3", "x + 30")
    assert (site / "demo/util.py").read_text() == DEMO["demo/util.py"]


def test_edits_after_apply_are_not_overwritten(demo):
    site = demo.install()
    demo.run("apply --site", site)
    write(site / "demo/core.py", CORE)
    assert state(demo, site) == "partial"
    write(site / "demo/core.py", "mine\n")
    assert state(demo, site) == "drifted"
    for command in ("apply", "revert"):
        assert "--force" in demo.refused(f"{command} --site", site)
    demo.run("apply --force --site", site)
    assert (site / "demo/core.py").read_text() == PATCHED


@pytest.mark.parametrize(
    ("old", "new", "reason"), [('"format": 1', '"format": 3', "upgrade"), ("ZGVm", "AAAA", "damaged")]
)
def test_a_receipt_that_cannot_be_trusted_is_refused(demo, old, new, reason):
    site = demo.install()
    demo.run("apply --site", site)
    receipt = site / "demo-1.0.dist-info/series-receipt.json"
    write(receipt, receipt.read_text().replace(old, new))
    assert reason in demo.refused("revert --site", site)


@pytest.mark.parametrize(
    ("hook", "content"),
    [
        ("__editable__.demo-1.0.pth", "{0}\n"),
        ("__editable___demo_1_0_finder.py", "MAPPING: dict = {{'demo': '{0}/demo'}}\n"),
    ],
)
def test_editable_installs_are_patched_in_their_checkout(demo, venv, tmp_path, hook, content):
    python, site = venv
    checkout = demo.install(name="checkout/python")
    write(checkout / "demo/__init__.py", "raise SystemExit('needs a GPU')\n")
    info = site / "demo-1.0.dist-info"
    shutil.move(checkout / info.name, info)
    write(site / hook, content.format(checkout))
    write(info / "RECORD", f"{hook},,\n")
    write(info / "direct_url.json", json.dumps({"url": checkout.parent.as_uri(), "dir_info": {"editable": True}}))
    demo.run("apply --python", python)
    assert (checkout / "demo/core.py").read_text() == PATCHED
    assert "core.py" not in (info / "RECORD").read_text()
    demo.run("revert --site", site)
    assert (checkout / "demo/core.py").read_text() == CORE


def test_targets_that_would_not_take_effect_are_refused(demo, venv, tmp_path):
    python, site = venv
    assert "demo is not installed" in demo.refused("apply --python", python)
    assert "does not run" in demo.refused("apply --python", tmp_path / "none")
    demo.refused("apply --installed --site", site, status=2)
    demo.install(name=site)
    write(tmp_path / "shadow/demo/__init__.py", "")
    demo.env["PYTHONPATH"] = str(tmp_path / "shadow")
    assert "Python imports demo from" in demo.refused("apply --python", python)
    (site / "demo/core.py").rename(tmp_path / "core.py")
    (site / "demo/core.py").symlink_to(tmp_path / "core.py")
    assert "symlink" in demo.refused("apply --site", site)


@pytest.mark.parametrize(
    ("order", "copy", "wins"),
    [
        ("other ours", "demo.py", True),
        ("other ours", "demo/core.py", False),
        ("ours other", "demo/__init__.py", False),
        ("site other", "demo/__init__.py", True),  # ours is behind an import finder
        ("other", "demo/core.py", True),  # an overlay that was laid beside an editable install
    ],
)
def test_which_other_copies_python_would_import(tmp_path, order, copy, wins):
    for path in ("ours/demo/__init__.py", "ours/demo/core.py", "site/x.py", f"other/{copy}"):
        write(tmp_path / path, "")
    site = Site([str(tmp_path / name) for name in order.split()], "")
    with pytest.raises(SeriesError, match="Python imports demo from") if wins else nullcontext():
        site.require_unshadowed(str(tmp_path / "ours"), ["demo/core.py"])


def test_a_refusal_under_json_is_one_json_document(demo):
    site = demo.install()
    write(site / "demo/core.py", "other\n")
    error = demo.json("apply --site", site, status=1)["error"]
    assert error["hints"] == [hint for problem in error["problems"] for hint in problem["hints"]] != []
    assert demo.json("status nosuchimage", status=1)["error"]["code"] == "unknown-name"
    assert demo.run("apply --site", site, status=1).out == ""


def test_a_receipt_that_outlived_its_package_is_no_install(demo, index):
    """conda removes only the files that it installed itself."""
    site = demo.install()
    installed = [path for path in site.rglob("*") if path.is_file()]
    demo.run("apply --site", site)
    for path in installed:
        path.unlink()
    assert "not installed" in demo.refused("status --site", site)
    demo.install(index.publish("demo", "2.0", DEMO))
    demo.run("apply --allow-drift --site", site)
    assert (site / "demo/core.py").read_text() == PATCHED


def make_editable(site, checkout, info_name):
    """What `pip install -e` leaves in site-packages. It starts the dist-info afresh each time."""
    info = site / info_name
    shutil.rmtree(info, ignore_errors=True)
    shutil.copytree(checkout / info_name, info)
    write(site / "editable.pth", f"{checkout}\n")
    write(info / "RECORD", "editable.pth,,\n")
    write(info / "direct_url.json", json.dumps({"url": checkout.as_uri(), "dir_info": {"editable": True}}))


@pytest.mark.parametrize("left_out", ["", "--without one"])
def test_a_checkout_that_lost_its_receipt_is_recognised(demo, tmp_path, left_out):
    demo.add("demo/new.patch", NEW_FILE, sync=False)
    demo.add("demo/again.patch", replacing("LIMIT = 2", "LIMIT = 3", "demo/util.py", "LIMIT = 2\nNAME = 'util'\n"))
    site, checkout = tmp_path / "site", demo.install(name="checkout")
    pristine = snapshot(checkout)
    make_editable(site, checkout, "demo-1.0.dist-info")
    demo.run(f"apply {left_out} --site", site)
    make_editable(site, checkout, "demo-1.0.dist-info")
    assert state(demo, site) == ("partial" if left_out else "applied")
    demo.run("revert --site", site)
    assert snapshot(checkout) == pristine
    demo.run("apply --site", site)
    make_editable(site, checkout, "demo-1.0.dist-info")
    assert demo.json("apply --site", site)["files"] == []
    assert (site / "demo-1.0.dist-info/series-receipt.json").exists()
    make_editable(site, checkout, "demo-1.0.dist-info")
    write(checkout / "demo/core.py", PATCHED + "# mine\n")
    assert "--force" in demo.refused("revert --site", site)


@pytest.fixture
def editable(demo, tmp_path):
    """A site, and the checkout of its editable install, with the series applied."""
    site, checkout = tmp_path / "site", demo.install(name="checkout")
    make_editable(site, checkout, "demo-1.0.dist-info")
    demo.run("apply --site", site)
    return site, checkout


def test_a_second_editable_install_forgets_neither_an_older_revision_nor_an_upper_series(demo, editable):
    site, checkout = editable
    demo.add("demo/hot.patch", NEW_FILE, image="hotfix")
    demo.run("apply hotfix --on-top --site", site)
    make_editable(site, checkout, "demo-1.0.dist-info")
    write(demo.root / "series/img", "demo/one.patch\n")
    found = demo.json("status img --site", site, status=1)
    assert (found["state"], [each["image"] for each in found["series"]]) == ("outdated", ["img", "hotfix"])
    demo.run("apply img --site", site)
    assert (checkout / "demo/util.py").read_text() == DEMO["demo/util.py"]
    make_editable(site, checkout, "demo-1.0.dist-info")
    for image in ("hotfix", "img"):
        demo.run(f"revert {image} --site", site)
    assert snapshot(checkout) == snapshot(demo.install(name="fresh"))


def test_a_reinstalled_checkout_is_restored_when_the_series_drops_its_package(demo, editable):
    site, checkout = editable
    make_editable(site, checkout, "demo-1.0.dist-info")
    write(demo.root / "series/img", "")
    demo.run("apply --site", site)
    assert (checkout / "demo/core.py").read_text() == CORE


def test_a_checkout_that_moved_to_another_release_never_gets_the_old_files_back(demo, editable):
    site, checkout = editable
    make_editable(site, checkout, "demo-1.0.dist-info")
    write(site / "demo-1.0.dist-info/METADATA", "Version: 2.0\n")
    write(checkout / "demo/core.py", CORE + "NEW = 1\n")
    assert "demo/util.py is as the series left it" in demo.refused("apply --force --allow-drift --site", site)
    write(checkout / "demo/util.py", DEMO["demo/util.py"])
    demo.run("apply --allow-drift --site", site)
    assert (checkout / "demo/core.py").read_text() == PATCHED + "NEW = 1\n"


def test_an_overlay_is_recognised_and_a_release_with_the_same_fix_is_not(demo, index):
    site = demo.install()
    pristine = snapshot(site)
    demo.run("export --format overlay -o ../overlay")
    shutil.copytree(site.parent / "overlay", site, dirs_exist_ok=True)
    fixed = {path: data for path, (data, _) in snapshot(site, without=("-info",)).items()}
    assert state(demo, site) == "applied"
    demo.run("revert --site", site)
    assert snapshot(site) == pristine
    demo.refused("revert --site", demo.install(index.publish("demo", "1.1", fixed), name="later"))


def test_a_folder_that_an_editable_install_links_to_is_patched(project, tmp_path):
    project.pin({"kit/__init__.py": "", "kit/data/include/k.cuh": "int k = 1;\n"}, "kit")
    project.add("kit/p.patch", replacing("1", "2", "kit/data/include/k.cuh", "int k = 1;\n"))
    site, checkout, source = tmp_path / "site", tmp_path / "checkout", project.install(name="checkout/src")
    (source / "kit/data/include").rename(checkout / "include")
    (source / "kit/data/include").symlink_to(checkout / "include")
    make_editable(site, source, "kit-1.0.dist-info")
    assert "leaves the tree" in project.refused("apply --site", site)
    origin = {"url": checkout.as_uri(), "dir_info": {"editable": True}}
    write(site / "kit-1.0.dist-info/direct_url.json", json.dumps(origin))
    project.run("apply --site", site)
    assert (checkout / "include/k.cuh").read_text() == "int k = 2;\n"
    assert (source / "kit/data/include").is_symlink()


def test_new_folders_are_as_open_as_their_parent(demo):
    demo.add("demo/new.patch", NEW_FILE)
    site = demo.install()
    (site / "demo").chmod(0o755)
    tool("sh", "-c", 'umask 077; "$0" -m patchseries apply --site "$1"', sys.executable, site, cwd=demo.root)
    assert [(site / "demo" / name).stat().st_mode & 0o777 for name in ("extra", "extra/new.py")] == [0o755, 0o644]


def test_a_series_that_gained_the_live_edits_applies_over_them(demo):
    site, fresh = demo.install(), demo.install(name="fresh")
    pristine = snapshot(site)
    demo.run("apply --site", site)
    write(site / "demo/core.py", PATCHED + "DEBUG = 1\n")
    write(site / "demo/__init__.py", "DEBUG = 2\n")
    write(site / "demo/probe.py", "DEBUG = 3\n")
    demo.run("capture --into img --name live --site", site)
    assert state(demo, site) == "applied"
    captured = shutil.copytree(site, site.with_name("captured"))
    demo.run("revert --site", captured)
    assert snapshot(captured) == pristine
    for target in (site, fresh):
        demo.run("apply --site", target)
    assert snapshot(site) == snapshot(fresh)
    demo.run("revert --site", site)
    assert snapshot(site) == pristine


def test_a_captured_edit_is_no_drift_where_the_install_lacks_another_patch(demo):
    site = demo.install()
    demo.run("apply --site", site)
    demo.add("demo/new.patch", NEW_FILE)
    write(site / "demo/core.py", PATCHED + "DEBUG = 1\n")
    demo.run("capture --site", site)
    assert state(demo, site) == "outdated"


def test_a_patch_that_was_never_saved_is_not_shipped(demo):
    site = demo.install()
    demo.run("new forgotten -m 'Fix it'")
    demo.edit("x + 7", "x + 70")
    for command in (f"apply --site {site}", "export --format pyz -o x.pyz", "export --format diff -o x.diff"):
        assert "demo/forgotten.patch has no diff yet" in demo.refused(command)
        demo.run(f"{command} --without forgotten")
