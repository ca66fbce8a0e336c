"""`series vendor` gives the cache's size, and --prune deletes what no pin needs."""

import os
import shutil
from pathlib import Path

import pytest

from patchseries import api
from patchseries.disk.cache import Cache
from support.project import CORE, DEMO, snapshot, write


def cache_of(project):
    return Path(project.env["SERIES_CACHE_DIR"])


def size(project):
    return sum(path.stat().st_size for path in cache_of(project).rglob("*") if path.is_file())


def test_pruning_takes_other_releases_and_results_and_the_pins_still_work_offline(demo, index):
    demo.clear_cache()
    demo.run("vendor")
    needed = size(demo)
    index.publish(
        "demo", "2.0", DEMO | {"demo/core.py": f"# new\n{CORE}", "demo/big.py": f"# {os.urandom(9000).hex()}"}
    )
    demo.run("refresh --to demo==2.0 --dry-run")
    assert demo.json("vendor")["cache_bytes"] == size(demo) > needed + 9000
    before, full = snapshot(cache_of(demo)), size(demo)
    foretold = demo.json("vendor --prune --dry-run")
    assert snapshot(cache_of(demo)) == before
    index.requests.clear()
    done = demo.json("vendor --prune")
    assert done == foretold | {"written": True}
    assert (done["cache_bytes"], done["freed_bytes"], size(demo)) == (needed, full - needed, needed)
    assert (done["repositories"], index.requests) == ([str(demo.root)], [])
    demo.run("--offline apply")
    demo.run("--offline check")
    assert "--offline" in demo.refused("--offline refresh --to demo==2.0")
    demo.run("refresh --to demo==2.0")


def test_a_pack_keeps_the_files_that_a_pin_shares_with_a_release_that_goes(project, index):
    shared, own = ({f"demo/{x}{n}.py": f"{x}_{n} = '{os.urandom(99).hex()}'\n" for n in range(20)} for x in "ab")
    project.pin(DEMO | shared | own)
    project.run("vendor")
    index.publish("demo", "2.0", DEMO | shared)
    project.run("refresh --to demo==2.0")
    project.run("vendor")
    assert project.json("vendor --prune")["freed_bytes"] > 20 * 99
    assert project.json("--offline vendor")["pins"][0]["version"] == "2.0"
    assert project.json("vendor --prune")["freed_bytes"] == 0


def test_a_folders_pin_outlasts_its_folder_and_a_pruning(project):
    for path, text in DEMO.items():
        write(project.root / "fork" / path, text)
    project.run("pin add", "demo @ ./fork")
    shutil.rmtree(project.root / "fork")
    project.run("vendor --prune")
    assert project.json("--offline vendor")["pins"][0]["files"] == len(DEMO)


def test_other_repositories_and_their_waiting_moves_are_spared_while_they_exist(demo, index):
    demo.clear_cache()
    other = demo.root.parent / "other"
    shutil.copytree(demo.root, other)
    index.publish("demo", "2.0", DEMO | {"demo/core.py": CORE.replace("x + 2", "x * 7")})
    demo.run("-C", str(other), "refresh", "--to", "demo==2.0", status=3)
    assert demo.json("vendor --prune")["repositories"] == [str(other), str(demo.root)]
    demo.run("--offline -C", str(other), "refresh", "--skip")
    write(other / "vendor-pins.toml", "[broken")
    kept = size(demo)
    assert str(other) in demo.refused("vendor --prune")
    assert size(demo) == kept
    shutil.rmtree(other)
    assert demo.json("vendor --prune")["repositories"] == [str(demo.root)]
    assert size(demo) < kept


def test_pruning_refuses_beside_a_running_command_but_not_after_one(demo):
    running = Cache(cache_of(demo))
    digest = running.put(b"what it has just fetched")
    assert "another command is using" in demo.refused("vendor --prune")
    assert running.get(digest)
    running.release()
    idle = api.Workspace(demo.root, index_url=demo.index.url, cache_dir=cache_of(demo))
    api.vendor(idle)
    demo.run("vendor --prune")
    assert running.get(digest) is None


@pytest.mark.parametrize("words", ["--prune demo", "--prune --full", "--prune --save x.zip", "--dry-run"])
def test_pruning_takes_no_other_job(demo, words):
    assert "--prune" in demo.refused(f"vendor {words}", status=2)
