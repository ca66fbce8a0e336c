"""glm53-sm90: which backend and kernel a device gets, and the indexer's guards."""

from types import SimpleNamespace

import pytest

from support.glm import GB10, H100, POOL, Batch, Request, integers, run_sm90, select, sm90_backend, vllm_on
from support.gpu import torch
from support.shipped import fails_unpatched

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


@fails_unpatched(AssertionError, "'FLASHINFER_MLA_SPARSE_SM120' != 'FLASHINFER_MLA_SPARSE_SM90'")
def test_capability_12_tries_the_sm90_backend_second_for_a_nope_model(tree):
    assert priorities(tree, 12, 512) == ["TRITON_MLA", "FLASHINFER_MLA_SPARSE_SM90", "FLASHINFER_MLA_SPARSE_SM120"]


@pytest.mark.parametrize("case", [(12, 576), (12, None), (12, 512, False), (8, 512), (9, 512), (10, 512)], ids=str)
def test_other_backend_orders_do_not_change(patched, pristine, case):
    assert priorities(patched, *case) == priorities(pristine, *case)


@fails_unpatched(AssertionError, r"PDL is on for \[9, 10, 11, 12, 13\]")
def test_pdl_is_for_capabilities_9_and_10(tree):
    platforms = {major: vllm_on((major, 0), tree)["vllm.platforms.cuda"].CudaPlatformBase for major in range(7, 14)}
    majors = [major for major, platform in platforms.items() if platform.is_arch_support_pdl()]
    assert majors == [9, 10], f"PDL is on for {majors}"


@fails_unpatched(AssertionError, r"it supports \[9\]")
def test_the_backend_supports_capabilities_9_and_12(tree):
    vllm = vllm_on(GB10, tree)
    supports = sm90_backend(vllm).supports_compute_capability
    majors = [major for major in range(7, 14) if supports(capability(vllm)._replace(major=major))]
    assert majors == [9, 12], f"it supports {majors}"


@fails_unpatched(AssertionError, "requires FlashInfer with SM90 MLA support")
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
    return run_sm90(vllm_on(device, tree), Batch(Request(1)), table, cache_type).kernel


@fails_unpatched(AssertionError, "'fa3' != 'fa2'")
def test_only_hopper_asks_for_fa3(tree):
    assert [kernel(tree, device, "auto")[0] for device in (H100, GB10)] == ["fa3", "fa2"]


@fails_unpatched(ValueError, "kv_data_type torch.uint8 is not supported")
@pytest.mark.parametrize(("device", "cache_type", "family"), [(H100, "fp8", "fa3"), (GB10, "fp8_e4m3", "fa2")], ids=str)
def test_an_fp8_cache_is_planned_as_e4m3_though_vllm_stores_it_as_uint8(tree, device, cache_type, family):
    assert kernel(tree, device, cache_type) == (family, FP8)


@fails_unpatched(ValueError, r"requires an SM90 \(Hopper\) device, got SM120")
def test_flashinfer_plans_fp8_on_capabilities_9_and_12(tree):
    def plan(major):
        module = SimpleNamespace(plan=lambda *_: "planned")
        vllm = vllm_on((major, 0), tree, stand_ins={"flashinfer.mla._core.get_batch_mla_module": lambda *_: module})
        wrapper = vllm["flashinfer.mla"].BatchMLAPagedAttentionWrapper(torch.empty(1), backend="fa2")
        wrapper.plan(*[torch.tensor([0, 1])] * 4, 16, 512, 0, 1, False, 0.06, torch.bfloat16, FP8)
        return wrapper._plan_info

    assert plan(9) == plan(12) == "planned"
    for major in (8, 10, 11):
        with pytest.raises(ValueError, match=f"requires an SM90 or SM12x device, got SM{major}0"):
            plan(major)


@fails_unpatched(AssertionError, "2048 entries for 8 tokens")
@pytest.mark.parametrize("rows", [1, 2], ids=["decode", "prefill"])
def test_a_slot_that_top_k_leaves_unwritten_is_no_index(tree, rows):
    vllm = vllm_on(GB10, tree)
    # Fresh memory holds what looks like a pool id of the sequence.
    vllm["torch"].empty = torch.ones
    table = select(vllm, Batch(Request(2 * POOL, rows), Request(3000, rows)), unwritten=None)
    tokens = sorted(token for token in table[rows - 1].tolist() if token >= 0)
    assert tokens == list(range(2 * POOL)), f"{len(tokens)} entries for {2 * POOL} tokens"


@fails_unpatched(AssertionError, r"expanded to \[0, 1, 4, 5, 6, 7, -1, -1, 1800, 1801, 6\]")
def test_only_pools_that_the_sequence_has_are_expanded(tree):
    ops = vllm_on(GB10, tree)["vllm.models.glm5next.nvidia.ops.kpool_compress"]
    pools = integers([[0, 2, 3, -1, 900], [0, 1, 2, 3, 4]])
    first, second = ops.expand_pools_and_append_tail(pools, integers([7, 1]), 2).tolist()
    assert first == [0, 1, 4, 5, -1, -1, -1, -1, -1, -1, 6], f"expanded to {first}"
    assert second == [-1] * 10 + [0]
