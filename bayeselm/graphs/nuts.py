"""One run of NUTS on a PyMC model, by PyMC's sampler or by nutpie: every draw, or an exception."""

import warnings
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits
from xarray import DataTree

from ..errors import InputError, SamplingWarning, warn
from ..graphs.backend import QuadPotentialFullAdapt, pm, quiet_sampler
from ..versions import as_tree
from .laplace import Curvature
from .processes import chain_context, may_start_processes

Settings = dict[str, Any]
"""Arguments of `pm.sample`, with `target_accept` at the top and the sampler's other options under "nuts"."""

STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "tree_depth": "depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
    "reached_max_treedepth": "maxdepth_reached",
}
"""What every run records: PyMC's names, which are ours, and nutpie's."""

_LEAST = {"draws": 1, "chains": 1, "tune": 0, "cores": 1}
_CALM_TUNING = {"step_scale": 0.5, "gamma": 0.15}
"""A good guess leaves the step size nearly known. PyMC's own search swings widely, and a short one ends too low."""
_FOR_NUTPIE = {*_LEAST, "target_accept", "nuts", "nuts_sampler", "random_seed", "progressbar", "quiet", "initvals"}


def read_options(options: Mapping[str, Any] | None) -> Settings:
    """A user's `sampler_kwargs`, checked, and with each option in one place however it was spelled."""
    settings = {name: value for name, value in (options or {}).items() if value is not None or name == "random_seed"}
    nuts: dict[str, Any] = {}
    for name in ("nuts", "nuts_sampler_kwargs"):
        if not isinstance(given := settings.pop(name, {}), Mapping):
            raise InputError(f"sampler_kwargs[{name!r}] must be a dict; got {given!r}.")
        nuts |= given
    for name in ("target_accept", "max_treedepth"):
        if name in settings and nuts.setdefault(name, settings[name]) != settings.pop(name):
            raise InputError(f"sampler_kwargs gives {name} twice, once inside 'nuts'; keep one.")
    if "target_accept" in nuts:
        settings["target_accept"] = accept = nuts.pop("target_accept")
        if not (isinstance(accept, float | np.floating) and 0 < accept < 1):
            raise InputError(f"target_accept must lie between 0 and 1; got {accept!r}.")
    for name, least in _LEAST.items():
        if name in settings and not (isinstance(settings[name], int | np.integer) and settings[name] >= least):
            raise InputError(f"sampler_kwargs[{name!r}] must be a whole number of at least {least}.")
    return settings | {"nuts": nuts}


def parallel_chains(settings: Settings) -> int:
    """How many chains run at once."""
    if settings.get("nuts_sampler") != "nutpie" and not may_start_processes():
        return 1
    return int(min(settings.get("cores", cpu_count()), settings["chains"]))


def run_nuts(model: pm.Model, settings: Settings, guess: Curvature | None = None) -> DataTree:
    """The groups `posterior` and `sample_stats`. `settings` must hold draws, tune and chains.

    Chains start at `initvals`, or else at the model's initial point, and without jitter. PyMC's sampler takes its first
    mass matrix from `guess`. Judging convergence is left to the caller.
    """
    settings = {"nuts_sampler": "pymc", "nuts": {}, "progressbar": False} | settings
    settings["cores"] = parallel_chains(settings)
    if settings["nuts_sampler"] == "nutpie" and (ignored := sorted(settings.keys() - _FOR_NUTPIE)):
        warn(f"nutpie has no use for these sampler_kwargs: {', '.join(ignored)}.", SamplingWarning)
    with quiet_sampler(), threadpool_limits(1):
        return _nutpie(model, settings) if settings["nuts_sampler"] == "nutpie" else _pymc(model, settings, guess)


def _refusal(error: Exception) -> InputError:
    reason = str(error).strip().partition("\n")[0]
    return InputError(f"The sampler refused sampler_kwargs: {reason}")


def _pymc(model: pm.Model, settings: Settings, guess: Curvature | None) -> DataTree:
    try:
        tree = as_tree(pm.sample(model=model, **_pymc_arguments(model, settings, guess)))
    except (TypeError, ValueError) as error:
        if "Not enough samples" in str(error):
            raise KeyboardInterrupt from None
        if isinstance(error, InputError) or (isinstance(error, TypeError) and "keyword argument" not in str(error)):
            raise
        raise _refusal(error) from error
    # PyMC answers Ctrl-C with part of a run, which must not pass for a fit.
    if tree["posterior"].sizes["chain"] * tree["posterior"].sizes["draw"] < settings["chains"] * settings["draws"]:
        raise KeyboardInterrupt
    return tree


def _pymc_arguments(model: pm.Model, settings: Settings, guess: Curvature | None) -> Settings:
    arguments: Settings = {"init": "adapt_diag", "quiet": not settings["progressbar"], "blas_cores": None}
    arguments |= settings
    if "target_accept" in arguments:
        arguments["nuts"] = arguments["nuts"] | {"target_accept": arguments.pop("target_accept")}
    if guess is not None:
        size, covariance = len(guess.mode), guess.root @ guess.root.T
        # One window, since a second would forget the guess and start again from a few draws.
        potential = QuadPotentialFullAdapt(size, guess.mode, covariance, 20 + 8 * size, settings["tune"] + 1)
        step = pm.NUTS(model=model, **{"potential": potential} | _CALM_TUNING | arguments.pop("nuts"))
        arguments = {"step": step} | arguments
    if arguments["cores"] > 1:
        arguments["mp_ctx"] = context = chain_context(arguments.get("mp_ctx"))
        if context.get_start_method() != "fork":
            # Only a fork inherits our limit of one BLAS thread.
            arguments["blas_cores"] = arguments["blas_cores"] or arguments["cores"]
    else:
        arguments["callback"] = _ending_together(arguments.get("callback"), settings["tune"] + settings["draws"])
    return arguments | {"compute_convergence_checks": False}


def _ending_together(callback: Callable[..., None] | None, length: int) -> Callable[..., None]:
    """When chains run in turn, PyMC answers Ctrl-C by going on to the next. This ends those at their first draw."""
    counter = count()

    def check(trace: Any, draw: Any) -> None:
        if next(counter) < draw.chain * length:
            raise KeyboardInterrupt
        if callback is not None:
            callback(trace=trace, draw=draw)

    return check


def _nutpie(model: pm.Model, settings: Settings) -> DataTree:
    """Called directly, because `pm.sample` jitters its starts, and hides Ctrl-C."""
    try:
        import nutpie
    except ImportError as error:
        raise InputError('nuts_sampler="nutpie" needs that package: pip install nutpie.') from error

    options = {"maxdepth" if name == "max_treedepth" else name: value for name, value in settings["nuts"].items()}
    backends = {name: options.pop(name) for name in ("backend", "gradient_backend") if name in options}
    starts = settings.get("initvals")
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Numba will use object mode|Cannot cache compiled function|.*faster on contiguous"
        )
        # nutpie takes one start for all chains.
        start = starts[0] if isinstance(starts, list | tuple) else starts
        compiled = nutpie.compile_pymc_model(model, initial_points=start, jitter_rvs=set(), **backends)
    try:
        running = nutpie.sample(
            compiled,
            **{name: int(settings[name]) for name in ("draws", "chains", "cores")},
            tune=max(int(settings["tune"]), 1),
            target_accept=settings.get("target_accept", 0.8),
            seed=int(np.random.default_rng(settings.get("random_seed")).integers(2**30)),
            progress_bar=bool(settings["progressbar"]) and not settings.get("quiet"),
            save_warmup=False,
            blocking=False,
            **options,
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise _refusal(error) from error
    try:
        tree = as_tree(running.wait())
    except KeyboardInterrupt:
        running.cancel()
        raise
    names = [variable.name for variable in model.free_RVs + model.deterministics]
    statistics = tree["sample_stats"].to_dataset()[list(STATISTICS.values())].drop_attrs()
    statistics = statistics.rename({theirs: ours for ours, theirs in STATISTICS.items()})
    counts = {name: statistics[name].astype(np.int64) for name in ("tree_depth", "n_steps")}
    groups = {"posterior": tree["posterior"].to_dataset()[names], "sample_stats": statistics.assign(counts)}
    return DataTree.from_dict(groups)
