"""The search for one model's hyperparameters: its starts, its first part's kernel, and whether its noise varies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..gp.partition import Partition
from ..graphs.density import Density
from ..kernels.base import Kernel
from ..likelihoods.observations import Cavities
from ..linalg.arrays import Array, Indices
from ..linalg.roots import principal_rows
from ..priors import Point
from ..stages import advance
from ..table.rows import EncodedRows
from .trial import Trial

CLEAR_GAIN = 3.0
"""In nats: what a departure from a simpler model must earn. Chance gives that about once in seventy tables."""
_SERIAL_SIGNIFICANCE = 4.0
_CLUSTER_ROWS, _LONGEST_STEP, _MOST_DIRECTIONS = 50, 0.7, 400
_FORGETTING = 0.7
"""Of the information of earlier batches, in the first half of the steps, while the start still matters."""


def from_best_start(trial: Trial, tolerance: float) -> Trial:
    """The optimum nearest to the trial's point or, if it is higher, that nearest to the best of the kernels' starts."""
    trial = trial.optimised(tolerance)
    others = (replace(trial, point=trial.model.start | point) for point in _other_starts(trial))
    if (best := max(others, key=lambda each: each.log_posterior, default=None)) is None:
        return trial
    return max(trial, best.optimised(tolerance), key=lambda each: each.log_posterior)


def from_guide(trial: Trial, guide: Trial, tolerance: float) -> Trial:
    """The optimum nearest to another model's, unless even the trial's own start is more probable than that.

    Heavy tails may take tied targets for the truth, and so leave a noise that no other likelihood could live with.
    """
    guided = trial.starting_from(guide).optimised(tolerance)
    return trial.optimised(tolerance) if trial.log_posterior > guided.log_posterior else guided


def _other_starts(trial: Trial) -> Iterator[Point]:
    prior, start, (process, _, solution, *_) = trial.model.prior, trial.model.start, trial.state
    errors = trial.evidence.observations.tilted(trial.point, solution.cavities).slope[:, 0]
    errors = (errors - errors.mean()) / (errors.std() or 1.0)
    for index, (part, term) in enumerate(zip(prior.parts, process.covariance.terms, strict=False)):
        names = prior.names_in(index)
        ahead = {"part_weight": 1.5 * (np.arange(len(prior.parts)) == index)} if len(prior.parts) > 1 else {}
        for own in part.kernel.starts(term.hidden.states(trial.rows.Z), errors) if part.kernel.parameters() else ():
            yield ahead | {names[name]: np.asarray(value, dtype=float) for name, value in own.items()}
        if index == 0 and (is_suspect := _serial_input(trial.rows.Z, errors, part.hidden.owners)) is not None:
            for factor in part.kernel.length_scale_starts:
                relevance = {"relevance": np.where(is_suspect, 1.0, factor)} if "relevance" in start else {}
                yield ahead | relevance | {"length_scale": np.asarray(start["length_scale"] * factor)}


def _serial_input(Z: Array, errors: Array, owners: np.ndarray) -> np.ndarray | None:
    """The input along which neighbouring rows have clearly similar errors, as a mask: a sign of fast variation."""
    order = np.argsort(Z, axis=0, kind="stable")
    are_apart = np.diff(np.take_along_axis(Z, order, axis=0), axis=0) > 0.0
    alike = (errors[order[1:]] * errors[order[:-1]] * are_apart).sum(axis=0) / np.sqrt(are_apart.sum(axis=0) + 1.0)
    return np.arange(owners.max() + 1) == owners[alike.argmax()] if alike.max() > _SERIAL_SIGNIFICANCE else None


def with_best_kernel(trial: Trial, kernels: Sequence[Kernel], tolerance: float) -> Trial:
    """For the first part. Another must clearly raise the evidence."""
    first, *others = trial.model.prior.parts
    best, bar = trial, trial.log_posterior + CLEAR_GAIN / 3.0 if kernels else 0.0
    for kernel in kernels:
        prior = replace(trial.model.prior, parts=(replace(first, kernel=kernel), *others))
        if (found := replace(trial, model=replace(trial.model, prior=prior)).optimised(tolerance)).log_posterior > bar:
            best, bar = found, found.log_posterior
    return best


def can_vary_noise(trial: Trial, varying_noise: bool | str) -> bool:
    is_possible = trial.model.likelihood.scale is not None and trial.rows.Y.shape[1] == 1
    if varying_noise is True and not is_possible:
        raise InputError(
            f"varying_noise=True needs a likelihood with a width of noise, which {trial.model.likelihood.name!r} lacks."
        )
    return is_possible and varying_noise is not False


def with_varying_noise(trial: Trial, varying_noise: bool | str, tolerance: float) -> Trial:
    """With heteroscedastic noise, if that is asked for or clearly predicts better."""
    if not can_vary_noise(trial, varying_noise) or trial.noise is not None:
        return trial
    found = trial.fit_noise()
    if varying_noise is not True and not found.gain > CLEAR_GAIN:
        return trial
    trial = replace(trial, noise=found.function, precisions=found.precisions).optimised(2.0 * tolerance)
    found = trial.fit_noise()
    return replace(trial, noise=found.function, precisions=found.precisions)


def _batches(clusters: Indices, size: int, count: int, rng: np.random.Generator) -> Iterator[Indices]:
    """No row comes again until all have come."""
    n_clusters = clusters.max() + 1
    n_batches = max(round(len(clusters) / size), 1)
    for step in range(count):
        if step % n_batches == 0:
            owners = rng.permutation(n_clusters) % n_batches
        yield np.flatnonzero(owners[clusters] == step % n_batches)


def learned_in_batches(trial: Trial, rows: EncodedRows, size: int, count: int) -> Trial:
    """The same trial, at the hyperparameters that `count` batches of about `size` of these rows give."""
    guide, graph = trial.readout(), trial.graph
    clusters = Partition.of(trial.state.process.covariance, rows.inputs, _CLUSTER_ROWS)[1]
    free, information, weight = graph.free(), trial.evidence.information(trial.point), len(trial.rows) / size
    variance = trial.state.solution.cavities.variance.mean(axis=0)
    for step, members in enumerate(_batches(clusters, size, count, np.random.default_rng(0))):
        batch, point = rows[members], graph.point_at(free)
        level = guide.posterior.mean(batch.inputs)
        start = Cavities(level, np.broadcast_to(variance, level.shape))
        own = replace(trial, rows=batch, point=point, precisions=guide.noise_precisions(batch.Z, level), start=start)
        found = (density := Density(own.graph))(free)
        if np.isfinite(found.log_evidence):
            kept = _FORGETTING if 2 * step < count else 1.0
            weight = kept * weight + 1.0
            information = principal_rows(
                np.vstack([np.sqrt(kept) * information, own.evidence.information(point)]), _MOST_DIRECTIONS
            )
            # The prior counts once, against all the batches that are remembered, or all that the table holds.
            share = 1.0 / min(weight, len(rows) / size)
            root = density.root_given(free, information / np.sqrt(share * weight))
            move = root @ (root.T @ (found.gradient - (1.0 - share) * density.log_prior(free)[1])) / (share * weight)
            free = free + move / max(np.abs(move).max() / _LONGEST_STEP, 1.0)
        advance(1)
    return replace(trial, point=graph.point_at(free), complaint=None)
