"""A finding's figures are those of a test that fired."""

import pickle

import numpy as np
import pytest
import shops

from scalegate.core.evidence import Evidence


@pytest.fixture(scope="module")
def fitted():
    return shops.fit(days=56)


@pytest.mark.parametrize(
    "change",
    [
        lambda values: values * 100,
        lambda values: values + 25,
        lambda values: 50 + 3 * (values - 50),
        lambda values: values.round(-1),
        lambda values: values.clip(upper=52),
        lambda values: values.mask(values.index % 2 == 0),
        lambda values: values.mask(values.index % 4 == 0, -999),
        lambda values: values.mask(values.index == 0, 1e6),
    ],
)
def test_the_value_that_a_finding_shows_is_outside_the_range_that_it_shows(fitted, change):
    (finding,) = fitted.check(shops.changed(shops.shop_day(56), "amount", change)).problems
    test = Evidence.of(finding)
    assert not test.normal[0] <= test.value <= test.normal[1]


def test_readings_are_in_the_columns_own_units(fitted):
    batch = shops.shop_day(56)
    (whole,) = fitted.check(batch).readings
    assert whole.of(None)[""][0] == len(batch)
    assert np.isclose(whole.of("amount")[""][0], batch.amount.median(), rtol=0.03)
    assert whole.of("paid_by") == {}


def test_a_fit_can_be_pickled_after_it_has_judged_a_batch(fitted):
    report = fitted.check(batch := shops.changed(shops.shop_day(56), "amount", lambda values: values * 100))
    assert pickle.loads(pickle.dumps(fitted)).check(batch) == report
