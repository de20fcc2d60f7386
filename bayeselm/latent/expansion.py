"""A sum of kernels as a few fixed basis functions, whose prior variances follow the kernels' length scales.

The basis functions are the leading eigenfunctions of a kernel over the training rows. They are orthogonal there,
so their weights are nearly independent in the posterior too. A length scale does not move them: like the spectral
density of a Hilbert space approximation, it only sets the variance uᵀKu along each eigenvector u.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg

from ..kernels.covariance import Covariance, Part, States
from ..linalg.arrays import Array, Indices, Math, Tensor, blocks, gram, matmul
from ..table.rows import Inputs

_ORDERS = np.arange(12)
_NODES = (_ORDERS + 0.5) / len(_ORDERS)
"""Where the variances are tabulated, as s / (1 + s) for a stretch s of the length scale."""
_NEGLIGIBLE = 1e-9
_CHUNK_ROWS = 2_048


def _landmarks(Z: Array, most: int) -> tuple[Indices, Array]:
    """Rows that stand for all of Z, and the share that each stands for. Every column's extremes are among them."""
    distinct, first, counts = np.unique(Z, axis=0, return_index=True, return_counts=True)
    if len(distinct) > most:
        evenly = np.searchsorted(counts.cumsum(), (np.arange(most) + 0.5) * len(Z) / most)
        extremes = np.setdiff1d(np.r_[distinct.argmin(axis=0), distinct.argmax(axis=0)], evenly)
        kept, counts = np.unique(np.r_[evenly, extremes], return_counts=True)
        first = first[kept]
    return first, counts / counts.sum()


@dataclass(frozen=True, eq=False)
class BasisBlock:
    """The basis functions of some kernels on some encoded columns, each with a mean square of about one."""

    covariance: Covariance
    columns: Indices
    anchors: States
    """The landmarks' states."""
    coefficients: Array
    earlier: tuple["BasisBlock", ...]
    overlap: Array
    """What is taken off each function: a constant, and then a multiple of each of the earlier blocks' functions."""
    spectra: dict[str, Array]
    """For each part, the cosine series (orders, functions) of the log variances."""
    sizes: Array
    """The variance that each part, at its own share and length scale, gives to these functions."""

    @classmethod
    def of(
        cls, parts: Sequence[Part], Z: Array, columns: Indices, rank: int, earlier: Sequence["BasisBlock"] = ()
    ) -> "BasisBlock":
        """What the `earlier` blocks can already express is removed first, or their weights would trade off."""
        rows, shares = _landmarks(Z[:, columns], int(np.clip(10 * rank, 200, max(1_000, 2 * rank))))
        covariance, root = Covariance(tuple(parts)), np.sqrt(shares)[:, None]
        anchors = covariance.states(Inputs(Z[rows][:, columns]))
        known = _known(earlier, Z[rows])
        # The ridge leaves in place whatever the rows are too few to pin down.
        ridge = np.diag(np.r_[0.0, np.full(known.shape[1] - 1, known.shape[1] / len(Z))])
        fit = linalg.solve(gram(root * known) + ridge, known.T * shares, assume_a="pos")
        residual = root * (np.eye(len(rows)) - matmul(known, fit))
        K = covariance.matrix(anchors, anchors)
        values, vectors = linalg.eigh(matmul(matmul(residual, K), residual.T))
        kept = np.flatnonzero(values > _NEGLIGIBLE * (shares @ K.diagonal()))[::-1][:rank]
        directions = residual.T @ vectors[:, kept]
        coefficients = directions / values[kept]
        spectra = {part.name: _spectrum(part, anchors[part], directions, values[kept].sum()) for part in parts}
        sizes = [(directions * (part.matrix(anchors[part], anchors[part]) @ directions)).sum() for part in parts]
        overlap = matmul(fit, K) @ coefficients
        return cls(covariance, columns, anchors, coefficients, tuple(earlier), overlap, spectra, np.array(sizes))

    @property
    def size(self) -> int:
        return self.coefficients.shape[1]

    @property
    def parts(self) -> dict[str, Part]:
        return {part.name: part for part in self.covariance.parts}

    def __call__(self, Z: Array) -> Array:
        cross = self.covariance.matrix(self.covariance.states(Inputs(Z[:, self.columns])), self.anchors)
        return cross @ self.coefficients - _known(self.earlier, Z) @ self.overlap


def _known(earlier: Sequence[BasisBlock], Z: Array) -> Array:
    return np.column_stack([np.ones(len(Z)), *(block(Z) for block in earlier)])


def _spectrum(part: Part, states: list[Array], directions: Array, total: float) -> Array:
    """Each stretch has the same total, so a length scale shapes the function and leaves its size to the amplitude."""
    stretches = _NODES / (1.0 - _NODES) if any(leaf.has_length_scale for leaf in part.leaves) else np.ones(1)

    def matrix(stretch: float) -> Array:
        stretched = [H / stretch if leaf.has_length_scale else H for leaf, H in zip(part.leaves, states, strict=True)]
        return Part(part.leaves).matrix(stretched, stretched)

    matrices = map(matrix, stretches)
    variances = np.array([np.maximum((directions * (K @ directions)).sum(axis=0), 0.0) for K in matrices])
    variances += 1e-3 * _NEGLIGIBLE * total
    logs = np.log(variances / variances.sum(axis=1, keepdims=True) + _NEGLIGIBLE)
    return linalg.solve(np.cos(np.pi * np.outer(_NODES, _ORDERS)), np.broadcast_to(logs, (len(_NODES), logs.shape[1])))


@dataclass(frozen=True, eq=False)
class Expansion:
    """Blocks side by side, centred on the training rows."""

    blocks: tuple[BasisBlock, ...]
    mean: Array | float = 0.0

    @classmethod
    def of(cls, found: Sequence[BasisBlock], Z: Array) -> "Expansion":
        raw = cls(tuple(block for block in found if block.size))
        return replace(raw, mean=raw(Z).mean(axis=0))

    def __call__(self, Z: Array) -> Array:
        """(rows, functions), in time and memory linear in the rows."""
        chunks = [np.hstack([block(Z[rows]) for block in self.blocks]) for rows in blocks(len(Z), _CHUNK_ROWS)]
        return np.vstack(chunks) - self.mean

    @property
    def parts(self) -> dict[str, Part]:
        return {name: part for block in self.blocks for name, part in block.parts.items()}

    def by_function(self, values: Sequence[Any]) -> np.ndarray:
        """A value for each block, repeated for each of its functions."""
        return np.repeat(values, [block.size for block in self.blocks])

    def variances(self, shares: Tensor, stretches: Tensor, emphasis: Tensor, math: Math = np) -> Tensor:
        """Each function's prior variance. They add up to one, and part p's add up to `shares`[p].

        `stretches` multiply the parts' length scales. Within a part, `emphasis` multiplies each function's standard
        deviation. `math` is NumPy or `pytensor.tensor`.
        """
        series = np.array(
            [
                np.hstack([block.spectra.get(name, np.zeros((len(_ORDERS), block.size))) for block in self.blocks])
                for name in self.parts
            ]
        )
        belongs = np.array([self.by_function([name in block.spectra for block in self.blocks]) for name in self.parts])
        waves = math.cos((np.pi * stretches / (1.0 + stretches))[:, None] * _ORDERS)
        raw = math.exp((waves[:, :, None] * series).sum(axis=1)) * belongs.astype(float) * emphasis**2
        return (raw * (shares / raw.sum(axis=1))[:, None]).sum(axis=0)

    def information(self, basis: Array) -> Array:
        """The precision that rows of unit noise give each weight, while the other weights are unknown too."""
        ones = np.ones(len(self.parts))
        prior = 1.0 / self.variances(ones / len(ones), ones, 1.0)
        root = np.sqrt(prior)
        left = linalg.inv(gram(basis / root) + np.eye(len(prior))).diagonal()
        return np.maximum(prior * (1.0 / left - 1.0), 0.0)
