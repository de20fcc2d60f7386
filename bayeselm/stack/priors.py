"""A GP before it has learned anything: a kernel and a likelihood, with priors that suit the scale of some rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..budget import Budget
from ..errors import InputError
from ..gp.gp import GP
from ..gp.process import Process
from ..hidden.linear import RawUnits
from ..hidden.steps import StepUnits
from ..hidden.units import HiddenMap
from ..kernels.covariance import Covariance
from ..likelihoods.base import Likelihood
from ..likelihoods.measurement import Measurement
from ..likelihoods.noise import Gaussian
from ..likelihoods.observations import SCATTER
from ..linalg.arrays import Array
from ..priors import Parameter, Prior, with_priors
from ..table.rows import EncodedRows
from ..table.support import robust_deviation, target_spread
from ..table.targets import contrasts
from ..training import Training
from .plan import Plan

_TREND_STEPS = 8
_ONE_HOT_NOISE = 0.3
"""Of the targets' deviation. The rows of a class have equal targets, so with no floor under the noise the evidence
would grow without bound as a relevance squeezed them together."""


def new_gp(kernel: Covariance, likelihood: Likelihood, rows: EncodedRows, training: Training, plan: Plan) -> GP:
    """At its priors' starts. The likelihood holds its constants already."""
    y = likelihood.coded(rows.Y)
    guess = likelihood.latent_guess(y, rows.exposure)
    centre = np.clip(guess, *np.quantile(guess, [0.02, 0.98], axis=0)).mean(axis=0)
    spread = np.asarray(robust_deviation(guess - centre, float(np.abs(centre).max())))
    kernel, reference = kernel.mapped(lambda leaf: leaf.measured(rows.Z)), rows.at_most(Budget.reference_rows).Z
    prior = Process.of(kernel, centre, spread, reference, _trend(plan, likelihood, training))
    inputs_a_row = len(training.encoder.used) / len(rows)
    # Where inputs outnumber rows, few can be told from the rest.
    pooling = float(np.sqrt(1.0 + inputs_a_row)) if plan.learns_relevance else None
    if likelihood.is_gaussian and not plan.has_default_kernel and (training.are_classes or len(kernel.parts) == 1):
        prior, likelihood, shared, own = _as_in_papers(prior, rows, training.are_classes, pooling, inputs_a_row)
    else:
        shared = prior.parameters(pooling)
        if plan.is_sampled:
            # These would be most of the parameters, and a sampler's time grows with their number.
            shared.pop("part_relevance", None)
        own = likelihood.parameters(y if rows.exposure is None else y / rows.exposure)
    own = {name: replace(each, dims=each.dims or (f"{name}_entry",) * each.start.ndim) for name, each in own.items()}
    if rows.weights is not None and likelihood.scale is not None and not (plan.is_papers or likelihood.columns):
        shared[SCATTER] = Parameter(-1.0, Prior("Normal", mu=-1.0, sigma=3.0), is_positive=False)
    parameters = with_priors(shared | own, _users_priors(plan, likelihood))
    start = {name: each.start for name, each in parameters.items()}
    return GP(prior, likelihood, parameters, tuple(own), rows, start, _columns(likelihood, training), training.coords)


def _users_priors(plan: Plan, likelihood: Likelihood) -> dict[str, Prior]:
    """A prior on the amplitude is in the units of y, so it is not for a member that "auto" put on a log scale."""
    if plan.likelihood == "auto" and not (isinstance(likelihood, Measurement) or likelihood.is_for_classes):
        return {name: prior for name, prior in plan.priors.items() if name != "amplitude"}
    return plan.priors


def _columns(likelihood: Likelihood, training: Training) -> RawUnits | None:
    if not likelihood.columns:
        return None
    positions = training.encoder.numeric_starts(likelihood.columns, f"The likelihood {likelihood.name}")
    return RawUnits.of(training.encoder, positions)


def _as_in_papers(
    prior: Process, rows: EncodedRows, are_classes: bool, pooling: float | None, inputs_a_row: float
) -> tuple[Process, Likelihood, dict[str, Parameter], dict[str, Parameter]]:
    """Normal noise about the targets' mean, with an amplitude and a noise for each numeric output.

    A kernel has no level beside it, and a linear readout's amplitude is the deviation of its weights. Each relevance is
    pulled towards 1: the harder the more inputs there are for each row, and much harder for classes, whose Gaussian
    evidence overstates what labels say.
    """
    spread, kernel = target_spread(rows.Y.var(axis=0), rows.Y.mean(axis=0), are_classes).squeeze(), prior.covariance
    median, width, dims = 2.0 * spread, 1.0, ("output",) * spread.ndim
    if kernel.is_linear and len(kernel.parts) == 1:
        median, width = 20.0 * spread / kernel.main.distance, 1.5
        kernel = kernel.mapped(lambda leaf: replace(leaf, distance=np.sqrt(2.0)))
    prior = Process.of(kernel, rows.Y.mean(axis=0), spread, prior.reference, prior.trend)
    if not prior.is_linear:
        prior = replace(prior, level=np.zeros_like(prior.level))
    shared = prior.parameters(pooling)
    shared["amplitude"] = Parameter(
        median / np.exp(width**2), Prior("LogNormal", mu=np.log(median), sigma=width), dims=dims
    )
    if "relevance" in shared:
        pull = 6.0 + 200.0 * inputs_a_row if are_classes else 1.0 + 15.0 * inputs_a_row
        shared["relevance"] = replace(shared["relevance"], prior=Prior("Gamma", alpha=pull + 1.0, beta=pull))
    noise = Parameter(0.4 * spread, Prior("Gamma", alpha=2.0, beta=2.0 / spread), dims=dims)
    least = spread * (_ONE_HOT_NOISE if are_classes else 1e-6)
    return prior, Gaussian(least_noise=least if spread.ndim else float(least)), shared, {"noise": noise}


def known_directions(constraints: object, training: Training) -> Array:
    """For each encoded input, 1 if the target must rise with it, −1 if it must fall, and otherwise 0."""
    encoder, directions = training.encoder, np.zeros(len(training.encoder.owners))
    if constraints is None:
        return directions
    if not isinstance(constraints, Mapping):
        if (listed := np.asarray(constraints, dtype=object)).shape != (len(encoder.columns),):
            raise InputError(
                f'monotonic_cst must be a dict by column, such as {{"dose": 1}}, or have an entry for each of '
                f"the {len(encoder.columns)} columns."
            )
        constraints = dict(enumerate(listed))
    if wrong := [value for value in constraints.values() if value not in (-1, 0, 1)]:
        raise InputError(f"monotonic_cst takes 1 (rising), -1 (falling) or 0 (free); got {wrong[0]!r}.")
    chosen = {label: value for label, value in constraints.items() if value}
    if chosen and training.are_classes and (n_classes := training.sample.Y.shape[1] + 1) > 2:
        raise InputError(f"monotonic_cst needs a number or two classes, but y has {n_classes} classes.")
    directions[encoder.numeric_starts(list(chosen), "monotonic_cst")] = list(chosen.values())
    return directions


def _trend(plan: Plan, likelihood: Likelihood, training: Training) -> HiddenMap | None:
    """Steps and a line in each input that has a known direction."""
    directions, steps = known_directions(plan.monotonic_cst, training), []
    if not directions.any():
        return None
    if training.class_ranks is not None:
        # Each likelihood has its own way of coding two classes, and may give the higher one the lower value.
        lower, higher = likelihood.coded(contrasts(2))[np.argsort(training.class_ranks), 0]
        directions *= np.sign(higher - lower)
    for position in np.flatnonzero(directions):
        knots = np.unique(np.quantile(training.sample.Z[:, position], np.linspace(0.0, 1.0, _TREND_STEPS + 1)))
        # The last step is far longer than the rows' range, so that it is a line.
        span = np.ptp(knots) or 1.0
        starts, runs = np.r_[knots[:-1], knots[0] - 100.0 * span], np.r_[np.diff(knots), 201.0 * span]
        heights = np.r_[np.ones(len(knots) - 1), 201.0 * 3.0] * directions[position]
        steps.append((np.full(len(starts), position), starts, runs, heights))
    return HiddenMap(StepUnits(*map(np.concatenate, zip(*steps, strict=True))), training.encoder.owners)
