"""How far a long job has come: as a bar in a terminal or a notebook, and as a line every few seconds in a log."""

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

SECONDS_A_LINE = 5.0
"""Nothing is shown of a fit that is quicker than this."""

Step = Callable[[str, int], None]
"""Takes what is being done, and how many steps have just been finished. With none, it is announced at once."""


@dataclass
class _Clock:
    is_shown: bool
    doing: str = ""
    start: float = 0.0
    end: float = 1.0
    """The shares of the whole job that are done when this stage begins, and when it ends."""
    done: float = 0.0
    total: float | None = 0.0
    """Of the stage's work, in any unit. None if there is no telling how much of the job is done."""
    began: float = field(default_factory=time.monotonic)
    last: float = field(default_factory=time.monotonic)
    bar: "_TerminalBar | _NotebookBar | None" = None

    @property
    def share(self) -> float:
        return self.start + (self.end - self.start) * min(self.done / self.total if self.total else 0.0, 1.0)

    def show(self, at_once: bool = False) -> None:
        now = time.monotonic()
        is_due = at_once or now - self.last >= (0.1 if self.bar else SECONDS_A_LINE)
        if not (self.is_shown and self.doing and is_due):
            return
        self.last, share, elapsed = now, self.share, now - self.began
        text = self.doing if self.total is None else f"{self.doing}: {share:.0%}"
        if 0.05 < share < 1.0:
            text += f", about {elapsed * (1.0 - share) / share:,.0f} s left"
        self.bar = self.bar or _new_bar()
        if self.bar:
            self.bar.show(text, share)
        else:
            print(f"{elapsed:4.0f} s  {text}", file=sys.stderr, flush=True)

    def hide(self) -> None:
        if self.bar:
            self.bar.stop()
        self.doing, self.bar = "", None


class _TerminalBar:
    def __init__(self, console: Console) -> None:
        columns = BarColumn(), TextColumn("{task.description}", markup=False)
        self.progress = Progress(*columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        self.task = self.progress.add_task("", total=1.0)
        self.progress.start()

    def show(self, text: str, share: float) -> None:
        self.progress.update(self.task, description=text, completed=share, refresh=True)

    def stop(self) -> None:
        self.progress.stop()


class _NotebookBar:
    """Plain HTML, since Rich's live display needs ipywidgets."""

    def __init__(self) -> None:
        from IPython.display import display

        self.handle = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, text: str, share: float) -> None:
        self.handle.update({"text/html": f'<progress value="{share:.3f}"></progress> {html.escape(text)}'}, raw=True)

    def stop(self) -> None:
        self.handle.update({"text/plain": ""}, raw=True)


def _new_bar() -> _TerminalBar | _NotebookBar | None:
    """A bar that has started, or None if standard error is a log."""
    console = Console(stderr=True)
    if console.is_jupyter:
        return _NotebookBar()
    return _TerminalBar(console) if console.is_terminal else None


_CLOCK: ContextVar[_Clock | None] = ContextVar("clock", default=None)


@contextmanager
def stages(shown: bool) -> Iterator[None]:
    """Around a fit. The outermost decides, so that its bar is not broken up by the fits within it."""
    token = _CLOCK.set(clock := _CLOCK.get() or _Clock(shown))
    try:
        yield
    finally:
        _CLOCK.reset(token)
        if _CLOCK.get() is None:
            clock.hide()


def stage(doing: str, until: float = 1.0, work: float = 0.0) -> None:
    """Begin a stage with this much `work` to `advance` through, which ends with the share `until` of the fit done."""
    if clock := _CLOCK.get():
        clock.start = clock.end if clock.doing and clock.end < until else clock.share
        clock.doing, clock.end, clock.done, clock.total = doing, max(until, clock.start), 0.0, work
        clock.show()


def end_stages() -> None:
    """Take the bar down. Any later stage is timed by itself, as a sampler must be."""
    if clock := _CLOCK.get():
        clock.hide()
        clock.start, clock.end, clock.done, clock.began = 0.0, 1.0, 0.0, time.monotonic()


def expect(work: float) -> None:
    """Correct the work that this stage has left."""
    if clock := _CLOCK.get():
        clock.total = clock.done + work


def advance(work: float = 0.0) -> None:
    if clock := _CLOCK.get():
        clock.done += work
        clock.show()


@contextmanager
def steps(total: int | None, shown: bool) -> Iterator[Step]:
    """Around a job of `total` steps, such as a comparison. The stages of its fits are not shown."""
    clock = _Clock(shown, total=total)

    def step(doing: str, finished: int) -> None:
        clock.doing, clock.done = doing or clock.doing, clock.done + finished
        clock.show(at_once=not finished)

    try:
        with stages(shown=False):
            yield step
    finally:
        clock.hide()
