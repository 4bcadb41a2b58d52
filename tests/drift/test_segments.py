"""Each store is judged by itself, whether the stores share a file or have one each."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from shops import START, TRAINED, alerts, changed, ends, fit, replay, shop_day

import scalegate

chain_day = partial(shop_day, stores=8, rows=40)
TODAY = TRAINED + 10


@pytest.fixture(scope="module")
def fitted():
    return fit(chain_day, segments=["store"])


@pytest.fixture(scope="module")
def past(fitted):
    return replay(fitted, map(chain_day, range(TRAINED, TODAY)))


def files(batches):
    return [rows for batch in batches for _, rows in batch.groupby("store")]


def where(reports):
    return [(each.column, each.kind, each.details.get("segment")) for report in reports for each in report.alerts]


@pytest.mark.parametrize("deliver", [list, files])
def test_ordinary_days_raise_nothing(fitted, deliver):
    assert where(replay(fitted, deliver(map(chain_day, range(TRAINED, TRAINED + 25))))) == []


FAULTS = {
    "unit_change": (lambda x: x * 100, "fail"),
    "sentinel": (lambda x: x.mask(x.index % 5 == 0, -999), "fail"),
    "shift": (lambda x: (x * 1.5).round(2), "warn"),
    "missing": (lambda x: x.mask(x.index % 2 == 0), "warn"),
}


@pytest.mark.parametrize("kind", FAULTS)
@pytest.mark.parametrize("deliver", [list, files])
def test_one_small_stores_fault_is_one_episode_that_names_it(fitted, kind, deliver):
    change, status = FAULTS[kind]
    days = [changed(chain_day(TRAINED + day), "amount", change, "00" if 4 <= day < 8 else "") for day in range(10)]
    reports = replay(fitted, deliver(days))
    assert where(reports) == [("amount", kind, {"store": "00"})]
    assert [report.status for report in reports if report.problems] == [status] * 4
    assert len(ends(reports)) == 1


@pytest.mark.parametrize("deliver", [list, files])
@pytest.mark.parametrize("factor", [1.6, 100])
def test_a_change_in_every_store_alerts_once(fitted, deliver, factor):
    days = [
        changed(chain_day(TRAINED + day), "amount", lambda x, day=day: (x * (factor if day > 3 else 1)).round(2))
        for day in range(10)
    ]
    reports = replay(fitted, deliver(days))
    assert [column for _, column, _ in alerts(reports)] == ["amount"]
    assert max(len(report.problems) for report in reports) == 1


def test_a_second_store_that_breaks_later_alerts_too(fitted, past):
    first = [changed(chain_day(TODAY + day), "amount", lambda x: x * 100, "01") for day in range(4)]
    reports = replay(
        fitted, [*first[:2], *(changed(day, "amount", lambda x: x * 100, "02") for day in first[2:])], past
    )
    assert [segment for *_, segment in where(reports)] == [{"store": "01"}, {"store": "02"}]


@pytest.mark.parametrize("deliver", [list, files])
def test_a_silent_store_alerts_once_and_its_return_is_told(fitted, deliver):
    days = [chain_day(TRAINED + day).query("store != '03'" if 4 <= day < 9 else "store != ''") for day in range(12)]
    reports = replay(fitted, deliver(days))
    assert (where(reports), len(ends(reports))) == ([("store", "absent_segment", {"store": "03"})], 1)


def test_a_store_that_is_closed_on_sundays_is_not_absent():
    def day_of(day):
        return chain_day(day).query("store != '03'" if day % 7 == 6 else "store != ''")

    assert where(replay(fit(day_of, segments=["store"]), map(day_of, range(TRAINED, TRAINED + 15)))) == []


def test_a_stores_volume_and_stale_rows_are_its_own(fitted, past):
    today, yesterday = chain_day(TODAY), chain_day(TODAY - 1)
    thin = today[(today.store != "05") | (today.index % 8 == 0)]
    assert [segment for *_, segment in where([fitted.check(thin, past)])] == [{"store": "05"}]
    stale = yesterday.query("store == '05'").assign(at=lambda rows: rows["at"] + pd.Timedelta(days=1))
    assert where([fitted.check(pd.concat([today.query("store != '05'"), stale]), past)]) == [
        ("store", "resent", {"store": "05"})
    ]


def test_one_stores_slow_creep_is_a_trend(fitted):
    days = [
        changed(chain_day(TRAINED + day), "miles", lambda x, day=day: (x + min(day / 10, 2)).round(1), "02").eval(
            "minutes = minutes"
        )
        for day in range(45)
    ]
    days = [
        changed(day, "minutes", lambda x, at=at: (x + 3 * min(at / 10, 2)).round(1), "02")
        for at, day in enumerate(days)
    ]
    found = where(replay(fitted, days))
    assert found
    assert {(kind, segment["store"]) for _, kind, segment in found} == {("trend", "02")}


def test_a_new_store_borrows_from_the_others_and_then_has_its_own_past(fitted):
    days = [shop_day(TRAINED + day, stores=9, rows=40) for day in range(10)]
    reports = replay(fitted, [*days[:9], changed(days[9], "amount", lambda x: (x * 4).round(2), "08")])
    assert where(reports) == [("store", "new_labels", None), ("amount", "shift", {"store": "08"})]


def test_without_the_setting_one_stores_file_gets_advice():
    fitted = fit(chain_day)
    assert "set drift.segments to [store]" in str(fitted.report)
    for rows in files([chain_day(TODAY)]):
        [finding] = fitted.check(rows).problems
        assert (finding.severity, finding.kind) == ("warn", "one_segment")
        assert "set drift.segments to [store]" in finding.message
    assert fitted.check(changed(rows, "amount", lambda x: x * 100)).status == "fail"


def test_init_suggests_the_column(cli, here):
    pd.concat(map(chain_day, range(20))).rename(columns={"store": "kiosk"}).to_csv("sales.csv", index=False)
    cli("init", "sales.csv")
    assert "# drift: {segments: [kiosk]}" in (here / "config.yaml").read_text()


def test_segments_need_no_time_and_may_be_numbers_in_several_columns():
    def rows(seed):
        table = shop_day(seed, stores=6, rows=300).drop(columns="at")
        return table.assign(store=table.store.astype(int), till=table.index % 2)

    fitted = scalegate.fit(pd.concat(map(rows, range(8))), {"drift": {"segments": ["store", "till"]}})
    batch = rows(9)
    assert fitted.check(batch).status == "pass"
    batch.loc[(batch.store == 0) & (batch.till == 1), "amount"] += 30
    assert where([fitted.check(batch)]) == [("amount", "shift", {"store": "0", "till": "1"})]


def sensors(day, count=1000):
    rng = np.random.default_rng(day)
    sensor = np.repeat(np.arange(count), 3)
    values = rng.normal(size=(4, len(sensor))) + np.random.default_rng(0).normal(0, 5, (4, count))[:, sensor]
    return pd.DataFrame(
        dict(zip("abcd", values, strict=True)) | {"sensor": sensor, "at": START + pd.Timedelta(days=day)}
    )


def test_a_thousand_segments_share_one_budget_and_a_small_version():
    fitted = fit(sensors, 100, segments=["sensor"])
    assert len(fitted.artifact.to_json()) < 500_000
    days = list(map(sensors, range(100, 125)))
    days[-1].loc[days[-1].sensor == 77, "b"] += 12
    assert where(replay(fitted, days)) == [("b", "shift", {"sensor": "77"})]


def test_too_many_segments_are_refused():
    with pytest.raises(scalegate.ConfigError, match="over 2,000 values"):
        fit(partial(sensors, count=2001), 1, segments=["sensor"])


def test_the_advised_refit_starts_with_the_findings_own_episode(fitted, past):
    batches = [changed(chain_day(TODAY + day), "amount", lambda x: (x * 1.5).round(2), "01") for day in range(6)]
    batches[4:] = [changed(batch, "amount", lambda x: (x * 1.5).round(2), "05") for batch in batches[4:]]
    findings = replay(fitted, batches, past)[-1].problems
    assert {each.details["segment"]["store"]: each.message[-11:-1] for each in findings} == {
        "01": "2024-05-30",
        "05": "2024-06-03",
    }


@pytest.mark.parametrize(
    "change", [lambda x: x.mask(x.index == 0, 5000), lambda x: (x * 3).round(1)], ids=["a wild value", "another store"]
)
def test_after_a_refit_a_partners_unrelated_episode_hides_no_fault(fitted, change):
    past = replay(fitted, [changed(chain_day(TODAY), "miles", change, "00")])
    assert "miles" in {each.column for each in past[0].alerts}
    refitted = fit(chain_day, TRAINED + 1, segments=["store"])
    report = refitted.check(changed(chain_day(TODAY + 1), "minutes", lambda x: x + 6, "02"), past)
    assert where([report]) == [("minutes", "shift", {"store": "02"})]


def test_a_gap_in_a_feed_of_a_file_for_each_store_alerts_once(fitted):
    reports = replay(fitted, files(map(chain_day, [*range(TRAINED, TODAY), TODAY + 3, TODAY + 4])))
    assert where(reports) == [(None, "gap", None)]


def test_a_backlog_that_comes_with_a_later_day_is_no_gap_and_no_short_day(fitted, past):
    days = [chain_day(TODAY + at) for at in range(5)]
    backlog = pd.concat(rows[rows.store == "03"] for rows in days[:4])
    batches = [*(rows[rows.store != "03"] for rows in days[:4]), pd.concat([backlog, days[4]])]
    assert [each[1] for each in where(replay(fitted, batches, past))] == ["absent_segment"]


def test_windows_that_always_overlap_are_still_judged_by_their_rows_and_values(fitted):
    def window(last):
        rows = pd.concat(chain_day(last - back, seed=last) for back in range(3))
        return rows.reset_index(drop=True)

    past = replay(fitted, map(window, range(TRAINED, TODAY)))
    assert "volume" in {each.kind for each in fitted.check(window(TODAY)[::3], past).alerts}
    assert "miles" in {each.column for each in fitted.check(window(TODAY).eval("miles = miles + 6"), past).alerts}
