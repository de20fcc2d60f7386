"""Keeping with a model how its training table was read, as plain data that is saved with it."""

from typing import Any

from ..errors import InputError
from ..estimators.base import Estimator
from .files.options import Kind, Reading


def remember(model: Estimator, reading: Reading, exposure: str | None = None) -> None:
    # On the layer, which holds the rules for the columns: `partial_fit` keeps both, and a new `fit` drops both.
    kinds = {name: kind._asdict() for name, kind in reading.kinds.items()}
    model.hidden_._reading = reading._asdict() | {"kinds": kinds} | ({"exposure": exposure} if exposure else {})


def remembered(model: Estimator) -> Reading:
    """Empty for a model that was fitted in Python, or saved without its reading."""
    if not (saved := getattr(model.hidden_, "_reading", None)):
        return Reading()
    try:
        fields: dict[str, Any] = {name: value for name, value in saved.items() if name != "exposure"}
        fields["kinds"] = {name: Kind(**kind) for name, kind in saved["kinds"].items()}
        return Reading(**fields)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError("The model's record of how its table was read is damaged; fit it again.") from error


def remembered_exposure(model: Estimator) -> str | None:
    """The name of the column that held the training rows' exposure."""
    saved = getattr(model.hidden_, "_reading", None)
    return name if isinstance(saved, dict) and isinstance(name := saved.get("exposure"), str) else None
