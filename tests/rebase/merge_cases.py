"""Read the hand-written merges in the text files of this folder, whose first lines give the format."""

import re
from pathlib import Path
from typing import NamedTuple

from support.carrying import PATH, carried


class Case(NamedTuple):
    base: dict
    ours: dict
    theirs: dict
    expected: str

    def outcome(self):
        """In the words of `expected`: the files that the move changes, or why it stops."""
        result = carried(self.base, self.ours, self.theirs)
        stopped = [decision for decision in result.decisions if decision.stop]
        if lines := [_why(*pair) for pair in zip(result.conflicts, stopped, strict=True)]:
            return "--- stops\n" + "".join(dict.fromkeys(lines))
        texts = {path: file.data.decode() for path, file in result.changes.items()} or self.theirs
        return "".join(f"--- merged{'' if x in self.base else f' {x}'}\n{text}" for x, text in texts.items())


def _why(conflict, decision):
    """The veto that struck. If nothing was proposed, the reason that is reported and that of the merge by syntax."""
    if decision.verdict.veto:
        return f"{conflict.code}, by {decision.verdict.veto}: {decision.stop.reason}\n"
    struck = "".join(f", after {x.veto}" for x in decision.trace if x.veto)
    by_syntax = [x.stop.reason for x in decision.trace if x.strategy.startswith("syntax") and x.stop]
    return f"{conflict.code}{struck}: {'; '.join(dict.fromkeys([decision.stop.reason, *by_syntax]))}\n"


def read_cases(file_name):
    text = re.sub(r"\n## .*\n", "", Path(__file__).with_name(file_name).read_text())
    return {name: _case(name, body) for name, body in (case.split("\n", 1) for case in text.split("\n=== ")[1:])}


def _case(name, body):
    inputs, expected = re.split(r"^(?=--- (?:merged|stops))", body, maxsplit=1, flags=re.MULTILINE)
    sides = {"base": {}, "ours": {}, "theirs": {}}
    for side, path, text in re.findall(r"^--- (\w+) ?(.*)\n((?:(?!--- ).*\n)*)", inputs, flags=re.MULTILINE):
        sides[side][path or ("demo/run.cu" if name.startswith("C++") else PATH)] = text
    return Case(**sides, expected=expected)
