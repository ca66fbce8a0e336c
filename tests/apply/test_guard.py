"""The guard moves the caches at risk on every route, and stops the import of an export that cannot work."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from patchseries.model.packages.metadata import record_line
from support.project import replacing, snapshot, tool, write

HEADER = "flashinfer/data/include/k.cuh"
INIT = '"""Kernels."""\nfrom __future__ import annotations\nimport os\nSEEN = dict(os.environ)\n'
FILES = {"flashinfer/__init__.py": INIT, HEADER: "int k = 1;\n", "flashinfer/a.py": "A = 1\n"}
SHOW = "import flashinfer, json; assert flashinfer.__doc__; print(json.dumps(flashinfer.SEEN))"
BASE = "FLASHINFER_WORKSPACE_BASE"
BLIND = ["wheel", "overlay", "diff"]


@pytest.fixture
def kernel(project):
    project.pin(FILES, "flashinfer-python")
    project.add("flashinfer-python/p.patch", replacing("1", "2", HEADER, FILES[HEADER]))
    return project


def ship(project, route, site, root=None, image="img", options=""):
    out, root = project.root.parent / f"out-{route}", root or site
    if route == "apply":
        project.run(f"apply {image} --site", site)
        return
    done = project.json(f"export {image} {options} --format {route} -o", out)
    if route == "pyz":
        tool(sys.executable, "-S", out, "--site", site)
    elif route == "wheel":
        shutil.rmtree(site)
        zipfile.ZipFile(out / done["files"][0]).extractall(site)
    elif route == "overlay":
        shutil.copytree(out, root, dirs_exist_ok=True)
    else:
        tool("patch", "-p1", "-F0", "-i", out, cwd=root)


def python(site, code, **environment):
    command = [sys.executable, "-SB", "-c", f"import site; site.addsitedir({str(site)!r}); {code}"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def seen(site, before="", **environment):
    done = python(site, before + SHOW, **environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def make_editable(site):
    """As setuptools does it: a finder that knows the package alone."""
    checkout = site.parent / "checkout"
    checkout.mkdir()
    shutil.move(site / "flashinfer", checkout)
    finder = f"MAPPING = {{'flashinfer': '{checkout}/flashinfer'}}\nimport sys, importlib.machinery as m\n"
    finder += "class F:\n    def find_spec(name, *_):\n"
    finder += f"        return m.PathFinder.find_spec(name, ['{checkout}']) if name in MAPPING else None\n"
    write(site / "__editable___f_finder.py", finder + "sys.meta_path.append(F)\n")
    write(site / "__editable__.f.pth", "import __editable___f_finder\n")
    (info,) = site.glob("*.dist-info")
    write(info / "RECORD", "__editable__.f.pth,,\n__editable___f_finder.py,,\n")
    write(info / "direct_url.json", json.dumps({"url": checkout.as_uri(), "dir_info": {"editable": True}}))
    return checkout


@pytest.mark.parametrize(
    ("route", "editable"),
    [("wheel", False), *((route, x) for route in ("apply", "pyz", "overlay", "diff") for x in (False, True))],
)
def test_every_route_moves_the_cache_at_risk_once(kernel, route, editable):
    site = kernel.install()
    ship(kernel, route, site, make_editable(site) if editable else site)
    key = kernel.json("status --site", site)["fingerprint"]
    parent = seen(site, HOME="/home/me")
    assert parent[BASE] == f"/home/me/.cache/flashinfer/series-{key}"
    assert parent["FLASHINFER_CUBIN_DIR"] == "/home/me/.cache/flashinfer/cubins"
    assert "VLLM_CACHE_ROOT" not in parent
    assert seen(site, **parent) == parent


def test_the_cache_stays_inside_the_users_folder_however_late_that_is_set(kernel):
    ship(kernel, "apply", site := kernel.install())
    assert seen(site, **{BASE: "/mnt"})[BASE].startswith("/mnt/.cache/flashinfer/series-")
    assert seen(site, f"import os; os.environ['{BASE}'] = '/late'; ")[BASE].startswith(
        "/late/.cache/flashinfer/series-"
    )
    assert "/.cache/flashinfer/series-" in seen(site)[BASE]  # with no HOME
    assert python(site, f"import os; print('{BASE}' in os.environ)").stdout == "False\n"


def test_vllm_keeps_to_xdg_cache_home(project):
    project.pin({"vllm/__init__.py": "", "vllm/ir/a.py": "A = 1\n"}, "vllm")
    project.add("vllm/p.patch", replacing("1", "2", "vllm/ir/a.py", "A = 1\n"))
    key = project.json("apply --site", site := project.install())["fingerprint"]
    done = python(site, "import vllm, os; print(os.environ['VLLM_CACHE_ROOT'])", XDG_CACHE_HOME="/xdg")
    assert done.stdout == f"/xdg/vllm/series-{key}\n"


def test_stacked_series_share_one_guard_and_revert_removes_it(kernel):
    kernel.add("flashinfer-python/a.patch", replacing("1", "2", "flashinfer/a.py", "A = 1\n"), "upper")
    site = kernel.install()
    pristine = snapshot(site)
    kernel.run("apply img --site", site)
    lower = snapshot(site)
    key = kernel.json("apply upper --on-top --site", site)["fingerprint"]
    (pth,) = site.glob("*.pth")
    assert f"{pth.name},sha256=" in next(site.glob("*.dist-info/RECORD")).read_text()
    assert seen(site, HOME="/h")[BASE] == f"/h/.cache/flashinfer/series-{key}"
    kernel.run("revert upper --site", site)
    assert snapshot(site) == lower
    kernel.run("bisect img --site", site, "--", "grep", "-q", "1", site / HEADER)
    assert snapshot(site) == lower
    pth.unlink()
    assert kernel.json("status img --site", site, status=1)["state"] == "partial"
    kernel.run("revert img --site", site)
    assert snapshot(site) == pristine


@pytest.mark.parametrize("route", BLIND)
def test_revert_removes_an_exports_guard(kernel, route):
    ship(kernel, route, site := kernel.install())
    kernel.run("revert --site", site)
    assert BASE not in seen(site)
    assert "guard" not in next(site.glob("*.dist-info/RECORD")).read_text()


@pytest.mark.parametrize("route", BLIND)
@pytest.mark.parametrize("folder", ["flashinfer/data/aot", "flashinfer_jit_cache/jit_cache"])
def test_an_export_beside_a_prebuilt_module_stops_only_that_import(kernel, route, folder):
    ship(kernel, route, site := kernel.install())
    write(site / folder / "mla/mla.so", "")
    refusal = python(site, "import flashinfer").stderr
    assert "bypass flashinfer-python/p.patch, such as mla\nhint: delete" in refusal
    assert python(site, "import importlib.util as u; print(bool(u.find_spec('flashinfer')))").stdout == "True\n"
    assert BASE in seen(site, SERIES_ALLOW_PREBUILT="1")
    patch = kernel.root / "patches/flashinfer-python/p.patch"
    write(patch, "Prebuilt-Modules: norm*\n\n" + patch.read_text())
    ship(kernel, route, other := kernel.install(name="other"))
    write(other / folder / "mla/mla.so", "")
    assert BASE in seen(other)


@pytest.mark.parametrize("route", ["overlay", "diff"])
@pytest.mark.parametrize("editable", [False, True])
def test_an_export_on_another_release_stops_the_import(kernel, route, editable):
    site = kernel.install()
    ship(kernel, route, site, make_editable(site) if editable else site)
    (metadata,) = site.glob("*.dist-info/METADATA")
    write(metadata, "Name: flashinfer-python\nVersion: 1.0+cu130\n")
    assert BASE in seen(site)
    write(metadata, "Name: flashinfer-python\nVersion: 2.0\n")
    assert "2.0 is installed, and the series was made for 1.0" in python(site, "import flashinfer").stderr
    assert BASE in seen(site, SERIES_ALLOW_DRIFT="1")


def test_an_overlay_on_another_build_or_beside_a_checkout_stops_the_import(kernel, index):
    site = kernel.install()
    make_editable(site)
    ship(kernel, "overlay", site)
    assert "belong in its checkout" in python(site, "import flashinfer").stderr
    build = index.publish("flashinfer-python", "1.0+vendor", FILES | {HEADER: "int k = 7;\n"})
    ship(kernel, "overlay", other := kernel.install(build, name="other"))
    assert f"{HEADER} was not the pinned file" in python(other, "import flashinfer").stderr


def test_a_new_pth_file_and_its_module_are_loaded_from_a_checkout(kernel):
    new = "--- /dev/null\n+++ b/{}\n@@ -0,0 +1 @@\n+{}\n"
    kernel.add(
        "flashinfer-python/n.patch", new.format("boot.pth", "import boot") + new.format("boot.py", "print('up')")
    )
    site = kernel.install()
    make_editable(site)
    pristine = snapshot(site)
    kernel.run("apply --site", site)
    assert python(site, "").stdout == "up\n"
    kernel.run("revert --site", site)
    assert snapshot(site) == pristine
    assert "boot.pth" in kernel.refused("export --format overlay -o ../overlay --site /checkout")


@pytest.mark.parametrize("route", ["apply", "overlay"])
def test_a_guard_is_no_edit_to_capture(kernel, route):
    ship(kernel, route, site := kernel.install())
    write(site / "flashinfer/a.py", "A = 5\n")
    kernel.run("capture --into img --name edit --site", site)
    assert "guard" not in kernel.read("patches/flashinfer-python/edit.patch")


def test_an_overlay_that_patches_the_calling_file_is_recognised_and_captured_without_its_guard(kernel, tmp_path):
    kernel.add("flashinfer-python/i.patch", replacing("Kernels", "Fixed", "flashinfer/__init__.py", INIT))
    ship(kernel, "overlay", site := kernel.install())
    kernel.run("status --site", site)
    kernel.run("capture --into twin --name all --overlay", tmp_path / "out-overlay")
    captured = kernel.read("patches/flashinfer-python/all.patch")
    assert ("Fixed" in captured, "guard" in captured) == (True, False)


def seen_on_path(site):
    """As `pip install --target` leaves it: Python reads no .pth file there, whatever the folder's name."""
    return json.loads(tool(sys.executable, "-SBc", f"import sys; sys.path.append({str(site)!r}); {SHOW}"))


@pytest.mark.parametrize("route", ["apply", "pyz", *BLIND])
def test_the_guard_starts_in_a_folder_that_is_only_on_the_path(kernel, route):
    site = kernel.install(name="site-packages")
    ship(kernel, route, site)
    assert "/series-" in seen_on_path(site)[BASE]
    kernel.run("apply --site", site)
    init = site / "flashinfer/__init__.py"
    assert record_line("flashinfer/__init__.py", init.read_bytes()) in next(site.glob("*-info/RECORD")).read_bytes()
    kernel.run("revert --site", site)
    assert init.read_text() == INIT
    assert record_line("flashinfer/__init__.py", INIT.encode()) in next(site.glob("*-info/RECORD")).read_bytes()
    assert not list(site.glob("00-*"))


@pytest.mark.parametrize("editable", [False, True])
def test_a_prebuilt_module_that_comes_after_apply_stops_the_import_until_it_is_allowed(kernel, editable):
    site = kernel.install()
    root = make_editable(site) if editable else site
    ship(kernel, "apply", site)
    write(root / "flashinfer/data/aot/mla/mla.so", "")
    assert "bypass flashinfer-python/p.patch, such as mla" in python(site, "import flashinfer").stderr
    if editable:
        write(stock := kernel.install(name="stock") / "flashinfer_jit_cache/mla.so", "")
        assert BASE in seen(site, PYTHONPATH=str(stock.parents[1]))
    kernel.run("apply --allow-prebuilt --site", site)
    assert BASE in seen(site)


@pytest.mark.parametrize("route", BLIND)
def test_the_guard_of_an_earlier_export_does_not_stand_in_for_a_new_revision(kernel, route):
    kernel.add("flashinfer-python/a.patch", replacing("1", "2", "flashinfer/a.py", "A = 1\n"))
    ship(kernel, route, site := kernel.install(), options="--without p")
    write(site / HEADER, "int k = 2;\n")  # a live edit that the series has since gained
    kernel.run("status --site", site, status=1)
    key = kernel.json("apply --site", site)["fingerprint"]
    assert seen(site, HOME="/h")[BASE] == f"/h/.cache/flashinfer/series-{key}"


@pytest.mark.parametrize("route", ["apply", *BLIND])
def test_an_overlay_that_leaves_a_file_of_an_older_revision_stops_the_import(kernel, route):
    kernel.add("flashinfer-python/a.patch", replacing("1", "2", "flashinfer/a.py", "A = 1\n"))
    ship(kernel, route, site := kernel.install())
    shutil.rmtree(kernel.root.parent / "out-overlay", ignore_errors=True)
    ship(kernel, "overlay", site, options="--without a")
    assert "flashinfer/a.py is still as another revision" in python(site, "import flashinfer").stderr
    ship(kernel, "overlay", site)
    assert BASE in seen(site)


@pytest.mark.parametrize("route", ["apply", *BLIND])
@pytest.mark.parametrize("path", [HEADER, "flashinfer/__init__.py", "flashinfer/a.py"])
def test_an_overlay_that_takes_back_another_series_stops_the_import(kernel, route, path):
    kernel.add("flashinfer-python/low.patch", replacing("= ", "=  ", path, FILES[path]), "low")
    ship(kernel, route, site := kernel.install(), image="low")
    shutil.rmtree(kernel.root.parent / "out-overlay", ignore_errors=True)
    ship(kernel, "overlay", site)
    done = python(site, "import flashinfer")
    if path == "flashinfer/a.py":
        assert done.returncode == 0, done.stderr
    else:
        assert f"took back what the series low did to {path}" in done.stderr


def test_a_series_that_patches_the_calling_file_keeps_an_overlays_call(kernel):
    kernel.add("flashinfer-python/i.patch", replacing("Kernels", "Fixed", "flashinfer/__init__.py", INIT), "upper")
    site = kernel.install()
    ship(kernel, "overlay", site, make_editable(site))
    kernel.run("apply upper --on-top --site", site)
    assert BASE in seen(site)
    kernel.run("revert upper --site", site)
    assert BASE in seen(site)


@pytest.mark.parametrize("route", ["overlay", "diff"])
def test_an_export_that_another_copy_shadows_stops_the_import(kernel, route):
    ship(kernel, route, site := kernel.install())
    other = kernel.install(name="other")
    assert f"imports flashinfer from {other}," in python(site, "import flashinfer", PYTHONPATH=str(other)).stderr
