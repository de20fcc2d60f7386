"""Times, dates and durations get the right result in each of their forms, or a refusal that says what to do."""

import numpy as np
import pandas as pd
import pytest

import bayeselm as be

HOURS = pd.Series(pd.date_range("2022-01-03", periods=60, freq="h"))
DAYS = pd.Series(pd.date_range("2021-11-20", periods=60, freq="3D"))
Y = np.arange(60.0)


def line(column):
    return be.ELMRegressor(be.IdentityLayer(), ridge=0).fit(pd.DataFrame({"when": column}), Y)


def predicted(model, column):
    return model.predict(pd.DataFrame({"when": column}))


@pytest.mark.parametrize("spelled", [lambda times: times, lambda times: times.astype(str)], ids=["typed", "text"])
def test_times_with_and_without_a_zone_are_not_mixed(spelled):
    zoned = HOURS.dt.tz_localize("Asia/Tokyo")
    model = line(spelled(zoned))
    np.testing.assert_allclose(predicted(model, spelled(zoned.dt.tz_convert("Europe/Oslo"))), Y, atol=1e-6)
    with pytest.raises(be.InputError, match="held times with a zone in training"):
        predicted(model, spelled(HOURS))
    with pytest.raises(be.InputError, match="held times without a zone in training"):
        predicted(line(spelled(HOURS)), spelled(zoned))
    with pytest.raises(be.InputError, match=r"with a zone, such as .* and without one"):
        line(pd.concat([zoned[:30].astype(str), HOURS[30:].astype(str)]))


@pytest.mark.parametrize("kind", [int, float, str])
@pytest.mark.parametrize("layout", ["%Y%m%d", "%d%m%Y", "%m%d%Y", "%Y%m%d%H%M"])
def test_dates_written_as_digits_are_dates(layout, kind):
    model = line(digits := DAYS.dt.strftime(layout).astype(kind))
    np.testing.assert_allclose(predicted(model, digits), Y, atol=1e-6)
    np.testing.assert_allclose(predicted(model, DAYS), Y, atol=1e-6)


@pytest.mark.parametrize("layout", ["%d%b%Y", "%A, %B %d, %Y", "%a %d %b %Y", "%Y%m%dT%H%M%S"])
def test_dates_as_other_programs_spell_them_are_dates(layout):
    np.testing.assert_allclose(predicted(line(DAYS.dt.strftime(layout).str.upper()), DAYS), Y, atol=1e-6)


def test_other_numbers_of_eight_digits_stay_numbers():
    amounts = 20_220_000 + 37 * Y
    np.testing.assert_allclose(predicted(line(amounts), amounts), Y, atol=1e-6)


@pytest.mark.parametrize("name", ["exposure", "sample_weight"])
@pytest.mark.parametrize("form", [pd.Series, np.asarray, list])
def test_a_duration_has_no_unit_to_be_an_amount_in(name, form):
    with pytest.raises(be.InputError, match=f"{name} must hold numbers .*choose the unit"):
        be.BayesianELMRegressor(5).fit(Y[:, None], Y, **{name: form(pd.to_timedelta(1 + Y, unit="D"))})


def test_a_duration_is_not_given_to_a_model_of_plain_numbers():
    waits = pd.to_timedelta(pd.Series(Y), unit="D")
    np.testing.assert_allclose(predicted(line(waits), waits.astype("timedelta64[s]")), Y, atol=1e-6)
    with pytest.raises(be.InputError, match="held plain numbers in training, and now holds durations"):
        predicted(line(Y), waits)


def test_a_learner_proposes_durations_as_durations():
    waits = pd.DataFrame({"when": pd.to_timedelta(Y, unit="D")})
    learner = be.ActiveLearner(be.BayesianELMRegressor(5, random_state=0), goal="maximize").tell(waits, np.sin(Y / 20))
    assert learner.ask(n=2, bounds={})["when"].between(*waits["when"].iloc[[0, -1]]).all()


def test_a_date_is_one_group_in_all_its_forms():
    rng = np.random.default_rng(0)
    X, days = rng.normal(size=(60, 1)), DAYS[np.arange(60) // 6]
    y = X[:, 0] + np.repeat(rng.normal(0.0, 3.0, 10), 6) + rng.normal(0.0, 0.1, 60)
    model = be.BayesianELMRegressor(5, likelihood="gaussian", random_state=0).fit(X, y, groups=days.to_numpy())
    for groups in (days, days.to_numpy("datetime64[D]"), days.dt.date, days.dt.strftime("%Y-%m-%d"), list(days)):
        assert np.std(model.predict(X, groups=groups) - y) < 0.2


def test_a_moment_is_one_group_in_every_zone():
    moments, y = DAYS[np.arange(60) // 6].dt.tz_localize("Europe/Oslo"), np.arange(60) // 6 + 0.1 * np.sin(Y)
    X = np.random.default_rng(0).normal(size=(60, 1))
    model = be.BayesianELMRegressor(5, likelihood="gaussian", random_state=0).fit(X, y, groups=moments)
    for groups in (moments.dt.tz_convert("Asia/Tokyo"), moments.astype(str)):
        assert np.std(model.predict(X, groups=groups) - y) < 0.2


@pytest.mark.parametrize("event", [int, float])
def test_survival_records_are_never_taken_for_two_targets(event):
    records = np.array([*zip(np.arange(60) % 2, Y + 1, strict=True)], dtype=[("event", event), ("time", float)])
    with pytest.raises(be.InputError, match=r"need an event of type bool.*censored=\(event == 0\)"):
        be.BayesianELMRegressor(5).fit(Y[:, None], records)
