"""dsv4-prefill-tp: four processes over gloo, each with the real attention backend and indexer factories."""

import inspect
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from support.gpu import torch
from support.shipped import is_pristine, proves
from support.upstream import Replacing, Upstream, require

numpy = require("numpy")
require("msgspec")
harness = import_module("support.sglang_ranks")

IMAGE = "dsv4-prefill-tp"
SPLIT, MIN_CONTEXT, MIN_ROWS = (f"SPARK_PREFILL_TP_{name}" for name in ("SPLIT", "MIN_CONTEXT", "MIN_ROWS"))
ON = {SPLIT: "1"}
LAYERS = ("source", "consumer", "plain")
# A request is (context, query rows). Here 1,100 rows: runs of 384 cut three requests, and the fourth rank is idle.
# Some rows see no compressed position, and some see fewer than top-k takes.
RAGGED = [(300, 300), (1, 1), (32768, 150), (5001, 400), (77, 0), (900, 249)]
AT_THRESHOLDS = [(32768, 24), (1000, 1000)]


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """Gives the ranks of a tree, started once. Upstream's ranks all do the same, so one stands for the four."""
    ranks = {}

    def get(tree):
        if tree not in ranks:
            ranks[tree] = harness.Ranks(tree, 1 if is_pristine(tree) else 4, tmp_path_factory.mktemp("gloo"))
        return ranks[tree]

    yield get
    for group in ranks.values():
        group.close()


@pytest.fixture
def unsplit(started, pristine):
    """Upstream's result on one rank. It prefills through dense blocks under context parallelism."""

    def run(**options):
        whole = {"capability": (10, 0), "sparse_logits": True, "parallel": {"attn_cp_size": 2}}
        return started(pristine).processes[0].submit(harness.serve, **options, **whole).result()

    return run


def assert_same_tables(ranks, expected):
    for rank in ranks:
        for layer, wanted in zip(rank.layers, expected.layers, strict=True):
            assert layer.tables.keys() == wanted.tables.keys()
            for name, table in layer.tables.items():
                numpy.testing.assert_array_equal(table, wanted.tables[name], err_msg=name, strict=True)


def scored(ranks, layer=0):
    return [rank.layers[layer].scored for rank in ranks]


@pytest.mark.parametrize(
    ("requests", "ratio", "shares"),
    [(RAGGED, 2, [384, 384, 332, 0]), (AT_THRESHOLDS, 1, [256] * 4)],
    ids=["ragged", "at-thresholds"],
)
def test_each_rank_scores_its_run_and_gets_the_unsplit_result(patched, started, unsplit, requests, ratio, shares):
    batch = {"requests": requests, "ratio": ratio, "layers": LAYERS}
    ranks = started(patched).run(env=ON, **batch)
    assert [scored(ranks, layer) for layer in range(3)] == [shares] * 3
    assert_same_tables(ranks, unsplit(**batch))
    widths = (harness.TOPK + harness.TOPK_BLOCKS, harness.TOPK, harness.TOPK)
    for rank in ranks:
        assert [layer.gathers for layer in rank.layers] == [[("torch.int32", shares[0], width)] for width in widths]

    source, consumer, plain = (layer.tables for layer in ranks[-1].layers)

    def within_blocks(picks):
        return ((picks[:, :, None] // harness.BLOCK_SIZE == source["blocks"][:, None]).any(-1) | (picks < 0)).all()

    assert (consumer["raw"] >= 0).mean() > 0.9
    assert within_blocks(consumer["raw"])
    assert not within_blocks(plain["raw"])


@proves("dsv4-prefill-tp-wiring", AssertionError, r"the ranks score \[1100, 1100, 1100, 1100\] rows")
@pytest.mark.parametrize(("layers", "blocks"), [(["plain"], 0), (LAYERS, harness.TOPK_BLOCKS)], ids=["plain", "blocks"])
def test_the_switch_splits_each_kind_of_layer_and_changes_no_result(tree, started, layers, blocks):
    batch = {"requests": RAGGED, "layers": layers, "candidate_blocks": blocks}
    try:
        unsplit = started(tree).run(**batch)[0]
    except RuntimeError as error:
        if "paged sparse MQA logits" not in str(error):
            raise
        pytest.skip("candidate blocks need dsv4-dense-blocks-sm121 too")
    ranks = started(tree).run(env=ON, **batch)
    for layer in range(len(layers)):
        assert scored(ranks, layer) == [384, 384, 332, 0], f"the ranks score {scored(ranks, layer)} rows"
    assert_same_tables(ranks, unsplit)


def test_a_late_layer_consumes_the_tail_of_the_gathered_blocks(patched, started, unsplit):
    batch = {"requests": RAGGED, "layers": LAYERS[:2], "tail": [128, 1, 128, 128, 0, 128]}
    ranks = started(patched).run(env=ON, **batch)
    assert (scored(ranks, 0), scored(ranks, 1)) == ([384, 384, 332, 0], [513] * 4)
    assert_same_tables(ranks, unsplit(**batch))


@pytest.mark.parametrize(
    ("rows", "size", "run"), [(1024, 4, 256), (1025, 4, 384), (1024, 8, 128), (1025, 8, 256), (8192, 8, 1024)]
)
def test_a_run_is_rounded_up_to_128_rows(patched, rows, size, run):
    assert Upstream(patched)[f"{harness.PACKAGE}.prefill_tp"].rows_per_rank(rows, size) == run


def test_set_up_and_each_kind_of_dispatch_are_logged_once(patched, started):
    for rank in started(patched).run(env=ON, requests=AT_THRESHOLDS, layers=LAYERS * 2):
        assert rank.log == [
            "Prefill TP split is on: 4 ranks, from 1024 rows and a context of 32768",
            *(f"Prefill TP split: first {kind} layer, 1024 rows in runs of 256, context 32768" for kind in LAYERS),
        ]


NOT_SERVED = {
    "by default": {"env": {}},
    "switched off": {"env": {SPLIT: "0"}},
    "a row short": {"requests": [(32768, 23), (1000, 1000)]},
    "a token short": {"requests": [(32767, 24), (1000, 1000)]},
    "rows raised": {"env": ON | {MIN_ROWS: "1025"}},
    "context raised": {"env": ON | {MIN_CONTEXT: "32769"}},
    "not on CUDA": {"cuda": False},
    "graph capture": {"capturing": True},
    "draft model": {"draft": True, "layers": LAYERS},
}


@pytest.mark.parametrize("case", NOT_SERVED)
def test_otherwise_every_rank_scores_every_row(patched, started, case):
    options = {"env": ON, "requests": AT_THRESHOLDS, "layers": ["plain"]} | NOT_SERVED[case]
    rows = sum(count for _, count in options["requests"])
    for rank in started(patched).run(**options):
        assert [(layer.scored, layer.gathers) for layer in rank.layers] == [(rows, [])] * len(options["layers"])


def test_switched_off_the_result_is_upstreams(patched, started, unsplit):
    batch = {"requests": [(300, 200), (1, 1), (90, 40)], "layers": LAYERS}
    assert_same_tables(started(patched).run(**batch), unsplit(**batch))


OBSTACLES = [
    ({"parallel": {"attn_cp_size": 2}}, "context or data parallelism (rank 0)"),
    ({"parallel": {"attn_dcp_size": 2}}, "context or data parallelism (rank 0)"),
    ({"parallel": {"attn_dp_size": 2}}, "context or data parallelism (rank 0)"),
    ({"parallel": {"attn_tp_size": 1}}, "4 or 8 ranks, not 1 (rank 0)"),
    ({"parallel": {"attn_tp_size": 2}}, "4 or 8 ranks, not 2 (rank 0)"),
    ({"capability": (12, 0)}, "capability 12.1 (rank 0)"),
    ({"on_rank": {2: {"capability": (10, 0)}}}, "capability 12.1 (rank 2)"),
    ({"on_rank": {3: {"env": ON | {"SGLANG_DSV41_TORCH_PREFILL_INDEXER": "1"}}}}, "DeepGEMM prefill indexer (rank 3)"),
]


@pytest.mark.parametrize(("options", "reason"), OBSTACLES, ids=[reason for _, reason in OBSTACLES])
def test_an_obstacle_on_any_rank_turns_it_off_on_all(patched, started, options, reason):
    """Only rank 1 prefills: it must need none of the others."""
    on_rank = options.get("on_rank", {}) | {1: {"requests": AT_THRESHOLDS, "layers": ["plain"]}}
    ranks = started(patched).run(env=ON, candidate_blocks=0, **options | {"on_rank": on_rank})
    assert ranks[1].layers[0].scored == 1024
    for rank in ranks:
        assert [line.startswith("Prefill TP split is off") and line.endswith(reason) for line in rank.log] == [True]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({}, f"differ between ranks: {SPLIT} is [1, 1, 0, 1]"),
        (ON | {MIN_ROWS: "2048"}, f"differ between ranks: {MIN_ROWS} is [1024, 1024, 2048, 1024]"),
        (ON | {MIN_CONTEXT: "65536"}, f"differ between ranks: {MIN_CONTEXT} is [32768, 32768, 65536, 32768]"),
        ({SPLIT: "2"}, f"{SPLIT} must be 0 or 1; rank 2 has '2'"),
        ({SPLIT: "yes"}, f"{SPLIT} must be 0 or 1; rank 2 has 'yes'"),
        (ON | {MIN_ROWS: "1023"}, f"{MIN_ROWS} must be an integer of at least 1024; rank 2 has '1023'"),
        (ON | {MIN_CONTEXT: "32767"}, f"{MIN_CONTEXT} must be an integer of at least 32768; rank 2 has '32767'"),
    ],
)
def test_one_ranks_differing_or_bad_setting_fails_every_rank_at_start(patched, started, env, message):
    futures = started(patched).submit(env=ON, candidate_blocks=0, on_rank={2: {"env": env}})
    errors = [future.exception() for future in futures]
    assert [isinstance(error, ValueError) and message in str(error) for error in errors] == [True] * 4, errors


def test_a_default_spelled_out_on_one_rank_is_no_difference(patched, started):
    ranks = started(patched).run(env=ON, candidate_blocks=0, on_rank={1: {"env": ON | {MIN_ROWS: "1024"}}})
    assert [len(rank.log) for rank in ranks] == [1] * 4


def test_eight_ranks_are_no_obstacle(patched, started):
    (line,) = started(patched).run(env=ON, candidate_blocks=0, parallel={"attn_tp_size": 8})[0].log
    assert "is on: 8 ranks" in line


@proves("dsv4-dense-blocks-sm121", RuntimeError, "needs DeepGEMM's paged sparse MQA logits")
def test_the_factory_serves_capability_12_1_without_the_sparse_kernel(tree):
    device = SimpleNamespace(major=12, minor=1)
    cuda = Replacing(
        torch.cuda,
        is_available=lambda: True,
        is_initialized=lambda: True,  # else SGLang asks NVML, which names the real device
        current_device=lambda: 0,
        get_device_capability=lambda *_: (12, 1),
        get_device_properties=lambda *_: device,
    )
    stand_ins = {
        "torch": Replacing(torch, cuda=cuda, version=SimpleNamespace(cuda="13.0", hip=None)),
        "sglang.srt.layers.deep_gemm_wrapper.configurer": SimpleNamespace(DEEPGEMM_PAGED_SPARSE_MQA_LOGITS=False),
        f"{harness.PACKAGE}.has_dense_fp4_indexer": lambda: True,
        f"{harness.PACKAGE}.dense_blocks.DenseBlocksBackend": lambda **_: "dense blocks",
        f"{harness.PACKAGE}.prefill_tp.get_prefill_tp_split": MagicMock(),
        "sglang.srt.runtime_context.get_parallel": lambda: SimpleNamespace(attn_cp_size=1),
    }
    factory = Upstream(tree, stand_ins=stand_ins)[harness.PACKAGE].make_candidate_indexer
    arguments = dict.fromkeys(inspect.signature(factory).parameters)
    arguments |= {"candidate_topk_blocks": harness.TOPK_BLOCKS, "candidate_block_size": harness.BLOCK_SIZE}
    assert factory(**arguments) == ("dense blocks", "dense blocks")


def test_capability_12_1_gets_dense_blocks_even_if_the_sparse_kernel_is_reported(patched, started):
    assert {rank.backends for rank in started(patched).run(sparse_logits=True)} == {("DenseBlocksBackend",) * 2}


def test_capability_12_1_decodes_through_dense_blocks_as_hopper_does(patched, pristine, started):
    batch = {"requests": [(5001, 1), (1, 1), (21, 1), (32768, 1)], "layers": LAYERS[:2], "decode": True}
    ranks = started(patched).run(env=ON, **batch)
    assert_same_tables(ranks, started(pristine).run(capability=(9, 0), **batch)[0])
    assert [layer.gathers for rank in ranks for layer in rank.layers] == [[]] * 8

    def best(scores):
        top = scores.topk(harness.TOPK)
        return [set(row[values > -torch.inf].tolist()) for values, row in zip(*top, strict=True)]

    source, consumer = ({name: torch.tensor(x) for name, x in layer.tables.items()} for layer in ranks[0].layers)
    block_of_column = torch.arange(consumer["scores"].shape[1]) // harness.BLOCK_SIZE
    is_candidate = (block_of_column[None, :, None] == source["blocks"][:, None]).any(-1)
    for layer, scores in [(source, source["scores"]), (consumer, consumer["scores"].where(is_candidate, -torch.inf))]:
        assert [set(row) - {-1} for row in layer["raw"].tolist()] == best(scores)


@pytest.mark.parametrize(("capability", "backend"), [((9, 0), "DenseBlocksBackend"), ((10, 0), "SparseTableBackend")])
def test_other_devices_keep_their_backend(patched, pristine, started, capability, backend):
    for tree in (patched, pristine):
        assert started(tree).run(capability=capability, sparse_logits=True)[0].backends == (backend, backend)


def test_capability_12_0_still_demands_the_sparse_kernel(patched, pristine, started):
    for tree in (patched, pristine):
        with pytest.raises(RuntimeError, match="paged sparse MQA logits"):
            started(tree).run(capability=(12, 0))
