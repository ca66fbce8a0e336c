"""Write a whole stack into an empty folder."""

from __future__ import annotations

import os
from collections.abc import Callable

from patchseries.disk.threads import in_parallel
from patchseries.model.patch.values import File
from patchseries.model.stack import Stack
from patchseries.model.tree import Consume


def stream_files(stack: Stack, paths: set[str], consume: Consume) -> None:
    """Hand over these files of the stack, from several threads."""
    remaining = set(paths)
    upstream = []
    for tree in stack.trees.values():
        own = remaining & tree.entries.keys()
        remaining -= own
        upstream.append((tree.pristine, sorted(own - tree.changes.keys())))
        for path, file in tree.changes.items():
            if file and path in own:
                consume(path, file)
    in_parallel(lambda job: job[0].stream(job[1], consume), upstream)


def fill_folder(folder: str, stack: Stack, written: Callable[[str, os.stat_result], None] | None = None) -> None:
    """Every file is a copy of its own, so that editing it can alter nothing else."""
    paths = set(stack.entries())
    for parent in sorted({os.path.dirname(path) for path in paths}):
        os.makedirs(os.path.join(folder, parent), exist_ok=True)

    def write(path: str, file: File) -> None:
        mode = 0o777 if file.executable else 0o666
        descriptor = os.open(f"{folder}/{path}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            rest = memoryview(file.data)
            while rest:
                rest = rest[os.write(descriptor, rest) :]
            if written:
                written(path, os.fstat(descriptor))
        finally:
            os.close(descriptor)

    stream_files(stack, paths, write)
