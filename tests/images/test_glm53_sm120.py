"""glm53-sm120: the zeros in the cache and the query, the padded table, and the skipped autotunes."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from support.glm import GB10, H100, LATENT, ROPE, SM120_PATHS, TOPK, Batch, Request, run_sm120, vllm_on
from support.gpu import DEVICE, noise, torch
from support.shipped import fails_unpatched

IMAGE = "glm53-sm120"
BATCH = Batch(Request(3000), Request(2500))
AUTOTUNES = ["flashinfer_sparse_mla_decode_autotune_warmup", "flashinfer_autotune"]


def cached_rotary_part(tree, k_pe, cache_type):
    write = MagicMock()
    backend = vllm_on(GB10, tree, stand_ins={"vllm._custom_ops.concat_and_cache_mla": write})[
        "vllm.v1.attention.backend"
    ]
    latent, slots = noise(len(k_pe), LATENT), torch.arange(len(k_pe))
    backend.MLAAttentionImpl.do_kv_cache_update(None, latent, k_pe, torch.empty(1, 64, 656), slots, cache_type, 1.0)
    return write.call_args.args[1]


@fails_unpatched(AssertionError, r"'shape' do not match: torch.Size\(\[5, 0\]\)")
def test_a_packed_cache_gets_zeros_for_a_missing_rotary_part(tree):
    written = cached_rotary_part(tree, torch.empty(5, 1, 0, dtype=torch.bfloat16), "fp8_ds_mla")
    torch.testing.assert_close(written, torch.zeros(5, ROPE, dtype=torch.bfloat16), rtol=0, atol=0)


@pytest.mark.parametrize(("rope", "cache_type"), [(ROPE, "fp8_ds_mla"), (0, "fp8"), (0, "auto")])
def test_other_cache_writes_do_not_change(patched, pristine, rope, cache_type):
    k_pe = noise(5, 1, rope)
    assert torch.equal(cached_rotary_part(patched, k_pe, cache_type), cached_rotary_part(pristine, k_pe, cache_type))


def run(tree, flashinfer, width=TOPK, rope=ROPE, path="plain"):
    table = torch.arange(width, dtype=torch.int32, device=DEVICE).repeat(BATCH.rows, 1)
    return run_sm120(vllm_on(GB10, tree, flashinfer), BATCH, table, rope, path)


@fails_unpatched(ValueError, "qk_rope_head_dim=0")
@pytest.mark.parametrize("path", SM120_PATHS)
def test_a_nope_query_is_padded_with_zeros(tree, flashinfer, path):
    given = run(tree, flashinfer, rope=0, path=path)
    assert torch.equal(given.query, torch.nn.functional.pad(given.model_query, (0, ROPE)))


@fails_unpatched(ValueError, "has no decode kernel for this shape: .* topk=640")
def test_a_narrow_table_is_padded_with_no_index(tree, flashinfer):
    padded = torch.tensor([[*range(640), *[-1] * (TOPK - 640)]] * BATCH.rows)
    assert torch.equal(run(tree, flashinfer, width=640).slots, BATCH.slots(padded))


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
    worker = MagicMock()
    worker.vllm_config.kernel_config.enable_flashinfer_autotune = autotune
    module.kernel_warmup(worker)
    return SimpleNamespace(
        steps=[name for name, *_ in recorded.method_calls if not name.startswith("logger.")],
        logged_once=[call.args[0] for call in recorded.logger.info_once.call_args_list],
    )


@fails_unpatched(AssertionError, "'{step}' not in")
@pytest.mark.parametrize("step", AUTOTUNES)
def test_an_autotune_is_skipped_on_capability_12_1(tree, step):
    assert step not in warm_up(tree, GB10).steps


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
