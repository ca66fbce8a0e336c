import pytest

from support.project import unified, write

pytestmark = pytest.mark.real
KPOOL = "vllm/model_executor/layers/sparse_attn_indexer_kpool.py"
TWINS = {vendor: f"vllm/models/glm5next/{vendor}/sparse_indexer.py" for vendor in ("amd", "nvidia")}
SM120 = "vllm/v1/attention/backends/mla/flashinfer_mla_sparse_sm120.py"


def by_patch(report):
    return {row["patch"]: row for row in report["patches"]}


@pytest.mark.slow
@pytest.mark.parametrize("version", ["0.31.0", "0.33.0"])
def test_a_file_split_into_twins(glm, version):
    result = glm.run(f"refresh --to vllm=={version} --dry-run", status=3)
    assert all(f"--move {KPOOL}={twin}" in result.out for twin in TWINS.values())
    report = glm.json(f"refresh --to vllm=={version} --move {KPOOL}={TWINS['nvidia']}")
    diff = by_patch(report)["vllm/kpool-topk-fill.patch"]["diff"]
    assert (diff.count(f"+++ b/{TWINS['nvidia']}"), diff.count("+++ "), diff.count("\n@@ ")) == (1, 1, 2)
    glm.run("check")


def test_the_fp8_gate_is_followed_unaided(glm):
    gate = by_patch(glm.json("refresh --to flashinfer==0.7.0.post1"))["flashinfer/mla-fp8-gate-sm12.patch"]
    assert gate["outcome"] == "moved"
    assert "+++ b/flashinfer/mla/_batch_mla/_backends/_fa_common.py" in gate["diff"]
    assert "\n+        if major not in (9, 12):\n" in gate["diff"]
    glm.run("check")


@pytest.mark.slow
def test_vllm_alone_names_the_flashinfer_that_it_needs(glm):
    assert "--to flashinfer==0.7.0.post1" in glm.run("refresh --to vllm==0.31.0 --dry-run", status=3).err


@pytest.fixture
def sm120(glm):
    """An image with no patches on vllm 0.29.0, and the text of the SM120 backend there."""
    from patchseries.repo.workspace import Workspace

    glm.run("pin add vllm==0.29.0 --as old")
    workspace = Workspace(glm.root, cache_dir=glm.root / glm.env["SERIES_CACHE_DIR"])
    write(glm.root / "series/old", "")
    return workspace.tree(workspace.repo.pin("old")).get(SM120).data.decode()


@pytest.mark.slow
def test_a_local_whose_use_moved_to_another_method(glm, sm120):
    top = "        num_actual_toks = q.shape[0]\n"
    assert top in sm120
    patched = sm120.replace(top, f"        rope_width = self.qk_rope_head_dim or 64\n{top}")
    patched = patched.replace("qk_rope_head_dim=self.qk_rope_head_dim,", "qk_rope_head_dim=rope_width,")
    glm.add("old/rope.patch", unified(SM120, sm120, patched), "old")
    assert "rope_width" in glm.run("refresh --to old==0.30.0 --dry-run", status=3).out


@pytest.mark.slow
def test_a_fix_that_upstream_made_in_other_words_is_not_applied_again(glm, sm120):
    patched = sm120.replace("=attn_metadata.topk_tokens,", "=topk_indices_physical.shape[-1],")
    glm.add("old/width.patch", unified(SM120, sm120, patched), "old")
    assert by_patch(glm.json("refresh --to old==0.30.0 --dry-run", status=3))["old/width.patch"]["diff"] is None
