"""Choosing the likelihood, and whether the noise varies.

Candidates are compared by their evidence for y itself, so that transforms and counts are on one scale. The shape of
the covariance is learned once, under the most forgiving candidate, and shared by the others.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..likelihoods.base import Likelihood
from ..likelihoods.class_link import class_codes
from ..likelihoods.classes import ClassLikelihood
from ..likelihoods.continuous import Continuous, Gaussian, StudentT, freedom
from ..likelihoods.counts import NegativeBinomial, Poisson
from ..likelihoods.ties import floor_of
from ..likelihoods.varying_noise import fit_noise
from ..linalg.arrays import Array
from .trial import Trial

CLEAR_GAIN = 3.0
"""In nats: what each departure from the plain Gaussian must earn. Chance gives that about once in seventy tables."""
ROUGH_TOLERANCE = 0.3
_NEAR_ZERO = 0.003
_WITHIN_REACH = 0.1
"""In nats a row."""


def _departures(likelihood: Likelihood) -> float:
    """A fixed transform counts for a little less than a learned one, which can imitate it."""
    if isinstance(likelihood, Continuous):
        return likelihood.heavy_tails + {"box-cox": 1.0, "lognormal": 0.6, "logit-normal": 0.6}.get(
            likelihood.name, 0.0
        )
    return 0.6 * isinstance(likelihood, NegativeBinomial)


def _score(trial: Trial, is_bounded: bool) -> float:
    """Where no target is negative, a model that expects some is wrong in a way that every reader would notice."""
    score = trial.approximation.log_evidence - CLEAR_GAIN * _departures(trial.likelihood)
    if is_bounded and trial.likelihood.support[0] < 0.0:
        score -= 2.0 * CLEAR_GAIN * float((_chances_of_a_negative(trial) > 0.04).sum())
    return score


def _chances_of_a_negative(trial: Trial) -> Array:
    values = trial.evidence.observations.values(trial.point)
    return trial.likelihood.cdf(np.zeros(1), *trial.approximation.cavities, **values)


def _comparable(likelihood: Likelihood, y: Array) -> Likelihood:
    """A probability of zero cannot be set against a density there, so all candidates give zeros a probability."""
    if isinstance(likelihood, StudentT) and y.min() == 0.0:
        likelihood = copy(likelihood)
        likelihood.floor = 0.0
    return likelihood


def _simpler(likelihood: Likelihood) -> Likelihood | None:
    """Without its heavy tails or its dispersion."""
    if isinstance(likelihood, NegativeBinomial):
        simpler: Likelihood = Poisson()
    elif isinstance(likelihood, Continuous) and likelihood.heavy_tails:
        simpler = Gaussian() if isinstance(likelihood, StudentT) else copy(likelihood)
    else:
        return None
    vars(simpler).update(vars(likelihood) | ({"heavy_tails": False} if isinstance(likelihood, Continuous) else {}))
    return simpler


def _is_plausible(rival: Likelihood, leader: Trial) -> bool:
    """Whether a fixed power is near enough to the learned one to be worth a trial."""
    power = {"student-t": 1.0, "lognormal": 0.0}.get(rival.name)
    return power is None or abs(float(leader.point.get("power", power)) - power) < 0.25 + 8.0 / np.sqrt(
        len(leader.rows)
    )


def without_rounding(trial: Trial) -> Trial:
    """Targets may lie on a grid by design. A function can then pass through them more closely than rounding allows."""
    step = getattr(trial.likelihood, "step", 0.0)
    if not step or trial.point["noise"] > step / np.sqrt(12.0):
        return trial
    exact = trial.under(Gaussian().for_targets(trial.rows.Y)).optimised(0.02 * len(trial.rows))
    # Half a nat a row is the same as errors of 0.6 times the size.
    is_closer = exact.approximation.log_evidence > trial.approximation.log_evidence + 0.5 * len(trial.rows)
    return exact if is_closer else trial


def best_likelihood(leader: Trial, rivals: list[Likelihood], varying_noise: bool | str) -> Trial:
    """`leader` is at its optimum. The winner is near its own."""
    if isinstance(leader.likelihood, ClassLikelihood):
        others = [leader.under(rival).optimised(ROUGH_TOLERANCE) for rival in rivals]
        return max([leader, *others], key=_class_score) if others else leader
    y, shape = leader.rows.Y, leader.shape()
    is_bounded = bool(y.min() >= 0.0) and any(each.support[0] == 0.0 for each in (leader.likelihood, *rivals))
    rivals = [_comparable(rival, y) for rival in rivals if _is_plausible(rival, leader)]
    trials = [leader, *(leader.under(rival).rescaled(shape, ROUGH_TOLERANCE) for rival in rivals)]
    # Counts have no tails to lose and no noise to vary, so they meet the best of the others once that is complete.
    groups = [[each for each in trials if each.likelihood.is_discrete == kind] for kind in (False, True)]
    finalists = []
    for group in filter(None, groups if varying_noise is not True else groups[:1]):
        best = max(group, key=lambda trial: _score(trial, is_bounded))
        best = with_varying_noise(best, varying_noise, shape) if best.likelihood.scale else best
        if (simpler := _simpler(best.likelihood)) is not None:
            plain = best.under(simpler)
            if "noise" in plain.point:
                # Normal noise must be wider than a Student-t's scale to take in the same errors.
                wider = plain.point["noise"] * (1.0 + 2.0 / freedom(best.point))
                plain = replace(plain, point=plain.point | {"noise": np.asarray(wider)})
            plain = plain.rescaled(shape, ROUGH_TOLERANCE)
            behind = _score(best, is_bounded) - _score(plain, is_bounded)
            if "noise" in plain.point and 0.0 < behind < _WITHIN_REACH * len(y):
                # The shape was learned under the other likelihood, which is a head start. A Poisson gets no such
                # search, in which a very rough part would only stand in for the dispersion.
                plain = plain.optimised(ROUGH_TOLERANCE)
            best = max(plain, best, key=lambda trial: _score(trial, is_bounded))
        finalists.append(best)
    best = max(finalists, key=lambda trial: _score(trial, is_bounded) - CLEAR_GAIN * (trial.noise is not None))
    if isinstance(best.likelihood, Gaussian | StudentT):
        found = copy(best.likelihood)
        found.floor = floor_of(y) if found.floor == 0.0 else found.floor
        # Normal noise absorbs rounding by itself.
        found.step *= found.heavy_tails or not found.is_plain
        best = replace(best, likelihood=found)
    return stopping_at_zero(best) if is_bounded else best


def stopping_at_zero(trial: Trial) -> Trial:
    """For targets that are never negative. New rows reach further than these, and their intervals must stop too."""
    if trial.likelihood.support[0] >= 0.0 or not _chances_of_a_negative(trial).max() > _NEAR_ZERO:
        return trial
    bounded = copy(trial.likelihood)
    vars(bounded).update(floor=0.0)
    return replace(trial, likelihood=bounded)


def _class_score(trial: Trial) -> float:
    """The leave-one-out log probability of the labels, since one-against-the-rest has no evidence for them."""
    likelihood, rows = trial.likelihood, trial.rows
    assert isinstance(likelihood, ClassLikelihood)
    own = {name: trial.point[name] for name in trial.own}
    log_probabilities = likelihood.log_probabilities(*trial.approximation.cavities, **own)
    return float(log_probabilities[np.arange(len(rows)), class_codes(rows.Y)].sum())


def with_varying_noise(trial: Trial, varying_noise: bool | str, shape: Array | None = None) -> Trial:
    """With a noise function, if that is asked for or clearly predicts better. A `shape` also refits the scales."""
    if varying_noise is True and (trial.likelihood.scale is None or trial.rows.Y.shape[1] > 1):
        raise InputError(
            f"varying_noise=True needs a likelihood with a width of noise, which {trial.likelihood.name!r} lacks."
        )
    if varying_noise is False or trial.likelihood.scale is None or trial.rows.Y.shape[1] > 1:
        return trial
    found = fit_noise(trial.rows.Z, trial.unweighted, trial.point, trial.approximation.cavities)
    if varying_noise is not True and not found.gain > CLEAR_GAIN:
        return trial
    varied = replace(trial, noise=found.function, precisions=found.precisions)
    return varied if shape is None else varied.rescaled(shape, ROUGH_TOLERANCE)
