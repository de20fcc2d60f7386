"""Lowering the engine's limits, so that small tables take the routes of large ones."""

from importlib import import_module

_MODULES = [
    import_module(f"bayeselm.{name}")
    for name in (
        "data.chunks",
        "fitted",
        "estimators.streaming",
        *(f"selection.{each}" for each in ("calibration", "conditioning", "ensembles", "fit", "members", "training")),
    )
]


def lower(monkeypatch, **limits):
    """In each module that has the constant, since several import it by name."""
    for name, value in limits.items():
        holders = [module for module in _MODULES if hasattr(module, name)]
        assert holders, f"The engine has no limit called {name}."
        for module in holders:
            monkeypatch.setattr(module, name, value)
