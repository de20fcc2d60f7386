"""How far a long fit has come: as a bar in a terminal or a notebook, and as a line every few seconds in a log."""

import html
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

SECONDS_A_LINE = 5.0
"""Nothing is shown of a fit that is quicker than this."""


@dataclass
class _Clock:
    is_shown: bool
    doing: str = ""
    start: float = 0.0
    end: float = 1.0
    """The shares of the whole fit that are done when this stage begins, and when it ends."""
    done: float = 0.0
    total: float = 0.0
    """Of the stage's work, in any unit."""
    began: float = field(default_factory=time.monotonic)
    last: float = field(default_factory=time.monotonic)
    bar: Any = None

    @property
    def share(self) -> float:
        return self.start + (self.end - self.start) * min(self.done / self.total if self.total else 0.0, 1.0)

    def show(self) -> None:
        now = time.monotonic()
        if not (self.is_shown and self.doing and now - self.last >= (0.1 if self.bar else SECONDS_A_LINE)):
            return
        self.last, share, elapsed = now, self.share, now - self.began
        left = f"about {elapsed * (1.0 - share) / share:,.0f} s left" if share > 0.05 else ""
        if self.bar is None:
            self.bar = _new_bar()
        if self.bar:
            self.bar.show(self.doing, share, left)
        else:
            print(f"{elapsed:4.0f} s  {self.doing}: {share:.0%}{left and ', '}{left}", file=sys.stderr, flush=True)


class _TerminalBar:
    def __init__(self, console: Console) -> None:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        self.progress = Progress(
            *columns, "{task.fields[left]}", console=console, auto_refresh=False, transient=True, redirect_stdout=False
        )
        self.task = self.progress.add_task("", total=1.0, left="")
        self.progress.start()

    def show(self, doing: str, share: float, left: str) -> None:
        self.progress.update(self.task, description=doing, completed=share, left=left, refresh=True)

    def stop(self) -> None:
        self.progress.stop()


class _NotebookBar:
    """Plain HTML, since Rich's live display needs ipywidgets."""

    def __init__(self) -> None:
        from IPython.display import display

        self.handle = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, doing: str, share: float, left: str) -> None:
        bar = f'<progress value="{share:.3f}"></progress> {html.escape(doing)}: {share:.0%} {left}'
        self.handle.update({"text/html": bar}, raw=True)

    def stop(self) -> None:
        self.handle.update({"text/plain": ""}, raw=True)


def _new_bar() -> Any:
    """A bar that has started, or False if standard error is a log."""
    console = Console(stderr=True)
    return _NotebookBar() if console.is_jupyter else console.is_terminal and _TerminalBar(console)


_CLOCK: ContextVar[_Clock | None] = ContextVar("clock", default=None)


@contextmanager
def stages(shown: bool) -> Iterator[None]:
    """The outermost decides, so that a comparison's own bar is not broken up by its fits."""
    token = _CLOCK.set(clock := _CLOCK.get() or _Clock(shown))
    try:
        yield
    finally:
        _CLOCK.reset(token)
        if clock.bar and _CLOCK.get() is None:
            clock.bar.stop()


def stage(doing: str, until: float = 1.0, work: float = 0.0) -> None:
    """Begin a stage with this much `work` to `advance` through, which ends with the share `until` of the fit done."""
    if clock := _CLOCK.get():
        clock.start = clock.end if clock.doing and clock.end < until else clock.share
        clock.doing, clock.end, clock.done, clock.total = doing, max(until, clock.start), 0.0, work
        clock.show()


def end_stages() -> None:
    """Take the bar down, as before a sampler shows its own."""
    if clock := _CLOCK.get():
        if clock.bar:
            clock.bar.stop()
        clock.doing, clock.bar = "", None


def advance(work: float = 0.0) -> None:
    if clock := _CLOCK.get():
        clock.done += work
        clock.show()
