"""Build small source files whose lines give a chosen weight, support or kinship.

They are C++, so that the line matcher decides alone and no merge by syntax steps in.
"""

from itertools import count

from patchseries.rebase.code import Code, Place
from support.carrying import carried

HOME, OTHER, THIRD = "demo/home.cu", "demo/other.cu", "demo/third.cu"
_numbers = count()


def line(name, weight=1.0):
    """A call whose name is drawn out until the line has that weight."""
    return f"    {name.ljust(round(weight * 20), '_')}();\n"


OWN = line("own")
"""The line that the patch changes. Its name starts with `own` at any weight."""
LIGHT_OWN = line("own", 0.35)
"""One that is too light to be followed for its own sake."""
REWORDED_OWN = OWN.replace("()", "(1)")
BULK = "".join(line(f"bulk{n}") for n in range(100))
"""The rest of an old file, of which a `relative` has a part."""


def unshared(lines):
    """Lines that stand nowhere else, in either release."""
    return "".join(f"    x = {next(_numbers):09};\n" for _ in range(lines))


def among_unshared(text):
    """`text`, with nothing around it that could count as context."""
    return unshared(12) + text + unshared(12)


def spot(above=0.0, below=0.0, *, own=OWN, apart=0):
    """`own`, between neighbours that give so much support from each side, and stand `apart` lines from it.

    Two spots share a side's neighbours if they ask the same of that side.
    """

    def side(name, support):
        lines = [unshared(1) for _ in range(apart)]
        while support > 0.03:
            discount = 1 + len(lines) / 4
            lines.append(line(f"{name}{len(lines)}", min(support * discount, 1)))
            support -= 1 / discount
        return lines

    return among_unshared("".join([*reversed(side("a", above)), own, *side("b", below)]))


def define(name, body):
    return f"void {name}() {{\n{body}}}\n"


def relative(old, text, kinship):
    """`text`, filled up to the size of `old` so that the two have about that kinship. `old` must hold `BULK`."""
    old_lines, lines = old.splitlines(), text.splitlines()
    borrowed = round(kinship * len(old_lines)) - len(set(lines) & set(old_lines))
    return text + "".join(BULK.splitlines(True)[:borrowed]) + unshared(len(old_lines) - len(lines) - borrowed)


def own_place(text, path=HOME):
    """The place of the first line that is named `own`."""
    code = Code(path, text.encode())
    at = next(at for at, key in enumerate(code.keys) if key.startswith(b"own"))
    return Place(code, at, at + 1)


def carry_edit(base, theirs, *, becomes="    PATCHED;\n", moves=()):
    """Carry a patch that replaces the first `own` line of `HOME`. One text for `theirs` is that file's new content."""
    lines = base.splitlines(True)
    lines[own_place(base).line - 1] = becomes
    return carried({HOME: base}, {HOME: "".join(lines)}, {HOME: theirs} if isinstance(theirs, str) else theirs, moves)


def outcome(result):
    """The code of its one conflict, or else the one file that it changes."""
    (only,) = [conflict.code for conflict in result.conflicts] or result.changes
    return only
