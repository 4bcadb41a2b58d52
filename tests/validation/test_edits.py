"""An edit to the schema after a fit: rules take effect at once, and a model's inputs stay as they were."""

import pickle
import subprocess
import sys

import pandas as pd
import pandera.pandas as pa
import pytest
import yaml

import scalegate

CONFIG = """\
schema: {}
train: train.csv
batches: incoming/*.csv
split: {{by: none}}
drift: {{ignore: ["*"]}}
flows: {{settle_seconds: 0}}
"""
X, G = {"dtype": "float64", "ge": 0, "nullable": True}, {"dtype": "str"}
TRAIN = "x,g,n\n1,a,1\n2,b,2\n6,a,3\n"
BATCH = "x,g,n\n1,a,1\n2.5,a,200\n,b,3\n"


def write_schema(here, x=X, g=G, more=None, **options):
    columns = {name: column for name, column in {"x": x, "g": g, **(more or {})}.items() if column}
    (here / "s.yaml").write_text(yaml.safe_dump({"columns": columns, **options}, sort_keys=False))


@pytest.fixture
def project(here):
    (here / "incoming").mkdir()
    for name, text in {"config.yaml": CONFIG.format("s.yaml"), "train.csv": TRAIN, "incoming/b.csv": BATCH}.items():
        (here / name).write_text(text)
    write_schema(here)
    return here


def fit():
    scalegate.Store.from_config("config.yaml").save(scalegate.fit(config="config.yaml"))


def load():
    return scalegate.Store.from_config("config.yaml").load()


def problems(report):
    return [(finding.severity, finding.kind, finding.column) for finding in report.problems]


@pytest.mark.parametrize(
    ("edit", "kind", "column"),
    [
        ({"x": X | {"ge": 2}}, "check", "x"),
        ({"x": X | {"nullable": False}}, "null", "x"),
        ({"x": X | {"dtype": "Int64"}}, "type", "x"),
        ({"x": X | {"dtype": "Decimal(1, 0)"}}, "type", "x"),
        ({"x": {"le": 2, "nullable": True}}, "check", "x"),
        ({"g": G | {"isin": ["a"]}}, "check", "g"),
        ({"g": G | {"unique": True}}, "unique", "g"),
        ({"more": {"n": {"dtype": "int8"}}}, "type", "n"),
        ({"more": {"^n$": {"le": 9, "regex": True}}}, "check", "n"),
        ({"more": {"new": {"dtype": "str"}}}, "missing_column", "new"),
        ({"unique": ["g"]}, "unique", "g"),
        ({"checks": {"not_equal_to": 200}}, "check", None),
        ({"strict": True}, "extra_column", "n"),
        (
            {"x": None, "more": {"n": {"dtype": "int64"}, "^x": X | {"regex": True}}, "ordered": True},
            "column_order",
            None,
        ),
    ],
)
def test_a_tighter_rule_fails_a_batch_at_once_and_undoing_it_passes_one(project, edit, kind, column):
    fit()
    before = load().apply("incoming/b.csv")
    write_schema(project, **edit)
    assert problems(load().check("incoming/b.csv")) == [("fail", kind, column)]
    assert scalegate.Store("artifacts").load().check("incoming/b.csv").status == "pass"
    write_schema(project, description="edited, and the same in all that counts")
    assert load().check("incoming/b.csv") == before.report


@pytest.mark.parametrize(
    ("fitted", "batch"),
    [
        ({"x": X | {"le": 6}}, "x,g,n\n7,a,1\n"),
        ({"x": X | {"nullable": False}}, BATCH),
        ({"x": X | {"dtype": "Int8"}}, BATCH),
        ({"more": {"n": {"dtype": "int64", "unique": True}}}, "x,g,n\n1,a,1\n1,a,1\n"),
        ({"checks": {"not_equal_to": 200}}, BATCH),
        ({"more": {"n": {"dtype": "int64"}}, "strict": True}, "x,g,n,z\n1,a,1,1\n"),
        ({"ordered": True}, "g,x,n\na,1,1\n"),
    ],
)
def test_a_looser_rule_passes_a_batch_at_once(project, fitted, batch):
    write_schema(project, **fitted)
    fit()
    (project / "b.csv").write_text(batch)
    assert load().check("b.csv").status == "fail"
    write_schema(project)
    assert load().check("b.csv").status == "pass"


def test_a_column_may_become_optional(project):
    fit()
    write_schema(project, g=G | {"required": False})
    assert load().check(pd.DataFrame({"x": [1], "n": [1]})).status == "pass"


def test_the_command_and_a_sweep_follow_the_edit(cli, project):
    assert cli("fit").code == 0
    write_schema(project, x=X | {"ge": 100})
    ran = cli("check", "incoming/b.csv")
    assert (ran.code, "the schema changed after this version was fitted" in ran.out) == (1, True)
    assert [outcome.report.status for outcome in scalegate.Sweep("config.yaml").run()] == ["fail"]


def test_a_module_is_read_afresh_even_within_the_second(project):
    module = "import pandera.pandas as pa\nrules = pa.DataFrameSchema({{'n': pa.Column(int, [{}])}})"
    (project / "config.yaml").write_text(CONFIG.format("rules:rules"))
    (project / "rules.py").write_text(module.format("pa.Check.le(900)"))
    fit()
    for check, status in (("pa.Check.le(100)", "fail"), ("pa.Check(lambda n: n < 9)", "fail"), ("", "pass")):
        (project / "rules.py").write_text(module.format(check))
        fitted = load()
        assert fitted.check("incoming/b.csv").status == status
        assert pickle.loads(pickle.dumps(fitted)).check("incoming/b.csv").status == status


def test_a_schema_object_takes_effect_too(project):
    fit()
    schema = pa.DataFrameSchema({"g": pa.Column(pd.CategoricalDtype(["b", "a"], ordered=True), pa.Check.ge("a"))})
    report = scalegate.Store("artifacts").load(config={"schema": schema}).check("incoming/b.csv")
    assert [finding.details["rows"] for finding in report.problems] == [[3]]


@pytest.mark.parametrize(
    ("edit", "kind", "column"),
    [
        ({"x": {"dtype": "str", "nullable": True, "str_startswith": "9"}}, "needs_refit", "x"),
        ({"x": {"nullable": True, "str_startswith": "9"}}, "needs_refit", "x"),
        ({"g": {"dtype": "int64"}}, "needs_refit", "g"),
        ({"x": X | {"default": 0}}, "needs_refit", "x"),
        ({"strict": "filter"}, "needs_refit", None),
        ({"x": {"dtype": "complex128", "nullable": True}}, "unchecked_type", "x"),
        ({"x": X | {"greater_then": 0}}, "schema_not_loaded", None),
        (None, "schema_not_loaded", None),
    ],
)
def test_what_cannot_take_effect_warns_and_changes_no_output(cli, project, edit, kind, column):
    fit()
    before = load().apply("incoming/b.csv").data
    if edit:
        write_schema(project, **edit)
    else:
        (project / "s.yaml").unlink()
    result = load().apply("incoming/b.csv")
    assert problems(result.report) == [("warn", kind, column)]
    pd.testing.assert_frame_equal(result.data, before)
    assert cli("check", "incoming/b.csv", "--strict").code == 1


@pytest.mark.parametrize("x", [X | {"dtype": "float32"}, {"dtype": "category", "isin": [0.1]}, None])
def test_what_was_scaled_is_scaled_just_the_same(project, x):
    fit()
    batch = pd.DataFrame({"x": [0.1], "g": "a", "n": 1})
    before = load().apply(batch).data
    write_schema(project, x=x)
    pd.testing.assert_frame_equal(load().apply(batch).data, before, check_exact=True)


def test_an_edit_moves_no_group_to_another_partition(project):
    frame = pd.DataFrame({"n": range(100), "x": 1.0})
    config = {"split": {"by": "group", "column": "n"}}
    fitted, store = scalegate.fit(frame, config), scalegate.Store("store")
    edited = store.load(store.save(fitted), config | {"schema": pa.DataFrameSchema({"n": pa.Column(float)})})
    assert edited.split(frame)["test"].index.equals(fitted.split(frame)["test"].index)


def test_a_newly_declared_column_is_judged_but_a_filter_still_drops_it(project):
    write_schema(project, strict="filter")
    fit()
    write_schema(project, strict="filter", more={"n": {"le": 9}})
    assert problems(load().check("incoming/b.csv")) == [("fail", "check", "n")]
    assert list(load().apply("train.csv").data) == ["x", "g", "is_outlier"]


def test_an_unchanged_file_is_not_loaded(project):
    write_schema(project, x={"dtype": "float64", "nullable": True})
    fit()
    check = "scalegate.Store.from_config('config.yaml').load().check('incoming/b.csv').raise_for_status()"
    subprocess.run(
        [sys.executable, "-c", f"import sys, scalegate; {check}; assert 'pandera' not in sys.modules"], check=True
    )


@pytest.mark.parametrize(("dtype", "rejected"), [("Decimal(4, 2)", 0), ("Decimal(4, 1)", 20), ("int64", 30)])
def test_the_training_rows_are_split_as_before_when_a_float_is_read_as_another_type(here, dtype, rejected):
    train = pd.DataFrame({"x": [-0.0, *(quarters / 4 for quarters in range(1, 40))], "g": "a"})
    config = {"schema": "s.yaml", "validation": {"max_rejected": 1}}
    write_schema(here)
    fitted = scalegate.fit(train, config)
    scalegate.Store("artifacts").save(fitted)
    write_schema(here, X | {"dtype": dtype})
    edited = scalegate.Store("artifacts", config).load()

    before, after = fitted.split(train), edited.split(train)
    assert sum(map(len, after.values())) == len(train) - rejected
    assert all(set(after[name].index) <= set(before[name].index) for name in before)
    with pytest.raises(scalegate.ConfigError, match="not the rows that were fitted"):
        edited.split(train[::-1])
