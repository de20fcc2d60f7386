"""What all six estimators share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import partial
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..data.chunks import Chunk, InMemory, Source, Survey
from ..data.encoding import Encoded
from ..data.partitions import Partitioned, is_partitioned, map_rows
from ..data.targets import Targets
from ..errors import InputError
from ..hidden.base import HiddenLayer, Seed, describe_inputs, positive_integer
from ..hidden.random import RandomLayer
from ..selection.training import Readout, Training
from .fitted import Fitted, training_set
from .summary import summary_html

Hidden = HiddenLayer | int | None


class Estimator(BaseEstimator, ABC):
    """A hidden layer under a readout. A task adds how targets are coded, and a family adds the readout."""

    hidden: Hidden
    random_state: Seed
    _keeps_reservoir: ClassVar[bool] = False

    @abstractmethod
    def _learn_targets(self, survey: Survey, flat: bool) -> Targets: ...

    @abstractmethod
    def _default_layer(self, n_units: int | None, n_rows: int, n_inputs: int) -> RandomLayer: ...

    @abstractmethod
    def _fit_readout(self, training: Training, seed: int) -> Readout: ...

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from a raw table: arrays, DataFrames, or their Dask counterparts."""
        return self._fit_source(Partitioned.of(X, y) if is_partitioned(X) else InMemory.of(X, y))

    def _fit_source(self, source: Source) -> Self:
        survey = source.fold(partial(Survey.of, has_classes=is_classifier(self)), Survey.merge)
        return self._adopt(self._fit_survey(source, survey))

    def _fit_survey(self, source: Source, survey: Survey) -> Fitted:
        targets = self._learn_targets(survey, source.flat)
        layer_seed, readout_seed = self._seeds()
        layer = self._fit_layer(survey.sample, targets, survey.count, layer_seed)
        training = training_set(layer, targets, source, survey)
        readout = self._fit_readout(training, readout_seed)
        return Fitted.of(layer, targets, readout, training.sample, survey.count, self._keeps_reservoir)

    def _seeds(self) -> tuple[int, int]:
        """For the layer and for the sampler. A whole-number seed reaches the layer as it is."""
        state = self.random_state
        rng = state if isinstance(state, np.random.Generator) else check_random_state(state)
        first, second = (int(2**31 * draw) for draw in rng.random(2))
        return int(state) if isinstance(state, int | np.integer) else first, second

    def _fit_layer(self, sample: Chunk, targets: Targets, n_rows: int, seed: int) -> HiddenLayer:
        hidden = self.hidden.estimator if isinstance(self.hidden, FrozenEstimator) else self.hidden
        if isinstance(hidden, HiddenLayer):
            if hasattr(hidden, "n_units_"):
                return copy(hidden)
            layer = clone(hidden)
        elif hidden is None or isinstance(hidden, int | np.integer):
            n_units = None if hidden is None else positive_integer("hidden", hidden)
            layer = self._default_layer(n_units, n_rows, sample.X.shape[1])
        else:
            raise InputError(f"hidden must be None, a number of units or a layer such as RandomLayer; got {hidden!r}.")
        if layer.get_params().get("random_state", seed) is None:
            layer.set_params(random_state=seed)
        return layer.fit(sample.X, targets.for_layer(sample.y))

    def _adopt(self, fitted: Fitted) -> Self:
        self._state, self._fitted_with = fitted, repr(self.get_params())
        describe_inputs(self, fitted.layer._encoder)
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
        """The fitted hidden layer."""
        return self._fitted.layer

    @property
    def hyperparameters_(self) -> dict[str, Any]:
        """The best hyperparameters, by name. `amplitude` and `noise` are deviations in the units of y."""
        return {
            name: value.copy() if value.ndim else float(value) for name, value in self._fitted.readout.point.items()
        }

    @property
    def notes_(self) -> list[str]:
        """What was done to the columns, and what was approximated."""
        return [*self._fitted.layer._encoder.notes, *self._fitted.readout.notes]

    def _encode(self, X: Any) -> Encoded:
        return self._fitted.layer._encoder.encode(X, type(self).__name__).announced()

    def _by_rows(
        self, X: Any, function: Callable[[Any], np.ndarray], shape: tuple[int, ...], dtype: Any = float
    ) -> Any:
        """`function(X)`, or for a Dask collection a lazy array whose rows have this shape."""
        return map_rows(function, X, np.empty((0, *shape), dtype)) if is_partitioned(X) else function(X)

    def to_arviz(self, X: Any = None, y: Any = None) -> Any:
        """The fit as the installed ArviZ accepts it.

        Without data this is the posterior alone. With the training rows it also holds one leave-one-out log
        likelihood a row, the observed data and, after NUTS, the prior and the predictive draws. A MAP fit has one
        chain of one draw.
        """
        from ..analysis.inference_data import to_arviz

        return to_arviz(self, X, y)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file of plain arrays and JSON, which `bayeselm.load` opens."""
        from ..storage.models import save

        save(self, path)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        html = summary_html(self) if hasattr(self, "n_features_in_") else self._repr_html_()
        return {"text/plain": repr(self), "text/html": html}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
