"""A line on standard error every few seconds, which says how far a long fit has come."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

SECONDS_A_LINE = 5.0


@dataclass
class _Clock:
    is_shown: bool
    doing: str = ""
    began: float = field(default_factory=time.monotonic)
    last: float = field(default_factory=time.monotonic)


_CLOCK: ContextVar[_Clock | None] = ContextVar("clock", default=None)


@contextmanager
def stages(shown: bool) -> Iterator[None]:
    """The outermost decides, so that a comparison's own bar is not broken up by its fits."""
    token = _CLOCK.set(_CLOCK.get() or _Clock(shown))
    try:
        yield
    finally:
        _CLOCK.reset(token)


def stage(doing: str) -> None:
    if clock := _CLOCK.get():
        clock.doing = doing
        tick()


def tick(detail: str = "") -> None:
    clock, now = _CLOCK.get(), time.monotonic()
    if clock and clock.is_shown and clock.doing and now - clock.last >= SECONDS_A_LINE:
        clock.last = now
        print(f"{now - clock.began:4.0f} s  {clock.doing}{detail and ': '}{detail}", file=sys.stderr, flush=True)
