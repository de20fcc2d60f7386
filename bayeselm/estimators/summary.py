"""What a fitted model shows in a notebook."""

from html import escape
from typing import Any

import numpy as np

from ..linalg.arrays import Indices
from ..table.frames import listing
from ..table.targets import ClassTargets

_MOST_INPUTS_SHOWN = 8
_MOST_ROWS_NAMED = 10
_INTERNAL = ("excess_freedom", "latent_amplitude", "rawness", "pivot", "bend_", "scatter_log_odds")
"""In the names of hyperparameters that tell a reader nothing."""


def facts(model: Any) -> dict[str, str]:
    """The main facts of a fit, in words. The report shows them too."""
    fitted = model._fitted
    readout, targets, layer = fitted.readout.lead, fitted.targets, fitted.layer
    if isinstance(targets, ClassTargets):
        target = f"{targets.name}, {len(targets.classes)} classes: {listing(list(targets.classes))}"
    else:
        target = ", ".join(targets.names)
    found = {
        "Data": f"{fitted.count:,} rows, {len(layer._encoder.used)} inputs",
        "Target": target,
        "Hidden layer": f"{type(layer).__name__}, {layer.n_units_} units",
        "Readout": _readout(readout),
    }
    if fitted.has_censoring:
        found["Data"] += f", {np.mean(fitted.register.rows.censored != 0):.0%} censored"
    if len(weights := fitted.readout.member_weights) > 1:
        found["Stack"] = ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items())
    if readout.log_evidence is not None:
        found["Likelihood"] = ", ".join(np.atleast_1d(readout.likelihood_name))
        found["Kernel"] = readout.kernel_expression
    if readout.part_shares:
        found["Parts"] = ", ".join(f"{name} {share:.0%}" for name, share in readout.part_shares.items())
    for name, value in readout.shown(readout.point).items():
        if not any(word in name for word in _INTERNAL) and not {"input", "part", "step"} & set(
            readout.dims.get(name, ())
        ):
            found[name.replace("_", " ").capitalize()] = ", ".join(map(_figure, np.atleast_1d(value)))
    if readout.log_evidence is not None:
        found["Log evidence"] = f"{readout.log_evidence:,.1f}"
    if "relevance" in readout.point:
        leading = model.relevance_.nlargest(_MOST_INPUTS_SHOWN)
        found["Relevance"] = ", ".join(f"{name} {value:.2f}" for name, value in leading.items())
    return found


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"


def _readout(readout: Any) -> str:
    if readout.log_evidence is None:
        return "least squares"
    kind = "Gaussian process"
    if all(each.gp.prior.is_linear for each in readout.by_target):
        kind = "Bayesian linear"
    how = "type-II MAP" if readout.chains is None else "NUTS, {} chains of {} draws".format(*readout.chains.shape)
    return f"{kind}; {how}"


def outlier_note(positions: Indices) -> str:
    """By position, since a note is saved with the model, and an index may hold people's names."""
    named = ", ".join(map(str, positions[:_MOST_ROWS_NAMED]))
    if len(positions) > _MOST_ROWS_NAMED:
        named += f" and {len(positions) - _MOST_ROWS_NAMED:,} more"
    which = f"target at position {named} is" if len(positions) == 1 else f"targets at positions {named} are"
    return f"The {which} far from what the other rows imply. Check for a slip; `outliers_` has the positions."


def omission_warning(row: str, target: str, omission: float) -> str:
    return (
        f"Row {row} is so far from what all the others imply for {target!r} that it may be a slip, and it was left "
        f"out of the means. It would add {_figure(omission)} to the total of the training rows. Correct it or, if it "
        'is real, allow for that; likelihood="gaussian" takes every row at its word.'
    )


def summary_html(model: Any) -> str:
    cell = 'style="text-align:left;vertical-align:top;padding:2px 12px 2px 0"'
    lines = [*facts(model).items(), *(("Note", note) for note in model.notes_[:_MOST_INPUTS_SHOWN])]
    rows = "".join(f"<tr><th {cell}>{escape(name)}</th><td {cell}>{escape(text)}</td></tr>" for name, text in lines)
    # The classes keep a notebook from typesetting users' dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><b>{type(model).__name__}</b><table>{rows}</table></div>'
