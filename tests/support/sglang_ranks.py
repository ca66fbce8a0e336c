"""Tensor-parallel ranks of SGLang's DeepSeek-V4.1 indexer, as real processes over gloo.

The attention backend, the indexer package, its tiling and block selection, and the group's collectives are the
vendored tree's. What needs a GPU or a server has a stand-in: the FP4 scorers and quantiser, the CUDA top-k kernel,
the device probes, the parallel configuration, and the model's weights and cache.
"""

import functools
import logging
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import timedelta
from importlib import import_module
from itertools import accumulate
from logging.handlers import BufferingHandler
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock, patch

import torch
import torch.distributed as dist

from support.upstream import Upstream

PACKAGE = "sglang.srt.layers.attention.dsv4.v41_indexer"
KERNELS = "sglang.kernels.ops.attention.dsv4"
HEADS, TOPK, TOPK_BLOCKS, BLOCK_SIZE = 2, 16, 6, 8

here = SimpleNamespace()  # the state of this process's rank


class Ranks:
    def __init__(self, tree, size, folder):
        context = multiprocessing.get_context("spawn")
        self.processes = [
            ProcessPoolExecutor(1, context, start, (tree, rank, size, folder / "store")) for rank in range(size)
        ]
        # A process starts with its first task, and gloo waits for all of them.
        for future in [process.submit(os.getpid) for process in self.processes]:
            future.result()

    def close(self):
        with ThreadPoolExecutor(len(self.processes)) as threads:  # PyTorch takes a second to exit
            list(threads.map(ProcessPoolExecutor.shutdown, self.processes))

    def submit(self, *, on_rank=None, **options):
        """A future of `serve` for each rank. `on_rank` maps a rank to the options that differ there."""
        on_rank = on_rank or {}
        return [process.submit(serve, **options | on_rank.get(rank, {})) for rank, process in enumerate(self.processes)]

    def run(self, **options):
        futures = self.submit(**options)
        for future in futures:
            future.exception()  # wait for all, so that no collective is left open for the next test
        return [future.result() for future in futures]


def score(q, kv, weights, starts, ends, clean, width):
    """For deep_gemm.fp8_fp4_mqa_logits. Small integers keep every sum exact, however the rows are batched."""
    here.scored += len(starts)
    logits = torch.empty(len(starts), width)
    for first in starts.unique().tolist():
        rows = starts == first
        keys = kv[0][first : int(ends[rows].max())]
        scores = (q[0][rows].float() @ keys.T).relu_()
        logits[rows, : len(keys)] = ((weights * q[1])[rows, None] @ scores)[:, 0]
    # The real kernel leaves garbage past a row's length. This garbage would win any top-k that saw it.
    return logits.masked_fill_(torch.arange(width) >= (ends - starts)[:, None], 1e30)


def score_decode(q, weights, slots, lengths, table, page_size):
    """For the FP4 decode scorer. A slot's score is the first number of its row."""
    here.scores = table[slots, 0].masked_fill(torch.arange(slots.shape[1]) >= lengths[:, None], -torch.inf)
    return here.scores.clone()


def quantize(q, rne):
    return q[:, :64].to(torch.int8), q[:, 64].abs().int() + 1


def ragged_topk(scores, lengths, *, out_offsets, out_indices):
    top = scores.masked_fill(torch.arange(scores.shape[1]) >= lengths[:, None], -torch.inf).topk(out_indices.shape[1])
    out_indices.copy_(torch.where(top.values > -torch.inf, top.indices + out_offsets[:, None], -1))


def install(name, **attributes):
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(attributes)


def replace(module, **attributes):
    for name, value in attributes.items():
        setattr(module, name, value)


def start(tree, rank, size, store):
    sys.dont_write_bytecode = True
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    dist.init_process_group("gloo", store.as_uri(), timedelta(seconds=120), size, rank)

    # The packages' own __init__ files import the whole server.
    for package in (PACKAGE.rpartition(".")[0], KERNELS):
        for name in accumulate(package.split("."), "{}.{}".format):
            install(name, __path__=[str(tree / name.replace(".", "/"))])
    for name in (
        *("sglang.kernels.jit.utils", f"{KERNELS}.topk", f"{KERNELS}.utils"),
        *("sglang.srt.layers.attention.dsv4.indexer", "sglang.srt.layers.attention.dsv4.metadata"),
    ):
        sys.modules[name] = MagicMock(name=name)
    install("sglang.srt.runtime_context", get_parallel=lambda: here.parallel, get_schedule=None)
    install("deep_gemm", fp8_fp4_mqa_logits=score)
    install(f"{KERNELS}.fp4_indexer", quantize_fp4_indexer_tensor=quantize, fp4_index_logits_decode=score_decode)
    install(
        "sglang.srt.model_executor.runner_utils.capture_mode",
        skip_candidate_filtering=lambda: False,
        skip_low_ratio_indexer=lambda ratio: False,
    )
    sys.modules[KERNELS].topk_transform_ragged_v2 = ragged_topk
    upstream = Upstream(tree)
    common = upstream["sglang.srt.utils.common"]
    install("sglang.srt.utils.common", ceil_align=common.ceil_align, ceil_div=common.ceil_div)
    install(
        "sglang.srt.utils",
        is_sm121=lambda: torch.cuda.get_device_capability() == (12, 1),
        is_hip=lambda: False,
        is_xpu=lambda: False,
        get_device_module=None,
    )

    def all_gather_single(output, part, group):
        here.gathers.append((str(part.dtype), *part.shape))
        dist.all_gather(list(output.chunk(size)), part, group=group)

    collectives = upstream["sglang.srt.distributed.parallel_state"]
    replace(collectives, _is_npu=False, _is_cpu=True, is_hip=lambda: False, all_gather_single=all_gather_single)
    here.group = object.__new__(collectives.GroupCoordinator)
    vars(here.group).update(world_size=size, rank_in_group=rank, cpu_group=None, device_group=None)
    vars(here.group).update(ca_comm=None, pymscclpp_comm=None, pynccl_comm=None)

    here.backend = upstream["sglang.srt.layers.attention.deepseek_v4_backend"]
    replace(
        here.backend,
        DeepSeekV4TokenToKVPool=Pool,
        DEFAULT_INDEX_TOPK=TOPK,
        _is_cuda=True,
        use_dsv4_q8kv8_sparse_prefill=lambda name: False,
        get_spec=lambda: SimpleNamespace(speculative_eagle_topk=None, speculative_num_draft_tokens=None),
        **{name: type(name, (), {}) for name in ("C4IndexerBackendMixin", "CompressorBackendMixin")},
        **{n: MagicMock() for n in ("get_exec", "DSATopKBackend", "OnlineC128MTPController", "SparsePrefillWorkspace")},
    )


class Pool:
    swa_page_size, present_ratios = 256, (1, 2)

    def __init__(self, slots):
        self.keys = integers(0, slots + 3, 64)

    def get_low_ratio_index_k_fp4(self, layer_id, slots):
        return self.keys[slots + layer_id], None

    def get_index_k_with_scale_buffer(self, layer_id):
        return torch.rand(len(self.keys), 68, generator=torch.Generator().manual_seed(layer_id))


class OnCuda(torch.Tensor):
    is_cuda = True


def integers(seed, *shape):
    return torch.randint(-6, 7, shape, generator=torch.Generator().manual_seed(seed)).float()


def build_backend(requests, draft, candidate_blocks):
    """The real constructor, on a fresh import of the indexer package, which caches what it learns at start."""
    for name in [name for name in sys.modules if name.startswith(PACKAGE)]:
        del sys.modules[name]
    package = import_module(PACKAGE)
    package.has_dense_fp4_indexer = lambda: True
    package.scoring._DEEP_GEMM_SCORE_BUDGET_BYTES = 10 << 20  # several tiles to a rank
    replace(here.backend, **{name: getattr(package, name) for name in package.__all__})

    contexts = [context for context, _ in requests]
    slots = torch.randperm(sum(contexts), generator=torch.Generator().manual_seed(0)).int()
    req_to_token = torch.nn.utils.rnn.pad_sequence(slots.split(contexts), batch_first=True)
    config = SimpleNamespace(candidate_topk_blocks=candidate_blocks, candidate_block_size=BLOCK_SIZE)
    runner = MagicMock(device="cpu", page_size=256, is_draft_worker=draft, token_to_kv_pool=Pool(len(slots)))
    runner.model_config = MagicMock(head_dim=512, hf_text_config=config)
    runner.req_to_token_pool.req_to_token = req_to_token
    return here.backend.DeepseekV4AttnBackend(runner)


def run_layer(backend, kind, requests, ratio, cuda, decode, tail=None):
    """One layer's selection. A request is (context, query rows); `tail` keeps each one's last rows."""
    layer_id = ("source", "consumer", "plain").index(kind)
    rows = tail or [count for _, count in requests]
    positions = torch.cat([torch.arange(end - count, end) for (end, _), count in zip(requests, rows, strict=True)])
    total = len(positions)
    indexer = SimpleNamespace(
        is_candidate_source=kind == "source",
        uses_candidates=kind == "consumer",
        index_topk=TOPK,
        queries=lambda q_lora, freqs: q_lora,
        head_weights=lambda x: x.as_subclass(torch.Tensor),
    )
    layer = SimpleNamespace(
        indexer=indexer, layer_id=layer_id, compress_ratio=ratio, freqs_cis=torch.zeros(int(positions.max()) + 1)
    )
    batch = SimpleNamespace(
        forward_mode=SimpleNamespace(is_decode=lambda: decode, is_target_verify=lambda: False),
        req_pool_indices=torch.arange(len(requests)),
        seq_lens_cpu=[context for context, _ in requests],
        extend_seq_lens_cpu=rows,
        extend_seq_lens=torch.tensor(rows),
    )
    pages, raw = torch.full((2, total, TOPK), 7, dtype=torch.int32)
    backend.forward_metadata.core_metadata = SimpleNamespace(
        sparse_page_indices=lambda _: pages, sparse_raw_indices=lambda _: raw, page_table=None
    )
    backend.forward_metadata.c2_indexer_metadata = SimpleNamespace(max_compressed_seq_len=int(positions.max()))
    x = integers(10 + layer_id, total, HEADS).abs() + 1
    q_lora = integers(20 + layer_id, total, HEADS, 128)
    owners = batch.req_pool_indices.repeat_interleave(batch.extend_seq_lens)
    here.scored, here.gathers = 0, []
    backend._low_ratio_index_topk(layer, x.as_subclass(OnCuda) if cuda else x, q_lora, owners, positions, batch)
    tables = {"pages": pages, "raw": raw}
    if decode:
        tables["scores"] = here.scores
    if kind == "source":
        tables["blocks"] = backend.forward_metadata.candidate_metadata.blocks
    return SimpleNamespace(
        tables={name: table.numpy() for name, table in tables.items()}, scored=here.scored, gathers=here.gathers
    )


def serve(
    *,
    requests=((8, 8),),
    layers=(),
    env=None,
    ratio=2,
    tail=None,
    capability=(12, 1),
    sparse_logits=False,
    candidate_blocks=TOPK_BLOCKS,
    parallel=None,
    draft=False,
    cuda=True,
    capturing=False,
    decode=False,
):
    """Start a backend on this rank, and run `layers` in order. With `tail`, a consumer is a late layer."""
    widths = {"attn_tp_size": here.group.world_size, "attn_cp_size": 1, "attn_dp_size": 1, "attn_dcp_size": 1}
    here.parallel = SimpleNamespace(attn_tp_group=here.group, **widths | (parallel or {}))
    install("sglang.srt.layers.deep_gemm_wrapper.configurer", DEEPGEMM_PAGED_SPARSE_MQA_LOGITS=sparse_logits)
    log, logger = BufferingHandler(1000), logging.getLogger(PACKAGE)
    logger.handlers = [log]
    logger.setLevel(logging.INFO)
    outside = {name: value for name, value in os.environ.items() if not name.startswith(("SPARK_", "SGLANG_"))}
    with (
        patch.dict(os.environ, outside | (env or {}), clear=True),
        patch.multiple(
            torch.cuda,
            get_device_capability=lambda: capability,
            is_current_stream_capturing=lambda: capturing,
            Stream=object,
        ),
    ):
        backend = build_backend(requests, draft, candidate_blocks)
        metadata = functools.partial(SimpleNamespace, candidate_metadata=None, late_layer_tail=None)
        early = metadata()
        if tail:
            late = SimpleNamespace(cp_metadata=None, extend_seq_lens_cpu=tail, extend_seq_lens=torch.tensor(tail))
            backend.tail_forward_metadata = metadata(late_layer_tail=late)
        results = []
        for kind in layers:
            is_late = tail and kind == "consumer"
            backend.forward_metadata = backend.tail_forward_metadata if is_late else early
            results.append(run_layer(backend, kind, requests, ratio, cuda, decode, tail if is_late else None))
    return SimpleNamespace(
        layers=results,
        backends=(type(backend.prefill_candidates).__name__, type(backend.decode_candidates).__name__),
        log=[record.getMessage() for record in log.buffer],
    )
