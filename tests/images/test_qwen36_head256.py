import os
import runpy
from enum import Enum
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from support.attention import Base, importable, noise, torch
from support.project import Project, write
from support.upstream import load

IMAGE = "qwen36-head256"
HEADS, KV_HEADS, SCALE = 6, 2, 0.05
AttentionType = Enum("AttentionType", "DECODER ENCODER ENCODER_DECODER")


def launch(tree, head_size, dtype, alibi_slopes=None):
    """The grid and the options with which `context_attention_fwd` launches its kernel, for 1000 tokens."""
    path = "vllm/attention/ops/prefix_prefill.py"
    triton = SimpleNamespace(
        __version__="3.0.0",
        jit=lambda _: MagicMock(),
        cdiv=lambda a, b: -(-a // b),
        next_power_of_2=lambda n: 1 << (n - 1).bit_length(),
    )
    platform = SimpleNamespace(has_device_capability=lambda _: False)
    # The definitions stand inside an `if`, so the file is run whole.
    modules = {
        "triton": vars(triton),
        "triton.language": {"constexpr": None},
        "vllm.platforms": {"current_platform": platform},
    }
    with importable(modules):
        module = runpy.run_path(str(tree / path))
    q, cache, lengths = torch.empty(1, 2, head_size, dtype=dtype), torch.empty(1, 1, 1, 1, 1), torch.ones(1)
    module["context_attention_fwd"](
        q, q, q, q, "auto", cache, cache, torch.empty(1, 1), lengths, lengths, lengths, 1000, alibi_slopes=alibi_slopes
    )
    kernel = module["_fwd_kernel" if alibi_slopes is None else "_fwd_kernel_alibi"].__getitem__
    return kernel.call_args.args[0], kernel.return_value.call_args.kwargs


@pytest.mark.parametrize("alibi_slopes", [None, [0.5, 0.25]], ids=["plain", "alibi"])
@pytest.mark.parametrize(
    ("head_size", "dtype", "block", "warps"),
    [
        (64, "float16", 64, 4),
        (128, "bfloat16", 64, 4),
        (129, "float16", 32, 4),
        (256, "bfloat16", 32, 4),
        (257, "float16", 16, 2),
        (512, "float16", 16, 2),
        (128, "float32", 32, 4),
        (256, "float32", 16, 4),
    ],
)
def test_the_block_follows_head_size_and_type(tree, head_size, dtype, block, warps, alibi_slopes):
    dtype = getattr(torch, dtype)
    grid, options = launch(tree, head_size, dtype, alibi_slopes)
    assert (options["BLOCK_M"], options["BLOCK_N"], options["num_warps"]) == (block, block, warps)
    assert (grid[2] - 1) * block < 1000 <= grid[2] * block
    assert 2 * block * options["BLOCK_DMODEL_PADDED"] * dtype.itemsize <= 32 * 1024


# 320 in fp32 would fit unpadded, or at a block of 8, which Triton's dot cannot take.
@pytest.mark.parametrize(("head_size", "dtype"), [(320, "float32"), (512, "float32"), (576, "float16")])
def test_tiles_that_cannot_fit_are_an_error(tree, head_size, dtype):
    with pytest.raises(ValueError, match=f"head size {head_size} .* needs 64 KB .* 48 KB"):
        launch(tree, head_size, getattr(torch, dtype))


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
    backend = load(
        tree,
        "vllm/attention/backends/xformers.py",
        *("XFormersImpl", "_get_attn_bias", "_set_attn_bias", "_make_alibi_bias"),
        *("_MAX_XFORMERS_HEAD_SIZE", "_FALLBACK_CHUNK_SIZE"),
        torch=torch,
        xops=SimpleNamespace(memory_efficient_attention_forward=small_heads_only),
        AttentionImpl=Base,
        AttentionType=AttentionType,
        XFormersMetadata=None,
        PagedAttention=SimpleNamespace(get_supported_head_sizes=lambda: [128, 192, 256]),
        BlockDiagonalMask=MagicMock(),
        BlockDiagonalCausalMask=MagicMock(),
        LowerTriangularMaskWithTensorBias=MagicMock(),
    )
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
    return impl.forward(*flat, torch.empty(0), metadata, attn_type=AttentionType[kind]).view_as(q)


def inputs(lengths, kv_lengths=None, head_size=256, heads=HEADS, kv_heads=KV_HEADS):
    kv_shape = (sum(kv_lengths or lengths), kv_heads, head_size)
    return noise(sum(lengths), heads, head_size), noise(*kv_shape, seed=1), noise(*kv_shape, seed=2)


def unchunked(q, k, v, lengths, kv_lengths=None, slopes=None, window=None):
    """PyTorch's own attention, a whole sequence at a time. Causal unless the keys have lengths of their own."""
    outputs = []
    for sequence in zip(q.split(lengths), *(tensor.split(kv_lengths or lengths) for tensor in (k, v)), strict=True):
        bias = None
        if not kv_lengths:
            positions = torch.arange(len(sequence[0]))
            behind = positions[:, None] - positions
            bias = -torch.tensor(slopes or [0.0], dtype=torch.float64)[:, None, None] * behind
            bias = bias.masked_fill((behind < 0) | (behind >= (window or len(positions))), -torch.inf)
        by_head = (tensor.double().transpose(0, 1) for tensor in sequence)
        output = torch.nn.functional.scaled_dot_product_attention(*by_head, bias, scale=SCALE, enable_gqa=True)
        outputs.append(output.transpose(0, 1))
    return torch.cat(outputs).to(q.dtype)


@pytest.mark.parametrize(
    ("head_size", "heads", "kv_heads", "dtype"),
    [(256, 24, 4, "float32"), (256, 6, 2, "float16"), (256, 6, 1, "bfloat16"), (192, 2, 2, "float32")],
)
def test_chunked_attention_equals_unchunked(tree, head_size, heads, kv_heads, dtype):
    lengths = [1, 127, 128, 129, 300]
    q, k, v = (tensor.to(getattr(torch, dtype)) for tensor in inputs(lengths, None, head_size, heads, kv_heads))
    torch.testing.assert_close(prefill(tree, q, k, v, lengths), unchunked(q, k, v, lengths))


@pytest.mark.parametrize(
    "options", [{"window": 1}, {"window": 50}, {"window": 200}, {"slopes": [2.0**-n for n in range(1, 7)]}], ids=str
)
def test_a_sliding_window_and_alibi_are_honoured(tree, options):
    lengths = [300, 7]
    q, k, v = inputs(lengths)
    torch.testing.assert_close(prefill(tree, q, k, v, lengths, **options), unchunked(q, k, v, lengths, **options))


@pytest.mark.parametrize(("kind", "lengths"), [("ENCODER", [140, 9]), ("ENCODER_DECODER", [3, 130])])
def test_encoder_and_cross_attention_are_not_causal(tree, kind, lengths):
    encoder_lengths = [140, 9]
    q, k, v = inputs(lengths, encoder_lengths)
    output = prefill(tree, q, k, v, None if kind == "ENCODER" else lengths, encoder_lengths, kind)
    torch.testing.assert_close(output, unchunked(q, k, v, lengths, encoder_lengths))


def test_a_window_outside_the_decoder_is_an_error(tree):
    with pytest.raises(NotImplementedError, match="only supported in decoder self-attention"):
        prefill(tree, *inputs([4]), [4], [4], "ENCODER", window=2)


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
