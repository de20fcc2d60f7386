"""The converter from format 1, whose models have one part and Gaussian noise of one width."""

from typing import Any

_KERNELS = {"rbf": "RBF", "matern52": "Matern52", "matern32": "Matern32", "matern12": "Matern12"}
_UNITS = {
    "projection units": "ProjectionUnits",
    "radial units": "RadialUnits",
    "ellipsoid units": "EllipsoidUnits",
    "identity units": "IdentityUnits",
}
_RENAMED = {"own_share": "intercept_share", "caution": "damping"}
_NEW_FIELDS: dict[str, dict[str, Any]] = {
    "fit": {"other_layers": [], "weight_unit": None, "extras": {"kind": "mapping", "items": {}}, "n_left_out": 0},
    "table encoding": {"donors": None},
    "numeric column": {"is_whole": False},
    "text column": {"pooled": None},
    "readout": {"kind": "gaussian readout", "positions": None},
    "kernel prior": {"group_variance": 0.0},
    "exact posterior": {"variances": None, "groups": None},
    "neighbour posterior": {"variances": None},
    "rows": {"weights": None, "exposure": None, "groups": None},
}


def upgraded(record: Any) -> Any:
    """A format 1 document, or a part of one, in format 2. No number changes."""
    if isinstance(record, list):
        return [upgraded(item) for item in record]
    if not isinstance(record, dict):
        return record
    if (kind := record.get("kind")) in ("prior", "labels"):
        return record
    if not isinstance(kind, str):
        return {name: upgraded(value) for name, value in record.items()}
    fields: dict[Any, Any] = {_RENAMED.get(name, name): upgraded(value) for name, value in record.items()}
    if kind in _UNITS:
        return _component(
            _UNITS[kind], {"width" if name == "size" else name: fields[name] for name in fields.keys() - {"kind"}}
        )
    if kind in ("kernel prior", "inducing features"):
        fields["kernel"] = _component(_KERNELS[fields["kernel"]], {})
    if kind == "kernel prior":
        term = {"kind": "term", "states": fields.pop("states"), "kernel": fields.pop("kernel"), "share": 1.0}
        fields["covariance"] = {"kind": "covariance", "terms": [term], "constant": 0.0}
    return fields | _NEW_FIELDS.get(kind, {})


def _component(name: str, state: dict[str, Any]) -> dict[str, Any]:
    return {"kind": "component", "class": name, "state": {"kind": "mapping", "items": state}}
