"""Say what upstream has in the place of a name that is gone."""

from __future__ import annotations

import ast
import re
from collections import Counter
from itertools import islice

from patchseries.languages.python.corpus import Corpus
from patchseries.languages.python.edited import whole_module, words
from patchseries.languages.python.names import module_name
from patchseries.languages.python.references import Reference
from patchseries.model.patch.align import edits_between
from patchseries.model.patch.values import to_bytes, to_text

_MOST_FILES_COMPARED = 30
"""Of those that use a vanished name. More would rarely change which replacement wins."""


def replacement(reference: Reference, old: Corpus, new: Corpus) -> str:
    """A clause that says what upstream has in place of a vanished name, or nothing if that is not plain."""
    if reference.kind == "import" and not reference.name:
        stem = reference.owner.rpartition(".")[2]
        arrived = [x for x in map(module_name, new.texts.keys() - old.texts.keys()) if x.rpartition(".")[2] == stem]
        if len(arrived) == 1:
            return f"upstream now has {arrived[0]}"
        successor = _successor(reference.owner, old, new)
        return successor and f"upstream now imports {successor}"
    if reference.kind == "import" and len(homes := new.homes_of(reference.name)) == 1:
        return f"it is now in {homes[0]}"
    if reference.kind in ("call", "override"):
        return _new_signature(reference.name, old, new)
    successor = _successor(reference.name, old, new)
    return successor and f"upstream now writes `{successor}`"


def _successor(name: str, old: Corpus, new: Corpus) -> str:
    """What stands in the name's place in lines that are otherwise unchanged, if most such lines agree."""
    word = re.compile(rb"\b%s\b" % re.escape(to_bytes(name)))
    votes: Counter[bytes] = Counter()
    changed = (path for path in old.mentioning(name) if new.texts.get(path, old.texts[path]) != old.texts[path])
    for path in islice(changed, _MOST_FILES_COMPARED):
        before, after = ([line.strip() for line in side.texts[path].splitlines()] for side in (old, new))
        for start, end, arrived in edits_between(before, after):
            for line in filter(word.search, before[start:end]):
                head, *rest = map(re.escape, word.split(line))
                found = set(re.findall(rb"(?m)^%s([\w.]+)%s$" % (head, rb"\1".join(rest)), b"\n".join(arrived)))
                # A name that the file already had is another thing, which happens to be used alike.
                votes.update(x for x in found if len(found) == 1 and x not in words(old.texts[path]))
    return next((to_text(x) for x, count in votes.most_common(1) if count > sum(votes.values()) / 2), "")


def _new_signature(name: str, old: Corpus, new: Corpus) -> str:
    header = re.compile(rb"def (%s\(.*?\))[^()]*?:\s" % re.escape(to_bytes(name)), re.DOTALL)

    def signatures(side: Corpus) -> set[str]:
        found = (x for path in side.mentioning(name) for x in header.findall(side.texts[path]))
        modules = filter(None, (whole_module(b"def %s: ..." % x) for x in found))
        return {ast.unparse(module).removeprefix("def ").rpartition(":")[0] for module in modules}

    arrived = signatures(new) - signatures(old)
    return f"upstream now defines `{arrived.pop()}`" if len(arrived) == 1 else ""
