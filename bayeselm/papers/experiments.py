"""Every experiment of the two papers, by the name that `bayeselm reproduce` takes."""

from collections.abc import Callable
from pathlib import Path

from .active_learning import reproduce_active_learning
from .cgmm_elm import reproduce_auto_mpg, reproduce_iris
from .kernel_machine import reproduce_audio_scenes, reproduce_california, reproduce_pima, reproduce_songs

EXPERIMENTS: dict[str, Callable[..., Path]] = {
    "iris": reproduce_iris,
    "auto-mpg": reproduce_auto_mpg,
    "pima": reproduce_pima,
    "songs": reproduce_songs,
    "california": reproduce_california,
    "audio-scenes": reproduce_audio_scenes,
    "active-learning": reproduce_active_learning,
}
