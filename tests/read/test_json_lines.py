"""Arrow reads most lines of JSON, and must give what Python alone would."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest

import scalegate
from scalegate.read import text
from scalegate.read.formats import json_lines

ODD_CELLS = r"""null true "12" "x" 1.5 7 NaN -NaN Inf Infinity 1e999 9007199254740993 18446744073709551616 [1] {"a":1}
    "2025-01-01" "\udc00" "\u00e9" 01 1. "a\nb" """.split()
ODD_LINES = ["", "null", "5", "{}", "{", '{"a":1}{"a":2}', '{"a":1,\n"b":2}', '{"a":1,"a":2}', ' {"a":3}', '{"late":1}']


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(text, "FIRST_BYTES", 200)
    monkeypatch.setattr(text, "BLOCK_BYTES", 400)


def clean(count):
    return [json.dumps({"a": n, "b": n + 0.5, "c": f"w{n % 3}", "d": n % 2 == 0}) for n in range(count)]


@pytest.mark.parametrize("dtypes", [None, {"a": "int64", "b": "str", "c": "str", "d": "bool"}])
def test_any_odd_line_is_read_as_python_reads_it(read, small_blocks, monkeypatch, dtypes):
    odd = [*ODD_LINES, *(f'{{"{key}": {cell}}}' for key in "abcd" for cell in ODD_CELLS)]
    random.Random(0).shuffle(odd)
    for start in range(0, len(odd), 4):
        content = "\n".join(line for each in odd[start : start + 4] for line in (*clean(25), each))
        both = read(content, dtypes, name="t.jsonl")
        with monkeypatch.context() as patch:
            patch.setattr(json_lines, "_table", lambda *_: None)
            assert read(content, dtypes, name="t.jsonl") == both


def test_arrow_reads_every_clean_block_but_the_first(small_blocks):
    data = "\n".join(clean(50)).encode()
    blocks = text.whole_records((data[at : at + 300] for at in range(0, len(data), 300)), text.last_line_end)
    first, *rest = json_lines.rows(blocks)
    assert isinstance(first, list)
    assert not any(isinstance(rows, list) for rows in rest)
    assert len(first) + sum(map(len, rest)) == 50


@pytest.mark.parametrize("config", [{}, {"schema": {"columns": {"a": {"dtype": "int64"}}}}, {"passthrough": ["late"]}])
def test_a_key_that_starts_late_is_a_column_of_the_fit_and_of_a_batch(here, small_blocks, config):
    Path("early.jsonl").write_text("\n".join(clean(60)))
    Path("t.jsonl").write_text("\n".join([*clean(60), '{"a": 1, "late": 2.5}', '{"a": 2, "late": 3.5}']))
    config |= {"split": {"by": "none"}}
    assert "late" in scalegate.fit("t.jsonl", config).artifact.columns
    scalegate.fit("early.jsonl", {"split": {"by": "none"}}).write("t.jsonl", "out.parquet")
    assert pd.read_parquet("out.parquet").late.fillna(0).tolist() == [0] * 60 + [2.5, 3.5]


def test_a_declared_key_that_starts_late_is_not_a_missing_column(here, small_blocks):
    Path("t.jsonl").write_text("\n".join([*clean(60), '{"a": 1, "late": 2.5}']))
    schema = {"columns": {"late": {"dtype": "float64", "nullable": True}}}
    assert scalegate.check_schema("t.jsonl", {"schema": schema}).status == "pass"
