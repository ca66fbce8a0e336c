"""glm53-sm90: which backend and kernel a device gets, and the indexer's guards."""

import pytest

from support.glm import (
    GB10,
    H100,
    POOL,
    Batch,
    Request,
    integers,
    plan_fp8,
    run_sm90,
    select,
    sm90_backend,
    vllm_on,
)
from support.gpu import torch
from support.shipped import proves

IMAGE = "glm53-sm90"
FP8 = torch.float8_e4m3fn


def capability(vllm):
    return vllm["vllm.platforms"].current_platform.get_device_capability()


def priorities(tree, major, head_size, use_mla=True):
    vllm = vllm_on((major, 0), tree)
    order = vllm["vllm.platforms.cuda"]._get_backend_priorities(
        use_mla, capability(vllm), 64, "fp8", head_size=head_size
    )
    return [backend.name for backend in order]


@proves("sm90-backend-order-sm12", AssertionError, "'FLASHINFER_MLA_SPARSE_SM120' != 'FLASHINFER_MLA_SPARSE_SM90'")
def test_capability_12_tries_the_sm90_backend_second_for_a_nope_model(tree):
    assert priorities(tree, 12, 512) == ["TRITON_MLA", "FLASHINFER_MLA_SPARSE_SM90", "FLASHINFER_MLA_SPARSE_SM120"]


@pytest.mark.parametrize("case", [(12, 576), (12, None), (12, 512, False), (8, 512), (9, 512), (10, 512)], ids=str)
def test_other_backend_orders_do_not_change(patched, pristine, case):
    assert priorities(patched, *case) == priorities(pristine, *case)


@proves("pdl-off-sm12", AssertionError, r"PDL is on for \[9, 10, .*12")
def test_pdl_is_for_capabilities_9_and_10(tree):
    def uses_pdl(major):
        vllm = vllm_on((major, 0), tree)
        platform = vllm["vllm.platforms.cuda"].CudaPlatformBase
        platform.get_device_capability = lambda device_id=0: capability(vllm)
        return platform.is_arch_support_pdl()

    majors = list(filter(uses_pdl, range(7, 14)))
    assert majors == [9, 10], f"PDL is on for {majors}"


@proves("sm90-sparse-mla-sm12", AssertionError, r"it supports \[9\]")
def test_the_backend_supports_capabilities_9_and_12(tree):
    vllm = vllm_on(GB10, tree)
    supports = sm90_backend(vllm).supports_compute_capability
    majors = [major for major in range(7, 14) if supports(capability(vllm)._replace(major=major))]
    assert majors == [9, 12], f"it supports {majors}"


@proves("sm90-sparse-mla-sm12", AssertionError, "requires FlashInfer with SM90 MLA support")
def test_only_an_fp8_cache_needs_the_flashinfer_feature(tree):
    def refusal(cache_type, has_feature):
        vllm = vllm_on(
            GB10, tree, stand_ins={"vllm.utils.flashinfer.has_flashinfer_sm90_nope_mla": lambda: has_feature}
        )
        options = (64, True, False, True, False, capability(vllm))
        return sm90_backend(vllm).supports_combination(512, torch.bfloat16, cache_type, *options)

    for cache_type in (None, "auto", "bfloat16"):
        assert (reason := refusal(cache_type, has_feature=False)) is None, reason
    for cache_type in ("fp8", "fp8_e4m3"):
        assert "fp8 KV cache" in refusal(cache_type, has_feature=False)
        assert refusal(cache_type, has_feature=True) is None


def kernel(tree, device, cache_type):
    """The family and cache type of the kernel that vLLM's builder has FlashInfer build."""
    table = integers([0, *[-1] * 127])[None]
    return run_sm90(vllm_on(device, tree, shared_memory=H100), Batch(Request(1)), table, cache_type).kernel


@proves("sm90-sparse-mla-sm12", AssertionError, "'fa3' != 'fa2'")
def test_only_hopper_asks_for_fa3(tree):
    assert [kernel(tree, device, "auto")[0] for device in (H100, GB10)] == ["fa3", "fa2"]


@proves("sm90-sparse-mla-sm12", Exception, "kv_data_type torch.uint8 is not supported")
@pytest.mark.parametrize(("device", "cache_type", "family"), [(H100, "fp8", "fa3"), (GB10, "fp8_e4m3", "fa2")], ids=str)
def test_an_fp8_cache_is_planned_as_e4m3_though_vllm_stores_it_as_uint8(tree, device, cache_type, family):
    assert kernel(tree, device, cache_type) == (family, FP8)


@proves("mla-fp8-gate-sm12", Exception, r"FP8 kv_data_type for MLA requires .* got SM120")
def test_flashinfer_plans_fp8_on_capabilities_9_and_12(tree):
    for major in (9, 12):
        plan_fp8(vllm_on((major, 0), tree, shared_memory=H100))  # a GB10's is for mla-fp8-tile-cap


@pytest.mark.parametrize("major", [8, 10, 11])
def test_flashinfer_still_refuses_fp8_elsewhere(patched, major):
    with pytest.raises(ValueError, match=f"requires an SM90 or SM12x device, got SM{major}0"):
        plan_fp8(vllm_on((major, 0), patched))


@proves("kpool-topk-fill", AssertionError, "(12|2048) entries for 8 tokens")
@pytest.mark.parametrize("rows", [1, 2], ids=["decode", "prefill"])
def test_a_slot_that_top_k_leaves_unwritten_is_no_index(tree, rows):
    vllm = vllm_on(GB10, tree)
    # Fresh memory holds what looks like a pool id of the sequence.
    vllm["torch"].empty = torch.ones
    table = select(vllm, Batch(Request(3 * POOL, rows), Request(3000, rows)), unwritten=None, missed=1)
    tokens = [token for token in table[rows - 1].tolist() if token >= 0]
    assert len(tokens) == len(set(tokens)) == 2 * POOL, f"{len(tokens)} entries for {2 * POOL} tokens"


@proves("kpool-expand-bounds", AssertionError, "a sequence of 7 tokens selects token")
def test_only_pools_that_the_sequence_has_are_expanded(tree):
    ops = vllm_on(GB10, tree)["vllm.models.glm5next.nvidia.ops.kpool_compress"]
    pools = integers([[0, 2, 900, -1, 3], [0, 2, 3, -1, -1], [0, 1, 2, 3, 4]])
    rows = ops.expand_pools_and_append_tail(pools, integers([7, 7, 1]), 2).tolist()
    far, near, short = ([token for token in row if token != -1] for row in rows)
    assert max(far + near) < 7, f"a sequence of 7 tokens selects token {max(far + near)}"
    assert far == near == [0, 1, 4, 5, 6]
    assert short == [0]
