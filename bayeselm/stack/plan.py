"""The sums of parts that an estimator's arguments ask for, and the model that one makes with a likelihood."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ..budget import Budget
from ..gp.gp import BayesianModel
from ..gp.process import Part, SumOfParts
from ..hidden.linear import RawUnits
from ..hidden.steps import StepUnits
from ..hidden.units import HiddenMap
from ..kernels.base import Kernel
from ..likelihoods.base import Likelihood
from ..likelihoods.noise import Gaussian
from ..priors import Parameter, Prior, chosen_priors, with_priors
from ..table.rows import EncodedRows
from ..table.support import robust_deviation, target_spread
from ..table.targets import contrasts
from ..training import Options, Training

_ONE_HOT_NOISE = 0.3
"""Of the targets' deviation. The rows of a class have equal targets, so with no floor under the noise the evidence
would grow without bound as a relevance squeezed them together."""


@dataclass(frozen=True)
class Design:
    parts: tuple[Part, ...]
    trend: HiddenMap | None = None
    other_kernels: tuple[Kernel, ...] = ()
    """To try for the first part."""
    simpler_parts: dict[str, tuple[Part, ...]] | None = None
    """By name, other sums of parts that a stack tries."""
    is_default: bool = False
    has_trees: bool = False


def build_model(
    design: Design, likelihood: Likelihood, rows: EncodedRows, training: Training, options: Options
) -> BayesianModel:
    """With priors that suit the scale of these rows. The likelihood holds its constants already."""
    parts = tuple(part.measured(rows.Z) for part in design.parts)
    y = likelihood.coded(rows.Y)
    guess = likelihood.latent_guess(y, rows.exposure)
    centre = np.clip(guess, *np.quantile(guess, [0.02, 0.98], axis=0)).mean(axis=0)
    spread = np.asarray(robust_deviation(guess - centre, float(np.abs(centre).max())))
    reference, has_groups = rows.at_most(Budget.reference_rows).Z, rows.groups is not None
    trend = design.trend and _towards_higher_class(design.trend, likelihood, training)
    prior = SumOfParts(parts, centre, spread, options.relevance is not False, reference, has_groups, trend=trend)
    prior = replace(prior, pooling=float(np.sqrt(1.0 + prior.n_inputs / len(rows))))
    if likelihood.is_gaussian and (training.are_classes or (len(parts) == 1 and not design.is_default)):
        prior, likelihood, shared, own = _papers_preset(prior, rows, training.are_classes)
    else:
        shared, own = prior.parameters(), likelihood.parameters(y if rows.exposure is None else y / rows.exposure)
    own = {name: replace(each, dims=each.dims or (f"{name}_entry",) * each.start.ndim) for name, each in own.items()}
    parameters = with_priors(shared | own, chosen_priors(options.priors))
    columns = None
    if likelihood.columns:
        columns = RawUnits.of(
            training.encoder, training.encoder.numeric_starts(likelihood.columns, f"The likelihood {likelihood.name}")
        )
    return BayesianModel(prior, likelihood, parameters, tuple(own), columns)


def _towards_higher_class(trend: HiddenMap, likelihood: Likelihood, training: Training) -> HiddenMap:
    """Each likelihood has its own way of coding two classes, and may give the higher one the lower value."""
    if training.class_ranks is None:
        return trend
    lower, higher = likelihood.coded(contrasts(2))[np.argsort(training.class_ranks), 0]
    steps = cast(StepUnits, trend.units)
    return replace(trend, units=replace(steps, heights=np.sign(higher - lower) * steps.heights))


def _papers_preset(
    prior: SumOfParts, rows: EncodedRows, are_classes: bool
) -> tuple[SumOfParts, Likelihood, dict[str, Parameter], dict[str, Parameter]]:
    """The papers' models: normal noise about the targets' mean, with an amplitude and a noise for each numeric output.

    A kernel has no level beside it, and a linear readout's amplitude is the deviation of its weights. Each relevance is
    pulled towards 1: the harder the more inputs there are for each row, and much harder for classes, whose Gaussian
    evidence overstates what labels say.
    """
    spread, first = target_spread(rows.Y.var(axis=0), rows.Y.mean(axis=0), are_classes).squeeze(), prior.parts[0]
    is_readout, dims = prior.is_linear and len(prior.parts) == 1, ("output",) * spread.ndim
    parts = (replace(first, distance=np.sqrt(2.0)),) if is_readout else prior.parts
    prior = replace(prior, parts=parts, centre=rows.Y.mean(axis=0), spread=spread, has_level=prior.is_linear)
    median, width = (20.0 * spread / first.distance, 1.5) if is_readout else (2.0 * spread, 1.0)
    shared = prior.parameters()
    shared["amplitude"] = Parameter(
        median / np.exp(width**2), Prior("LogNormal", mu=np.log(median), sigma=width), dims=dims
    )
    if "relevance" in shared:
        inputs_a_row = prior.n_inputs / len(rows)
        pull = 6.0 + 200.0 * inputs_a_row if are_classes else 1.0 + 15.0 * inputs_a_row
        shared["relevance"] = replace(shared["relevance"], prior=Prior("Gamma", alpha=pull + 1.0, beta=pull))
    noise = Parameter(0.4 * spread, Prior("Gamma", alpha=2.0, beta=2.0 / spread), dims=dims)
    least = spread * (_ONE_HOT_NOISE if are_classes else 1e-6)
    return prior, Gaussian(least_noise=least if spread.ndim else float(least)), shared, {"noise": noise}
