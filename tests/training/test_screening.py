"""What a fit finds in a table that passes its schema: broken periods, marks for missing, copies."""

import numpy as np
import pandas as pd
import pytest

import scalegate
from scalegate.jobs import training_rows

TIMED = {"time": "at", "split": {"by": "none"}}


def days(count=100, rows=48):
    rng = np.random.default_rng(0)
    at = pd.date_range("2024-01-01", periods=count * rows, freq=pd.Timedelta(days=1) / rows)
    return pd.DataFrame({"at": at, "x": rng.normal(10, 1, len(at)), "y": rng.lognormal(size=len(at))})


def on(table, *dates):
    return table["at"].dt.strftime("%m-%d").isin(dates)


def problems(fitted):
    return [(finding.column, finding.kind) for finding in fitted.report.problems]


@pytest.mark.parametrize("rows", [3, 48])
@pytest.mark.parametrize(
    ("column", "spoil"), [("x", "x * 60"), ("x", "x / 1000"), ("x", "-x"), ("x", "x * 0 - 999"), ("y", "y * 1000")]
)
def test_a_broken_day_is_left_out_and_named(rows, column, spoil):
    table = days(rows=rows)
    broken = on(table, "02-10")
    fitted = scalegate.fit(table.assign(**{column: table[column].mask(broken, table.eval(spoil))}), TIMED)
    (finding,) = fitted.report.problems
    assert (finding.column, finding.details["periods"]) == (column, ["2024-02-10"])
    assert fitted.parameters().equals(scalegate.fit(table[~broken], TIMED).parameters())
    assert fitted.report.rows.quarantined == rows


@pytest.mark.parametrize("sample", [250_000, 2000])
@pytest.mark.parametrize("split", [{"by": "time"}, {"by": "random"}])
def test_the_train_partition_is_what_was_learned_from(monkeypatch, here, sample, split):
    monkeypatch.setattr(training_rows, "TRAINING_SAMPLE_ROWS", sample)
    table = days()
    table.loc[on(table, "01-20", "01-21", "02-19", "03-20"), "x"] *= 60
    store = scalegate.Store("store")
    fitted = store.load(store.save(scalegate.fit(table, {"time": "at", "split": split})))
    train = fitted.split(table)["train"]
    assert (train.x.mean(), train.x.std(ddof=0)) == pytest.approx((0, 1), abs=1e-9)
    assert fitted.parameters().loc["x", "scale"] == pytest.approx(1, abs=0.05)
    assert len(train) == fitted.artifact.lineage.rows["train"]


def test_a_broken_file_is_left_out_and_can_be_kept(tmp_path):
    for number, rows in days(12).groupby(lambda index: index // 48):
        (rows[["x", "y"]] * (100 if number == 5 else 1)).to_csv(tmp_path / f"{number:02}.csv", index=False)
    fitted = scalegate.fit(tmp_path)
    assert fitted.artifact.lineage.left_out.names == ("05.csv",)
    assert fitted.split(tmp_path)["train"].x.max() < 5
    kept = scalegate.fit(tmp_path, {"drift": {"leave_out_faults": False}})
    assert kept.parameters().loc["x", "scale"] > 100
    assert "05.csv" in str(kept.report)


@pytest.mark.parametrize(("when", "factor"), [("at.dt.day_of_week == 6", 0), ("at.dt.is_month_end", 60)])
def test_days_that_follow_the_calendar_are_no_faults(when, factor):
    table = days(130)
    table.loc[table.eval(when, engine="python"), "x"] *= factor
    assert scalegate.fit(table, TIMED).artifact.lineage.left_out is None


@pytest.mark.parametrize(("count", "rows"), [(100, 1), (3, 48)])
def test_a_broken_day_shows_in_a_small_table(count, rows):
    table = days(count, rows)
    table.loc[on(table, "01-02"), "x"] *= 60
    assert scalegate.fit(table, TIMED).parameters().loc["x", "scale"] < 1.2


@pytest.mark.parametrize(("spoil", "warns"), [("x * 0", False), ("x + 15", False), ("x * 100", True)])
def test_a_long_spell_is_kept_and_told_of_only_if_it_cannot_be_real(spoil, warns):
    table = days()
    fitted = scalegate.fit(table.assign(x=table.x.mask(table.index > 70 * 48, table.eval(spoil))), TIMED)
    assert (fitted.report.rows.quarantined, fitted.report.status == "warn") == (0, warns)


RNG = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("values", "marks", "share"),
    [
        (RNG.normal(18, 5, 2000), [-200], 0.05),
        (RNG.normal(18, 5, 2000), [-999.9], 0.7),
        (RNG.gamma(2, 200, 2000).round(), [-200], 0.1),
        (RNG.gamma(2, 200, 2000).round(), [-1], 0.3),
        (RNG.integers(1, 6, 2000), [98, 99], 0.06),
        (RNG.lognormal(4, 1, 2000), [9999], 0.02),
        (RNG.normal(1013, 8, 2000), [0], 0.03),
        (RNG.normal(72, 12, 2000).round(), [0], 0.05),
        (RNG.normal(18, 5, 60), [-200], 0.1),
    ],
)
def test_a_mark_for_missing_is_named_with_the_setting_that_mends_it(values, marks, share):
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"x": np.where(rng.random(len(values)) < share, rng.choice(marks, len(values)), values)})
    (finding,) = scalegate.fit(table).report.problems
    assert (finding.kind, sorted(finding.details["values"])) == ("sentinel", marks)
    assert "read.na_values" in finding.message
    assert problems(scalegate.fit(table, {"read": {"na_values": marks}})) == []


@pytest.mark.parametrize(
    "values",
    [
        RNG.normal(3, 1.3, 3000).round(),
        RNG.normal(100, 10, 3000) * (RNG.random(3000) < 0.4),
        RNG.choice([-1, 0, 1], 3000),
        RNG.choice([0, 9, 29, 99], 3000),
        RNG.choice([4.99, 9.99, 14.99, 19.99, 29.99, 99.99], 3000),
        RNG.integers(0, 100, 3000),
        RNG.normal(size=3000).clip(-1, 1),
        RNG.zipf(1.5, 3000).clip(0, 10**6),
    ],
)
def test_ordinary_ends_are_no_marks(values):
    assert ("x", "sentinel") not in problems(scalegate.fit(pd.DataFrame({"x": values[values < 10**6]})))


def test_rows_in_another_unit_are_told_of_without_a_time_column():
    table = days()[["x"]]
    table.loc[500:600, "x"] *= 60
    assert "as if in another unit" in str(scalegate.fit(table, {"split": {"by": "none"}}).report)


@pytest.mark.parametrize("sample", [250_000, 2000])
@pytest.mark.parametrize("differing", [None, "id", "ref", "loaded"])
def test_copies_stay_on_one_side(monkeypatch, here, sample, differing):
    monkeypatch.setattr(training_rows, "TRAINING_SAMPLE_ROWS", sample)
    rows = days(30)[["x", "y"]].assign(n=lambda table: (table.x * 3).astype(int))
    table = pd.concat([rows, rows], ignore_index=True).sample(frac=1, random_state=0)
    others = {"id": table.index, "ref": table.index.map("r{}".format), "loaded": table.index.map(days(60)["at"])}
    table.assign(**{name: values for name, values in others.items() if name == differing}).to_csv("t.csv", index=False)
    fitted = scalegate.fit("t.csv", {"engine": {"chunk_rows": 500}})
    store = scalegate.Store("store")
    train, test = store.load(store.save(fitted)).split("t.csv").values()
    assert problems(fitted) == [(None, "copies")]
    assert not set(train.x) & set(test.x)
    assert len(test) == pytest.approx(0.2 * len(table), abs=4)
    assert train.x.mean() == pytest.approx(0, abs=1e-12)


def test_rows_that_are_equal_by_chance_are_split_as_usual():
    fitted = scalegate.fit(pd.DataFrame(np.random.default_rng(0).integers(0, 4, (1000, 4))))
    assert (fitted.report.status, fitted.artifact.lineage.copies_in) == ("pass", ())


def test_copies_across_a_split_of_ones_own_are_told_of():
    rows = days(10)[["x", "y"]]
    table = pd.concat([rows.assign(part="train"), rows.head(50).assign(part="test")])
    fitted = scalegate.fit(table, {"split": {"by": "column", "column": "part"}})
    assert "100% of the held-out rows are copies" in str(fitted.report)


def test_quarantine_keeps_held_out_rows_and_counts_the_training_rows_that_it_took():
    table = days(20)[["x", "y"]]
    fitted = scalegate.fit(table, {"outliers": {"action": "quarantine"}})
    (train, test), (all_train, all_test) = (each.split(table).values() for each in (fitted, scalegate.fit(table)))
    assert test.is_outlier.equals(all_test.is_outlier)
    assert test.is_outlier.any()
    assert not train.is_outlier.any()
    assert fitted.report.rows.quarantined == len(all_train) - len(train) == all_train.is_outlier.sum()
    assert f"{len(all_train) - len(train)} training rows" in str(fitted.report)
