"""Draws for ArviZ: of a model's parameters, and of each training row's score and outcome given the other rows.

A fit that was not sampled gets one chain, so that no R-hat can vouch for what is an approximation.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import log_softmax

from ..distributions.bins import Bins
from ..distributions.forecast import AnyForecast
from ..distributions.mixture import Mixture
from ..distributions.survivors import Survivors
from ..fitted import Fitted
from ..gp.gp import Coords
from ..graphs.chains import Chains
from ..graphs.graph import Graph
from ..graphs.laplace import laplace, matched, pareto_k
from ..linalg.arrays import Array
from ..members.base import LatentMember, Member
from ..members.bayesian import SETTLED, BayesianMember
from ..members.ridge import Ridge
from ..members.trees import Votes
from ..priors import FLAT, Point
from ..stack.stack import Stack
from ..stack.weights import PRIOR_ROWS
from ..table.rows import EncodedRows
from ..table.targets import draw_codes
from .leave_one_out import LeaveOneOut, leave_one_out_at, log_terms, of_labels

N_DRAWS = 500
MOST_ROWS_TO_CHECK = 400
"""The check of a Laplace approximation costs a factorisation for each of its draws."""
_N_CHECKED, _N_PROBES = 100, 10
_FEW_HYPERPARAMETERS = 3
"""As in the papers' models without relevance, whose posterior a Gaussian can match."""


@dataclass(frozen=True, eq=False)
class Draws:
    """Of one model, which may have several outputs."""

    model: LatentMember | None
    """With the draws of its hyperparameters as chains. Of a stack, the leading member."""
    terms: Array
    """(S, n, M): the log probability of each outcome."""
    replicas: Array
    """(S, n, M): outcomes drawn from the same distributions. A class is its code."""
    probabilities: Array | None = None
    """(n, classes)."""
    weights: dict[str, Array] = field(default_factory=dict)
    """(S,) for each member of a stack."""
    note: str = ""
    pareto_k: float | None = None
    """Of the Laplace approximation, if that was checked."""


def draws_of(fitted: Fitted, member: Member, rows: EncodedRows, rng: np.random.Generator) -> Draws:
    """For one of the fit's members that was not sampled, on these training rows."""
    if isinstance(member, Stack):
        return _of_stack(fitted, member, rows, rng)
    if isinstance(member, BayesianMember):
        return _of_bayesian(fitted, member, rows, rng)
    if isinstance(member, Ridge):
        return _of_ridge(fitted, member, rows, rng)
    return _of_trees(member, rows, rng)


def sampled_draws(held_out: LeaveOneOut, rng: np.random.Generator) -> Draws:
    fitted, forecast = held_out.fitted, held_out.forecast
    return Draws(
        fitted.readout.lead, held_out.terms, *_replicas(fitted, forecast, held_out.rows, forecast.shape[0], rng)
    )


def _replicas(
    fitted: Fitted, forecast: AnyForecast, rows: EncodedRows, n_draws: int, rng: np.random.Generator
) -> tuple[Array, Array | None]:
    """`Draws.replicas` and `Draws.probabilities`, from the forecast's components in turn."""
    if fitted.link is not None:
        return _labels(fitted.log_probabilities(forecast), n_draws, rng)
    return _numbers(forecast if rows.entry is None else Survivors.of(forecast, rows.entry), n_draws, rng), None


def _labels(log_probabilities: Array, n_draws: int, rng: np.random.Generator) -> tuple[np.ndarray, Array]:
    chances = np.broadcast_to(np.exp(log_probabilities), (n_draws, *log_probabilities.shape[1:]))
    return draw_codes(chances, rng)[..., None], chances.mean(axis=0)


def _numbers(forecast: Any, n_draws: int, rng: np.random.Generator) -> Array:
    drawn = [
        each.draws(np.arange(n_draws) % each.shape[0], rng.normal(size=(n_draws, each.shape[1], each.n_latents)), rng)
        for each in getattr(forecast, "forecasts", [forecast])
    ]
    return np.concatenate(drawn, axis=-1)


def _held_out(member: Member, rows: EncodedRows) -> Any:
    """ArviZ leaves out one row at a time, as it does for any other model, even where rows have groups."""
    return member.held_out(rows) if rows.groups is None else member.leave_one_out(rows)


# A Bayesian model at its MAP


class _Laplace(NamedTuple):
    graph: Graph
    root: Array
    standard: Array
    """The draws, before `root` gives them their covariance."""
    points: list[Point]
    member: BayesianMember
    """With the draws as its chains."""
    pareto_k: float | None

    @classmethod
    def of(cls, member: BayesianMember, coords: Coords, rng: np.random.Generator) -> "_Laplace":
        graph = member.graph(coords, tolerance=SETTLED)
        is_checked = len(member.rows) <= MOST_ROWS_TO_CHECK and FLAT not in member.priors.values()
        guess = laplace(graph)
        if is_checked and len(guess.mode) <= _FEW_HYPERPARAMETERS:
            guess = matched(graph, guess, rng)
        standard = rng.normal(size=(N_DRAWS, len(guess.mode)))
        points = [graph.point_at(free) for free in guess.mode + standard @ guess.root.T]
        chains = Chains({name: np.array([[each[name] for each in points]]) for name in graph.point}, {}, 0)
        k = pareto_k(graph, guess, standard[:_N_CHECKED]) if is_checked else None
        return cls(graph, guess.root, standard, points, replace(member, chains=chains), k)

    @property
    def note(self) -> str:
        check = "unchecked" if self.pareto_k is None else f"whose Pareto k is {self.pareto_k:.2f}"
        return f"The hyperparameters' draws are from a Laplace approximation, {check}."


def _of_bayesian(fitted: Fitted, member: BayesianMember, rows: EncodedRows, rng: np.random.Generator) -> Draws:
    found = _Laplace.of(member, fitted.coding.coords, rng)
    if found.pareto_k is not None and len(found.root) <= _FEW_HYPERPARAMETERS:
        # The draws take the place of the widening.
        forecast = leave_one_out_at(replace(member, widening=np.ones(1)), found.points, rows)
        terms, note = log_terms(fitted, forecast, rows), found.note
    else:
        forecast, terms = _held_out(member, rows), _first_order_terms(fitted, member, found, rows, rng)
        note = f"{found.note} The leave-one-out terms follow them to first order."
    return Draws(found.member, terms, *_replicas(fitted, forecast, rows, N_DRAWS, rng), {}, note, found.pareto_k)


def _first_order_terms(
    fitted: Fitted, member: BayesianMember, found: _Laplace, rows: EncodedRows, rng: np.random.Generator
) -> Array:
    """They charge each row for its pull on the hyperparameters.

    With many of them exact terms would be worse, since a Gaussian's draws fall off the evidence's curved ridges.
    """
    best = found.graph.free()
    directions = linalg.qr(rng.normal(size=(len(best), len(best))))[0][:_N_PROBES]
    moves = directions @ found.root.T
    probes = [found.graph.point_at(free) for free in np.vstack([best, best + moves, best - moves])]
    probed = log_terms(fitted, leave_one_out_at(member, probes, rows), rows)
    # The few directions stand for all, so that each row's term varies as much as it should.
    slopes = 0.5 * np.sqrt(len(best) / len(moves)) * np.subtract(*np.split(probed[1:], 2))
    # On average a term's curvature is minus its squared slope, which lowers its mean.
    return probed[0] + np.tensordot(found.standard @ directions.T, slopes, axes=1) - 0.5 * (slopes**2).sum(axis=0)


# A stack


def _of_stack(fitted: Fitted, stack: Stack, rows: EncodedRows, rng: np.random.Generator) -> Draws:
    """Each member holds a row out by itself. The draws of the weights let ArviZ hold it out of those too."""
    if len(stack.weights) == 1:
        return _of_bayesian(fitted, stack.lead, rows, rng)
    lead = _Laplace.of(stack.lead, fitted.coding.coords, rng)
    weights = rng.dirichlet(len(rows) * stack.weights + PRIOR_ROWS, N_DRAWS)
    forecasts = [_held_out(each, rows) for each in stack.members.values()]
    mixed = stack.mixed(forecasts, rows)
    if isinstance(mixed, Mixture):
        terms = log_terms(fitted, replace(mixed, row_weights=mixed.reweighted(weights)), rows)
    else:
        each = np.array([forecast.class_log_probabilities() for forecast in forecasts])
        pooled = np.concatenate([replace(stack, weights=own).pooled(each) for own in weights])
        mixed = replace(mixed, values=mixed.values | {"tilt": pooled - each[0]})
        terms = log_terms(fitted, mixed, rows)
    note = f"The terms and the predictive draws are the whole stack's. {lead.note} They are its leading member's."
    by_name = stack.by_name(weights.T)
    return Draws(lead.member, terms, *_replicas(fitted, mixed, rows, N_DRAWS, rng), by_name, note, lead.pareto_k)


def _of_trees(trees: Member, rows: EncodedRows, rng: np.random.Generator) -> Draws:
    forecast = trees.held_out(rows)
    note = "Trees have no posterior, so each term is that of the trees that lacked the row."
    if isinstance(forecast, Votes):
        chances = forecast.class_log_probabilities()
        return Draws(None, of_labels(chances, rows).repeat(N_DRAWS, axis=0), *_labels(chances, N_DRAWS, rng), note=note)
    bins = Bins.of_rows(rows)
    # A tie has a probability, and among unrounded values that must become a density.
    terms = bins.log_scores(forecast if bins.step.all() else forecast.spread(bins.piles), rows)
    return Draws(None, terms.repeat(N_DRAWS, axis=0), _numbers(forecast, N_DRAWS, rng), note=note)


# An ELM


def _of_ridge(fitted: Fitted, ridge: Ridge, rows: EncodedRows, rng: np.random.Generator) -> Draws:
    """A ridge is a normal prior on the weights. The noise's posterior is that given the leave-one-out errors."""
    held_out = ridge.leave_one_out(replace(rows, groups=None, other_groups=None))
    stretches = np.sqrt(len(rows) / rng.chisquare(len(rows), (N_DRAWS, 1, len(ridge.noise))))
    noise = (ridge.noise * stretches).reshape(1, N_DRAWS, *ridge.point["noise"].shape)
    model, note = replace(ridge, chains=Chains({"noise": noise}, {}, 0)), "The draws take the ridge for a normal prior."
    if fitted.link is None:
        forecast = held_out.components(np.zeros(N_DRAWS, dtype=np.intp))
        forecast = replace(forecast, values={"noise": forecast.values["noise"] * stretches})
        return Draws(model, log_terms(fitted, forecast, rows), _numbers(forecast, N_DRAWS, rng), note=note)
    # The probabilities come from the link, whose sharpness was learned from every row.
    chances = fitted.log_probabilities(held_out)
    spread = (np.exp(chances) * chances**2).sum(axis=2) - (np.exp(chances) * chances).sum(axis=2) ** 2
    sharpness = np.exp(rng.normal(size=(N_DRAWS, 1, 1)) / np.sqrt(spread.sum() + 1.0))
    chances = log_softmax(sharpness * chances, axis=2)
    model = replace(ridge, chains=Chains({"noise": noise, "sharpness": sharpness.reshape(1, -1)}, {}, 0))
    return Draws(model, of_labels(chances, rows), *_labels(chances, N_DRAWS, rng), note=note)
