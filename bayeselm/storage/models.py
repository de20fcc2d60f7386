"""Saving and loading estimators, as records of the kinds in `schema`."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..components import Component
from ..errors import InputError, warn
from ..estimators.base import Estimator
from ..hidden.base import describe_inputs
from ..priors import Prior
from .archive import damaged, read_archive, write_archive
from .format1 import upgraded
from .schema import ESTIMATORS, LAYERS, OPTIONAL_FIELDS, RECORDS

_KINDS = {cls: kind for kind, (cls, _) in (RECORDS | LAYERS).items()}


def save(model: Estimator, path: str | PathLike[str], inputs: Sequence[str | Path] = ()) -> None:
    """`inputs` are files that must not be overwritten."""
    writer = _Writer()
    document = {
        "written_by": f"bayeselm {version('bayeselm')}",
        "estimator": next(kind for kind, cls in ESTIMATORS.items() if isinstance(model, cls)),
        "fit": writer.value(model._fitted),
        "settings": writer.settings(model),
    }
    if reading := getattr(model.hidden_, "_reading", None):
        document["reading"] = reading
    write_archive(Path(path), document, writer.arrays, inputs)


def load(path: str | PathLike[str]) -> Any:
    """Open a model written by `save` or `bayeselm fit`. No code in the file is run, and PyMC is not imported.

    Parameters
    ----------
    path : str or Path
        A file from this release or an earlier one.

    Returns
    -------
    estimator
        Fitted, and predicting as it did when it was saved.

    Raises
    ------
    InputError
        If the file is damaged or too new, or uses a likelihood or kernel of yours that is not yet defined.

    Examples
    --------
    >>> import bayeselm as be
    >>> from tempfile import TemporaryDirectory
    >>> model = be.ELMRegressor(random_state=0).fit([[1.0], [2.0], [3.0]], [2.0, 4.0, 6.0])
    >>> with TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.belm")
    ...     loaded = be.load(f"{folder}/model.belm")
    >>> bool(loaded.predict([[2.5]]) == model.predict([[2.5]]))
    True
    """
    document, arrays = read_archive(Path(path))
    reader = _Reader(arrays)
    try:
        if document["version"] == 1:
            document |= {name: upgraded(document[name]) for name in ("settings", "fit")}
        model = ESTIMATORS[document["estimator"]](**reader.value(document["settings"]))
        fitted = reader.value(document["fit"])
        # Parts that do not fit together show here, and not in the middle of someone's predictions.
        fitted.readout.check(np.zeros((1, len(fitted.layer._encoder.owners))))
        model._adopt(fitted).hidden_._reading = document.get("reading")
        return model
    except InputError:
        raise
    except Exception as error:
        raise damaged(repr(str(path)), f"its parts do not fit together ({type(error).__name__})") from error


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def value(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | tuple) and type(value) not in _KINDS:
            return [self.value(item) for item in value]
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, Prior):
            return {"kind": "prior", "distribution": value.distribution, "parameters": value.parameters}
        if isinstance(value, Component):
            return {"kind": "component", "class": value.saved_name(), "state": self.value(vars(value))}
        if isinstance(value, FrozenEstimator):
            return self.value(value.estimator)
        if (kind := _KINDS.get(type(value))) in LAYERS:
            return self._layer(kind, value)
        if kind in RECORDS:
            return {"kind": kind} | {field: self.value(getattr(value, field)) for field in RECORDS[kind][1].split()}
        if isinstance(value, Mapping):
            return {"kind": "mapping", "items": {str(key): self.value(item) for key, item in value.items()}}
        raise InputError(f"Only numbers and text can be saved, not {value!r}; if it is a label, fit on y.astype(str).")

    def settings(self, estimator: Any) -> Any:
        """Constructor arguments. They matter only to a later fit, so an odd one does not stop a save."""
        items = {}
        for name, value in estimator.get_params(deep=False).items():
            try:
                items[name] = self.value(value)
            except InputError:
                items[name] = None
                if name != "random_state":
                    warn(f"{name} is not plain data, and is saved as None.")
        return {"kind": "mapping", "items": items}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind not in "biuf":
            return {"kind": "labels", "items": self.value(array.tolist())}
        name = next((name for name, seen in self.arrays.items() if seen is array), f"arrays/{len(self.arrays)}.npy")
        self.arrays[name] = array
        return {"kind": "array", "file": name}

    def _layer(self, kind: str, layer: Any) -> dict[str, Any]:
        record = {"kind": kind, "settings": self.settings(layer)}
        if hasattr(layer, "n_units_"):
            record |= {"encoding": self.value(layer._encoder), "units": self.value(layer._units)}
            record |= {name: self.value(getattr(layer, f"{name}_")) for name in LAYERS[kind][1].split()}
        if (tree := getattr(layer, "_draws", None)) is not None:
            record["draws"] = {name: self._group(group) for name, group in tree.children.items()}
        return record

    def _group(self, group: Any) -> dict[str, Any]:
        return {str(name): [list(each.dims), self._array(each.to_numpy())] for name, each in group.variables.items()}


class _Reader:
    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.arrays = arrays

    def value(self, record: Any) -> Any:
        if isinstance(record, list):
            return tuple(map(self.value, record))
        if not isinstance(record, dict):
            return record
        match kind := record["kind"]:
            case "array":
                return self.arrays[record["file"]]
            case "labels":
                return np.array(record["items"], dtype=object)
            case "mapping":
                return {key: self.value(item) for key, item in record["items"].items()}
            case "component":
                return Component.restored(record["class"], self.value(record["state"]))
            case "prior":
                return Prior(record["distribution"], **record["parameters"])
        if kind in LAYERS:
            return self._layer(record, *LAYERS[kind])
        (cls, fields), record = RECORDS[kind], OPTIONAL_FIELDS.get(kind, {}) | record
        return cls(**{field: self.value(record[field]) for field in fields.split()})

    def _layer(self, record: dict[str, Any], cls: type, learned: str) -> Any:
        layer = cls(**self.value(record["settings"]))
        if "units" in record:
            layer._encoder, layer._units = self.value(record["encoding"]), self.value(record["units"])
            layer.n_units_ = layer._units.size
            describe_inputs(layer, layer._encoder)
            for name in learned.split():
                value = self.value(record[name])
                setattr(layer, f"{name}_", list(value) if isinstance(value, tuple) else value)
        if "draws" in record:
            import xarray

            groups = {
                name: {key: self.value(pair) for key, pair in group.items()} for name, group in record["draws"].items()
            }
            layer._draws = xarray.DataTree.from_dict({name: xarray.Dataset(group) for name, group in groups.items()})
        return layer
