"""Check the qwen38-qsa decode kernel on a GPU, then time it beside PyTorch's scaled_dot_product_attention.

    series apply qwen38-qsa
    python benchmarks/qsa_kernel.py vendor/qwen38-qsa

Needs only torch and triton. Prints Markdown; a wrong result ends the run before any timing.
"""

import argparse
import statistics
import sys
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import torch
import triton
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.sglang_qsa import KERNEL, check, check_replay, decode_call, import_file

DTYPES = (torch.bfloat16, torch.float16)
# Heads, KV heads, head size. The first two are Qwen3.8's on one device and on two.
LAYOUTS = [(24, 2, 256), (12, 1, 256), (32, 8, 128), (8, 8, 64), (40, 2, 96), (6, 2, 192)]
LENGTHS = [[2051], [0, 1, 31, 32, 33, 0, 700, 2051, 0], [0, 0], [5, 0, 130] * 100, [20000, 3]]
# Batch, keys a sequence, layout. QSA selects about 2,051 keys, or 8,195 at its larger budget.
TIMED = [
    *[(batch, 2051, LAYOUTS[0]) for batch in (1, 4, 16, 64, 128)],
    *[(batch, 2051, LAYOUTS[1]) for batch in (1, 16, 128)],
    *[(batch, keys, LAYOUTS[0]) for keys in (128, 8195) for batch in (1, 16)],
    *[(batch, 2051, layout) for layout in LAYOUTS[2:4] for batch in (1, 32)],
]
CALLS, ROUNDS = 20, 15


def verify(attend):
    print("| type | calls | largest error | graphs replayed | largest error |\n| --- | --: | --: | --: | --: |")
    for dtype in DTYPES:
        calls = (decode_call(lengths, *layout, dtype, "cuda") for layout, lengths in product(LAYOUTS, LENGTHS))
        eager = [check(attend(**call), call) for call in calls]
        replayed = [check_replay(attend, *layout, dtype, batch) for layout, batch in product(LAYOUTS, (1, 5, 140))]
        print(f"| {dtype} | {len(eager)} | {max(eager):.1e} | {len(replayed)} | {max(replayed):.1e} |")


def microseconds(run):
    """The median time of one of the CALLS calls that `run` makes."""
    samples = []
    for _ in range(ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        samples.append((time.perf_counter() - start) / CALLS * 1e6)
    return statistics.median(samples)


def measure(function):
    """Microseconds a call: replayed from a CUDA graph, as SGLang decodes, and launched from Python."""

    def calls():
        for _ in range(CALLS):
            function()

    calls()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        calls()
    return microseconds(graph.replay), microseconds(calls)


def measure_sdpa(call):
    """The times of PyTorch's own choice of backend, and of each fused one that takes the shape. K/V are not copied."""
    batch = len(call["q"])
    k, v = (call[name].unflatten(0, (batch, -1)).transpose(1, 2) for name in "kv")
    sdpa = partial(
        scaled_dot_product_attention, call["q"][:, :, None], k, v, scale=call["softmax_scale"], enable_gqa=True
    )
    check(sdpa()[:, :, 0], call)
    times = {"default": measure(sdpa)}
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
        with sdpa_kernel(backend), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                sdpa()
            except RuntimeError:
                continue
            times[backend.name.split("_")[0].lower()] = measure(sdpa)
    return times


def compare(attend):
    print("bf16, equal lengths, the same K/V on every call. A ratio is kernel time / SDPA time: below 1 is faster.\n")
    print(
        "| batch | keys | heads/KV x size | kernel, graph (us) | SDPA, graph (us) | ratio | ratio to best backend "
        "| kernel, eager (us) | SDPA, eager (us) | ratio |"
    )
    print("| --: " * 10 + "|")
    for batch, keys, layout in TIMED:
        call = decode_call([keys] * batch, *layout, torch.bfloat16, "cuda")
        check(attend(**call), call)
        graph, eager = measure(partial(attend, **call))
        times = measure_sdpa(call)
        sdpa_graph, sdpa_eager = times.pop("default")
        best = min(times, key=times.get)
        print(
            f"| {batch} | {keys} | {layout[0]}/{layout[1]} x {layout[2]} | {graph:.1f} | {sdpa_graph:.1f} "
            f"| {graph / sdpa_graph:.2f} | {graph / times[best][0]:.2f} ({best}) "
            f"| {eager:.1f} | {sdpa_eager:.1f} | {eager / sdpa_eager:.2f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tree", type=Path, help="the vendored tree, such as vendor/qwen38-qsa")
    path = parser.parse_args().tree / KERNEL
    if not path.is_file():
        parser.error(f"{path} does not exist; run `series apply qwen38-qsa`")
    if not torch.cuda.is_available():
        parser.error("this needs a CUDA device")
    attend = import_file(path).triton_varlen_attn_func
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, triton {triton.__version__}\n")
    verify(attend)
    print()
    compare(attend)


if __name__ == "__main__":
    main()
