"""How much of the variation lies between the groups of each factor, with the inputs, and in the noise."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..errors import InputError
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from ..gp.gp import GP
from ..gp.search import CLEAR_GAIN
from ..kernels.covariance import Covariance, Part
from ..kernels.leaves import GivenGroups
from ..likelihoods.measurement import Measurement
from ..likelihoods.predictive import central_levels
from ..linalg.arrays import Array, gram
from ..members.base import Member
from ..members.bayesian import BayesianMember
from ..priors import Point, Prior
from ..stack.stack import Stack
from ..table.rows import CELL

_MOST_ROWS, _MOST_DRAWS, _STEP = 400, 200, 1e-4
_TOLERANCE, _SWITCHED_OFF = 0.03, -10.0
"""In nats; and the weight of a part that adds nothing."""
INPUTS, RESIDUAL = "inputs", "residual"


def variance_components(model: Estimator, prob: float = 0.9) -> pd.DataFrame:
    """Split the variance of y among the grouping factors, the inputs and the noise.

    A factor's deviation is that of a new group's whole effect, with its own slopes and curves, averaged over the
    training rows. The figures are those of the Bayesian member of most weight. Under a transform or a link they are
    in the units of y at a typical row, and for classes on the probit scale.

    Parameters
    ----------
    model : estimator
        A fitted Bayesian model. Its factors are its `groups`, and any columns that its kernel's `Group` reads.
    prob : float
        The probability of each interval.

    Returns
    -------
    DataFrame
        A row for each factor, then "inputs" and "residual". The columns are the standard `deviation`, the `lower` and
        `upper` ends of its interval, and its `share` of the variance. With several targets, each has its own rows.

    Examples
    --------
    >>> import bayeselm as be, numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> school = pd.Series(np.repeat(np.arange(30), 6), name="school")
    >>> X = pd.DataFrame({"prior": rng.normal(size=180)})
    >>> y = 2 * X["prior"] + rng.normal(0, 3, 30)[school] + rng.normal(size=180)
    >>> model = be.KernelMachineRegressor(likelihood="gaussian", random_state=0).fit(X, y, groups=school)
    >>> be.variance_components(model)["deviation"].round().to_dict()
    {'school': 3.0, 'inputs': 2.0, 'residual': 1.0}
    """
    if not isinstance(model, Bayesian):
        raise InputError(f"variance_components needs one of the Bayesian models; got {type(model).__name__}.")
    levels, fitted = central_levels(prob), model._fitted
    tables = [_components(with_one_function(each), fitted.factors, levels) for each in fitted.readout.by_target]
    return tables[0] if len(tables) == 1 else pd.concat(tables, keys=fitted.targets.outputs)


def with_one_function(readout: Member) -> BayesianMember:
    for member in readout.bayesian if isinstance(readout, Stack) else [readout.lead]:
        if len(member.gp.prior.centre) == 1:
            return member
    raise InputError(
        "This needs one latent function, and this model has one for each class, part or target. "
        'Name another likelihood, such as "box-cox" or "ordinal", or fit one target at a time.'
    )


def _components(member: BayesianMember, factors: Sequence[str], levels: Array) -> pd.DataFrame:
    gp = _without_idle_parts(member.gp) if member.is_whole and member.chains is None else member.gp

    def log_variances(point: Point) -> pd.Series:
        variances = _of_factors(gp, point, factors)
        variances[RESIDUAL] = variances.pop(RESIDUAL, 0.0) + _of_noise(gp, point)
        return np.log(pd.Series(variances))

    if member.chains is None:
        found = _by_delta_method(gp, log_variances, levels)
    else:
        draws = pd.DataFrame([log_variances(gp.point | point) for point in member.chains.points(_MOST_DRAWS)])
        found = draws.quantile([0.5, *levels]).T
    table = np.exp(found / 2.0).set_axis(["deviation", "lower", "upper"], axis=1)
    inputs = pd.DataFrame([np.quantile(_of_inputs(gp), [0.5, *levels])], [INPUTS], table.columns)
    table = pd.concat([table[:-1], inputs, table[-1:]]) * typical_slope(gp, gp.point)
    return table.assign(share=table["deviation"] ** 2 / (table["deviation"] ** 2).sum())


def _without_idle_parts(gp: GP) -> GP:
    """With the groups' own curves, and then their slopes, only if the evidence clearly asks for them.

    They do a prediction no harm, but would take some of the noise for a factor's.
    """
    gp = gp.optimised(_TOLERANCE)
    for kind in ("_curves", "_slopes"):
        is_off = np.array(
            [not part.is_shared and part.name.endswith(kind) for part in gp.prior.covariance.weighted_parts]
        )
        if is_off.any() and (own := gp.parameters["part_weight"]).prior.distribution == "Normal":
            given = own.prior.parameters
            prior = Prior("Normal", **given | {"mu": np.where(is_off, _SWITCHED_OFF, given.get("mu", 0.0))})
            point = gp.point | {"part_weight": np.where(is_off, _SWITCHED_OFF, gp.point["part_weight"])}
            parameters = gp.parameters | {"part_weight": replace(own, prior=prior)}
            simpler = replace(gp, parameters=parameters, point=point).optimised(_TOLERANCE)
            gp = simpler if simpler.log_evidence > gp.log_evidence - CLEAR_GAIN else gp
    return gp


def _by_delta_method(gp: GP, function: Callable[[Point], pd.Series], levels: Array) -> pd.DataFrame:
    """A function's best value and its quantiles. Draws would leave the ridge on which a factor's parts trade off."""
    graph, best = gp.graph, function(gp.point)
    free = graph.free()
    root = graph.covariance_root(free) @ np.eye(len(free))
    slopes = np.array([function(graph.point_at(free + _STEP * axis)) - best for axis in root.T]) / _STEP
    return pd.DataFrame(
        best.to_numpy()[:, None] + np.outer(np.linalg.norm(slopes, axis=0), ndtri([0.5, *levels])), best.index
    )


def _factor_of(part: Part, factors: Sequence[str]) -> str:
    """Its name, which is empty for a part that all groups share. An interaction of factors is part of the residual."""
    if part.factor == CELL:
        return RESIDUAL
    groups = (leaf for leaf in part.leaves if leaf.is_group)
    names = [factors[leaf.factor] if isinstance(leaf, GivenGroups) else vars(leaf.kernel)["column"] for leaf in groups]
    name = " * ".join(map(str, names))
    return f"{name} (factor)" if name in (INPUTS, RESIDUAL) else name


def _of_factors(gp: GP, point: Point, factors: Sequence[str]) -> dict[str, float]:
    process, rows = gp.prior.at(point), gp.rows.at_most(_MOST_ROWS).inputs
    variances: dict[str, float] = {}
    for part in sorted(process.covariance.parts, key=lambda part: part.factor or 0):
        if name := _factor_of(part, factors):
            own = part.diagonal(part.states(rows)).mean() * process.amplitude[0] ** 2
            variances[name] = variances.get(name, 0.0) + float(own)
    return variances


def typical_slope(gp: GP, point: Point) -> float:
    """Of y in the latent function, at a typical row."""
    return float(np.mean(gp.shown(point)["amplitude"] / point["amplitude"]))


def _of_noise(gp: GP, point: Point) -> float:
    """On the latent scale, for a row of average weight."""
    if isinstance(gp.likelihood, Measurement):
        own = {name: point[name] for name in gp.likelihood_names}
        variance = gp.likelihood.noise.conditional_moments(np.zeros(1), **own)[1].item()
        variance += np.mean(gp.likelihood.rounding(gp.prior.centre, **own))
    else:
        variance = np.mean(gp.shown(point)["noise"] / typical_slope(gp, point)) ** 2
    return float(variance * (1.0 if gp.precisions is None else np.mean(1.0 / gp.precisions)))


def _of_inputs(gp: GP) -> Array:
    """Posterior draws of the deviation, over the rows, of what all groups share."""
    process, _, solution, *_ = gp.state
    some, rng = gp.rows.at_most(_MOST_ROWS).inputs, np.random.default_rng(0)
    parts = tuple(part for part in process.covariance.parts if not any(leaf.is_group for leaf in part.leaves))
    if not parts:
        return np.zeros(1)
    shared, signal = Covariance(parts), process.amplitude[0] ** 2
    cross = signal * shared.matrix(shared.states(gp.rows.inputs), states := shared.states(some))
    mean = (cross.T @ solution.beta + process.mean(some.Z))[:, 0]
    covariance = signal * shared.matrix(states, states) - gram(solution.factors[0].whiten(cross))
    return rng.multivariate_normal(mean, covariance, 1_000, check_valid="ignore", method="eigh").std(axis=1)
