"""Draws of a MAP fit's hyperparameters, and each row's leave-one-out forecast at them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from threadpoolctl import threadpool_limits

from ..distributions.forecast import Forecast, JointForecast
from ..fitted import Fitted
from ..graphs.chains import Chains
from ..graphs.laplace import corrected_draws, laplace, matched
from ..linalg.arrays import Array
from ..members.bayesian import BayesianMember
from ..priors import FLAT
from ..stages import steps
from ..table.rows import EncodedRows
from .leave_one_out import LeaveOneOut, by_target, leave_one_out_at, pareto_k_limit, spread_to

MOST_ROWS_TO_CORRECT = 400
"""A corrected draw costs five factorisations."""
_N_CHAINS, _N_PROBES = 2, 10


class MapDraws(NamedTuple):
    held_out: LeaveOneOut
    """Its fit has the draws as chains, with no sampler's statistics."""
    pareto_k: float | None
    """Of the Gaussian as a proposal, if the draws were corrected."""

    @property
    def note(self) -> str:
        said = "The draws are from a Laplace approximation"
        if self.pareto_k is None:
            said += ", unchecked, and the leave-one-out terms follow them to first order."
        else:
            said += (
                f", corrected by Pareto-smoothed importance sampling (k = {self.pareto_k:.2f}) and one Hamiltonian "
                "move each."
            )
            if not self.pareto_k <= pareto_k_limit(len(self.held_out.log_likelihood)):
                said += ' That k is high, so their tails may be too thin; inference="nuts" is the check.'
        return said


def map_draws(fitted: Fitted, rows: EncodedRows, progress: bool) -> MapDraws:
    """`rows` are the training rows, or their sample."""
    whole: Any = fitted.readout.given_training(rows)
    rng = np.random.default_rng(0)
    scored = rows[np.flatnonzero(~np.isnan(rows.Y).any(axis=1))]
    is_proper = all(prior != FLAT for each in whole.by_target for prior in each.priors.values())
    corrects = is_proper and len(rows) <= MOST_ROWS_TO_CORRECT
    shape = _N_CHAINS, int(np.clip((30_000 if corrects else 1_000_000) // len(rows), 100, 250))
    with steps(None, progress) as step, threadpool_limits(1 if corrects else None):
        step("Drawing the hyperparameters", 0)
        pairs = zip(whole.by_target, by_target(scored, len(whole.by_target)), strict=True)
        found = [_draw(fitted, each, own, shape, corrects, rng) for each, own in pairs]
    readouts, forecasts, terms, pareto_ks = zip(*found, strict=True)
    readout, forecast = readouts[0], forecasts[0]
    if len(readouts) > 1:
        readout, forecast = replace(whole, readouts=readouts), JointForecast(forecasts)
    held_out = replace(LeaveOneOut.on(replace(fitted, readout=readout), scored, forecast), terms=np.sum(terms, axis=0))
    return MapDraws(held_out, float(np.max(pareto_ks)) if corrects else None)


def _draw(
    fitted: Fitted,
    readout: BayesianMember,
    scored: EncodedRows,
    shape: tuple[int, int],
    corrects: bool,
    rng: np.random.Generator,
) -> tuple[BayesianMember, Forecast, Array, float]:
    """The readout with its draws, the forecast and the log likelihood of the `scored` rows at each, and Pareto's k."""
    graph = readout.graph(fitted.coding.coords, tolerance=0.02)
    guess, best = laplace(graph), graph.free()

    def at(free: Array) -> tuple[Forecast, Array]:
        forecast = spread_to(
            scored, readout, leave_one_out_at(readout, [graph.point_at(each) for each in (best, *free)])
        )
        return forecast, LeaveOneOut.on(fitted, scored, forecast).log_likelihood

    if corrects:
        free, pareto_k = corrected_draws(graph, matched(graph, guess, rng), shape, rng)
        forecast, terms = at(free := free.reshape(-1, len(best)))
    else:
        standard = rng.normal(size=(shape[0] * shape[1], len(best)))
        free, pareto_k = guess.mode + standard @ guess.root.T, np.nan
        directions = linalg.qr(rng.normal(size=(len(best), len(best))))[0][:_N_PROBES]
        moves = directions @ guess.root.T
        probed, found = at(np.vstack([best, best + moves, best - moves]))
        # The few directions stand for all, so that each row's term varies as much as it should.
        slopes = 0.5 * np.sqrt(len(best) / len(moves)) * np.subtract(*np.split(found[1:], 2))
        # On average a term's curvature is minus its squared slope, which lowers its mean.
        terms = found[0] + standard @ directions.T @ slopes - 0.5 * (slopes**2).sum(axis=0)
        forecast = probed.components(np.arange(len(free)) % len(found))
    points = [graph.point_at(each) for each in free]
    values = {name: np.reshape([each[name] for each in points], shape + points[0][name].shape) for name in points[0]}
    return replace(readout, chains=Chains(values, {}, 0)), forecast, terms, pareto_k
