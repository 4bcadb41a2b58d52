"""Every way of giving a schema, and every way of getting one wrong."""

import pandas as pd
import pandera.pandas as pa
import pytest

import scalegate

GOOD, BAD = "x,day\n2,2025-01-02\n4,2025-01-03\n", "x,day\n-2,2025-01-02\n"
PYTHON = """
import pandera.pandas as pa

plain = pa.DataFrameSchema({"x": pa.Column(int, pa.Check.ge(0))})

class Model(pa.DataFrameModel):
    x: int = pa.Field(ge=0)

    @pa.check("x")
    def even(cls, x):
        return x % 2 == 0
"""
YAML = "columns:\n  x: {dtype: int64, greater_than: 0}\n  day: {dtype: date, greater_than: 2025-01-01}\n"


@pytest.fixture
def project(here):
    for name, text in {"good.csv": GOOD, "bad.csv": BAD, "rules.py": PYTHON, "s.yaml": YAML}.items():
        (here / name).write_text(text)
    schema = pa.DataFrameSchema({"x": pa.Column(int, pa.Check.in_range(0, 9))})
    schema.to_json(here / "s.json")
    schema.to_yaml(here / "pandera.yaml")
    return here


@pytest.mark.parametrize("schema", ["s.yaml", "s.json", "pandera.yaml", "rules:plain", "rules:Model", "rules.py:Model"])
def test_each_kind_of_schema_is_enforced_before_and_after_a_fit(cli, project, schema):
    (project / "config.yaml").write_text(f"schema: {schema}")
    alone = cli("check", "good.csv")
    assert (alone.code, "the schema alone was checked" in alone.out) == (0, True)
    commands = [
        ("check", "bad.csv"),
        ("fit", "bad.csv"),
        ("fit", "good.csv"),
        ("check", "good.csv"),
        ("check", "bad.csv"),
    ]
    assert [cli(*command).code for command in commands] == [1, 1, 0, 0, 1]
    assert scalegate.Store("artifacts").versions() == ["v1"]


def test_a_custom_check_is_enforced_after_loading_or_else_refused(project):
    config, odd = {"schema": "rules:Model"}, pd.DataFrame({"x": [3]})
    scalegate.Store("store").save(scalegate.fit("good.csv", config))
    assert 'x fails check "even"' in str(scalegate.Store("store").load(config=config).check(odd))
    for other in (None, {"schema": "gone:Model"}):
        with pytest.raises(scalegate.ConfigError, match='enforces the Python check "even" on x'):
            scalegate.Store("store").load(config=other).check(odd)
    assert scalegate.Store("store").load(config={"schema": "rules:plain"}).check(odd).rows.accepted == 1


def test_built_in_checks_need_no_code_after_loading(project):
    scalegate.Store("store").save(scalegate.fit("good.csv", {"schema": "rules:plain"}))
    (project / "rules.py").unlink()
    assert scalegate.Store("store").load().check("bad.csv").status == "fail"


def test_a_lambda_that_borrows_a_built_in_name_is_still_custom():
    schema = pa.DataFrameSchema({"x": pa.Column(int, pa.Check(lambda x: x != 2, name="greater_than"))})
    assert (
        scalegate.fit(pd.DataFrame({"x": [1, 3]}), {"schema": schema})
        .check(pd.DataFrame({"x": [1, 2, 3]}))
        .rows.quarantined
        == 1
    )


def test_a_regex_column_covers_each_column_that_it_matches():
    schema = pa.DataFrameSchema({r"p\d": pa.Column(int, pa.Check.le(255), regex=True)})
    fitted = scalegate.fit(pd.DataFrame({"p1": [1, 2], "p2": [3, 4]}), {"schema": schema})
    assert fitted.check(pd.DataFrame({"p1": [1], "p2": [256]})).problems[0].column == "p2"


@pytest.mark.parametrize(
    "rule",
    [
        "x: {dtype: float64, in_range: {min_value: -1e-3, max_value: 1e6}}",
        "x: {dtype: int64, checks: {less_than_or_equal_to: 1E+6}}",
        "x: {le: 1e6}",
        "x: {dtype: float64, notin: [2e6]}",
        "x: {dtype: int64}\nchecks: {in_range: {min_value: 0, max_value: 1.5e6}}",
    ],
)
def test_an_exponent_in_a_schema_file_is_a_number(here, rule):
    (here / "s.yaml").write_text(f"columns:\n  {rule}")
    fitted = scalegate.fit(pd.DataFrame({"x": [1, 2, 3]}), {"schema": "s.yaml"})
    assert fitted.check(pd.DataFrame({"x": [1_000_000, 2_000_000]})).problems[0].details["rows"] == [2]


def test_a_code_that_looks_like_an_exponent_stays_text(here):
    (here / "s.yaml").write_text("columns:\n  x: {dtype: str, isin: [12E3]}\n  y: {isin: ['7e1', b]}")
    assert scalegate.fit(pd.DataFrame({"x": ["12E3"], "y": ["7e1"]}), {"schema": "s.yaml"}).report.rows.accepted == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("columns:\n  x: {dtype: int64, greater_then: 0}", 'unknown key "greater_then". Did you mean "greater_than"?'),
        ("columns:\n  x: {ge: 0, checks: {less_than: 9}}", 'pandera ignores ge beside "checks"'),
        ("columns:\n  x: {in_range: {min_value: 0, max_value: 9, include_mni: false}}", 'Did you mean "include_min"?'),
        ("columns:\n  x: {}\nchecks: {in_range: {min_value: 0, max_value: 9, include_mxa: false}}", '"include_max"?'),
        ("columns:\n  x: {dtype: float64, default: lots}", "a default, regex or key cannot be used"),
        ("columns:\n  x: {dtype: date, greater_than: 5}", "does not suit a column of date"),
        ("colums: {}", 'Did you mean "columns"?'),
        ("", "it names no columns"),
        ("columns:\n  x: float", 'column "x" has no settings'),
        ("columns:\n  x: {dtype: flaot}", "pandera cannot read this schema"),
        ("columns:\n  x: {dtype: int64}\n  x: {dtype: str}", 'line 3: "x" is repeated'),
        ("columns:\n  x: {dtype: str, isin: [1, 2]}", "put quotes around"),
        ("columns:\n  x: {dtype: int64, greater_than: lots}", "greater_than is wrong"),
        ("columns:\n  x: {dtype: str, str_matches: '('}", "unterminated subpattern"),
        ("columns:\n  x: {dtype: int64, nullable: maybe}", "nullable"),
        ("columns:\n  x: {dtype: int64}\nunique: [x, z]", 'unique names "z"'),
        ("columns:\n  x: {dtype: int64}\nindex: [{dtype: int64, less_than: 5}]", "rules for the index"),
    ],
)
def test_a_wrong_schema_stops_with_its_place_and_cause(cli, project, text, message):
    (project / "config.yaml").write_text("schema: s.yaml")
    (project / "s.yaml").write_text(text)
    ran = cli("fit", "good.csv")
    assert (ran.code, ran.out) == (2, "")
    assert ran.err.startswith("s.yaml")
    assert message in ran.err
    assert not (project / "artifacts").exists()


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("gone.yaml", "No such file"),
        ("gone:Model", "No module named"),
        ("rules:Modle", 'Did you mean "Model"?'),
        ("rules:pa", "not a module"),
    ],
)
def test_a_schema_that_cannot_be_found_is_a_config_error(project, schema, message):
    with pytest.raises(scalegate.ConfigError) as error:
        scalegate.fit("good.csv", {"schema": schema})
    assert message in str(error.value)
