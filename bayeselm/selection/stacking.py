"""Mixing a forest into a classifier, by a weight that is learned on rows which neither has seen."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ..data.rows import EncodedRows
from ..hidden.forest import Forest, Trees
from ..likelihoods.class_link import ProbitLink, class_codes
from ..readouts.latent import LatentReadout
from .training import Training

_FEWEST_ROWS, _MOST_ROWS = 100, 5_000
_N_TREES, _MOST_INPUTS_A_SPLIT, _MOST_LEAVES = 200, 32, 256
_PRIOR_MEANS, _PRIOR_WIDTHS = np.array([0.25, 1.0]), np.array([0.3, 0.3])
"""Of the weight and the sharpness."""
_LEAST_WEIGHT = 0.1


def with_forest(readout: LatentReadout, training: Training, seed: int) -> LatentReadout:
    """Rows of one group would vouch for each other out of bag, so a grouped table gets no forest."""
    rows = readout.rows if readout.is_whole else training.sample.at_most(_MOST_ROWS)
    codes, n_classes = class_codes(rows.Y), rows.Y.shape[1] + 1
    if len(rows) < _FEWEST_ROWS or rows.groups is not None or len(np.unique(codes)) < n_classes:
        return readout
    rows = rows.distinct(are_classes=True)
    codes = class_codes(rows.Y)
    forest = _grown(rows, codes, seed)
    latent = ProbitLink(np.zeros(n_classes)).log_probabilities(readout.held_out(rows))[0]

    def loss(x: np.ndarray) -> float:
        mixed = replace(forest, weight=x[0], sharpness=x[1]).mixed(latent, forest.out_of_bag)
        return 0.5 * (((x - _PRIOR_MEANS) / _PRIOR_WIDTHS) ** 2).sum() - mixed[np.arange(len(rows)), codes].sum()

    weight, sharpness = map(float, minimize(loss, _PRIOR_MEANS, bounds=[(1e-3, 0.95), (0.3, 5.0)]).x)
    if weight < _LEAST_WEIGHT:
        return readout
    shares = {name: share * (1.0 - weight) for name, share in readout.shares.items()} | {"forest": weight}
    return replace(readout, forest=replace(forest, weight=weight, sharpness=sharpness), shares=shares)


def _grown(rows: EncodedRows, codes: np.ndarray, seed: int) -> Forest:
    from sklearn.ensemble import RandomForestClassifier

    grown = RandomForestClassifier(
        _N_TREES,
        criterion="entropy",
        min_samples_leaf=2,
        max_leaf_nodes=_MOST_LEAVES,
        max_features=min((rows.Z.shape[1] + 1) // 2, _MOST_INPUTS_A_SPLIT),
        oob_score=True,
        random_state=seed,
    ).fit(rows.Z, codes, None if rows.weights is None else rows.weights[:, 0])
    return Forest(_as_arrays([each.tree_ for each in grown.estimators_]), rows.positions, grown.oob_decision_function_)


def _as_arrays(trees: list[Any]) -> Trees:
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    inputs, thresholds, left, right, shares = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "children_left", "children_right", "value")
    )
    children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
    children = np.where((left < 0)[:, None], np.arange(len(left))[:, None], children)
    return Trees(roots, np.maximum(inputs, 0).astype(np.int32), thresholds, children.astype(np.int32), shares[:, 0])
