"""The seam between the two stacks: PyMC 5 with ArviZ 0.23 (Python 3.11), and PyMC 6 with ArviZ 1.

Inside the package results are `xarray.DataTree`s, as on the new stack. ArviZ's packages are versioned
apart, and pip may mix old with new, so each function here tests for the feature that it needs.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any


@contextmanager
def without_import_notices() -> Iterator[None]:
    """Hide the old ArviZ's daily notice of changes to come, and PyTensor's of a compiler that we do not use."""
    logger = logging.getLogger("pytensor.configdefaults")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            yield
    finally:
        logger.disabled = was_disabled


def as_tree(result: Any) -> Any:
    """What a sampler returned, as a DataTree."""
    return result.to_datatree() if hasattr(result, "to_datatree") else result


def to_user_format(tree: Any) -> Any:
    """A DataTree as the functions of the installed `arviz` accept it."""
    with without_import_notices():
        import arviz

    # Looked up directly, because ArviZ 1 answers to the old name with a warning.
    if "from_datatree" not in vars(arviz):
        return tree
    return arviz.InferenceData(attrs=tree.attrs, **{name: group.to_dataset() for name, group in tree.children.items()})


def elpd_data(**fields: Any) -> Any:
    """Pointwise scores in the container that `arviz_stats.compare` ranks."""
    from arviz_stats import utils

    if hasattr(utils, "ELPDDataLOO"):
        return utils.ELPDDataLOO(**fields)
    return utils.ELPDData(kind="loo", **fields)


def compare(scores: dict[str, Any]) -> Any:
    """ArviZ's comparison, unrounded."""
    import arviz_stats

    with warnings.catch_warnings():
        # Its use of pandas is not our users' concern, and its search for weights may step on a zero.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "divide by zero|invalid value", RuntimeWarning)
        rounds = "round_to" in signature(arviz_stats.compare).parameters
        return arviz_stats.compare(scores, **({"round_to": "none"} if rounds else {}))
