"""Writing and reading fitted models, as records of the kinds in `schema`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from hashlib import sha256
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..components import Component
from ..errors import InputError, warn
from ..fitted import Fitted
from ..hidden.base import HiddenLayer, describe_inputs
from ..priors import Prior
from . import format2, format3
from .archive import damaged, read_archive, write_archive
from .format1 import upgraded
from .schema import LAYERS, RECORDS

_KINDS = {cls: kind for kind, (cls, _) in (RECORDS | LAYERS).items()}
_CONVERTERS = {1: format2.CONVERTERS, 2: format2.CONVERTERS, 3: format3.CONVERTERS}
_DERIVED = ("n_units_", "n_features_in_", "feature_names_in_")


class Saved(NamedTuple):
    estimator: str
    settings: dict[str, Any]
    """Its constructor's arguments."""
    fitted: Fitted


def write(saved: Saved, path: str | PathLike[str], inputs: Sequence[str | Path] = ()) -> None:
    """`inputs` are files that must not be overwritten."""
    writer = _Writer()
    document = {
        "written_by": f"bayeselm {version('bayeselm')}",
        "estimator": saved.estimator,
        "fit": writer.value(saved.fitted),
        "settings": writer.settings(saved.settings),
    }
    if reading := getattr(saved.fitted.layer, "_reading", None):
        document["reading"] = reading
    write_archive(Path(path), document, writer.arrays, inputs)


def read(path: str | PathLike[str]) -> Saved:
    document, arrays = read_archive(Path(path))
    try:
        if document["version"] == 1:
            document |= {name: upgraded(document[name]) for name in ("settings", "fit")}
        reader = _Reader(arrays, _CONVERTERS.get(document["version"], {}))
        saved = Saved(str(document["estimator"]), reader.value(document["settings"]), reader.value(document["fit"]))
        # Parts that do not fit together show here, and not in the middle of someone's predictions.
        saved.fitted.readout.check(np.zeros((1, len(saved.fitted.encoder.owners))))
        saved.fitted.layer._reading = document.get("reading")
        if document["version"] <= 3:
            return saved._replace(settings=format3.with_positions(saved.settings, saved.fitted))
        return saved
    except InputError:
        raise
    except Exception as error:
        raise damaged(repr(str(path)), f"its parts do not fit together ({type(error).__name__})") from error


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._files: dict[Hashable, str] = {}

    def value(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return {"kind": "list", "items": self.value(tuple(value))}
        if isinstance(value, tuple) and type(value) not in _KINDS:
            return [self.value(item) for item in value]
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, Prior):
            return {"kind": "prior", "distribution": value.distribution, "parameters": value.parameters}
        if isinstance(value, HiddenLayer):
            return self._layer(value)
        if isinstance(value, Component):
            return {"kind": "component", "class": value.saved_name(), "state": self.value(vars(value))}
        if isinstance(value, FrozenEstimator):
            return self.value(value.estimator)
        if (kind := _KINDS.get(type(value))) in RECORDS:
            return {"kind": kind} | {field: self.value(getattr(value, field)) for field in RECORDS[kind][1].split()}
        if isinstance(value, Mapping) and not all(isinstance(key, str) for key in value):
            return {"kind": "pairs", "items": self.value(tuple(value.items()))}
        if isinstance(value, Mapping):
            return {"kind": "mapping", "items": {str(key): self.value(item) for key, item in value.items()}}
        raise InputError(f"Only numbers and text can be saved, not {value!r}; if it is a label, fit on y.astype(str).")

    def settings(self, settings: dict[str, Any]) -> Any:
        """Constructor arguments. They matter only to a later fit, so an odd one does not stop a save."""
        items = {}
        for name, value in settings.items():
            try:
                items[name] = self.value(value)
            except InputError:
                items[name] = None
                if name != "random_state":
                    warn(f"{name} is not plain data, and is saved as None.")
        return {"kind": "mapping", "items": items}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind not in "biuf":
            return {"kind": "labels", "items": self.value(tuple(array.tolist()))}
        # Equal arrays share a file, as the members of a stack hold the same rows.
        content = array.dtype.str, array.shape, np.isfortran(array), sha256(array.tobytes()).digest()
        name = self._files.setdefault(content, f"arrays/{len(self._files)}.npy")
        self.arrays[name] = array
        return {"kind": "array", "file": name}

    def _layer(self, layer: Any) -> dict[str, Any]:
        """A user's layer is saved under its class's name, with the attributes that it has learned."""
        record = {"kind": _KINDS.get(type(layer), "own layer"), "settings": self.settings(layer.get_params(deep=False))}
        if record["kind"] == "own layer":
            learned = {
                name: value for name, value in vars(layer).items() if name.endswith("_") and name not in _DERIVED
            }
            record |= {"class": layer.saved_name(), "learned": self.value(learned)}
        if hasattr(layer, "n_units_"):
            record |= {"encoding": self.value(layer._encoder), "units": self.value(layer._units)}
            record |= {
                name: self.value(getattr(layer, f"{name}_"))
                for name in LAYERS.get(record["kind"], (None, ""))[1].split()
            }
        if (tree := getattr(layer, "_draws", None)) is not None:
            record["draws"] = {name: self._group(group) for name, group in tree.children.items()}
        return record

    def _group(self, group: Any) -> dict[str, Any]:
        return {str(name): [list(each.dims), self._array(each.to_numpy())] for name, each in group.variables.items()}


class _Reader:
    def __init__(self, arrays: dict[str, np.ndarray], converters: Mapping[str, Callable[..., Any]]) -> None:
        """A converter builds today's object from the fields of an earlier format's record."""
        self.arrays, self.converters = arrays, converters

    def value(self, record: Any) -> Any:
        if isinstance(record, list):
            return tuple(map(self.value, record))
        if not isinstance(record, dict):
            return record
        match kind := record["kind"]:
            case "array":
                return self.arrays[record["file"]]
            case "list":
                return list(self.value(record["items"]))
            case "labels":
                return np.array(record["items"], dtype=object)
            case "mapping":
                return {key: self.value(item) for key, item in record["items"].items()}
            case "pairs":
                return dict(self.value(record["items"]))
            case "component":
                return Component.restored(record["class"], self.value(record["state"]))
            case "prior":
                return Prior(record["distribution"], **record["parameters"])
            case "own layer":
                layer = self._layer(record, Component.named(record["class"], HiddenLayer), "")
                for name, value in self.value(record["learned"]).items():
                    setattr(layer, name, value)
                return layer
        if kind in self.converters:
            return self.converters[kind](
                **{name: self.value(value) for name, value in record.items() if name != "kind"}
            )
        if kind in LAYERS:
            return self._layer(record, *LAYERS[kind])
        cls, fields = RECORDS[kind]
        # A field that came after an earlier format takes its default, which gives the earlier behaviour.
        stored = [field for field in fields.split() if field in record or not self.converters]
        return cls(**{field: self.value(record[field]) for field in stored})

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
