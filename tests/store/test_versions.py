import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import scalegate
from scalegate import Report, Store, StoreError
from scalegate.storage import atomic


def fitted(shift=0, **config):
    return scalegate.fit(pd.DataFrame({"x": [1.0, 3, 5, 7, 9]}) + shift, {"split": {"by": "none"}} | config)


@pytest.fixture
def store(root):
    return Store(f"{root}/artifacts")


def test_the_first_version_is_current_and_later_ones_wait(store):
    assert (store.versions(), store.current()) == ([], None)
    assert [store.save(fitted(shift)) for shift in (0, 10)] == ["v1", "v2"]
    assert store.load().version == "v1"
    assert store.load("v2").parameters().center["x"] == 15


def test_the_same_data_and_settings_make_no_new_version(store):
    saved = [store.save(each) for each in (fitted(), fitted(1), fitted(), fitted(scaling={"method": "minmax"}))]
    assert saved == ["v1", "v2", "v1", "v3"]


def test_a_file_is_never_overwritten(store):
    store.save(fitted())
    content = (first := store.location / "v1.json").read()
    assert not atomic.create(first, b"other")
    assert first.read() == content


def test_racing_fits_get_one_version_for_each_distinct_result(store):
    fits = [fitted(shift) for shift in range(4)] * 2
    with ThreadPoolExecutor(len(fits)) as pool:
        saved = list(pool.map(store.save, fits))
    assert saved[:4] == saved[4:]
    assert sorted(saved[:4]) == store.versions() == ["v1", "v2", "v3", "v4"]
    assert [store.load(version).parameters().center["x"] for version in saved[:4]] == [5, 6, 7, 8]


def test_rollback_undoes_promotions_one_by_one_and_all_are_recorded(store):
    for shift in range(3):
        store.save(fitted(shift))
    assert [store.promote(version) for version in ("v2", "3", "v3")] == ["v2", "v3", "v3"]
    assert [store.rollback(), store.rollback(), store.current()] == ["v2", "v1", "v1"]
    with pytest.raises(StoreError, match="no promotion to undo"):
        store.rollback()
    log = store.promotions()
    assert [(each.action, each.previous, each.version) for each in log] == [
        ("promote", "v1", "v2"),
        ("promote", "v2", "v3"),
        ("rollback", "v3", "v2"),
        ("rollback", "v2", "v1"),
    ]
    assert all(pd.Timestamp(each.time).tzname() == "UTC" for each in log)


def test_racing_promotions_form_one_chain(store):
    versions = [store.save(fitted(shift)) for shift in range(5)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store.promote, versions[1:]))
    log = store.promotions()
    assert sorted(each.version for each in log) == versions[1:]
    assert [each.previous for each in log] == ["v1", *(each.version for each in log[:-1])]


def test_a_fit_is_promoted_only_once_it_is_prepared(store):
    def fail(stored):
        raise StoreError(stored.version)

    store.save(fitted())
    with pytest.raises(StoreError, match="v2"):
        store.submit(fitted(1), promote=True, prepare=fail)
    assert store.current() == "v1"
    saved = store.submit(fitted(1), promote=True)
    assert (str(saved), saved.previous, saved.report.version) == ("Saved v2. It is current.", "v1", "v2")


def test_news_is_told_once(store):
    assert [store.first_time(news) for news in "aba"] == [True, True, False]


def test_diff_says_how_far_scaled_values_would_move():
    found = scalegate.diff(fitted(), fitted(8**0.5, outliers={"k": 3}))
    assert found.columns[0].typical == pytest.approx(1)
    assert ("outliers.k", 1.5, 3) in [(each.key, each.old, each.new) for each in found.changes]
    assert not scalegate.diff(fitted(), fitted()).columns


def test_parameters_survive_a_save_bit_for_bit(here):
    original = scalegate.fit(pd.DataFrame({"a": [-4e-12, 4e-12], "b": [0.1 + 0.2] * 2}), {"split": {"by": "none"}})
    store = Store()
    table = store.load(store.save(original)).parameters()
    pd.testing.assert_frame_equal(table, original.parameters(), check_exact=True)
    assert (table.scale["a"], table["mean"]["b"]) == (4e-12, 0.1 + 0.2)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: json.dumps(json.loads(text) | {"format": 999}), "format 999"),
        (lambda text: text.replace("15.0", "16.0"), "edited or damaged"),
        (lambda text: text[:500], "cut short"),
        (lambda text: "[]", "not a scalegate version"),
    ],
)
def test_a_damaged_version_is_refused_with_the_cause_and_never_promoted(cli, here, damage, cause):
    store = Store()
    store.save(fitted())
    path = here / f"artifacts/{store.save(fitted(10))}.json"
    path.write_text(damage(path.read_text()))
    for command in ("show", "promote"):
        ran = cli(command, "v2")
        assert ran.code == 2
        assert ran.err.startswith("artifacts/v2.json: ")
        assert cause in ran.err
    assert store.current() == "v1"
    assert store.save(fitted(10)) == "v3"


def test_a_gap_in_the_promotions_is_refused(here):
    store = Store()
    for shift in range(3):
        store.promote(store.save(fitted(shift)))
    (here / "artifacts/promotions/000001.json").unlink()
    with pytest.raises(StoreError, match=r"000001\.json: it is missing or damaged"):
        store.current()


def test_a_missing_version_names_those_that_there_are(cli):
    assert "Run `scalegate fit` first" in cli("promote", "v1").err
    Store().save(fitted())
    assert "no version v7. Choose from v1" in cli("promote", "v7").err


def test_the_history_keeps_order_and_drops_credentials(store):
    for source, version in [("a", "v1"), ("b", "v2"), ("c", "v1")]:
        store.history.add(Report(source=source, version=version), "sftp://ann:secret@host/out")
    assert [(each.report.source, each.output) for each in store.history.entries(2)] == [
        ("b", "sftp://host/out"),
        ("c", "sftp://host/out"),
    ]
    assert [report.source for report in store.history.recent("v1")] == ["a", "b", "c"]


def test_a_damaged_history_entry_is_named_but_holds_up_no_batch(here):
    history = Store().history
    for source in "ab":
        history.add(Report(source=source, version="v1"), None)
    for path in sorted((here / "artifacts/history").iterdir())[:2]:
        path.write_text("{")
    assert [report.source for report in history.recent("v1")] == ["b"]
    with pytest.raises(StoreError, match="damaged"):
        history.entries()
