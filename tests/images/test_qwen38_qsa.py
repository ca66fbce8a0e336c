"""qwen38-qsa: the Triton decode kernel, and which devices the backend sends to it.

Without a GPU the kernels run in Triton's interpreter. Its dot product is wrong for bf16, so that type needs a GPU.
"""

import functools
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from support.gpu import DEVICE, GPU, needs_gpu, torch
from support.shipped import proves
from support.triton_aot import shared_memory
from support.upstream import Replacing, Upstream

qsa = import_module("support.sglang_qsa")  # it needs torch, so only after support.gpu has skipped without it

IMAGE = "qwen38-qsa"
SWITCH = "SGLANG_QSA_TRITON_FALLBACK"
dtypes = pytest.mark.parametrize("dtype", [torch.float16, pytest.param(torch.bfloat16, marks=needs_gpu)], ids=str)


def kernel_module(tree, multiprocessors=48):
    module = qsa.import_file(tree / qsa.KERNEL)
    module._num_sms = lambda device: multiprocessors
    return module


@dtypes
@pytest.mark.parametrize("multiprocessors", [1, 48], ids=["whole", "split"])
@pytest.mark.parametrize("layout", [(6, 1, 256), (4, 2, 128), (2, 2, 64), (17, 1, 96)], ids=str)
def test_kernel_matches_the_reference_on_ragged_and_empty_sequences(patched, layout, multiprocessors, dtype):
    call = qsa.decode_call([0, 1, 64, 0, 131], *layout, dtype, DEVICE)
    qsa.check(kernel_module(patched, multiprocessors).triton_varlen_attn_func(**call), call)


@pytest.mark.parametrize(("lengths", "longest"), [([2051], 2051), ([3, 70], 2051), ([0, 0], 0), ([], 2051)], ids=str)
def test_kernel_takes_full_short_and_no_selections(patched, lengths, longest):
    call = qsa.decode_call(lengths, 2, 1, 64, torch.float16, DEVICE, longest)
    qsa.check(kernel_module(patched, 8).triton_varlen_attn_func(**call), call)


def test_kernel_reads_views_and_defaults_the_scale(patched):
    call = qsa.decode_call([70, 9], 4, 2, 64, torch.float16, DEVICE) | {"softmax_scale": None, "causal": False}
    call["q"] = torch.cat([call["q"], call["q"] + 1], dim=-1)[..., :64]
    call["k"] = call["k"].transpose(0, 1).contiguous().transpose(0, 1)
    qsa.check(kernel_module(patched).triton_varlen_attn_func(**call), call | {"softmax_scale": 64**-0.5})


def test_kernel_merges_splits_whose_scores_are_far_apart(patched):
    call = qsa.decode_call([200], 2, 1, 64, torch.float16, DEVICE) | {"softmax_scale": 20.0}
    qsa.check(kernel_module(patched).triton_varlen_attn_func(**call), call)


@pytest.mark.parametrize(("batch", "kernels"), [(1, 2), (48, 1)])
def test_kernel_launch_reads_no_tensor_and_splits_only_a_small_batch(patched, batch, kernels):
    """Reading a meta tensor's values raises, where on a GPU it would synchronise."""
    call = qsa.decode_call([200] * batch, 2, 1, 64, torch.float16, "cpu")
    call = {name: value.to("meta") if torch.is_tensor(value) else value for name, value in call.items()}
    assert len(qsa.launches(patched, call)) == kernels


@needs_gpu
@dtypes
@pytest.mark.parametrize("batch", [1, 5, 64])
def test_kernel_in_a_cuda_graph_replays_with_new_lengths(patched, batch, dtype):
    qsa.check_replay(qsa.import_file(patched / qsa.KERNEL).triton_varlen_attn_func, 24, 2, 256, dtype, batch)


def test_kernel_compiles_for_capability_12_within_its_shared_memory(patched, tmp_path):
    shapes = [([128], 24, 2, 256), ([128] * 48, 8, 2, 128)]
    calls = [(patched, qsa.decode_call(*shape, torch.bfloat16, "cpu")) for shape in shapes]
    assert 0 < max(shared_memory(120, tmp_path, qsa.launches, *calls)) <= 101_376


def each(names, change):
    return lambda call: {name: change(call[name]) for name in names}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda call: {"max_seqlen_q": 2}, "one query a sequence"),
        (lambda call: {"max_seqlen_k": -1}, "negative"),
        (each("q", lambda q: q.repeat(2, 1, 1)), "5 entries for 4 queries"),
        (each(["cu_seqlens_k"], lambda x: x[:-1]), "3 entries for 2 queries"),
        (each(["cu_seqlens_k"], lambda x: x.long()), "int32"),
        (each("qkv", lambda x: x.float()), "all bf16 or all fp16"),
        (each("k", lambda k: k.bfloat16()), "all bf16 or all fp16"),
        (each("q", lambda q: q[:, :3]), "multiple of kv_heads"),
        (each("q", lambda q: q[None]), r"q \[batch, heads, dim\]"),
        (each("v", lambda v: v[..., :32]), r"k, v \[tokens, kv_heads, dim\]"),
        (each("qkv", lambda x: x.repeat(1, 1, 8)), "head size up to 256"),
        (each("qkv", lambda x: x[..., ::2]), "contiguous"),
        (each(["cu_seqlens_k"], lambda x: x.to("meta")), "one device"),
        (lambda call: {"window_size": (8, 0)}, "window_size"),
    ],
)
def test_kernel_refuses_other_input(patched, change, message):
    call = qsa.decode_call([3, 4], 4, 2, 64, torch.float16, DEVICE)
    attend = kernel_module(patched).triton_varlen_attn_func
    with pytest.raises((ValueError, TypeError), match=message):
        attend(**call | change(call))


@pytest.fixture
def backend_on(monkeypatch):
    """Gives the backend's module on a pretended device. The kernels of other packages are their names."""
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)  # else upstream refuses its kernels, or takes its CPU path

    def build(tree, capability, switch=None, flashinfer=True, sm121_kernel=None):
        monkeypatch.delenv(SWITCH, raising=False)
        if switch is not None:
            monkeypatch.setenv(SWITCH, switch)
        device = SimpleNamespace(major=capability[0], minor=capability[1], multi_processor_count=8)
        cuda = Replacing(
            torch.cuda,
            is_available=lambda: True,
            is_initialized=lambda: True,  # else SGLang asks NVML, which names the real device
            get_device_capability=lambda *_: capability,
            get_device_properties=lambda _: device,
        )
        stand_ins = {
            "torch": Replacing(torch, cuda=cuda, version=SimpleNamespace(cuda="13.0", hip=None)),
            "flash_attn": SimpleNamespace(flash_attn_varlen_func="flash-attn"),
            "flashinfer.decode": SimpleNamespace(trtllm_batch_decode_with_kv_cache="trtllm") if flashinfer else None,
            "sglang.kernels.selector.get_kernel": lambda *_: sm121_kernel,
        }
        return Upstream(tree, stand_ins=stand_ins)["sglang.srt.layers.attention.qwen_sparse_attn_backend"]

    return build


def chosen(backend):
    kernel = backend._resolve_trtllm_sparse_decode() or backend._resolve_flash_attn_varlen_func()
    return getattr(kernel, "__name__", kernel)


@proves("qsa-fallback-dispatch", AssertionError, "'flash-attn' == 'triton_varlen_attn_func'")
@pytest.mark.parametrize(("capability", "flashinfer"), [((12, 0), False), ((12, 2), True)], ids=str)
def test_the_rest_of_capability_12_gets_the_fallback(tree, backend_on, capability, flashinfer):
    assert chosen(backend_on(tree, capability, flashinfer=flashinfer)) == "triton_varlen_attn_func"


@proves(
    "qsa-fallback-dispatch",
    AssertionError,
    "'(flash-attn|trtllm|qwen38_qsa_sm121_varlen)' == 'triton_varlen_attn_func'",
)
@pytest.mark.parametrize("capability", [(8, 0), (9, 0), (10, 0), (12, 0), (12, 1)], ids=str)
def test_the_switch_gives_any_device_the_fallback(tree, backend_on, capability):
    assert chosen(backend_on(tree, capability, "1")) == "triton_varlen_attn_func"


@pytest.mark.parametrize(
    ("capability", "kernel"),
    [((8, 0), "flash-attn"), ((9, 0), "flash-attn"), ((10, 0), "trtllm"), ((12, 0), "trtllm")],
    ids=str,
)
def test_other_devices_keep_their_kernel(patched, pristine, backend_on, capability, kernel):
    assert [chosen(backend_on(tree, capability)) for tree in (patched, pristine)] == [kernel, kernel]


def test_the_switch_at_0_changes_nothing(patched, pristine, backend_on):
    assert chosen(backend_on(patched, (9, 0), "0")) == chosen(backend_on(pristine, (9, 0), "0"))


@pytest.mark.parametrize(("rows", "heads", "kv_heads"), [(1, 24, 2), (128, 12, 1)])
def test_sm121_keeps_its_own_kernel_for_the_calls_that_it_takes(patched, pristine, backend_on, rows, heads, kv_heads):
    call = qsa.decode_call([3] * rows, heads, kv_heads, 256, torch.bfloat16, DEVICE)
    order = ("q", "k", "v", "cu_seqlens_q", "cu_seqlens_k", "max_seqlen_k", "softmax_scale")
    for tree in (patched, pristine):
        kernel = MagicMock()
        attend = backend_on(tree, (12, 1), sm121_kernel=kernel)._resolve_flash_attn_varlen_func()
        assert attend(**call) is kernel.return_value
        assert all(given is call[name] for given, name in zip(kernel.call_args.args, order, strict=True))


@proves("qsa-fallback-dispatch", ValueError, "unsupported SM121 QSA call")
@pytest.mark.parametrize(
    ("lengths", "heads", "dtype"),
    [([40, 3], 6, "bfloat16"), ([40, 3], 12, "float16"), ([2] + [0] * 128, 12, "bfloat16"), ([2056], 12, "bfloat16")],
    ids=["four ranks", "fp16", "129 rows", "2056 keys"],
)
def test_sm121_falls_back_for_each_call_that_its_kernel_cannot_take(tree, backend_on, lengths, heads, dtype):
    kernel = MagicMock()
    backend = backend_on(tree, (12, 1), sm121_kernel=kernel)
    attend = backend._resolve_flash_attn_varlen_func()
    call = qsa.decode_call(lengths, heads, 1, 256, getattr(torch, dtype), DEVICE)
    out = attend(**call)
    assert out.shape == call["q"].shape
    if GPU or dtype == "float16":
        qsa.check(out, call)
    assert attend(**qsa.decode_call([3], 12, 1, 256, torch.bfloat16, DEVICE)) is kernel.return_value


@pytest.mark.parametrize("path", ["decode", "graph", "verify"])
def test_the_backend_attends_to_the_selected_keys(patched, backend_on, path):
    """From the paged cache, through upstream's packing kernels, to the fallback."""
    batch, context, topk, heads, kv_heads, head_dim = 3, 100, 70, 4, 2, 64
    dense = qsa.decode_call([context] * batch, heads, kv_heads, head_dim, torch.float16, DEVICE)
    generator = torch.Generator().manual_seed(0)
    slots = torch.randperm(batch * context, generator=generator).view(batch, context).to(DEVICE)
    picks = [torch.randperm(context, generator=generator)[:count].to(DEVICE) for count in (topk, 0, 5)]
    table = torch.stack([torch.nn.functional.pad(row, (0, topk - len(row)), value=-1) for row in picks])

    backend = backend_on(patched, (12, 1)).QwenSparseAttnBackend()
    backend.token_to_kv_pool = SimpleNamespace(
        get_key_buffer=lambda _: dense["k"], get_value_buffer=lambda _: dense["v"]
    )
    backend.req_to_token_pool = SimpleNamespace(req_to_token=slots.int())
    backend._cuda_graph_max_tokens = 2 * batch
    integers = functools.partial(torch.tensor, dtype=torch.int32, device=DEVICE)
    backend.forward_metadata = SimpleNamespace(
        sequence_lengths=integers([context] * batch),
        row_req_pool_indices=integers(range(batch)),
        is_cuda_graph=path == "graph",
        fa2_valid_counts=integers([0] * batch),
        fa2_cu_seqlens_k=integers([0] * (batch + 1)),
        fa2_cu_seqlens_q=integers(range(batch + 1)),
    )
    layer = SimpleNamespace(layer_id=0, tp_q_head_num=heads, head_dim=head_dim, scaling=dense["softmax_scale"])
    verifying = SimpleNamespace(forward_mode=SimpleNamespace(is_target_verify=lambda: True))
    forward = backend.forward_extend if path == "verify" else backend.forward_decode
    out = forward(dense["q"].flatten(1), None, None, layer, verifying, save_kv_cache=False, topk_indices=table)

    selected = torch.cat([slots[row, picked] for row, picked in enumerate(picks)])
    packed = {name: dense[name][selected] for name in "kv"} | {"cu_seqlens_k": qsa.offsets(map(len, picks), DEVICE)}
    qsa.check(out.unflatten(1, (heads, head_dim)), dense | packed)
