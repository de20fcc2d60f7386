"""Farming a file's chunks out to a Dask cluster. The client reads, so workers need no shared disk."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

from ..errors import InputError
from ..table.chunks import Chunk, Streamed
from ..table.partitions import Opaque, sending_large_objects

S = TypeVar("S")
T = TypeVar("T")

_CONNECT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask; install bayeselm with its `dask` extra.") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}; start one with `dask scheduler`.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The scheduler at {address!r} has no workers; start some with `dask worker`.") from error
        yield client


def mapped(client: Any, function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """`map` on the workers, in order, with only a few items in flight so that memory stays flat."""
    in_flight: deque[Any] = deque()
    most = 2 * max(sum(client.nthreads().values()), 1)
    with sending_large_objects():
        shared = client.submit(_kept, Opaque(function), pure=False)
    for item in items:
        with sending_large_objects():
            in_flight.append(client.submit(_called, shared, Opaque(item), pure=False))
        if len(in_flight) >= most:
            yield in_flight.popleft().result()
    while in_flight:
        yield in_flight.popleft().result()


def _kept(function: Opaque) -> Opaque:
    return function


def _called(function: Opaque, item: Opaque) -> Any:
    return function.value(item.value)


@dataclass(frozen=True, eq=False)
class Farmed:
    stream: Streamed
    client: Any

    @property
    def flat(self) -> bool:
        return self.stream.flat

    def reduce(self, summarise: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, mapped(self.client, summarise, self.stream.chunks()))
