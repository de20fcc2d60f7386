"""The posterior of the latent function at fixed hyperparameters, for a table of any size.

f = Φw + r. The basis Φ carries what all rows share, and r is what it leaves of the covariance. r is kept in full
within blocks of neighbouring rows, and is independent between them (the PIC of Snelson and Ghahramani). With one block
this is the exact Gaussian process. With no blocks it is BELM, or an approximation by inducing points.

In a block, D = cov(r) + noise. The weights have precision A = I + Σ ΦᵀD⁻¹Φ, and β = D⁻¹(y − Φw).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..kernels.covariance import Covariance, States
from ..likelihoods.observations import Cavities, Sites
from ..linalg.arrays import (
    Array,
    Cached,
    Indices,
    blocks,
    cholesky,
    gram,
    inverted,
    lower_times,
    matmul,
    require_indices,
    row_norms,
)
from ..stages import advance
from ..table.rows import EncodedRows, Inputs
from .basis import Basis, Sums
from .partition import Partition
from .process import JITTER, ROUNDING, Process, latents_by_factor

_CHUNK_ROWS, _PANEL_ROWS = 1_024, 192


class LatentCovariance(NamedTuple):
    matrix: Array
    shared_root: Array
    """R, with the same columns for any rows, such that the matrix less RRᵀ has mostly short-range correlations."""


class _Block(NamedTuple):
    """A block's prior, which does not depend on the sites."""

    members: Indices
    states: States
    features: Array

    def residual(self, covariance: Covariance) -> Array:
        """What the basis leaves of the covariance. Only the upper triangle is filled, which halves the work."""
        found, shared = np.zeros((len(self.members), len(self.members))), self.features[:, :-1].copy()
        for panel in blocks(len(found), _PANEL_ROWS):
            later = slice(panel.start, None)
            found[panel, later] = covariance.matrix(self.states.take(panel), self.states.take(later))
            if shared.size:
                found[panel, later] -= matmul(shared[panel], shared[later].T)
        return found


class _Factor(NamedTuple):
    inverse: Array
    """Of the Cholesky factor of D."""
    features: Array
    """Whitened by it, and at the weights' prior deviations."""
    targets: Array


class _Solved(NamedTuple):
    """For the latent functions of one factorisation."""

    latents: slice
    deviations: Array
    """Of the weights' prior."""
    blocks: list[_Factor]
    root: Array
    """The inverse of the Cholesky factor of A."""
    weights: Array
    """In units of their deviations."""
    betas: list[Array]


@dataclass(frozen=True, eq=False)
class Posterior(Cached):
    process: Process
    basis: Basis
    positions: Indices
    """In order, of the rows that it knows one by one: those in blocks or, if it has none, some of those in the sums."""
    sites: Sites
    sums: Sums | None = None
    """Of every row that is not in a block."""
    partition: Partition | None = None
    rows: Inputs | None = None
    blocks: Indices | None = None

    @classmethod
    def exact(cls, process: Process, rows: EncodedRows, sites: Sites) -> "Posterior":
        """Through the weights if the covariance is linear, and otherwise as one block."""
        sites = sites.counted(rows.counts)
        if process.covariance.is_linear:
            basis = Basis(process.covariance)
            return cls(process, basis, rows.positions, sites, Sums.of(process, basis, rows.inputs, sites))
        one = np.zeros(len(rows), dtype=np.intp)
        return cls(process, Basis(), rows.positions, sites, None, Partition.whole(), rows.inputs, one)

    def with_sites(self, sites: Sites) -> "Posterior":
        """For the rows in blocks."""
        return replace(self, sites=sites).primed(_blocks=self._blocks)

    @cached_property
    def _blocks(self) -> list[_Block]:
        if self.rows is None or self.blocks is None:
            return []
        found = []
        for block in range(self.blocks.max() + 1):
            states = self.process.covariance.states(self.rows[members := np.flatnonzero(self.blocks == block)])
            found.append(_Block(members, states, self.basis.features(states)))
        return found

    @cached_property
    def _earlier(self) -> dict[tuple[int, int], Array]:
        """By factorisation and block, the inverse factor of the rows that the block had before it was extended."""
        return {}

    def _factor(self, b: int, residual: Array, g: int, latents: slice, deviations: Array) -> _Factor:
        assert self.rows is not None
        block, earlier = self._blocks[b], self._earlier.pop((g, b), np.empty((0, 0)))
        amplitude, sites = self.process.scales(g)[0], self.sites.take(block.members)
        noise = sites.variances[:, g % sites.variances.shape[1]]
        jitter = max(JITTER, ROUNDING * residual.diagonal().max())
        while True:
            try:
                inverse = _bordered(earlier, residual * amplitude**2, noise + jitter * amplitude**2)
                break
            except np.linalg.LinAlgError:
                # Hyperparameters that were learned on other rows may leave too little noise for these.
                if (jitter := 100.0 * jitter) > 1.0:
                    raise
        centred = (sites.targets - self.process.mean(self.rows.Z[block.members]))[:, latents]
        return _Factor(inverse, lower_times(inverse, block.features * deviations), lower_times(inverse, centred))

    @cached_property
    def _solved(self) -> list[_Solved]:
        latents = latents_by_factor(self.process, self.sites.variances)
        size = self._blocks[0].features.shape[1] if self.sums is None else len(self.sums.cross)
        deviations = [np.repeat(self.process.scales(g), [size - 1, 1]) for g in range(len(latents))]
        factors: list[list[_Factor]] = [[] for _ in latents]
        for b, block in enumerate(self._blocks):
            residual = block.residual(self.process.covariance)
            for g, own in enumerate(factors):
                own.append(self._factor(b, residual, g, latents[g], deviations[g]))
            advance(len(block.members))
        return [self._with_weights(g, *each) for g, each in enumerate(zip(latents, deviations, factors, strict=True))]

    def _with_weights(self, g: int, latents: slice, deviations: Array, factors: list[_Factor]) -> _Solved:
        scatter = np.zeros((len(deviations), len(deviations)))
        cross = np.zeros((len(deviations), self.sites.targets[:, latents].shape[1]))
        for each in factors:
            scatter += gram(each.features)
            cross += matmul(each.features.T, each.targets)
        if self.sums is not None:
            scatter += self.sums.scatter[g] * np.outer(deviations, deviations)
            cross += self.sums.cross[:, latents] * deviations[:, None]
        # The second term covers the rounding of the sums, which matters only where there is almost no noise.
        root = inverted(cholesky(scatter, 1.0 + 1e-15 * scatter[:-1, :-1].trace()))[0]
        weights = lower_times(root, lower_times(root, cross), transposed=True)
        betas = [
            lower_times(each.inverse, each.targets - matmul(each.features, weights), transposed=True)
            for each in factors
        ]
        return _Solved(latents, deviations, factors, root, weights, betas)

    @cached_property
    def _mean_terms(self) -> list[tuple[Array, Array | None]]:
        """For each block, or for none: the weights of the features, and those of the covariances with its rows."""
        weights = np.hstack([each.deviations[:, None] * each.weights for each in self._solved])
        found: list[tuple[Array, Array | None]] = []
        for b, block in enumerate(self._blocks):
            beta = np.hstack([each.betas[b] for each in self._solved]) * self.process.amplitude**2
            found.append((np.vstack([weights[:-1] - matmul(block.features[:, :-1].T, beta), weights[-1]]), beta))
        return found or [(weights, None)]

    def without_factors(self) -> "Posterior":
        """A copy for means, which holds neither a square matrix nor its rows' states."""
        return replace(self).primed(_mean_terms=self._mean_terms)

    def _states_of(self, b: int) -> States:
        if "_blocks" in vars(self):
            return self._blocks[b].states
        assert self.rows is not None
        return self.process.covariance.states(self.rows[np.flatnonzero(self.blocks == b)])

    def _blocks_of(self, rows: Inputs) -> Indices:
        """A row goes to the block that it lies in, unless its group is known and has no row there."""
        if self.partition is None or self.rows is None or self.blocks is None or not len(self.partition.cuts):
            return np.zeros(len(rows), dtype=np.intp)
        found = self.partition.blocks_of(self.process.covariance, rows.Z)
        if rows.groups is None or self.rows.groups is None:
            return found
        labels, first, known = np.unique(self.rows.groups, return_index=True, return_inverse=True)
        codes, n_blocks = np.minimum(np.searchsorted(labels, rows.groups), len(labels) - 1), self.blocks.max() + 1
        is_there = np.isin(codes * n_blocks + found, known * n_blocks + self.blocks)
        return np.where((labels[codes] == rows.groups) & ~is_there, self.blocks[first[codes]], found)

    def _routed(self, rows: Inputs, size: int = _CHUNK_ROWS) -> Iterator[tuple[int, Indices]]:
        """The rows by their block, a chunk at a time."""
        found = self._blocks_of(rows)
        for block in np.unique(found):
            members = np.flatnonzero(found == block)
            for chunk in blocks(len(members), size):
                yield int(block), members[chunk]

    def mean(self, rows: Inputs) -> Array:
        mean, covariance = np.empty((len(rows), self.sites.targets.shape[1])), self.process.covariance
        for b, members in self._routed(rows):
            (weights, beta), states = self._mean_terms[b], covariance.states(rows[members])
            local = 0.0 if beta is None else covariance.times(states, self._states_of(b), beta)
            mean[members] = self.basis.times(states, weights) + local
        return mean + self.process.mean(rows.Z)

    def _loadings(self, states: States, b: int) -> Iterator[tuple[_Solved, Array, Array, Array, Array]]:
        """For each factorisation: the rows' means, their scaled features, and two roots.

        The posterior covariance is the prior's, less the features' and the first root's squares, plus the second's.
        """
        features = self.basis.features(states)
        cross = None
        if self._blocks:
            cross = self.process.covariance.matrix(states, self._blocks[b].states)
            if features.shape[1] > 1:
                cross -= matmul(features[:, :-1], self._blocks[b].features[:, :-1].T)
        for solved in self._solved:
            scaled, amplitude = features * solved.deviations, self._amplitude(solved)
            mean, local, left = matmul(scaled, solved.weights), np.empty((len(states), 0)), scaled
            if cross is not None:
                mean += amplitude**2 * matmul(cross, solved.betas[b])
                local = lower_times(solved.blocks[b].inverse, cross.T).T
                local *= amplitude**2
                left = scaled - matmul(local, solved.blocks[b].features)
            yield solved, mean, scaled[:, :-1], local, lower_times(solved.root, left.T).T

    def _amplitude(self, solved: _Solved) -> float:
        return self.process.scales(solved.latents.start or 0)[0]

    def moments(self, rows: Inputs) -> Cavities:
        mean, variance = np.empty((2, len(rows), self.sites.targets.shape[1]))
        for b, members in self._routed(rows):
            states = self.process.covariance.states(rows[members])
            prior = self.process.covariance.diagonal(states)
            for solved, own, features, local, shared in self._loadings(states, b):
                signal = self._amplitude(solved) ** 2
                left = np.maximum(signal * prior - row_norms(features) - row_norms(local), 1e-16 * signal)
                mean[members, solved.latents] = own
                variance[members, solved.latents] = (left + row_norms(shared))[:, None]
        return Cavities(mean + self.process.mean(rows.Z), variance)

    def covariance(self, rows: Inputs, latent: int) -> LatentCovariance:
        matrix, roots, g = np.zeros((len(rows), len(rows))), [], latent % len(self._solved)
        for b, members in self._routed(rows, len(rows)):
            states = self.process.covariance.states(rows[members])
            solved, _, features, local, shared = next(
                each for k, each in enumerate(self._loadings(states, b)) if k == g
            )
            prior = self._amplitude(solved) ** 2 * self.process.covariance.matrix(states, states)
            matrix[np.ix_(members, members)] = prior - gram(features.T) - gram(local.T)
            roots.append((members, shared))
        root = np.vstack([each for _, each in roots])[np.argsort(np.concatenate([each for each, _ in roots]))]
        matrix += gram(root.T)
        if len(self._blocks) == 1:
            # The training rows' noise reaches every prediction, however far apart.
            noise = self.sites.variances[:, g % self.sites.variances.shape[1]]
            root = np.hstack([root, lower_times(solved.blocks[0].inverse, local.T, transposed=True).T * np.sqrt(noise)])
        return LatentCovariance(matrix, root)

    def held_out(self, rows: EncodedRows, folds: Indices | None = None) -> Cavities:
        """Training rows, each without its own site or those of its fold. Other rows are predicted as new ones.

        With P the inverse covariance of the pseudo-targets, a fold f has mean y − P_ff⁻¹β and covariance P_ff⁻¹.
        """
        if folds is not None and self.basis.groups and self.sums is not None and self.sums.count > len(self.positions):
            return self._without_own_group(rows.inputs)
        places = np.minimum(np.searchsorted(self.positions, rows.positions), len(self.positions) - 1)
        is_known = self.positions[places] == rows.positions
        mean, variance = np.empty((2, len(rows), self.sites.targets.shape[1]))
        if not is_known.all():
            new = rows[~is_known].inputs
            mean[~is_known], variance[~is_known] = self.moments(new if folds is None else new.in_new_groups())
        found = np.where(is_known, 0 if self.blocks is None else self.blocks[places], -1)
        for b in np.unique(found[is_known]):
            members = np.flatnonzero(found == b)
            sites = self.sites.take(places[members])
            precisions = self._precisions(b, places[members], rows[members].inputs)
            for g, (solved, beta, root, loadings, missed) in enumerate(precisions):
                errors, totals = _left_out(beta, root, loadings, None if folds is None else folds[members])
                noise = sites.variances[:, g % sites.variances.shape[1]]
                mean[members, solved.latents] = sites.targets[:, solved.latents] - errors
                variance[members, solved.latents] = (np.maximum(totals - noise, 1e-12 * totals) + missed)[:, None]
        return Cavities(mean, variance)

    def _without_own_group(self, rows: Inputs) -> Cavities:
        """Each row as if of new groups, where the sums cannot give its group's rows back.

        With a flat prior on that group's level, its rows no longer say how it differs from the others.
        """
        mean, variance = self.moments(new := rows.in_new_groups())
        first, covariance = self.basis.groups[0], self.process.covariance
        for chunk in blocks(len(rows), _CHUNK_ROWS) if first.part.factor == 0 else ():
            own, levels = first.at(covariance.states(rows[chunk])).nonzero()
            for solved, *_, shared in self._loadings(covariance.states(new[chunk]), 0):
                columns = len(solved.weights) - 1 - sum(len(each.labels) for each in self.basis.groups) + levels
                roots, places = solved.root[:, columns].T, chunk.start + own
                with_level, learned = (shared[own] * roots).sum(axis=1), np.maximum(1.0 - row_norms(roots), 1e-9)
                mean[places, solved.latents] += (with_level / learned)[:, None] * solved.weights[columns]
                variance[places, solved.latents] += (with_level**2 / learned)[:, None]
        return Cavities(mean, variance)

    def _precisions(
        self, b: int, places: Indices, rows: Inputs
    ) -> Iterator[tuple[_Solved, Array, Array, Array, Array | float]]:
        """For some known rows of a block: β, then C and U with P = CᵀC − UUᵀ, and any variance that it leaves out.

        C is a vector where it would be diagonal.
        """
        if self._blocks:
            own = np.searchsorted(self._blocks[b].members, places)
            for solved in self._solved:
                inverse, features, _ = solved.blocks[b]
                if np.array_equal(own, np.arange(len(inverse))):
                    root, pulls = inverse, lower_times(inverse, features, transposed=True)
                else:
                    pulls = matmul((root := inverse[:, own]).T, features)
                yield solved, solved.betas[b][own], root, lower_times(solved.root, pulls.T).T, 0.0
            return
        states, sites = self.process.covariance.states(rows), self.sites.take(places)
        features, centred = self.basis.features(states), sites.targets - self.process.mean(rows.Z)
        missed = np.maximum(self.process.covariance.diagonal(states) - row_norms(features[:, :-1]), 0.0)
        for g, solved in enumerate(self._solved):
            signal, scaled = self._amplitude(solved) ** 2, features * solved.deviations
            noise = sites.variances[:, g % sites.variances.shape[1], None] + JITTER * signal
            beta = (centred[:, solved.latents] - matmul(scaled, solved.weights)) / noise
            yield solved, beta, noise[:, 0] ** -0.5, lower_times(solved.root, (scaled / noise).T).T, signal * missed

    def extended(self, rows: EncodedRows, sites: Sites, keep: bool = True) -> "Posterior":
        """Rows join their blocks, or else the sums, where it need not `keep` them one by one."""
        sites = sites.with_width(self.sites.variances.shape[1])
        known = replace(self, positions=np.r_[self.positions, rows.positions], sites=self.sites.followed_by(sites))
        if self.rows is None or self.blocks is None:
            assert self.sums is not None
            sums = self.sums.merge(Sums.of(self.process, self.basis, rows.inputs, sites))
            return replace(known if keep else self, sums=sums)
        own = self.rows
        old = EncodedRows(
            own.Z, np.empty((len(own), 0)), self.positions, groups=own.groups, other_groups=own.other_groups
        )
        joined = old.followed_by(replace(rows, Y=rows.Y[:, :0], exposure=None))
        found = np.r_[self.blocks, self._blocks_of(rows.inputs)]
        grown = replace(known, rows=joined.inputs, blocks=found)
        earlier = {(g, b): each.inverse for g, own in enumerate(self._solved) for b, each in enumerate(own.blocks)}
        return grown.primed(_earlier=earlier)

    def check(self, Z: Array) -> None:
        self.basis.features(self.process.covariance.states(Inputs(Z)))
        self.process.covariance.states(Inputs(Z if self.rows is None else self.rows.Z[:1]))
        if len(self.sites.targets) != len(self.positions) or (
            self.rows is not None and len(self.rows) != len(self.positions)
        ):
            raise ValueError("The sites do not match the rows.")
        if self.partition is not None and self.blocks is not None:
            require_indices(self.blocks, n_blocks := len(self.partition.cuts) + 1)
            self.partition.check(n_blocks)

    def draw_weights(self, rng: np.random.Generator) -> Array:
        """One exact draw of the basis's weights, (k, L). The last is the level."""
        draws = [
            each.deviations[:, None]
            * (each.weights + lower_times(each.root, rng.normal(size=each.weights.shape), transposed=True))
            for each in self._solved
        ]
        return np.hstack(draws)


def _bordered(earlier: Array, matrix: Array, ridge: Array) -> Array:
    """The inverse Cholesky factor of `matrix` + diag(ridge), given that of its first rows, which may be none."""
    if not (n := len(earlier)):
        return inverted(cholesky(matrix, ridge))[0]
    if n == len(matrix):
        return earlier
    border = lower_times(earlier, matrix[:n, n:])
    corner = inverted(cholesky(matrix[n:, n:] - gram(border), ridge[n:]))[0]
    below = -lower_times(corner, lower_times(earlier, border, transposed=True).T)
    return np.asfortranarray(np.block([[earlier, np.zeros_like(border)], [below, corner]]))


def _left_out(beta: Array, root: Array, loadings: Array, folds: Indices | None) -> tuple[Array, Array]:
    """The errors of pseudo-targets that are left out, and their variances."""
    own = root**2 if root.ndim == 1 else row_norms(root.T)
    variances = 1.0 / np.maximum(own - row_norms(loadings), 1e-14 * own)
    errors = beta * variances[:, None]
    if folds is not None:
        order = np.argsort(folds, kind="stable")
        for members in np.split(order, 1 + np.flatnonzero(np.diff(folds[order]))):
            if len(members) > 1:
                local = np.diag(own[members]) if root.ndim == 1 else gram(root[:, members])
                precision = local - gram(loadings[members].T)
                # Rows that the likelihood all but ignores have vast noise, so the diagonal is scaled to one.
                scales = np.outer(*[own[members] ** -0.5] * 2)
                covariance = np.linalg.inv(precision * scales + 1e-14 * np.eye(len(members))) * scales
                errors[members], variances[members] = covariance @ beta[members], np.abs(covariance.diagonal())
    return errors, variances
