import re
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import MagicMock

import pytest

from support.attention import Base, importable, torch
from support.project import tool, write
from support.upstream import load, require

IMAGE = "glm53-sm90"
CUDA = "vllm/platforms/cuda.py"
GB10_SHARED_MEMORY = 100 * 1024


class Capability(NamedTuple):
    major: int
    minor: int = 0


class Names:
    def __getattr__(self, name):
        return name


class TorchWith:
    """PyTorch, with some attributes replaced."""

    def __init__(self, **replaced):
        vars(self).update(replaced)

    def __getattr__(self, name):
        return getattr(torch, name)


def cuda(major):
    return SimpleNamespace(
        current_device=lambda: 0,
        get_device_capability=lambda _: Capability(major),
        is_current_stream_capturing=lambda: False,
    )


def priorities(tree, major, use_mla=True):
    platform = load(tree, CUDA, "_get_backend_priorities", cache=lambda f: f, AttentionBackendEnum=Names())
    with importable({"vllm.utils.torch_utils": {"is_quantized_kv_cache": lambda _: True}}):
        return platform._get_backend_priorities(use_mla, Capability(major), 64, "fp8", head_size=512)


def test_capability_12_tries_the_sm90_backend_second(tree):
    assert priorities(tree, 12) == ["TRITON_MLA", "FLASHINFER_MLA_SPARSE_SM90", "FLASHINFER_MLA_SPARSE_SM120"]


@pytest.mark.parametrize(("major", "use_mla"), [(8, True), (9, True), (10, True), (12, False)])
def test_other_backend_orders_do_not_change(patched, pristine, major, use_mla):
    assert priorities(patched, major, use_mla) == priorities(pristine, major, use_mla)


def test_pdl_is_for_capabilities_9_and_10(tree):
    def has_pdl(major):
        platform = load(
            tree, CUDA, "CudaPlatformBase", torch=TorchWith(cuda=cuda(major)), Platform=Base, PlatformEnum=Names()
        )
        return platform.CudaPlatformBase.is_arch_support_pdl()

    assert [major for major in range(7, 14) if has_pdl(major)] == [9, 10]


def sm90(tree, major=12, has_feature=True):
    return load(
        tree,
        "vllm/v1/attention/backends/mla/flashinfer_mla_sparse_sm90.py",
        *("FlashInferMLASparseSM90Backend", "_SM90State", "_FP8_KV_DTYPES"),
        torch=TorchWith(cuda=cuda(major)),
        AttentionBackend=Base,
        has_flashinfer_sm90_nope_mla=lambda: has_feature,
        _WORKSPACE_BYTES=1,
    )


def test_the_backend_supports_capabilities_9_and_12(tree):
    supports = sm90(tree).FlashInferMLASparseSM90Backend.supports_compute_capability
    assert [major for major in range(7, 14) if supports(Capability(major))] == [9, 12]


def test_only_an_fp8_cache_needs_the_flashinfer_feature(tree):
    def refusal(cache_type, has_feature):
        backend = sm90(tree, has_feature=has_feature).FlashInferMLASparseSM90Backend
        model = SimpleNamespace(hf_text_config=SimpleNamespace(kv_lora_rank=512, qk_rope_head_dim=0))
        with importable({"vllm.config": {"get_current_vllm_config": lambda: SimpleNamespace(model_config=model)}}):
            return backend.supports_combination(
                512, torch.bfloat16, cache_type, 64, True, False, True, False, Capability(12, 1)
            )

    for cache_type in (None, "auto", "bfloat16"):
        assert refusal(cache_type, has_feature=False) is None
    for cache_type in ("fp8", "fp8_e4m3"):
        assert "fp8 KV cache" in refusal(cache_type, has_feature=False)
        assert refusal(cache_type, has_feature=True) is None


def planned_kernel(tree, major, cache_dtype):
    """Plan through vLLM's backend and FlashInfer's wrapper. Gives the family and KV type of the kernel asked for."""
    get_module = MagicMock()
    flashinfer = load(
        tree,
        "flashinfer/mla/_core.py",
        "BatchMLAPagedAttentionWrapper",
        torch=TorchWith(empty=lambda *shape, pin_memory=False, **options: torch.empty(*shape, **options)),
        flashinfer_api=lambda method=None, trace=None: method or (lambda method: method),
        mla_paged_decode_trace=None,
        overload=lambda method: method,
        get_compute_capability=lambda _: Capability(major),
        get_batch_mla_module=get_module,
    )
    with importable({"flashinfer.mla": {"BatchMLAPagedAttentionWrapper": flashinfer.BatchMLAPagedAttentionWrapper}}):
        state = sm90(tree, major)._SM90State(torch.device("cpu"), 64, cache_dtype, 4, 128, 512, 0, 0.06)
    state.plan(2, torch.tensor([5, 9]))
    family, _, kv_dtype, *_ = get_module.call_args.args
    return family, kv_dtype


def test_only_hopper_asks_for_fa3(tree):
    assert [planned_kernel(tree, major, torch.bfloat16)[0] for major in (9, 10, 12)] == ["fa3", "fa2", "fa2"]


def test_flashinfer_plans_fp8_on_capabilities_9_and_12(tree):
    fp8 = torch.float8_e4m3fn
    assert [planned_kernel(tree, major, fp8) for major in (9, 12)] == [("fa3", fp8), ("fa2", fp8)]
    for major in (8, 10, 11):
        with pytest.raises(ValueError, match=f"requires an SM90 or SM12x device, got SM{major}0"):
            planned_kernel(tree, major, fp8)


@pytest.mark.parametrize("cache_type", ["fp8", "fp8_e4m3"])
def test_an_fp8_cache_is_planned_as_e4m3_whatever_vllm_stores_it_as(tree, cache_type):
    storage = load(tree, "vllm/utils/torch_utils.py", "STR_DTYPE_TO_TORCH_DTYPE", torch=torch).STR_DTYPE_TO_TORCH_DTYPE
    assert planned_kernel(tree, 12, storage[cache_type]) == ("fa2", torch.float8_e4m3fn)


@pytest.mark.parametrize("phase", ["prefill", "decode"])
def test_a_slot_that_top_k_leaves_unwritten_is_no_index(tree, phase):
    rows, pool, topk = 3, 4, 16

    def select_one_pool(*arguments):
        arguments[3][:, 0] = 2

    kernels = SimpleNamespace(top_k_per_row_prefill=select_one_pool, top_k_per_row_decode=select_one_pool)
    expand = MagicMock(return_value=torch.zeros(rows, topk + pool - 1))
    chunk = MagicMock(token_start=0, token_end=rows, total_seq_lens=rows)
    metadata = Base(
        slot_mapping=torch.arange(rows),
        num_prefills=int(phase == "prefill"),
        num_decodes=rows * (phase == "decode"),
        num_decode_tokens=rows * (phase == "decode"),
        max_seq_len=100,
        prefill=SimpleNamespace(max_prefill_seq_len=100, chunks=[chunk]),
        decode=MagicMock(requires_padding=False, decode_lens=torch.ones(rows)),
    )
    indexer = load(
        tree,
        "vllm/model_executor/layers/sparse_attn_indexer_kpool.py",
        *("sparse_attn_indexer_kpool", "kv_cache_as_quant_view", "_gather_workspace_shapes"),
        *("_fill_short_decode_causal_indices", "_decode_topk_seq_lens"),
        # Fresh memory holds what looks like a pool id.
        torch=TorchWith(
            empty=lambda shape, **options: torch.full(shape, 7, **options), ops=SimpleNamespace(_C=kernels)
        ),
        eager_break_during_capture=lambda function: function,
        get_forward_context=lambda: SimpleNamespace(attn_metadata={"layer": metadata}),
        current_platform=MagicMock(is_rocm=lambda: False, is_xpu=lambda: False),
        current_workspace_manager=lambda: SimpleNamespace(get_simultaneous=lambda *_: torch.zeros(2, rows, 1)),
        _resolve_layer_name=str,
        DeepseekV32IndexerMetadata=Base,
        kpool_ops=SimpleNamespace(expand_pools_and_append_tail=expand),
    )
    scorers = dict.fromkeys(["fp8_fp4_mqa_logits", "fp8_fp4_paged_mqa_logits"], lambda *_, **__: torch.zeros(rows, 25))
    x = torch.zeros(rows, 1, 8)
    with importable({"vllm.utils.deep_gemm": scorers}):
        indexer.sparse_attn_indexer_kpool(
            *(x, "layer", x, x, None, x, x, 128, None, topk, 8, 100, rows, torch.zeros(rows, 128)),
            skip_k_cache_insert=True,
            index_kpool=pool,
            positions=torch.arange(97, 100),
        )
    assert expand.call_args.args[0].tolist() == [[2, -1, -1, -1]] * rows


def test_only_pools_that_the_sequence_has_are_expanded(tree, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    triton = require("triton")
    ops = load(
        tree,
        "vllm/models/glm5next/nvidia/ops/kpool_compress.py",
        *("expand_pools_and_append_tail", "_expand_pools_and_append_tail_kernel"),
        torch=torch,
        triton=triton,
        tl=triton.language,
    )
    pools = torch.tensor([[0, 2, 3, -1, 900], [0, 1, 2, 3, 4]])
    tokens = ops.expand_pools_and_append_tail(pools, torch.tensor([7, 1], dtype=torch.int32), 2)
    assert tokens.tolist() == [[0, 1, 4, 5, -1, -1, -1, -1, -1, -1, 6], [-1] * 10 + [0]]


CUDA_STAND_INS = """
#include <cstdint>
#include <cstdio>
#include <sstream>
#include <type_traits>
#define FLASHINFER_ERROR(message)
#define FLASHINFER_CUDA_CALL(call) call
enum cudaError_t { cudaSuccess, cudaErrorNotSupported };
enum { cudaDevAttrMaxSharedMemoryPerMultiprocessor, cudaFuncAttributeMaxDynamicSharedMemorySize };
enum class MaskMode { kNone, kCausal, kCustom };
using cudaStream_t = int;
using __nv_fp8_e4m3 = uint8_t;
using bf16 = uint16_t;
struct dim3 { dim3(int, int, int = 1) {} };
int shared_memory;
void cudaGetDevice(int* device) { *device = 0; }
void cudaDeviceGetAttribute(int* value, int, int) { *value = shared_memory; }
void cudaFuncSetAttribute(void (*)(), int, size_t) {}
void cudaLaunchCooperativeKernel(void* kernel, dim3, dim3, void**, size_t, int) { ((void (*)())kernel)(); }
template <class Traits, class> void BatchMLAPagedAttentionKernel() {
  printf("%u %zu\\n", Traits::tile, sizeof(typename Traits::SharedStorage));
}
template <class KV> struct Types { using DTypeQ = bf16; using DTypeKV = KV; using DTypeO = bf16; using IdType = int; };
"""
TRAITS_STAND_IN = """
template <bool, uint32_t stages, bool, uint32_t ckv, uint32_t kpe, uint32_t tile_q, uint32_t tile_kv,
          class Q, class KV, class O, class>
struct KernelTraits {
  static constexpr uint32_t tile = tile_kv;
  using SharedStorage = SharedStorageQKVO<stages, tile_q, tile_kv, ckv, kpe, Q, KV, O>;
};
"""


def launches(tree, folder, kv_type, *shared_memories):
    """Compile FlashInfer's MLA launcher for the host. Gives the KV tile and the shared memory that it asks for."""
    header = (tree / "flashinfer/data/include/flashinfer/attention/mla.cuh").read_text()
    storage = re.search(r"^template <[^>]*>\nstruct SharedStorageQKVO .*?^};", header, re.M | re.S)[0]
    launcher = re.search(r"^#define DISPATCH_SMEM_CONFIG.*?^}", header, re.M | re.S)[0]
    call = f"BatchMLAPagedAttention<MaskMode::kNone, 512, 0>(Types<{kv_type}>(), 1, 1, 0);"
    main = "int main() {" + "".join(f"shared_memory = {size}; {call}" for size in shared_memories) + "}"
    write(folder / "launch.cpp", "\n".join([CUDA_STAND_INS, storage, TRAITS_STAND_IN, launcher, main]))
    tool("g++", "-std=gnu++17", "launch.cpp", "-o", "launch", cwd=folder)
    return [tuple(map(int, line.split())) for line in tool(folder / "launch").splitlines()]


def test_the_fp8_tile_is_capped_at_32_and_fits_gb10(tree, tmp_path):
    gb10, a100, h100 = launches(tree, tmp_path, "__nv_fp8_e4m3", GB10_SHARED_MEMORY, 164 * 1024, 228 * 1024)
    assert gb10[1] <= GB10_SHARED_MEMORY
    assert (gb10[0], a100[0], h100[0]) == (16, 32, 32)


def test_the_bf16_tile_does_not_change(patched, pristine, tmp_path):
    sizes = (GB10_SHARED_MEMORY, 164 * 1024, 228 * 1024)
    ours = launches(patched, tmp_path, "bf16", *sizes)
    assert [tile for tile, _ in ours] == [16, 32, 64]
    assert ours == launches(pristine, tmp_path, "bf16", *sizes)
