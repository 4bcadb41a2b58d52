"""Chunks and raw chunks are bounded by bytes as well as rows, and where they are cut changes nothing."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import scalegate
from scalegate.config.models import Read
from scalegate.core.schema import Schema
from scalegate.errors import UnreadableData
from scalegate.parse.raw import Reading
from scalegate.read import sizes, text
from scalegate.read import typed as table
from scalegate.read.formats import columnar, excel
from scalegate.read.formats import json_records as records
from scalegate.read.source import open_source
from scalegate.read.typed import Reader

BUDGET = 2**17
LONG = pa.array(f"{number:04}" + "x" * 996 for number in range(1200))
CELLS = {
    "distinct": LONG,
    "repeated": LONG[:3].take([0, 1, 2] * 2000),
    "late": pa.concat_arrays([pa.repeat("none", 5000), LONG]),
    "bytes": LONG.cast(pa.binary()),
    "lists": pa.array([[0.5] * 125] * 1200),
}


@pytest.fixture
def small_chunks(monkeypatch):
    for module in (sizes, table, columnar):
        monkeypatch.setattr(module, "CHUNK_BYTES", BUDGET)
    monkeypatch.setattr(columnar, "STEP_ROWS", 100)


def numbered(cells):
    return pa.table({"x": np.arange(len(cells)), "cell": cells})


def save(name, rows):
    if name == "files":
        Path(name).mkdir()
        for number, batch in enumerate(rows.to_batches(40)):
            save(f"files/{number:04}.csv.gz", batch)
    elif name.endswith(".parquet"):
        pq.write_table(rows, name)
    elif name.endswith(".arrow"):
        pyarrow.feather.write_feather(rows, name)
    elif name.endswith(".jsonl"):
        Path(name).write_text("\n".join(map(json.dumps, rows.to_pylist())))
    else:
        with pa.output_stream(name) as file:
            pyarrow.csv.write_csv(rows, file)
    return name


@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, kind) for name in ("t.parquet", "t.arrow") for kind in CELLS]
    + [(name, "late") for name in ("t.csv", "t.csv.gz", "t.jsonl", "files")],
)
def test_no_chunk_holds_more_long_cells_than_its_budget(here, small_chunks, name, kind):
    source = open_source(save(name, numbered(CELLS[kind])))
    reader = Reader(Reading(Read(), Schema()), source.names)
    chunks = [reader.chunk(raw).column("cell").cast(CELLS[kind].type) for raw in reader.batches(source.parts)]
    assert max(cells.nbytes - 20 * len(cells) for cells in chunks) <= BUDGET
    assert pa.concat_arrays(chunks) == CELLS[kind]


@pytest.mark.parametrize("name", ["t.parquet", "t.arrow"])
@pytest.mark.parametrize("kind", CELLS)
def test_no_raw_chunk_keeps_a_whole_row_group_or_record_batch_in_memory(here, small_chunks, name, kind):
    raw_chunks = open_source(save(name, numbered(CELLS[kind]))).parts[0].read(Reading(Read(), Schema()))
    assert max(raw.table.get_total_buffer_size() for raw in raw_chunks) < 3 * BUDGET


def test_rows_that_share_their_bytes_are_not_cut_apart(small_chunks):
    shared = pa.DictionaryArray.from_arrays(np.arange(1200), LONG.cast(pa.binary()))
    assert [span[:2] for span in sizes.spans(pa.table({"cell": shared}))] == [(0, 1200)]


def test_a_fit_is_the_same_wherever_long_text_cuts_its_chunks(here, request):
    rng = np.random.default_rng(0)
    rows = pa.table({"x": rng.normal(size=1200), "label": LONG.take(rng.integers(0, 5, 1200)), "note": LONG})
    whole = scalegate.fit(save("t.csv", rows))
    request.getfixturevalue("small_chunks")
    for name in ("t.csv", save("t.parquet", rows)):
        cut = scalegate.fit(name)
        assert (cut.artifact.parameters, cut.artifact.baseline) == (whole.artifact.parameters, whole.artifact.baseline)
        assert cut.artifact.lineage.fingerprint == whole.artifact.lineage.fingerprint


@pytest.fixture(params=[1, 7, 50])
def small_blocks(request, monkeypatch):
    monkeypatch.setattr(text, "FIRST_BYTES", request.param)
    monkeypatch.setattr(text, "BLOCK_BYTES", request.param)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_array_is_cut_only_between_its_records(read, small_blocks, indent):
    cells = ["},{", '"', "\\", '\\"],[', "a,b", "[", "\\\\"] * 3
    rows = [{"s": cell, "nested": [{"a": cell}, {"b": [1, 2]}]} for cell in cells]
    seen = read(b"\n " + json.dumps(rows, indent=indent).encode() + b"\n", name="t.json")
    assert seen.columns == {"s": cells, "nested": [json.dumps(row["nested"]) for row in rows]}
    assert len(list(open_source("t.json").parts[0].read(Reading(Read(), Schema())))) > 5


@pytest.mark.parametrize("end", ["", ",", ",]", ',,{"a":3}]', "]]", "}", '],{"a":3}]', '][{"a":3},{"a":4}]', ",3]"])
def test_a_json_array_is_judged_whole_however_it_is_cut(read, small_blocks, end):
    with pytest.raises(UnreadableData, match=r"damaged|other than objects"):
        read(f'[{{"a":1}},{{"a":2}}{end}'.encode(), name="t.json")


def test_sparse_records_keep_their_cells_and_their_broken_lines(read, monkeypatch):
    monkeypatch.setattr(records, "RAW_CHUNK_CELLS", 1000)
    rows = [{f"k{row % 30}": [row, "a", None][row % 3]} for row in range(90)]
    seen = read("\n".join([*map(json.dumps, rows[:70]), "oops", *map(json.dumps, rows[70:])]), name="t.jsonl")
    rows.insert(70, {})
    assert seen.columns == {f"k{key}": [row.get(f"k{key}") for row in rows] for key in range(30)}
    assert (seen.rejected, "line 71" in seen.said) == ([70], True)


def test_a_sheet_is_the_same_in_several_raw_chunks(read, workbook, monkeypatch):
    rows = [["k", "x"], *(["a", number] for number in range(9)), [], ["b", 2.5], ["c", 3, "stray"]]
    whole = read(workbook(s=rows))
    monkeypatch.setattr(excel, "RAW_CHUNK_CELLS", 7)
    assert read("t.xlsx") == whole
    assert (whole.rejected, "line 13" in whole.said) == ([10], True)
