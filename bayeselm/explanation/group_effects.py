"""What a model has learned of each group: how far it lies from an average one."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from ..comparison.task import TableLike
from ..errors import InputError
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from ..fitted import Fitted
from ..likelihoods.predictive import central_levels
from ..linalg.arrays import Array, Indices, blocks, subset
from ..members.bayesian import BayesianMember
from ..table.groups import matched_factors
from ..table.rows import Inputs
from .variances import typical_slope, with_one_function

_ROWS_A_GROUP, _GROUPS_AT_ONCE = 10, 10


def group_effects(model: Estimator, X: TableLike, groups: ArrayLike, prob: float = 0.9) -> pd.DataFrame:
    """Tabulate each group's own effect, averaged over its rows, and shrunk as far as its rows are few.

    Parameters
    ----------
    model : estimator
        A Bayesian model that was fitted with `groups`.
    X : DataFrame or array
        Some rows of each group, usually the training rows.
    groups : array or DataFrame
        Their labels, as in `fit`.
    prob : float
        The probability of each interval.

    Returns
    -------
    DataFrame
        A row for each `factor` and `group`, from the lowest `effect` to the highest, with its `lower` and `upper` ends.
        The units are those of `variance_components`.

    Examples
    --------
    >>> import bayeselm as be, numpy as np, pandas as pd
    >>> site = pd.Series(np.repeat(["east", "north", "south"], 12), name="site")
    >>> y = site.map({"east": 0.0, "north": 2.0, "south": -2.0}) + np.sin(np.arange(36.0)) / 2
    >>> X = pd.DataFrame(index=site.index)
    >>> model = be.KernelMachineRegressor(likelihood="gaussian", random_state=0).fit(X, y, groups=site)
    >>> list(be.group_effects(model, X, site)["group"])
    ['south', 'east', 'north']
    """
    if not isinstance(model, Bayesian) or groups is None or len(model._fitted.readout.by_target) > 1:
        raise InputError(
            "group_effects needs a Bayesian model of one target that was fitted with groups, and those groups."
        )
    fitted, tables = model._fitted, []
    rows = fitted.inputs(model._encode(X), groups=groups)
    given = matched_factors(groups, pd.RangeIndex(len(rows)), fitted.factors)
    for name, labels in given.items():
        table = effects_of_factor(fitted, rows, fitted.factors.index(name), prob)
        tables.append(table.assign(group=pd.Series(labels).iloc[table.index].to_numpy()))
    return pd.concat(tables, ignore_index=True)[["factor", "group", "effect", "lower", "upper"]]


def effects_of_factor(fitted: Fitted, rows: Inputs, factor: int, prob: float, most: int | None = None) -> pd.DataFrame:
    """Of its `most` groups, chosen at random. The index has the position of one row of each."""
    member = with_one_function(fitted.readout)
    members = list(pd.Series(rows.labels(factor)).groupby(rows.labels(factor)).indices.values())[:most]
    members = [own[subset(own, _ROWS_A_GROUP)] for own in members]
    found = [_moments(member, rows, factor, members[some]) for some in blocks(len(members), _GROUPS_AT_ONCE)]
    mean, deviation = np.hstack(found) * typical_slope(member.gp, member.point)
    lower, upper = mean + np.outer(ndtri(central_levels(prob)), deviation)
    columns = {"factor": fitted.factors[factor], "effect": mean, "lower": lower, "upper": upper}
    return pd.DataFrame(columns, index=[own[0] for own in members]).sort_values("effect")


def _moments(member: BayesianMember, rows: Inputs, factor: int, members: list[Indices]) -> Array:
    """The means and deviations of some groups' effects.

    Each row is predicted in its own group and in two new ones. The first two differ by its group's effect and by a
    new one's, and the last two show how much the latter adds.
    """
    places, owners = np.concatenate(members), np.repeat(np.arange(len(members)), [len(own) for own in members])
    labels = np.tile(
        -1 - np.arange(len(places))[:, None], (3, 1 + (0 if rows.other_groups is None else rows.other_groups.shape[1]))
    )
    labels[:, factor] = np.r_[np.asarray(rows.labels(factor))[places], -1 - owners, -1 - owners - len(members)]
    thrice = Inputs(
        np.tile(rows.Z[places], (3, 1)),
        groups=labels[:, 0],
        other_groups=labels[:, 1:] if labels.shape[1] > 1 else None,
    )
    averaging = (owners == np.arange(len(members))[:, None]) / np.bincount(owners)[:, None]
    from_new, between_new = (np.kron(signs, averaging) for signs in ([1.0, -1.0, 0.0], [0.0, 1.0, -1.0]))
    covariance = member.posterior.covariance(thrice, 0).matrix
    with_new, of_new = (((each @ covariance) * each).sum(axis=1) for each in (from_new, between_new))
    return np.array([from_new @ member.posterior.mean(thrice)[:, 0], np.sqrt(np.maximum(with_new - of_new / 2.0, 0.0))])
