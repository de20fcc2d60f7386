"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from .stages import stages

Step = Callable[[str, int], None]
"""Takes what is being done, and how many steps have just been finished."""


@contextmanager
def progress_bar(total: int | None, shown: bool) -> Iterator[Step]:
    with stages(shown=False), _bar(total, shown) as step:
        yield step


@contextmanager
def _bar(total: int | None, shown: bool) -> Iterator[Step]:
    console = Console(stderr=True)
    if not shown:
        yield lambda *_: None
    elif console.is_terminal or console.is_jupyter:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=total)
            yield lambda doing, finished: bar.update(task, description=doing, advance=finished)
    else:
        # A log gets one line for each stage instead.
        yield lambda doing, finished: None if finished else console.print(f"{doing} ...", markup=False, highlight=False)
