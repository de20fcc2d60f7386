"""Forecasts for rows with a blank cell or a strange category, which allow for what that cell might have held.

A blank may hide a value, or may itself be one, such as "no garage". Where enough training rows had the same gap, their
errors show how much doubt it adds. Otherwise the row is predicted once for each plausible filling, and its latent value
becomes a normal with their mean and spread.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from ..distributions.bins import Bins
from ..distributions.forecast import Forecast
from ..linalg.arrays import Array, Indices, Mask, subset
from ..table.columns import Gap
from ..table.encoding import TableEncoder
from ..table.rows import EncodedRows, Inputs

ROWS_THAT_TEACH_A_GAP = 10
_MOST_ROWS_A_GAP = 200


def _less_sure(forecast: Forecast, added: Array) -> Forecast:
    """With more latent variance. Under a log link, the expected value stays as it was learned."""
    means = forecast.means - 0.5 * added * forecast.likelihood.has_log_link
    return replace(forecast, means=means, latent_variances=forecast.latent_variances + added)


def fit_gap_variances(
    held_out: Callable[[EncodedRows], Forecast] | None, rows: EncodedRows, encoder: TableEncoder
) -> Array | None:
    """What each gap adds to the latent variance, (inputs, kinds of gap, outputs); NaN where too few rows have it.

    A classifier gives no `held_out`, and adds nothing: its probabilities hold the doubt already.
    """
    if encoder.donors is None or encoder.donors.gap_counts[:, 1:].max() < ROWS_THAT_TEACH_A_GAP:
        return None
    if held_out is None:
        return np.where(encoder.donors.gap_counts >= ROWS_THAT_TEACH_A_GAP, 0.0, np.nan)[:, :, None]
    has_gap = encoder.gaps_behind(rows.Z)[:, :, None] == np.arange(len(Gap))
    is_taught = (has_gap.sum(axis=0) >= ROWS_THAT_TEACH_A_GAP) & (np.arange(len(Gap)) != Gap.NONE)
    found = np.full((*is_taught.shape, rows.Y.shape[1]), np.nan)
    if is_taught.any():
        design = has_gap[:, is_taught]
        places = (np.flatnonzero(column) for column in design.T)
        used = np.unique(np.concatenate([each[subset(rows.positions[each], _MOST_ROWS_A_GAP)] for each in places]))
        forecast = held_out(rows[used])
        # From its most likely value to its posterior mean, since a variance that few rows show is itself in doubt.
        counts = design[used].sum(axis=0)[:, None]
        found[is_taught] = _most_likely(forecast, rows[used], design[used].astype(float)) * counts / (counts - 2)
    return found


def _most_likely(held_out: Forecast, rows: EncodedRows, design: Array) -> Array:
    """The variances are fitted together, so that columns which are blank together do not count twice."""
    Y, bins = rows.Y, Bins.of_rows(rows)
    unit = (held_out.means.var(axis=1) + held_out.latent_variances.mean(axis=1))[0, : Y.shape[1]] / design.sum(
        axis=1
    ).mean() + 1e-300

    def scores(added: Array) -> Array:
        forecast = _less_sure(held_out, added)
        return np.maximum(forecast.log_densities(Y) if rows.are_exact else bins.log_scores(forecast, rows), -1e6)[0]

    def loss(logs: Array) -> tuple[float, Array]:
        added = design @ (variances := unit * np.exp(logs.reshape(-1, Y.shape[1])))
        here = scores(added)
        slopes = (scores(added * (1.0 + 1e-4)) - here) / (1e-4 * added)
        return -float(here.sum()), -(variances * (design.T @ slopes)).ravel()

    start = np.zeros(design.shape[1] * Y.shape[1])
    best = minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=[(-25.0, 25.0)] * len(start), options={"gtol": 0.01}
    )
    return unit * np.exp(best.x.reshape(-1, Y.shape[1]))


def _open_gaps(rows: Inputs, gap_variances: Array | None) -> tuple[np.ndarray, Array]:
    """The gaps that need fillings, and the latent variance that the others add, (m, M) or (m, 1)."""
    gaps, nothing = rows.gaps, np.zeros((len(rows), 1))
    if gaps is None or rows.encoder is None or rows.encoder.donors is None:
        return np.zeros((len(rows), 1), dtype=np.int8), nothing  # A model saved without donors allows for none.
    if gap_variances is None:
        return gaps, nothing
    is_taught, inputs = np.isfinite(gap_variances.sum(axis=2)), np.arange(gaps.shape[1])
    variances = np.where(is_taught[:, :, None], gap_variances, 0.0)
    return gaps * ~is_taught[inputs, gaps], variances[inputs, gaps].sum(axis=1)


def _was_seen(rows: Inputs, gaps: np.ndarray) -> Mask:
    """Whether training had one of a row's gaps, so that the model has learned what it does to the mean."""
    assert rows.encoder is not None and rows.encoder.donors is not None
    return rows.encoder.donors.times_seen(gaps).sum(axis=1) > 0


def rows_whose_mean_moves(rows: Inputs, gap_variances: Array | None, is_additive: bool) -> Mask:
    gaps, taught = _open_gaps(rows, gap_variances)
    is_open = np.count_nonzero(gaps, axis=1) > 0
    if not is_additive:
        return is_open | taught.any(axis=1)
    return is_open & ~_was_seen(rows, gaps) if is_open.any() else is_open


def unseen_gaps(rows: Inputs) -> np.ndarray | None:
    """Those that no training row had."""
    if rows.gaps is None or rows.encoder is None or rows.encoder.donors is None:
        return None
    return rows.gaps * (rows.encoder.donors.times_seen(rows.gaps) == 0)


def fillings(
    rows: Inputs, gaps: np.ndarray | None, directed: Sequence[int] = ()
) -> Iterator[tuple[Indices, Inputs, Indices]]:
    """Some rows with gaps; each of them completed in K ways, one after another; and how many cases those rest on.

    The encoded inputs with a known direction do not move the fillings, through which they could act the other way.
    """
    if gaps is None or not gaps.any():
        return
    assert rows.encoder is not None and rows.encoder.donors is not None
    is_directed = np.isin(np.arange(rows.Z.shape[1]), directed)
    for members, Z, n_independent in rows.encoder.donors.fillings(rows.encoder.used, rows.Z, gaps, is_directed):
        repeated = rows[np.repeat(members, Z.shape[1])]
        yield members, replace(repeated, Z=Z.reshape(-1, Z.shape[2]), gaps=None), n_independent


def widened(
    own: Forecast,
    plain: Callable[[Inputs], Forecast],
    rows: Inputs,
    gap_variances: Array | None,
    directed: Sequence[int],
) -> Forecast:
    gaps, taught = _open_gaps(rows, gap_variances)
    if not (gaps.any() or taught.any()):
        return own
    found = replace(own, means=own.means.copy(), latent_variances=own.latent_variances.copy())
    for members, filled, n_independent in fillings(rows, gaps, directed):
        moments = _matched(own.take(members), plain(filled), n_independent, _was_seen(rows, gaps[members]))
        found.means[:, members], found.latent_variances[:, members] = moments
    if taught.any():
        found = _less_sure(found, taught)
    return replace(found, own_variances=found.latent_variances - own.latent_variances)


def _matched(own: Forecast, filled: Forecast, n_independent: np.ndarray, keeps_mean: Mask) -> tuple[Array, Array]:
    """The latent means and variances of some rows. `filled` has K consecutive rows for each of them."""
    n_components, n_rows, n_outputs = own.means.shape

    def by_row(values: Array) -> Array:
        return np.broadcast_to(values, filled.means.shape).reshape(n_components, n_rows, -1, n_outputs)

    means, count = by_row(filled.means), n_independent[:, None]
    # A further case strays further from a few cases' mean than they do themselves.
    variance = by_row(filled.latent_variances).mean(axis=2) + means.var(axis=2) * (count + 1) / np.maximum(count - 1, 1)
    if own.likelihood.scale == "noise":
        # Noise that varies may already be wider where the cell is blank, and must not count twice.
        variance = variance + by_row(filled.values["noise"] ** 2).mean(axis=2) - own.values["noise"] ** 2
    if own.latent_variances.shape[2] < n_outputs:
        variance = variance.mean(axis=2, keepdims=True)
    variance = np.maximum(variance, own.latent_variances)
    learned = _less_sure(own, variance - own.latent_variances).means
    return np.where(keeps_mean[:, None], learned, means.mean(axis=2)), variance
