import runpy
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from support.attention import (
    HEADS,
    PATHS,
    ROPE,
    SCALE,
    TOKENS,
    Base,
    assert_same_calls,
    noise,
    run_sm120,
    slots_of,
    sparse_attention,
    table_given,
    topk_table,
    torch,
)
from support.upstream import load

IMAGE = "glm53-nope-pad"
SWITCH = "VLLM_MLA_NOPE_PAD_ROPE"
HIDDEN, NOPE, RANK, VALUE = 24, 16, 12, 8


class Attention(Base):
    """Dense causal MLA, which splits its input by the widths that it was built with."""

    def __call__(self, q, kv_c, k_pe, output_shape, q_dcp_replicated):
        self.given = {"q": q, "kv_c": kv_c, "k_pe": k_pe, "replicated": q_dcp_replicated}
        q_nope, q_pe = q.split([self.qk_nope_head_dim, self.qk_rope_head_dim], dim=-1)
        k_nope, v = self.kv_b_proj(kv_c)[0].view(TOKENS, HEADS, -1).split([NOPE, VALUE], dim=-1)
        logits = torch.einsum("qhd,khd->hqk", q_nope, k_nope) + torch.einsum("qhd,kd->hqk", q_pe, k_pe[:, 0])
        logits = logits * self.scale + torch.full((TOKENS, TOKENS), -torch.inf).triu(1)
        return torch.einsum("hqk,khd->qhd", logits.softmax(-1), v).reshape(output_shape)


class Linear(Base):
    def __call__(self, x):
        return x @ noise(x.shape[-1], self.width, seed=self.width), None

    def _local_view(self, heads):
        return heads[:, :HEADS]


class PluggableLayer:
    register = staticmethod(lambda _: lambda layer: layer)


def environment(tree):
    return runpy.run_path(str(tree / "vllm/envs.py"))


def run_layer(tree, rope=0, q_rank=None, dcp_ranks=1):
    """Build the MLA wrapper and run it. Gives its inner attention and its output."""
    variables = environment(tree)["environment_variables"]
    mla = load(
        tree,
        "vllm/model_executor/layers/mla.py",
        *("MLAModules", "MultiHeadLatentAttentionWrapper"),
        torch=torch,
        dataclass=dataclass,
        PluggableLayer=PluggableLayer,
        MLAAttention=Attention,
        envs=SimpleNamespace(**{name: read() for name, read in variables.items() if name == SWITCH}),
    )
    q_proj = Linear(width=dcp_ranks * HEADS * (NOPE + rope), qrep_active=dcp_ranks > 1, group_size=dcp_ranks)
    modules = mla.MLAModules(
        kv_a_layernorm=torch.tanh,
        kv_b_proj=Linear(width=HEADS * (NOPE + VALUE)),
        rotary_emb=(lambda _, q, k: (q.flip(-1), k.flip(-1))) if rope else None,
        o_proj=Linear(width=HIDDEN),
        fused_qkv_a_proj=Linear(width=(q_rank or 0) + RANK + rope),
        kv_a_proj_with_mqa=Linear(width=RANK + rope),
        q_a_layernorm=torch.tanh,
        q_b_proj=q_proj,
        q_proj=q_proj,
        indexer=None,
        is_sparse=False,
        topk_indices_buffer=None,
    )
    layer = mla.MultiHeadLatentAttentionWrapper(HIDDEN, HEADS, SCALE, NOPE, rope, VALUE, q_rank, RANK, modules)
    return layer.mla_attn, layer.forward(torch.arange(TOKENS), noise(TOKENS, HIDDEN))


@pytest.mark.parametrize("q_rank", [None, 6])
@pytest.mark.parametrize("dcp_ranks", [1, 2])
def test_padding_reaches_the_inner_attention_and_changes_no_result(tree, monkeypatch, q_rank, dcp_ranks):
    monkeypatch.setenv(SWITCH, "0")
    plain, expected = run_layer(tree, q_rank=q_rank, dcp_ranks=dcp_ranks)
    monkeypatch.setenv(SWITCH, "1")
    padded, output = run_layer(tree, q_rank=q_rank, dcp_ranks=dcp_ranks)
    assert (padded.qk_rope_head_dim, padded.scale) == (ROPE, SCALE)
    assert torch.equal(padded.given["k_pe"], torch.zeros(TOKENS, 1, ROPE))
    for name in ["q", "replicated"] if dcp_ranks > 1 else ["q"]:
        query, padding = padded.given[name].split([NOPE, ROPE], dim=-1)
        assert torch.equal(query, plain.given[name])
        assert not padding.any()
    torch.testing.assert_close(output, expected)


@pytest.mark.parametrize(("switch", "rope"), [(None, 0), ("0", 0), ("1", ROPE), ("1", 32)])
def test_nothing_changes_with_the_switch_off_or_with_a_rotary_part(patched, pristine, monkeypatch, switch, rope):
    monkeypatch.delenv(SWITCH, raising=False)
    if switch:
        monkeypatch.setenv(SWITCH, switch)
    (ours, output), (theirs, expected) = run_layer(patched, rope), run_layer(pristine, rope)
    assert ours.qk_rope_head_dim == theirs.qk_rope_head_dim == rope
    torch.testing.assert_close((ours.given, output), (theirs.given, expected), rtol=0, atol=0)


def test_vllm_knows_the_switch(tree, monkeypatch):
    validate = environment(tree)["validate_environ"]
    monkeypatch.setitem(validate.__globals__, "os", SimpleNamespace(environ={"VLLM_MISSPELT": "1"}))
    with pytest.raises(ValueError, match="VLLM_MISSPELT"):
        validate(hard_fail=True)
    monkeypatch.setitem(validate.__globals__, "os", SimpleNamespace(environ={SWITCH: "1"}))
    validate(hard_fail=True)


def decodable(tree):
    """The (heads, width) pairs that FlashInfer hands to its DSv3.2 decode kernel."""
    dispatch = load(
        tree,
        "flashinfer/mla/_sparse_mla_sm120.py",
        *("_decode_dsv3_2_dispatchable", "_DECODE_DSV3_2_DISPATCH"),
        *("_DECODE_DSV3_2_PAGE_BLOCK_SIZE", "_DECODE_MAX_TOKENS"),
    )
    pairs = ((heads, width) for heads in range(4, 257, 4) for width in range(64, 4097, 64))
    return {pair for pair in pairs if dispatch._decode_dsv3_2_dispatchable(1, *pair, 576, 64)}


def test_the_decode_dispatch_gains_width_2176_and_nothing_else(tree, pristine):
    assert decodable(tree) == decodable(pristine) | {(heads, 2176) for heads in (8, 16, 32, 64, 128)}


@pytest.mark.parametrize("path", PATHS)
def test_a_wide_table_keeps_its_tail(tree, path):
    table = topk_table(2176)
    run = run_sm120(tree, path, table, index_kpool=4)
    kept = slots_of(table[:, [*range(2045), 2048, 2049, 2050]])
    assert torch.equal(table_given(run), kept)
    torch.testing.assert_close(run.output, sparse_attention(run.query, run.cache, kept))


@pytest.mark.parametrize(
    ("width", "config", "tail"),
    [
        (2176, {}, 0),
        (2176, {"index_kpool": None}, 0),
        (2176, {"index_kpool": 1}, 0),
        (2176, {"index_kpool": 16}, 15),
        (2050, {"index_kpool": 16}, 2),
    ],
)
def test_the_tail_is_as_long_as_the_pool_and_the_table_allow(tree, width, config, tail):
    table = topk_table(width)
    kept = table[:, [*range(2048 - tail), *range(2048, 2048 + tail)]]
    assert torch.equal(table_given(run_sm120(tree, "plain", table, **config)), slots_of(kept))


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("width", [1024, 2048])
def test_a_table_that_fits_reaches_the_kernel_as_before(patched, pristine, path, width):
    ours, theirs = (run_sm120(tree, path, topk_table(width), index_kpool=4) for tree in (patched, pristine))
    assert_same_calls(ours, theirs)
