"""On clean data, alarms stay inside `false_alarm_rate` at every size."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson

import scalegate
from scalegate.drift.detect.column import compare
from scalegate.engine.engine import Engine
from scalegate.jobs import batch

START = pd.Timestamp("2024-01-01")
DRAWS = {
    "normal": lambda rng, shape: rng.normal(50, 10, shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 2, shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "rounded": lambda rng, shape: rng.normal(50, 10, shape).round(),
    "codes": lambda rng, shape: rng.integers(0, 40, shape),
    "zeros": lambda rng, shape: rng.exponential(5, shape) * (rng.random(shape) < 0.15),
    "gappy": lambda rng, shape: np.where(rng.random(shape) < 0.3, np.nan, rng.random(shape)),
    "flag": lambda rng, shape: rng.random(shape) < 0.04,
    "labels": lambda rng, shape: rng.choice(list("abcdefghijklmno"), shape),
    "zipf": lambda rng, shape: np.char.add("l", rng.zipf(1.6, shape).clip(1, 300).astype(str)),
}


def allowed(trials, rate):
    """More alarms than this would be a one-in-a-thousand accident at that rate."""
    return poisson.ppf(0.999, trials * rate)


def mixed(rng, width):
    names = rng.permutation(list(DRAWS))
    return lambda count: pd.DataFrame(
        {f"x{index}": DRAWS[names[index % len(names)]](rng, count) for index in range(width)}
    )


def timed(table, first_day, rows_a_day):
    seconds = first_day * 86_400 + np.arange(len(table)) * 86_400 // rows_a_day
    return table.assign(at=START + pd.to_timedelta(seconds, "s"))


@pytest.mark.parametrize("with_time", [False, True], ids=["no time", "time"])
def test_whole_batches_stay_inside_the_budget(with_time):
    rng, alarms, trials = np.random.default_rng(0), Counter(), 0
    sizes = {20: (1, 3, 10, 30), 200: (1, 3, 10, 30), 1000: (1, 3, 10), 100_000: (3,)}
    for rows, widths in sizes.items():
        for width in widths * (2 if rows < 100_000 else 1):
            draw, a_day = mixed(rng, width), max(rows // 20, 1)
            config = {"split": {"by": "none"}} | ({"time": "at"} if with_time else {})
            stamp = timed if with_time else lambda table, *_: table
            fitted = scalegate.fit(stamp(draw(rows), 0, a_day), config)
            for size in (1, 8, 100, 3000, *[100_000] * (width == 3)):
                table, trials = stamp(draw(size), 28, a_day), trials + 1
                for rate in (0.01, 0.1):
                    settings = scalegate.load_config({"drift": {"false_alarm_rate": rate}})
                    judging = scalegate.Fitted(fitted.artifact, fitted.effective.of(fitted.artifact, settings))
                    alarms[rate] += judging.check(table).status != "pass"
    assert alarms[0.01] <= allowed(trials, 0.01)
    assert alarms[0.1] <= 0.1 * trials


def alarms_by_statistic(fitted, table, chance):
    """Each column is a fit of its own, so one wide table gives many trials."""
    scanned, _ = batch.run(fitted._plan, scalegate.open_source(table), Engine(fitted.effective.engine))
    baseline, found = fitted.artifact.baseline, Counter()
    for column in compare(baseline, scanned.profile, list(baseline.columns), chance).values():
        strays = column.residuals.alarms if column.residuals else {}
        names = [each.name for each in (*column.alarms, *strays)] + (["missing"] if column.missing_alarm else [])
        found.update([*names, *["any"] * bool(names)])
    return found


def near_twins(rng, shape):
    """Pairs of columns that agree in all but a few rows."""
    first = rng.random((shape[0], shape[1] // 2)) < 0.1
    return np.hstack([first, first ^ (rng.random(first.shape) < 0.004)]).astype(float)


@pytest.mark.parametrize("kind", [*DRAWS, "near twins"])
def test_each_statistic_stays_inside_its_own_share(kind):
    rng, width, chance = np.random.default_rng(1), 30, 0.02
    draw, found, trials = DRAWS.get(kind, near_twins), Counter(), 0
    for rows in (20, 60, 250, 2000):
        fitted = scalegate.fit(pd.DataFrame(draw(rng, (rows, width))), {"split": {"by": "none"}})
        for size in (5, 60, 2000):
            found += alarms_by_statistic(fitted, pd.DataFrame(draw(rng, (size, width))), chance)
            trials += width
    assert found.pop("any", 0) <= allowed(trials, chance)
    assert {name: count for name, count in found.items() if count > allowed(trials, chance / 3)} == {}


@pytest.mark.parametrize("days", [8, 20, 60])
def test_days_that_each_have_their_own_level_stay_inside_the_budget(days):
    rng, rows, alarms, trials = np.random.default_rng(2), 120, 0, 0

    def draw(first, count):
        values = rng.normal(size=(count * rows, 4)) + rng.normal(size=(count, 4)).repeat(rows, axis=0)
        return timed(pd.DataFrame(values), first, rows)

    for _ in range(12):
        fitted = scalegate.fit(
            draw(0, days), {"time": "at", "drift": {"false_alarm_rate": 0.1}, "split": {"by": "none"}}
        )
        alarms += sum(fitted.check(draw(days + day, 1)).status != "pass" for day in range(8))
        trials += 8
    assert alarms <= allowed(trials, 0.1)


def test_a_fit_on_clean_rows_finds_nothing_wrong_with_them():
    rng = np.random.default_rng(3)
    reports = [scalegate.fit(mixed(rng, 10)(rows)).report for rows in (30, 100, 400, 1000, 5000) * 6]
    assert sum(report.status != "pass" for report in reports) <= 1


def test_the_breast_cancer_table_passes_against_itself():
    from sklearn.datasets import load_breast_cancer

    table = load_breast_cancer(as_frame=True).frame
    for seed in range(5):
        rows = table.sample(frac=1, random_state=seed)
        assert scalegate.fit(rows[:400], {"split": {"by": "none"}}).check(rows[400:]).problems == []
