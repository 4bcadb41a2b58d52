"""An event alerts once, keeps its diagnosis, and has its end told."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shops import TRAINED, alerts, changed, ends, fit, replay, shop_day

import scalegate


@pytest.fixture(scope="module")
def fitted():
    return fit()


def feed(count, *events, first=TRAINED):
    """Each event is the days that it lasts, a column, and what happens to it."""
    for day in range(count):
        batch = shop_day(first + day)
        for days, column, change in events:
            batch = changed(batch, column, change) if day in days else batch
        yield batch


def test_ordinary_days_raise_nothing(fitted):
    assert alerts(replay(fitted, feed(100))) == []


@pytest.mark.parametrize("step", [14, 40])
def test_a_change_alerts_once_stays_in_each_report_and_has_its_end_told(fitted, step):
    reports = replay(fitted, feed(70, (range(10, 60), "amount", lambda x: x + step)))
    assert (alerts(reports), ends(reports)) == ([(10, "amount", "shift")], [(60, "amount")])
    for report in reports[11:60]:
        [finding] = report.problems
        assert (finding.severity, finding.details["ongoing"], finding.details["since"]) == ("warn", True, "2024-05-30")
    assert not any(report.problems for report in reports[60:])


def test_a_change_that_comes_back_alerts_again(fitted):
    reports = replay(fitted, feed(30, ([5, 6, 7, 20, 21], "amount", lambda x: x + 30)))
    assert alerts(reports) == [(5, "amount", "shift"), (20, "amount", "shift")]


def test_a_fault_holds_each_batch_and_never_becomes_normal(fitted):
    reports = replay(fitted, feed(60, (range(5, 55), "amount", lambda x: x * 100)))
    assert (alerts(reports), ends(reports)) == ([(5, "amount", "unit_change")], [(55, "amount")])
    assert [report.is_held for report in reports] == [5 <= day < 55 for day in range(60)]


def test_a_fault_that_is_let_through_does_not_become_normal_either():
    reports = replay(fit(reject_faults=False), feed(30, (range(5, 25), "amount", lambda x: x * 100)))
    assert [each.cause for report in reports for each in report.problems] == ["fault"] * 20
    assert (len(alerts(reports)), {report.status for report in reports}) == (1, {"pass", "warn"})


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (lambda x: x * 100, "unit_change"),
        (lambda x: x + 40, "shift"),
        (lambda x: x.mask(x.index % 3 == 0), "missing"),
        (lambda x: x.mask(x.index % 6 == 0, -999), "sentinel"),
        (lambda x: x.mask(x.index == 0, 1e6), "extreme"),
        (lambda x: x.round(-1), "precision"),
    ],
)
def test_a_new_fault_in_a_drifting_column_alerts_and_the_drift_goes_on(fitted, fault, kind):
    reports = replay(fitted, feed(30, (range(5, 30), "amount", lambda x: x + 40), ([20], "amount", fault)))
    assert alerts(reports) == [(5, "amount", "shift"), (20, "amount", kind)]
    assert [(each.kind, each.details["since"]) for each in reports[-1].problems] == [("shift", "2024-05-25")]


def test_a_feed_that_grows_tenfold_alerts_once_and_is_never_held(fitted):
    batches = (
        changed(batch, "amount", lambda x, day=day: (x * 1.02**day).round(2)) for day, batch in enumerate(feed(150))
    )
    reports = replay(fitted, batches)
    assert [column for _, column, _ in alerts(reports)] == ["amount"]
    assert {each.cause for report in reports for each in report.problems} == {"change"}


@pytest.mark.parametrize("factor", [0.1, 0.4, 2, 3, 6, 10])
def test_a_real_step_only_warns(fitted, factor):
    def step(amounts):
        return (amounts * factor * np.random.default_rng(0).normal(1, 0.02, len(amounts))).round(2)

    assert {report.status for report in replay(fitted, feed(12, (range(8, 12), "amount", step)))[8:]} == {"warn"}


@pytest.mark.parametrize("decimals", [1, 9], ids=["rounded", "with all digits"])
def test_miles_turned_kilometres_keep_one_diagnosis_and_spare_the_partner(fitted, decimals):
    reports = replay(fitted, feed(90, (range(7, 90), "miles", lambda x: (x * 1.609344).round(decimals))))
    diagnoses = [[(each.column, each.kind, each.cause) for each in report.problems] for report in reports[7:]]
    assert diagnoses == diagnoses[:1] * 83
    assert [(day, column) for day, column, _ in alerts(reports)] == [(7, "miles")]
    assert reports[7].is_held == (decimals == 9)


def test_a_late_batch_is_judged_by_its_own_time(fitted):
    days = list(feed(80, (range(40, 80), "amount", lambda x: x + 40)))
    reports = replay(fitted, [*days[:10], *days[11:60], days[10], *days[60:]])
    assert alerts(reports) == [(10, None, "gap"), (39, "amount", "shift")]
    assert reports[59].findings == ()
    assert all(report.problems for report in reports[60:])


def test_a_rule_that_keeps_failing_alerts_once(fitted):
    batches = [batch.drop(columns="miles") if 2 <= day < 6 else batch for day, batch in enumerate(feed(8))]
    reports = replay(fitted, batches)
    assert alerts(reports) == [(2, "miles", "missing_column")]
    assert ([report.status for report in reports].count("fail"), ends(reports)) == (4, [(6, "miles")])


def test_episodes_outlast_a_refit(fitted):
    batches = list(feed(12, (range(3, 12), "amount", lambda x: x * 100)))
    past = replay(fitted, batches[:6])
    reports = replay(fit(days=TRAINED + 3), batches[6:], past)
    assert (alerts(reports), {report.status for report in reports}) == ([], {"fail"})


def test_a_feed_without_times_has_episodes_too():
    fitted = scalegate.fit(pd.concat(map(shop_day, range(40))).drop(columns="at"), {"split": {"by": "none"}})
    events = (range(5, 25), "amount", lambda x: x + 20), ([15], "amount", lambda x: x + 40)
    reports = replay(fitted, (batch.drop(columns="at") for batch in feed(30, *events)))
    assert (alerts(reports), ends(reports)[-1]) == ([(5, "amount", "shift"), (15, "amount", "shift")], (25, "amount"))
    assert reports[24].problems[0].details["since"] == "batch 6"


def test_the_commands_remember_through_the_store(cli, fitted):
    scalegate.Store("artifacts").save(fitted)
    for day, batch in enumerate(feed(8, (range(3, 6), "amount", lambda x: x * 100))):
        batch.to_csv(f"{day}.csv", index=False)
        assert cli("apply", f"{day}.csv", "--out", f"out/{day}.parquet").code == (3 <= day < 6)
    reports = [entry.report for entry in scalegate.Store("artifacts").history.entries()]
    assert (alerts(reports), ends(reports)) == ([(3, "amount", "unit_change")], [(6, "amount")])
    assert cli("apply", "7.csv", "--out", "again.parquet").code == 0


def test_a_backtest_counts_alerts_beside_warnings(cli, here):
    days = [
        *map(shop_day, range(TRAINED)),
        *feed(20, (range(5, 15), "amount", lambda x: x + 40), ([17], "miles", lambda x: -x)),
    ]
    pd.concat(days).to_parquet("past.parquet")
    (here / "config.yaml").write_text("time: at")
    assert cli("backtest", "past.parquet", "--json").json["counts"] == {"warned": 11, "alerted": 2, "held": 1}
    assert "2 would have alerted somebody" in cli("backtest", "past.parquet").out


def test_a_column_that_follows_its_partner_does_not_claim_to_have_changed_first():
    weather = Path(__file__).parents[2] / "examples/weather"
    fitted = scalegate.fit(weather / "train.csv", {"time": "time_hour"})
    rows = pd.concat(pd.read_csv(weather / f"later/2013-{month}.csv") for month in ("04-rest", "05", "06"))
    reports = replay(fitted, (day for _, day in rows.groupby(rows.time_hour.str[:10])))
    followers = [each for report in reports for each in report.problems if "began_in" in each.details]
    assert followers
    for each in followers:
        assert (each.alerts, each.column != each.details["began_in"]) == (False, True)
        assert each.message.startswith(f"following a change in {each.details['began_in']} since 2013-")


def test_amounts_that_always_ended_in_zeros_are_not_held_for_growing_tenfold():
    def traded(day, growth=1):
        return shop_day(day).eval(f"amount = amount * {growth}").round({"amount": 0}).eval("amount = amount * 1000")

    fitted = fit(traded)
    assert [fitted.check(traded(TRAINED, growth)).status for growth in (10, 100)] == ["warn", "fail"]


def test_a_column_that_has_grown_far_is_held_only_if_todays_step_is_gross(fitted):
    growth = [*1.15 ** np.arange(30)]
    days = [
        changed(shop_day(TRAINED + at), "amount", lambda x, by=by: (x * by).round(2)) for at, by in enumerate(growth)
    ]
    past = replay(fitted, days)
    assert not any(report.fails() for report in past)
    for step, status in [(3, "warn"), (100, "fail")]:
        today = changed(shop_day(TRAINED + 30), "amount", lambda x, step=step: (x * growth[-1]).round(2) * step)
        assert fitted.check(today, past).status == status
