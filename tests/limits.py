"""Lowering the engine's limits, so that small tables take the routes of large ones."""

from bayeselm.budget import Budget


def lower(monkeypatch, **limits):
    for name, value in limits.items():
        monkeypatch.setattr(Budget, name, value)
