"""What the papers' two Bayesian readouts share: their options, their priors, and sampling."""

from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..data.rows import EncodedRows
from ..errors import InputError, warn
from ..inference.optimise import Optimum
from ..kernels.base import Kernel
from ..linalg.arrays import Array
from ..model.graph import Graph
from ..priors import FLAT, Prior, chosen_priors
from ..readouts.gaussian import GaussianReadout
from ..solvers.hyperparameters import Spread
from .problem import Problem
from .training import Options, Training

PAPER_PARAMETERS = ("amplitude", "noise", "length_scale", "relevance")
MOST_INPUTS_FOR_RELEVANCE = 250


def checked(options: Options) -> Options:
    if options.inference not in ("map", "nuts"):
        raise InputError(f'inference must be "map" or "nuts"; got {options.inference!r}.')
    if not isinstance(options.sampler_kwargs, dict | None):
        raise InputError(f"sampler_kwargs must be a dict or None; got {options.sampler_kwargs!r}.")
    switches = {}
    for name in ("relevance", "varying_noise"):
        if isinstance(value := getattr(options, name), bool | np.bool_):
            switches[name] = bool(value)
        elif not (isinstance(value, str) and value == "auto"):
            raise InputError(f'{name} must be "auto", True or False; got {value!r}.')
    return replace(options, **switches)  # type: ignore[arg-type]


def affordable(options: Options, training: Training) -> Options:
    """The options, with `relevance="auto"` ruled out where it could not pay."""
    is_wide = training.hidden.n_inputs > min(training.count // 2, MOST_INPUTS_FOR_RELEVANCE)
    return replace(options, relevance=False) if is_wide and options.relevance == "auto" else options


def default_priors(
    spread: Array, distance: float, is_linear: bool, inputs_a_row: float, are_classes: bool
) -> dict[str, Prior]:
    """Weakly informative priors, relative to the targets' `spread` and the typical `distance` between states.

    Each relevance is pulled towards 1: the harder the more inputs there are for each row, and much harder for
    classes, whose Gaussian evidence overstates what labels say.
    """
    spread = spread.squeeze()
    shrinkage = 6.0 + 200.0 * inputs_a_row if are_classes else 1.0 + 15.0 * inputs_a_row
    priors = {
        # Weights grow large where nearly collinear units must cancel, so a linear readout needs more room.
        "amplitude": Prior("LogNormal", mu=np.log(20.0 * spread / distance), sigma=1.5)
        if is_linear
        else Prior("LogNormal", mu=np.log(2.0 * spread), sigma=1.0),
        "noise": Prior("Gamma", alpha=2.0, beta=2.0 / spread),
        "length_scale": Prior("LogNormal", mu=np.log(3.0 * distance), sigma=1.0),
        "relevance": Prior("Gamma", alpha=shrinkage + 1.0, beta=shrinkage),
    }
    if is_linear:
        del priors["length_scale"]
    return priors


def pose(
    training: Training, rows: EncodedRows, kernel: Kernel, options: Options, spread: Spread | None = None
) -> Problem:
    if spread is None:
        spread = Spread.of(rows.Y.var(axis=0), rows.Y.mean(axis=0), training.are_classes)
    problem = Problem(training.hidden, rows, spread, training.coords, kernel, {}, training.are_classes)
    inputs_a_row = training.hidden.n_inputs / len(rows)
    priors = default_priors(spread.deviation, problem.distance, kernel.is_linear, inputs_a_row, training.are_classes)
    return replace(problem, priors=priors | chosen_priors(options.priors, PAPER_PARAMETERS))


def copies_note(n_copies: int) -> tuple[str, ...]:
    return (f"{n_copies:,} exact copies of other rows were not counted in learning the noise.",) * (n_copies > 0)


def finished(
    readout: GaussianReadout, graph: Graph, optimum: Optimum, n_rows: int, options: Options
) -> GaussianReadout:
    """Record the optimum of the last graph, then either sample that graph or allow for not doing so."""
    if optimum.complaint:
        warn(optimum.complaint, ConvergenceWarning)
    priors = {name: graph.priors[name] for name in optimum.point}
    readout = replace(readout, priors=priors, log_evidence=optimum.log_evidence)
    if options.inference == "nuts":
        from ..inference.sampling import sample

        chains = sample(replace(graph, point=optimum.point), options.sampler_kwargs, options.progress, options.seed)
        return replace(readout, chains=chains)
    if all(prior == FLAT for prior in priors.values()):
        return readout
    return replace(readout, widening=_widening(readout, n_rows))


def _widening(readout: GaussianReadout, n_rows: int) -> Array:
    """Akaike's final prediction error, (n + p)/(n − p), for p hyperparameters taken at their best values.

    Fitting them understates the noise, and their own uncertainty adds to the error on new rows.
    """
    n_fitted = sum(value.size if name == "relevance" else 1 for name, value in readout.point.items())
    share = min(n_fitted / n_rows, 0.5)
    return np.array([(1.0 + share) / (1.0 - share)])
