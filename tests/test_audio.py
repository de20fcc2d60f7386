import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.fft import idct
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import bayeselm
from bayeselm import audio
from bayeselm.audio import scene_features, scene_table
from bayeselm.errors import InputError

librosa = pytest.importorskip("librosa")
soundfile = pytest.importorskip("soundfile")

RATE = 16_000
DB_TO_MFCC = np.sqrt(40)  # An orthonormal DCT of 40 bands: the first coefficient is √40 times their mean.


def tone(hertz, seconds=1.0, rate=RATE):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate + 0.1)


def buzz(decibels, seconds=1.0, ripple=None):
    """A sound that repeats every frame, with a flat spectrum at this many dB above the noise floor.

    `ripple=(k, size)` adds the cosine over the mel bands that makes coefficient k (from 1) equal `size`.
    """
    bins = np.arange(401)
    level = np.full(401, float(decibels))
    if ripple:
        coefficient, size = ripple
        centres = librosa.mel_frequencies(42, fmax=RATE / 2)[1:-1]
        level += np.interp(20 * bins, centres, idct(size * np.eye(40)[coefficient - 1], norm="ortho"))
    # Only every fourth bin sounds, so the Hann window's three-bin peaks do not interfere.
    magnitude = np.sqrt(4 * 800 * 1e-10 * 10 ** (level / 10)) * (bins % 4 == 2)
    phase = np.exp(2j * np.pi * np.random.default_rng(0).random(401))
    return np.tile(np.fft.irfft(magnitude * phase), round(seconds * 20))


def noise(std=0.1, seconds=1.0):
    return np.random.default_rng(0).normal(0, std, round(seconds * RATE))


def write(path, signal, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, signal, rate, subtype="FLOAT" if path.suffix.lower() == ".wav" else None)
    return path


@pytest.fixture
def features(tmp_path):
    """The features of these pieces of sound, played one after another."""
    return lambda *pieces, rate=RATE: scene_features(write(tmp_path / "clip.wav", np.concatenate(pieces), rate))


def test_rolloff_is_a_tones_frequency_and_85_percent_of_a_flat_spectrum(features):
    assert features(tone(1000)).rolloff_median == approx(1000, abs=20)
    assert features(noise()).rolloff_median == approx(0.85 * 8000, rel=0.01)
    assert features(tone(1000, 2), tone(5000)).rolloff_median == approx(1000, abs=20)


def test_a_tone_crosses_zero_twice_a_cycle_and_noise_every_other_sample(features):
    assert features(tone(445)).zero_crossing_rate == approx(2 * 445 / RATE, abs=1 / 800)
    assert features(noise()).zero_crossing_rate == approx(0.5, abs=0.01)


def test_spectrogram_max_is_the_mean_magnitude_of_the_loudest_part(features):
    # The bins of white noise are Rayleigh distributed, with mean σ√π/2.
    expected = 100 + 20 * np.log10(0.1 * np.sqrt(np.pi) / 2)
    assert features(noise(0.01), noise(0.1)).spectrogram_max == approx(expected, abs=1)


def test_spectrogram_std_is_half_the_step_between_two_levels(features):
    assert features(buzz(70)).spectrogram_std == approx(0, abs=0.01)
    assert features(buzz(50, 2), buzz(70, 2)).spectrogram_std == approx(10, rel=0.02)


def test_chroma_spread_runs_from_a_flat_spectrum_to_a_single_note(features):
    # The filters overlap: a note gives its two neighbours e⁻² of its own weight.
    shares = np.zeros(12)
    shares[:3] = np.exp([-2, 0, -2])
    assert features(tone(3520)).chroma_spread == approx(np.std(shares / shares.sum()), rel=0.02)
    assert features(buzz(70)).chroma_spread < 0.02


def test_chroma_change_counts_changes_of_note_but_not_of_octave(features):
    assert features(tone(1760)).chroma_change == approx(0, abs=1e-6)
    # A tritone moves the whole share, a total step of 2, once in 78 steps of 12 classes.
    assert features(tone(1760), tone(2489)).chroma_change == approx(2 / (78 * 12), rel=0.05)
    # An octave leaves only the click of the join.
    assert features(tone(1760), tone(3520)).chroma_change < 0.5 / (78 * 12)


@pytest.mark.parametrize("blocks", [1, 4, 10])
def test_energy_entropy_is_the_logarithm_of_the_blocks_that_sound(features, blocks):
    frame = tone(1000, 0.05) * (np.arange(800) < 80 * blocks)
    assert features(np.tile(frame, 20)).energy_entropy == approx(np.log2(blocks), abs=1e-6)


@pytest.mark.parametrize("hertz", [70, 220, 1500])
def test_pitch_is_a_tones_frequency(features, hertz):
    assert features(tone(hertz)).pitch == approx(hertz, rel=0.01)


def test_pitch_finds_a_missing_fundamental_and_counts_noise_as_zero(features):
    assert features(tone(400) + tone(600)).pitch == approx(200, rel=0.01)
    assert features(noise()).pitch == 0
    assert features(tone(400), noise()).pitch == approx(200, rel=0.03)


def test_first_mfcc_follows_the_level(features):
    assert features(buzz(70)).mfcc1_max == approx(70 * DB_TO_MFCC, rel=0.005)
    assert features(buzz(70)).mfcc1_max_to_mean == approx(1)
    assert features(buzz(40, 2), buzz(80, 2)).mfcc1_max_to_mean == approx(80 / 60, rel=0.01)


def test_mfcc2_std_is_half_the_step_between_two_tilts(features):
    bright, dull = buzz(70, 2, ripple=(2, -30)), buzz(70, 2, ripple=(2, 30))
    assert features(bright).mfcc2_std == approx(0, abs=0.01)
    assert features(bright, dull).mfcc2_std == approx(30, rel=0.03)


def test_mfcc3_median_is_the_prevailing_curvature(features):
    assert features(buzz(70, 2, ripple=(3, 30)), buzz(70)).mfcc3_median == approx(30, abs=1)


@pytest.mark.parametrize(("rate", "offset"), [(RATE, 0.0), (44_100, 0.0), (44_100, 0.25)])
def test_silence_has_the_documented_values(features, rate, offset):
    silent = features(np.full(rate, offset), rate=rate)
    assert list(silent.index) == list(features(noise()).index)
    assert len(silent) == 12
    assert silent[silent != 0].to_dict() == approx({"energy_entropy": np.log2(10), "mfcc1_max_to_mean": 1})


def test_the_length_of_a_pause_does_not_matter(features):
    short, long = np.zeros(800), noise(1e-5 * 3, seconds=3) * (np.arange(3 * RATE) > 800)
    expected = features(short, buzz(80), short).to_dict()
    assert features(short, buzz(80), long).to_dict() == approx(expected, abs=1e-4)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("rate", [1_000, RATE, 192_000])
@pytest.mark.parametrize("samples", [1, 2, 100, 801])
def test_very_short_clips_are_finite(features, rate, samples):
    assert np.isfinite(features(noise()[:samples], rate=rate)).all()


@pytest.mark.parametrize("rate", [8_000, 22_050, 44_100, 96_000])
def test_the_sample_rate_does_not_matter(features, rate):
    def swell(rate):
        return (tone(300, rate=rate) + tone(900, rate=rate)) * np.hanning(rate)

    assert features(swell(rate), rate=rate).to_dict() == approx(features(swell(RATE)).to_dict(), rel=0.01)


def test_channels_are_averaged(features):
    left, right = tone(440), noise()
    expected = features((left + right) / 2).to_dict()
    assert features(np.column_stack([left, right])).to_dict() == approx(expected, rel=1e-4)


def test_batches_of_frames_do_not_change_the_result(features, monkeypatch):
    expected = features(tone(440), noise()).to_dict()
    monkeypatch.setattr(audio, "_FRAMES_AT_ONCE", 13)
    assert features(tone(440), noise()).to_dict() == approx(expected)


@pytest.mark.parametrize("suffix", ["flac", "ogg", "aiff"])
def test_other_formats_are_read(tmp_path, suffix):
    assert scene_features(str(write(tmp_path / f"a.{suffix}", tone(440)))).pitch == approx(440, rel=0.01)


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.wav", lambda path: None, "cannot be opened"),
        ("a.wav", lambda path: path.mkdir(), "cannot be opened"),
        ("a.wav", lambda path: path.write_text("not sound"), "cannot be decoded"),
        ("a.raw", lambda path: path.write_bytes(bytes(100)), "cannot be decoded"),
        (
            "a.ogg",
            lambda path: path.write_bytes(write(path, noise()).read_bytes()[:-2000]),
            "decoded|no samples",
        ),
        ("a.wav", lambda path: write(path, np.zeros(0)), "no samples"),
        ("a.wav", lambda path: write(path, np.array([0, np.nan])), "NaN"),
    ],
)
def test_an_unreadable_clip_is_named_in_one_line(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(InputError, match=rf"^.*{name}: .*({cause}).*$"):
        scene_features(tmp_path / name)


def test_a_table_has_the_readable_clips_and_names_the_others(tmp_path):
    for name in ["hum/a.wav", "hum/takes/b.WAV", "hum/.c.wav", ".trash/d.wav", "stray.wav"]:
        write(tmp_path / name, tone(440))
    write(tmp_path / "hiss/a.flac", noise())
    for name in ["hiss/broken.wav", "hiss/notes.TXT", "clips.csv"]:
        (tmp_path / name).write_text("not sound")
    progress = []

    table, problems = scene_table(tmp_path, on_clip=lambda *counts: progress.append(counts))

    hum = scene_features(tmp_path / "hum/a.wav")
    assert list(table.columns) == ["file", *hum.index, "label"]
    assert list(table["file"]) == ["hiss/a.flac", "hum/a.wav", "hum/takes/b.WAV"]
    assert list(table["label"]) == ["hiss", "hum", "hum"]
    assert table.loc[1, hum.index].to_dict() == hum.to_dict()
    assert [problem.split(": ")[0] for problem in problems] == ["hiss/broken.wav", "stray.wav"]
    assert "cannot be decoded" in problems[0]
    assert "has no class" in problems[1]
    assert progress == [(done, 5) for done in range(1, 6)]


def test_a_class_folder_may_be_a_link(tmp_path):
    write(tmp_path / "elsewhere/a.wav", tone(440))
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips/hum").symlink_to(tmp_path / "elsewhere")
    assert list(scene_table(tmp_path / "clips")[0]["file"]) == ["hum/a.wav"]


def test_a_folder_without_classes_is_refused(tmp_path):
    write(tmp_path / "a.wav", tone(440))
    with pytest.raises(InputError, match="No subfolder"):
        scene_table(tmp_path)
    with pytest.raises(InputError, match="not a folder"):
        scene_table(tmp_path / "a.wav")


def test_a_missing_extra_stops_the_table_and_is_named(tmp_path, monkeypatch):
    write(tmp_path / "hum/a.wav", tone(440))
    monkeypatch.setitem(sys.modules, "librosa", None)
    with pytest.raises(InputError, match=r"pip install .\.\[audio\]"):
        scene_table(tmp_path)


@pytest.mark.slow
def test_the_default_classifier_recognises_real_sounds(data_dir):
    table, problems = scene_table(data_dir / "audio_clips")
    folds = pd.read_csv(data_dir / "audio_clips/clips.csv", index_col="file")["fold"]
    predicted = cross_val_predict(
        bayeselm.KernelMachineClassifier(random_state=0),
        table.drop(columns=["file", "label"]),
        table["label"],
        cv=PredefinedSplit(folds[table["file"]]),
    )
    assert problems == []
    assert len(table) == len(folds)
    assert np.mean(predicted == table["label"]) >= 0.82
