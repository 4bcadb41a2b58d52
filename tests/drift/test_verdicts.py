"""Drift without a calendar: batches are judged by sampling error, and causes are named."""

import json

import numpy as np
import pandas as pd
import pytest

import scalegate

ALL = {"split": {"by": "none"}}


def warned(train, batch, **config):
    report = scalegate.fit(pd.DataFrame(train), ALL | config).check(pd.DataFrame(batch))
    json.dumps(report.to_dict(), allow_nan=False)
    return {finding.column: finding for finding in report.problems}


def people(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "height": rng.normal(1.72, 0.09, rows).round(2),
            "income": rng.lognormal(10, 0.6, rows).round(),
            "age": rng.integers(18, 80, rows).astype(float),
            "claims": (rng.random(rows) < 0.2) * rng.exponential(900, rows).round(2),
            "city": rng.choice(["Oslo", "Lima", "Pune", "Cork"], rows, p=[0.4, 0.3, 0.2, 0.1]),
        }
    )


@pytest.fixture(scope="module")
def fitted():
    return scalegate.fit(people(8000, 0), ALL)


@pytest.mark.parametrize(
    ("train", "batch"),
    [
        (range(1000), [100, 300, 500, 700, 900]),
        (["a"] * 300 + ["b"] * 100, ["a"] * 30 + ["b"] * 10),
        ([0.1, 0.2, 0.3] * 100, np.float32([0.1, 0.2, 0.3] * 100)),
        ([0.1] * 300, np.float32([0.1] * 300)),
        ([0.0] * 8000 + [10.0, 20.0] * 1000, [0.001] * 8000 + [10.001, 20.001] * 1000),
    ],
)
def test_harmless_differences_do_not_warn(train, batch):
    assert warned({"x": train}, {"x": batch}) == {}


def test_a_shift_too_small_to_matter_does_not_warn_at_any_size():
    x = np.random.default_rng(0).random(1_000_000)
    assert warned({"x": x}, {"x": x + 0.005}) == {}


@pytest.mark.parametrize("unit", [1, 1e-9, 1e250])
def test_a_disjoint_range_warns_with_finite_figures(unit):
    x = np.arange(1, 101) * unit
    report = scalegate.fit(pd.DataFrame({"x": x}), ALL).check(pd.DataFrame({"x": x + 1000 * unit}))
    assert [finding.kind for finding in report.problems] == ["shift"]
    assert report.columns["x"].ks == 1
    assert report.columns["x"].mean_shift == pytest.approx(1000 / np.arange(100).std(), rel=1e-4)
    # Each decile held a tenth and now holds the floor, but for the last, which holds all.
    assert report.columns["x"].psi == pytest.approx(9 * 0.0999 * np.log(1000) + 0.9 * np.log(10), rel=0.01)


def test_an_empty_column_and_a_moved_one_both_warn():
    found = warned({"a": range(1, 101), "b": range(1, 101)}, {"a": [None] * 100, "b": range(201, 301)})
    assert {name: finding.kind for name, finding in found.items()} == {"a": "missing", "b": "shift"}


def test_a_new_label_is_named_with_its_share():
    message = warned({"x": ["on"] * 80}, {"x": ["on"] * 20 + ["off"] * 20})["x"].message
    assert '"off" (50%)' in message


def test_keys_times_and_free_text_do_not_warn_for_being_new():
    def table(start, rows):
        numbers = np.arange(start, start + rows)
        return {
            "order_id": numbers + 10 * start,
            "ticket": numbers,
            "at": pd.Timestamp("2025-01-01") + pd.to_timedelta(numbers, "h"),
            "day": [str(np.datetime64("2025-01-01") + number // 50) for number in numbers],
            "note": [f"called about parcel {number}" for number in numbers],
        }

    assert warned(table(0, 1000), table(1000, 200)) == {}


def partly(frame, name, share, value):
    return frame.assign(**{name: frame[name].mask(np.random.default_rng(5).random(len(frame)) < share, value)})


NOISE = np.random.default_rng(6).normal(size=600)
FAULTS = {
    "centimetres": (
        lambda b: b.assign(height=b.height * 100),
        "height",
        "unit_change",
        {"factor": 100, "cause": "fault"},
    ),
    "a third in centimetres": (
        lambda b: partly(b, "height", 1 / 3, b.height * 100),
        "height",
        "unit_change",
        {"factor": 100},
    ),
    "thousands": (lambda b: b.assign(income=b.income / 1000), "income", "unit_change", {"factor": 0.001}),
    "negated": (lambda b: b.assign(income=-b.income), "income", "sign_flip", {}),
    "older": (lambda b: b.assign(age=b.age + 15), "age", "shift", {"cause": "change"}),
    "richer": (lambda b: b.assign(income=(b.income * 2.2).round()), "income", "shift", {"cause": "change"}),
    "noisy": (lambda b: b.assign(height=(b.height + 0.15 * NOISE).round(2)), "height", "spread", {}),
    "two humps": (
        lambda b: b.assign(height=(1.72 + 0.075 * np.sign(NOISE) + NOISE / 100).round(2)),
        "height",
        "shape",
        {},
    ),
    "gaps": (lambda b: partly(b, "age", 0.2, None), "age", "missing", {}),
    "sentinel": (lambda b: partly(b, "height", 0.1, -999), "height", "sentinel", {"value": -999}),
    "mean filled": (lambda b: partly(b, "income", 0.3, 26370.5), "income", "sentinel", {"value": 26370.5}),
    "stuck": (lambda b: b.assign(age=44.0), "age", "stuck", {"value": 44}),
    "stuck label": (lambda b: b.assign(city="Lima"), "city", "stuck", {"value": "Lima"}),
    "new label": (
        lambda b: partly(b, "city", 0.1, "Kobe"),
        "city",
        "new_labels",
        {"labels": ["Kobe"], "respelt": False},
    ),
    "shouting": (lambda b: b.assign(city=b.city.str.upper() + " "), "city", "new_labels", {"respelt": True}),
    "mix": (lambda b: partly(b, "city", 0.3, "Cork"), "city", "label_mix", {}),
    "tails": (lambda b: partly(b, "height", 0.06, (2.05 + NOISE / 20).round(2)), "height", "outlier_rate", {}),
    "one wild value": (lambda b: b.assign(height=[172.0, *b.height[1:]]), "height", "extreme", {"values": [172]}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gets_one_finding_that_names_it(fitted, fault):
    spoil, column, kind, details = FAULTS[fault]
    (finding,) = fitted.check(spoil(people(600, 1))).problems
    assert (finding.column, finding.kind) == (column, kind)
    assert details.items() <= finding.details.items()


def test_swapped_columns_name_each_other(fitted):
    batch = people(300, 1).rename(columns={"age": "income", "income": "age"})
    found = {each.column: (each.kind, each.details["other"]) for each in fitted.check(batch).problems}
    assert found == {"age": ("swapped", "income"), "income": ("swapped", "age")}


def test_a_misaligned_column_shows_against_its_partner():
    def table(rows, seed):
        rng = np.random.default_rng(seed)
        miles = rng.uniform(100, 2000, rows)
        return pd.DataFrame({"miles": miles, "minutes": miles / 7 + rng.normal(20, 8, rows)})

    batch = table(300, 1)
    (finding,) = warned(table(3000, 0), batch.assign(minutes=batch.minutes.to_numpy()[::-1])).values()
    assert "no longer follows" in finding.message


@pytest.mark.parametrize(("rows", "batches"), [(20, 150), (400, 60), (30_000, 3)])
def test_clean_batches_stay_within_the_budget(fitted, rows, batches):
    alarms = sum(bool(fitted.check(people(rows, 100 + seed)).problems) for seed in range(batches))
    assert alarms <= batches // 100


def test_the_budget_is_for_the_whole_batch_however_wide():
    rng = np.random.default_rng(0)
    wide = scalegate.fit(pd.DataFrame(rng.lognormal(size=(2000, 300))), ALL)
    assert not any(wide.check(pd.DataFrame(rng.lognormal(size=(60, 300)))).problems for _ in range(5))


def test_a_column_can_be_ignored_or_given_its_own_limit():
    train, batch = people(3000, 0), people(3000, 1)
    moved = batch.assign(age=batch.age + 9, height=(batch.height + 0.01).round(2))
    assert set(warned(train, moved)) == {"age"}
    assert warned(train, moved, drift={"ignore": ["a*"]}) == {}
    limits = {"age": {"mean_shift": 1}, "height": {"mean_shift": 0.05}}
    (finding,) = warned(train, moved, drift={"limits": limits}).values()
    assert finding.column == "height"
    assert "over your limit of 0.05" in finding.message


def test_faults_come_before_changes(fitted):
    batch = people(600, 1)
    report = fitted.check(partly(batch.assign(age=batch.age + 40), "income", 0.1, None))
    assert [finding.column for finding in report.problems] == list(report.columns)[:2] == ["income", "age"]


def test_ks_and_mean_shift_match_their_definitions(fitted):
    train, batch = people(8000, 0).income, people(3000, 1).income * 1.3
    figures = fitted.check(people(3000, 1).assign(income=batch)).columns["income"]
    grid = np.sort(train)
    exact = np.abs(np.searchsorted(np.sort(batch), grid) / len(batch) - np.arange(len(grid)) / len(grid)).max()
    assert figures.ks == pytest.approx(exact, abs=0.01)
    assert figures.mean_shift == pytest.approx((batch.mean() - train.mean()) / train.std(ddof=0), abs=1e-3)


def test_psi_matches_its_definition(fitted):
    train, batch = people(8000, 0), people(3000, 1).eval("income = income * 1.3")
    batch = partly(batch, "city", 0.3, "Cork")
    deciles = np.quantile(train.income, np.arange(1, 10) / 10)
    binned = {
        "income": [np.bincount(deciles.searchsorted(table.income)) / len(table) for table in (train, batch)],
        "city": [table.city.value_counts(normalize=True).sort_index() for table in (train, batch)],
    }
    for name, (then, now) in binned.items():
        assert fitted.check(batch).columns[name].psi == pytest.approx(np.sum((now - then) * np.log(now / then)), 0.01)


def test_a_finding_names_the_statistics_that_were_unusual(fitted):
    (finding,) = fitted.check(partly(people(600, 1), "age", 0.2, None)).problems
    assert finding.details["unusual"] == ["the missing share"]


def test_few_rows_are_said_to_be_few(fitted):
    assert "few_rows" in {finding.kind for finding in fitted.check(people(5, 1)).findings}


def test_apply_emits_a_drift_warning(fitted):
    with pytest.warns(scalegate.DriftWarning, match="height is higher"):
        fitted.apply(people(200, 1).eval("height = height + 0.2"))


def test_a_fit_points_out_freak_training_values_and_still_sees_them_in_batches():
    train = people(8000, 0)
    train.loc[:9, "height"] = 0
    fitted = scalegate.fit(train, ALL)
    assert [(each.column, each.kind) for each in fitted.report.problems] == [("height", "sentinel")]
    assert [each.kind for each in fitted.check(train.iloc[8:2000]).problems] == ["extreme"]


@pytest.mark.parametrize(("rows", "kind"), [(3, "extreme"), (300, "spread")])
def test_wild_values_are_named_only_if_the_rest_are_ordinary(rows, kind):
    rng = np.random.default_rng(0)
    train, batch = rng.normal(size=5000), rng.normal(size=300)
    batch[:rows] *= 3
    batch[:3] = -60, 45, 70
    assert warned({"x": train}, {"x": batch})["x"].kind == kind


def test_a_fit_says_when_the_held_out_rows_already_differ():
    table = people(3000, 0).assign(part=["train"] * 2000 + ["test"] * 1000)
    table.loc[2000:, "age"] += 20
    (finding,) = scalegate.fit(table, {"split": {"by": "column", "column": "part"}}).report.problems
    assert finding.message.startswith("in the held-out rows, age is higher")


def test_free_text_reaches_neither_the_version_nor_a_report():
    notes = ["fine"] * 900 + [f"Ann Lee {number} rang" for number in range(100)]
    fitted = scalegate.fit(pd.DataFrame({"note": notes}), ALL)
    report = fitted.check(pd.DataFrame({"note": [f"Bob Ray {number} wrote" for number in range(100)]}))
    assert b"Ann" not in fitted.artifact.to_json()
    assert report.status == "warn"
    assert "Bob" not in json.dumps(report.to_dict())


def test_rare_labels_and_addresses_are_watched_without_being_stored():
    train = pd.DataFrame({"firm": [f"Person{n}" for n in range(200)] * 5, "mail": ["ann@example.com", "n/a"] * 500})
    fitted = scalegate.fit(train, ALL)
    assert not [word for word in (b"Person", b"ann@") if word in fitted.artifact.to_json()]
    assert fitted.check(train.head(400)).status == "pass"
    assert [finding.kind for finding in fitted.check(train.assign(firm=train.firm + "x")).problems] == ["new_labels"]


def test_a_limit_on_values_does_not_hide_that_they_went_missing():
    limits = {"limits": {"*": {"mean_shift": 5}}}
    found = warned(people(900, 0), people(300, 1).assign(age=None, city="Kobe"), drift=limits)
    assert {name: finding.kind for name, finding in found.items()} == {"age": "missing", "city": "new_labels"}


def test_faults_can_be_made_to_fail_while_changes_still_warn():
    strict, batch = scalegate.fit(people(2000, 0), ALL | {"drift": {"reject_faults": True}}), people(300, 1)
    assert [strict.check(batch.eval(change)).status for change in ("age = age + 15", "age = -age")] == ["warn", "fail"]


def test_a_constant_that_stirs_is_mentioned():
    report = scalegate.fit(pd.DataFrame({"rain": [0] * 99}), ALL).check(pd.DataFrame({"rain": [0] * 99 + [9831]}))
    assert "rain (0 to 9,831)" in str(report)
