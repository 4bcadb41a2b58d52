"""What is expected of a batch follows the weekday and the time of year."""

import numpy as np
import pytest
from shops import TRAINED, alerts, changed, fit, replay, shop_day

from scalegate.drift.forecast.seasons import Seasons


def quiet_sundays(day):
    batch = shop_day(day, rows=200, sunday=0.15)
    return changed(batch, "amount", lambda x: x - 25 * (day % 7 == 6))


def seasonal(day, as_if=None):
    return changed(shop_day(day), "amount", lambda x: (x - 30 * np.cos(2 * np.pi * (as_if or day) / 365.25)).round(2))


def test_a_quiet_sunday_is_normal_and_such_a_tuesday_is_not():
    fitted = fit(quiet_sundays)
    past = replay(fitted, map(quiet_sundays, range(TRAINED, TRAINED + 29)))
    assert not any(report.problems for report in past)
    tuesday = quiet_sundays(TRAINED + 34)
    tuesday["at"] -= np.timedelta64(5, "D")
    for earlier in (past, []):
        assert {(each.column, each.kind) for each in fitted.check(tuesday, earlier).alerts} == {
            (None, "volume"),
            ("amount", "shift"),
        }


@pytest.mark.parametrize("trained", [366, 731])
def test_a_summer_level_in_january_is_not_normal(trained):
    fitted = fit(seasonal, trained)
    assert alerts(replay(fitted, map(seasonal, range(trained, trained + 200)))) == []
    for past in (replay(fitted, map(seasonal, range(trained, trained + 10))), []):
        assert alerts([fitted.check(seasonal(trained + 10, as_if=190), past)]) == [(0, "amount", "shift")]
        assert fitted.check(seasonal(trained + 10), past).status == "pass"


def test_weekday_and_season_are_recovered_and_growth_is_not_taken_for_either():
    days, rng = np.arange(800), np.random.default_rng(0)
    pattern = 2.0 * (days % 7 == 3) + 3 * np.sin(2 * np.pi * days / 365.2425)
    series = np.column_stack([pattern, days / 100, 0 * days]) + rng.normal(0, 0.3, (800, 3))
    series[rng.random(series.shape) < 0.2] = np.nan
    seasons = Seasons.of("day", days)
    weights, _ = seasons.learn(days, series)
    assert np.abs(seasons.terms(days) @ weights[:, 0] - pattern).max() < 0.15
    assert not weights[1:, 1:].any()
