"""What a fitted model shows in a notebook."""

from html import escape
from typing import Any

import numpy as np

from ..data.frames import listing
from ..data.targets import ClassTargets

_MOST_INPUTS_SHOWN = 8


def facts(model: Any) -> dict[str, str]:
    """The main facts of a fit, in words. The report shows them too."""
    fitted = model._fitted
    readout, targets, layer = fitted.readout, fitted.targets, fitted.layer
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
    for name, value in readout.point.items():
        if name != "relevance":
            found[name.replace("_", " ").capitalize()] = ", ".join(f"{each:.3g}" for each in np.atleast_1d(value))
    if readout.log_evidence is not None:
        found["Log evidence"] = f"{readout.log_evidence:,.1f}"
    if "relevance" in readout.point:
        leading = model.relevance_.nlargest(_MOST_INPUTS_SHOWN)
        found["Relevance"] = ", ".join(f"{name} {value:.2f}" for name, value in leading.items())
    return found


def _readout(readout: Any) -> str:
    if readout.log_evidence is None:
        return "least squares"
    kind = "Bayesian linear" if readout.kernel == "linear" else f"Gaussian process, {readout.kernel} kernel"
    how = "type-II MAP" if readout.chains is None else "NUTS, {} chains of {} draws".format(*readout.chains.shape)
    return f"{kind}; {how}"


def summary_html(model: Any) -> str:
    cell = 'style="text-align:left;vertical-align:top;padding:2px 12px 2px 0"'
    lines = [*facts(model).items(), *(("Note", note) for note in model.notes_[:_MOST_INPUTS_SHOWN])]
    rows = "".join(f"<tr><th {cell}>{escape(name)}</th><td {cell}>{escape(text)}</td></tr>" for name, text in lines)
    # The classes keep a notebook from typesetting users' dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><b>{type(model).__name__}</b><table>{rows}</table></div>'
