"""Searching the scales beyond the nearest optimum, choosing the main kernel, and dropping parts that earn nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..kernels.base import Kernel
from .likelihood import CLEAR_GAIN, ROUGH_TOLERANCE
from .trial import Trial

_SERIAL_SIGNIFICANCE = 4.0
_SHORTENINGS = (4.0, 16.0, 64.0, 256.0)
_LEAST_SHARE = 0.005
_NEGLIGIBLE_LOSS = 0.5
_SLIGHT_NOISE = 0.2
_HOPELESS = 0.1
"""In nats a row."""


def with_short_scales(trial: Trial) -> Trial:
    """A search from smooth functions takes fast variation for noise, and no gradient leads out of that.

    It shows in the leave-one-out errors, which are then alike in rows that are neighbours along some input.
    """
    main, found = trial.model.parts[0], trial.approximation
    if not main.kernel.has_length_scale:
        return trial
    errors = trial.evidence.observations.tilted(trial.point, found.cavities).slope[:, 0]
    errors = (errors - errors.mean()) / (errors.std() or 1.0)
    order = np.argsort(trial.rows.Z, axis=0, kind="stable")
    are_apart = np.diff(np.take_along_axis(trial.rows.Z, order, axis=0), axis=0) > 0.0
    alike = (errors[order[1:]] * errors[order[:-1]] * are_apart).sum(axis=0) / np.sqrt(are_apart.sum(axis=0) + 1.0)
    if not alike.max() > _SERIAL_SIGNIFICANCE:
        return trial
    is_suspect = np.arange(trial.model.n_inputs) == main.hidden.owners[alike.argmax()]
    starts = {name: each.start for name, each in (trial.model.parameters() | trial.own).items()}
    probes = []
    for factor in _SHORTENINGS:
        point = starts | {"length_scale": starts["length_scale"] / factor}
        if "relevance" in point:
            point["relevance"] = np.where(is_suspect, 1.0, 1.0 / factor)
        if "part_weight" in point:
            point["part_weight"] = 1.5 * (np.arange(len(trial.model.parts)) == 0)
        probes.append(replace(trial, point={name: np.asarray(value) for name, value in point.items()}))
    rival = max(probes, key=lambda probe: probe.log_posterior).optimised(ROUGH_TOLERANCE)
    return rival if rival.log_posterior > trial.log_posterior else trial


def with_smooth_start(trial: Trial, smoothest: Kernel | None) -> Trial:
    """Where noise is slight, steps can take over a smooth function before the main part has grown to fit it.

    So the main part is also fitted alone, from its `smoothest` kernel, and the others then join it at the size of
    the noise.
    """
    model, scale, n = trial.model, trial.likelihood.scale, len(trial.rows)
    if smoothest is None or scale is None or trial.point[scale] > _SLIGHT_NOISE * model.spread:
        return trial
    starts = {name: np.asarray(each.start) for name, each in model.parameters().items()}
    is_main = np.arange(len(model.parts)) == 0
    alone = replace(trial, point=trial.point | starts | {scale: np.asarray(trial.own[scale].start)}).keeping(is_main)
    alone = replace(alone, point=alone.point | {"amplitude": starts["amplitude"]}).with_kernel(smoothest)
    alone = alone.optimised(_HOPELESS * n / 5.0)
    if alone.log_posterior_ratio < trial.log_posterior_ratio - _HOPELESS * n:
        return trial
    if (usual := model.parts[0].kernel) is not smoothest:
        alone = with_best_kernel(alone.optimised(ROUGH_TOLERANCE), [[usual]])
    weights = np.log(alone.point["amplitude"] / alone.point[scale]) * is_main
    point = starts | alone.point | {"part_weight": weights - weights.mean()}
    joined = replace(model, parts=(alone.model.parts[0], *model.parts[1:]))
    rival = replace(alone, model=joined, point={name: point[name] for name in trial.point}).optimised(ROUGH_TOLERANCE)
    return max(trial, alone, rival, key=lambda each: each.log_posterior_ratio)


def with_best_kernel(trial: Trial, paths: Sequence[Sequence[Kernel]]) -> Trial:
    """Walk along each path of kernels for the main part while the evidence clearly rises."""
    for path in paths:
        best = trial
        for kernel in path:
            rival = best.with_kernel(kernel).optimised(ROUGH_TOLERANCE)
            if not rival.log_posterior > best.log_posterior + CLEAR_GAIN / 3.0:
                break
            best = rival
        if best is not trial:
            return best
    return trial


def without_idle_parts(trial: Trial) -> Trial:
    """The main part always stays."""
    idle = trial.part_shares < _LEAST_SHARE
    idle[0] = False
    for index in np.flatnonzero(idle)[::-1]:
        fewer = trial.keeping(np.arange(len(trial.model.parts)) != index)
        if fewer.approximation.log_evidence > trial.approximation.log_evidence - _NEGLIGIBLE_LOSS:
            trial = fewer
    return trial
