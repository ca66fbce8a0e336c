import sys
import zipfile

import pytest

from support.project import snapshot, tool

pytestmark = [pytest.mark.real, pytest.mark.slow]
PINNED = ("vllm==0.30.0", "flashinfer-python==0.6.18.post1")


def test_the_vendored_tree_equals_quilts(glm, real_wheel, tmp_path):
    for requirement in PINNED:
        with zipfile.ZipFile(real_wheel(requirement)) as wheel:
            source = [name for name in wheel.namelist() if not name.endswith((".so", "/vllm-rs"))]
            wheel.extractall(tmp_path / "quilt", source)
    glm.quilt(tmp_path / "quilt", "push", "-a", "--fuzz=0", image="glm53-sm90")
    assert len(glm.json("apply glm53-sm90")["files"]) == 6
    tool("diff", "-r", "-x", ".pc", tmp_path / "quilt", glm.root / "vendor/glm53-sm90")


@pytest.mark.parametrize("installer", [("pip", "install", "--no-compile"), ("uv", "pip", "install", "--no-cache")])
def test_a_real_install(glm, real_wheel, tmp_path, installer):
    site = tmp_path / "site"
    tool(sys.executable, "-m", *installer, "--no-deps", "--target", site, *map(real_wheel, PINNED))
    platforms, info = site / "vllm/platforms", site / "vllm-0.30.0.dist-info"
    pristine = snapshot(platforms), snapshot(info)
    assert len(glm.json("apply --site", site)["files"]) == 6
    assert glm.json("apply --site", site)["files"] == []
    glm.run("status --site", site)
    glm.run("revert --site", site)
    assert (snapshot(platforms), snapshot(info)) == pristine
    with (site / "flashinfer/mla/_core.py").open("ab") as file:
        file.write(b"#")
    assert "flashinfer/mla/_core.py" in glm.run("apply --site", site, status=1).err
    assert (snapshot(platforms), snapshot(info)) == pristine
