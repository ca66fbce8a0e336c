"""A remembered result is the one that would be worked out, and other inputs or another tool never get it."""

import os
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

import patchseries
from patchseries.disk import result_cache
from patchseries.disk.cache import Cache
from patchseries.disk.result_cache import recall, remember, tool_digest
from patchseries.restack import remembered_carry as module
from support.carrying import PATH, carried, function, patch_and_trees

BASE = function("\n".join(f"value_{n} = compute_stage_number_{n}(batch, cache)" for n in range(12)))
OURS = BASE.replace("number_6(batch, cache)", "number_6(batch, cache.clamp_to_limit())")
UPSTREAMS = [
    f"# licence\n{BASE}",
    BASE.replace("number_6(batch, cache)", "number_6(batch, None)"),
    BASE.replace("number_5(batch, cache)", "number_5(batch, None)"),
    {"demo/new.py": BASE},
    {"demo/amd.py": BASE, "demo/nvidia.py": BASE},
    {PATH: OURS},
]


def test_a_remembered_carry_is_the_same_and_is_not_worked_out_again(tmp_path, monkeypatch):
    def carry_all():
        return [module.remembered_carry(Cache(tmp_path), *patch_and_trees(BASE, OURS, x), ()) for x in UPSTREAMS]

    first = carry_all()
    monkeypatch.delattr(module, "carry")
    again = carry_all()
    assert again == first == [carried(BASE, OURS, theirs) for theirs in UPSTREAMS]
    assert repr([each.conflicts for each in again]) == repr([each.conflicts for each in first])


def test_other_inputs_another_tool_and_a_damaged_file_find_nothing(tmp_path, monkeypatch):
    cache = Cache(tmp_path)
    remember(cache, ["sum", b"1 + 1"], [2])
    assert (recall(cache, ["sum", b"1 + 1"]), recall(cache, ["sum", b"1 + 2"])) == ([2], None)
    with monkeypatch.context() as other:
        other.setattr(result_cache, "tool_digest", lambda: "another")
        assert recall(cache, ["sum", b"1 + 1"]) is None
    (stored,) = tmp_path.glob("*/results/*")
    stored.write_bytes(stored.read_bytes()[:-1])
    assert recall(cache, ["sum", b"1 + 1"]) is None


@pytest.mark.parametrize("value", [Fraction(1, 2), tool_digest, Cache])
def test_nothing_but_the_tools_records_is_read_back(tmp_path, value):
    remember(Cache(tmp_path), "key", [value])
    assert recall(Cache(tmp_path), "key") is None


def test_the_digest_covers_every_module_of_the_tool_that_runs(tmp_path):
    """In a copy, one file of each kind in each folder is changed in turn."""
    shutil.copytree(Path(patchseries.__file__).parent, tmp_path / "patchseries", ignore=lambda *_: ["__pycache__"])
    files = [x for x in (tmp_path / "patchseries").rglob("*") if x.is_file() and x.name != "py.typed"]
    files = {(x.parent, x.suffix): x for x in sorted(files)}.values()
    program = """if True:
        import functools, importlib.metadata, sys
        from patchseries.disk.result_cache import tool_digest
        importlib.metadata.version = functools.cache(importlib.metadata.version)
        print(tool_digest())
        for path in sys.argv[1:]:
            with open(path, "a") as stream:
                stream.write("#")
            print(tool_digest.__wrapped__())
    """
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    digests = subprocess.check_output([sys.executable, "-c", program, *files], env=environment, text=True).split()
    assert digests[0] == tool_digest()
    assert len(set(digests)) == len(files) + 1 > 20
