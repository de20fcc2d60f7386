"""The three readouts' parameters, and what each adds to an estimator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from ..data.chunks import Chunk
from ..hidden.base import Seed, positive_integer
from ..hidden.random import RandomLayer
from ..linalg.sums import Spectrum
from ..priors import Priors
from ..selection.least_squares import fit_least_squares, solve_least_squares
from ..selection.training import Options, Readout, Training
from ..solvers.posterior import Features
from .base import Estimator, Hidden
from .streaming import Streaming


def _units_for_inputs(n_inputs: int) -> int:
    """Enough that the random projection distorts distances little. A wide table loses its signal with fewer."""
    return min(5 * n_inputs, 1_000)


def _layer_for_linear_readout(n_units: int | None, n_rows: int, n_inputs: int, are_classes: bool) -> RandomLayer:
    """More units never hurt a regularised readout, but cost their square, and few rows cannot use them.

    The boundary of a class is a step, which a linear readout can build only from steeper units.
    """
    for_rows = int(np.clip(n_rows // 2, 100, 500)) if n_rows < 5_000 else 1_000
    n_units = n_units or max(for_rows, _units_for_inputs(n_inputs))
    return RandomLayer(n_units, weight_scale="steep" if are_classes else "auto")


class LeastSquares(Streaming):
    def __init__(self, hidden: Hidden = None, *, ridge: float | str = "auto", random_state: Seed = None) -> None:
        self.hidden = hidden
        self.ridge = ridge
        self.random_state = random_state

    def _default_layer(self, n_units: int | None, n_rows: int, n_inputs: int) -> RandomLayer:
        return _layer_for_linear_readout(n_units, n_rows, n_inputs, is_classifier(self))

    @property
    def _needs_factored_sums(self) -> bool:
        return self.ridge == 0

    def _fit_readout(self, training: Training, seed: int) -> Readout:
        return fit_least_squares(training, self.ridge)

    def _solve_readout(self, training: Training, features: Features, spectrum: Spectrum, seed: int) -> Readout:
        return solve_least_squares(features, spectrum, training.sample, self.ridge, training.are_classes)


class Bayesian(Estimator):
    """Fitting imports PyMC, through the readouts; nothing else here does."""

    def __init__(
        self,
        hidden: Hidden = None,
        *,
        relevance: bool | str = "auto",
        priors: Priors = None,
        inference: str = "map",
        sampler_kwargs: dict[str, Any] | None = None,
        progress: bool = True,
        random_state: Seed = None,
    ) -> None:
        self.hidden = hidden
        self.relevance = relevance
        self.priors = priors
        self.inference = inference
        self.sampler_kwargs = sampler_kwargs
        self.progress = progress
        self.random_state = random_state

    def _options(self, seed: int) -> Options:
        return Options(self.relevance, self.priors, self.inference, self.sampler_kwargs, self.progress, seed)

    @property
    def log_evidence_(self) -> float:
        """The log marginal likelihood at the best hyperparameters, of the rows that they were learned on."""
        value = self._fitted.readout.log_evidence
        assert value is not None
        return value

    @property
    def relevance_(self) -> pd.Series:
        """Each column's learned scale: 1 throughout if none was learned, and 0 for a column that was left out."""
        encoder = self._fitted.layer._encoder
        used = [column.name for column in encoder.used]
        scales = pd.Series(self._fitted.readout.point.get("relevance", 1.0), index=used, name="relevance")
        return scales.reindex(encoder.names, fill_value=0.0)

    @property
    def widening_(self) -> Any:
        """The factor on every predictive variance that allows for fitted hyperparameters or an approximation."""
        widening = self._fitted.readout.widening
        return float(widening[0]) if len(widening) == 1 else widening.copy()

    def pymc_model(self, X: Any, y: Any, native: bool = False) -> Any:
        """The `pm.Model` that `fit` optimises or samples, on these rows.

        An unfitted estimator first fits a copy of itself, to settle the layer and each "auto". With `native=True`
        the same model is written in PyMC's own distributions, to read and extend; BELM's weights are then explicit.
        """
        from ..selection.pymc_models import pymc_model

        model = self if hasattr(self, "n_features_in_") else self._at_map().fit(X, y)
        fitted = model._fitted
        chunk = Chunk.of(X, y)
        rows = fitted.coding(chunk if len(chunk.X) != fitted.count else chunk.at_most(fitted.readout.graph_rows))
        return pymc_model(fitted.readout, fitted.layer._map, rows, fitted.coding.coords, native)

    def _at_map(self) -> "Bayesian":
        return clone(self).set_params(hidden=self.hidden, inference="map")


class BayesianLinear(Bayesian, Streaming):
    def _default_layer(self, n_units: int | None, n_rows: int, n_inputs: int) -> RandomLayer:
        return _layer_for_linear_readout(n_units, n_rows, n_inputs, is_classifier(self))

    def _fit_readout(self, training: Training, seed: int) -> Readout:
        from ..selection.linear import fit_linear

        return fit_linear(training, self._options(seed))

    def _solve_readout(self, training: Training, features: Features, spectrum: Spectrum, seed: int) -> Readout:
        from ..selection.linear import solve_linear

        return solve_linear(training, features, spectrum, self._options(seed))


class KernelMachine(Bayesian):
    def __init__(
        self,
        hidden: Hidden = None,
        *,
        kernel: str = "auto",
        approximation: str = "auto",
        approximation_size: int | None = None,
        relevance: bool | str = "auto",
        priors: Priors = None,
        inference: str = "map",
        sampler_kwargs: dict[str, Any] | None = None,
        progress: bool = True,
        random_state: Seed = None,
    ) -> None:
        super().__init__(
            hidden,
            relevance=relevance,
            priors=priors,
            inference=inference,
            sampler_kwargs=sampler_kwargs,
            progress=progress,
            random_state=random_state,
        )
        self.kernel = kernel
        self.approximation = approximation
        self.approximation_size = approximation_size

    def _default_layer(self, n_units: int | None, n_rows: int, n_inputs: int) -> RandomLayer:
        if self.kernel == "linear":
            return _layer_for_linear_readout(n_units, n_rows, n_inputs, is_classifier(self))
        return RandomLayer(n_units or max(200, _units_for_inputs(n_inputs)))

    def _fit_readout(self, training: Training, seed: int) -> Readout:
        from ..selection.kernel import fit_kernel

        size = self.approximation_size
        size = None if size is None else positive_integer("approximation_size", size)
        return fit_kernel(training, self._options(seed), self.kernel, self.approximation, size)

    @property
    def kernel_(self) -> str:
        """The kernel in use."""
        return self._fitted.readout.kernel

    @property
    def approximation_(self) -> str:
        """How the model is conditioned on its rows: "exact", "neighbors" or "inducing"."""
        return self._fitted.readout.approximation
