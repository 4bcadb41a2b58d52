from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipelines import day, drop, outputs, pipeline, promote_another, swept
from shops import shop_day

from scalegate import Feed, Store, Sweep
from scalegate.config.load import load_config
from scalegate.storage.location import Location
from scalegate.sweep import key_index
from scalegate.sweep.key_index import KeyIndex
from scalegate.sweep.refit import Window


def orders(config):
    return sorted(order for table in outputs(config).values() for order in table["order"].to_pylist())


def test_the_same_content_under_another_name_is_held_however_old_it_is(root):
    config = pipeline(root)
    drop(a=day(0)[:2], b=day(1))
    swept(config)
    drop(copy=day(0)[:2])
    [outcome] = Sweep(config).run()
    assert (outcome.verdict.is_held, list(outputs(config))) == (True, ["a", "b"])
    assert "the same content as a.csv" in outcome.verdict.problems[0].message


def test_a_row_that_another_batch_published_is_quarantined_and_names_it(root):
    config = pipeline(root, key="order")
    drop(a=day(0), b=pd.concat([day(0)[:5], day(1), day(1)[:2]]))
    assert swept(config) == {"a": "pass", "b": "warn"}
    assert orders(config) == sorted([*day(0).order, *day(1).order])
    reasons = outputs(config, "_quarantine")["b"]["rejected_reasons"].to_pylist()
    assert (
        reasons
        == ["the key is already published (by a.csv)"] * 5
        + ["the key is already published (by an earlier row of this batch)"] * 2
    )


def test_a_correction_keeps_its_own_keys_and_frees_those_that_it_drops(here):
    config = pipeline(key=["order", "at"])
    drop(a=day(0))
    swept(config)
    drop(a=day(0)[3:], b=pd.concat([day(0)[:4], day(1)]))
    assert swept(config) == {"a": "pass", "b": "warn"}
    assert orders(config) == sorted([*day(0).order, *day(1).order])
    promote_another(config)
    drop(c=pd.concat([day(0)[:9], day(2)]))
    swept(config)
    assert orders(config) == sorted([*day(0).order, *day(1).order, *day(2).order])


def test_rows_that_were_never_published_may_come_again(here):
    config = pipeline(key="order", validation={"max_rejected": 0.1})
    drop(
        a=day(0).assign(miles=lambda rows: rows.miles.astype(object).mask(rows.index < 2, "oops")),
        b=day(1).eval("miles = -miles"),
    )
    drop(c=pd.concat([day(0)[:2], day(1)[:2], day(2)]))
    assert swept(config) == {"a": "warn", "b": "fail", "c": "pass"}


def test_overlapping_sweeps_never_publish_a_key_twice(root):
    config = pipeline(root, key="order")
    drop(**{f"d{number}": pd.concat([day(0)[:3], day(number)]) for number in range(1, 5)})
    sweeps = [Sweep(config) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: sweeps[number].process(f"d{number + 1}.csv"), range(4)))
    assert orders(config) == sorted(
        [*day(0).order[:3], *(order for number in range(1, 5) for order in day(number).order)]
    )


def test_a_key_that_is_set_later_covers_what_was_published_before(here):
    config = pipeline()
    drop(a=day(0), b=day(1), c=pd.concat([day(1)[:3], day(2)]))
    swept(config)
    (here / "in/a.csv").unlink()
    drop(d=pd.concat([day(0)[:3], day(3)]))
    assert swept(config | {"key": "order"}) == {"d": "warn"}
    assert orders(config) == sorted(order for number in range(4) for order in day(number).order)


def test_a_correction_that_loses_many_rows_is_held_until_it_is_released(root):
    config = pipeline(root)
    drop(a=day(0))
    swept(config)
    drop(a=day(0)[::2])
    assert (swept(config), orders(config)) == ({"a": "fail"}, sorted(day(0).order))
    [held] = Feed(config).status().held
    assert (held.kind, held.advice.startswith("Its earlier output stands")) == ("shrunk", True)
    Feed(config).release("a.csv")
    assert orders(config) == sorted(day(0).order[::2])


def test_the_index_finds_each_key_s_owner_in_few_runs(here, monkeypatch):
    monkeypatch.setattr(key_index, "GROUP_KEYS", 50)
    rng, index = np.random.default_rng(0), KeyIndex(Location.of("keys"), ())
    batches = np.array_split(rng.integers(0, 2**64, 6000, np.uint64), 40)
    for number, hashes in enumerate(batches):
        index = KeyIndex(index.folder, index.adding(hashes, [(number, number)], str(number), number))
    index.tidy(40)
    assert len(index.folder.children()) == len(index.runs) <= 4
    wanted = np.sort(np.concatenate([batches[3][:7], batches[39][:2], np.arange(5, dtype=np.uint64)]))
    found = [(owner, key) for owner, at in index.owners(wanted, [None]) for key in wanted[at]]
    assert sorted(found) == sorted([*(("3", key) for key in batches[3][:7]), *(("39", key) for key in batches[39][:2])])
    assert not list(index.owners(wanted, [(40, 41)]))


@pytest.mark.parametrize("key", [None, "order"])
def test_a_sweep_after_a_long_history_lists_none_of_it(here, monkeypatch, key):
    config = pipeline(key=key or [])
    monkeypatch.setattr("scalegate.sweep.sweep.ON_A_DISK", 2)
    monkeypatch.setattr("scalegate.sweep.outlet.RECENT_BATCHES", 3)
    drop(**{f"d{number}": day(number) for number in range(4)})
    swept(config)
    for file in (here / "in").iterdir():
        file.unlink()
    drop(new=day(4))
    listed, children = [], Location.children
    monkeypatch.setattr(Location, "children", lambda self: listed.append(self) or children(self))
    assert swept(config) == {"new": "pass"}
    assert not [
        each
        for each in listed
        if each.basename in ("history", "journal", "data") or each.parent.basename == "processed"
    ]


@pytest.mark.parametrize("columns", [{}, {"store": "ordinal"}])
def test_a_key_stays_in_an_encoded_output_through_a_refit(here, columns):
    encode = {"method": "target", "target": "amount", "columns": columns}
    config = pipeline(make=partial(shop_day, stores=3), key=["store", "order"], encode=encode)
    drop(a=day(0, stores=3), b=pd.concat([day(0, stores=3)[:5], day(1, stores=3)]))
    assert swept(config) == {"a": "pass", "b": "warn"}
    store, refit = Store.from_config(config), Window.asked(load_config(config), None, last="30d").fit()
    assert refit.features == [*(["store_ordinal"] if columns else []), "miles", "minutes", "paid_by"]
    store.promote(store.save(refit))
    swept(config)
    assert outputs(config)["b"]["store"].to_pylist() == list(day(1, stores=3).store)


@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_rows_that_were_refused_come_in_once_their_keys_are_freed(root, is_withdrawn):
    config = pipeline(root, key="order")
    drop(a=pd.concat([day(0), day(1)[:8]]), b=day(1))
    assert swept(config)["b"] == "warn"
    Feed(config).withdraw("a.csv") if is_withdrawn else drop(a=day(0))
    assert swept(config)["b"] == "pass"
    assert orders(config) == sorted([*([] if is_withdrawn else day(0).order), *day(1).order])
    assert not swept(config)
    assert not outputs(config, "_quarantine")


def test_a_correction_under_a_new_name_is_held_and_an_overlap_warns(here):
    config = pipeline()
    drop(a=day(0), b=day(1).sample(30, random_state=0))
    swept(config)
    drop(a_corrected=day(0).assign(amount=lambda rows: rows.amount.mask(rows.index == 3, 1.5)), b_full=day(1))
    verdicts = [outcome.verdict for outcome in Sweep(config).run()]
    assert [(each.status, each.problems[0].details["earlier"]) for each in verdicts] == [
        ("fail", "in/a.csv"),
        ("warn", "in/b.csv"),
    ]
    Path("in/a_corrected.csv").replace("in/a.csv")
    assert swept(config) == {"a": "pass"}
    Feed(config).withdraw("b.csv")
    assert swept(config, "b_full.csv") == {"b_full": "pass"}


def test_of_a_file_and_its_copy_in_one_sweep_the_copy_is_held(here):
    config = pipeline()
    drop(**{"a": day(0), "a (1)": day(0)})
    assert swept(config) == {"a": "pass", "a (1)": "fail"}
