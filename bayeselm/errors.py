"""The errors and warnings that bayeselm raises on its own account."""

import inspect
import warnings


class InputError(ValueError):
    """Data, a file or an option cannot be used. The message is one line: the cause, then the way out."""


class DataWarning(UserWarning):
    """Rows were usable only after a repair, such as filling in an empty cell."""


class SamplingWarning(UserWarning):
    """A sampler will be slow, or its draws should not be trusted as they are."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package, however deep the call."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "bayeselm":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
