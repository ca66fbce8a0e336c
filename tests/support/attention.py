"""Stand-ins that let vLLM's attention code run on the CPU."""

import sys
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace

import pytest

from support.upstream import load, require

torch = require("torch")

HEADS, LATENT, ROPE, SCALE, SLOTS, TOKENS = 2, 512, 64, 0.06, 2304, 5
# Every way from `forward_mqa` to the SM120 kernel.
PATHS = ["plain", "hisparse decode", "hisparse resident prefill", "hisparse staged prefill", "hisparse mixed"]


class Base:
    """Serves as any base class, generic or not, and keeps its keyword arguments."""

    def __init__(self, *_, **attributes):
        vars(self).update(attributes)

    def __class_getitem__(cls, _):
        return cls


@contextmanager
def importable(modules):
    """Answer the imports that functions make as they run. `modules` maps a dotted name to its attributes."""
    made = {}
    for name, attributes in modules.items():
        parts = name.split(".")
        for depth in range(1, len(parts) + 1):
            dotted = ".".join(parts[:depth])
            module = made.setdefault(dotted, ModuleType(dotted))
            if depth > 1:
                setattr(made[dotted.rpartition(".")[0]], parts[depth - 1], module)
        vars(module).update(attributes)
    with pytest.MonkeyPatch.context() as patch:
        for name, module in made.items():
            patch.setitem(sys.modules, name, module)
        yield


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def topk_table(width):
    """Distinct entries in each row, so that any column can be told from the others."""
    return noise(TOKENS, SLOTS).argsort()[:, :width].int()


def slots_of(table):
    """Like vLLM's conversion from positions to cache slots, this keeps the columns and each -1."""
    return torch.where(table < 0, table, SLOTS - 1 - table)


def sparse_attention(query, cache, slots):
    """Each token attends to the cache rows that its row of `slots` names."""
    outputs = []
    for heads, row in zip(query, slots, strict=True):
        keys = cache[row[row >= 0]]
        outputs.append((heads @ keys.T * SCALE).softmax(-1) @ keys[:, :LATENT])
    return torch.stack(outputs)


class IndexGroup(Base):
    def convert_logical_to_physical_topk(self, _, table, *__, **___):
        return slots_of(table)

    convert_decode_logical_to_physical_topk = convert_logical_to_physical_topk

    def physical_kv_cache(self, _):
        return self.rows

    def cache(self, _):
        return SimpleNamespace(all_context_pages_resident=self.resident)

    def stage_prefill_rows(self, *_):
        return self.rows, None, None


def run_sm120(tree, path, table, rope=ROPE, **text_config):
    """Build the SM120 backend and run `forward_mqa`. The kernel's stand-in attends, and records what it was given."""
    calls = []

    def kernel(**arguments):
        call = SimpleNamespace(**arguments)
        calls.append(call)
        rows = call.kv_cache.view(torch.float32).reshape(SLOTS, -1)
        return call.out.copy_(sparse_attention(call.query[:, 0], rows, call.block_tables[:, 0])[:, None])

    backend = load(
        tree,
        "vllm/v1/attention/backends/mla/flashinfer_mla_sparse_sm120.py",
        *("FlashInferMLASparseSM120Impl", "_kv_scale_format_for_model", "_fit_topk_to_kernel", "_KERNEL_TOPK"),
        torch=torch,
        cast=lambda _, value: value,
        SparseMLACommonImpl=Base,
        FlashInferMLASparseMetadata=None,
        AttentionType=SimpleNamespace(DECODER="decoder"),
        HiSparseMLAIndexGroup=IndexGroup,
        _get_workspace_buffer=lambda _: torch.empty(0),
        triton_convert_req_index_to_global_index=lambda _, __, table, **___: slots_of(table),
    )
    query, cache = noise(TOKENS, HEADS, LATENT + rope, seed=1), noise(SLOTS, LATENT + rope, seed=2)
    packed = torch.nn.functional.pad(cache, (0, ROPE - rope)).view(-1, 64, LATENT + ROPE)
    config = SimpleNamespace(model_config=SimpleNamespace(hf_text_config=SimpleNamespace(**text_config)))
    metadata = SimpleNamespace(
        num_decode_tokens={"hisparse decode": TOKENS, "hisparse mixed": 2}.get(path, 0),
        req_id_per_token=torch.zeros(TOKENS),
        block_table=None,
        block_size=64,
    )
    flashinfer = {
        "has_flashinfer_sparse_mla_sm120": lambda: True,
        "flashinfer_trtllm_batch_decode_with_kv_cache_mla": kernel,
    }
    with importable({"vllm.config": {"get_current_vllm_config": lambda: config}, "vllm.utils.flashinfer": flashinfer}):
        impl = backend.FlashInferMLASparseSM120Impl(
            *(HEADS, LATENT + rope, SCALE, 1, None, None, "fp8_ds_mla", None, "decoder", None),
            topk_indices_buffer=table,
            kv_lora_rank=LATENT,
            qk_nope_head_dim=256,
            qk_rope_head_dim=rope,
            index_group=None if path == "plain" else IndexGroup(rows=packed, resident="resident" in path),
            index_group_index=0,
        )
        impl.num_heads, impl.scale = HEADS, SCALE
        # vLLM passes the query now in two parts, now joined.
        given = query if "prefill" in path else query.split([LATENT, rope], dim=-1)
        output, _ = impl.forward_mqa(given, packed, metadata, None)
    assert len(calls) == (2 if path == "hisparse mixed" else 1)
    return SimpleNamespace(query=query, cache=cache, calls=calls, output=output)


def table_given(run):
    """The top-k rows of all kernel calls, each of which must be as dense and as wide as the kernel demands."""
    for call in run.calls:
        assert call.block_tables.shape[-1] == call.max_seq_len == call.sparse_mla_top_k
        assert call.block_tables.is_contiguous()
        assert call.block_tables.dtype == torch.int32
    return torch.cat([call.block_tables[:, 0] for call in run.calls])


def assert_same_calls(one, other):
    for ours, theirs in zip(one.calls, other.calls, strict=True):
        assert vars(ours).keys() == vars(theirs).keys()
        for name, value in vars(ours).items():
            same = torch.equal(value, vars(theirs)[name]) if torch.is_tensor(value) else value == vars(theirs)[name]
            assert same, name
