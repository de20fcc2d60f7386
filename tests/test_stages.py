"""What a log and a terminal show of a long job."""

import re

import pytest

from bayeselm.stages import advance, stage, stages, steps


def lines(capsys):
    """Without their times."""
    return [re.sub(r"^ *\d+ s  |, about \d+ s left", "", line) for line in capsys.readouterr().err.splitlines()]


def fit():
    with stages(shown=True):
        stage("Searching", until=0.5, work=2)
        advance(1)


def compare(total=2, shown=True):
    with steps(total, shown) as step:
        for name in ("ELM", "[b]"):
            step(name, 0)
            fit()
            step("", 1)


def test_a_quick_fit_is_silent_and_a_slow_one_is_not(capsys, monkeypatch):
    fit()
    assert lines(capsys) == []
    monkeypatch.setattr("bayeselm.stages.SECONDS_A_LINE", 0.0)
    fit()
    assert lines(capsys) == ["Searching: 0%", "Searching: 25%"]


@pytest.mark.parametrize(("total", "expected"), [(2, ["ELM: 0%", "[b]: 50%"]), (None, ["ELM", "[b]"])])
def test_each_step_is_announced_however_quick(capsys, total, expected):
    compare(total)
    assert lines(capsys) == expected


@pytest.mark.parametrize(("shown", "expected"), [(True, ["ELM: 0%", "ELM: 50%", "[b]: 50%", "[b]: 100%"]), (False, [])])
def test_the_fits_within_steps_are_silent(capsys, monkeypatch, shown, expected):
    monkeypatch.setattr("bayeselm.stages.SECONDS_A_LINE", 0.0)
    compare(shown=shown)
    assert lines(capsys) == expected


def test_a_terminal_gets_a_bar_and_its_cursor_back(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    compare()
    shown = capsys.readouterr().err
    assert "━" in shown and "[b]: 50%" in shown
    assert shown.count("\x1b[?25l") == shown.count("\x1b[?25h") == 1
