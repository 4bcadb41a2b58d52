"""Drift with a history: ordinary periods set the bands."""

import numpy as np
import pandas as pd
import pytest

import scalegate
from scalegate.drift.baseline.bands import Bands, learn_bands
from scalegate.drift.statistics import LEVEL, OF_NUMBERS, Statistic
from scalegate.version.artifact import Artifact
from scalegate.version.effective import EffectiveConfig

TIMED = {"time": "at", "split": {"by": "none"}}
START = pd.Timestamp("2024-01-01")


def days(first, count, rows=96, seed=0, ramp=0.0):
    """Each day has its own level, with a deviation of 1, and load peaks at noon. `ramp` is added over 30 days."""
    rng = np.random.default_rng([seed, first])
    day, hour = np.repeat(np.arange(count), rows), np.tile(np.arange(rows) * 24 / rows, count)
    level = rng.normal(size=(2, count))[:, day] + [[ramp], [0]] * np.minimum((day + 1) / 30, 1)
    return pd.DataFrame(
        {
            "at": START + pd.to_timedelta(first + day, "D") + pd.to_timedelta(hour, "h"),
            "temp": 20 + level[0] + rng.normal(size=len(day)),
            "load": 50 + level[1] - 6 * np.cos(hour * np.pi / 12) + rng.normal(size=len(day)),
            "site": rng.choice(["a", "b"], len(day)),
        }
    )


def by_day(table):
    return [rows for _, rows in table.groupby(table["at"].dt.date)]


def kinds(report):
    return [(finding.column, finding.kind) for finding in report.problems]


@pytest.fixture(scope="module")
def fitted():
    return scalegate.fit(days(0, 200), TIMED)


def test_ordinary_days_do_not_warn_although_they_differ_from_the_pool(fitted):
    later = by_day(days(200, 100))
    uncalibrated = scalegate.fit(days(0, 200), {"split": {"by": "none"}})
    assert sum(bool(fitted.check(day).problems) for day in later) <= 1
    assert sum(bool(uncalibrated.check(day).problems) for day in later[:20]) > 8


def test_a_day_beyond_all_others_warns(fitted):
    assert kinds(fitted.check(days(200, 1).eval("temp = temp + 9"))) == [("temp", "shift")]


def test_a_band_has_two_sides_and_ignores_one_freak_on_each():
    values = np.random.default_rng(0).normal(size=99)
    bands = Bands({"level": learn_bands(np.append(values[:-1], 1e9)[None], 99, 0.01)[0]}, 99, 1e-3)
    assert [bands.exceeded(LEVEL, value) for value in (-9, -2.5, 2.5, 9)] == [True, False, False, True]


def test_times_that_became_zero_are_noticed(fitted):
    assert ("at", "extreme") in kinds(fitted.check(days(200, 1).assign(at=pd.Timestamp(0))))


def test_one_freak_day_in_training_does_not_hide_drift():
    train = days(0, 40)
    train.loc[train["at"].dt.day_of_year == 9, "temp"] += 30
    assert kinds(scalegate.fit(train, TIMED).check(days(200, 1).eval("temp = temp + 12"))) == [("temp", "shift")]


def test_part_of_a_day_is_held_to_the_bands_of_such_parts(fitted):
    reports = [fitted.check(day.iloc[start : start + 24]) for day in by_day(days(200, 10)) for start in (0, 36)]
    assert not any(report.problems for report in reports)
    assert "part_period" in {finding.kind for finding in reports[0].findings}
    assert kinds(fitted.check(days(200, 1).head(24).eval("temp = temp * 100"))) == [("temp", "unit_change")]


def test_many_days_at_once_pass_and_one_broken_day_among_them_shows(fitted):
    month = days(200, 30)
    assert fitted.check(month).status == "pass"
    month.loc[:95, "temp"] *= 100
    assert kinds(fitted.check(month)) == [("temp", "unit_change")]


@pytest.mark.parametrize("rows", [24, 300])
def test_a_whole_day_with_too_few_or_too_many_rows_warns(fitted, rows):
    assert kinds(fitted.check(days(200, 1, rows))) == [(None, "volume")]


@pytest.mark.parametrize(
    ("table", "period"), [(days(0, 30), "day"), (days(0, 200, rows=4), "week"), (days(0, 2, rows=1440), "hour")]
)
def test_the_period_is_chosen_from_the_data_and_recorded(table, period):
    assert scalegate.fit(table, TIMED).artifact.baseline.calendar.period == period


def test_too_little_history_is_said_and_gross_faults_still_show():
    fitted = scalegate.fit(days(0, 4), TIMED | {"drift": {"period": "day"}})
    assert "4 days of history is too little" in str(fitted.report)
    assert fitted.check(days(4, 1)).status == "pass"
    assert kinds(fitted.check(days(4, 1).eval("load = -load"))) == [("load", "sign_flip")]


def test_training_files_stand_for_past_batches(tmp_path):
    for number, day in enumerate(by_day(days(0, 40))):
        day.drop(columns="at").to_parquet(tmp_path / f"{number:02}.parquet")
    fitted = scalegate.fit(tmp_path, {"split": {"by": "none"}})
    assert fitted.artifact.baseline.period == "file"
    assert not any(fitted.check(day.drop(columns="at")).problems for day in by_day(days(40, 20)))


def test_columns_that_repeat_the_date_or_count_rows_do_not_warn():
    def dated(table):
        when = table["at"].dt
        return table.assign(year=when.year, mnth=when.month, instant=(table["at"] - START) // pd.Timedelta("15min"))

    assert scalegate.fit(dated(days(0, 90)), TIMED).check(dated(days(600, 1))).status == "pass"


def test_a_column_missing_without_its_companion_warns_though_outages_are_common():
    def with_outages(table, seed):
        rng = np.random.default_rng(seed)
        down = rng.random(len(table)) < np.repeat(rng.random(len(table) // 96) ** 3, 96)
        return table.assign(temp=table.temp.mask(down), load=table.load.mask(down))

    fitted, day = scalegate.fit(with_outages(days(0, 100), 0), TIMED), days(100, 1)
    gaps = np.arange(96) % 3 == 0
    assert fitted.check(day.assign(temp=day.temp.mask(gaps), load=day.load.mask(gaps))).status == "pass"
    assert kinds(fitted.check(day.assign(temp=day.temp.mask(gaps)))) == [("temp", "missing")]


def replayed(fitted, table):
    reports = []
    for day in by_day(table):
        reports.append(fitted.check(day, reports))
    return reports


def test_a_slow_ramp_is_found_as_a_trend(fitted):
    runs = [replayed(fitted, days(200, 40, seed=seed, ramp=1)) for seed in range(8)]
    assert sum(any(("temp", "trend") in kinds(report) for report in run) for run in runs) >= 6


def test_ordinary_days_and_a_repeated_day_make_no_trend(fitted):
    assert sum(bool(report.problems) for report in replayed(fitted, days(200, 100, seed=1))) <= 1
    warm = days(200, 1).eval("temp = temp + 2.5")
    assert kinds(fitted.check(warm, [fitted.check(warm)] * 30)) == [(None, "resent")]


def test_history_shows_the_trend_that_apply_recorded(cli, here, fitted):
    scalegate.Store("artifacts").save(fitted)
    for day in by_day(days(200, 14).eval("temp = temp + 2")):
        day.to_parquet("day.parquet")
        assert cli("apply", "day.parquet", "--out", "out.parquet").code == 0
    assert "temp has been creeping up" in cli("history").out


def test_the_version_stays_small_however_many_periods_it_saw():
    table = days(0, 1500, rows=200)
    assert len(scalegate.fit(table, TIMED).artifact.to_json()) < 4 * 8_000


def test_a_backtest_replays_forward_and_names_the_broken_day(cli, here):
    table = days(0, 60)
    table.loc[table["at"].dt.date.astype(str) == "2024-02-20", "load"] *= 1000
    table.sample(frac=1, random_state=0).to_csv("past.csv", index=False)
    (here / "config.yaml").write_text("time: at")
    result = cli("backtest", "past.csv", "--json", "--refit-every", "15").json
    assert [fit["source"] for fit in result["fits"]] == ["2024-01-01 to 2024-01-30", "2024-01-01 to 2024-02-14"]
    assert [report["source"] for report in result["reports"] if report["status"] != "pass"] == ["2024-02-20"]
    assert "1 of 12 days (8.3%) would have warned" in cli("backtest", "past.csv", "--train", "0.8").out
    assert not (here / "artifacts").exists()


def test_a_backtest_needs_a_time_column(cli):
    days(0, 20).to_csv("past.csv", index=False)
    ran = cli("backtest", "past.csv")
    assert (ran.code, "needs a column of dates" in ran.err) == (2, True)


@pytest.mark.parametrize(("column", "value", "kind"), [("temp", np.nan, "missing"), ("load", 0.0, "stuck")])
def test_a_whole_column_warns_though_much_of_it_often_looks_so(column, value, kind):
    rng, table = np.random.default_rng(0), days(0, 100)
    share = np.repeat(0.57 * rng.random(100) ** 4, 96)
    table[column] = table[column].mask(rng.random(len(table)) < share, value)
    assert kinds(scalegate.fit(table, TIMED).check(days(100, 1).assign(**{column: value}))) == [(column, kind)]


def test_a_version_is_not_judged_on_a_statistic_that_it_never_learned(monkeypatch):
    stored = scalegate.fit(days(0, 100), TIMED).artifact.to_json()
    new = Statistic("new", "the share above the median", lambda cells: cells.levels > 0)
    monkeypatch.setattr("scalegate.drift.baseline.numbers.OF_NUMBERS", [*OF_NUMBERS, new])
    artifact = Artifact.from_json(stored, "v1")
    fitted = scalegate.Fitted(artifact, EffectiveConfig.of(artifact, None))
    assert new in artifact.baseline.columns["temp"].reference.scored
    assert not any(fitted.check(day).problems for day in by_day(days(100, 20)))


@pytest.mark.parametrize(
    ("dates", "rows", "period"),
    [
        ("MS", 46, "month"),
        ("ME", 5, "month"),
        ("QS", 46, "month"),
        ("W-FRI", 46, "week"),
        ("B", 46, "day"),
        ("3D", 46, "day"),
    ],
)
def test_the_period_is_how_often_the_rows_come(dates, rows, period):
    times = pd.date_range(START, periods=41, freq=dates).repeat(rows)
    table = pd.DataFrame({"at": times, "x": np.random.default_rng(0).normal(size=len(times))})
    fitted = scalegate.fit(table[:-rows], TIMED)
    assert fitted.artifact.baseline.period == period
    assert kinds(fitted.check(table[-rows:], [fitted.check(table[-2 * rows : -rows])])) == []


def test_a_week_warns_if_each_of_its_days_does_and_is_told_of_the_setting():
    def prices(table, factor):
        """A few days of the year are very dear, which widens the band of the level."""
        rng = np.random.default_rng(len(table))
        dear = np.where(table["at"].dt.day_of_year % 70 < 3, rng.uniform(1, 5, len(table)), 1)
        return table[["at"]].assign(price=factor * dear * rng.uniform(30, 80, len(table)))

    fitted = scalegate.fit(prices(days(0, 145, 36), 1), TIMED)
    week = prices(days(150, 7, 36), 3)
    assert all(fitted.check(day).problems for day in by_day(week))
    assert kinds(fitted.check(week)) == [("price", "shift")]
    ordinary = fitted.check(prices(days(150, 7, 36), 1))
    assert (kinds(ordinary), "drift.period: week" in str(ordinary)) == ([], True)
