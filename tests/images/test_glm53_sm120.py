from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from support.attention import (
    LATENT,
    PATHS,
    ROPE,
    TOKENS,
    Base,
    assert_same_calls,
    importable,
    noise,
    run_sm120,
    slots_of,
    sparse_attention,
    table_given,
    topk_table,
    torch,
)
from support.upstream import load

IMAGE = "glm53-sm120"


def cached_rotary_part(tree, k_pe, cache_type):
    backend = load(
        tree,
        "vllm/v1/attention/backend.py",
        "MLAAttentionImpl",
        torch=torch,
        AttentionImplBase=Base,
        Generic=list,
        T=None,
        abstractmethod=lambda method: method,
    )
    write = MagicMock()
    with importable({"vllm._custom_ops": {"concat_and_cache_mla": write}}):
        backend.MLAAttentionImpl.do_kv_cache_update(
            None, noise(TOKENS, LATENT), k_pe, torch.empty(1, 64, 656), torch.arange(TOKENS), cache_type, 1.0
        )
    return write.call_args.args[1]


def test_a_packed_cache_gets_zeros_for_a_missing_rotary_part(tree):
    written = cached_rotary_part(tree, torch.empty(TOKENS, 1, 0, dtype=torch.bfloat16), "fp8_ds_mla")
    torch.testing.assert_close(written, torch.zeros(TOKENS, ROPE, dtype=torch.bfloat16), rtol=0, atol=0)


@pytest.mark.parametrize(("rope", "cache_type"), [(ROPE, "fp8_ds_mla"), (0, "fp8"), (0, "auto")])
def test_other_cache_writes_do_not_change(patched, pristine, rope, cache_type):
    k_pe = noise(TOKENS, 1, rope)
    assert torch.equal(cached_rotary_part(patched, k_pe, cache_type), cached_rotary_part(pristine, k_pe, cache_type))


@pytest.mark.parametrize("path", PATHS)
def test_a_nope_query_is_padded_and_attends_as_it_would_unpadded(tree, path):
    table = topk_table(2048)
    run = run_sm120(tree, path, table, rope=0)
    assert {call.qk_rope_head_dim for call in run.calls} == {ROPE}
    given = torch.cat([call.query[:, 0] for call in run.calls])
    assert torch.equal(given[..., :LATENT], run.query)
    assert torch.equal(given[..., LATENT:], torch.zeros(*run.query.shape[:2], ROPE))
    torch.testing.assert_close(run.output, sparse_attention(run.query, run.cache, slots_of(table)))


@pytest.mark.parametrize("path", PATHS)
def test_a_wide_table_is_cut_to_2048(tree, path):
    table = topk_table(2176)
    assert torch.equal(table_given(run_sm120(tree, path, table)), slots_of(table[:, :2048]))


@pytest.mark.parametrize("path", PATHS)
def test_a_narrow_table_is_padded_with_no_index(tree, path):
    table = topk_table(640)
    run = run_sm120(tree, path, table)
    assert table_given(run).tolist() == [row + [-1] * (2048 - 640) for row in slots_of(table).tolist()]
    torch.testing.assert_close(run.output, sparse_attention(run.query, run.cache, slots_of(table)))


@pytest.mark.parametrize("path", PATHS)
def test_a_model_with_a_rotary_part_reaches_the_kernel_as_before(patched, pristine, path):
    assert_same_calls(run_sm120(patched, path, topk_table(2048)), run_sm120(pristine, path, topk_table(2048)))


AUTOTUNES = ["flashinfer_sparse_mla_decode_autotune_warmup", "flashinfer_autotune"]


def warm_up(tree, autotune=True):
    """Run `kernel_warmup` with every global recorded, and give the calls in order."""
    path, world = "vllm/model_executor/warmup/kernel_warmup.py", MagicMock()
    names = load(tree, path, "kernel_warmup").kernel_warmup.__code__.co_names
    stand_ins = {name: getattr(world, name) for name in names if name not in {"getattr", "list", "all", "Exception"}}
    stand_ins |= {"envs": MagicMock(VLLM_ALLREDUCE_USE_FLASHINFER_PCIE_IPC=False), "time": MagicMock()}
    worker = MagicMock()
    worker.vllm_config.kernel_config.enable_flashinfer_autotune = autotune
    minimax = {"minimax_m3_msa_warmup": world.minimax_m3_msa_warmup}
    with importable({"vllm.model_executor.warmup.minimax_m3_msa_warmup": minimax}):
        load(tree, path, "kernel_warmup", **stand_ins).kernel_warmup(worker)
    return SimpleNamespace(
        steps=[name for name, *_ in world.method_calls if not name.startswith("logger.")],
        logged_once=[call.args[0] for call in world.logger.info_once.call_args_list],
    )


@pytest.mark.parametrize("step", AUTOTUNES)
def test_an_autotune_is_skipped(tree, step):
    assert step not in warm_up(tree).steps


def test_the_skipped_autotune_is_logged_once(tree):
    (message,) = [message for message in warm_up(tree).logged_once if "Skipping FlashInfer autotune" in message]
    assert "out of memory" in message


def test_every_other_warm_up_still_runs(patched, pristine):
    before = warm_up(pristine).steps
    assert {*AUTOTUNES, "deep_gemm_warmup"} <= set(before)
    assert warm_up(patched).steps == [step for step in before if step not in AUTOTUNES]


def test_a_disabled_autotune_is_logged_as_before(patched, pristine):
    assert warm_up(patched, autotune=False).logged_once == warm_up(pristine, autotune=False).logged_once
