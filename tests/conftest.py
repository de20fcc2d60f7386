import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")
# PyTensor makes a great many small objects. Recording where, and sweeping them often, takes a quarter of its time.
os.environ.setdefault("PYTENSOR_FLAGS", "traceback__limit=0")
gc.set_threshold(100_000)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all the audio: two that fill librosa's Numba cache at once can corrupt it, and then crash."""
    for item in items:
        if "audio" in item.nodeid:
            item.add_marker(pytest.mark.xdist_group("audio"))


@pytest.fixture(autouse=True)
def no_lines_of_progress(monkeypatch):
    """What a test reads on standard error must not depend on the machine's speed."""
    monkeypatch.setattr("bayeselm.stages.SECONDS_A_LINE", float("inf"))


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets, which are not part of the project."""
    folder = os.environ.get("BAYESELM_DATA")
    if not folder:
        pytest.skip("needs real data: set BAYESELM_DATA to its folder")
    return Path(folder)
