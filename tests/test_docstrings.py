"""Every public class and function documents each parameter and attribute in place, and has an example."""

import dataclasses
import inspect
import re
from importlib import import_module

import pytest
from samples import messy
from sklearn.base import BaseEstimator, is_classifier

import bayeselm as be
from bayeselm.components import Component

ENDINGS = ["", ".audio", ".examples", ".kernels", ".likelihoods", ".likelihoods.predictive", ".plots"]
MODULES = [import_module(f"bayeselm{ending}") for ending in ENDINGS]
PUBLIC = {name: getattr(module, name) for module in MODULES for name in module.__all__}
HOOKS = {
    "Likelihood": ["distribution", "parameters", "link", "is_impossible", "log_density", "pymc_distribution"],
    "Kernel": ["correlation", "with_slope"],
}


class Squares(be.Layer):
    """A `Layer` is only ever fitted as a subclass."""

    def states(self, Z):
        return Z**2


def methods(cls):
    """A likelihood's or a kernel's other methods serve the solvers."""
    if issubclass(cls, Component):
        return {name: getattr(cls, name) for name in HOOKS.get(cls.__name__, [])}
    found = inspect.getmembers(cls, inspect.isroutine)
    return {name: each for name, each in found if name[0] != "_" and is_ours(each)}


def is_ours(function):
    return (getattr(function, "__module__", None) or "").startswith("bayeselm")


METHODS = {each.__qualname__: each for cls in PUBLIC.values() if inspect.isclass(cls) for each in methods(cls).values()}


def described(thing, section):
    """The names in one section of a numpydoc docstring that have a description of their own."""
    found = re.search(rf"^{section}\n-+\n(.*?)(?=^\w[\w ]*\n-+\n|\Z)", inspect.cleandoc(thing.__doc__), re.M | re.S)
    entries = re.findall(r"^(\S[^:\n]*?)(?: :.*)?\n +(\S.*)", found[1], re.M) if found else []
    names = (names for names, text in entries if not re.match(r"As (for|in) `[\w.]+`\.$", text))
    return {name.strip(" *") for each in names for name in each.split(",")}


def parameters(thing):
    if inspect.isclass(thing):
        # A predictive distribution is only ever returned, and an error takes only its message.
        if thing.__name__.endswith("Predictive") or not is_ours(thing.__init__):
            return set()
        thing = thing.__init__
    return set(inspect.signature(thing).parameters) - {"self", "args"}


@pytest.mark.parametrize("name", [*PUBLIC, *METHODS])
def test_each_parameter_is_described_in_place(name):
    thing = (PUBLIC | METHODS)[name]
    assert thing.__doc__ and described(thing, "Parameters") == parameters(thing)


@pytest.mark.parametrize("name", PUBLIC)
def test_there_is_an_example(name):
    assert re.search(r"^Examples\n-+\n.*^>>> ", inspect.cleandoc(PUBLIC[name].__doc__), re.M | re.S)


@pytest.mark.parametrize(
    "name", [name for name, each in PUBLIC.items() if BaseEstimator in getattr(each, "__mro__", ())]
)
def test_each_fitted_attribute_is_described(name):
    (X, y), model = messy(30), Squares() if name == "Layer" else PUBLIC[name]()
    model.fit(X, y > y.median() if is_classifier(model) else y)
    assert described(PUBLIC[name], "Attributes") == {each for each in dir(model) if re.fullmatch(r"[a-z]\w*_", each)}


@pytest.mark.parametrize("name", ["Predictive", "ClassPredictive"])
def test_each_attribute_of_a_prediction_is_described(name):
    cls = PUBLIC[name]
    names = {*dir(cls), *(field.name for field in dataclasses.fields(cls))} - methods(cls).keys()
    assert described(cls, "Attributes") == {each for each in names if each[0] != "_"}
