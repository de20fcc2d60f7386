"""The command line's arguments. The work is imported only when a command runs, so that help is instant."""

import errno
import functools
import inspect
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import __version__
from ..errors import InputError
from .console import inform

app = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)


def _option(kind: Any, *flags: str, panel: str | None = None, **settings: Any) -> Any:
    return Annotated[kind, typer.Option(*flags, rich_help_panel=panel, **settings)]


def _reading(kind: Any, text: str, **settings: Any) -> Any:
    return _option(kind, panel="Reading the table", help=text, show_default=False, **settings)


def _modelling(kind: Any, text: str, *flags: str, **settings: Any) -> Any:
    return _option(kind, *flags, panel="Models", help=text, show_default=False, **settings)


_FILE_OPTIONS = {
    "delimiter": _reading(str | None, "One character, or tab."),
    "decimal": _reading(str | None, "The decimal mark: . or ,"),
    "encoding": _reading(str | None, "Such as utf-8 or cp1252."),
    "sheet": _reading(str | None, "A workbook's sheet, by name or from 1."),
    "header_row": _reading(int | None, "The row of column names, from 1; 0 if there is none."),
    "date_order": _reading(str | None, "dmy, mdy or ymd."),
    "missing": _reading(list[str] | None, "Another spelling of a missing value. Repeat for several."),
    "not_missing": _reading(list[str] | None, "A word such as NA that names a category here. Repeat for several."),
    "coerce": _reading(list[str] | None, "A column of numbers or dates whose words are missing. Repeat for several."),
}
_COLUMN_OPTIONS = {
    "drop": _reading(list[str] | None, "A column to leave out. Repeat for several."),
    "categorical": _reading(list[str] | None, "A column of numbers that are categories. Repeat for several."),
}
_ROLE_OPTIONS = {
    "task": _option(str | None, help="regression or classification. Inferred from the target by default."),
    "group": _option(
        list[str] | None,
        help="A column whose equal values mark rows of one subject, site or batch. Repeat for several factors; "
        "rows are held out by the first.",
    ),
    "weight": _option(str | None, help="A column of each row's relative precision. Zero leaves a row out."),
    "exposure": _option(str | None, help="A column of the time or number at risk, or of the trials."),
    "order": _option(list[str] | None, help="A class. Repeat to put them all in order, lowest first."),
    "censored": _option(
        str | None,
        help="A column of 1 where the true value is above the target, -1 where below, and else 0. For a column that "
        "marks deaths, use --event.",
    ),
    "event": _option(
        str | None, help="A column of 1 where the event, such as a death, was seen, and 0 where the time is censored."
    ),
    "entry": _option(str | None, help="A column of the time at which each row came under observation."),
    "rising": _option(list[str] | None, help="An input that can only raise the target. Repeat for several."),
    "falling": _option(list[str] | None, help="An input that can only lower the target. Repeat for several."),
}
_MODEL_OPTIONS = {
    "likelihood": _modelling(
        str | None,
        "auto, gaussian, student-t, lognormal, box-cox, logit-normal, gamma, hurdle, poisson, negative-binomial or "
        "binomial; for classes, categorical or ordinal.",
    ),
    "hidden": _modelling(int | None, "The number of random hidden units.", min=1),
    "kernel": _modelling(str | None, "auto, rbf, matern52, matern32, matern12 or linear."),
    "approximation": _modelling(str | None, "auto, exact, neighbors or inducing."),
    "relevance": _modelling(
        bool | None, "Learn a scale for each input. By default, where it pays.", "--relevance/--no-relevance"
    ),
    "inference": _modelling(str | None, "map (the default), or nuts for full MCMC."),
    "draws": _modelling(int | None, "Draws in each of four chains.", min=4),
    "target_accept": _modelling(float | None, "The sampler's target acceptance rate.", min=0.5, max=0.999),
}


def _with_options(**groups: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add shared options to a command, which receives those that were given as one dict for each group."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            for group, options in groups.items():
                arguments[group] = {name: value for name in options if (value := arguments.pop(name)) is not None}
            command(**arguments)

        own = [each for name, each in inspect.signature(command).parameters.items() if name not in groups]
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for options in groups.values()
            for name, kind in options.items()
        ]
        vars(wrapper)["__signature__"] = inspect.Signature(own + shared)
        wrapper.__annotations__ = {each.name: each.annotation for each in own + shared}
        return wrapper

    return decorate


_MODEL_NAMES = "1hnbkm, belm, elm, cgmm-elm, fcm-elm, elm-rbfn, gp or linear"
Given = dict[str, Any]
Data = Annotated[str, typer.Argument(help="A CSV, TSV, Excel or Parquet file, or - for standard input.")]
SavedModel = Annotated[Path, typer.Argument(help="A file written by `bayeselm fit`.")]
Target = Annotated[list[str], typer.Option("--target", "-t", help="The column to predict. Repeat for several.")]
Models = Annotated[
    list[str] | None, typer.Option("--model", "-m", help=f"{_MODEL_NAMES}; or trees. Repeat to replace the suite.")
]
Time = Annotated[str | None, typer.Option(help="A column of dates or times. Each fold is predicted from earlier rows.")]
Method = Annotated[str, typer.Option(help="kfold, or loo, which is quicker but optimistic.")]
Folds = Annotated[int, typer.Option(min=2, help="The number of folds.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 9, help="Seeds everything random.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
TableOutput = Annotated[Path | None, typer.Option("--output", "-o", help="A CSV, TSV, Excel or Parquet file to write.")]
Identifiers = Annotated[list[str] | None, typer.Option("--id", help="A column to carry through. Repeat for several.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers do the work.")]


@app.callback(invoke_without_command=True)
def _main(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """Bayesian extreme learning machines: from a table to compared models and a report."""
    if version or context.invoked_subcommand is None:
        typer.echo(f"bayeselm {__version__}" if version else context.get_help())
        raise typer.Exit


@app.command()
def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("demo"),
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Write reports on two tables that scikit-learn ships."""
    from .modelling import Choices
    from .reports import run_demo

    run_demo(output, Choices(seed, progress=not quiet))


@app.command()
@_with_options(columns=_ROLE_OPTIONS, reading=_COLUMN_OPTIONS | _FILE_OPTIONS, settings=_MODEL_OPTIONS)
def report(
    data: Data,
    target: Target,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    title: Annotated[str | None, typer.Option(help="The page's title.")] = None,
    model: Models = None,
    time: Time = None,
    contrast: Annotated[
        str | None, typer.Option(help="An input, such as a treatment, whose effect to estimate.")
    ] = None,
    horizon: Annotated[float | None, typer.Option(help="The time at which --contrast compares survival.")] = None,
    method: Method = "kfold",
    folds: Folds = 5,
    seed: Seed = 0,
    quiet: Quiet = False,
    columns: Given,
    reading: Given,
    settings: Given,
) -> None:
    """Fit a suite of models, compare and diagnose them, and write one HTML page."""
    from .files.options import ReadOptions
    from .modelling import Choices
    from .reports import ComparisonOptions, run_report
    from .roles import Roles

    roles = Roles(target, time=time, likelihood=settings.get("likelihood"), **columns)
    options = ComparisonOptions(data, ReadOptions(**reading), roles, model or (), method, folds)
    run_report(options, Choices(seed, progress=not quiet, **settings), output, title, contrast, horizon)


@app.command()
@_with_options(columns=_ROLE_OPTIONS, reading=_COLUMN_OPTIONS | _FILE_OPTIONS, settings=_MODEL_OPTIONS)
def compare(
    data: Data,
    target: Target,
    *,
    output: TableOutput = None,
    model: Models = None,
    time: Time = None,
    method: Method = "kfold",
    folds: Folds = 5,
    seed: Seed = 0,
    quiet: Quiet = False,
    columns: Given,
    reading: Given,
    settings: Given,
) -> None:
    """Rank a suite of models by how well they predict unseen rows."""
    from .files.options import ReadOptions
    from .modelling import Choices
    from .reports import ComparisonOptions, run_compare
    from .roles import Roles

    roles = Roles(target, time=time, likelihood=settings.get("likelihood"), **columns)
    options = ComparisonOptions(data, ReadOptions(**reading), roles, model or (), method, folds)
    run_compare(options, Choices(seed, progress=not quiet, **settings), output)


@app.command()
@_with_options(columns=_ROLE_OPTIONS, reading=_COLUMN_OPTIONS | _FILE_OPTIONS, settings=_MODEL_OPTIONS)
def fit(
    data: Data,
    target: Target,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")] = Path("model.belm"),
    model: Annotated[str, typer.Option("--model", "-m", help=f"{_MODEL_NAMES}.")] = "1hnbkm",
    stream: Annotated[bool | None, typer.Option(help="Read the file in chunks. By default, if it is large.")] = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    quiet: Quiet = False,
    columns: Given,
    reading: Given,
    settings: Given,
) -> None:
    """Fit one model on a table, and save it."""
    from .files.options import ReadOptions
    from .fitting import run_fit
    from .modelling import Choices
    from .roles import Roles

    roles = Roles(target, likelihood=settings.get("likelihood"), **columns)
    choices = Choices(seed, progress=not quiet, **settings)
    run_fit(data, ReadOptions(**reading), roles, model, choices, output, stream, scheduler)


@app.command()
@_with_options(reading=_FILE_OPTIONS)
def predict(
    model: SavedModel,
    data: Data,
    *,
    output: TableOutput = None,
    identifiers: Identifiers = None,
    keep_empty_rows: Annotated[
        bool, typer.Option("--keep-empty-rows", help="Write an empty row for each empty row, to keep them in line.")
    ] = False,
    prob: Annotated[float, typer.Option(help="The probability that an interval holds.")] = 0.9,
    above: Annotated[
        list[float] | None,
        typer.Option(help="Add the probability of exceeding a value, or of surviving a time. Repeat for several."),
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add each input's contribution.")] = False,
    exposure: Annotated[
        str | None, typer.Option(help="A column, or one number for all rows. By default, the column used in training.")
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(help="A column of each row's group, so that a known one's history is used. Repeat for several."),
    ] = None,
    entry: Annotated[
        str | None, typer.Option(help="A column of the time that each row is known to have lasted.")
    ] = None,
    total: Annotated[
        bool, typer.Option("--total", help="Write the rows' total, with its interval, and not each row.")
    ] = False,
    by: Annotated[
        list[str] | None, typer.Option(help="With --total, a column to total by. Repeat for several.")
    ] = None,
    scheduler: Scheduler = None,
    reading: Given,
) -> None:
    """Predict each row of a table, with its uncertainty. Columns are matched by name."""
    from .files.options import ReadOptions
    from .new_rows import Request
    from .predicting import run_predict

    request = Request(identifiers or (), prob, explain, exposure, group or (), above or (), entry, total, by or ())
    run_predict(model, data, ReadOptions(**reading), request, output, scheduler, keep_empty_rows)


@app.command()
@_with_options(reading=_FILE_OPTIONS)
def suggest(
    model: SavedModel,
    pool: Annotated[str | None, typer.Argument(help="The table to choose from. By default, new rows.")] = None,
    *,
    n: Annotated[int, typer.Option("-n", "--rows", min=1, help="How many rows to suggest.")] = 10,
    criterion: Annotated[str, typer.Option(help="auto, margin, uncertainty, entropy, variance or random.")] = "auto",
    maximize: Annotated[bool, typer.Option("--maximize", help="Seek the highest value of the target.")] = False,
    minimize: Annotated[bool, typer.Option("--minimize", help="Seek the lowest value of the target.")] = False,
    bounds: Annotated[
        list[str] | None,
        typer.Option(help="Without a pool: COLUMN=LOW:HIGH, COLUMN=VALUE or COLUMN=A,B,C. Repeat for several."),
    ] = None,
    pending: Annotated[str | None, typer.Option(help="A table of the experiments that are still running.")] = None,
    failed: Annotated[str | None, typer.Option(help="A table of the experiments that gave no result.")] = None,
    output: TableOutput = None,
    identifiers: Identifiers = None,
    seed: Seed = 0,
    reading: Given,
) -> None:
    """List the rows most worth labelling next, or the experiments most likely to beat the best so far."""
    from .files.options import ReadOptions
    from .suggesting import Search, run_suggest

    search = Search(n, criterion, maximize, minimize, bounds or (), seed, pending, failed)
    run_suggest(model, pool, ReadOptions(**reading), identifiers or (), search, output)


@app.command()
def audio(
    folder: Annotated[Path, typer.Argument(help="A folder with one subfolder of sound clips for each class.")],
    output: TableOutput = None,
    quiet: Quiet = False,
) -> None:
    """Turn a folder of sound clips into a table of features."""
    from .papers import run_audio

    run_audio(folder, output, not quiet)


@app.command()
def reproduce(
    name: Annotated[
        str, typer.Argument(help="all, iris, auto-mpg, audio-scenes, songs, california, pima or active-learning.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("reports"),
    quick: Annotated[bool, typer.Option("--quick", help="A short run that only checks the experiment.")] = False,
    quiet: Quiet = False,
) -> None:
    """Run the two papers' experiments. An interrupted run resumes where it stopped."""
    from .papers import run_reproduce

    run_reproduce(name, output, quick, not quiet)


def main(arguments: list[str] | None = None) -> int:
    """Run a command. A user's mistake gets one line on standard error, and a status other than zero."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: inform(f"Warning: {message}")
            return app(arguments, prog_name="bayeselm", standalone_mode=False) or 0
    except InputError as error:
        inform(f"Error: {error}")
    except MemoryError:
        inform("Error: the memory ran out; use fewer rows or hidden units, or `fit --stream`.")
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough.
        return 141
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        inform(f"Error: a disk is full{f' at {error.filename!r}' if error.filename else ''}; free some space.")
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except Exception as error:
        # Typer's usage errors have no stable public class.
        if not hasattr(error, "format_message"):
            raise
        inform(f"Error: {error.format_message()} See --help.")
    finally:
        _abandon_unwritable_output()
    return 2


def _abandon_unwritable_output() -> None:
    """Otherwise Python would fail again, and say so, as it flushes at exit."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
