"""The errors and warnings that bayeselm raises on its own account."""

import inspect
import warnings


class InputError(ValueError):
    """Data, a file or an option cannot be used. The message is one line: the cause, then the way out.

    Examples
    --------
    >>> import bayeselm as be
    >>> try:
    ...     be.ELMRegressor(ridge=-1).fit([[1.0], [2.0]], [1.0, 2.0])
    ... except be.InputError as error:
    ...     print(error)
    ridge must be "auto", zero or a positive number; got -1.
    """


class DataWarning(UserWarning):
    """Rows were usable only after a repair, such as filling in an empty cell.

    Examples
    --------
    >>> import bayeselm as be
    >>> model = be.ELMRegressor(random_state=0).fit([[1.0], [2.0], [3.0]], [2.0, 4.0, 6.0])
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = model.predict([[float("nan")]])
    >>> caught[0].category.__name__
    'DataWarning'
    """


class SamplingWarning(UserWarning):
    """A sampler will be slow, or its draws should not be trusted as they are.

    Examples
    --------
    To stop a script at doubtful draws, turn the warning into an error:

    >>> import bayeselm as be
    >>> warnings.simplefilter("error", be.SamplingWarning)
    """


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package, however deep the call."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "bayeselm":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
