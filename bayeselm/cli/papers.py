"""`bayeselm reproduce` and `audio`."""

from functools import partial
from pathlib import Path

from ..atomic import check_output
from ..errors import InputError
from ..stages import Step, steps
from ..table.frames import listing
from .console import inform, show
from .files.writing import write_table


def run_reproduce(name: str, folder: Path, quick: bool, progress: bool) -> None:
    from ..papers.experiments import EXPERIMENTS

    if name != "all" and name not in EXPERIMENTS:
        raise InputError(f"There is no experiment {name!r}; choose from {listing(['all', *EXPERIMENTS], 99)}.")
    for each in EXPERIMENTS if name == "all" else [name]:
        with steps(None, progress) as step:
            step(each, 0)
            page = EXPERIMENTS[each](folder, quick=quick, step=partial(_report_progress, step, each))
        show(str(page))


def _report_progress(step: Step, name: str, done: int, total: int) -> None:
    step(f"{name}: {done:,} of {total:,}", 1)


def run_audio(folder: Path, output: Path | None, progress: bool) -> None:
    from ..audio import scene_table

    if output is not None:
        check_output(output)
    with steps(None, progress) as step:
        step("Reading clips", 0)
        table, problems = scene_table(folder, on_clip=lambda *_: step("Reading clips", 1))
    inform(*(f"Skipped: {problem}" for problem in problems))
    if table.empty:
        raise InputError(f"No clip in {str(folder)!r} could be read; it needs one subfolder of sound files a class.")
    write_table([table], output)
    inform(f"{len(table):,} clips in {table['label'].nunique()} classes.")
