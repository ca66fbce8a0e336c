"""Keep answers in the file that --answers names, else in that of the waiting move, else in the vendor state."""

from __future__ import annotations

import json
import os
import re

from patchseries.conflicts.answers import Answers
from patchseries.errors import NOTHING_CHANGED, SeriesError, UsageError
from patchseries.repo.workspace import Workspace
from patchseries.restack.waiting.state import ANSWERS, load_state


def answers_path(workspace: Workspace) -> str:
    """Relative to the repository's root."""
    if workspace.answers is None:
        waiting = load_state(workspace.repo)
        path = waiting.answers if waiting else ANSWERS
        file = (workspace.root / path).resolve()
        # Outside the repository, only the command line may start a file.
        if path != ANSWERS and not (file.is_relative_to(workspace.root) or file.exists()):
            raise SeriesError(f"the waiting move's answers file {path} is gone", hint="name one with --answers FILE")
        return path
    file = (workspace.start / workspace.answers).resolve()
    path = os.path.relpath(file, workspace.root)
    hint = "name a file such as answers.jsonl, beside vendor-pins.toml"
    if path != ANSWERS and (folder := path.partition("/")[0]) in ("patches", "series", "vendor"):
        raise UsageError(f"--answers {path} lies in {folder}/, where every file has another meaning", hint=hint)
    if file.is_dir() or not file.parent.is_dir():
        raise UsageError(
            f"--answers {path} {'is a folder' if file.is_dir() else 'is in no folder that exists'}", hint=hint
        )
    return path


def load_answers(workspace: Workspace) -> Answers:
    """If a waiting move is given another file, the answers in its earlier one come along."""
    repo, waiting, path = workspace.repo, load_state(workspace.repo), answers_path(workspace)
    if path != ANSWERS and repo.read(path) is None:
        workspace.reporter.warn(f"there is no {path} yet, so it has no answers")
    texts = {each: repo.read(each) or b"" for each in (path, waiting.answers if waiting else path)}
    for each, text in texts.items():
        try:
            answers = Answers(text)
        except ValueError as where:
            raise SeriesError(
                f"{each}, {where}: this is no answer; it is damaged, edited, or from a newer version",
                details=[NOTHING_CHANGED],
                hint="restore the line, or delete it; the conflict that it remembers will then be asked again",
            ) from None
    answers = Answers(b"\n".join(texts.values())) if len(texts) > 1 else answers
    for name in sorted(answers.disputed_patches):
        workspace.reporter.warn(f"{path} has different answers to one conflict of {name}, so neither is used")
    return answers


def save_answers(workspace: Workspace, path: str, answers: Answers) -> None:
    """A new file in the repository gets git's union driver, which keeps both branches' lines without a conflict."""
    repo = workspace.repo
    if repo.read(path) is None:
        if path == ANSWERS and not answers.patches:
            return
        if path != ANSWERS and not path.startswith("../"):
            pattern = "/" + re.sub(r"[*?[\\]", r"\\\g<0>", path)
            quoted = json.dumps(pattern, ensure_ascii=False) if re.search(r"\s", pattern) else pattern
            repo.ensure_line(".gitattributes", os.fsencode(f"{quoted} merge=union"))
            workspace.reporter.note(f"started {path}; commit it with .gitattributes, which tells git how to merge it")
    repo.write(path, answers.dump())
