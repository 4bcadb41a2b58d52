"""Validation gives plain pandera's verdict, except where pandera would change or lose a value."""

import numpy as np
import pandas as pd
import pandera.pandas as pa
import pytest

import scalegate
from scalegate.config.models import EngineSettings, Settings
from scalegate.engine import engine
from scalegate.jobs import frames
from scalegate.jobs.batch import run
from scalegate.jobs.scan import Plan
from scalegate.validation.translate import translate
from scalegate.validation.whole import KEEP
from scalegate.version.effective import EffectiveConfig

LENIENT = {"split": {"by": "none"}, "validation": {"max_rejected": 1}, "passthrough": ["*"], "drift": {"ignore": ["*"]}}


def gate(columns, train, **options):
    schema = columns if isinstance(columns, pa.DataFrameSchema) else pa.DataFrameSchema(columns)
    return scalegate.fit(pd.DataFrame(train), LENIENT | {"schema": schema} | options)


def judged(fitted, batch):
    try:
        result = fitted.apply(batch)
    except scalegate.BatchRejected as rejected:
        return rejected
    return result


def test_one_pass_gives_each_bad_row_its_reason_and_original_value():
    fitted = gate({"x": pa.Column(float, pa.Check.ge(0))}, {"x": [1.0]})
    result = fitted.apply(pd.DataFrame({"x": ["1.5", "abc", None, "-2", "-2"]}))
    assert result.data.x.tolist() == [1.5]
    assert result.quarantine.x.fillna("null").tolist() == ["abc", "null", "-2", "-2"]
    assert result.quarantine.rejected_row.tolist() == [2, 3, 4, 5]
    negative = "x fails greater_than_or_equal_to(0)"
    assert result.quarantine.rejected_reasons.tolist() == ["x is not a number", "x is missing", negative, negative]
    assert "abc" not in str(result.report.to_dict())


def test_a_row_lists_every_rule_that_it_breaks():
    fitted = gate({"x": pa.Column(int, [pa.Check.gt(0), pa.Check.ne(-1)]), "y": pa.Column(str)}, {"x": [1], "y": ["a"]})
    (reasons,) = fitted.apply(pd.DataFrame({"x": [1, -1], "y": ["a", None]})).quarantine.rejected_reasons
    assert sorted(reasons.split("; ")) == ["x fails greater_than(0)", "x fails not_equal_to(-1)", "y is missing"]


def test_a_fraction_is_rejected_and_not_cut_to_an_integer():
    fitted = gate({"n": pa.Column("Int64", nullable=True)}, {"n": [1]})
    assert fitted.apply(pd.DataFrame({"n": [7.0, None, 9.0]})).data.n.tolist() == [7, pd.NA, 9]
    result = fitted.apply(pd.DataFrame({"n": [7.0, 2.9]}))
    assert (result.data.n.tolist(), result.quarantine.n.tolist()) == ([7], [2.9])


def test_a_missing_boolean_stays_missing():
    fitted = gate({"b": pa.Column("boolean", nullable=True)}, {"b": [True]})
    assert fitted.apply(pd.DataFrame({"b": [False, np.nan, None]})).data.b.tolist() == [False, pd.NA, pd.NA]


def test_a_repeated_index_label_loses_no_good_row():
    result = gate({"qty": pa.Column(int, pa.Check.ge(0))}, {"qty": [1]}).apply(pd.DataFrame({"qty": [5, -1]}, [0, 0]))
    assert (result.data.qty.tolist(), result.quarantine.qty.tolist()) == ([5], [-1])


def test_a_key_repeated_in_another_file_is_caught(tmp_path):
    pd.DataFrame({"k": ["a", "b"]}).to_csv(tmp_path / "1.csv", index=False)
    pd.DataFrame({"k": ["c", "a"]}).to_parquet(tmp_path / "2.parquet")
    quarantine = gate({"k": pa.Column(str, unique=True)}, {"k": ["z"]}).apply(tmp_path).quarantine
    assert [(source[-5:], row) for source, row in quarantine.to_numpy()[:, :2]] == [("1.csv", 1), ("rquet", 2)]


def test_many_nulls_are_counted_exactly_with_five_examples():
    batch = pd.DataFrame({"x": np.where(np.arange(1_000_000) % 2, np.nan, 1)})
    finding = gate({"x": pa.Column(float)}, {"x": [1.0]}).check(batch).problems[0]
    assert finding.details == {"count": 500_000, "rows": [2, 4, 6, 8, 10]}


def test_any_rejected_row_fails_a_batch_unless_a_share_is_allowed():
    columns, batch = {"x": pa.Column(int, pa.Check.lt(9))}, pd.DataFrame({"x": range(10)})
    statuses = [
        gate(columns, {"x": [1]}, validation={"max_rejected": share}).check(batch).status for share in (0, 0.09, 0.1)
    ]
    assert statuses == ["fail", "fail", "warn"]


def test_an_inferred_schema_has_no_ranges_and_takes_fractions():
    for train in ([1.0, 3.0], [1, 3]):
        assert (
            scalegate.fit(pd.DataFrame({"x": train}), {"split": {"by": "none"}})
            .check(pd.DataFrame({"x": [3.1]}))
            .status
            == "pass"
        )


def test_a_check_on_a_whole_column_or_frame_sees_every_row():
    schema = pa.DataFrameSchema(
        {"x": pa.Column(float, pa.Check(lambda x: x.mean() < 5, name="low mean")), "g": pa.Column(str)},
        checks=pa.Check(lambda frame: frame.groupby("g").x.transform("sum") < 10, name="group total"),
    )
    fitted = gate(schema, {"x": [1.0], "g": ["a"]}, engine={"chunk_rows": 1})
    assert fitted.apply(pd.DataFrame({"x": [8.0, 1, 2], "g": list("aba")})).quarantine.rejected_row.tolist() == [1, 3]
    assert 'x as a whole fails check "low mean"' in str(fitted.check(pd.DataFrame({"x": [9.0, 2], "g": list("ab")})))


def test_a_check_that_must_hold_too_much_is_refused_by_name(monkeypatch):
    monkeypatch.setattr("scalegate.validation.whole.MAX_WHOLE_BYTES", 100)
    with pytest.raises(scalegate.ConfigError, match='check "low mean" must see the whole table'):
        gate(
            {"x": pa.Column(float, pa.Check(lambda x: x.mean() < 5, name="low mean"))},
            {"x": [1.0] * 99},
            engine={"chunk_rows": 9},
        )


def test_a_check_that_only_warns_keeps_its_rows_and_one_that_raises_fails():
    checks = [pa.Check.lt(5, raise_warning=True), pa.Check(lambda x: 1 // x < 9, element_wise=True, name="inverse")]
    fitted = gate({"x": pa.Column(int, checks)}, {"x": [1]})
    result = fitted.apply(pd.DataFrame({"x": [1, 7]}))
    assert (result.report.status, len(result.data)) == ("warn", 2)
    report = fitted.check(pd.DataFrame({"x": [1, 0]}))
    assert (report.status, "raise ZeroDivisionError" in str(report)) == ("fail", True)


@pytest.mark.parametrize(
    ("options", "batch", "status", "columns"),
    [
        ({"strict": True}, {"a": [1], "b": [1], "c": [1]}, "fail", None),
        ({"strict": "filter"}, {"a": [1], "b": [1], "c": [1]}, "pass", ["a", "b"]),
        ({"ordered": True}, {"b": [1], "a": [1]}, "fail", None),
        ({"add_missing_columns": True}, {"a": [1]}, "pass", ["a", "b"]),
    ],
)
def test_rules_about_columns_are_kept(options, batch, status, columns):
    schema = pa.DataFrameSchema({"a": pa.Column(int), "b": pa.Column(int, default=4)}, **options)
    result = judged(gate(schema, {"a": [1], "b": [1]}), pd.DataFrame(batch))
    assert result.report.status == status
    if columns:
        assert result.data.iloc[0].to_dict() == schema.validate(pd.DataFrame(batch)).iloc[0].to_dict() | {
            "is_outlier": False
        }


def awkward(rng, rows):
    def pick(*values):
        return [values[index] for index in rng.integers(len(values), size=rows)]

    day = pd.Timestamp("2025-01-01")
    return pd.DataFrame(
        {
            "f": pick(-1.0, -0.0, 0.5, 1.0, 2.0, np.inf, np.nan),
            "i": pd.array(pick(-3, 0, 1, 2**53 + 1, 2**53, None), "Int64"),
            "s": pd.array(pick("a", "ab", "B", "", "abcd", None), "str"),
            "t": pd.to_datetime(pick(day, day + pd.Timedelta("1us"), day + pd.Timedelta("9D"), None)),
            "k": rng.integers(0, 3 * rows, rows),
        }
    )


C = pa.Check
CHECKS = {
    "f": (
        float,
        [
            C.gt(0),
            C.le(1),
            C.in_range(0, 2, include_max=False),
            C.isin([0, 2]),
            C.ne(0.5),
            C.lt(np.inf),
            C.ge(0, ignore_na=False),
            C(lambda x: x >= x.median()),
        ],
    ),
    "i": ("Int64", [C.le(2**53), C.eq(1), C.notin([0]), C.in_range(-3, 1), C(lambda x: x % 2 == 0, element_wise=True)]),
    "s": (
        str,
        [
            C.isin(["a", "B"]),
            C.str_matches("a.?$"),
            C.str_length(1, 2),
            C.str_startswith("a"),
            C.ge("a"),
            C.str_contains("b"),
        ],
    ),
    "t": ("datetime64[ns]", [C.gt(pd.Timestamp("2025-01-01")), C.le(pd.Timestamp("2025-01-05"))]),
    "k": (int, [C.ge(0)]),
}


@pytest.mark.parametrize("seed", range(40))
def test_the_rejected_rows_are_plain_panderas_in_any_chunking(seed):
    rng = np.random.default_rng(seed)
    policy = str(rng.choice(["all", "exclude_first", "exclude_last"]))
    columns = {
        name: pa.Column(
            dtype,
            [check for check in checks if rng.random() < 0.12],
            nullable=rng.random() < 0.85,
            unique=name == "k" and rng.random() < 0.4,
            report_duplicates=policy,
        )
        for name, (dtype, checks) in CHECKS.items()
    }
    schema = pa.DataFrameSchema(
        columns,
        checks=[C(lambda frame: frame.k != frame.k.max())] * (rng.random() < 0.3),
        unique=["f", "s", "t", "i"] if rng.random() < 0.3 else None,
        report_duplicates=policy,
    )
    batch = awkward(rng, 200).astype({"t": "datetime64[ns]"})
    try:
        schema.validate(batch, lazy=True)
        expected = set()
    except pa.errors.SchemaErrors as errors:
        expected = set(errors.failure_cases["index"].dropna())
        if schema.unique:  # pandera leaves a repeated key out of its failure cases when all of it is null
            expected |= set(batch.index[batch.duplicated(schema.unique, keep=KEEP[policy])])
    source = batch.astype({"s": "category"}) if seed % 2 else batch
    # What a version stores is rebuilt from JSON, so go through that too.
    stored = translate(schema, list(batch), "schema")
    rebuilt = EffectiveConfig(
        type(stored).model_validate_json(stored.model_dump_json()), Settings(), EngineSettings(), schema
    ).schema()
    plan = Plan(rebuilt, Settings(), sink=frames.keep)
    outcome, _ = run(
        plan, scalegate.open_source(source), engine.Engine(EngineSettings(chunk_rows=int(rng.integers(5, 80))))
    )
    assert set(frames.quarantine_frame(outcome.written.get("quarantine", {}), source).index) == expected
