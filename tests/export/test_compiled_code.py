"""Prebuilt modules and compile caches must not hide a patch."""

import json
import sys

import pytest

from support.project import replacing, tool, write

HEADER = "flashinfer/data/include/k.cuh"
CHANGE = replacing("1", "2", HEADER, "int k = 1;\n")
IN_PACKAGE = "flashinfer_jit_cache/jit_cache/mla_bf16/mla_bf16.so"


@pytest.fixture
def kernel(project):
    project.pin({"flashinfer/__init__.py": "", HEADER: "int k = 1;\n"}, "flashinfer-python")
    project.add("flashinfer-python/p.patch", CHANGE)
    return project


def declare(project, modules):
    write(
        project.root / "patches/flashinfer-python/p.patch", f"Subject: P\r\nPrebuilt-Modules: {modules}\r\n\n{CHANGE}"
    )


@pytest.mark.parametrize("place", ["package", "folder"])
def test_only_the_modules_that_the_header_names_are_refused(kernel, index, place):
    if place == "package":
        index.publish("flashinfer-jit-cache", "1.0", {IN_PACKAGE: ""})
    site = kernel.install()
    if place == "folder":
        write(site / "flashinfer/data/aot/mla_bf16/mla_bf16.so", "")
    assert "no Prebuilt-Modules field" in kernel.refused("apply --site", site)
    declare(kernel, "norm, mla_*")
    assert "  mla_bf16\n" in kernel.refused("apply --site", site)
    kernel.run("apply --allow-prebuilt --site", site)
    assert "prebuilt modules that bypass" in kernel.run("status --site", site).out
    for harmless in ("None", "mla_fp8* norm"):
        declare(kernel, harmless)
        kernel.run("apply --site", site)
    for unreadable in ("", "none, I think", "n/a", "norm,\nmla_*", "none\nPrebuilt-Modules: mla_*"):
        declare(kernel, unreadable)
        assert "cannot read" in kernel.refused("apply --site", site)


@pytest.mark.parametrize("form", ["wheel", "diff", "overlay"])
def test_exports_that_cannot_check_warn(kernel, form):
    command = f"export --format {form} -o ../out"
    assert "flashinfer-jit-cache" in kernel.run(command).err
    declare(kernel, "none")
    assert "flashinfer-jit-cache" not in kernel.run(command).err


def test_caches_at_risk_are_named_and_moved_for_what_run_starts(kernel, tmp_path):
    kernel.pin({"vllm/__init__.py": "", "vllm/compilation/fuse.py": "A = 1\n"}, "vllm")
    kernel.add("vllm/pass.patch", replacing("1", "2", "vllm/compilation/fuse.py", "A = 1\n"))
    site = kernel.install()
    exported = kernel.json("export --format pyz -o ../img.pyz")
    assert exported["caches"] == ["~/.cache/flashinfer", "~/.cache/vllm"]

    def environment(*options):
        show = [sys.executable, "-c", "import flashinfer, vllm, json, os; print(json.dumps(dict(os.environ)))"]
        given = {"HOME": "/home/me", "VLLM_CACHE_ROOT": "/mnt/vllm", "PYTHONPATH": str(site)}
        return json.loads(tool(sys.executable, tmp_path / "img.pyz", "run", *options, "--", *show, env=given))

    whole = environment("--site", site)
    assert whole["VLLM_CACHE_ROOT"].startswith("/mnt/vllm/series-")
    assert whole["FLASHINFER_WORKSPACE_BASE"].startswith("/home/me/.cache/flashinfer/series-")
    assert whole["FLASHINFER_CUBIN_DIR"] == "/home/me/.cache/flashinfer/cubins"
    assert environment("--site", site, "--without", "pass")["VLLM_CACHE_ROOT"] == "/mnt/vllm"


def test_a_kernel_in_a_pinned_commit_puts_the_cache_at_risk_too(project, tmp_path):
    checkout, site, info = tmp_path / "checkout", tmp_path / "site", "flashinfer_python-1.0.dist-info"
    write(checkout / "flashinfer/__init__.py", "__version__ = '1.0'\n")
    write(checkout / "csrc/k.cu", "int k = 1;\n")
    tool("sh", "-c", "git init -qb main && git add . && git commit -qm first", cwd=checkout)
    project.run("pin add --as fi", f"flashinfer-python @ git+{checkout.as_uri()}@main")
    project.add("fi/p.patch", replacing("1", "2", "csrc/k.cu", "int k = 1;\n"))
    write(site / "editable.pth", f"{checkout}\n")
    write(site / info / "RECORD", "editable.pth,,\n")
    write(site / info / "METADATA", "Name: flashinfer-python\nVersion: 1.0\n")
    assert project.json("export --format pyz -o ../img.pyz")["caches"] == ["~/.cache/flashinfer"]
    assert project.json("apply --site", site)["caches"] == ["~/.cache/flashinfer"]
    show = f"import os, site; site.addsitedir({str(site)!r}); import flashinfer; print(dict(os.environ))"
    assert "/flashinfer/series-" in tool(sys.executable, "-Bc", show)
    keyed = f"env | grep -q ^FLASHINFER_WORKSPACE_BASE= && grep -q 1 {checkout}/csrc/k.cu"
    project.run("bisect --site", site, "--", "sh", "-c", keyed)


def test_a_captured_edit_to_a_kernel_needs_a_new_guard(kernel):
    site = kernel.install()
    [header] = kernel.json("apply --site", site)["files"]
    write(site / header, (site / header).read_text() + "// mine\n")
    kernel.run("capture --site", site)
    assert kernel.json("status --site", site, status=1)["state"] == "partial"
    kernel.run("apply --site", site)
    kernel.run("status --site", site)
