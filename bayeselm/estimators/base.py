"""What all six estimators share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..errors import DataWarning, InputError, warn
from ..fitted import Coding, Fitted, training_set
from ..hidden.base import HiddenLayer, Seed, describe_inputs, positive_integer
from ..hidden.random import RandomLayer
from ..members.base import Member
from ..stack.proposals import ImpossibleTarget
from ..stages import stage, stages
from ..table.censoring import check_censorable, split_survival
from ..table.chunks import Chunk, InMemory, Source, Survey
from ..table.encoding import Encoded
from ..table.frames import require_inputs
from ..table.groups import check_groups
from ..table.partitions import Partitioned, is_partitioned, map_rows
from ..table.targets import Targets
from ..training import Training
from .summary import omission_warning, outlier_note, summary_html

Hidden = HiddenLayer | int | Sequence[HiddenLayer | int] | None
RowNames = Callable[[Iterable[int]], list[str]]


def _by_position(positions: Iterable[int]) -> list[str]:
    return [f"{position} of all that the model has been given" for position in positions]


class Estimator(BaseEstimator, ABC):
    """A hidden layer under a readout. A task adds how targets are coded, and a family adds the readout."""

    hidden: Hidden
    random_state: Seed
    _family: ClassVar[str]
    _task: ClassVar[str]
    """These two name its kind in a saved file."""
    _keeps_reservoir: ClassVar[bool] = False
    _takes_parts: ClassVar[bool] = False

    @abstractmethod
    def _learn_targets(self, survey: Survey, flat: bool) -> Targets: ...

    @abstractmethod
    def _default_layer(self, n_units: int | None, n_rows: int, n_inputs: int) -> RandomLayer: ...

    @abstractmethod
    def _fit_readout(self, training: Training, seed: int) -> Member: ...

    def _companion_layers(self) -> list[HiddenLayer]:
        """Those that a default model sets beside the default layer."""
        return []

    def _fit_main_layer(self, layer: HiddenLayer, X: pd.DataFrame, y: pd.DataFrame) -> None:
        layer.fit(X, y)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        exposure: Any = None,
        censored: Any = None,
        entry: Any = None,
    ) -> Self:
        """Learn from a raw table.

        Parameters
        ----------
        X : DataFrame, array or Dask collection
            The inputs: numbers, text, dates and empty cells.
        y : array or DataFrame
            The target. A regressor takes several, each of which may be missing on some rows.
        sample_weight : array, optional
            Each row's relative precision: a mean of four readings has four times the weight of one. Zero leaves a
            row out. Predictions are for a row of average weight.
        groups : array or DataFrame, optional
            A label shared by rows that belong together, such as readings of one subject; or a column of labels for
            each of several factors, nested or crossed. Rows are held out by the first. Predictions are for rows of new
            groups, unless they are given `groups` too.
        exposure : array, optional
            For counts and amounts: the time, area, population or number of trials behind each. Predictions then need
            it too.
        censored : array, optional
            For a Bayesian regressor: 1 or True where the true value is above y, as for a subject who was still alive,
            -1 where it is below, and 0 or False where it is y. scikit-survival's (event, time) array can be y instead.
        entry : array, optional
            For a Bayesian regressor of times: when each row came under observation, on the clock of y. It was seen
            only because it lasted beyond that. 0 is for a row that was seen from the start.

        Returns
        -------
        self
        """
        y, censored = split_survival(y, censored)
        extras = {"sample_weight": sample_weight, "groups": groups, "exposure": exposure, "censored": censored}
        extras["entry"] = entry
        return self._fit_source(Partitioned.of(X, y, **extras) if is_partitioned(X) else InMemory.of(X, y, **extras))

    def _fit_source(self, source: Source) -> Self:
        with stages(getattr(self, "progress", True)):
            stage("Reading the rows", 0.02)
            survey = source.reduce(partial(Survey.of, has_classes=is_classifier(self)), Survey.merge)
            return self._adopt(self._fit_survey(source, survey))

    def _fit_survey(self, source: Source, survey: Survey) -> Fitted:
        if "censored" in survey.sample.extras:
            self._check_censoring(survey.sample.y.shape[1])
        targets, sample = self._learn_targets(survey, source.flat), survey.sample
        if "groups" in sample.extras:
            check_groups(sample.extras["groups"], sample.X)
        else:
            require_inputs(sample.X)
        # Copies would pass a column of names for categories, and a small table for a larger one.
        distinct = sample if (originals := sample.originals()) is None else sample.take(np.unique(originals))
        n_distinct = survey.count * len(distinct.X) // len(sample.X)
        layers = self._fit_layers(distinct, targets, n_distinct, self._seeds()[0])
        weights = sample.extras.get("sample_weight", np.ones(1))
        coding = Coding(layers[0]._encoder, targets, float(weights.mean()) if np.ptp(weights) else None)
        training = training_set(tuple(layer._map for layer in layers), coding, source, survey)
        readout = self._learn(training, survey.row_names)
        n_left_out = source.n_left_out if isinstance(source, InMemory) else 0
        fitted = Fitted.of(layers[0], coding, readout, training, self._keeps_reservoir)
        return replace(fitted, n_left_out=n_left_out)

    def _learn(self, training: Training, row_names: RowNames = _by_position) -> Member:
        """`_fit_readout`, with what the user must be told of single rows."""
        try:
            readout = self._fit_readout(training.units, self._seeds()[1])
        except ImpossibleTarget as error:
            raise error.naming(row_names([error.position])[0]) from None
        for target, own in zip(training.coords["output"], readout.by_target, strict=False):
            if own.omission is not None:
                warn(omission_warning(row_names(own.outliers)[0], target, own.omission), DataWarning)
        notes = list(readout.notes)
        if training.copies is not None:
            notes.append(f"{training.copies.n_copies:,} exact copies of other rows were held out together with them.")
        if len(readout.outliers):
            notes.append(outlier_note(readout.outliers))
        return replace(readout, notes=tuple(notes))

    def _check_censoring(self, n_targets: int) -> None:
        check_censorable(is_classifier(self), n_targets)

    def _seeds(self) -> tuple[int, int]:
        """For the layer and for the sampler. A whole-number seed reaches the layer as it is."""
        state = self.random_state
        rng = state if isinstance(state, np.random.Generator) else check_random_state(state)
        first, second = (int(2**31 * draw) for draw in rng.random(2))
        return int(state) if isinstance(state, int | np.integer) else first, second

    def _fit_layers(self, sample: Chunk, targets: Targets, n_rows: int, seed: int) -> list[HiddenLayer]:
        """All of them read the first one's encoding of the columns."""
        listed = (
            self.hidden
            if isinstance(self.hidden, list | tuple) and self.hidden and self._takes_parts
            else [self.hidden]
        )
        main, *others = (self._new_layer(each, n_rows, sample.X.shape[1], seed + p) for p, each in enumerate(listed))
        y = targets.for_layer(sample.y)
        if not hasattr(main, "n_units_"):
            self._fit_main_layer(main, sample.X, y)
        if others := [*map(clone, others), *self._companion_layers()]:
            Z = main._encoder.encode(sample.X).Z
            return [main, *(layer._fit_encoded(main._encoder, Z, y) for layer in others)]
        return [main]

    def _new_layer(self, hidden: Any, n_rows: int, n_inputs: int, seed: int) -> HiddenLayer:
        hidden = hidden.estimator if isinstance(hidden, FrozenEstimator) else hidden
        if isinstance(hidden, HiddenLayer):
            if hasattr(hidden, "n_units_"):
                return copy(hidden)
            layer = clone(hidden)
        elif hidden is None or isinstance(hidden, int | np.integer):
            n_units = None if hidden is None else positive_integer("hidden", hidden)
            layer = self._default_layer(n_units, n_rows, n_inputs)
        else:
            raise InputError(f"hidden must be None, a number of units or a layer such as RandomLayer; got {hidden!r}.")
        if layer.get_params().get("random_state", seed) is None:
            layer.set_params(random_state=seed)
        return layer

    def _adopt(self, fitted: Fitted) -> Self:
        self._state, self._fitted_with = fitted, repr(self.get_params())
        describe_inputs(self, fitted.encoder)
        return self

    @property
    def _fitted(self) -> Fitted:
        check_is_fitted(self, "n_features_in_")
        return self._state

    @property
    def _is_up_to_date(self) -> bool:
        """Whether it is fitted, and its parameters have not been changed since."""
        return getattr(self, "_fitted_with", None) == repr(self.get_params())

    @property
    def hidden_(self) -> HiddenLayer:
        """The fitted hidden layer; of several, the first."""
        return self._fitted.layer

    @property
    def hyperparameters_(self) -> dict[str, Any]:
        """The best hyperparameters, by name. `amplitude` and `noise` are deviations in the units of y."""
        readout = self._fitted.readout.lead
        return {
            name: value.copy() if value.ndim else float(value) for name, value in readout.shown(readout.point).items()
        }

    @property
    def members_(self) -> dict[str, float]:
        """The weight of each model in the stack, greatest first. A single model is the only entry."""
        return self._fitted.readout.member_weights

    @property
    def notes_(self) -> list[str]:
        """What was done to the columns, and what was approximated."""
        return [*self._fitted.encoder.notes, *self._fitted.readout.notes]

    def _encode(self, X: Any) -> Encoded:
        return self._fitted.encoder.encode(X, type(self).__name__).announced()

    def _by_rows(
        self, X: Any, function: Callable[..., np.ndarray], shape: tuple[int, ...], dtype: Any = float, **by_row: Any
    ) -> Any:
        """`function(X, **by_row)`, or for a Dask collection a lazy array whose rows have this shape."""
        if is_partitioned(X):
            return map_rows(function, X, np.empty((0, *shape), dtype), **by_row)
        return function(X, **by_row)

    def to_arviz(self, X: Any = None, y: Any = None, member: str | None = None) -> Any:
        """The fit as the installed ArviZ accepts it.

        Parameters
        ----------
        X, y : optional
            The training rows. With them the result has a leave-one-out log likelihood and predictive draws for each
            row, and a fit that was not sampled gets one chain of approximate draws. Without them it is the posterior
            alone, which for such a fit is a single draw.
        member : str, optional
            A name in `members_`, for that member alone. By default the terms and the predictive draws are the whole
            stack's, and the posterior has its weights beside its leading Bayesian member's hyperparameters.

        Returns
        -------
        xarray.DataTree, or arviz.InferenceData under ArviZ 0.23
        """
        from ..export.inference_data import to_arviz

        return to_arviz(self._fitted.of_member(member), X, y, getattr(self, "progress", False))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file of plain arrays and JSON, which `bayeselm.load` opens.

        The file holds some or all of the training rows, so share it as you would the table.

        Parameters
        ----------
        path : str or Path
            The file to write, by custom ending in `.belm`.
        """
        self._save(path)

    def _save(self, path: str | PathLike[str], inputs: Sequence[Any] = ()) -> None:
        """`inputs` are files that must not be overwritten."""
        from ..storage.models import Saved, write

        write(Saved(f"{self._family} {self._task}", self.get_params(deep=False), self._fitted), path, inputs)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**kwargs)
        # Without "text/html" the user has asked scikit-learn for plain text.
        return (
            bundle | {"text/html": summary_html(self)}
            if "text/html" in bundle and hasattr(self, "n_features_in_")
            else bundle
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
