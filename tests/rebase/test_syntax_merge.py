"""Edits that clash by lines: those that syntax settles, and those that must still stop."""

import pytest

from support.carrying import PATH, carried, function, text_after

CALL = "def forward(batch):\n    return attend(\n        query=batch.query,\n{}        scale=2,\n    )\n"
FIELDS = "@dataclass\nclass Options:\n    model: str\n    dtype: str = 'auto'\n{}"
METHODS = "class Pool:\n    def clear(self):\n        self.free.clear()\n\n{}    def size(self):\n        return 1\n"
ARGUMENTS = (
    "def add(parser):\n    parser.add_argument('--model', type=str)\n{}    parser.add_argument('--port', type=int)\n"
)
BLOCK = """\
def forward(self, batch, cache):
    tokens = embed_tokens(batch)
{}    hidden = run_layers(tokens, cache)
    return project_logits(hidden)
"""

BOTH_ADD = {
    "imports": ("import json\n{}import sys\n", "import os\n", "import math\n"),
    "imported names": ("from a import (\n    first,\n{}    last,\n)\n", "    ours,\n", "    theirs,\n"),
    "keyword arguments": (CALL, "        window=4,\n", "        causal=True,\n"),
    "dict keys": ("TABLE = {{\n    'a': 1,\n{}}}\n", "    # why\n    'ours': 2,\n", "    'theirs': 3,\n"),
    "set items": ("SAFE = {{\n    'a',\n{}}}\n", "    'ours',\n", "    'theirs',\n"),
    "__all__": ("__all__ = [\n    'a',\n{}]\n", "    'ours',\n", "    'theirs',\n"),
    "fields": (FIELDS, "    ours: int = 1\n", "    theirs: int = 2\n"),
    "enum members": ("class Mode(Enum):\n    A = auto()\n{}", "    OURS = auto()\n", "    THEIRS = auto()\n"),
    "methods": (METHODS, "    def ours(self):\n        return 2\n\n", "    def theirs(self):\n        return 3\n\n"),
    "decorated classes": (
        "@dataclass\nclass First:\n    a: int\n\n\n{}@dataclass\nclass Last:\n    z: int\n",
        "@dataclass\nclass Ours:\n    b: int\n\n\n",
        "@dataclass\nclass Theirs:\n    c: int\n\n\n",
    ),
    "registrations": (
        ARGUMENTS,
        "    parser.add_argument('--ours', action='store_true')\n",
        "    parser.add_argument('--theirs', action='store_true')\n",
    ),
    "keyword-only parameters": (
        "def f(\n    a,\n    *,\n    b=1,\n{}):\n    pass\n",
        "    ours=2,\n",
        "    theirs=3,\n",
    ),
    "independent statements": (BLOCK, "    started = time.monotonic()\n", "    self.steps += 1\n"),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("case", BOTH_ADD)
def test_both_additions_are_kept_with_upstreams_first(case, ending):
    text, ours, theirs = BOTH_ADD[case]
    result = carried(text.format(""), text.format(ours), text.format(theirs).replace("\n", ending))
    assert text_after(result) == text.format(theirs + ours).replace("\n", ending)
    assert result.outcome == "merged"
    assert "kept both" in result.notes[0].message


@pytest.mark.parametrize("case", BOTH_ADD)
def test_an_addition_that_upstream_has_beside_another_is_dropped(case):
    text, ours, theirs = BOTH_ADD[case]
    assert carried(text.format(""), text.format(ours), text.format(theirs + ours)).outcome == "upstream"


ORDER_MATTERS = {
    "positional arguments": ("run(\n    batch,\n{})\n", "    1,\n", "    2,\n"),
    "a tuple": ("SHAPE = (\n    rows,\n{})\n", "    ours,\n", "    theirs,\n"),
    "a list": ("BACKENDS = [\n    'a',\n{}]\n", "    'ours',\n", "    'theirs',\n"),
    "a named tuple": ("class Row(NamedTuple):\n    a: int\n{}", "    ours: int\n", "    theirs: int\n"),
    "fields that a caller fills": (
        FIELDS + "\n\nx = Options('m', 'd', 3)\n",
        "    ours: int = 1\n",
        "    new: int = 2\n",
    ),
    "fields that are unpacked": (FIELDS + "\n\nx = Options(*row)\n", "    ours: int = 1\n", "    new: int = 2\n"),
    "fields of a subclass": (
        FIELDS + "\n\nclass More(Options):\n    pass\n\n\nx = More('m', 'd', 3)\n",
        "    ours: int = 1\n",
        "    new: int = 2\n",
    ),
    "a field with no default": ("@dataclass\nclass A:\n    a: int\n{}", "    ours: int\n", "    theirs: int = 1\n"),
    "equal enum values": ("class Mode(Enum):\n    A = 1\n{}", "    OURS = 2\n", "    THEIRS = 2\n"),
    "parameters": ("def f(\n    a,\n{}):\n    pass\n\n\nf(1, 2)\n", "    ours=2,\n", "    theirs=3,\n"),
    "unpacked keywords": (CALL, "        window=4,\n", "        **extra,\n"),
    "one keyword": (CALL, "        window=4,\n", "        window=8,\n"),
    "one method": (METHODS, "    def grow(self):\n        return 2\n\n", "    def grow(self):\n        return 3\n\n"),
    "one name from two modules": ("import json\n{}import sys\n", "from a import load\n", "from b import load\n"),
    "one option": (
        ARGUMENTS,
        "    parser.add_argument('--n', type=int)\n",
        "    parser.add_argument('--n', type=str)\n",
    ),
    "we read what they write": (BLOCK, "    check_finite(tokens.data)\n", "    tokens = normalized(batch)\n"),
    "they read what we write": (BLOCK, "    cache = cache.clone()\n", "    size = cache.size\n"),
    "both change one list": (BLOCK, "    cache.append('a')\n", "    cache.append('b')\n"),
    "they may return": (BLOCK, "    started = now()\n", "    if self.idle:\n        return None\n"),
    "we may raise": (BLOCK, "    if self.idle:\n        raise Idle\n", "    started = now()\n"),
    "one feature twice": (BLOCK, "    a = self.use_fast_path\n", "    b = config.use_fast_path\n"),
    "two decorators": ("@cache\n{}def f():\n    pass\n", "@ours\n", "@theirs\n"),
    "two branches": ("if a:\n    f()\n{}else:\n    g()\n", "elif b:\n    ours()\n", "elif c:\n    theirs()\n"),
}


@pytest.mark.parametrize("case", ORDER_MATTERS)
def test_additions_whose_order_or_name_matters_stop(case):
    text, ours, theirs = ORDER_MATTERS[case]
    compile(text.format(theirs), case, "exec")
    assert carried(text.format(""), text.format(ours), text.format(theirs)).outcome == "conflict"


def around(statement):
    return function(f"tokens = embed_tokens(batch)\n{statement}\nreturn project_logits(hidden)")


RUN = "hidden = run_layers(tokens, cache, depth=4)"
ONE_STATEMENT = {
    "other arguments": (
        RUN.replace("cache", "cache.view()"),
        RUN.replace("4", "self.depth"),
        "hidden = run_layers(tokens, cache.view(), depth=self.depth)",
    ),
    "wrapped anew": (
        RUN.replace("4", "8"),
        "hidden = run_layers(\n    tokens,\n    cache,\n    depth=4,\n)",
        "hidden = run_layers(tokens, cache, depth=8)",
    ),
    "both add a keyword": (
        RUN.replace("4", "4, ours=1"),
        "hidden = run_layers(\n    tokens, cache, depth=4, theirs=2\n)",
        "hidden = run_layers(\n    tokens, cache, depth=4, theirs=2, ours=1\n)",
    ),
    "awaited": (
        RUN.replace("4", "8"),
        RUN.replace("= run", "= await run"),
        RUN.replace("= run", "= await run").replace("4", "8"),
    ),
    "we wrap it": (
        f"with self.timer:\n    {RUN}",
        RUN.replace("4", "8"),
        f"with self.timer:\n    {RUN.replace('4', '8')}",
    ),
    "the same token": (RUN.replace("4", "8"), RUN.replace("4", "2"), None),
    "another function": (RUN.replace("4", "4, ours=1"), RUN.replace("run_layers", "run_fused"), None),
    "we delete it": ("hidden = tokens", RUN.replace("4", "8"), None),
    "copied and changed": (
        RUN.replace("4", "8"),
        f"{RUN.replace('cache', 'cache[0]')}\nif self.twice:\n    {RUN}",
        None,
    ),
}


@pytest.mark.parametrize("case", ONE_STATEMENT)
def test_two_changes_to_one_statement(case):
    ours, theirs, merged = ONE_STATEMENT[case]
    result = carried(around(RUN), around(ours), around(theirs))
    assert text_after(result) == around(merged) if merged else result.outcome == "conflict"


def test_a_wrap_stops_if_it_would_hide_a_variable_that_upstream_added():
    theirs = around(RUN.replace("hidden =", "hidden, residual =")).replace("logits(hidden)", "logits(hidden, residual)")
    assert "`residual`" in carried(around(RUN), around(f"if cache:\n    {RUN}"), theirs).conflicts[0].reason


def test_an_operator_and_its_operand_are_not_changed_apart():
    test = "if batch.size > self.limit:\n    hidden = split_batch(batch)"
    assert carried(*map(around, (test, test.replace("limit", "limit + 1"), test.replace(">", ">=")))).conflicts


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        ("b, c", "a, b", "a, b, c"),
        ("(\n    b,\n    c,\n)", "a, b", "a, b, c"),
        ("b, c", "(\n    a,\n    b\n)", "(\n    a,\n    b, c\n)"),
        ("(\n    b,\n    c,\n)", "(\n    b,\n    z\n)", "(\n    b,\n    z,\n    c,\n)"),
        ("a, b, c", "b, c, d", "a, b, c, d"),
    ],
)
def test_names_are_added_to_one_import(ours, theirs, merged):
    result = carried(*(f"from util import {names}\n" for names in ("b", ours, theirs)))
    assert text_after(result) == f"from util import {merged}\n"


def test_our_change_is_recognised_in_another_layout():
    ours = around(f"{RUN}\nverify_hidden(hidden, 'after', strict=True)")
    theirs = around(f'{RUN}\nverify_hidden(\n    hidden, "after", strict=True\n)')
    assert carried(around(RUN), ours, theirs).outcome == "upstream"


def test_our_statement_in_another_layout_further_on_is_not_added_twice():
    base = function(
        "a = first_step(batch)\nb = second_step(a)\nc = third_step(b)\nd = fourth_step(c)\ne = fifth(d)\nf = sixth(e)"
    )
    ours = base.replace("    b =", "    wait_for_stream(cache, timeout=5)\n    b =")
    theirs = base + "    wait_for_stream(\n        cache,\n        timeout=5,\n    )\n"
    assert [conflict.code for conflict in carried(base, ours, theirs).conflicts] == ["upstream-fixed"]


def test_an_addition_written_like_neighbours_that_upstream_rewrote_stops():
    text, ours, _ = BOTH_ADD["decorated classes"]
    assert carried(text.format(""), text.format(ours), text.format("").replace("@dataclass\n", "")).conflicts


def test_an_import_stays_above_new_code_that_may_need_it():
    base = "import json\n\nLIMIT = 1\n"
    result = carried(base, base.replace("json\n", "json\nimport os\n"), base.replace("json\n", "json\nsetup()\n"))
    assert text_after(result) == "import json\nimport os\nsetup()\n\nLIMIT = 1\n"


def test_a_comment_of_ours_is_never_lost():
    ours = around(RUN.replace("4)", "8)  # deeper on purpose"))
    result = carried(around(RUN), ours, around(RUN.replace("tokens,", "tokens.half(),")))
    assert result.conflicts or "deeper on purpose" in text_after(result)


def test_syntax_newer_than_this_python_is_parsed():
    text = "type Size = int\n\n\nclass Box[T]:\n    a: T\n{}"
    result = carried(text.format(""), text.format("    ours = 1\n"), text.format("    theirs = 2\n"))
    assert text_after(result, PATH) == text.format("    theirs = 2\n    ours = 1\n")
