"""Each export gives the files that apply gives, and the same bytes every time."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest
from packaging.specifiers import SpecifierSet

from patchseries import api
from patchseries.results import to_json
from support.images import build_image, copy_image, installed
from support.project import CORE, DEMO, replacing, snapshot, tool, write

NEW = "diff --git a/demo/run.sh b/demo/run.sh\nnew file mode 100755\n"
NEW += "--- /dev/null\n+++ b/demo/run.sh\n@@ -0,0 +1 @@\n+true\n"
DELETION = "diff --git a/demo/__init__.py b/demo/__init__.py\ndeleted file mode 100644\nindex e69de29..0000000\n"


@pytest.fixture
def applied(demo):
    demo.add("demo/new.patch", NEW)
    demo.run("apply")
    return snapshot(demo.root / "vendor/img/demo")


def run_pyz(path, *arguments, cwd=None):
    """Isolated and without site-packages, so that nothing installed can help it."""
    command = [sys.executable, "-I", "-S", path, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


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
    assert "does not match its digest" in project.refused(command, "--platform=linux/arm64")
    project.index.files[arm] = good
    (name,) = project.json(command, "--platform=linux/arm64")["files"]
    assert zipfile.ZipFile(project.root.parent / "wheels" / name).read("demo/_C.so") == b"arm"


def test_overlay(demo, applied, tmp_path):
    out = demo.run("export --format overlay -o", tmp_path / "my overlay", "--site", "/site-packages").out
    assert f"-v '{tmp_path}/my overlay/demo/core.py:/site-packages/demo/core.py:ro'" in out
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


def test_the_pyz_reads_its_arguments_strictly(demo, tmp_path):
    site, pyz = demo.install(), tmp_path / "img.pyz"
    demo.run("export --format pyz -o", pyz)
    for wrong in ("--force=no", "status --force", "--until a --until b", "--without", "run", "apply -- true", "other"):
        assert run_pyz(pyz, "--site", site, *wrong.split()).returncode == 2, wrong
    assert json.loads(run_pyz(pyz, "--json", "--site", tmp_path).stdout)["error"]["code"] == "not-installed"
    assert run_pyz(pyz, "run", "img", f"--site={site}", "--", "sh", "-c", "exit 7").returncode == 7


def test_the_pyz_prints_what_was_edited(demo, tmp_path):
    site, pyz = demo.install(), tmp_path / "img.pyz"
    demo.run("export --format pyz -o", pyz)
    run_pyz(pyz, "--site", site)
    shutil.copytree(site, tmp_path / "copy")
    assert run_pyz(pyz, "diff", "--site", site).stdout == ""
    write(site / "demo/core.py", (site / "demo/core.py").read_text().replace("x + 20", "x + 21"))
    write(site / "demo/probe.py", "print(1)\n")
    write(site / "demo/__init__.py", "DEBUG = 1\n")
    shown = run_pyz(pyz, "diff", "--site", site)
    assert "demo/__init__.py is changed" in shown.stderr
    tool("patch", "-p1", "-F0", cwd=tmp_path / "copy", stdin=shown.stdout.encode())
    assert snapshot(tmp_path / "copy", without=("__init__",)) == snapshot(site, without=("__init__",))


def test_an_overlays_new_file_is_no_edit(demo, applied, tmp_path):
    site = demo.install()
    shutil.copytree(demo.root / "vendor/img/demo", site / "demo", dirs_exist_ok=True)
    demo.run("export --format pyz -o ../img.pyz")
    assert json.loads(run_pyz(tmp_path / "img.pyz", "diff", "--json", "--site", site).stdout)["files"] == []


def test_run_refuses_a_module_that_python_would_take_from_the_current_folder(demo, tmp_path):
    site, checkout = demo.install(), demo.install(name="checkout")
    demo.run("export --format pyz -o ../img.pyz")
    for options, status in (([], 1), (["-I"], 0)):
        done = run_pyz(
            tmp_path / "img.pyz", "run", "--site", site, "--", sys.executable, *options, "-c", "", cwd=checkout
        )
        assert (done.returncode, "Python imports demo" in done.stderr) == (status, bool(status))


def test_an_empty_series_exports_a_pyz_that_does_nothing(demo, tmp_path):
    write(demo.root / "series/img", "# Everything went upstream.\n")
    demo.run("export --format pyz -o ../img.pyz")
    assert [run_pyz(tmp_path / "img.pyz", word).returncode for word in ("apply", "status", "revert", "diff")] == [0] * 4
    demo.add("demo/unsaved.patch", "Subject: Nothing yet\n")
    assert "series refresh" in demo.refused("export --format pyz -o ../img.pyz")


def test_all_images_are_exported_or_none(demo, tmp_path):
    write(demo.root / "series/empty", "")
    write(demo.root / "series/wrong", "demo/missing.patch\n")
    assert "wrong: " in demo.refused("export --all --format pyz -o ../dist")
    write(demo.root / "series/wrong", "demo/two.patch\n")
    assert len(demo.json("export --all --format pyz -o ../dist")["exports"]) == 3
    demo.run("export wrong --format pyz -o ../one.pyz")
    assert list(snapshot(tmp_path / "dist")) == ["empty.pyz", "img.pyz", "wrong.pyz"]
    assert (tmp_path / "dist/wrong.pyz").read_bytes() == (tmp_path / "one.pyz").read_bytes()
    demo.refused("export img --all --format pyz -o ../dist", status=2)


def test_an_earlier_wheel_of_a_package_that_is_no_longer_patched_is_refused(demo):
    demo.pin({"other/a.py": "A = 1\n"}, "other")
    demo.add("other/p.patch", replacing("1", "2", "other/a.py", "A = 1\n"))
    demo.run("export --format wheel -o ../wheels")
    demo.run("delete -r other/p")
    assert "other-1.0+img-" in demo.refused("export --format wheel -o ../wheels")


def test_a_wheels_label_keeps_upstreams_and_names_no_platform(project):
    project.pin(version="1.0+cu130")
    names = set()
    for image in ("kv-cpu-offload", "kv-offload", "kv-xpu-offload"):
        project.add(f"demo/{image}.patch", replacing("x + 2", "x + 20"), image=image)
        names |= {*project.json(f"export {image} --format wheel -o ../wheels")["files"]}
    assert len(names) == 3
    assert all(name.startswith("demo-1.0+cu130.kv.offload") and "pu" not in name for name in names)


def test_an_overlay_has_mounts_only_for_a_known_folder(demo):
    unknown = demo.run("export --format overlay -o ../overlay")
    assert ("--site demo=DIR" in unknown.err, "-v " in unknown.out) == (True, False)
    told = demo.run("export --format overlay -o ../overlay --site /venv --site demo=/checkout").out
    for path in ("demo/core.py", "demo/__init__.py", "00-series-guard-demo-img.py"):
        assert f":/checkout/{path}:ro" in told
    demo.refused("export --format overlay -o ../overlay --site other=/checkout")


def test_an_overlays_mounts_follow_a_pinned_container_image(project, tmp_path):
    image = build_image(tmp_path / "image", [installed(DEMO, site="opt/venv/lib/python3.12/site-packages")])
    copy_image(image, f"docker-archive:{tmp_path}/saved.tar")
    project.run("pin add", f"demo @ docker-archive:{tmp_path}/saved.tar")
    project.add("demo/one.patch", replacing("x + 2", "x + 20"))
    done = project.run("export --format overlay -o ../overlay")
    assert ("--site" in done.err, ":/opt/venv/lib/python3.12/site-packages/demo/core.py" in done.out) == (False, True)


def test_git_am_takes_the_mbox_in_upstreams_checkout(demo, tmp_path):
    files = {"sglang/a.py": "A = 1\n", "sglang/dos.py": "B = 1\r\n"}
    demo.pin(files, "sglang")
    header = "From: Zoë Ng <zoe@example.invalid>\nDate: Tue, 3 Mar 2026 10:00:00 +0100\nSubject: [Bugfix] Raise Å\n\n"
    header += "Why.\n---\nMore.\n\nForwarded: no\nFalse-Alarm: sglang/a.py A\n\n"
    demo.add("sglang/a.patch", header + replacing("1", "2", "sglang/a.py", files["sglang/a.py"]), sync=False)
    demo.add("sglang/dos.patch", replacing("1", "2", "sglang/dos.py", files["sglang/dos.py"]))
    assert "--pin" in demo.refused("export --format mbox -o ../img.mbox", status=2)
    assert "sglang/dos.patch" in demo.run("export --format mbox --pin sglang -o ../img.mbox").err
    checkout = tmp_path / "checkout"
    for path, text in files.items():
        write(checkout / "python" / path, text)
    for command in ("init -q", "add .", "commit -qm start", "am --keep-non-patch ../img.mbox"):
        tool("git", *command.split(), cwd=checkout)
    assert [(checkout / "python" / path).read_bytes() for path in files] == [b"A = 2\n", b"B = 2\r\n"]
    first = tool("git", "log", "-1", "--format=%an %ae %as%n%B", "HEAD^", cwd=checkout)
    assert first.strip() == "Zoë Ng zoe@example.invalid 2026-03-03\n[Bugfix] Raise Å\n\nWhy.\n> ---\nMore."


@pytest.mark.parametrize("fields", ["", "From: Zoë Ng <zoe@example.invalid>\nDate: Tue, 3 Mar 2026 10:00:00 +0100\n"])
def test_prose_that_begins_like_a_field_stays_in_the_commit_message(project, tmp_path, fields):
    project.pin()
    prose = "Date: parsing was wrong.\nFrom: the log, that is plain.\n\nSubject: lines too.\nContent-Type: as well.\n"
    project.add("demo/one.patch", f"{fields}Subject: Fix\n\n{prose}\n" + replacing("x + 2", "x + 20"))
    project.run("export --format mbox -o ../img.mbox")
    checkout = tmp_path / "checkout"
    write(checkout / "demo/core.py", CORE)
    for command in ("init -q", "add .", "commit -qm start", "am ../img.mbox"):
        tool("git", *command.split(), cwd=checkout)
    assert tool("git", "log", "-1", "--format=%B", cwd=checkout).strip() == f"Fix\n\n> {prose}".strip()
    assert "log" not in tool("git", "log", "-1", "--format=%an", cwd=checkout)


def test_the_api_refuses_a_bad_format_and_returns_the_json(demo, monkeypatch):
    for name, value in demo.env.items():
        monkeypatch.setenv(name, value)
    workspace = api.Workspace(demo.root)
    with pytest.raises(api.SeriesError, match="no format named whl"):
        api.export(workspace, "img", "whl", "out")
    result = api.export(workspace, "img", "overlay", "out")
    assert to_json(result) == demo.json("export --format overlay -o out")
