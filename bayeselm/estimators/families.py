"""The three readouts' parameters, and what each adds to an estimator."""

from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from ..errors import InputError
from ..fitted import Fitted
from ..hidden.base import HiddenLayer, Seed
from ..hidden.random import RandomLayer
from ..likelihoods.base import Likelihood
from ..linalg.arrays import Indices
from ..linalg.sums import RowSums
from ..members.base import Member
from ..members.per_target import for_each_target
from ..members.ridge import Ridge, fit_least_squares, solve_least_squares, state_sums
from ..priors import Priors
from ..stack.fit import fit_bayesian
from ..stack.kernels import default_companions
from ..stack.plan import KernelArgument, Plan
from ..stack.streams import Stream
from ..table.censoring import split_survival
from ..table.chunks import Chunk
from ..table.encoding import TableEncoder
from ..table.frames import as_frame, row_amounts
from ..table.groups import matched_factors
from ..table.rows import EncodedRows
from ..training import Training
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
    _family = "elm"

    def __init__(self, hidden: Hidden = None, *, ridge: float | str = "auto", random_state: Seed = None) -> None:
        self.hidden = hidden
        self.ridge = ridge
        self.random_state = random_state

    def _default_layer(self, n_units: int | None, n_rows: int, n_inputs: int) -> RandomLayer:
        return _layer_for_linear_readout(n_units, n_rows, n_inputs, is_classifier(self))

    def _check_censoring(self, n_targets: int) -> None:
        super()._check_censoring(n_targets)
        raise InputError("censored needs a likelihood, which an ELM lacks; use BayesianELMRegressor.")

    def _fit_readout(self, training: Training, seed: int) -> Member:
        if training.sample.exposure is not None:
            raise InputError("exposure needs a likelihood for counts, which an ELM lacks; use BayesianELMRegressor.")
        if np.isnan((training.extremes or training.sample).Y).any() or np.isnan(training.sample.Y).any():
            return for_each_target(training, lambda own: fit_least_squares(own, self.ridge))
        return fit_least_squares(training, self.ridge)

    def _summary(self, fitted: Fitted) -> Any:
        """Plain sums, from which the ridge is chosen again."""
        first = fitted.readout
        return first.spectrum.as_sums(self.ridge == 0) if isinstance(first, Ridge) else first

    def _with_rows(self, summary: Any, rows: EncodedRows, first: Any) -> Any:
        if not isinstance(summary, RowSums):
            return summary.extended(rows, first)
        return summary.merge(state_sums(first.hidden, summary.factored, rows))

    def _solve_readout(self, training: Training, summary: Any, seed: int) -> Member:
        return solve_least_squares(training.units, summary, self.ridge) if isinstance(summary, RowSums) else summary


class Bayesian(Estimator):
    """Fitting imports PyMC, and predicting does not."""

    _takes_parts = True

    def __init__(
        self,
        hidden: Hidden = None,
        *,
        likelihood: str | Likelihood = "auto",
        varying_noise: bool | str = "auto",
        relevance: bool | str = "auto",
        priors: Priors = None,
        inference: str = "map",
        sampler_kwargs: dict[str, Any] | None = None,
        progress: bool = True,
        random_state: Seed = None,
        monotonic_cst: Any = None,
    ) -> None:
        self.hidden = hidden
        self.likelihood = likelihood
        self.varying_noise = varying_noise
        self.relevance = relevance
        self.priors = priors
        self.inference = inference
        self.sampler_kwargs = sampler_kwargs
        self.progress = progress
        self.random_state = random_state
        self.monotonic_cst = monotonic_cst

    @property
    def _plan(self) -> Plan:
        names = signature(Plan.of).parameters.keys() & vars(self).keys()
        arguments = {name: getattr(self, name) for name in names}
        return Plan.of(are_classes=is_classifier(self), is_belm=self._family == "belm", **arguments)

    def _companion_layers(self) -> list[HiddenLayer]:
        return default_companions() if self._plan.has_default_kernel else []

    def _fit_main_layer(self, layer: HiddenLayer, X: pd.DataFrame, y: pd.DataFrame) -> None:
        encoder = TableEncoder.learn(X, layer.scaling, self._plan.label_columns, self._plan.measured_columns)
        layer._fit_encoded(encoder, encoder.encode(X).Z, y)

    def _fit_readout(self, training: Training, seed: int) -> Member:
        return fit_bayesian(training, self._plan, seed)

    @property
    def likelihood_(self) -> Any:
        """The name of the likelihood in use; a list of names if several targets have different ones."""
        return self._fitted.readout.lead.likelihood_name

    @property
    def outliers_(self) -> Indices:
        """The positions of the training rows whose targets the model doubts."""
        return self._fitted.readout.outliers.copy()

    @property
    def log_evidence_(self) -> float:
        """The log marginal likelihood at the best hyperparameters, of the rows that they were learned on."""
        value = self._fitted.readout.lead.log_evidence
        assert value is not None
        return value

    @property
    def relevance_(self) -> pd.Series:
        """Each column's learned scale: 1 throughout if none was learned, and 0 for a column that was left out."""
        encoder = self._fitted.encoder
        used = [column.name for column in encoder.used]
        scales = pd.Series(self._fitted.readout.lead.point.get("relevance", 1.0), index=used, name="relevance")
        return scales.reindex(encoder.names, fill_value=0.0)

    @property
    def widening_(self) -> Any:
        """The factor on every predictive variance that allows for fitted hyperparameters or an approximation."""
        widening = self._fitted.readout.lead.widening
        return float(widening[0]) if len(widening) == 1 else widening.copy()

    def pymc_model(
        self,
        X: Any,
        y: Any,
        native: bool | str = False,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        exposure: Any = None,
        censored: Any = None,
        member: str | None = None,
        entry: Any = None,
    ) -> Any:
        """The `pm.Model` that `fit` optimises or samples, on these rows.

        An unfitted estimator first fits a copy of itself, to settle the layer and each "auto". Inside
        `with pm.Model():` the variables are added to that model. Of several targets that were fitted apart, each
        has its variables under its own name, as in "price::amplitude".

        Parameters
        ----------
        X : DataFrame or array
            The inputs.
        y : array or DataFrame
            The target.
        native : bool or "latent"
            Whether to write the model in PyMC's own distributions, to read and extend. It then has the rows in
            `pm.Data`, the latent function `f` and the observed variable `y`. The papers' kernel machine integrates
            `f` out, as `pm.gp.Marginal` does, unless this is "latent".
        sample_weight, groups, exposure, censored, entry : array, optional
            As in `fit`. Those of the training rows are remembered.
        member : str, optional
            The name in `members_` of a Bayesian member. By default, the one of greatest weight.

        Returns
        -------
        pm.Model
        """
        from ..export.pymc_models import pymc_model

        y, censored = split_survival(y, censored)
        extras = {"sample_weight": sample_weight, "groups": groups, "exposure": exposure, "censored": censored}
        extras["entry"] = entry
        is_fitted = hasattr(self, "n_features_in_")
        fitted = (self if is_fitted else self._at_map().fit(X, y, **extras))._fitted
        is_training = not is_fitted or (all(each is None for each in extras.values()) and fitted.was_fitted_on(X, y))
        if is_training:
            rows = fitted.training_rows(X, y).as_in_training()
        else:
            if groups is not None and fitted.takes_groups:
                given = matched_factors(groups, as_frame(X).index, fitted.factors)
                extras["groups"] = pd.DataFrame(
                    {name: pd.Series(given[name]).array for name in fitted.factors if name in given}
                )
            chunk = Chunk.of(X, y, **extras)
            weights = chunk.extras.get("sample_weight", np.ones(1))
            unit = fitted.weight_unit or (float(weights.mean()) if np.ptp(weights) else None)
            rows = replace(fitted.coding, weight_unit=unit)(chunk)
        return pymc_model(fitted.of_member(member).readout.lead, rows, fitted.coding.coords, native, is_training)

    def pymc_data(self, X: Any, exposure: Any = None, groups: Any = None, member: str | None = None) -> dict[str, Any]:
        """The arguments of `pm.set_data` that move a native graph to new rows, for `sample_posterior_predictive`.

        Parameters
        ----------
        X : DataFrame or array
            The new rows.
        exposure : float or array, optional
            Needed if `fit` was given one.
        groups : array, optional
            Rows with a label from training take that group's effects, and rows with the same new label share theirs.
        member : str, optional
            As given to `pymc_model`.

        Returns
        -------
        dict
            Use it as `pm.set_data(**model.pymc_data(X_new))`. The targets in it are placeholders.
        """
        from ..export.pymc_models import new_data

        fitted, new = self._fitted, self._fitted.inputs(self._encode(X), groups=groups)
        if fitted.readout.takes_exposure != (exposure is not None):
            had = "with an exposure, so new rows need one" if exposure is None else "without an exposure"
            raise InputError(f"This model was fitted {had}.")
        amounts = None if exposure is None else row_amounts("exposure", exposure, as_frame(X).index)[:, None]
        blank = np.zeros((len(new), len(fitted.targets.outputs)))
        positions = fitted.next_position + np.arange(len(new))
        rows = EncodedRows(new.Z, blank, positions, exposure=amounts, groups=new.groups, other_groups=new.other_groups)
        return new_data(fitted.of_member(member).readout.lead, rows, fitted.coding.coords)

    def _at_map(self) -> "Bayesian":
        return clone(self).set_params(hidden=self.hidden, inference="map")


class BayesianLinear(Bayesian, Streaming):
    _family = "belm"

    def _default_layer(self, n_units: int | None, n_rows: int, n_inputs: int) -> RandomLayer:
        return _layer_for_linear_readout(n_units, n_rows, n_inputs, is_classifier(self))

    def _summary(self, fitted: Fitted) -> Stream:
        assert fitted.reservoir is not None
        return Stream.of(fitted.readout, fitted.reservoir, self._plan)

    def _with_rows(self, summary: Stream, rows: EncodedRows, first: Member) -> Stream:
        return summary.with_rows(rows)

    def _solve_readout(self, training: Training, summary: Stream, seed: int) -> Member:
        # While every row is still at hand, nothing need be carried over.
        if len(training.sample) == training.count:
            return self._learn(replace(training, everything=lambda: training.sample))
        return summary.solved(training.units, self._plan, seed)


class KernelMachine(Bayesian):
    _family = "kernel machine"

    def __init__(
        self,
        hidden: Hidden = None,
        *,
        kernel: KernelArgument = "auto",
        likelihood: str | Likelihood = "auto",
        varying_noise: bool | str = "auto",
        approximation: str = "auto",
        approximation_size: int | None = None,
        relevance: bool | str = "auto",
        priors: Priors = None,
        inference: str = "map",
        sampler_kwargs: dict[str, Any] | None = None,
        progress: bool = True,
        random_state: Seed = None,
        monotonic_cst: Any = None,
    ) -> None:
        super().__init__(
            hidden,
            likelihood=likelihood,
            varying_noise=varying_noise,
            relevance=relevance,
            priors=priors,
            inference=inference,
            sampler_kwargs=sampler_kwargs,
            progress=progress,
            random_state=random_state,
            monotonic_cst=monotonic_cst,
        )
        self.kernel = kernel
        self.approximation = approximation
        self.approximation_size = approximation_size

    def _default_layer(self, n_units: int | None, n_rows: int, n_inputs: int) -> RandomLayer:
        if self.kernel == "linear":
            return _layer_for_linear_readout(n_units, n_rows, n_inputs, is_classifier(self))
        return RandomLayer(n_units or max(200, _units_for_inputs(n_inputs)))

    @property
    def kernel_(self) -> str:
        """The kernel in use; of several parts, the first one's."""
        return self._fitted.readout.lead.kernel

    @property
    def kernel_expression_(self) -> str:
        """The whole kernel, as a sum of products, with what each factor reads."""
        return self._fitted.readout.lead.kernel_expression

    @property
    def approximation_(self) -> str:
        """How the model is conditioned on its rows: "exact", "blocks", "inducing" or "neighbors"."""
        return self._fitted.readout.lead.approximation
