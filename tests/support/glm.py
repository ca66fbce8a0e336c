"""One step of GLM-5.3-Flash's sparse attention in vLLM, from the indexer to FlashInfer's compiled kernel.

The indexer, the cache spec, the metadata builders, the attention backends, their Triton kernels and FlashInfer's
Python are the vendored trees'. What is compiled ahead of time has a stand-in: the indexer's scorer and top-k, the
HiSparse cache, and the attention kernels, which record what they would read.
"""

from itertools import accumulate
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import MagicMock

from support.gpu import DEVICE, GPU, noise, torch, triton
from support.upstream import Replacing, Upstream

HEADS, LATENT, ROPE, SCALE = 8, 512, 64, 0.06
TOPK, POOL, PAGE = 2048, 4, 64
TABLE_WIDTH = 2176  # top-k and the tail, which the model rounds up to a multiple of 128
GB10, H100 = (12, 1), (9, 0)
SHARED_MEMORY = {GB10: 102_400, H100: 233_472}
MLA = "vllm.v1.attention.backends.mla"
# FlashInfer's MLAPlanInfo: two sizes, then the offset of each array of its schedule.
PLAN_FIELDS, PLAN_CAPACITY, QUERY_START, KEY_START, KEY_COUNT, WORK_END = 18, 64, 2, 3, 14, 15
# The indexer's module up to vLLM 0.30, and after it.
INDEXERS = ["vllm.model_executor.layers.sparse_attn_indexer_kpool", "vllm.models.glm5next.nvidia.sparse_indexer"]
# Every way from `forward_mqa` to the SM120 kernel.
SM120_PATHS = ["plain", "hisparse decode", "hisparse resident prefill", "hisparse staged prefill", "hisparse mixed"]


class Request(NamedTuple):
    context: int
    rows: int = 1  # the query tokens of this step, which end the context


class Batch:
    """Requests whose pages lie scattered over the cache. Those with one row decode, and come first."""

    def __init__(self, *requests):
        self.requests = requests
        self.owners = [index for index, request in enumerate(requests) for _ in range(request.rows)]
        self.contexts = [context - back for context, rows in requests for back in reversed(range(rows))]
        self.rows, self.decodes = len(self.contexts), sum(request.rows == 1 for request in requests)
        pages = [-(-request.context // PAGE) for request in requests]
        # Page 0 belongs to no request, since the SM90 backend turns -1 into slot 0.
        scattered = (noise(sum(pages)).argsort() + 1).split(pages)
        self.block_table = torch.nn.utils.rnn.pad_sequence(scattered, batch_first=True).int()
        self.pages = sum(pages) + 1

    def slots(self, table):
        """The cache slots of a table of token positions, with each -1 kept."""
        table = table.cpu().long()
        pages = self.block_table[self.owners].gather(1, table.clamp(min=0) // PAGE)
        return torch.where(table < 0, table, pages * PAGE + table % PAGE)


def integers(values):
    return torch.tensor(list(values), dtype=torch.int32, device=DEVICE)


def vllm_on(capability, *trees, text_config=None, stand_ins=None, shared_memory=None):
    """vLLM and FlashInfer on a pretended device, configured for the model.

    The device has a GB10's shared memory on capability 12 and else an H100's, unless that of one is named.
    """
    per_multiprocessor = SHARED_MEMORY[shared_memory or (GB10 if capability[0] == 12 else H100)]
    properties = SimpleNamespace(name="pretended", multi_processor_count=48)
    properties.shared_memory_per_multiprocessor = per_multiprocessor
    properties.shared_memory_per_block_optin = per_multiprocessor - 1024
    model = {"model_type": "glm5_next_text", "index_topk": TOPK, "index_kpool": POOL, "kv_lora_rank": LATENT}
    model |= {"qk_nope_head_dim": 256, "qk_rope_head_dim": 0, "v_head_dim": 256} | (text_config or {})
    config = SimpleNamespace(
        model_config=MagicMock(hf_text_config=SimpleNamespace(**model), dtype=torch.bfloat16, max_model_len=PAGE),
        scheduler_config=SimpleNamespace(max_num_batched_tokens=64, max_num_seqs=64, async_scheduling=False),
        cache_config=SimpleNamespace(block_size=PAGE, cache_dtype="auto"),
        parallel_config=SimpleNamespace(
            prefill_context_parallel_size=1, decode_context_parallel_size=1, cp_kv_cache_interleave_size=1
        ),
        attention_config=SimpleNamespace(hisparse_config=None, sparse_mla_shard_q=False),
        compilation_config=SimpleNamespace(static_forward_context={}, cudagraph_mode=None),
        speculative_config=None,
        kv_transfer_config=None,
    )
    cuda = Replacing(
        torch.cuda,
        current_device=lambda: 0,
        get_device_capability=lambda *_: capability,
        get_device_properties=lambda *_: properties,
        is_current_stream_capturing=lambda: False,
    )

    def empty(*shape, pin_memory=False, **options):
        return torch.empty(*shape, pin_memory=pin_memory and GPU, **options)

    stand_ins = {
        "flashinfer.utils.is_sm90a_supported": lambda _: capability == H100,
        "torch": Replacing(
            torch, cuda=cuda, accelerator=MagicMock(), empty=empty, ops=SimpleNamespace(_C=SimpleNamespace())
        ),
        "vllm.config.get_current_vllm_config": lambda: config,
        "vllm.distributed.get_tensor_model_parallel_world_size": lambda: 1,
        "vllm.distributed.parallel_state.get_tensor_model_parallel_world_size": lambda: 1,
        "vllm.v1.attention.ops.shardq.build_shardq_split": lambda *_, **__: None,
        "vllm.logger.init_logger": lambda _: MagicMock(),
        "vllm.triton_utils": SimpleNamespace(triton=triton, tl=triton.language, HAS_TRITON=True),
        "vllm.utils.flashinfer.has_flashinfer": lambda: True,
        "vllm.utils.flashinfer.has_flashinfer_sparse_mla_sm120": lambda: True,
        "vllm.utils.torch_utils.PIN_MEMORY": False,
        f"{MLA}.index_group._create_side_stream": lambda _: None,
        f"{MLA}.index_group._create_event": lambda: None,
        "flashinfer.api_logging.flashinfer_api": lambda method=None, trace=None: method or (lambda method: method),
        "flashinfer.jit.core.logger": MagicMock(),
        "flashinfer.trace.templates.attention": MagicMock(),
        "flashinfer.utils.get_compute_capability": lambda _: capability,
    } | (stand_ins or {})
    upstream = Upstream(*trees, stand_ins=stand_ins)
    interface = upstream["vllm.platforms.interface"]

    class Platform(interface.Platform):
        _enum = interface.PlatformEnum.CUDA
        get_device_capability = classmethod(lambda _, device_id=0: interface.DeviceCapability(*capability))

    stand_ins["vllm.platforms.current_platform"] = Platform()
    return upstream


def best_pools(logits, lengths, out, missed):
    """For vLLM's top-k kernels. Like the real ones, it may leave slots unwritten: a short row's, and `missed` more."""
    for row, length in enumerate(lengths.flatten().tolist()):
        picks = logits[row, :length].topk(min(length, out.shape[1]) - missed).indices
        out[row, : len(picks)] = picks


def select(vllm, batch, unwritten=-1, missed=0):
    """The indexer's table of token positions. Its top-k kernel puts `unwritten` in the slots of a short row."""
    decodes, pools = batch.decodes, integers(context // POOL for context in batch.contexts)
    logits = noise(batch.rows, max(batch.contexts) // POOL).to(DEVICE)

    def top_k(logits, lengths, out, *_):
        if unwritten is not None:
            out.fill_(unwritten)
        best_pools(logits, lengths, out, missed)

    kernels = vllm["torch"].ops._C
    kernels.persistent_topk = top_k
    kernels.top_k_per_row_prefill = lambda logits, starts, ends, out, *_: top_k(logits, ends - starts, out)
    chunk = MagicMock(token_start=decodes, token_end=batch.rows, total_seq_lens=1, skip_kv_gather=True)
    chunk.max_seqlen_k = logits.shape[1]
    chunk.cu_seqlen_ks, chunk.cu_seqlen_ke = 0 * pools[decodes:], pools[decodes:]
    metadata = vllm[f"{MLA}.indexer"].DeepseekV32IndexerMetadata(
        seq_lens=None,
        max_seq_len=max(batch.contexts),
        slot_mapping=torch.arange(batch.rows),
        num_decodes=decodes,
        num_decode_tokens=decodes,
        num_prefills=len(batch.requests) - decodes,
        num_prefill_tokens=batch.rows - decodes,
        decode=MagicMock(requires_padding=False, decode_lens=torch.ones(decodes), seq_lens=pools[:decodes, None]),
        prefill=SimpleNamespace(
            max_prefill_seq_len=max(batch.contexts[decodes:], default=0), chunks=[chunk], shardq_gather_indices=None
        ),
    )
    chosen = MagicMock(side_effect=lambda logits, lengths, _, out, *__: top_k(logits, lengths, out))
    chosen.forward_prefill = lambda logits, _, lengths, out, *__: top_k(logits, lengths, out)
    workspace = SimpleNamespace(get_simultaneous=lambda *specs: torch.zeros(len(specs), 1, 1))
    vllm.stand_ins |= {
        "vllm.compilation.breakable_cudagraph.eager_break_during_capture": lambda function: function,
        "vllm.forward_context.get_forward_context": lambda: SimpleNamespace(attn_metadata={"indexer": metadata}),
        "vllm.model_executor.layers.indexer_topk.get_indexer_topk": lambda _: chosen,
        "vllm.utils.torch_utils._resolve_layer_name": str,
        "vllm.utils.deep_gemm.fp8_fp4_mqa_logits": lambda *_, **__: logits[decodes:],
        "vllm.utils.deep_gemm.fp8_fp4_paged_mqa_logits": lambda *_, **__: logits[:decodes],
        "vllm.v1.worker.workspace.current_workspace_manager": lambda: workspace,
    }
    x = torch.zeros(batch.rows, 1, 8)
    table = torch.full((batch.rows, TABLE_WIDTH), 7, dtype=torch.int32, device=DEVICE)
    return vllm[next(filter(vllm.source, INDEXERS))].sparse_attn_indexer_kpool(
        *(x, "indexer", x, x, None, x, x, 128, None, TOPK, 8, max(batch.contexts), 1, table),
        skip_k_cache_insert=True,
        index_kpool=POOL,
        positions=integers(batch.contexts) - 1,
    )


class Attention:
    """A backend's implementation and its builder's metadata, made as vLLM's MLA layer and model runner make them."""

    def __init__(self, vllm, backend, batch, table, cache_type, rope=0, heads=HEADS):
        config = vllm["vllm.config"].get_current_vllm_config()
        self.impl = backend.get_impl_cls()(
            *(heads, LATENT + rope, SCALE, 1, None, None, cache_type, None, "decoder", None),
            topk_indices_buffer=table,
            q_lora_rank=None,
            kv_lora_rank=LATENT,
            qk_nope_head_dim=256,
            qk_rope_head_dim=rope,
            qk_head_dim=256 + rope,
            v_head_dim=256,
            kv_b_proj=None,
        )
        self.layer = MagicMock(impl=self.impl, kv_cache_dtype=cache_type, head_size=LATENT + rope, _k_scale_float=1.0)
        self.layer.sliding_window = self.layer.prefill_backend = None
        self.layer._use_sparse_mha = lambda _: False
        config.compilation_config.static_forward_context["layer"] = self.layer
        layers = vllm["vllm.model_executor.layers.attention.mla_attention"]
        if hasattr(layers.MLAAttention, "get_kv_cache_spec"):
            spec = layers.MLAAttention.get_kv_cache_spec(self.layer, config)
        else:
            self.layer.topk_buffer_width = table.shape[1]
            spec = layers.MLAAttention.get_kv_cache_config(self.layer, config).spec
        starts = integers([0, *accumulate(request.rows for request in batch.requests)])
        contexts = integers(request.context for request in batch.requests)
        common = vllm["vllm.v1.attention.backend"].CommonAttentionMetadata(
            query_start_loc=starts,
            query_start_loc_cpu=starts.cpu(),
            seq_lens=contexts,
            seq_lens_cpu_upper_bound=contexts.cpu(),
            num_reqs=len(batch.requests),
            num_actual_tokens=batch.rows,
            max_query_len=max(request.rows for request in batch.requests),
            max_seq_len=max(batch.contexts),
            block_table_tensor=batch.block_table.to(DEVICE),
            slot_mapping=None,
        )
        self.metadata = backend.get_builder_cls()(spec, ["layer"], config, torch.device(DEVICE)).build(0, common)
        width = spec.state_content_bytes or spec.head_size
        self.cache = torch.empty(batch.pages, PAGE, width, dtype=spec.dtype, device=DEVICE)
        self.query = noise(batch.rows, heads, LATENT + rope, seed=1).bfloat16().to(DEVICE)

    def forward(self):
        query = self.query[..., :LATENT], self.query[..., LATENT:]
        return self.impl.forward_mqa(query, self.cache, self.metadata, self.layer)[0]


def sm90_backend(vllm):
    return vllm[f"{MLA}.flashinfer_mla_sparse_sm90"].FlashInferMLASparseSM90Backend


def plan_whole_rows(_, workspace, __, query_starts, key_starts, lengths, *___):
    """For FlashInfer's compiled planner: one piece of work a row, in the layout that vLLM reads and mends."""
    rows = int(query_starts.diff().count_nonzero())
    fields = workspace.view(torch.int32)[: PLAN_FIELDS * PLAN_CAPACITY].view(PLAN_FIELDS, -1).zero_()
    fields[QUERY_START, :rows], fields[KEY_START, :rows] = query_starts[:rows], key_starts[:rows]
    fields[KEY_COUNT, :rows], fields[WORK_END, 1] = lengths[:rows], rows
    return [1, 1, *(4 * PLAN_CAPACITY * field for field in range(2, PLAN_FIELDS))]


def record_mla_kernels(vllm):
    """Gives a stand-in for the generator of FlashInfer's MLA modules."""
    generate = vllm.stand_ins["flashinfer.jit.attention.modules.gen_batch_mla_module"] = MagicMock()
    module = generate.return_value.build_and_load.return_value = MagicMock(spec=["plan", "run"])
    module.plan.side_effect = plan_whole_rows
    return generate


def plan_fp8(flashinfer):
    """Have FlashInfer's FA2 wrapper plan for an fp8 cache, which must reach the kernel's planner."""
    module = record_mla_kernels(flashinfer).return_value.build_and_load()
    workspace = torch.empty(1 << 27, dtype=torch.uint8)
    wrapper = flashinfer["flashinfer.mla"].BatchMLAPagedAttentionWrapper(workspace, backend="fa2")
    starts, slots, lengths = (torch.tensor(values, dtype=torch.int32) for values in ([0, 1], [0], [1]))
    wrapper.plan(starts, starts, slots, lengths, 16, LATENT, 0, 1, False, SCALE, torch.bfloat16, torch.float8_e4m3fn)
    module.plan.assert_called_once()


def run_sm90(vllm, batch, table, cache_type):
    """Gives the kernel that was asked for, as its family and cache type, and the slots that each row would read."""
    generate = record_mla_kernels(vllm)
    Attention(vllm, sm90_backend(vllm), batch, table, cache_type).forward()
    family, _, cache_dtype, *_ = generate.call_args.args
    module = generate.return_value.build_and_load()
    workspace, slots = module.run.call_args.args[1], module.run.call_args.args[7]
    starts, lengths = (workspace.view(torch.int32)[field * PLAN_CAPACITY :] for field in (KEY_START, KEY_COUNT))
    read = [slots[starts[row] : starts[row] + lengths[row]].tolist() for row in range(batch.rows)]
    return SimpleNamespace(kernel=(family, cache_dtype), read=read)


def hisparse_group(vllm, batch, attention, path):
    """For a HiSparse cache that keeps every row where the ordinary cache has it."""
    metadata = attention.metadata
    metadata.num_decode_tokens = {"hisparse decode": batch.rows, "hisparse mixed": 1}.get(path, 0)

    def convert(_, table, *__, **___):
        whole = torch.nn.functional.pad(table, (0, 0, 0, batch.rows - len(table)))
        return batch.slots(whole)[: len(table)].to(table)

    group = MagicMock(spec=vllm[f"{MLA}.index_group"].HiSparseMLAIndexGroup)
    group.convert_logical_to_physical_topk = group.convert_decode_logical_to_physical_topk = convert
    group.physical_kv_cache.return_value = attention.cache
    group.cache.return_value.all_context_pages_resident = "resident" in path
    owners = metadata.req_id_per_token[metadata.num_decode_tokens :]
    group.stage_prefill_rows.return_value = attention.cache, metadata.block_table, owners
    return group


def sm120_attention(vllm, batch, table, rope):
    backend = vllm[f"{MLA}.flashinfer_mla_sparse"].FlashInferMLASparseSM120Backend
    return Attention(vllm, backend, batch, table, "fp8_ds_mla", rope)


def run_sm120(vllm, batch, table, rope, path="plain"):
    """Gives the model's query, the query and table that FlashInfer hands its kernel, and the slots in that table."""
    kernel = MagicMock()
    vllm.stand_ins |= {
        f"{MLA}.flashinfer_mla_sparse._get_workspace_buffer": lambda device: torch.empty(
            1 << 25, dtype=torch.uint8, device=device
        ),
        "vllm.utils.flashinfer.flashinfer_trtllm_batch_decode_with_kv_cache_mla": lambda **arguments: vllm[
            "flashinfer.decode"
        ].trtllm_batch_decode_with_kv_cache_mla(**arguments),
        "flashinfer.utils.is_sm12x_supported": lambda _: True,
        "flashinfer.mla._sparse_mla_sm120.gen_sparse_mla_sm120_module": MagicMock(),
        "flashinfer.mla._sparse_mla_sm120.sparse_mla_sm120_decode_dsv3_2": kernel,
        "flashinfer.mla._sparse_mla_sm120._prepared.functional_run": kernel,  # where compiled code chooses the kernel
    }
    attention = sm120_attention(vllm, batch, table, rope)
    if path != "plain":
        attention.impl.index_group = hisparse_group(vllm, batch, attention, path)
    attention.forward()
    assert kernel.call_count == (2 if path == "hisparse mixed" else 1)
    assert all(call.args[2].is_contiguous() for call in kernel.call_args_list)
    query, slots = (torch.cat([call.args[index] for call in kernel.call_args_list]).cpu() for index in (0, 2))
    slots = slots.reshape(batch.rows, -1).long()
    read = [row[row >= 0].tolist() for row in slots]
    return SimpleNamespace(model_query=attention.query.cpu(), query=query, slots=slots, read=read)
