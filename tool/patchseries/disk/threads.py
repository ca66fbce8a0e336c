"""Overlap waiting, inflating and hashing, all of which release the interpreter's lock."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(work: Callable[[T], R], items: Iterable[T], workers: int = 8) -> list[R]:
    """Like `map`, in threads. The first failure cancels what has not started."""
    items = list(items)
    if len(items) < 2:
        return list(map(work, items))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))


@contextmanager
def in_background(work: Callable[[T], R], items: Iterable[T]) -> Iterator[Iterator[R]]:
    """Like `map`, in one thread that runs ahead of the block. Leaving the block cancels what has not started."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    try:
        yield pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
