"""The columns that `bayeselm predict` adds to say why, and how surely, a row got its prediction."""

from typing import Any

import numpy as np
import pandas as pd

from ..explanation.contributions import contributions, explained_outputs
from ..explanation.probing import output_names


def contribution_columns(model: Any, inputs: pd.DataFrame, exposure: Any, in_groups: Any = None) -> pd.DataFrame:
    """A baseline and each input's contribution: to every output, or to the probability of `explained_class`.

    `in_groups` are the predictions given each row's group. What that adds is a contribution too.
    """
    probe, parts = contributions(model, inputs)
    parts *= np.reshape(np.asarray(exposure, dtype=float), (-1, 1, 1))
    names = ["baseline", *(f"contribution_{name}" for name in probe.used)]
    parts, outputs = parts[:, [0, *(1 + j for j in probe.used.values())]], output_names(model, parts.shape[2])
    if in_groups is not None:
        own = np.reshape(in_groups, (len(parts), -1)) - parts.sum(axis=1)
        parts, names = np.concatenate([parts, own[:, None]], axis=1), [*names, "group_contribution"]
    if hasattr(model, "classes_"):
        picked = explained_outputs(model, parts)
        table = pd.DataFrame(parts[np.arange(len(parts)), :, picked], inputs.index, names)
        table.insert(0, "explained_class", model.classes_[picked])
        return table
    prefixes = [""] if len(outputs) == 1 else [f"{output}_" for output in outputs]
    return pd.DataFrame(
        np.hstack(list(parts.transpose(2, 0, 1))), inputs.index, [a + b for a in prefixes for b in names]
    )


def credible_columns(predictive: Any, prob: float, index: pd.Index) -> pd.DataFrame:
    """The ends of each class's probability's credible interval."""
    ends = dict(zip(("lower", "upper"), predictive.proba_interval(prob), strict=True))
    columns = {f"{end}_{label}": ends[end][:, c] for c, label in enumerate(predictive.classes) for end in ends}
    return pd.DataFrame(columns, index=index)
