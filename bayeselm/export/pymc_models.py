"""A fitted readout's last graph, rebuilt on demand: a `pm.Model` cannot be kept or pickled."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..gp.basis import Sums
from ..gp.gp import Coords
from ..graphs.backend import pm
from ..graphs.model import add_priors, fast_model
from ..likelihoods.observations import SCATTER
from ..linalg.arrays import Indices
from ..members.bayesian import BayesianMember
from ..stack.proposals import ImpossibleTarget, require_possible
from ..table.rows import EncodedRows
from . import native as natively


def pymc_model(readout: Any, rows: EncodedRows, coords: Coords, native: bool | str, is_training: bool) -> Any:
    """The model in context, or a new one, with the graph added. Several targets each get a named model inside it."""
    if not isinstance(native, bool | np.bool_) and native != "latent":
        raise InputError(f'native must be True, False or "latent"; got {native!r}.')
    model = pm.Model.get_context(error_if_none=False) or pm.Model()
    for m, (name, member) in enumerate(_named(readout, coords)):
        own = rows.of_output(m) if name else rows
        with model, pm.Model(name) if name else model as inner:
            if inner.name_for("amplitude") in inner.named_vars:
                raise InputError('The enclosing model has an "amplitude" already; add this inside pm.Model("a name").')
            _add(member.given_training(own) if is_training else _on(member, own), coords, native, inner.prefix)
    return model


def _named(readout: Any, coords: Coords) -> Iterator[tuple[str, BayesianMember]]:
    if not all(isinstance(each, BayesianMember) for each in readout.by_target):
        raise InputError("Trees have no PyMC graph; name a Bayesian member.")
    if len(readout.by_target) == 1:
        yield "", readout
        return
    # netCDF forbids a slash, and PyMC parts nested names by colons.
    names = [name.replace("/", "_").replace(":", "_") or "y" for name in coords["output"]]
    for m, (name, member) in enumerate(zip(names, readout.by_target, strict=True)):
        yield f"{name}_{m}" if names.count(name) > 1 else name, member


def _is_papers(readout: BayesianMember) -> bool:
    """Whether it is one part under normal noise of one width."""
    gp = readout.gp
    return gp.has_plain_noise and gp.rows.weights is None and len(gp.prior.covariance.parts) == 1


def _can_be_marginal(readout: BayesianMember) -> bool:
    return _is_papers(readout) and not readout.gp.prior.level.any()


def _add(readout: BayesianMember, coords: Coords, native: bool | str, prefix: str) -> None:
    def dim(name: str) -> str:
        """PyMC prefixes a named model's variables, but not its dimensions."""
        return f"{prefix}::{name}" if prefix else name

    graph, rows, gp = readout.graph(coords), readout.rows, readout.gp
    values, labels = _values(readout, rows, gp.precisions, is_new=False), graph.coords
    if values["targets"].ndim == 2 and values["targets"].shape[1] != len(labels["output"]):
        labels = labels | {"output": [f"class {m}" for m in range(values["targets"].shape[1])]}
    parameters = {name: replace(each, dims=tuple(map(dim, each.dims))) for name, each in graph.parameters.items()}
    graph = replace(graph, parameters=parameters, coords={dim(name): each for name, each in labels.items()})
    if not native:
        fast_model(graph, pm.modelcontext(None))
        return
    pm.modelcontext(None).add_coord(dim("row"), rows.positions)
    point, data = readout.point | add_priors(graph), natively.add_data(values, dim)
    if native != "latent" and _can_be_marginal(readout):
        natively.add_marginal(gp, point, rows, data, dim)
    else:
        f = natively.add_latent(gp, point, rows, data, dim, _is_papers(readout))
        natively.add_observations(gp, point, f, data, dim, _is_papers(readout))


def _on(readout: BayesianMember, rows: EncodedRows) -> BayesianMember:
    """The same priors and likelihood, for the graph on other rows."""
    for name in ("exposure", "groups", "other_groups"):
        if (getattr(readout.rows, name) is None) != (getattr(rows, name) is None):
            had = "with" if getattr(rows, name) is None else "without"
            raise InputError(
                f"This model was fitted {had} {name.replace('_', ' ')}, so its graph for other rows must be too."
            )
    try:
        require_possible(readout.likelihood, rows)
    except ImpossibleTarget as error:
        raise error.naming(str(error.position)) from None
    posterior, is_summed = readout.posterior, readout.is_summed and rows.censored is None
    if is_summed:
        sums = Sums.of(posterior.process, posterior.basis, rows.inputs, readout.sites_for(rows))
        posterior = replace(posterior, sums=sums)
    return replace(
        readout.with_gp(rows=rows, precisions=_precisions(readout, rows)), posterior=posterior, is_summed=is_summed
    )


def _precisions(readout: BayesianMember, rows: EncodedRows) -> np.ndarray | None:
    return (
        None if readout.gp.noise is None else readout.gp.noise_precisions(rows.Z, readout.posterior.mean(rows.inputs))
    )


def _values(
    readout: BayesianMember, rows: EncodedRows, precisions: np.ndarray | None, is_new: bool
) -> dict[str, np.ndarray]:
    """What a native graph holds in `pm.Data`."""
    observations = readout.gp.observations(rows).with_precisions(precisions)
    y = observations.y[:, :: readout.likelihood.latents_an_output]
    values: dict[str, np.ndarray] = {"inputs": rows.Z, "targets": y[:, 0] if y.shape[1] == 1 else y}
    by_row = {"exposure": rows.exposure, "censored": rows.censored, "entry": rows.entry}
    if SCATTER in readout.point:
        by_row |= {"weights": rows.weights, "precisions": precisions}
    else:
        by_row["precisions"] = observations.row_precisions(readout.point)
    values |= {name: each[:, 0] for name, each in by_row.items() if each is not None}
    for k in readout.gp.prior.covariance.by_factor:
        known = np.unique(np.asarray(readout.rows.inputs.labels(k)))
        values[f"groups{natively.factor_suffix(k)}"] = _group_codes(rows.inputs.labels(k), known, len(rows))
    return values | {"is_new": np.array(int(is_new))}


def _group_codes(labels: Indices | None, known: Indices, n_rows: int) -> Indices:
    """A known group's place, or else a negative number for each new one."""
    if labels is None:
        return -1 - np.arange(n_rows)
    new_codes = -1 - np.unique(labels, return_inverse=True)[1]
    return np.where(np.isin(labels, known), np.searchsorted(known, labels), new_codes)


def new_data(readout: Any, rows: EncodedRows, coords: Coords) -> dict[str, dict[str, Any]]:
    """The arguments of `pm.set_data` that move a native graph to uncensored rows of average weight."""
    data: dict[str, Any] = {}
    labels: dict[str, Indices] = {}
    context = pm.Model.get_context(error_if_none=False)
    for m, (name, member) in enumerate(_named(readout, coords)):
        own, prefix = (replace(rows, Y=rows.Y[:, m : m + 1]), f"{name}::") if name else (rows, "")
        usual: dict[str, Any] = {
            key: np.full((len(own), 1), value)
            for key, value in (("weights", 1.0), ("censored", 0.0), ("entry", 0.0))
            if getattr(member.rows, key) is not None
        }
        values = _values(member, replace(own, **usual), _precisions(member, own), is_new=True)
        # In a named model, PyMC finds the data's dimensions only by their full names.
        prefix = f"{context.prefix}::{prefix}" if context is not None and context.prefix else prefix
        data |= {prefix + key: value for key, value in values.items()}
        labels[f"{prefix}row"] = rows.positions
    return {"new_data": data, "coords": labels}
