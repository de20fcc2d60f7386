"""Where parallel chains run: in forked processes, in spawned ones that leave the user's script alone, or here."""

import multiprocessing
import sys
import threading
from importlib import import_module
from multiprocessing.context import BaseContext, SpawnContext, SpawnProcess
from types import ModuleType

# A spawned chain imports this module first, and so meets PyMC without its start-up notices.
import_module("..graphs.backend", __package__)

_MAIN_LOCK = threading.Lock()


def may_start_processes() -> bool:
    """A daemon, such as a Dask worker, may not; a joblib worker hands down a start method that children lack."""
    is_standard = _default_method() in multiprocessing.get_all_start_methods()
    return is_standard and not multiprocessing.current_process().daemon


def chain_context(asked: str | BaseContext | None) -> BaseContext:
    """The context that starts the chains, given `pm.sample`'s `mp_ctx`."""
    context = asked if isinstance(asked, BaseContext) else multiprocessing.get_context(asked or _default_method())
    return context if context.get_start_method() == "fork" else _ScriptlessContext()


def _default_method() -> str:
    return multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]


class _ScriptlessProcess(SpawnProcess):
    """A spawned process normally runs the main script again, and hangs its parent if that has no `__main__` guard.

    A chain needs nothing from the script, because PyMC sends whatever was defined there by value.
    """

    def start(self) -> None:
        with _MAIN_LOCK:
            main, nameless = sys.modules["__main__"], ModuleType("__main__")
            vars(nameless).update(vars(main), __file__=None, __spec__=None)
            sys.modules["__main__"] = nameless
            try:
                super().start()
            finally:
                sys.modules["__main__"] = main


class _ScriptlessContext(SpawnContext):
    Process = _ScriptlessProcess
