"""Weekly bookings: small counts, amounts that are mostly zero, and a segment whose rows come in parties."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from shops import START, alerts, changed, fit, replay

TRAINED = 21


def week(number, seed=0, parties=None):
    rng = np.random.default_rng([seed, number])
    parties = rng.geometric(0.08, rng.integers(4, 9)) if parties is None else parties
    store = np.repeat([*"abcd", "parties"], [*rng.poisson([110, 50, 30, 15]), sum(parties)])
    count, alone = len(store), np.ones(len(store) - sum(parties), int)
    return pd.DataFrame(
        {
            "at": START + pd.to_timedelta(7 * number * 86_400 + rng.integers(0, 7 * 86_400, count), "s"),
            "store": store,
            "price": rng.gamma(9, 8, count).round(2),
            "lead": rng.integers(1, 400, len(alone) + len(parties)).repeat([*alone, *parties]),
            "adults": rng.choice([1, 2, 3], count, p=[0.12, 0.82, 0.06]),
            "parking": rng.binomial(1, 0.08, count),
            "is_member": rng.binomial(1, 0.3, count),
            "nights": rng.choice([0, 1, 2, 4], count, p=[0.35, 0.25, 0.38, 0.02]),
            "tip": (rng.binomial(1, 0.1, count) * rng.gamma(2, 5, count)).round(2),
        }
    )


def trained(seed=0):
    return fit(partial(week, seed=seed), TRAINED, period="week", segments=["store"])


@pytest.fixture(scope="module")
def fitted():
    return trained()


def test_chance_in_small_counts_stays_near_the_budget():
    weeks = range(TRAINED, TRAINED + 40)
    reports = [each for seed in range(3) for each in replay(trained(seed), (week(at, seed) for at in weeks))]
    assert len([each for each in alerts(reports) if each[1] != "lead"]) <= 2  # a large party is no mere chance


@pytest.mark.parametrize(("column", "change"), [("adults", lambda x: x * 2), ("tip", lambda x: x + 5)])
def test_a_fault_in_such_a_column_is_still_found(fitted, column, change):
    [finding] = fitted.check(changed(week(TRAINED), column, change, "b")).problems
    assert (finding.column, finding.details["segment"]) == (column, {"store": "b"})


def test_one_party_is_no_stuck_sensor_but_a_whole_store_is(fitted):
    assert not fitted.check(week(TRAINED, parties=[40])).fails()
    assert fitted.check(changed(week(TRAINED), "lead", lambda x: 251, "b")).fails()


@pytest.mark.parametrize("absent", [["parties"], ["a"]])
def test_a_creep_in_all_segments_shows_although_one_has_stopped(fitted, absent):
    weeks = (week(TRAINED + at).eval(f"price = price * {1 + at / 100}").round({"price": 2}) for at in range(30))
    reports = replay(fitted, (rows[~rows.store.isin(absent)] for rows in weeks))
    assert ("price", "trend") in [each[1:] for each in alerts(reports)]
