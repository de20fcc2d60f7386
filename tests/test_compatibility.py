"""Every name, argument position, default, flag and output column that release 3's manual shows is still there.

`released.json` is what `surface` gave under that release, less the members and flags that neither the README, the pages
of docs/ nor the generated reference names.
"""

import inspect
import json
import re
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import bayeselm as be
from bayeselm.cli import main
from bayeselm.cli.app import app

MODULES = ["", ".audio", ".examples", ".kernels", ".likelihoods", ".likelihoods.predictive", ".plots"]
HOOKS = {
    "Likelihood": ["distribution", "parameters", "link", "is_impossible", "log_density", "pymc_distribution"],
    "Kernel": ["correlation", "parameters", "embed", "with_slope"],
}
RELEASED = Path(__file__).with_name("released.json")


def public():
    for ending in MODULES:
        module = import_module(f"bayeselm{ending}")
        yield from ((f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)
    datasets = import_module("bayeselm.papers.datasets")
    yield from ((f"{datasets.__name__}.{name}", each) for name, each in vars(datasets).items() if name[:5] == "load_")


def members(name, cls):
    """A likelihood's or a kernel's other members serve the solvers."""
    if re.fullmatch(r"bayeselm\.(kernels|likelihoods)\.\w+", name):
        return HOOKS.get(cls.__name__, [])
    found = {*dir(cls), *getattr(cls, "__dataclass_fields__", ())}
    return sorted(each for each in found if each[0] != "_" and not each.endswith("_request"))


def arguments(function):
    """Each with its default if that is plain, and with a star if it cannot be given by position."""
    found = []
    for each in inspect.signature(function).parameters.values():
        is_plain = isinstance(each.default, str | int | float | None)
        default = "" if each.default is each.empty else f"={each.default!r}" if is_plain else "=..."
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            found.append(f"{'*' * (each.kind == each.KEYWORD_ONLY)}{each.name}{default}")
    return found


def is_ours(function):
    return inspect.isroutine(function) and (getattr(function, "__module__", None) or "").startswith("bayeselm")


def names_and_arguments():
    names, signatures = {"bayeselm": []}, {}
    for name, thing in public():
        names["bayeselm"].append(name)
        functions = {name: thing}
        if inspect.isclass(thing):
            names[name] = members(name, thing)
            functions = {f"{name}.{each}": getattr(thing, each, None) for each in names[name]}
            functions |= {} if name.endswith("Predictive") else {name: thing.__init__}
        signatures |= {label: arguments(each) for label, each in functions.items() if is_ours(each)}
    return names, signatures


def flags():
    commands = typer.main.get_command(app).commands
    options = {name: [each for each in command.params if each.opts[0][0] == "-"] for name, command in commands.items()}
    return {
        name: [flag for each in own for flag in (*each.opts, *each.secondary_opts)] for name, own in options.items()
    }


def columns(folder):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=40), "b": rng.normal(size=40)})
    table = X.assign(y=X["a"] + rng.normal(size=40), z=rng.normal(size=40), c=np.where(X["b"] > 0, "up", "down"))
    regressor, classifier = be.ELMRegressor(5, random_state=0), be.ELMClassifier(5, random_state=0)
    fitted = be.ELMRegressor(5, random_state=0).fit(X, table["y"])
    tables = {
        "compare": be.compare(regressor, X, table["y"], folds=2),
        "compare, several targets": be.compare(regressor, X, table[["y", "z"]], folds=2),
        "compare, classes": be.compare(classifier, X, table["c"], folds=2),
        "importance": be.importance(regressor, X, table["y"], folds=2),
        "effects": be.effects(fitted, X),
        "explain": be.explain(fitted, X[:2]),
    }
    runs = {
        "number": "-t y --drop z --drop c -m elm",
        "several targets": "-t y -t z --drop c -m elm",
        "classes": "-t c --drop y --drop z -m linear",
    }
    with chdir(folder):
        table.to_csv("t.csv", index=False)
        for name, options in runs.items():
            assert main(f"fit t.csv -q {options}".split()) == 0
            for command in ("predict model.belm t.csv --explain", "suggest model.belm t.csv -n 1"):
                assert main([*command.split(), "-o", "out.csv"]) == 0
                tables[f"bayeselm {command.split()[0]}, {name}"] = pd.read_csv("out.csv")
        assert main(f"compare t.csv -q {runs['number']} --folds 2 -o out.csv".split()) == 0
        tables["bayeselm compare"] = pd.read_csv("out.csv")
    return {name: list(each.columns) for name, each in tables.items()}


def surface(folder):
    names, signatures = names_and_arguments()
    return {"names": names, "arguments": signatures, "flags": flags(), "columns": columns(folder)}


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """For each kind, what each released thing had then and has now."""
    now, then = surface(tmp_path_factory.mktemp("surface")), json.loads(RELEASED.read_text(encoding="utf-8"))
    return {kind: {name: (old, now[kind].get(name, [])) for name, old in then[kind].items()} for kind in then}


@pytest.mark.parametrize("kind", ["names", "flags"])
def test_nothing_is_gone(pairs, kind):
    assert {name: gone for name, (old, new) in pairs[kind].items() if (gone := set(old) - set(new))} == {}


@pytest.mark.parametrize("kind", ["arguments", "columns"])
def test_each_keeps_its_place_and_new_ones_come_last(pairs, kind):
    assert {name: (old, new) for name, (old, new) in pairs[kind].items() if new[: len(old)] != old} == {}


def test_new_arguments_are_optional(pairs):
    for name, (old, new) in pairs["arguments"].items():
        assert [each for each in new if "=" not in each] == [each for each in old if "=" not in each], name
