"""Grouping factors in a table that is too large to be one block.

Blocks hold the groups of the first factor whole, with any that are nested in them. Every other factor enters the basis,
as an indicator for each of its groups.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..budget import Budget
from ..gp.basis import Indicators
from ..kernels.covariance import Covariance, Part
from ..table.rows import EncodedRows
from ..training import Training
from .bayesian import BayesianMember


def crossed_factors(rows: EncodedRows) -> list[int]:
    """Those with a group that lies in more than one of the first factor's."""
    if rows.other_groups is None:
        return []
    first = pd.Series(rows.groups)
    return [k for k, labels in enumerate(rows.other_groups.T, 1) if first.groupby(labels).nunique().max() > 1]


def n_crossed_groups(rows: EncodedRows) -> int:
    return sum(len(np.unique(np.asarray(rows.inputs.labels(k)))) for k in crossed_factors(rows))


def _effects(covariance: Covariance) -> dict[int, Part]:
    """The level of each factor that has one."""
    return {part.factor: part for part in covariance.effects if part.factor is not None and len(part.leaves) == 1}


def crossed_indicators(covariance: Covariance, rows: EncodedRows) -> tuple[Indicators, ...]:
    """For the levels of the groups that blocks would cut."""
    effects = _effects(covariance)
    return tuple(
        Indicators(effects[k], np.unique(np.asarray(rows.inputs.labels(k))))
        for k in crossed_factors(rows)
        if k in effects
    )


def all_indicators(guide: BayesianMember, training: Training) -> tuple[Indicators, ...]:
    """For the largest groups of every factor. Each stands for all that two rows of a group have in common."""
    covariance = guide.posterior.process.covariance
    if not (effects := _effects(covariance)):
        return ()
    sizes = training.reduce(partial(_group_sizes, list(effects)), partial(pd.Series.add, fill_value=0))
    largest = sizes.sort_index().nlargest(Budget.indicators).sort_index()
    states = covariance.states(guide.rows.inputs)

    def shared_by_mates(k: int) -> float:
        are_mates = effects[k].matrix(states[effects[k]], states[effects[k]]) > 0.0
        np.fill_diagonal(are_mates, False)
        if not are_mates.any():
            return effects[k].share
        return max(float(covariance.by_factor[k].matrix(states, states)[are_mates].mean()), effects[k].share)

    return tuple(
        Indicators(replace(effects[k], share=shared_by_mates(k)), largest[k].index.to_numpy())
        for k in sorted(largest.index.unique(0), key=abs)
    )


def _group_sizes(factors: list[int], rows: EncodedRows) -> pd.Series:
    return pd.concat({k: pd.Series(rows.inputs.labels(k)).value_counts() for k in factors})


def unheld_variance(guide: BayesianMember, training: Training, held: tuple[Indicators, ...] = ()) -> float:
    """What the groups add to a row's noise, as far as these indicators do not hold it.

    A level that is not held makes each of its rows count for less (Kish's design effect).
    """
    if training.sample.groups is None:
        return 0.0
    process, total = guide.posterior.process, 0.0
    states, by_factor = process.covariance.states(guide.rows.inputs), {each.part.factor: each for each in held}
    for k, covariance in process.covariance.by_factor.items():
        labels, counts = np.unique(np.asarray(training.sample.inputs.labels(k)), return_counts=True)
        own = level = covariance.diagonal(states).mean()
        if k in by_factor:
            level, counts = min(by_factor[k].part.share, own), counts[~np.isin(labels, by_factor[k].labels)]
        n_mates = counts @ (counts - 1.0) * training.count / len(training.sample) ** 2
        total += own - level + level * (counts.sum() / len(training.sample) + n_mates)
    return float(total * process.amplitude[0] ** 2)
