"""Inputs for vLLM 0.6.3's prefix-prefill kernel, which attends to a cached prefix and to the new tokens."""

from itertools import accumulate
from types import SimpleNamespace

from support.gpu import noise, torch
from support.triton_aot import Recorder
from support.upstream import Upstream

PAGE = 16


def module(tree):
    """The kernel's module on a device below capability 8.0, for which upstream chooses its smaller block."""
    platform = SimpleNamespace(has_device_capability=lambda _: False)
    return Upstream(tree, stand_ins={"vllm.platforms.current_platform": platform})["vllm.attention.ops.prefix_prefill"]


def prompts(lengths, heads, kv_heads, head_size, dtype, device="cpu"):
    """`lengths` holds (cached tokens, new tokens). Gives each sequence's (q, k, v), and the call's arguments."""
    per_sequence = -(-max(map(sum, lengths)) // PAGE)
    pages = noise(len(lengths) * per_sequence).argsort().view(len(lengths), -1)
    k, v = (noise(pages.numel(), PAGE, kv_heads, head_size, seed=seed).to(device, dtype) for seed in (1, 2))
    sequences, new_keys = [], []
    for (cached, new), own in zip(lengths, pages, strict=True):
        keys = [x[own].flatten(0, 1)[: cached + new] for x in (k, v)]
        sequences.append((3 * noise(new, heads, head_size, seed=3).to(device, dtype), *keys))
        new_keys.append([x[cached:] for x in keys])
    q = torch.cat([sequence[0] for sequence in sequences])

    def integers(values):
        return torch.tensor(list(values), dtype=torch.int32, device=device)

    return sequences, {
        "q": q,
        "k": torch.cat([keys for keys, _ in new_keys]),
        "v": torch.cat([values for _, values in new_keys]),
        "o": torch.full_like(q, torch.nan),
        "kv_cache_dtype": "auto",
        "k_cache": k.unflatten(-1, (-1, 16 // dtype.itemsize)).permute(0, 2, 3, 1, 4).contiguous(),
        "v_cache": v.permute(0, 2, 3, 1).contiguous(),
        "b_loc": integers(pages.tolist()),
        "b_start_loc": integers(accumulate((new for _, new in lengths[:-1]), initial=0)),
        "b_seq_len": integers(map(sum, lengths)),
        "b_ctx_len": integers(cached for cached, _ in lengths),
        "max_input_len": max(new for _, new in lengths),
    }


def launches(tree, head_size, dtype, alibi=False):
    """What `context_attention_fwd` would launch for 100 new tokens of the model's heads. Runs nothing."""
    prefill, seen = module(tree), []
    for name in ("_fwd_kernel", "_fwd_kernel_alibi"):
        setattr(prefill, name, Recorder(getattr(prefill, name), seen))
    _, call = prompts([(20, 100)], 24, 4, head_size, dtype)
    prefill.context_attention_fwd(**call, alibi_slopes=torch.ones(24) if alibi else None)
    return seen
