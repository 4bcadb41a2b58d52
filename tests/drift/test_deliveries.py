"""Faults of a batch's rows, and the quieter faults of its columns."""

import numpy as np
import pandas as pd
import pytest
from shops import TRAINED, alerts, changed, fit, replay, shop_day

import scalegate

TODAY = TRAINED + 10


@pytest.fixture(scope="module")
def fitted():
    return fit()


@pytest.fixture(scope="module")
def past(fitted):
    return replay(fitted, map(shop_day, range(TRAINED, TODAY)))


def redated(batch, days):
    return batch.assign(at=batch["at"] + pd.Timedelta(days=days))


@pytest.mark.parametrize(
    ("batch", "kind", "status"),
    [
        (pd.concat([shop_day(TODAY)] * 2), "repeated_rows", "fail"),
        (pd.concat([shop_day(TODAY), shop_day(TODAY)[:3]]), "repeated_rows", "warn"),
        (shop_day(TODAY - 1), "resent", "fail"),
        (redated(shop_day(TODAY - 6), 6).sample(frac=1, random_state=0), "resent", "fail"),
        (shop_day(TODAY).query("at.dt.hour < 9"), "cut_short", "warn"),
        (shop_day(TODAY, rows=400), "volume", "warn"),
        (shop_day(TODAY + 2), "gap", "warn"),
    ],
)
def test_a_fault_of_the_rows_gets_one_finding(fitted, past, batch, kind, status):
    report = fitted.check(batch, past)
    assert (alerts([report]), report.status) == ([(0, None, kind)], status)


def test_a_gap_is_named_and_weekends_are_none():
    def weekdays(day):
        return shop_day(day)[: 0 if day % 7 > 4 else None]

    fitted, days = fit(weekdays), [day for day in range(TRAINED, TRAINED + 21) if day % 7 < 5 and day != TRAINED + 16]
    reports = replay(fitted, map(weekdays, days))
    assert alerts(reports) == [(12, None, "gap")]
    assert "no rows have come for 2024-06-05" in str(reports[12])


def test_a_file_that_could_not_be_read_is_no_gap_as_well(fitted, past, here):
    (here / "broken.parquet").write_text("PAR1")
    assert [kind for *_, kind in alerts(replay(fitted, ["broken.parquet", shop_day(TODAY + 1)], past))] == [
        "unreadable"
    ]


def test_a_batch_that_failed_may_come_again(fitted, past):
    held = fitted.check(changed(shop_day(TODAY), "miles", lambda x: -x), past)
    assert (held.status, fitted.check(shop_day(TODAY), [*past, held]).status) == ("fail", "pass")


def test_a_table_that_seldom_changes_is_not_called_resent():
    def price_list(day):
        return redated(shop_day(day // 10), day - day // 10)

    assert "resent" not in str(replay(fit(price_list), map(price_list, range(TRAINED, TRAINED + 5))))


def test_a_feed_of_parts_of_days_is_not_cut_short(fitted):
    quarters = (
        rows
        for day in range(TRAINED, TRAINED + 8)
        for _, rows in shop_day(day).groupby(lambda i, day=day: shop_day(day)["at"][i].hour // 6)
    )
    assert alerts(replay(fitted, quarters)) == []


def test_repeats_are_seen_in_a_batch_larger_than_its_sample():
    rng = np.random.default_rng(0)
    fitted, rows = scalegate.fit(pd.DataFrame(rng.random((5000, 2)))), pd.DataFrame(rng.random((200_000, 2)))
    [finding] = fitted.check(pd.concat([rows, rows[:50_000]])).problems
    assert (finding.kind, finding.details["share"]) == ("repeated_rows", pytest.approx(0.2, abs=0.04))


def test_rows_that_differed_only_in_their_target_are_not_repeats_without_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"city": rng.choice([*"abc"], 2000), "price": rng.random(2000)})
    fitted = scalegate.fit(table, {"encode": {"target": "price"}})
    assert not fitted.check(table[["city"]][:200]).problems
    assert [each.kind for each in fitted.check(pd.concat([table[:100]] * 2)).problems] == ["repeated_rows"]


QUIET_FAULTS = {
    "rounded": ("amount", lambda x: x.round(), "precision"),
    "capped": ("amount", lambda x: x.clip(upper=55), "capped"),
    "misaligned": ("minutes", lambda x: x.sample(frac=1, random_state=0).to_numpy(), "shape"),
    "lower case": ("order", lambda x: x.str.lower(), "format"),
    "cut": ("order", lambda x: x.str[:6], "format"),
    "prefixed": ("order", lambda x: x.mask(x.index % 2 == 0, "web-" + x), "format"),
    "disguised null": ("order", lambda x: x.mask(x.index % 4 == 0, "unknown"), "format"),
}


@pytest.mark.parametrize("fault", QUIET_FAULTS)
@pytest.mark.parametrize("has_past", [True, False])
def test_a_quiet_fault_warns_once(fitted, past, fault, has_past):
    column, change, kind = QUIET_FAULTS[fault]
    report = fitted.check(changed(shop_day(TODAY), column, change), past if has_past else ())
    [finding] = report.problems
    assert (finding.kind, report.status) == (kind, "warn")
    assert column in (finding.column, *finding.details.get("partners", ()))


def notes(count, seed):
    rng, words = np.random.default_rng(seed), "The parcel was left with a neighbour called Zebedee on time".split()
    return pd.DataFrame(
        {"note": [" ".join(rng.choice(words, rng.integers(4, 60))) for _ in range(count)], "x": rng.random(count)}
    )


def test_free_text_is_watched_for_its_format_and_none_of_it_is_kept():
    fitted, batch = scalegate.fit(notes(2000, 0)), notes(200, 1)
    assert fitted.check(batch).status == "pass"
    for change in (lambda x: x.str[:70], lambda x: x.str.upper(), lambda x: x.str.replace("a", "Ã¤")):
        report = fitted.check(batch.assign(note=change(batch.note)))
        assert alerts([report]) == [(0, "note", "format")]
        assert "zebedee" not in (report.model_dump_json() + fitted.artifact.to_json().decode()).lower()


def test_a_counter_that_gains_a_digit_keeps_its_format():
    def orders(first):
        return pd.DataFrame({"order_id": [f"A{each}" for each in range(first, first + 900)], "x": np.arange(900) % 7})

    assert scalegate.fit(orders(0)).check(orders(1000)).status == "pass"


@pytest.mark.parametrize(("repeats", "status"), [(3, "warn"), (8, "fail")])
def test_a_few_twins_in_a_small_batch_do_not_hold_it(repeats, status):
    batch = shop_day(TRAINED, rows=35)
    assert fit(lambda day: shop_day(day, rows=35)).check(pd.concat([batch, batch[:repeats]])).status == status
