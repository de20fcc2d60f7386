"""The twelve audio features of the 1HNBKM paper, for one clip or for a folder of labelled clips.

The paper only names its features. The definitions are ours, and docs/audio.md states them.
"""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
from scipy.special import entr

from .errors import InputError

__all__ = ["scene_features", "scene_table"]

_RATE = 16_000
_FRAME = 800  # 50 ms
_HOP = 400
_FRAMES_AT_ONCE = 2_000  # Bounds the memory that the spectra of a long recording take.
_ENERGY_BLOCKS = 10
_MEL_BANDS = 40
_ROLLOFF_SHARE = 0.85
_LOWEST_PITCH, _HIGHEST_PITCH = 60.0, 2_000.0
_VOICED_CORRELATION = 0.5
_NOISE_FLOOR = 1e-10  # A power of −100 dB: about the rounding noise of 16-bit sound.
_DYNAMIC_RANGE = 1e-6  # A frame 60 dB below the clip's loudest is a pause.

# The features in order, with the values of a steady sound that has no level, spectrum or pitch.
_SILENCE = {
    "rolloff_median": 0.0,
    "zero_crossing_rate": 0.0,
    "spectrogram_std": 0.0,
    "spectrogram_max": 0.0,
    "chroma_spread": 0.0,
    "chroma_change": 0.0,
    "energy_entropy": float(np.log2(_ENERGY_BLOCKS)),
    "pitch": 0.0,
    "mfcc1_max": 0.0,
    "mfcc1_max_to_mean": 1.0,
    "mfcc2_std": 0.0,
    "mfcc3_median": 0.0,
}

# Listing what to pass over, not what to read, means that a clip in an odd format is never lost unnoticed.
_NOT_AUDIO = {
    *(".csv", ".tsv", ".xlsx", ".parquet", ".npy", ".npz", ".db", ".belm"),
    *(".txt", ".md", ".pdf", ".docx", ".html", ".log", ".m3u"),
    *(".json", ".xml", ".yaml", ".yml", ".toml", ".ini", ".py", ".ipynb"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".zip", ".tar", ".gz"),
}


def scene_features(path: str | Path) -> pd.Series:
    """Describe a sound clip by the paper's twelve features.

    Parameters
    ----------
    path : str or Path
        A file that libsndfile reads (WAV, FLAC, Ogg, MP3, ...), of any sample rate and number of channels.

    Returns
    -------
    pandas.Series
        Twelve finite numbers, indexed by the features' names.

    Raises
    ------
    InputError
        If the file cannot be read as sound, or the ``audio`` extra is not installed.

    Examples
    --------
    >>> import soundfile
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     soundfile.write(f"{folder}/tone.wav", np.sin(2 * np.pi * 400 * np.arange(8_000) / 16_000), 16_000)
    ...     features = scene_features(f"{folder}/tone.wav")
    >>> round(features["pitch"], -1).item()
    400.0
    """
    try:
        return _summarise(_read(Path(path)))
    except _UnreadableClip as cause:
        raise InputError(f"{path}: {cause}") from cause


def scene_table(
    folder: str | Path, *, on_clip: Callable[[int, int], object] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Describe every clip under a folder that has one subfolder for each class.

    Parameters
    ----------
    folder : str or Path
        Hidden files and folders in it, and files that are plainly not sound, are passed over.
    on_clip : callable, optional
        Called as ``on_clip(done, total)`` after each clip, readable or not.

    Returns
    -------
    table : pandas.DataFrame
        A row for each clip, in path order: ``file`` (relative to `folder`), the features, and ``label``.
    problems : list of str
        A line ``"file: cause"`` for each clip that was left out.

    Raises
    ------
    InputError
        If no subfolder holds a clip, or the ``audio`` extra is not installed.

    Examples
    --------
    >>> import soundfile
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     Path(folder, "quiet").mkdir()
    ...     soundfile.write(f"{folder}/quiet/night.wav", np.zeros(8_000), 16_000)
    ...     table, problems = scene_table(folder)
    >>> table[["file", "label"]].to_numpy().tolist(), problems
    ([['quiet/night.wav', 'quiet']], [])
    """
    folder = Path(folder)
    clips = _find_clips(folder)
    rows, problems = [], []
    for done, clip in enumerate(clips, start=1):
        try:
            label = _label(clip)
            rows.append({"file": clip.as_posix(), **_summarise(_read(folder / clip)), "label": label})
        except _UnreadableClip as cause:
            problems.append(f"{clip.as_posix()}: {cause}")
        if on_clip is not None:
            on_clip(done, len(clips))
    return pd.DataFrame(rows, columns=["file", *_SILENCE, "label"]), problems


class _UnreadableClip(Exception):
    """A fault in one clip. The message leaves the file for the caller to name."""


def _libraries() -> tuple[ModuleType, ModuleType]:
    """Import librosa and soundfile, which are optional."""
    try:
        import librosa
        import soundfile
    except ImportError as error:
        raise InputError(
            f"Audio features need the audio extra ({error}). In a clone, run: pip install '.[audio]'"
        ) from error
    return librosa, soundfile


def _find_clips(folder: Path) -> list[Path]:
    """The files that may be sound, relative to the folder."""
    layout = "Give a folder with one subfolder of clips for each class."
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. {layout}")
    # Two patterns, because `**` alone would not enter a class's folder that is a symbolic link.
    files = [path for path in (*folder.glob("*"), *folder.glob("*/**/*")) if not path.is_dir()]
    clips = [clip for clip in sorted(path.relative_to(folder) for path in files) if _may_be_sound(clip)]
    if not any(clip.parent.name for clip in clips):
        raise InputError(f"No subfolder of {folder} holds a clip. {layout}")
    return clips


def _may_be_sound(file: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.parts)
    return not hidden and file.suffix.lower() not in _NOT_AUDIO


def _label(clip: Path) -> str:
    if not clip.parent.name:
        raise _UnreadableClip("has no class. Move it into its class's subfolder.")
    return clip.parts[0]


def _read(path: Path) -> np.ndarray:
    """The clip as one channel at the common rate, at least a frame long."""
    librosa, soundfile = _libraries()
    try:
        with path.open("rb") as file:
            channels, rate = soundfile.read(file, dtype="float32", always_2d=True)
    except OSError as error:
        raise _UnreadableClip(f"cannot be opened ({error.strerror}). Check the path.") from error
    # soundfile raises TypeError for a headerless .raw file, and NumPy the last two for a damaged length.
    except (soundfile.SoundFileError, TypeError, ValueError, MemoryError) as error:
        cause = str(getattr(error, "error_string", error)).rstrip(".")
        raise _UnreadableClip(f"cannot be decoded ({cause}). Save it as WAV, FLAC, Ogg or MP3.") from error
    if channels.size == 0:
        raise _UnreadableClip("holds no samples. Replace or remove it.")
    if not np.isfinite(channels).all():
        raise _UnreadableClip("holds samples that are NaN or infinite. Replace or remove it.")

    signal = channels.mean(axis=1, dtype=np.float64)
    signal -= signal.mean()  # Resampling would turn a constant offset into a click at each end.
    signal = librosa.resample(signal, orig_sr=rate, target_sr=_RATE)
    return librosa.util.fix_length(signal, size=max(len(signal), _FRAME))


def _summarise(signal: np.ndarray) -> pd.Series:
    """The twelve statistics, over the frames that are not pauses."""
    librosa, _ = _libraries()
    frames = librosa.util.frame(signal, frame_length=_FRAME, hop_length=_HOP, axis=0)
    power = np.concatenate([batch.var(axis=1) for batch in _batches(frames)])
    sounding = np.flatnonzero(power > max(_NOISE_FLOOR, _DYNAMIC_RANGE * power.max()))
    if sounding.size == 0:
        return pd.Series(_SILENCE)

    measured = [_measure(frames[rows]) for rows in _batches(sounding)]
    track = {name: np.concatenate([batch[name] for batch in measured]) for name in measured[0]}
    chroma_steps = np.abs(np.diff(track["chroma"], axis=0))
    mfcc1, mfcc2, mfcc3 = track["mfcc"].T
    features = {
        "rolloff_median": np.median(track["rolloff"]),
        "zero_crossing_rate": track["crossings"].mean(),
        "spectrogram_std": track["level"].std(),
        "spectrogram_max": track["level"].max(),
        "chroma_spread": track["chroma"].std(axis=1).mean(),
        "chroma_change": chroma_steps.mean() if chroma_steps.size else 0.0,
        "energy_entropy": track["entropy"].mean(),
        "pitch": track["pitch"].mean(),
        "mfcc1_max": mfcc1.max(),
        "mfcc1_max_to_mean": mfcc1.max() / mfcc1.mean(),
        "mfcc2_std": mfcc2.std(),
        "mfcc3_median": np.median(mfcc3),
    }
    return pd.Series(features, dtype=float)


def _batches(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _FRAMES_AT_ONCE] for start in range(0, len(rows), _FRAMES_AT_ONCE)]


def _measure(frames: np.ndarray) -> dict[str, np.ndarray]:
    """Short-term measures of (frames, samples) of sound; each has a row for each frame."""
    librosa, _ = _libraries()
    frames = frames - frames.mean(axis=1, keepdims=True)
    # With a window of unit norm, white noise of variance σ² has power σ² in every bin.
    window = librosa.util.normalize(librosa.filters.get_window("hann", _FRAME), norm=2)
    magnitude = np.abs(np.fft.rfft(frames * window)).T
    power = magnitude**2
    mel = librosa.feature.melspectrogram(S=power, sr=_RATE, n_fft=_FRAME, n_mels=_MEL_BANDS, norm=1)
    return {
        "rolloff": librosa.feature.spectral_rolloff(S=magnitude, sr=_RATE, roll_percent=_ROLLOFF_SHARE)[0],
        "crossings": np.diff(frames >= 0, axis=1).sum(axis=1) / _FRAME,
        "level": _decibels(magnitude.mean(axis=0) ** 2),
        "chroma": librosa.feature.chroma_stft(S=power, sr=_RATE, tuning=0.0, norm=1).T,
        "entropy": _energy_entropy(frames),
        "pitch": _pitch(frames),
        "mfcc": librosa.feature.mfcc(S=_decibels(mel), n_mfcc=3).T,
    }


def _decibels(power: np.ndarray) -> np.ndarray:
    """Level above the noise floor. It is never negative, so a mean of levels is safe to divide by."""
    return 10 * np.log10(1 + power / _NOISE_FLOOR)


def _energy_entropy(frames: np.ndarray) -> np.ndarray:
    """Entropy in bits of the way each frame's energy is shared among its blocks: low at an abrupt change."""
    energy = np.square(frames).reshape(len(frames), _ENERGY_BLOCKS, -1).sum(axis=2)
    return entr(energy / energy.sum(axis=1, keepdims=True)).sum(axis=1) / np.log(2)


def _pitch(frames: np.ndarray) -> np.ndarray:
    """Each frame's fundamental frequency in Hz, or 0 where it has none."""
    librosa, _ = _libraries()
    pitch = librosa.yin(frames, fmin=_LOWEST_PITCH, fmax=_HIGHEST_PITCH, sr=_RATE, frame_length=_FRAME, center=False)[
        :, 0
    ]
    # YIN finds a period even in noise, so check that the frame really repeats after it.
    period = np.rint(_RATE / pitch).astype(int)
    covariance = librosa.autocorrelate(frames) / np.arange(_FRAME, 0, -1)
    voiced = covariance[np.arange(len(frames)), period] > _VOICED_CORRELATION * covariance[:, 0]
    return np.where(voiced, pitch, 0.0)
