"""What the two Bayesian readouts share: checking options, learning on a subset, and sampling."""

from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..data.rows import EncodedRows
from ..errors import InputError, warn
from ..inference.optimise import Optimum
from ..linalg.arrays import Array
from ..model.graph import Graph
from ..priors import FLAT, chosen_priors, default_priors
from ..solvers.hyperparameters import Spread
from .problem import Problem
from .training import Options, Readout, Training

_MOST_INPUTS_FOR_RELEVANCE = 250


def checked(options: Options, training: Training) -> Options:
    """The options, with `relevance="auto"` ruled out where it could not pay."""
    if options.inference not in ("map", "nuts"):
        raise InputError(f'inference must be "map" or "nuts"; got {options.inference!r}.')
    if not isinstance(options.sampler_kwargs, dict | None):
        raise InputError(f"sampler_kwargs must be a dict or None; got {options.sampler_kwargs!r}.")
    if isinstance(options.relevance, bool | np.bool_):
        return replace(options, relevance=bool(options.relevance))
    if options.relevance != "auto":
        raise InputError(f'relevance must be "auto", True or False; got {options.relevance!r}.')
    n_inputs = training.hidden.n_inputs
    return (
        options
        if n_inputs <= min(training.count // 2, _MOST_INPUTS_FOR_RELEVANCE)
        else replace(options, relevance=False)
    )


def pose(training: Training, rows: EncodedRows, kernel: str, options: Options, spread: Spread | None = None) -> Problem:
    if spread is None:
        spread = Spread.of(rows.Y.var(axis=0), rows.Y.mean(axis=0), training.are_classes)
    problem = Problem(training.hidden, rows, spread, training.coords, kernel, {}, training.are_classes)
    inputs_a_row = training.hidden.n_inputs / len(rows)
    priors = default_priors(spread.deviation, problem.distance, kernel == "linear", inputs_a_row, training.are_classes)
    return replace(problem, priors=priors | chosen_priors(options.priors))


def copies_note(n_copies: int) -> tuple[str, ...]:
    return (f"{n_copies:,} exact copies of other rows were not counted in learning the noise.",) * (n_copies > 0)


def finished(readout: Readout, graph: Graph, optimum: Optimum, n_rows: int, options: Options) -> Readout:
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


def _widening(readout: Readout, n_rows: int) -> Array:
    """Akaike's final prediction error, (n + p)/(n − p), for p hyperparameters taken at their best values.

    Fitting them understates the noise, and their own uncertainty adds to the error on new rows.
    """
    n_fitted = sum(value.size if name == "relevance" else 1 for name, value in readout.point.items())
    share = min(n_fitted / n_rows, 0.5)
    return np.array([(1.0 + share) / (1.0 - share)])
