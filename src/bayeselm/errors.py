"""The errors and warnings that bayeselm raises on its own account."""


class InputError(ValueError):
    """Data, a file or an option cannot be used. The message is one line: the cause, then the way out."""


class DataWarning(UserWarning):
    """Rows were usable only after a repair, such as filling in an empty cell."""


class SamplingWarning(UserWarning):
    """A sampler will be slow, or its draws should not be trusted as they are."""
