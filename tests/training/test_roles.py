"""One definition of what a column is, and what a version may hold of it."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import scalegate

ROWS = 600


def table(start=0):
    rng, steps = np.random.default_rng(start), np.arange(start, start + ROWS)
    at = pd.Timestamp("2025-01-01") + pd.to_timedelta(steps * 4, "h")
    return pd.DataFrame(
        {
            "at": at,
            "customer_id": rng.integers(1, 90, ROWS) + start,
            "CustomerID": rng.integers(1, 90, ROWS).astype(float) + start,
            "order_no": steps // 2,
            "shop_id": rng.integers(1, 6, ROWS),
            "index": steps,
            "zip": rng.integers(10_000, 99_999, ROWS),
            "reference": rng.choice(np.random.default_rng(7).integers(4 * 10**15, 5 * 10**15, 47), ROWS),
            "written": rng.choice([f"4111 1111 1111 {number:04}" for number in range(9)], ROWS),
            "patient": rng.choice([f"Ann Lee{number}" for number in range(40)], ROWS),
            "doctor": rng.choice([f"Bob Ray{number}" for number in range(8)], ROWS),
            "logged_at": 1.7e9 + steps * 60 + rng.random(ROWS),
            "t": 1.7e12 + steps * 1000.0,
            "month": at.month,
            "passport_number": rng.integers(10**8, 10**9, ROWS),
            "price_index": rng.integers(100, 100_000, ROWS),
            "education_num": rng.integers(1, 17, ROWS),
            "paid": rng.integers(0, 5000, ROWS),
            "revenue": rng.lognormal(21, 0.2, ROWS).round(),
            "sales_mobile": rng.integers(2000, 90_000, ROWS),
            "votes_no": rng.integers(0, 400, ROWS),
            "units_per_sku": rng.integers(0, 400, ROWS),
            "output": rng.integers(2 * 10**12, 2 * 10**13, ROWS),
            "response_time": rng.integers(7 * 10**8, 3 * 10**9, ROWS),
            "x0": 1.7e9 + rng.random(ROWS) * 1e6,
            "market_cap": rng.lognormal(28, 2, ROWS).round(),
        }
    )


EXPECTED = {
    "identifier": "customer_id CustomerID order_no index zip reference written patient passport_number",
    "label": "shop_id doctor",
    "time": "at logged_at t month",
    "measurement": "price_index education_num paid revenue "
    "sales_mobile votes_no units_per_sku output response_time x0 market_cap",
}
ROLES = {name: role for role, names in EXPECTED.items() for name in names.split()}


@pytest.fixture(scope="module")
def fitted():
    return scalegate.fit(table(), {"time": "at"})


def test_only_measurements_are_scaled_and_the_fit_says_so(fitted):
    assert fitted.artifact.roles == ROLES
    assert list(fitted.parameters().index) == EXPECTED["measurement"].split()
    assert "customer_id (identifier)" in str(fitted.report)


def test_new_identifiers_and_times_are_no_drift_but_measurements_and_codes_are_watched(fitted):
    later = table(5000)
    assert fitted.check(later).problems == []
    moved = later.assign(price_index=later.price_index * 100, shop_id=later.shop_id + 10)
    assert {finding.column for finding in fitted.check(moved).problems} == {"price_index", "shop_id"}


def test_init_drafts_the_roles_that_the_fit_finds(cli):
    table().to_csv("t.csv", index=False)
    assert "customer_id (identifier)" in cli("init", "t.csv").out
    assert yaml.safe_load(Path("config.yaml").read_text())["roles"].items() <= ROLES.items()
    assert cli("fit").code == 0
    assert scalegate.Store("artifacts").load().artifact.roles == ROLES


def test_a_role_can_be_overruled():
    roles = {"customer_id": "measurement", "pa?d": "identifier", "education_num": "label"}
    scaled = scalegate.fit(table(), {"roles": roles, "scaling": {"columns": {"zip": "minmax"}}}).parameters().index
    assert {"customer_id", "zip", "paid", "education_num"} & set(scaled) == {"customer_id", "zip"}
    with pytest.raises(scalegate.ConfigError, match='"doctor" holds no numbers'):
        scalegate.fit(table(), {"roles": {"doctor": "measurement"}})


def test_a_version_holds_no_identifier_and_only_the_labels_that_the_schema_lists(fitted):
    stored = fitted.artifact.to_json().decode()
    assert not re.search("Ann|Bob|4111", stored)
    assert not [number for number in table().reference if str(number) in stored]
    doctors = sorted(set(table().doctor))
    schema = {"columns": {"doctor": {"dtype": "str", "isin": doctors}}}
    listing = json.loads(scalegate.fit(table(), {"schema": schema}).artifact.to_json())
    assert sorted(listing["baseline"]["columns"]["doctor"]["reference"]["labels"]) == doctors


def test_a_report_names_labels_from_the_batch(fitted):
    (finding,) = fitted.check(table(5000).assign(doctor="Bob Ray3")).problems
    assert 'is "Bob Ray3" in every row' in finding.message


@pytest.mark.parametrize(
    ("known", "respelt"), [("11 12", "11.0 12.0"), ("007 012", "7 12"), ("Zürich St_Gallen", "ZURICH st-gallen")]
)
def test_another_spelling_of_known_labels_is_a_fault(known, respelt):
    fitted = scalegate.fit(pd.DataFrame({"code": known.split() * 100}))
    (finding,) = fitted.check(pd.DataFrame({"code": respelt.split() * 50})).problems
    assert (finding.details["respelt"], finding.details["cause"]) == (True, "fault")
