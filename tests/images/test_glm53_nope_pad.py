"""glm53-nope-pad: the padded MLA layer, and how the top-k table is narrowed."""

from types import SimpleNamespace

import pytest

from support.glm import GB10, ROPE, SCALE, TOPK, Batch, Request, run_sm120, vllm_on
from support.gpu import DEVICE, noise, torch
from support.shipped import proves
from support.upstream import Upstream

IMAGE = "glm53-nope-pad"
SWITCH = "VLLM_MLA_NOPE_PAD_ROPE"
TOKENS, HEADS, HIDDEN, NOPE, RANK, VALUE = 5, 2, 24, 16, 12, 8


class Attention(SimpleNamespace):
    """Dense causal MLA, which splits its input by the widths that it was built with."""

    def __call__(self, q, kv_c, k_pe, output_shape, q_dcp_replicated):
        self.given = {"q": q, "kv_c": kv_c, "k_pe": k_pe, "replicated": q_dcp_replicated}
        q_nope, q_pe = q.split([self.qk_nope_head_dim, self.qk_rope_head_dim], dim=-1)
        k_nope, v = self.kv_b_proj(kv_c)[0].view(TOKENS, HEADS, -1).split([NOPE, VALUE], dim=-1)
        logits = torch.einsum("qhd,khd->hqk", q_nope, k_nope) + torch.einsum("qhd,kd->hqk", q_pe, k_pe[:, 0])
        logits = logits * self.scale + torch.full((TOKENS, TOKENS), -torch.inf).triu(1)
        return torch.einsum("hqk,khd->qhd", logits.softmax(-1), v).reshape(output_shape)


class Linear(SimpleNamespace):
    def __call__(self, x):
        return x @ noise(x.shape[-1], self.width, seed=self.width), None

    def _local_view(self, heads):
        return heads[:, :HEADS]


def run_layer(tree, rope=0, q_rank=None, dcp_ranks=1):
    """Build the MLA wrapper and run it. Gives its inner attention and its output."""
    stand_ins = {"vllm.model_executor.layers.attention.MLAAttention": Attention}
    mla = vllm_on(GB10, tree, stand_ins=stand_ins)["vllm.model_executor.layers.mla"]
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


@proves("nope-pad-rope", ValueError, "qk_rope_head_dim=0")
def test_a_nope_layer_builds_an_attention_that_the_sm120_kernel_serves(tree, flashinfer, monkeypatch):
    monkeypatch.setenv(SWITCH, "0")
    _, expected = run_layer(tree)
    monkeypatch.setenv(SWITCH, "1")
    inner, output = run_layer(tree)
    torch.testing.assert_close(output, expected)
    batch, table = Batch(Request(4096)), torch.arange(TOPK, dtype=torch.int32, device=DEVICE)[None]
    run = run_sm120(vllm_on(GB10, tree, flashinfer), batch, table, inner.qk_rope_head_dim)
    assert run.read == batch.slots(table).tolist()


@pytest.mark.parametrize("q_rank", [None, 6])
@pytest.mark.parametrize("dcp_ranks", [1, 2])
def test_padding_reaches_the_inner_attention_and_changes_no_result(patched, monkeypatch, q_rank, dcp_ranks):
    monkeypatch.setenv(SWITCH, "0")
    plain, expected = run_layer(patched, q_rank=q_rank, dcp_ranks=dcp_ranks)
    monkeypatch.setenv(SWITCH, "1")
    padded, output = run_layer(patched, q_rank=q_rank, dcp_ranks=dcp_ranks)
    assert padded.qk_rope_head_dim == ROPE, f"the inner attention has a rotary width of {padded.qk_rope_head_dim}"
    assert padded.scale == SCALE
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


def test_vllm_knows_the_switch(patched):
    envs = Upstream(patched)["vllm.envs"]
    envs.os = SimpleNamespace(environ={SWITCH: "1"})
    envs.validate_environ(hard_fail=True)


def narrowed(tree, flashinfer, row, index_kpool):
    """The token positions that reach the kernel, column by column, from a table of this one row."""
    batch, table = Batch(Request(4096)), torch.tensor([row], dtype=torch.int32, device=DEVICE)
    vllm = vllm_on(GB10, tree, flashinfer, text_config={"index_kpool": index_kpool})
    position = {slot: at for at, slot in enumerate(batch.slots(torch.arange(4096)[None])[0].tolist())}
    return [position.get(slot, -1) for slot in run_sm120(vllm, batch, table, ROPE).slots[0].tolist()]


@pytest.mark.parametrize(("index_kpool", "tail"), [(None, 0), (4, 0), (4, 1), (16, 15)])
def test_each_token_of_the_tail_takes_one_of_the_last_columns(patched, flashinfer, index_kpool, tail):
    columns = narrowed(patched, flashinfer, [*range(TOPK + tail), *[-1] * (128 - tail)], index_kpool)
    assert columns[: TOPK - tail] == list(range(TOPK - tail))
    assert sorted(columns[TOPK - tail :]) == list(range(TOPK, TOPK + tail))


@pytest.mark.parametrize("width", [1024, 2048])
def test_a_table_that_fits_reaches_the_kernel_as_before(patched, pristine, flashinfer, width):
    row = list(range(width))
    assert narrowed(patched, flashinfer, row, 4) == narrowed(pristine, flashinfer, row, 4) == row
