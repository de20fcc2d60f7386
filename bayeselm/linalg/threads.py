"""Independent blocks of rows, on as many threads as the BLAS may use.

Between two products, a block spends as long again in exponentials and copies, which the BLAS's own threads sit out.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController

S = TypeVar("S")
T = TypeVar("T")

_NAME, _FEWEST_BLOCKS, _MOST_THREADS = "bayeselm-block", 4, 8


def in_block_thread() -> bool:
    return threading.current_thread().name.startswith(_NAME)


def threaded(work: Callable[[S], T], blocks: Iterable[S]) -> Iterator[T]:
    """`map`, with no more results held than there are threads. The first block runs alone, and fills any caches."""
    first, *others = blocks
    yield work(first)
    # The limit may be the whole process's, so only its main thread may set it.
    is_worthwhile = len(others) >= _FEWEST_BLOCKS and threading.current_thread() is threading.main_thread()
    blas = ThreadpoolController().select(user_api="blas") if is_worthwhile else None
    count = min(_MOST_THREADS, *(each["num_threads"] for each in blas.info())) if blas and blas.info() else 1
    if blas is None or count == 1:
        yield from map(work, others)
        return
    pending: deque[Future[T]] = deque()
    # Under MKL or OpenMP it is each thread's own, so the workers set it too.
    limit = partial(blas.limit, limits=1)
    with limit(), ThreadPoolExecutor(count, _NAME, initializer=limit) as pool:
        for block in others:
            pending.append(pool.submit(work, block))
            if len(pending) > count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
