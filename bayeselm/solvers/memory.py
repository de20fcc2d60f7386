"""Refusing an exact fit that would not fit in memory, before it allocates."""

import contextlib
from pathlib import Path

import psutil

from ..errors import InputError

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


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


def exact_fit_bytes(n_rows: int, n_groups: int) -> int:
    """A factor for each noise, and two more n×n arrays of working space."""
    return 8 * n_rows**2 * (n_groups + 2)


def require_room_for_exact_fit(n_rows: int, n_groups: int) -> None:
    needed, available = exact_fit_bytes(n_rows, n_groups), available_bytes()
    if needed > available:
        raise InputError(
            f"An exact fit of {n_rows:,} rows needs about {needed / 1e9:,.1f} GB of memory, and "
            f'{available / 1e9:,.1f} GB is free. Use approximation="auto", "neighbors" or "inducing".'
        )
