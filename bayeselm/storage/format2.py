"""The converters from format 2, whose papers' models had an engine of their own, and whose likelihoods were fused.

Each takes the fields of one kind of record, already converted. A record that today has no counterpart stays a plain
namespace until the readout that holds it is converted. No number changes, beyond rounding.
"""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace as Record
from typing import Any

import numpy as np
from scipy import sparse

from ..fitted import Fitted
from ..gp.basis import Basis, Sums
from ..gp.neighbours import NeighbourPosterior
from ..gp.partition import Partition
from ..gp.posterior import Posterior
from ..gp.process import JITTER, Process
from ..hidden.units import HiddenMap
from ..kernels.base import Kernel
from ..kernels.covariance import Part
from ..kernels.linear import Linear
from ..likelihoods.base import Likelihood
from ..likelihoods.interval import Interval
from ..likelihoods.noise import Gaussian, StudentT
from ..likelihoods.observations import Sites
from ..likelihoods.transforms import Logit, Power
from ..likelihoods.warped import Warped
from ..linalg.arrays import Array, Indices
from ..members.base import Member
from ..members.per_target import PerTarget
from ..members.trees import Trees
from ..members.unknowns import ROWS_THAT_TEACH_A_GAP
from ..priors import FLAT, Parameter, with_priors
from ..table.rows import EncodedRows, Inputs
from . import format3
from .earlier import ConstantUnit, EarlierBasis, EarlierForest, EarlierGeneral, EarlierPapers, EarlierStack

_EXPONENTIAL = ("BoxCox", "LogNormal", "Poisson", "NegativeBinomial")


def _kept(kind: str) -> Callable[..., Record]:
    return lambda **fields: Record(kind=kind, **fields)


def _term(states: Record, kernel: Kernel, share: float = 1.0) -> Part:
    scales = {name: vars(states)[name] for name in ("relevance", "origin", "length_scale")}
    return format3.term(states.hidden, kernel, share, **scales)


def _constant(like: Part, share: float, is_within_groups: bool = False) -> Part:
    return format3.term(HiddenMap(ConstantUnit(), like.leaves[0].hidden.owners), Linear(), share, is_within_groups)


def _sum_of_parts(learns_relevance: bool, **fields: Any) -> Record:
    prior = format3.sum_of_parts(**fields)
    return Record(prior=prior, parameters=prior.parameters(1.0 if learns_relevance else None))


def _process(prior: Record, is_level_in_basis: bool = False) -> Process:
    """The level was a constant in the covariance, and inducing points carried it with the rest."""
    terms, amplitude, constant = prior.covariance.terms, np.sqrt(prior.signal_variance), prior.covariance.constant
    if is_level_in_basis:
        terms, constant = (*terms, _constant(terms[0], constant)), 0.0
    if prior.group_variance:
        terms = (*terms, _constant(terms[0], prior.group_variance / prior.signal_variance[0], True))
    return format3.process(format3.covariance(terms), prior.centre, amplitude, amplitude * np.sqrt(constant))


def _row_posterior(old: Record, positions: Indices | None) -> Posterior | NeighbourPosterior:
    """An exact posterior, or one of neighbours."""
    prior = old.prior
    if positions is None:
        positions = np.arange(len(old.Z))
    own = np.zeros((len(old.Z), 1)) if old.variances is None else old.variances
    process, sites = _process(prior), Sites(old.Y, own + prior.noise_variance - JITTER * prior.signal_variance)
    if old.kind == "neighbours":
        return NeighbourPosterior(process, old.Z, positions, sites, old.size)
    one = np.zeros(len(old.Z), dtype=np.intp)
    return Posterior(process, Basis(), positions, sites, None, Partition.whole(), Inputs(old.Z, groups=old.groups), one)


def _basis_posterior(old: Record, positions: Indices, sites: Sites) -> Posterior:
    """The sums were in units of the amplitude. They lacked the targets' squares, which only a new evidence needs."""
    has_points = old.basis.inducing is not None
    process, signal = _process(old.prior, has_points), old.prior.signal_variance[0]
    scatter, cross = old.sums.scatter / signal, old.sums.cross / signal
    if has_points:
        scatter, cross = np.pad(scatter, ((0, 0), (0, 1), (0, 1))), np.pad(cross, ((0, 1), (0, 0)))
    else:
        scales = np.r_[np.ones(len(cross) - 1), old.prior.covariance.constant**-0.5]
        scatter, cross = scatter * np.outer(scales, scales), cross * scales[:, None]
    sums = Sums(0, scatter, cross, np.full(cross.shape[1], np.nan), np.zeros(len(scatter)))
    return Posterior(
        process, Basis(process.covariance.shared, old.basis.inducing, old.basis.factor), positions, sites, sums
    )


def _likelihood(old: Any) -> Likelihood:
    """One class fused a transform, a noise, rounding and floors."""
    state, name = vars(old), old.saved_name()
    if name not in ("Gaussian", "StudentT", "BoxCox", "LogNormal", "LogitNormal"):
        return old
    found: Any = (StudentT if state["heavy_tails"] else Gaussian)(least_noise=state["least_noise"])
    if name == "LogitNormal":
        found = Warped(found, Logit(state["typical"]))
    elif name in _EXPONENTIAL:
        found = Warped(found, Power(name == "BoxCox", state["typical"], state["knee"]))
    ties = state.get("step", 0.0), state.get("floor", -np.inf), state.get("ceiling", np.inf)
    return found if ties == (0.0, -np.inf, np.inf) else Interval(found, *ties)


def _common(old: Record) -> dict[str, Any]:
    return {name: vars(old)[name] for name in ("notes", "point", "approximation", "log_evidence", "widening", "chains")}


def _general(old: Record, gap_variances: Array | None) -> Member:
    likelihood, rows = _likelihood(old.likelihood), old.rows
    own = {name: Parameter(old.point[name], FLAT, is_positive=name != "power") for name in old.names}
    if old.likelihood.saved_name().startswith("user's"):
        own = likelihood.parameters(rows.Y)
    parameters = with_priors(old.model.parameters | own, old.priors)
    model = {
        "prior": old.model.prior,
        "likelihood": likelihood,
        "parameters": parameters,
        "likelihood_names": old.names,
    }
    is_basis = old.posterior.kind == "basis"
    given = np.ones((len(rows), 1)) if old.given_weights is None else old.given_weights
    shares = {name: share for name, share in old.shares.items() if name != "forest"}
    readout = format3.bayesian(
        EarlierGeneral,
        **_common(old),
        outliers=old.doubted,
        gap_variances=gap_variances,
        model=model,
        posterior=_basis_posterior(old.posterior, old.positions, old.sites)
        if is_basis
        else _row_posterior(old.posterior, old.positions),
        rows=replace(rows, weights=old.given_weights),
        is_whole=old.is_whole,
        noise=old.noise,
        precisions=None if old.noise is None else rows.weights / given,
        shares={name: share / sum(shares.values()) for name, share in shares.items()},
        n_components=old.n_components,
        averaged=old.averaged,
        highest=old.highest if old.likelihood.saved_name() in _EXPONENTIAL else np.inf,
        group_spread=old.group_spread,
    )
    if (forest := old.forest) is None:
        return readout
    trees, votes = forest.trees, sparse.csr_array(forest.trees.shares)
    member = EarlierForest(
        trees=Trees(trees.roots, trees.inputs, trees.thresholds, trees.children),
        positions=forest.positions,
        leaf_starts=votes.indptr,
        leaf_cells=votes.indices,
        leaf_shares=votes.data,
        n_cells=votes.shape[1],
        in_bag=np.zeros((0, 0), dtype=np.uint8),
        power=forest.sharpness,
        out_of_bag=forest.out_of_bag,
    )
    weights = np.array([1.0 - forest.weight, forest.weight])
    return EarlierStack(notes=old.notes, members={likelihood.name: readout, "forest": member}, weights=weights)


def _spectral_posterior(old: Record, amplitude: Array, deviation: Array, rows: EncodedRows) -> Posterior:
    """From the spectrum of the rows' sums. It knows no row singly until it is reminded of them."""
    spectrum, features, noise = old.spectrum, old.features, old.noise_variance
    is_readout, root = features.kind == "states", spectrum.basis * np.sqrt(spectrum.eigenvalues)
    if is_readout:
        covariance = format3.covariance(
            [format3.term(features.hidden, Linear(), relevance=features.relevance, origin=spectrum.state_origin)]
        )
        basis = Basis(covariance)
    else:
        covariance = format3.covariance([_term(features.states, features.kernel)])
        basis = EarlierBasis(covariance, features.inducing, features.factor)
    scatter, cross = np.pad(root @ root.T, (0, 1)), np.pad(root @ spectrum.coordinates, ((0, 1), (0, 0)))
    scatter[-1, -1] = spectrum.count
    unit = Sums(int(spectrum.count), scatter[None], cross, spectrum.target_variance * spectrum.count, np.zeros(1))
    sites = Sites(rows.Y[:1], (noise - JITTER * amplitude**2)[None])
    process = format3.process(covariance, spectrum.target_origin, amplitude, deviation * is_readout)
    return Posterior(process, basis, np.array([-1]), sites, unit.scaled(1.0 / noise))


def _papers(old: Record, gap_variances: Array | None, fit: Record) -> Member:
    former, spread, point = old.posterior, old.spread, old.point
    if former.kind == "linear" and former.deterministic:
        return format3.ridge(
            **_common(old),
            gap_variances=gap_variances,
            hidden=former.features.hidden,
            spectrum=former.spectrum,
            spread=spread.deviation,
        )
    posterior: Any
    if former.kind == "linear":
        known = former.rows or fit.reservoir
        rows = known or EncodedRows(
            np.zeros((1, len(fit.layer._encoder.owners))), former.spectrum.target_origin[None], np.array([-1])
        )
        posterior = _spectral_posterior(former, np.atleast_1d(point["amplitude"]), spread.deviation, rows)
    else:
        posterior = _row_posterior(former, old.positions)
        known = rows = EncodedRows(former.Z, former.Y, posterior.positions)
    leaf, deviation = posterior.process.covariance.main, spread.deviation.squeeze()
    prior = format3.sum_of_parts(
        (format3.unfitted_part("main", leaf.hidden, leaf.kernel, np.sqrt(2.0)),),
        posterior.process.centre,
        deviation,
        rows.Z if leaf.kernel.is_linear else rows.Z[:200],
        has_level=leaf.kernel.is_linear,
    )
    noise = Parameter(point["noise"], FLAT, dims=("output",) * deviation.ndim)
    likelihood = Gaussian(least_noise=spread.floor if deviation.ndim else float(spread.floor[0]))
    is_summed = leaf.kernel.is_linear and "relevance" not in old.priors
    parameters = with_priors(prior.parameters(1.0 if "relevance" in point else None) | {"noise": noise}, old.priors)
    readout = format3.bayesian(
        EarlierPapers,
        **_common(old),
        gap_variances=gap_variances,
        model={"prior": prior, "likelihood": likelihood, "parameters": parameters, "likelihood_names": ("noise",)},
        posterior=posterior,
        rows=rows,
        is_whole=old.approximation == "exact" and known is not None and len(rows) == fit.count <= old.graph_rows,
        is_summed=is_summed,
        n_components=old.n_components,
        graph_rows=old.graph_rows,
        graph_names=tuple(name for name in point if name in old.priors),
    )
    return readout if known is None else readout.given_training(known)


def _readout(old: Record, gap_variances: Array | None, fit: Record) -> Member:
    if old.kind == "general":
        return _general(old, gap_variances)
    if old.kind == "papers":
        return _papers(old, gap_variances, fit)
    readouts = [
        _readout(each, None if gap_variances is None else gap_variances[:, :, [m]], fit)
        for m, each in enumerate(old.readouts)
    ]
    return PerTarget(
        readouts=tuple(readouts),
        notes=old.notes,
        outliers=np.unique(np.concatenate([each.outliers for each in readouts])),
    )


def _fit(readout: Record, gap_variances: Array | None = None, **fields: Any) -> Fitted:
    if fields["link"] is not None and (donors := fields["layer"]._encoder.donors) is not None:
        gap_variances = np.where(donors.gap_counts >= ROWS_THAT_TEACH_A_GAP, 0.0, np.nan)[:, :, None]
    return format3.fit(readout=_readout(readout, gap_variances, Record(**fields)), **fields)


CONVERTERS: dict[str, Callable[..., Any]] = format3.CONVERTERS | {
    "fit": _fit,
    "hidden map": HiddenMap,
    "term": _term,
    "sum of parts": _sum_of_parts,
    "gaussian readout": _kept("papers"),
    "latent readout": _kept("general"),
    "linear posterior": _kept("linear"),
    "basis posterior": _kept("basis"),
    "neighbour posterior": _kept("neighbours"),
}
CONVERTERS |= {
    kind: _kept(kind)
    for kind in (
        "states",
        "inducing features",
        "readout for each target",
        "forest",
        "trees",
        "covariance",
        "basis",
        "weighted sums",
        "spread",
        "kernel prior",
        "exact posterior",
    )
}
