"""Each export gives the files that apply gives, and the same bytes every time."""

import json
import subprocess
import sys
import zipfile

import pytest
from packaging.specifiers import SpecifierSet

from support.project import DEMO, replacing, snapshot, tool, write

NEW = "diff --git a/demo/run.sh b/demo/run.sh\nnew file mode 100755\n"
NEW += "--- /dev/null\n+++ b/demo/run.sh\n@@ -0,0 +1 @@\n+true\n"
DELETION = "diff --git a/demo/__init__.py b/demo/__init__.py\ndeleted file mode 100644\nindex e69de29..0000000\n"


@pytest.fixture
def applied(demo):
    demo.add("demo/new.patch", NEW)
    demo.run("apply")
    return snapshot(demo.root / "vendor/img/demo")


def run_pyz(path, *arguments):
    """Isolated and without site-packages, so that nothing installed can help it."""
    return subprocess.run([sys.executable, "-I", "-S", path, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("form", ["pyz", "wheel", "overlay", "diff"])
def test_reproducible(demo, tmp_path, form):
    for name in ("first", "second"):
        demo.run(f"export --format {form} -o ../{name}/out")
        demo.clear_cache()
        demo.env["TZ"] = "Asia/Tokyo"
    assert snapshot(tmp_path / "first") == snapshot(tmp_path / "second") != {}


def test_pyz(demo, applied, tmp_path):
    site, pyz = demo.install(), tmp_path / "img.pyz"
    pristine = snapshot(site)
    demo.run("export img --format pyz -o", pyz)
    assert run_pyz(pyz, "status", "--site", site).returncode == 1
    assert run_pyz(pyz, "--site", site).returncode == 0
    assert snapshot(site / "demo") == applied
    assert json.loads(run_pyz(pyz, "--site", site, "status", "--json").stdout) == demo.json("status --site", site)
    assert run_pyz(pyz, "revert", "--site", site).returncode == 0
    assert snapshot(site) == pristine
    write(site / "demo/util.py", "LIMIT = 3\n")
    refusal = run_pyz(pyz, "--site", site)
    assert (refusal.returncode, "nothing was changed" in refusal.stderr) == (1, True)
    assert [run_pyz(pyz, word).returncode for word in ("--help", "--nonsense", "aply")] == [0, 2, 2]


@pytest.mark.parametrize("installer", ["pip", "uv pip"])
def test_wheel(demo, applied, tmp_path, installer):
    (name,) = demo.json("export --format wheel -o ../wheels")["files"]
    assert zipfile.ZipFile(tmp_path / "wheels" / name).testzip() is None
    site = tmp_path / "installed"
    options = ["--no-index", "--no-cache-dir", "--find-links", tmp_path / "wheels", "--target", site]
    tool(sys.executable, "-m", *installer.split(), "install", *options, "demo==1.0")
    assert snapshot(site / "demo", without=("__pycache__",)) == applied
    (row,) = json.loads(
        tool(
            sys.executable,
            "-m",
            "pip",
            "list",
            "--format=json",
            "--path",
            site,
            env={"PIP_DISABLE_PIP_VERSION_CHECK": "1"},
        )
    )
    assert (row["version"], row["version"] in SpecifierSet("==1.0")) == ("1.0+img", True)
    demo.run("status --site", site)
    project = demo.root.parent / "check"
    demo.run("-C", project, "init")
    demo.run("-C", project, "pin", "add", f"demo @ {(tmp_path / 'wheels' / name).as_uri()}")
    demo.run("-C", project, "vendor")  # which checks every member against RECORD


def test_a_wheel_needs_a_platform_and_an_intact_original(project):
    arm = project.index.publish("demo", "1.0", DEMO | {"demo/_C.so": "arm"}, tag="cp38-abi3-manylinux_2_28_aarch64")
    project.pin(DEMO | {"demo/_C.so": "x86"}, tag="cp38-abi3-manylinux_2_28_x86_64")
    project.add("demo/one.patch", replacing("x + 2", "x + 20"))
    command = "export --format wheel -o ../wheels"
    assert "--platform" in project.refused(command)
    assert "no wheel" in project.refused(command, "--platform=linux/s390x")
    good = project.index.files[arm]
    project.index.files[arm] = good[:10] + b"\1" + good[11:]
    assert "sha256" in project.refused(command, "--platform=linux/arm64")
    project.index.files[arm] = good
    (name,) = project.json(command, "--platform=linux/arm64")["files"]
    assert zipfile.ZipFile(project.root.parent / "wheels" / name).read("demo/_C.so") == b"arm"


def test_overlay(demo, applied, tmp_path):
    out = demo.run("export --format overlay -o", tmp_path / "my overlay", "--site", "/site").out
    assert f"-v '{tmp_path}/my overlay/demo/core.py:/site/demo/core.py:ro'" in out
    assert snapshot(tmp_path / "my overlay/demo") == {name: applied[name] for name in ("core.py", "run.sh", "util.py")}
    assert "other files" in demo.refused("export --format overlay -o .")
    demo.add("demo/delete.patch", DELETION)
    assert "cannot express" in demo.refused("export --format overlay -o ../other")


def test_diff(demo, applied):
    site = demo.install()
    tool("patch", "-p1", "-F0", cwd=site, stdin=demo.run("export --format diff -o -").out.encode())
    assert snapshot(site / "demo") == applied


def test_a_series_that_does_not_apply_is_not_exported(demo):
    write(demo.root / "patches/demo/one.patch", replacing("x + 2", "x + 20").replace("step_2", "step_x"))
    assert "does not apply" in demo.refused("export --format pyz -o ../img.pyz")
