"""Refusing a fit that memory cannot hold, before any of it is taken."""

import contextlib
from pathlib import Path

import psutil

from ..errors import InputError
from ..training import Training

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_BYTES_A_PAIR = 24
"""Of rows, in an exact fit: for the factor, and for two more arrays of working space."""


def check_approximation(training: Training, approximation: str) -> None:
    if training.everything is None and approximation in ("exact", "neighbors"):
        raise InputError(
            f'approximation="{approximation}" keeps every row in memory; for a table that is streamed or on '
            'a cluster, use "inducing".'
        )
    if approximation == "exact" and (needed := _BYTES_A_PAIR * training.count**2) > (available := available_bytes()):
        raise InputError(
            f"An exact fit of {training.count:,} rows needs about {needed / 1e9:,.1f} GB of memory, and "
            f'{available / 1e9:,.1f} GB is free. Use approximation="auto", "neighbors" or "inducing".'
        )


def available_bytes() -> int:
    """The least of what the machine, its container and this process's own limit leave free."""
    process = psutil.Process()
    room = [psutil.virtual_memory().available]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            room.append(int(path.read_text()) - process.memory_info().rss)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(limit - process.memory_info().vms)
    return min(room)
