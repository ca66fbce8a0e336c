"""Reading wheels from an index, the cache, and vendor/IMAGE/."""

import random
from pathlib import Path

import pytest

from support.project import CORE, DEMO, replacing, snapshot, write
from support.wheels import build_wheel

PATCHED = CORE.replace("x + 2", "x + 20")


def test_binaries_are_neither_downloaded_nor_vendored(project, index):
    noise = random.Random(0).randbytes(2 << 20)
    many = {f"demo/m{n}.py": random.Random(n).randbytes(2000).hex() for n in range(300)}
    project.pin({"demo/_C.abi3.so": noise, **DEMO, **many, "demo/server": noise})
    project.add("demo/p.patch", replacing("x + 2", "x + 20"))
    project.clear_cache()
    index.sent = 0
    project.run("check --quick")
    assert index.sent < 60_000
    index.requests.clear()
    project.run("apply")
    assert index.sent < 900_000
    assert len(index.requests) <= 4
    assert set(snapshot(project.root / "vendor/img", without=("dist-info",))) == {*DEMO, *many}


@pytest.mark.parametrize(
    "habit",
    [
        {"ranges": False},
        {"html": True},
        {"html": True, "hashes": False},
        {"redirects": True},
        {"faults": [503, None, 429, "drop"]},
        {"faults": ["cut", None, "cut"]},
    ],
    ids=str,
)
def test_awkward_indexes(demo, index, habit):
    pins = demo.read("vendor-pins.toml")
    demo.clear_cache()
    vars(index).update(habit)
    demo.run("apply")
    assert demo.vendored() == PATCHED
    demo.run("pin add demo==1.0")
    assert demo.read("vendor-pins.toml") == pins


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize(
    "forgery",
    [{"files": DEMO | {"demo/core.py": CORE + "#"}}, {"files": DEMO, "lies": {"demo/core.py": CORE.replace("8", "9")}}],
)
def test_other_bytes_than_were_pinned_are_refused_and_not_remembered(demo, index, ranges, forgery):
    demo.clear_cache()
    filename, forged = build_wheel("demo", "1.0", **forgery)
    honest, index.files[filename], index.ranges = index.files[filename], forged, ranges
    assert "digest" in demo.refused("apply")
    index.files[filename] = honest
    demo.run("apply")
    assert demo.vendored() == PATCHED


def test_full_checks_the_bytes_that_ranges_never_read(project, index):
    files = DEMO | {"demo/_C.so": "a"}
    filename = project.pin(files)
    index.files[filename] = build_wheel("demo", "1.0", files, lies={"demo/_C.so": "b"})[1]
    project.run("vendor")
    assert "does not match its digest" in project.refused("vendor --full")


@pytest.mark.parametrize(
    ("wheel", "reason"),
    [
        ({"files": {"../escape.py": ""}}, "leaves the tree"),
        ({"files": {"/escape.py": ""}}, "leaves the tree"),
        ({"files": {"demo/link": "/etc"}, "modes": {"demo/link": 0o120777}}, "symlink"),
        ({"files": DEMO, "lies": {"demo/unlisted.py": ""}}, "no SHA-256 for demo/unlisted.py"),
    ],
)
def test_bad_wheels_are_refused(project, index, wheel, reason):
    index.publish("demo", "1.0", **wheel)
    assert reason in project.refused("pin add demo")


def test_credentials_are_used_but_never_shown_or_stored(project, index):
    filename = index.publish("demo", "1.0", DEMO)
    index.login = b"me:s3c/ret"
    for password, status in (("wr0ng", 1), ("s3c/ret", 1), ("s3c%2Fret", 0)):
        origin = index.origin.replace("//", f"//me:{password}@")
        for arguments in (("demo", "--index-url", f"{origin}/simple"), (f"demo @ {origin}/files/{filename}", "--as=u")):
            result = project.run("pin add", *arguments, status=status)
            assert password[:3] not in result.out + result.err + project.read("vendor-pins.toml")


def test_a_proxy_is_honoured(demo, index):
    demo.clear_cache()
    demo.env.update(PIP_INDEX_URL="http://127.0.0.1:9/simple", http_proxy=index.origin)
    demo.run("check")
    assert index.requests[-1].startswith("http://127.0.0.1:9/files/")


def test_offline_work_and_a_damaged_cache(demo, index):
    demo.clear_cache()
    assert "series vendor" in demo.refused("apply --offline")
    demo.run("vendor")
    index.requests.clear()
    demo.run("--offline check")
    demo.run("apply")
    assert not index.requests
    for entry in Path(demo.env["SERIES_CACHE_DIR"]).rglob("*"):
        if entry.is_file():
            entry.write_bytes(entry.read_bytes()[:-2] + b"??")
    write(demo.root / "series/second", demo.read("series/img"))
    demo.run("apply second")
    assert snapshot(demo.root / "vendor/second") == snapshot(demo.root / "vendor/img")


def test_the_states_of_a_vendor_folder(demo):
    def state():
        result = demo.run("status", status=None)
        assert (result.status == 0) == (": applied" in result.out)
        return result.out.split()[1]

    assert state() == "pristine"
    demo.run("apply")
    assert state() == "applied"
    times = {path: path.stat().st_mtime_ns for path in demo.root.rglob("*") if path.is_file()}
    assert "nothing to do" in demo.run("apply").out
    assert times == {path: path.stat().st_mtime_ns for path in demo.root.rglob("*") if path.is_file()}

    demo.edit("x + 5", "x + 6")
    assert state() == "drifted"
    for command in ("apply", "revert"):
        assert "unsaved edits\n  demo/core.py" in demo.refused(command)
    demo.run("apply --force --offline")
    assert demo.vendored() == PATCHED

    write(demo.root / "patches/demo/one.patch", replacing("x + 3", "x + 30"))
    assert state() == "outdated"
    demo.run("apply")
    assert demo.vendored() == CORE.replace("x + 3", "x + 30")
    demo.run("revert")
    assert (state(), demo.vendored()) == ("pristine", CORE)


def test_a_folder_that_the_tool_did_not_make_is_not_overwritten(demo):
    write(demo.root / "vendor/img/demo/core.py", "mine\n")
    assert "unsaved edits" in demo.refused("apply")


def test_a_wheel_over_the_size_limit_is_refused_by_its_directory_alone(project, index):
    filename = index.publish("demo", "1.0", {"demo/huge.py": bytes(257 << 20)})
    assert "more than the limit" in project.refused("pin add demo==1.0")
    assert index.sent < len(index.files[filename]) / 10
