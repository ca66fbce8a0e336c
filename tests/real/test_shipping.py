import sys
import zipfile

import pytest

from support.images import SITE, build_image
from support.project import CHECKOUT, Project, snapshot, tool, write

pytestmark = [pytest.mark.real, pytest.mark.slow]
IMAGES = sorted(path.name for path in (CHECKOUT / "series").iterdir())
KPOOL = "vllm/model_executor/layers/sparse_attn_indexer_kpool.py=vllm/models/glm5next/nvidia/sparse_indexer.py"


def source_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if not name.endswith((".so", "/vllm-rs", "/"))}


def test_an_image_of_the_real_vllm_is_pinned_patched_and_moved(glm, real_wheel, registry, tmp_path):
    source = source_of(real_wheel("vllm==0.30.0"))
    later = {f"{SITE}/vllm/envs.py": source["vllm/envs.py"] + b"# the vendor's\n", f"{SITE}/vllm/.wh.scripts.py": ""}
    image = build_image(tmp_path / "image", [{f"{SITE}/{path}": data for path, data in source.items()}, later])
    glm.run("refresh --to", f"vllm @ {registry.push(image, 'vllm:preview')}")
    glm.run("apply")
    assert glm.vendored("vllm/envs.py", "glm53-sm90").endswith("# the vendor's\n")
    assert "vllm/scripts.py" in source
    assert not (glm.root / "vendor/glm53-sm90/vllm/scripts.py").exists()
    glm.run("refresh --to vllm==0.31.0 --move", KPOOL)
    glm.run("check")
    glm.run("status")


def test_all_four_exports_give_the_files_of_apply(glm, real_wheel, tmp_path):
    paths = glm.json("apply")["files"]
    wanted = {path: (glm.root / "vendor/glm53-sm90" / path).read_bytes() for path in paths}
    for form in ("pyz", "overlay", "diff"):
        glm.run(f"export --format {form} -o", tmp_path / form)
    glm.run("export --format wheel --platform linux/amd64 -o", tmp_path / "wheel")
    needed = [*paths, "vllm/__init__.py", "flashinfer/__init__.py"]  # a diff starts the guard from these
    for wheel in map(real_wheel, ("vllm==0.30.0", "flashinfer-python==0.6.18.post1")):
        with zipfile.ZipFile(wheel) as archive:
            for site in ("by-pyz", "by-diff"):
                archive.extractall(tmp_path / site, [x for x in archive.namelist() if x in needed or "-info/" in x])
    tool(sys.executable, "-I", "-S", tmp_path / "pyz", "--site", tmp_path / "by-pyz")
    tool("patch", "-p1", "-F0", "-i", tmp_path / "diff", cwd=tmp_path / "by-diff")
    install = ["uv", "pip", "install", "--no-cache", "--no-deps", "--python-platform=x86_64-manylinux_2_28"]
    tool(sys.executable, "-m", *install, "--target", tmp_path / "by-wheel", *(tmp_path / "wheel").iterdir())
    for site in ("by-pyz", "by-diff", "by-wheel", "overlay"):
        assert {path: (tmp_path / site / path).read_bytes() for path in paths} == wanted, site


def test_the_shipped_repository_passes_check(glm):
    assert glm.json("check -C", CHECKOUT) == {
        "ok": True,
        "images": dict.fromkeys(IMAGES, True),
        "errors": [],
        "warnings": [],
        "findings": [],
    }


@pytest.mark.parametrize("image", IMAGES)
def test_quilt_applies_each_shipped_series_alike(glm, tmp_path, image):
    project = Project(tmp_path / image, glm.env)
    project.copy_shipped(image)
    paths = {path for row in project.json("list", image)["patches"] for path in row["files"]}
    project.run("push 0")
    tree = project.root / "vendor" / image
    for path in (path for path in paths if (tree / path).exists()):
        write(tmp_path / "quilt" / path, (tree / path).read_bytes())
    assert "offset" not in project.quilt(tmp_path / "quilt", "push", "-a", "--fuzz=0", image=image)
    project.run("push -a")
    found = snapshot(tmp_path / "quilt", without=(".pc",))
    assert {path: data for path, (data, _) in found.items()} == {path: (tree / path).read_bytes() for path in paths}
