"""`scalegate init` drafts a schema and a config that the file passes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pytest
import yaml

import scalegate

ROWS = 60
FRAME = pd.DataFrame(
    {
        "id": np.arange(ROWS) + 1000,
        "when": pd.date_range("2025-03-01", periods=ROWS, freq="D"),
        "zip": ["00501", "10001"] * 30,
        "temp": np.random.default_rng(0).integers(1, 30, ROWS),
        "gust": [None, 2.5, 3.5] * 20,
        "open": [True, None, False] * 20,
        "long key": pd.array([2**53 + 1, None] * 30, "Int64"),
        "ratio": [np.inf, 1.0, 2.0] * 20,
        "unused": [None] * ROWS,
        "instant": pd.date_range("2025-03-01", periods=ROWS, freq="1001ns", tz="Europe/Berlin")[::-1],
    }
)


def drafted(name="t"):
    return yaml.safe_load(Path("config.yaml").read_text()), yaml.safe_load(Path(f"schemas/{name}.yaml").read_text())


def passes(cli, data):
    runs = [cli("init", data), cli("check", data), cli("fit"), cli("apply", data, "--out", "out.parquet")]
    assert [run.code for run in runs] == [0] * 4, runs
    return pd.read_parquet("out.parquet")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_table_passes_its_draft(cli, suffix):
    getattr(FRAME, f"to_{suffix}")(f"t.{suffix}", index=False)
    out = passes(cli, f"t.{suffix}")
    config, schema = drafted()
    assert (config["time"], config["passthrough"]) == ("when", ["ratio"])
    assert config["roles"] == {"id": "identifier", "long key": "identifier"}
    assert schema["columns"]["zip"] == {"dtype": "str", "nullable": False}
    assert schema["columns"]["gust"] == {"dtype": "float64", "nullable": True}
    assert out["zip"].tolist() == FRAME["zip"].tolist()
    assert out["instant"].tolist() == FRAME["instant"].tolist()


def test_plain_pandera_accepts_the_draft(cli):
    FRAME.to_parquet("t.parquet")
    cli("init", "t.parquet")
    assert len(pandera.DataFrameSchema.from_yaml("schemas/t.yaml").validate(FRAME)) == ROWS


def test_what_was_seen_is_no_rule(cli):
    Path("t.csv").write_text("x\n1\n3\n")
    Path("batch.csv").write_text("x\n3.1\n")
    cli("init", "t.csv")
    assert "# seen: 1 to 3" in Path("schemas/t.yaml").read_text()
    assert cli("check", "batch.csv", "--json").json["status"] == "pass"


def test_any_name_survives_yaml(cli):
    names = ["no", "007", "a: b", "#x", "x[0]_id", "*", "null", "two\nlines", "é'\"", "${HOME}_id", "~", "<<", "="]
    pd.DataFrame({name: np.arange(20) + 2**53 * name.endswith("id") for name in names}).to_parquet("t.parquet")
    assert list(passes(cli, "t.parquet")) == [*names, "is_outlier"]


def test_nothing_is_overwritten(cli):
    Path("t.csv").write_text("x\n1\n3\n")
    Path("config.yaml").write_text("name: mine\n")
    assert "schema: schemas/t.yaml" in cli("init", "t.csv").out
    Path("schemas/t.yaml").write_text("edited")
    assert cli("init", "t.csv").code == 2
    assert (Path("config.yaml").read_text(), Path("schemas/t.yaml").read_text()) == ("name: mine\n", "edited")


@pytest.mark.parametrize(
    ("content", "key", "settings"),
    [
        ("39, ?\n50, Private\n", "read.names", '{names: [age, work], na_values: ["?"]}'),
        ("day,x\n04/03/2025,1\n04/04/2025,2\n", "read.date_format", '{date_format: "%d/%m/%Y"}'),
        ('k,x\na,"1,234"\nb,5\n', "read.decimal", '{decimal: "."}'),
    ],
)
def test_a_file_that_needs_a_setting_names_it_and_leaves_nothing_in_the_way(cli, content, key, settings):
    Path("t.csv").write_text(content)
    refused = cli("init", "t.csv")
    assert (refused.code, key in refused.out + refused.err) == (1, True)
    assert [cli("init", "t.csv", "--read", settings).code, cli("fit").code] == [0, 0]


@pytest.mark.parametrize(
    ("cells", "warns"),
    [
        (["1.5"] * 30 + ["?"], True),
        (["kg", "1", "2"], True),
        (["5%", "(2.25)"], True),
        (["1st", "2nd", "3rd"], False),
        (["12 Main St", "3 High Rd", "4 Elm"], False),
        (["12A", "3B", "4A"], False),
        (["10001"] * 30 + ["00501"], False),
    ],
)
def test_text_that_the_user_may_take_for_numbers_gets_a_warning(here, cells, warns):
    Path("t.csv").write_text("k,x\n" + "".join(f"a,{cell}\n" for cell in cells))
    assert [finding.kind for finding in scalegate.draft("t.csv").report.problems] == ["mostly_numbers"] * warns


def test_numbers_stored_as_text_stay_text_with_a_warning(here):
    Path("t.jsonl").write_text('{"x": "1.5"}\n{"x": "2.5"}\n')
    assert [finding.kind for finding in scalegate.draft("t.jsonl").report.problems] == ["mostly_numbers"]
    assert "dtype" not in drafted()[1]["columns"]["x"]


def test_paths_are_written_relative_to_the_config(cli):
    Path("data").mkdir()
    Path("data/sales-1.csv").write_text("x\n1\n3\n")
    assert cli("init", "data/sales-*.csv", "-c", "project/config.yaml").code == 0
    assert cli("fit", "-c", "project/config.yaml").code == 0
    assert Path("project/schemas/sales.yaml").exists()


@pytest.mark.parametrize("options", [[], ["--target", "temp"]])
def test_the_draft_asks_for_a_target_only_if_it_has_none(cli, options):
    FRAME.to_csv("t.csv", index=False)
    assert cli("init", "t.csv", *options).code == 0
    assert ("add your target" in Path("config.yaml").read_text()) == (not options)
