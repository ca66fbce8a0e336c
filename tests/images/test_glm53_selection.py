"""On all three GLM routes, the attention kernel reads the keys that the indexer selected."""

import functools

import pytest

from support.glm import GB10, H100, POOL, ROPE, SM120_PATHS, TOPK, Batch, Request, run_sm90, run_sm120, select, vllm_on
from support.gpu import torch
from support.shipped import proves

BATCHES = {
    # With no context beyond 2,048, the indexer lists every token in order, and there is no tail.
    "short": Batch(Request(1), Request(2046), Request(2048, rows=2)),
    "decode": Batch(*map(Request, (1, 2, 3, 2047, 2048, 2049, 5003, 100_002))),
    "prefill": Batch(Request(3, rows=3), Request(2053, rows=7)),
}
SHORT_BESIDE_LONG = Batch(Request(2), Request(5003))
SM120_ROPE = {"glm53-sm120": 0, "glm53-nope-pad": ROPE}  # the second pads the layer above the backend
NO_KERNEL = "has no decode kernel for this shape: .* topk=2176"


@functools.cache
def table_of(tree, batch):
    return select(vllm_on(GB10, tree), batch)


def assert_selection_is_read(batch, table, read, capacity=None):
    """A kernel of `capacity` entries loses only what does not fit, and never the tail: the newest incomplete pool."""
    own_slots = batch.slots(torch.tensor(batch.contexts)[:, None] - 1 - torch.arange(POOL))
    for context, row, newest, slots in zip(batch.contexts, batch.slots(table), own_slots, read, strict=True):
        selected = set(row[row >= 0].tolist())
        assert len(selected) == min(context, TOPK + context % POOL)
        expected = min(len(selected), capacity or len(selected))
        if len(slots) != expected:
            raise AssertionError(f"at context {context}, {len(selected)} keys are selected and {len(slots)} are read")
        assert len(set(slots) & selected) == expected
        assert set(newest[: context % POOL].tolist()) <= set(slots)


@pytest.mark.parametrize("name", BATCHES)
@pytest.mark.parametrize("image", ["glm53-sm90", *SM120_ROPE])
def test_the_keys_read_are_the_keys_selected(patched, flashinfer, image, name):
    vllm, batch, table = vllm_on(GB10, patched, flashinfer), BATCHES[name], table_of(patched, BATCHES[name])
    if image == "glm53-sm90":
        assert_selection_is_read(batch, table, run_sm90(vllm, batch, table, "fp8").read)
    else:
        assert_selection_is_read(batch, table, run_sm120(vllm, batch, table, SM120_ROPE[image]).read, TOPK)


@proves("sm90-index-kpool", AssertionError, "at context 5003, 2051 keys are selected and 2048 are read")
def test_the_sm90_builder_plans_the_tail_on_hopper_too(tree):
    batch = Batch(Request(5003))
    table = select(vllm_on(H100, tree), batch)
    assert_selection_is_read(batch, table, run_sm90(vllm_on(H100, tree), batch, table, "auto").read)


@proves("sm120-topk-keep-tail", ValueError, NO_KERNEL)
def test_the_sm120_kernel_gets_the_tail(tree, flashinfer):
    batch, table = SHORT_BESIDE_LONG, table_of(tree, SHORT_BESIDE_LONG)
    run = run_sm120(vllm_on(GB10, tree, flashinfer), batch, table, ROPE)
    assert_selection_is_read(batch, table, run.read, max(TOPK, run.slots.shape[1]))


@pytest.mark.parametrize("path", [path for path in SM120_PATHS if path != "plain"])
@pytest.mark.parametrize("image", ["glm53-nope-pad"])  # glm53-sm120 shares the patch
def test_every_other_path_to_the_sm120_kernel_keeps_the_tail(patched, flashinfer, path):
    batch, table = SHORT_BESIDE_LONG, table_of(patched, SHORT_BESIDE_LONG)
    run = run_sm120(vllm_on(GB10, patched, flashinfer), batch, table, ROPE, path)
    assert_selection_is_read(batch, table, run.read, TOPK)
