"""Advice names things that exist, and following it works. Files in doubt are in read/test_real_files.py."""

import ast
import re
from pathlib import Path

import pandas as pd
import pytest

import scalegate
from scalegate.cli import app
from scalegate.config.models import Config
from scalegate.core.frozen import Frozen
from scalegate.errors import UnreadableData

ROOT = Path(__file__).resolve().parents[1]
UNSPLIT = {"split": {"by": "none"}}


def sentences():
    for path in [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("flows/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value:
                yield node.value


def test_every_setting_and_command_that_a_message_names_exists():
    text = "\n".join(sentences())
    sections = {name: field.annotation for name, field in Config.model_fields.items()}
    sections = {name: kind for name, kind in sections.items() if isinstance(kind, type) and issubclass(kind, Frozen)}
    named = set(re.findall(rf"(?<![\w./`])({'|'.join(sections)})\.([a-z_]+)\b(?![.(]\w)", text))
    assert len(named) > 15
    assert not {(section, key) for section, key in named if key not in sections[section].model_fields}
    assert set(re.findall(r"`scalegate ([a-z-]+)", text)) <= set(app)


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("k,x,x\n,low,high\na,1,2\n", {"header": 2, "names": ["k", "low", "high"]}),
        ("k,x,\n,low,high\na,1,2\nb,3,4\n", {"header": 2, "names": ["k", "low", "high"]}),
        ("7,9\n1,2\n", {"header": 1}),
        (",\n" * 150 + "k,x\na,1\n", {"header": 151}),
        ('k,x\n"a,1\nb,2\n', {"quoting": "none"}),
        ('k,x\n"5\\"",1\n', {"quoting": "backslash"}),
    ],
    ids=range(6),
)
def test_a_refused_file_is_read_with_the_settings_that_its_message_names(read, content, settings):
    with pytest.raises(UnreadableData) as refusal:
        read(content)
    assert all(f"read.{key}" in str(refusal.value) for key in settings)
    assert read(content, **settings).rejected == []


@pytest.mark.parametrize(
    ("cell", "settings"),
    [("#REF!", {"na_values": ["#REF!"]}), ("(2)", {"brackets": "ignore"}), ("2 m", {"units": {"x": "m"}})],
)
def test_a_rejected_cell_is_read_with_the_setting_that_its_reason_names(read, cell, settings):
    content = f"k,x\na,1\nb,{cell}\n"
    assert f"read.{next(iter(settings))}" in read(content, {"x": "float64"}).said
    assert read(content, {"x": "float64"}, **settings).rejected == []


@pytest.mark.parametrize(
    ("name", "cells"), [("t.jsonl", ["$1.5", "$2.5"]), ("t.jsonl", ["1.5", "2"]), ("t.parquet", ["1.5", "2.5"])]
)
def test_numbers_that_were_stored_as_text_are_scaled_once_declared(here, name, cells):
    frame = pd.DataFrame({"x": cells})
    frame.to_parquet(name) if name.endswith("parquet") else frame.to_json(name, orient="records", lines=True)
    assert "declare it float64" in str(scalegate.fit(name, UNSPLIT).report)
    fitted = scalegate.fit(name, UNSPLIT | {"schema": {"columns": {"x": {"dtype": "float64"}}}})
    assert (fitted.report.status, list(fitted.parameters().index)) == ("pass", ["x"])


@pytest.mark.parametrize("settings", [{"passthrough": "x"}, {"schema": {"columns": {"x": {"dtype": "str"}}}}])
def test_text_that_looks_like_numbers_can_be_called_text(here, settings):
    Path("t.csv").write_text("x,y\n2,1\n4,2\n5+,3\n")
    assert scalegate.fit("t.csv", UNSPLIT).report.status == "warn"
    assert scalegate.fit("t.csv", UNSPLIT | settings).report.status == "pass"


def test_one_day_of_training_is_spoken_of_in_the_singular():
    frame = pd.DataFrame(
        {"t": pd.date_range("2025-03-04", periods=1400, freq="min"), "x": [n % 7 for n in range(1400)]}
    )
    assert "1 day are" not in str(scalegate.fit(frame, {"time": "t", "drift": {"period": "day"}}).report)
