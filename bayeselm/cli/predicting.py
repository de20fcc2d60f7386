"""`bayeselm predict`: a saved model on a new table."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from ..atomic import check_output
from ..comparison.fitting import horizon_of
from ..errors import DataWarning, InputError
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from ..estimators.loading import load
from ..explanation.contributions import contributions, explained_outputs
from ..explanation.probing import output_names
from ..likelihoods.predictive import ClassPredictive
from ..table.columns import TextColumn
from ..table.frames import NO_INPUT, listing
from .console import inform
from .files.dataset import WHOLE_NUMBER, beside, group_labels
from .files.names import find_column, folded
from .files.options import ReadOptions
from .files.reading import FileTable, is_large, read_chunks, read_table
from .files.selection import AS_TYPED
from .files.writing import write_table
from .remembering import remembered, remembered_exposure
from .roles import amounts
from .totals import totals

_LABELS = "\0"
"""Begins the name of a column in which labels travel with their rows. No file can hold such a name."""


@dataclass(frozen=True)
class Request:
    """What to write for each row."""

    identifiers: Sequence[str] = ()
    prob: float = 0.9
    explain: bool = False
    exposure: str | float | None = None
    """A column's name, or one number for every row."""
    groups: Sequence[str] = ()
    """Columns' names. Without them, each row is of a new group."""
    above: Sequence[float] = ()
    """Values whose probability of being exceeded is wanted."""
    entry: str | None = None
    """A column's name."""
    is_total: bool = False
    by: Sequence[str] = ()
    """The columns to total by."""

    @property
    def label_flags(self) -> dict[str, str]:
        """The columns that are read as labels, and the option that names each."""
        return dict.fromkeys(self.by, "--by") | dict.fromkeys(self.groups, "--group")


def run_predict(
    model_path: Path,
    data: str,
    reading: ReadOptions,
    request: Request,
    output: Path | None,
    scheduler: str | None,
    keep_empty_rows: bool,
) -> None:
    if not 0.0 < request.prob < 1.0:
        raise InputError(f"--prob must lie between 0 and 1, such as 0.9; got {request.prob}.")
    if not np.isfinite(request.above).all():
        raise InputError("--above must be a finite number.")
    if output is not None:
        check_output(output, [model_path, data])
    model = load(model_path)
    if request.above and is_classifier(model):
        raise InputError("--above is for numbers, but this model predicts classes; leave it out.")
    request = replace(request, exposure=_exposure(model, request.exposure))
    if request.entry is not None and is_classifier(model):
        raise InputError("--entry is for times, but this model predicts classes; leave it out.")
    if request.entry is not None and request.explain:
        raise InputError("--explain describes rows from the start, and so cannot take --entry.")
    if request.by and not request.is_total:
        raise InputError("--by says how to total the rows; add --total.")
    if request.is_total and (request.explain or request.above or request.identifiers or scheduler):
        raise InputError("--total writes no single rows, so it takes none of --explain, --above, --id and --scheduler.")
    if request.groups and not model._fitted.takes_groups:
        raise InputError("--group needs a Bayesian model that was fitted with groups; leave it out.")
    if request.is_total:
        (table,) = tables_for(model, data, reading, request, whole=True)
        predictive = _predictive(model, request, table.frame)[0]
        inform(*table.notes, *predictive.notes)
        if n_far := int(predictive.extrapolated.sum()):
            inform(
                f"{n_far:,} of {len(table.frame):,} rows lie far from the training inputs, so trust the totals less."
            )
        by = pd.DataFrame({name: table.frame[_LABELS + name] for name in request.by}, table.frame.index)
        write_table([totals(predictive, by, model._fitted.targets.outputs, request.prob)], output, [model_path, data])
        return
    tables = tables_for(model, data, reading, request, whole=not is_large(data) and scheduler is None)
    predict = partial(predictions, model, request)
    with ExitStack() as stack:
        if scheduler is None:
            results: Iterable[FileTable] = map(predict, tables)
        else:
            from .cluster import connected, mapped

            results = mapped(stack.enter_context(connected(scheduler)), predict, tables)
        write_table(_narrated(_spaced(results, keep_empty_rows)), output, [model_path, data])


def _exposure(model: Estimator, given: str | float | None) -> str | float | None:
    if not model._fitted.readout.takes_exposure:
        if given is not None:
            raise InputError("This model was fitted without an exposure; leave out --exposure.")
        return None
    if given in (None, trained := remembered_exposure(model)):
        if trained is None:
            raise InputError("This model was fitted with an exposure; give --exposure a column, or 1 for the rate.")
        return trained
    try:
        return float(str(given))
    except ValueError:
        return given


def tables_for(model: Estimator, data: str, reading: ReadOptions, request: Request, whole: bool) -> Iterator[FileTable]:
    """Only the model's own columns are parsed, each as the kind that it was in training."""
    encoder, trained = model._fitted.encoder, remembered(model)
    if codes := [code for code in trained.missing if code not in (*reading.missing, *reading.not_missing)]:
        inform(f"As in training, {listing(codes)} counts as missing; --not-missing overrides this.")
    reading = replace(reading, trained=trained, missing=[*reading.missing, *codes])
    exposure = [request.exposure] if isinstance(request.exposure, str) else []
    if encoder.named:
        names = [column.name for column in encoder.used if column.name != NO_INPUT]
        texts = [column for column in encoder.used if isinstance(column, TextColumn)]
        levels = [*reading.not_missing, *(level for column in texts for level in column.levels if level)]
        only = list(dict.fromkeys([*names, *exposure, *filter(None, [request.entry])]))
        reading = replace(reading, only=only, categorical=[column.name for column in texts], not_missing=levels)
    reading = reduce(_with_labels, request.label_flags, reading)
    reading = replace(reading, verbatim=request.identifiers)
    for table in [read_table(data, reading)] if whole else read_chunks(data, reading):
        if encoder.named and (absent := [name for name in names if name not in table.frame]):
            raise InputError(f"The table lacks columns that the model was trained on: {listing(absent)}.")
        if exposure and exposure[0] not in table.frame:
            raise InputError(
                f"The table lacks the exposure column {exposure[0]!r}; give --exposure another, or 1 for the rate."
            )
        labels = {_LABELS + name: _labels(table, name, flag) for name, flag in request.label_flags.items()}
        table = table._replace(frame=table.frame.assign(**labels))
        # The typed cells are of no further use, and would travel to a cluster's workers.
        yield table._replace(cells={})


def _with_labels(reading: ReadOptions, name: str) -> ReadOptions:
    """Labels are read as they were typed, so that a new one may be a word among numbers."""
    if reading.only is not None and folded(name) in map(folded, reading.only):
        return reading
    trained = {folded(column): kind.holds for column, kind in reading.trained.kinds.items()}
    as_typed = [] if trained.get(folded(name)) in ("dates", "booleans") else [name]
    only = None if reading.only is None else [*reading.only, name]
    return replace(reading, only=only, categorical=[*reading.categorical, *as_typed])


def _labels(table: FileTable, name: str, flag: str) -> pd.Series:
    """Spelled as `fit` spells them."""
    if folded(name) not in map(folded, table.frame.columns):
        raise InputError(f"The table lacks the {flag} column {name!r}.")
    column = table.frame[find_column(name, table.frame.columns, flag)]
    if (blank := column.isna()).any():
        raise InputError(f"The {flag} column {name!r} is empty in row {blank.idxmax()}; give every row a group.")
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return group_labels(table, column)
    labels = column.astype(str)
    whole = labels[labels.str.fullmatch(WHOLE_NUMBER)]
    return labels.mask(labels.index.isin(whole.index), whole.str.replace(r"^\+|[.,]0+$", "", regex=True))


def split_identifiers(frame: pd.DataFrame, identifiers: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The identifiers as they were typed, and the model's inputs."""
    typed = {name + AS_TYPED * (name + AS_TYPED in frame): name for name in identifiers}
    return frame[list(typed)].rename(columns=typed), frame.drop(columns=list(typed))


def _predictive(model: Any, request: Request, frame: pd.DataFrame) -> tuple[Any, pd.DataFrame, dict[str, Any]]:
    """The distribution; and the inputs, and the other arguments, that gave it."""
    given: dict[str, Any] = {}
    roles = [*request.groups]
    if isinstance(request.exposure, str):
        given["exposure"] = amounts(frame[request.exposure], "--exposure")
        roles.append(request.exposure)
    elif request.exposure is not None:
        given["exposure"] = request.exposure
    if request.entry is not None:
        given["entry"] = amounts(frame[find_column(request.entry, frame.columns, "--entry")], "--entry")
        roles.append(request.entry)
    if request.groups:
        factors = {folded(name): name for name in model._fitted.factors}
        given["groups"] = pd.DataFrame(
            {factors.get(folded(name), name): frame[_LABELS + name] for name in request.groups}
        )
    inputs = frame.drop(columns=[_LABELS + name for name in request.label_flags])
    if not model.hidden_._encoder.named:
        inputs = inputs.drop(columns=[find_column(name, inputs.columns, "The column") for name in roles])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # The same words come back as notes.
        return model.predictive(inputs, **given), inputs, given


def predictions(model: Any, request: Request, table: FileTable) -> FileTable:
    carried, inputs = split_identifiers(table.frame, request.identifiers)
    (predictive, inputs, given), prob, horizon = _predictive(model, request, inputs), request.prob, horizon_of(model)
    targets = model._fitted.targets
    if is_classifier(model):
        columns = {"prediction": model.classes_[predictive.proba.argmax(axis=1)]}
        columns |= {
            f"probability_{label}": chances for label, chances in zip(model.classes_, predictive.proba.T, strict=True)
        }
    else:
        lower, upper = predictive.interval(prob)
        parts = {"prediction": predictive.mean, "std": predictive.std, "lower": lower, "upper": upper}
        if model._fitted.has_censoring:  # The mean then rests on a tail that was not observed.
            parts["median"] = predictive.quantile(0.5)
        if horizon is not None:
            parts[f"mean_up_to_{horizon:g}"] = predictive.restricted_mean(horizon)
            parts |= {
                f"{name}_beyond_follow_up": parts[name] > model._fitted.follow_up
                for name in ("prediction", "median", "upper")
            }
        parts |= {f"probability_above_{value:.15g}": 1.0 - predictive.cdf(value) for value in request.above}
        prefixes = [""] if len(targets.names) == 1 else [f"{name}_" for name in targets.names]
        columns = {
            prefix + part: np.reshape(values, (len(table.frame), -1))[:, m]
            for m, prefix in enumerate(prefixes)
            for part, values in parts.items()
        }
    results = pd.DataFrame(columns | {"extrapolated": predictive.extrapolated}, index=table.frame.index)
    if is_classifier(model) and isinstance(model, Bayesian):
        results = beside(results, credible_columns(predictive, prob, results.index))
    if request.explain:
        in_groups = None
        if request.groups and is_classifier(model):
            in_groups = predictive.proba
        elif request.groups:
            in_groups = predictive.mean if horizon is None else predictive.restricted_mean(horizon)
        results = beside(results, contribution_columns(model, inputs, given.get("exposure", 1.0), in_groups))
    return table._replace(frame=beside(carried, results), notes=(*table.notes, *predictive.notes))


def _spaced(results: Iterable[FileTable], keep_empty_rows: bool) -> Iterator[FileTable]:
    """With an empty row for each that the reader skipped, or else with a note that this can be had."""
    next_row = None
    for table in results:
        rows = pd.RangeIndex(next_row or table.first_row, next_row := table.frame.index[-1] + 1)
        if keep_empty_rows:
            # Plain whole numbers and booleans cannot be empty, and would turn into fractions.
            nullable = {"i": "Int64", "b": "boolean"}
            dtypes = {name: nullable.get(dtype.kind, dtype) for name, dtype in table.frame.dtypes.items()}
            table = table._replace(frame=table.frame.astype(dtypes).reindex(rows))
        elif len(rows) > len(table.frame):
            table = table._replace(notes=(*table.notes, "--keep-empty-rows keeps the output in line with the table."))
        yield table


def _narrated(results: Iterable[FileTable]) -> Iterator[pd.DataFrame]:
    """Pass the chunks on, saying once what was done to each column, and at the end how many rows were far."""
    said: set[str] = set()
    n_rows = n_far = 0
    for frame, notes, *_ in results:
        kinds = {"".join(filter(str.isalpha, note.partition(":")[2])) + note.partition(":")[0]: note for note in notes}
        inform(*(note for kind, note in kinds.items() if kind not in said))
        said.update(kinds)
        n_rows, n_far = n_rows + len(frame), n_far + int(frame["extrapolated"].sum())
        yield frame
    if n_far:
        inform(f"{n_far:,} of {n_rows:,} rows lie far from the training inputs, and are marked as extrapolated.")


def contribution_columns(
    model: Estimator, inputs: pd.DataFrame, exposure: ArrayLike, in_groups: ArrayLike | None = None
) -> pd.DataFrame:
    """A baseline and each input's contribution: to every output, or to the probability of `explained_class`.

    `in_groups` are the predictions given each row's group. What that adds is a contribution too.
    """
    probe, parts = contributions(model, inputs)
    parts *= np.reshape(np.asarray(exposure, dtype=float), (-1, 1, 1))
    names = ["baseline", *(f"contribution_{name}" for name in probe.used)]
    parts, outputs = parts[:, [0, *(1 + j for j in probe.used.values())]], output_names(model, parts.shape[2])
    if in_groups is not None:
        own = np.reshape(in_groups, (len(parts), -1)) - parts.sum(axis=1)
        parts, names = np.concatenate([parts, own[:, None]], axis=1), [*names, "group_contribution"]
    if hasattr(model, "classes_"):
        picked = explained_outputs(model, parts)
        table = pd.DataFrame(parts[np.arange(len(parts)), :, picked], inputs.index, names)
        table.insert(0, "explained_class", model.classes_[picked])
        return table
    prefixes = [""] if len(outputs) == 1 else [f"{output}_" for output in outputs]
    return pd.DataFrame(
        np.hstack(list(parts.transpose(2, 0, 1))), inputs.index, [a + b for a in prefixes for b in names]
    )


def credible_columns(predictive: ClassPredictive, prob: float, index: pd.Index) -> pd.DataFrame:
    """The ends of each class's probability's credible interval."""
    ends = dict(zip(("lower", "upper"), predictive.proba_interval(prob), strict=True))
    columns = {f"{end}_{label}": ends[end][:, c] for c, label in enumerate(predictive.classes) for end in ends}
    return pd.DataFrame(columns, index=index)
