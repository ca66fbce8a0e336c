"""qwen36-head256: the prefix-prefill kernel's blocks, and the PyTorch fallback for large heads."""

import os
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from support import prefix_prefill
from support.gpu import needs_gpu, noise, torch
from support.project import Project, write
from support.shipped import proves
from support.triton_aot import shared_memory
from support.upstream import Upstream

IMAGE = "qwen36-head256"
HEADS, KV_HEADS, SCALE = 6, 2, 0.05
BI_V100_BYTES = 48 * 1024
needs_the_fallback = proves("xformers-large-head-fallback", NotImplementedError, "xformers cannot run this head size")


@proves("prefix-prefill-block-64", AssertionError, "block .* and 8 warps")
def test_head_size_128_runs_with_block_64_and_4_warps(tree):
    ((_, _, options),) = prefix_prefill.launches(tree, 128, torch.float16)
    chosen = options["BLOCK_M"], options["num_warps"]
    assert chosen == (64, 4), "block {} and {} warps".format(*chosen)


@pytest.mark.parametrize("alibi", [False, True], ids=["plain", "alibi"])
@pytest.mark.parametrize(
    ("head_size", "dtype", "block", "warps"),
    [
        (64, "float16", 64, 4),
        (128, "bfloat16", 64, 4),
        (136, "float16", 32, 4),
        (256, "bfloat16", 32, 4),
        (264, "float16", 16, 2),
        (512, "float16", 16, 2),
        (128, "float32", 32, 4),
        (256, "float32", 16, 4),
    ],
)
def test_the_block_follows_head_size_and_type(patched, head_size, dtype, block, warps, alibi):
    ((_, grid, options),) = prefix_prefill.launches(patched, head_size, getattr(torch, dtype), alibi)
    assert (options["BLOCK_M"], options["BLOCK_N"], options["num_warps"]) == (block, block, warps)
    assert (grid[2] - 1) * block < 100 <= grid[2] * block


@proves("prefix-prefill-block-by-head-size", AssertionError, "the kernel asks for .* bytes of shared memory")
def test_the_kernel_compiles_within_48_kb(tree, tmp_path):
    """At the model's head size, and for capability 8.0, since Triton has no target for a BI-V100."""
    (size,) = shared_memory(80, tmp_path, prefix_prefill.launches, (tree, 256, torch.float16))
    assert 0 < size <= BI_V100_BYTES, f"the kernel asks for {size} bytes of shared memory"


@needs_gpu
@pytest.mark.parametrize("alibi", [False, True], ids=["plain", "alibi"])
@pytest.mark.parametrize(
    ("head_size", "dtype"), [(256, "float16"), (256, "bfloat16"), (256, "float32"), (128, "float16"), (512, "float16")]
)
def test_the_kernel_attends_to_the_prefix_and_the_new_tokens(patched, head_size, dtype, alibi):
    lengths = [(0, 1), (0, 100), (1, 31), (33, 32), (1000, 257), (4096, 3)]
    sequences, call = prefix_prefill.prompts(lengths, 24, 4, head_size, getattr(torch, dtype), "cuda")
    slopes = 2 ** -torch.linspace(1, 8, 24, device="cuda") if alibi else None
    prefix_prefill.module(patched).context_attention_fwd(**call, alibi_slopes=slopes)
    expected = torch.cat([whole(*sequence, head_size**-0.5, slopes=slopes) for sequence in sequences])
    tolerance = 0.03 if dtype == "bfloat16" else 0.015  # Triton multiplies fp32 as TF32, with the precision of fp16
    torch.testing.assert_close(call["o"].double(), expected, atol=tolerance, rtol=0)


# 320 in fp32 would fit unpadded, or at a block of 8, which Triton's dot cannot take.
@pytest.mark.parametrize(("head_size", "dtype"), [(320, "float32"), (512, "float32"), (576, "float16")])
def test_tiles_that_cannot_fit_are_an_error(patched, head_size, dtype):
    with pytest.raises(ValueError, match=f"head size {head_size} .* needs 64 KB .* 48 KB"):
        prefix_prefill.launches(patched, head_size, getattr(torch, dtype))


def test_the_stacked_patches_refuse_the_wrong_order(tmp_path, real_downloads):
    project = Project(tmp_path / "repo", os.environ | {"SERIES_CACHE_DIR": str(real_downloads / "cache")})
    project.copy_shipped(IMAGE)
    first, second, third = (line for line in project.read(f"series/{IMAGE}").splitlines() if line.endswith(".patch"))
    write(project.root / "series" / IMAGE, f"{second}\n{first}\n{third}\n")
    assert f"{second} does not apply to vllm/attention/ops/prefix_prefill.py" in project.refused(f"apply {IMAGE}")


def small_heads_only(query, key, value, **_):
    if query.shape[-1] > 128:
        raise NotImplementedError("xformers cannot run this head size on BI-V100")
    return query + key * value


def prefill(tree, q, k, v, lengths, encoder_lengths=None, kind="DECODER", slopes=None, window=None):
    """Run `XFormersImpl.forward` on a batch of prompts with no cached prefix."""
    xformers = MagicMock()
    xformers.ops.memory_efficient_attention_forward = small_heads_only
    paged = SimpleNamespace(get_supported_head_sizes=lambda: [128, 192, 256])
    stand_ins = {"xformers": xformers, "xformers.ops.fmha.attn_bias": MagicMock()}
    stand_ins["vllm.attention.ops.paged_attn.PagedAttention"] = paged
    backend = Upstream(tree, stand_ins=stand_ins)["vllm.attention.backends.xformers"]
    metadata = MagicMock(
        seq_lens=lengths,
        encoder_seq_lens=encoder_lengths,
        num_prefill_tokens=len(q),
        num_encoder_tokens=len(k),
        num_decode_tokens=0,
        decode_metadata=None,
        attn_bias=None,
    )
    metadata.prefill_metadata = metadata
    impl = backend.XFormersImpl(q.shape[1], q.shape[2], SCALE, k.shape[1], slopes, window, "auto")
    flat = (tensor.flatten(1) for tensor in (q, k, v))
    return impl.forward(*flat, torch.empty(0), metadata, attn_type=backend.AttentionType[kind]).view_as(q)


def inputs(lengths, kv_lengths=None, head_size=256, heads=HEADS, kv_heads=KV_HEADS):
    kv_shape = (sum(kv_lengths or lengths), kv_heads, head_size)
    return noise(sum(lengths), heads, head_size), noise(*kv_shape, seed=1), noise(*kv_shape, seed=2)


def whole(q, k, v, scale, causal=True, slopes=None, window=None):
    """PyTorch's own attention over one sequence, in float64. The queries are its last tokens."""
    positions = torch.arange(len(k), device=k.device)
    bias = None
    if causal:
        behind = positions[-len(q) :, None] - positions
        slopes = torch.as_tensor([0.0] if slopes is None else slopes, dtype=torch.float64, device=k.device)
        bias = (-slopes[:, None, None] * behind).masked_fill((behind < 0) | (behind >= (window or len(k))), -torch.inf)
    by_head = (tensor.double().transpose(0, 1) for tensor in (q, k, v))
    return torch.nn.functional.scaled_dot_product_attention(*by_head, bias, scale=scale, enable_gqa=True).transpose(
        0, 1
    )


def unchunked(q, k, v, lengths, kv_lengths=None, **options):
    """A batch, a whole sequence at a time. Causal unless the keys have lengths of their own."""
    sequences = zip(q.split(lengths), *(tensor.split(kv_lengths or lengths) for tensor in (k, v)), strict=True)
    return torch.cat([whole(*sequence, SCALE, not kv_lengths, **options) for sequence in sequences]).to(q.dtype)


@needs_the_fallback
@pytest.mark.parametrize(
    ("head_size", "heads", "kv_heads", "dtype"),
    [(256, 24, 4, "float32"), (256, 6, 2, "float16"), (256, 6, 1, "bfloat16"), (192, 2, 2, "float32")],
)
def test_chunked_attention_equals_unchunked(tree, head_size, heads, kv_heads, dtype):
    lengths = [1, 127, 128, 129, 300]
    q, k, v = (tensor.to(getattr(torch, dtype)) for tensor in inputs(lengths, None, head_size, heads, kv_heads))
    torch.testing.assert_close(prefill(tree, q, k, v, lengths), unchunked(q, k, v, lengths))


@needs_the_fallback
@pytest.mark.parametrize(
    "options", [{"window": 1}, {"window": 50}, {"window": 200}, {"slopes": [2.0**-n for n in range(1, 7)]}], ids=str
)
def test_a_sliding_window_and_alibi_are_honoured(tree, options):
    lengths = [300, 7]
    q, k, v = inputs(lengths)
    torch.testing.assert_close(prefill(tree, q, k, v, lengths, **options), unchunked(q, k, v, lengths, **options))


@needs_the_fallback
@pytest.mark.parametrize(("kind", "lengths"), [("ENCODER", [140, 9]), ("ENCODER_DECODER", [3, 130])])
def test_encoder_and_cross_attention_are_not_causal(tree, kind, lengths):
    encoder_lengths = [140, 9]
    q, k, v = inputs(lengths, encoder_lengths)
    output = prefill(tree, q, k, v, None if kind == "ENCODER" else lengths, encoder_lengths, kind)
    torch.testing.assert_close(output, unchunked(q, k, v, lengths, encoder_lengths))


def test_a_window_outside_the_decoder_is_an_error(patched):
    with pytest.raises(NotImplementedError, match="only supported in decoder self-attention"):
        prefill(patched, *inputs([4]), [4], [4], "ENCODER", window=2)


@needs_the_fallback
def test_the_scores_of_100_000_tokens_take_1_2_gb(tree):
    sizes = []

    class Allocations(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if torch.is_tensor(result) and result.dtype == torch.float32:
                sizes.append(result.nbytes)
            return result

    # Meta tensors have sizes and no memory.
    q, k, v = (torch.empty(100_000, heads, 256, dtype=torch.float16, device="meta") for heads in (24, 4, 4))
    with Allocations():
        prefill(tree, q, k, v, [100_000])
    assert 1.2e9 < max(sizes) < 1.25e9


def test_small_heads_still_go_to_xformers(patched, pristine):
    q, k, v = inputs([5, 3], head_size=128)
    assert torch.equal(prefill(patched, q, k, v, [5, 3]), prefill(pristine, q, k, v, [5, 3]))
