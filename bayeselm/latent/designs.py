"""From the arguments of a `Latent`, or from a fit, to its basis functions and the scales that govern them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..budget import Budget
from ..errors import InputError
from ..estimators.base import Hidden
from ..estimators.models import KernelMachineRegressor
from ..fitted import Fitted
from ..hidden.base import Seed
from ..hidden.context import ContextRBF
from ..hidden.units import HiddenMap, IdentityUnits
from ..kernels.covariance import Covariance, Part
from ..kernels.leaves import Leaf
from ..kernels.linear import Linear
from ..kernels.stationary import RBF, Matern32, Matern52
from ..linalg.arrays import Array, Math, Tensor, subset
from ..priors import Parameter, Prior
from ..stack.kernels import bound
from ..table.chunks import Chunk
from ..table.columns import NumericColumn
from ..table.encoding import TableEncoder
from ..table.targets import RealTargets
from .expansion import BasisBlock, Expansion

_CURVE_FUNCTIONS = 60
"""Shared among the numeric inputs, each of which gets from 4 to 20."""
_AMPLITUDE = Prior("Gamma", alpha=2.0, beta=2.0)


@dataclass(frozen=True, eq=False)
class LatentDesign:
    encoder: TableEncoder
    expansion: Expansion
    amplitude: Prior
    noise: float = 1.0
    """A guess at an observation's scatter about the function."""
    fixed_shares: Array | None = None
    """The parts' shares of the variance, if a fit has settled them and every scale."""

    @property
    def coords(self) -> dict[str, list[str]]:
        parts = self.expansion.parts
        return {
            "part": list(parts),
            "kernel": [name for name, part in parts.items() if any(leaf.has_length_scale for leaf in part.leaves)],
            "input": [column.name for column in self.encoder.used],
        }

    def parameters(self) -> dict[str, Parameter]:
        found, sizes = {"amplitude": Parameter(1.0, self.amplitude)}, {dim: len(v) for dim, v in self.coords.items()}
        if self.fixed_shares is not None:
            return found

        def log_normal(dim: str, width: float) -> Parameter:
            return Parameter(np.ones(sizes[dim]), Prior("LogNormal", mu=0.0, sigma=width), dims=(dim,))

        if sizes["kernel"]:
            found["length_scale"] = log_normal("kernel", 0.8)
        if sizes["part"] > 1:
            found["part_weight"] = Parameter(
                np.zeros(sizes["part"]), Prior("Normal", mu=0, sigma=0.7), False, ("part",)
            )
        if "linear" in self.expansion.parts and sizes["input"] > 1:
            found["relevance"] = log_normal("input", 0.8)
            if "curves" in self.expansion.parts:
                found["curvature"] = log_normal("input", 0.7)
        return found

    def variances(self, scales: dict[str, Tensor], math: Math) -> Tensor:
        """Of each basis function's weight, at unit amplitude."""
        expansion, coords = self.expansion, self.coords
        ones = np.ones(len(coords["part"]))
        if self.fixed_shares is not None:
            return expansion.variances(self.fixed_shares, ones, 1.0)
        shares, stretches, emphasis = ones, ones, 1.0
        if "part_weight" in scales:
            shares = math.exp(2.0 * scales["part_weight"])
            shares = shares / shares.sum()
        if "length_scale" in scales:
            # A kernel without a length scale has the same variances at any stretch.
            places = [coords["kernel"].index(name) if name in coords["kernel"] else 0 for name in coords["part"]]
            stretches = scales["length_scale"][np.array(places)]
        # The interactions all take one input's relevance, which cancels within their parts.
        inputs = expansion.by_function([self.encoder.owners[block.columns[0]] for block in expansion.blocks])
        if "relevance" in scales:
            emphasis = scales["relevance"][inputs]
        if "curvature" in scales:
            is_curve = expansion.by_function([float("curves" in block.parts) for block in expansion.blocks])
            emphasis = emphasis * (1.0 + is_curve * (scales["curvature"][inputs] - 1.0))
        return expansion.variances(shares, stretches, emphasis, math)


def _scaled(part: Part, Z: Array) -> Part:
    """With the typical distance between two rows as each leaf's unit of length."""

    def scaled(leaf: Leaf) -> Leaf:
        leaf = leaf.measured(Z)
        return leaf.at(leaf.values | ({"length_scale": leaf.distance} if leaf.has_length_scale else {}), None, Z)

    return Part(tuple(map(scaled, part.leaves)))


def new_design(hidden: Hidden, kernel: Any, X: pd.DataFrame, rank: int, random_state: Seed) -> LatentDesign:
    """The layers are those that a kernel machine would fit."""
    for layer in hidden if isinstance(hidden, list | tuple) else [hidden]:
        if isinstance(layer, ContextRBF) and not hasattr(layer, "n_units_"):
            raise InputError("A ContextRBF places its units from the targets; fit it to X and y before passing it.")
    machine = KernelMachineRegressor(hidden, kernel=kernel, random_state=random_state)
    sample = Chunk.of(X, np.zeros(len(X))).at_most(Budget.sample_rows)
    layers = machine._fit_layers(sample, RealTargets(("y",), True), len(X), machine._seeds()[0])
    encoder, maps = layers[0]._encoder, [layer._map for layer in layers]
    Z = encoder.encode(X, "Latent").Z
    some = Z[subset(np.arange(len(Z)), Budget.sample_rows)]
    if (plan := machine._plan).has_default_kernel:
        random, _, steps = maps
        blocks = _own_effects(encoder, some)
        covariance = Covariance.of(Leaf("smooth", Matern52(), random)) + Covariance.of(Leaf("rough", RBF(), steps))
    elif any(each.column is None for each in plan.group_kernels):
        raise InputError("A Latent has no groups apart from X; name the column of labels, as in Group('site').")
    else:
        blocks, covariance = [], bound(plan.kernels, maps, encoder, plan.label_columns)
    joint = BasisBlock.of([_scaled(part, some) for part in covariance.parts], some, np.arange(Z.shape[1]), rank, blocks)
    return LatentDesign(encoder, _expansion([*blocks, joint], Z), _AMPLITUDE)


def _own_effects(encoder: TableEncoder, Z: Array) -> list[BasisBlock]:
    """A line in each input, or an effect of each category; and a curve in each number that has three values."""
    is_curved = [
        isinstance(column, NumericColumn) and len(np.unique(Z[:, encoder.owners == j][:, 0])) > 2
        for j, column in enumerate(encoder.used)
    ]
    rank, lines, curves = int(np.clip(_CURVE_FUNCTIONS // max(sum(is_curved), 1), 4, 20)), [], []
    for j, has_curve in enumerate(is_curved):
        columns = np.flatnonzero(encoder.owners == j)
        own = HiddenMap(IdentityUnits(len(columns)), np.zeros(len(columns), dtype=np.intp))
        leaves = Leaf("linear", Linear(), own), Leaf("curves", Matern32(), own)
        line, curve = (_scaled(Part((leaf,)), Z[:, columns]) for leaf in leaves)
        lines.append(BasisBlock.of([line], Z, columns, len(columns)))
        if has_curve:
            curves.append(BasisBlock.of([curve], Z, columns, rank, lines[-1:]))
    return lines + curves


def _expansion(blocks: list[BasisBlock], Z: Array) -> Expansion:
    if not any(block.size for block in blocks):
        raise InputError("The rows of X all have the same hidden states, so a function of them would be constant.")
    return Expansion.of(blocks, Z)


def fitted_design(fitted: Fitted, X: pd.DataFrame, rank: int) -> LatentDesign:
    """The fit's whole covariance as one kernel, so that its eigenfunctions follow the learned relevances."""
    readout, encoder = fitted.readout.lead, fitted.encoder
    if len(readout.by_target) > 1:
        raise InputError("Each of this model's targets has scales of its own; fit one target to guide a Latent.")
    point, Z = readout.point, encoder.encode(X, "Latent").announced().Z
    parts = readout.posterior.process.covariance.shared.parts
    some = Z[subset(np.arange(len(Z)), Budget.sample_rows)]
    block = BasisBlock.of(parts, some, np.arange(Z.shape[1]), rank)
    expansion = _expansion([block], Z)
    size = float(np.exp(np.log(point["amplitude"]).mean()) * np.sqrt(block.sizes.sum()))
    noise = float(np.min(point["noise"])) if "noise" in point else 1.0
    prior = Prior("LogNormal", mu=np.log(size), sigma=0.5)
    return LatentDesign(encoder, expansion, prior, noise, block.sizes / block.sizes.sum())
