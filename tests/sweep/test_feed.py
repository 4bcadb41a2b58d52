"""An operator's verbs, and refits."""

import re
import shlex
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import yaml
from pipelines import TRAINED, day, drop, outputs, pipeline, swept
from shops import changed, shop_day

import scalegate
from scalegate import ConfigError, Feed, Store


def configured(**settings):
    config = pipeline(**settings)
    Path("config.yaml").write_text(yaml.safe_dump(config))
    return config


@pytest.fixture
def config(here):
    return configured()


def days(numbers, change=None, **options):
    batches = {f"d{number:02}": day(number, **options) for number in numbers}
    drop(**{name: changed(rows, "amount", change) if change else rows for name, rows in batches.items()})


def follow(cli, text, verb):
    """Run the command that some advice gives."""
    command = re.search(rf"`scalegate ({verb} [^`]*)`", text)[1]
    ran = cli(*shlex.split(command))
    assert ran.code == 0, ran
    return ran


def test_status_says_whether_all_is_well_and_its_advice_works(cli, config):
    days(range(3))
    swept(config)
    assert (cli("status", "--strict").code, cli("status", "--json").json["ok"]) == (0, True)
    days([3], lambda x: x * 100)
    swept(config)
    status = cli("status", "--json").json
    assert (status["version"], [each["batch"] for each in status["held"]]) == ("v1", ["d03.csv"])
    assert [(each["column"], each["since"]) for each in status["episodes"]] == [("amount", "2024-03-04")]
    assert cli("status", "--strict").code == 1
    follow(cli, cli("status").out, "release")
    days([4], lambda x: x * 100)
    assert (swept(config), list(outputs(config))[-1]) == ({"d04": "fail"}, "d03")
    follow(cli, cli("status").out, "accept")
    days([5, 6], lambda x: x * 100)
    assert (swept(config), len(outputs(config))) == ({"d05": "pass", "d06": "pass"}, 7)
    assert "all is well" in cli("status").out
    assert [(each.action, each.subject) for each in Store().decisions.all()] == [
        ("release", "d03.csv"),
        ("accept", "amount"),
    ]
    days([7], lambda x: (x * 100).mask(x.index % 5 == 0, -999))
    days([8], lambda x: x * 100)
    days([9], lambda x: x * 10_000)
    assert swept(config) == {"d07": "fail", "d08": "pass", "d09": "fail"}


def test_a_planned_change_is_accepted_for_one_segment_until_its_day(here):
    config = configured(make=partial(shop_day, stores=4), drift={"segments": "store"})
    assert Feed(config).accept("amount", "a sale", {"store": "01"}, "2024-03-06") == []
    for number in range(9):
        rows = changed(day(number, stores=4), "amount", lambda x: x / 2, "01" if number > 2 else "")
        drop(**{f"d{number}": changed(rows, "amount", lambda x: x / 2, "02" if number == 4 else "")})
    found = [
        [each.details.get("segment") for each in outcome.verdict.alerts] for outcome in scalegate.Sweep(config).run()
    ]
    assert found == [[]] * 4 + [[{"store": "02"}], [], [{"store": "01"}], [], []]


def test_a_withdrawn_batch_stays_out_until_it_is_released(root):
    config = pipeline(root, key="order")
    days(range(2))
    swept(config)
    Feed(config).withdraw("d00.csv", "test orders")
    assert (list(outputs(config)), swept(config), swept(config, "*")) == (["d01"], {}, {"d01": "pass"})
    assert (
        Feed(config).status().ok,
        scalegate.fit(config=config | {"refit": {"last": "1y"}}).artifact.lineage.batches,
    ) == (True, ("d01.csv",))
    assert (Feed(config).release("d00.csv").status, list(outputs(config))) == ("pass", ["d00", "d01"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("release d00.csv", "published already"),
        ("release bad.csv", "only a batch that is held"),
        ("withdraw d0.csv", 'Did you mean "d00.csv"'),
        ("accept amont --reason x", 'Did you mean "amount"'),
        ("accept amount --reason x --until tomorrow", "is not a date"),
        ("accept amount --reason x --segment store=00", "Set drift.segments"),
        ("fit --last 3", "Write last as 180d"),
        ("fit --since 2030-01-01", "no row is from"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(cli, config, arguments, message):
    drop(d00=day(0), bad=day(1).drop(columns="miles"))
    swept(config)
    ran = cli(*arguments.split())
    assert (ran.code, message in ran.err, Store().decisions.all()) == (2, True, [])


def test_a_glob_reprocesses_many_batches_and_is_recorded(config):
    days(range(12))
    swept(config)
    assert list(swept(config, "d1*")) == ["d10", "d11"]
    assert [each.subject for each in Store().decisions.all()] == ["d1*"]
    with pytest.raises(ConfigError, match="no such batch"):
        swept(config, "x*")


@pytest.mark.parametrize("advice", [True, False], ids=["as advised", "the last 60 days"])
def test_a_refit_ends_a_lasting_change(cli, config, advice):
    days(range(3))
    days(range(3, 15), lambda x: x + 25)
    warning = str(scalegate.Sweep(config).run()[-1].verdict)
    follow(cli, warning, "fit") if advice else cli("fit", "--last", "60d")
    fared = cli("diff", "v1", "v2", "--json").json["recent_batches"]
    assert (set(fared["v1"].values()), set(fared["v2"].values())) == ({"warn"}, {"pass"})
    cli("promote", "v2")
    days(range(15, 24), lambda x: x + 25)
    assert set(swept(config).values()) == {"pass"}


def test_a_refit_reads_its_window_once_and_nothing_that_was_held(config):
    days([0, 1, 3])
    days([2], lambda x: x * 100)
    drop(old=day(-1), stray=day(4).assign(debug=1))
    swept(config)
    fitted = scalegate.fit(config=config | {"refit": {"since": "2024-02-20"}})
    lineage, wanted = fitted.artifact.lineage, pd.concat(map(day, [*range(50 - TRAINED, 0), 0, 1, 3, 4]))
    assert (lineage.batches, lineage.rows["train"]) == (("d00.csv", "d01.csv", "d03.csv", "stray.csv"), len(wanted))
    assert (lineage.source, "debug" in fitted.artifact.columns) == ("train.parquet and 4 published batches", False)
    assert fitted.parameters()["mean"]["amount"] == pytest.approx(wanted.amount.mean())


def by_store(number, **columns):
    rows = day(number, stores=3).assign(**columns)
    drop(**{f"d{number}-{store}": part for store, part in rows.groupby("store")})


@pytest.mark.parametrize(
    ("schema", "is_kept"), [("columns: {note: {dtype: str, required: false}}", True), ("strict: filter", False)]
)
def test_a_stray_column_in_every_store_s_files_alerts_once_and_the_advice_works(cli, schema, is_kept):
    columns = {name: {} for name in day(0)}
    Path("schema.yaml").write_text(yaml.safe_dump({"columns": columns}))
    config = configured(make=partial(shop_day, stores=3), schema="schema.yaml", drift={"segments": ["store"]})
    for number in range(3):
        by_store(number, note="x")
    [alert] = [alert for outcome in scalegate.Sweep(config).run() for alert in outcome.verdict.alerts]
    edit = yaml.safe_load(schema)
    Path("schema.yaml").write_text(yaml.safe_dump(edit | {"columns": columns | edit.get("columns", {})}))
    follow(cli, alert.message, "fit")
    cli("promote", "v2")
    by_store(3, note="x")
    assert set(swept(config).values()) == {"pass"}
    assert {"note" in table.column_names for table in outputs(config).values()} == {is_kept}


def test_an_accepted_sale_lets_no_other_fault_through(config):
    Feed(config).accept("amount", "sale", until="2030-01-01")
    days([0, 1], lambda x: (0.6 * x).round(2))
    days([2], lambda x: 60 * x)
    assert swept(config) == {"d00": "pass", "d01": "pass", "d02": "fail"}


def test_status_is_well_as_soon_as_the_open_change_is_accepted(cli, config):
    days([0, 1], lambda x: x + 30)
    swept(config)
    follow(cli, cli("status").out, "accept")
    assert cli("status", "--strict").code == 0


def test_a_refit_on_too_few_days_warns(cli, config):
    days(range(4))
    swept(config)
    assert "cannot show what an ordinary day is" in cli("fit", "--last", "4d").out


def test_batches_that_a_refit_leaves_out_do_not_teach_it_that_a_store_may_be_silent(cli):
    config = configured(make=partial(shop_day, stores=3), drift={"segments": ["store"]})
    for number in range(8):
        by_store(number)
    swept(config)
    for number in (0, 2, 4, 6):
        Feed(config).withdraw(f"d{number}-01.csv")
    cli("fit", "--last", "60d", "--promote")
    for number in range(8, 10):
        by_store(number)
    Path("in/d8-01.csv").unlink()
    alerts = [alert for outcome in scalegate.Sweep(config).run() for alert in outcome.verdict.alerts]
    assert [(each.kind, each.details["segment"]) for each in alerts] == [("absent_segment", {"store": "01"})]


def test_the_recent_batches_are_each_as_it_stands_and_in_the_order_of_their_rows(config):
    days(range(4))
    swept(config)
    days([1], lambda x: x * 100)
    [correction] = scalegate.Sweep(config).run()
    assert correction.earlier_output.endswith("data/d01.csv.parquet")
    assert correction.advice.startswith("Its earlier output stands.")
    Feed(config).withdraw("d02.csv")
    Path("in/d03.csv").unlink()
    recent = [(each.batch, each.report.status, each.is_withdrawn) for each in Feed(config).recent(3)]
    assert recent == [("d01.csv", "fail", False), ("d02.csv", "pass", True), ("d03.csv", "pass", False)]


def test_an_unblocked_batch_that_meets_an_error_is_tried_once_in_a_sweep(here):
    config = pipeline(key="order")
    drop(a=pd.concat([day(0), day(1)[:8]]), b=day(1))
    swept(config)
    Feed(config).withdraw("a.csv")
    Path("output/data/b.csv.parquet").write_text("Somebody's notes")
    assert [(each.batch, each.state) for each in scalegate.Sweep(config).run()] == [("b.csv", "error")]


def test_a_batch_is_the_same_whether_its_config_is_named_from_here_or_in_full(cli, config):
    days([1, 2])
    swept(Path("config.yaml").absolute())
    days([0])
    assert swept("config.yaml", "d01.csv") == {"d00": "pass", "d01": "pass"}
    assert [report.source for report in Feed("config.yaml").trial("v1")] == [f"in/d0{each}.csv" for each in range(3)]


@pytest.mark.parametrize("drift", [{}, {"period": "day"}])
def test_a_refit_on_too_few_periods_warns(here, drift):
    config = configured(drift=drift)
    days(range(3))
    swept(config)
    assert "takes 8 days" in scalegate.fit(config=config, last="3d").report.problems[0].message
    assert not scalegate.fit(config=config, last="20d").report.problems


def test_a_batch_that_fails_under_a_new_version_is_named_with_its_reason_and_the_advice_works(cli, config):
    drop(a=day(0), b=changed(day(1), "miles", lambda x: x.mask(x.index == 0, -1)))
    swept(config)
    Path("schema.yaml").write_text("columns: {miles: {dtype: float64, greater_than: 0}}")
    Path("config.yaml").write_text(yaml.safe_dump(config | {"schema": "schema.yaml"}))
    cli("fit")
    assert "Any that fails under v2 will move" in cli("promote", "v2").out
    (sweep := scalegate.Sweep("config.yaml")).run()
    assert "b.csv (miles " in str(sweep.rescaled)
    drop(b=day(1))
    follow(cli, cli("status").out, "run")
    assert set(outputs(config)) == {"a", "b"}


def test_a_sale_that_starts_with_prices_in_cents_is_held(config):
    Feed(config).accept("amount", "sale", until="2030-01-01")
    days([0], lambda x: 100 * x)
    assert swept(config) == {"d00": "fail"}


def test_a_sale_that_overruns_alerts_once_and_its_end_is_no_news(config):
    days(range(5))
    swept(config)
    Feed(config).accept("amount", "sale", until=day(12)["at"][0].date())
    days(range(5, 15), lambda x: (x / 2).round(2))
    days(range(15, 20))
    verdicts = [outcome.verdict for outcome in scalegate.Sweep(config).run()]
    assert [each.status for each in verdicts] == ["pass"] * 8 + ["warn"] * 2 + ["pass"] * 5
    assert sum(len(each.alerts) for each in verdicts) == 1


def test_a_backlog_in_a_folder_for_each_store_keeps_in_step(here):
    config = configured(make=partial(shop_day, stores=3), drift={"segments": ["store"]})
    for number in range(4):
        for store, rows in day(number, stores=3).groupby("store"):
            Path("in", store).mkdir(exist_ok=True)
            rows.to_csv(f"in/{store}/{rows['at'].min():%Y-%m-%d}.csv", index=False)
    assert set(swept(config).values()) == {"pass"}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "xlsx"])
def test_a_column_that_is_renamed_for_good_takes_the_advised_alias(cli, config, suffix):
    days([0])
    rows, path = day(1).rename(columns={"amount": "Unit Price"}), f"in/new.{suffix}"
    save = {"csv": rows.to_csv, "parquet": rows.to_parquet, "xlsx": rows.to_excel}.get(suffix)
    save(path, index=False) if save else rows.to_json(path, orient="records", lines=True, date_format="iso")
    message = scalegate.Sweep(config).run()[-1].verdict.problems[0].message
    config["read"] = {"aliases": yaml.safe_load(message.partition("read.aliases: ")[2])}
    assert list(swept(config, "new.*").values()) == ["pass"]
    assert pd.read_parquet("output/data").amount.notna().all()
    assert scalegate.fit(config=config, last="20d").artifact.lineage.batches == ("d00.csv", f"new.{suffix}")
    assert Store.from_config(config).load().apply_record(rows.iloc[0].to_dict())["amount"] is not None
