"""glm53-sm120: the zeros in the cache and the query, the padded table, and the skipped autotunes."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from support.glm import GB10, H100, LATENT, ROPE, SM120_PATHS, TOPK, Batch, Request, run_sm120, sm120_attention, vllm_on
from support.gpu import DEVICE, GPU, noise, torch
from support.shipped import proves

IMAGE = "glm53-sm120"
BATCH = Batch(Request(3000), Request(2500))
AUTOTUNES = ["flashinfer_sparse_mla_decode_autotune_warmup", "flashinfer_autotune"]


@proves("nope-cache-zero-rope", RuntimeError, "pe_dim must be 64")
def test_the_cache_kernel_takes_a_nope_models_entries(tree):
    """Where an entry has room for a rotary part, only the compiled kernel can tell whether it demands one."""
    vllm = vllm_on(GB10, tree)
    table = torch.zeros(BATCH.rows, TOPK, dtype=torch.int32, device=DEVICE)
    if sm120_attention(vllm, BATCH, table, rope=0).cache.shape[-1] < 656:
        assert not cached_rotary_part(tree, torch.empty(5, 1, 0), "fp8_ds_mla").numel(), "an entry has no room for it"
        return
    libraries = list(tree.glob("vllm/_C_stable_libtorch*.so"))
    if not (GPU and libraries):
        pytest.skip("needs a GPU, and an install of vLLM for its compiled kernels")
    torch.ops.load_library(*libraries)
    vllm = vllm_on(GB10, tree, stand_ins={"torch": torch})
    latent, slots = noise(5, LATENT).bfloat16().cuda(), torch.arange(5, device="cuda")
    cache = torch.full((1, 64, 656), 255, dtype=torch.uint8, device="cuda")
    update = vllm["vllm.v1.attention.backend"].MLAAttentionImpl.do_kv_cache_update
    update(None, latent, latent[:, None, :0], cache, slots, "fp8_ds_mla", torch.ones(1, device="cuda"))
    # An entry is the latent in fp8, a scale for each 128 of its values, and the rotary part.
    values, scales, rotary = cache[0, :5].split([LATENT, 16, 2 * ROPE], dim=1)
    stored = values.view(torch.float8_e4m3fn).float() * scales.view(torch.float32).repeat_interleave(128, dim=1)
    torch.testing.assert_close(stored, latent.float(), atol=0.01, rtol=0.07)
    assert not rotary.any()


def cached_rotary_part(tree, k_pe, cache_type):
    write = MagicMock()
    backend = vllm_on(GB10, tree, stand_ins={"vllm._custom_ops.concat_and_cache_mla": write})[
        "vllm.v1.attention.backend"
    ]
    latent, slots = noise(len(k_pe), LATENT), torch.arange(len(k_pe))
    backend.MLAAttentionImpl.do_kv_cache_update(None, latent, k_pe, torch.empty(1, 64, 656), slots, cache_type, 1.0)
    return write.call_args.args[1]


def test_a_packed_cache_gets_zeros_for_a_missing_rotary_part(patched):
    written = cached_rotary_part(patched, torch.empty(5, 1, 0, dtype=torch.bfloat16), "fp8_ds_mla")
    torch.testing.assert_close(written, torch.zeros(5, ROPE, dtype=torch.bfloat16), rtol=0, atol=0)


@pytest.mark.parametrize(("rope", "cache_type"), [(ROPE, "fp8_ds_mla"), (0, "fp8"), (0, "auto")])
def test_other_cache_writes_do_not_change(patched, pristine, rope, cache_type):
    k_pe = noise(5, 1, rope)
    assert torch.equal(cached_rotary_part(patched, k_pe, cache_type), cached_rotary_part(pristine, k_pe, cache_type))


def run(tree, flashinfer, width=TOPK, rope=ROPE, path="plain"):
    table = torch.arange(width, dtype=torch.int32, device=DEVICE).repeat(BATCH.rows, 1)
    return run_sm120(vllm_on(GB10, tree, flashinfer), BATCH, table, rope, path)


@proves("sm120-nope-pad-query", ValueError, "qk_rope_head_dim=0")
def test_a_nope_query_reaches_the_kernel(tree, flashinfer):
    given = run(tree, flashinfer, rope=0)
    assert torch.equal(given.query[..., :LATENT], given.model_query)
    assert not given.query[..., LATENT:].any()


@proves("sm120-topk-2048", ValueError, "has no decode kernel for this shape: .* topk=640")
def test_a_narrow_table_reaches_the_kernel(tree, flashinfer):
    assert run(tree, flashinfer, width=640).read == BATCH.slots(torch.arange(640).repeat(BATCH.rows, 1)).tolist()


@pytest.mark.parametrize("path", SM120_PATHS)
def test_a_nope_query_is_padded_with_zeros(patched, flashinfer, path):
    given = run(patched, flashinfer, rope=0, path=path)
    assert torch.equal(given.query, torch.nn.functional.pad(given.model_query, (0, ROPE)))


def test_a_narrow_table_is_padded_with_no_index(patched, flashinfer):
    padded = torch.tensor([[*range(640), *[-1] * (TOPK - 640)]] * BATCH.rows)
    assert torch.equal(run(patched, flashinfer, width=640).slots, BATCH.slots(padded))


def test_a_model_with_a_rotary_part_reaches_the_kernel_as_before(patched, pristine, flashinfer):
    ours, theirs = run(patched, flashinfer), run(pristine, flashinfer)
    assert torch.equal(ours.query, theirs.query)
    assert torch.equal(ours.slots, theirs.slots)


def warm_up(tree, capability, autotune=True):
    """Run `kernel_warmup` with each of its steps recorded. Gives their names in order, and what was logged once."""
    recorded, prefix = MagicMock(), "vllm.model_executor.warmup"
    vllm = vllm_on(capability, tree, stand_ins={"vllm.logger.init_logger": lambda _: recorded.logger})
    module = vllm[f"{prefix}.kernel_warmup"]
    for name in module.kernel_warmup.__code__.co_names:
        if "warmup" in name or "autotune" in name or name == "is_deep_gemm_supported":
            vllm.stand_ins[f"{prefix}.kernel_warmup.{name}"] = getattr(recorded, name)
    vllm.stand_ins[f"{prefix}.minimax_m3_msa_warmup"] = recorded
    worker = MagicMock(device="cpu")
    worker.vllm_config.cache_config.enable_prefix_caching = False
    worker.vllm_config.kernel_config.enable_flashinfer_autotune = autotune
    module.kernel_warmup(worker)
    return SimpleNamespace(
        steps=[name for name, *_ in recorded.method_calls if not name.startswith("logger.")],
        logged_once=[call.args[0] for call in recorded.logger.info_once.call_args_list],
    )


def assert_skipped_on_a_gb10(tree, step):
    assert step in warm_up(tree, (12, 0)).steps, f"the warm-up has no step named {step}"
    assert step not in warm_up(tree, GB10).steps, f"{step} runs on a GB10"


@proves("skip-sparse-mla-autotune", AssertionError, "runs on a GB10")
def test_the_sparse_mla_autotune_is_skipped_on_capability_12_1(tree):
    assert_skipped_on_a_gb10(tree, "flashinfer_sparse_mla_decode_autotune_warmup")


@proves("skip-flashinfer-autotune", AssertionError, "runs on a GB10")
def test_flashinfers_autotune_is_skipped_on_capability_12_1(tree):
    assert_skipped_on_a_gb10(tree, "flashinfer_autotune")


def test_every_other_warm_up_still_runs_and_the_skip_is_logged(patched, pristine):
    before, after = warm_up(pristine, GB10), warm_up(patched, GB10)
    assert "deep_gemm_warmup" in before.steps
    assert after.steps == [step for step in before.steps if step not in AUTOTUNES]
    (message,) = set(after.logged_once) - set(before.logged_once)
    assert "Skipping FlashInfer autotune because it runs out of memory" in message


@pytest.mark.parametrize("capability", [H100, (10, 0), (12, 0)], ids=str)
def test_other_devices_still_autotune(patched, pristine, capability):
    after = warm_up(patched, capability)
    assert set(AUTOTUNES) <= set(after.steps)
    assert after == warm_up(pristine, capability)


def test_a_disabled_autotune_is_logged_as_before(patched, pristine):
    assert warm_up(patched, GB10, autotune=False).logged_once == warm_up(pristine, GB10, autotune=False).logged_once
