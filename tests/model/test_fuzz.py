"""Our own parsers give a result or a clear error, whatever they are fed."""

from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import strategies as st

from patchseries.errors import SeriesError
from patchseries.importing.foreign.adopt import Foreign, adopt
from patchseries.model.patch.parse import parse_patch
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import File, Patch
from patchseries.model.pins import parse_pins
from patchseries.model.series_file import SeriesFile
from patchseries.model.tree import MemoryTree, Patched
from patchseries.repo.pins_edit import with_pins
from patchseries.upstream.spelling import parse_source
from support.project import CHECKOUT, DEMO, replacing, write
from support.properties import for_all

TREE = Patched(MemoryTree({path: File(text.encode()) for path, text in DEMO.items()}))
PATCH = (
    "Subject: x\n\ndiff --git a/demo/core.py b/demo/core.py\nold mode 100644\nnew mode 100755\n"
    + replacing("x + 2", "x + 20")
    + 'diff --git a/demo/util.py "b/demo/\\303.py"\nrename from demo/util.py\nrename to "demo/\\303.py"\n'
    + "--- /dev/null\n+++ b/demo/new.py\n@@ -0,0 +1 @@\n+x\n\\ No newline at end of file\n"
).encode()
PIECES = st.binary(max_size=4) | st.sampled_from(
    [
        b"\n",
        b"\r",
        b"@@",
        b"@@\n",
        b"--- ",
        b"+++ ",
        b"\\",
        b'"',
        b"../",
        b"/",
        b"9" * 30,
        b"0",
        b"-",
        b"+",
        b" ",
        b"#",
        b"[",
        b"=",
    ]
)


@st.composite
def damaged(draw, sample):
    lines = sample.splitlines(True)
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(lines) - 1))
        line, cut = lines[at], draw(st.integers(0, len(lines[at])))
        spliced = line[:cut] + draw(PIECES) + line[cut + draw(st.integers(0, 3)) :]
        lines[at] = draw(st.sampled_from([spliced, b"", line[:cut], line + draw(st.sampled_from(lines))]))
    return b"".join(lines)


def clear(error):
    assert error.message
    assert any(part.hints or part.details for part in error.parts()), error.message


@for_all(damaged(PATCH) | st.binary(), examples=1000)
def test_a_patch(data):
    try:
        patch = parse_patch("demo/x.patch", data)
        changes = TREE.apply(patch).changes
    except SeriesError as error:
        clear(error)
    else:
        assert TREE.apply(parse_patch(patch.name, render_patch(patch))).changes == changes


@for_all(damaged(PATCH), st.booleans(), examples=1000)
def test_a_foreign_patch(data, reverse):
    try:
        adopted = adopt(Foreign("x", data, reverse=reverse), {"demo": TREE})
    except SeriesError as error:
        clear(error)
    else:
        patch = Patch("demo/x.patch", adopted.header, adopted.diffs["demo"])
        assert TREE.apply(parse_patch(patch.name, render_patch(patch))).changes


@for_all(damaged(b"# about\n\ndemo/a.patch\ndemo/b.patch -p1 # why\n"), examples=500)
def test_a_series_file(data):
    text = data.decode(errors="replace")
    try:
        series = SeriesFile(text, "series/x")
    except SeriesError as error:
        clear(error)
    else:
        names = series.patches
        series.insert("demo/new.patch", position=len(names))
        assert SeriesFile(str(series), "series/x").patches == [*names, "demo/new.patch"]


@for_all(damaged(b"\n[pins.".join((CHECKOUT / "vendor-pins.toml").read_bytes().split(b"\n[pins.")[:3])), examples=400)
def test_the_pins_file(data):
    text = data.decode(errors="replace")
    try:
        pins = {name: replace(pin, version="9") for name, pin in parse_pins(text).items()}
        assert parse_pins(with_pins(text, pins)) == pins
    except SeriesError as error:
        clear(error)


SOURCES = [b"a==1.0", b"a @ git+https://h/p@r#subdirectory=x", b"a @ docker://h:1/r:t"]


@for_all(st.sampled_from(SOURCES).flatmap(damaged), examples=500)
def test_a_source(data):
    with suppress(SeriesError):
        assert parse_source(data.decode(errors="replace")).kind


@pytest.mark.parametrize("command", ["check", "import patches/demo/one.patch --into img"])
def test_a_patch_over_the_limit_is_refused(demo, command):
    write(demo.root / "patches/demo/one.patch", b"+" * (33 << 20))
    assert "limit of 32 MiB" in demo.refused(command)
