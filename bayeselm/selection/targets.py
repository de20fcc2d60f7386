"""Fitting several targets one by one."""

from collections.abc import Callable

from ..errors import InputError
from ..readouts.base import Readout
from ..readouts.per_target import PerTarget
from .training import Training


def for_each_target(training: Training, fit: Callable[[Training], Readout]) -> PerTarget:
    names = training.coords["output"]
    own = [training.of_output(m) for m in range(len(names))]
    if few := [name for name, each in zip(names, own, strict=True) if len(each.sample) < 2]:
        raise InputError(f"The target {few[0]!r} is measured on fewer than two rows; leave it out.")
    return PerTarget.of([fit(each) for each in own], names)
