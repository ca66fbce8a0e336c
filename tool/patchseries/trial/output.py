"""What `series test` found: as a table, as Markdown and as JUnit XML."""

from __future__ import annotations

from collections import Counter
from typing import get_args
from xml.etree import ElementTree

from patchseries.errors import printable
from patchseries.proving.runner import CommandRun
from patchseries.terminal import markdown as md
from patchseries.terminal.app import table
from patchseries.trial.proof import FAILURES, Outcome, PatchProof, Proofs

_WIDEST_QUOTE = 100
_UNDONE = "a later patch may undo it"


def plain_lines(proofs: Proofs) -> list[str]:
    lines = []
    for title, proof in _failures(proofs):
        lines += [f"{title}: {_verdict(proof)}", *(f"  {line}" for line in _transcript(proof)), ""]
    rows = [[*_names(proofs, proof), proof.outcome, _reason(proof)] for proof in proofs.patches]
    return [*lines, *table(rows), _summary(proofs)]


def markdown_lines(proofs: Proofs) -> list[str]:
    rows = [[md.code(x.image), md.code(x.patch), x.outcome, md.text(_reason(x))] for x in proofs.patches]
    lines = ["### Tests of the patches", "", md.message(_summary(proofs))]
    lines += md.table(["image", "patch", "outcome", "why"], rows) if rows else []
    for title, proof in _failures(proofs):
        lines += ["", f"{md.code(title)}: {_verdict(proof)}", *md.block(_transcript(proof))]
    return lines


def junit_xml(proofs: Proofs) -> bytes:
    """A suite for each image, and a case for each patch."""
    root = ElementTree.Element("testsuites", name="series test")
    for image in dict.fromkeys(proof.image for proof in proofs.patches):
        suite = ElementTree.SubElement(root, "testsuite", name=image)
        for proof in (proof for proof in proofs.patches if proof.image == image):
            seconds = f"{sum(run.seconds for run in _runs(proof)):.2f}"
            case = ElementTree.SubElement(suite, "testcase", classname=image, name=printable(proof.patch), time=seconds)
            if proof.outcome != "proven":
                kind = "failure" if proof.outcome in FAILURES else "skipped"
                message = printable(f"{proof.outcome}: {_reason(proof)}")
                said = ElementTree.SubElement(case, kind, type=proof.outcome, message=message)
                said.text = printable("\n".join(_transcript(proof)))
    for element in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            element.set(name, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _names(proofs: Proofs, proof: PatchProof) -> list[str]:
    has_several_images = any(other.image != proof.image for other in proofs.patches)
    return [proof.image, proof.patch] if has_several_images else [proof.patch]


def _failures(proofs: Proofs) -> list[tuple[str, PatchProof]]:
    """Each with a title. A patch that failed alike in several images is there once."""
    images: dict[tuple[object, ...], list[PatchProof]] = {}
    for proof in proofs.patches:
        if proof.outcome in FAILURES or proof.is_undone:
            images.setdefault((proof.patch, *_transcript(proof)), []).append(proof)
    return [(f"{own[0].patch} in {', '.join(x.image for x in own)}", own[0]) for own in images.values()]


def _verdict(proof: PatchProof) -> str:
    return proof.outcome + f", but {_UNDONE}" * proof.is_undone


def _runs(proof: PatchProof) -> list[CommandRun]:
    """The last one is the one to show."""
    return [run for run in (proof.with_patch, proof.without_patch, proof.is_undone and proof.with_later) if run]


def _transcript(proof: PatchProof) -> list[str]:
    if not (runs := _runs(proof)):
        return []
    return [f"$ {proof.command}", *runs[-1].output.splitlines(), _ending(proof)]


def _ending(proof: PatchProof) -> str:
    runs = _runs(proof)
    tree = ("with the patch", "without the patch", "with the whole series")[len(runs) - 1]
    return f"{tree}, the command {runs[-1].reason}"


def _reason(proof: PatchProof) -> str:
    if not (runs := _runs(proof)):
        return "no Test-Command"
    aside = _UNDONE if proof.is_undone else "later patches need it, and were left out"
    reason = _ending(proof) + f" ({aside})" * proof.later_left_out
    # It lets the reader see that a patch was proven, or skipped, for the right reason.
    last_line = " ".join(runs[-1].output.rpartition("\n")[2].split())[:_WIDEST_QUOTE]
    return f"{reason}: {last_line}" if last_line and proof.outcome not in FAILURES else reason


def _summary(proofs: Proofs) -> str:
    counts = Counter(proof.outcome for proof in proofs.patches)
    tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in get_args(Outcome) if counts[outcome])
    if undone := sum(proof.is_undone for proof in proofs.patches):
        return f"{tally}; {undone} of the proven did not pass with the whole series"
    if not proofs.nothing_ran:
        return tally
    if counts["skipped"]:
        return f"nothing ran, so nothing is proven: {tally}"
    return "nothing ran: no patch here has a Test-Command; `series header --test-command COMMAND PATCH` sets one"
