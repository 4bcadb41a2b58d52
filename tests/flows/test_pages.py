"""What the artifacts say, which needs no server."""

import base64
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipelines import day, drop, pipeline
from shops import changed, shop_day

import scalegate
from scalegate import Feed, Sweep
from scalegate_flows import overview, pages
from scalegate_flows.advice import reworded


def page_of(config):
    feed = Feed(config)
    return overview.page(feed.config, feed.status())


def pictures(page):
    """The texts of each, of which the first is its title."""
    drawn = (base64.b64decode(each).decode() for each in re.findall(r";base64,([^)]*)", page))
    return [re.findall(r">([^<]*)</text>", svg) for svg in drawn]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fit --since 2025-03-01", "the scalegate-fit deployment (since: 2025-03-01)"),
        ("withdraw 'Ann'\"'\"'s `x`.csv'", "the scalegate-withdraw deployment (batch: Ann's `x`.csv)"),
        (
            "accept 'a b' --segment k=1 --reason TEXT",
            "the scalegate-accept deployment (column: a b, segment: k=1, and a reason)",
        ),
        ("diff v1 v2", "the diff artifact"),
    ],
)
def test_advice_names_the_deployment_and_its_parameters(command, words):
    assert reworded(f"See `scalegate {command}`.") == f"See {words}."


def test_only_commands_that_no_deployment_can_stand_in_for_are_left():
    sources = [path for path in Path(scalegate.__file__).parent.rglob("*.py") if path.parent.name != "cli"]
    text = "\n".join(path.read_text(encoding="utf-8") for path in sources).replace("{window}", "--last 1y")
    commands = re.findall(r"`scalegate (?:run|fit|promote|status|release|withdraw|accept|diff|history)\b[^`]*`", text)
    assert {each for each in commands if "`" in reworded(each)} == {"`scalegate fit --out`"}


def test_each_column_is_drawn_by_the_figure_that_drifted_and_a_silent_store_has_its_next_step(here):
    config = pipeline(make=partial(shop_day, stores=4), drift={"segments": "store"})
    rows = changed(day(1, stores=4), "miles", lambda x: x.mask(x.index % 2 == 0)).assign(paid_by="cash")
    rows = changed(rows, "amount", lambda x: (x / 2).round(2), "01")
    drop(a=day(0, stores=4), b=rows[rows.store != "03"])
    outcome = (sweep := Sweep(config)).run()[-1]
    page = page_of(config)
    titles = [texts[0] for texts in pictures(page)]
    assert set(titles[:4]) == {
        "miles: missing share",
        "paid_by: distance from training (PSI)",
        "store 03: rows in a period",
        "amount in store 01: typical value",
    }
    assert re.search(r"### Silent\n\n- .*03.*\n  \*\*Next:\*\* .*scalegate-accept", page)
    assert "store 03 silent" in overview.open_problems(Feed(config).status())
    guilty = {texts[0] for texts in pictures(pages.batch(outcome, outcome.report, sweep.fitted))}
    assert guilty >= {"miles: share of rows", "paid_by: share of each label", "amount: typical value by segment"}


def test_a_store_that_never_came_puts_no_zero_in_the_chart_of_another_figure(here):
    config = pipeline(make=partial(shop_day, stores=4), drift={"segments": "store"})
    drop(a=day(0, stores=3), b=day(1, stores=3))
    Sweep(config).run()
    title, *texts = pictures(page_of(config))[0]
    assert title.startswith("store")
    assert ("0" in texts) == ("rows" in title)


def test_hundreds_of_columns_that_all_drift_make_small_pages(here):
    def wide(seed):
        return pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 300))).add_prefix("c")

    Path("in").mkdir()
    config = {"batches": "in", "flows": {"settle_seconds": 0}}
    scalegate.Store().save(scalegate.fit(wide(0), config))
    (wide(1) + 4).to_parquet("in/a.parquet")
    [outcome] = (sweep := Sweep(config)).run()
    assert len(Feed(config).status().episodes) > 200
    assert len(overview.open_problems(Feed(config).status())) < 100
    assert max(len(page_of(config)), len(pages.batch(outcome, outcome.report, sweep.fitted))) < 50_000
