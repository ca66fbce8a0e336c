"""FlashInfer's MLA kernels under glm53-sm90: compiled with nvcc, and run where there is a GPU."""

import fnmatch
import re
from pathlib import Path

import pytest

import support
from support.glm import GB10, H100, LATENT, SCALE, Attention, Batch, Request, plan_fp8, select, sm90_backend, vllm_on
from support.gpu import GPU, noise, torch
from support.project import CHECKOUT, tool
from support.shipped import proves

IMAGE = "glm53-sm90"
SUPPORT = Path(support.__file__).parent
GB10_BLOCK_BYTES = 101_376
MULTIPROCESSOR_BYTES = {"GB10": 102_400, "A100": 167_936, "H100": 233_472}
needs_hopper = pytest.mark.skipif(not GPU or torch.cuda.get_device_capability() != H100, reason="needs a Hopper GPU")


def fp8_launch_bytes(tree, folder):
    """What the fp8 launch asks for on each device, without a rotary part and with one, when compiled for a GB10."""
    data, program = tree / "flashinfer/data", folder / "launch"
    includes = ["include", "cccl/cub", "cccl/libcudacxx/include", "cccl/thrust", "cutlass/include"]
    options = ["-std=c++17", "-gencode=arch=compute_121a,code=sm_121a", "--expt-relaxed-constexpr"]
    options += ["--Ofast-compile=max", "-w", *(f"-I{data / name}" for name in includes)]
    tool("nvcc", *options, SUPPORT / "mla_launch.cu", "-o", program)
    return {device: [*map(int, tool(program, size).split())] for device, size in MULTIPROCESSOR_BYTES.items()}


@proves("mla-fp8-tile-cap", Exception, "the launch asks for .* bytes of shared memory|MLA needs .* shared-memory bytes")
def test_the_fp8_launch_fits_a_gb10(tree, tmp_path):
    plan_fp8(vllm_on(H100, tree, shared_memory=GB10))  # newer releases work the size out in Python too
    size, _ = fp8_launch_bytes(tree, tmp_path)["GB10"]
    assert 0 < size <= GB10_BLOCK_BYTES, f"the launch asks for {size} bytes of shared memory"


def test_the_cap_changes_the_launch_on_a_gb10_alone(patched, pristine, tmp_path):
    before, after = fp8_launch_bytes(pristine, tmp_path), fp8_launch_bytes(patched, tmp_path)
    (uncapped, _), (capped, rotary) = before.pop("GB10"), after.pop("GB10")
    assert capped == 91_680 <= GB10_BLOCK_BYTES < uncapped == 117_312
    assert rotary == 101_888 > GB10_BLOCK_BYTES  # which is why the series offers the backend at head size 512 alone
    assert after == before


def test_the_cap_names_the_fp8_modules_and_none_of_them_is_prebuilt(patched):
    header = (CHECKOUT / "patches/flashinfer/mla-fp8-tile-cap.patch").read_text()
    (glob,) = re.findall(r"^Prebuilt-Modules: (.*)", header, re.M)
    flashinfer = vllm_on(GB10, patched)
    aot, module_name = flashinfer["flashinfer.aot"], flashinfer["flashinfer.jit.attention.modules"].get_batch_mla_uri
    aot.gen_batch_mla_module = module_name
    f16, fp8 = [torch.float16, torch.bfloat16], torch.float8_e4m3fn
    prebuilt = list(aot.gen_attention(f16, [fp8], [], [], [], [], True, False, False, False))
    assert len(prebuilt) == 4
    assert not fnmatch.filter(prebuilt, glob)
    assert fnmatch.fnmatch(module_name("fa2", torch.bfloat16, fp8, torch.bfloat16, torch.int32, LATENT, 0, False), glob)


@pytest.fixture
def with_kernels(monkeypatch, tmp_path_factory):
    """Gives vLLM with FlashInfer's own JIT build. For a pretended GB10, the kernels get that device's shared memory.

    `probed` is the capability that FlashInfer's Python finds, where that should differ.
    """
    pytest.importorskip("tvm_ffi")

    def build(tree, capability, probed=None):
        folder = tmp_path_factory.getbasetemp() / f"jit-{capability[0]}"
        limits = f"-include {SUPPORT / 'gb10_limits.cuh'}" if capability == GB10 else ""
        monkeypatch.setenv("FLASHINFER_WORKSPACE_BASE", str(folder))
        monkeypatch.setenv("FLASHINFER_EXTRA_CUDAFLAGS", limits)
        monkeypatch.setenv("FLASHINFER_CUDA_ARCH_LIST", "9.0a")
        vllm = vllm_on(
            capability, tree, stand_ins={"flashinfer.utils.get_compute_capability": lambda _: probed or capability}
        )
        vllm["flashinfer.jit.env"].FLASHINFER_WORKSPACE_DIR.mkdir(parents=True, exist_ok=True)
        return vllm

    return build


def assert_attends_to_the_selection(vllm, cache_type, heads):
    """From the indexer's table to the kernel's output, against float64 attention over the selected keys."""
    decodes = map(Request, (1, 2, 3, 15, 16, 17, 2047, 2048, 2049, 2050, 5003, 100_002))
    batch = Batch(*decodes, Request(3, rows=3), Request(2060, rows=20))
    table = select(vllm, batch)
    attention = Attention(vllm, sm90_backend(vllm), batch, table, cache_type, heads=heads)
    keys = attention.cache.view(torch.float8_e4m3fn if cache_type == "fp8" else torch.bfloat16).view(-1, LATENT)
    attention.layer._k_scale_float = scale = 0.5 if cache_type == "fp8" else 1.0

    def outputs():
        expected = []
        for query, slots in zip(attention.query.double(), batch.slots(table).cuda(), strict=True):
            selected = keys[slots[slots >= 0]].double() * scale
            expected.append((query @ selected.T * SCALE).softmax(-1) @ selected)
        return attention.forward().double(), torch.stack(expected)

    # Among random keys, the loss of one in 2,051 hides in the rounding. With no query and one-hot keys, an output
    # counts the few selected keys of its kind, so every key shows.
    keys.copy_(torch.eye(LATENT)[torch.arange(len(keys)) % LATENT])
    attention.query.zero_()
    torch.testing.assert_close(*outputs(), atol=0, rtol=0.02, msg=lambda text: f"keys are miscounted: {text}")
    keys.copy_(2 * noise(*keys.shape))
    attention.query.copy_(noise(*attention.query.shape, seed=1))
    torch.testing.assert_close(*outputs(), atol=0.03, rtol=0.02)


@needs_hopper
@pytest.mark.parametrize("heads", [16, 32, 64])
@pytest.mark.parametrize("cache_type", ["fp8", "auto"])
def test_the_kernel_that_a_gb10_runs_attends_to_the_selection(patched, with_kernels, cache_type, heads):
    assert_attends_to_the_selection(with_kernels(patched, GB10), cache_type, heads)


@needs_hopper
@proves("sm90-index-kpool", AssertionError, "keys are miscounted")
def test_hoppers_own_kernel_attends_to_the_selection(tree, with_kernels):
    assert_attends_to_the_selection(with_kernels(tree, H100), "auto", 32)


@needs_hopper
@proves("mla-fp8-tile-cap", RuntimeError, "Failed to run MLA, error: invalid argument")
def test_the_fp8_kernel_launches_within_a_gb10s_shared_memory(tree, with_kernels):
    flashinfer = with_kernels(tree, GB10, probed=H100)["flashinfer.mla"]
    workspace = torch.empty(1 << 27, dtype=torch.uint8, device="cuda")
    wrapper = flashinfer.BatchMLAPagedAttentionWrapper(workspace, backend="fa2")
    starts, slots, lengths = (torch.tensor(values, dtype=torch.int32) for values in ([0, 1], [0], [1]))
    wrapper.plan(starts, starts, slots, lengths, 16, LATENT, 0, 1, False, SCALE, torch.bfloat16, torch.float8_e4m3fn)
    query, key = noise(1, 16, LATENT).bfloat16().cuda(), noise(1, 1, LATENT).to("cuda", torch.float8_e4m3fn)
    output = wrapper.run(query, query[..., :0], key, key[..., :0], ckv_scale=1.0, kpe_scale=1.0)
    torch.testing.assert_close(output, key.bfloat16().expand_as(output))
