"""Inputs and a reference for the QSA decode kernel, shared by its tests and its benchmark."""

import importlib.util
from itertools import accumulate, pairwise

import torch

from support.triton_aot import Recorder

KERNEL = "sglang/srt/layers/attention/qsa_fa_fallback.py"


def import_file(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))  # leaves no __pycache__ in the tree
    return module


def offsets(lengths, device):
    return torch.tensor([0, *accumulate(lengths)], dtype=torch.int32, device=device)


def decode_call(lengths, heads, kv_heads, head_dim, dtype, device, longest=None):
    """Keyword arguments as the backend passes them. Its scratch is uninitialised past the last sequence: NaN here."""
    longest = max(lengths, default=0) if longest is None else longest
    generator = torch.Generator(device).manual_seed(0)
    q, k, v = (
        torch.randn(rows, count, head_dim, generator=generator, device=device).to(dtype)
        for rows, count in [(len(lengths), heads), *[(len(lengths) * longest, kv_heads)] * 2]
    )
    k[sum(lengths) :] = v[sum(lengths) :] = torch.nan
    return {
        "q": q,
        "k": k,
        "v": v,
        "cu_seqlens_q": offsets([1] * len(lengths), device),
        "cu_seqlens_k": offsets(lengths, device),
        "max_seqlen_q": 1,
        "max_seqlen_k": longest,
        # Sharp enough that the result is no near-zero average, which any tolerance would pass.
        "softmax_scale": 3 * head_dim**-0.5,
        "causal": True,
    }


def reference(q, k, v, cu_seqlens_k, softmax_scale, **_):
    """One sequence at a time, in float64. A sequence with no keys gives zeros."""
    out = torch.zeros(q.shape, dtype=torch.float64, device=q.device)
    for row, (begin, end) in enumerate(pairwise(cu_seqlens_k.tolist())):
        keys, values = (x[begin:end].double().repeat_interleave(q.shape[1] // k.shape[1], dim=1) for x in (k, v))
        scores = torch.einsum("hd,nhd->hn", q[row].double(), keys) * softmax_scale
        out[row] = torch.einsum("hn,nhd->hd", scores.softmax(-1), values)
    return out


def check(out, call):
    """Gives the largest error, which must be within two roundings of the type."""
    q = call["q"]
    assert (out.shape, out.dtype) == (q.shape, q.dtype)
    expected, tolerance = reference(**call), 2 * torch.finfo(q.dtype).eps
    torch.testing.assert_close(out.double(), expected, atol=tolerance, rtol=tolerance)
    return (out - expected).abs().max().item() if out.numel() else 0.0


def check_replay(attend, heads, kv_heads, head_dim, dtype, batch, longest=2051):
    """Capture at one key a sequence, as the backend does, then replay under other lengths and queries."""
    call = decode_call([longest] * batch, heads, kv_heads, head_dim, dtype, "cuda")
    call["cu_seqlens_k"].copy_(offsets([1] * batch, "cuda"))
    attend(**call)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = attend(**call)
    errors = []
    for pattern in ([longest], [0, longest, 1, 65, longest // 3], [0], [longest - 1, 33]):
        call["cu_seqlens_k"].copy_(offsets((pattern * batch)[:batch], "cuda"))
        call["q"].copy_(call["q"].roll(1, -1))
        graph.replay()
        errors.append(check(out, call))
    return max(errors)


def launches(tree, call):
    """What a call would launch on a device of 48 multiprocessors. Runs nothing."""
    module, seen = import_file(tree / KERNEL), []
    recorders = {name: Recorder(value, seen) for name, value in vars(module).items() if name.endswith("_kernel")}
    vars(module).update(recorders, _num_sms=lambda device: 48)
    module.triton_varlen_attn_func(**call)
    return seen
