"""An ordered map over threads that never runs far ahead of its reader."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from leafzoo.errors import InputError

# More threads than this only wait for the interpreter's lock, each holding a decoded photo.
_MOST_WORKERS = 8


def default_workers() -> int:
    """How many threads to decode with: the cores that this process may use, up to eight."""
    return min(os.process_cpu_count() or 1, _MOST_WORKERS)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, workers: int | None = None
) -> Iterator[Result]:
    """Yield ``function(item)`` for each item, in order, working at most four items a thread ahead.

    An exception is raised at its item's turn. Work that has not begun is dropped when the reader stops.
    """
    if workers is None:
        workers = default_workers()
    if workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}")
    return map(function, items) if workers == 1 else _map_ahead(function, items, workers)


def _map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    pool = ThreadPoolExecutor(workers, thread_name_prefix="leafzoo")
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
