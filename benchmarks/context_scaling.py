"""How the radial layers' fits grow from 10,000 to 100,000 rows. Linear growth gives ratios of at most 10."""

import time
import tracemalloc

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_friedman1

from bayeselm import ContextRBF, FuzzyRBF, RandomRBF

SIZES = (10_000, 100_000)
LAYERS = (
    ContextRBF(4, 4, width=16),
    ContextRBF(4, 4, width=16, covariance="full"),
    ContextRBF(),
    FuzzyRBF(16),
    RandomRBF(16, random_state=0),
)


def measure(layer, n_rows):
    """The least processor seconds of three fits, and the peak megabytes of a fourth, which tracing slows."""
    X, y = make_friedman1(n_rows, n_features=10, noise=1.0, random_state=0)
    seconds = []
    for _ in range(3):
        began = time.process_time()
        clone(layer).fit(X, y)
        seconds.append(time.process_time() - began)
    tracemalloc.start()
    clone(layer).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak / 1e6


def main():
    print("| Layer | Seconds | Ratio | Peak MB | Ratio |\n| --- | ---: | ---: | ---: | ---: |")
    for layer in LAYERS:
        seconds, peaks = np.array([measure(layer, n_rows) for n_rows in SIZES]).T
        print(
            f"| `{layer!r}` | {seconds[0]:.2f} → {seconds[1]:.2f} | {seconds[1] / seconds[0]:.1f} "
            f"| {peaks[0]:.1f} → {peaks[1]:.1f} | {peaks[1] / peaks[0]:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
