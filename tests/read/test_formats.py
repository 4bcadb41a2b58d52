"""Every format and container gives the same table, or says what is wrong with the file."""

import io
import json
import pickle
import zipfile
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from systems import needs_any_name

import scalegate
from scalegate.config.models import Read
from scalegate.core.schema import Schema
from scalegate.errors import ConfigError, UnreadableData
from scalegate.parse.raw import Reading
from scalegate.read.formats import columnar
from scalegate.read.source import open_source
from scalegate.read.typed import Reader

UNSPLIT = {"split": {"by": "none"}}
TABLE = pa.table(
    {
        "code": ["007", "NA", None] * 100,
        "n": [1, None, 2**40 + 1] * 100,
        "x": [0.1, 2.0, None] * 100,
        "on": [True, None, False] * 100,
        "t": [datetime(2025, 3, 4, 5, 6), None, datetime(2025, 3, 5)] * 100,
    }
)
DAMAGEABLE = ["t.csv.gz", "t.csv.bz2", "t.csv.zst", "t.zip", "t.parquet", "t.feather", "t.json", "t.xlsx"]


def save(name, table=TABLE):
    content, kind = io.BytesIO(), name.split(".")[1]
    if kind == "parquet":
        pq.write_table(table, content, write_page_checksum=True)
    elif kind in ("feather", "arrows"):
        with (pa.ipc.new_file if kind == "feather" else pa.ipc.new_stream)(content, table.schema) as writer:
            writer.write_table(table, 64)
    elif kind == "json":
        content.write(json.dumps(table.to_pylist(), default=str, indent=1).encode())
    elif kind == "jsonl":
        rows = ({key: cell for key, cell in row.items() if cell is not None} for row in table.to_pylist())
        content.write("\n".join(json.dumps(row, default=str) for row in rows).encode())
    elif kind == "xlsx":
        pd.DataFrame(table.to_pydict(), dtype=object).to_excel(content, index=False)
    else:
        pyarrow.csv.write_csv(table, content)
    if kind == "zip":
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("t.csv", content.getvalue())
            archive.writestr("__MACOSX/._t.csv", "x")
    else:
        with pa.output_stream(name) as out:
            out.write(content.getvalue())
    return name


@pytest.mark.parametrize("name", [*DAMAGEABLE, "t.csv", "t.arrows", "t.jsonl", "t.jsonl.gz", "t.parquet.gz"])
def test_each_format_gives_the_same_table_and_its_parts_can_be_sent_to_a_worker(read, name):
    seen = read(save(name))
    assert (seen.columns, seen.rejected) == (TABLE.to_pydict(), [])
    source = open_source(name)
    reader, parts = pickle.loads(pickle.dumps((Reader(Reading(Read(), Schema()), source.names), source.parts)))
    assert sum(len(reader.chunk(raw)) for raw in reader.batches(parts)) == len(TABLE)


@pytest.mark.parametrize(
    "make",
    [
        pl.from_arrow,
        lambda table: pl.from_arrow(table).cast({"code": pl.Categorical}),
        lambda table: table.to_reader(7),
        lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
        lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
    ],
)
def test_each_kind_of_frame_gives_the_same_table(read, make):
    assert read(make(TABLE)).columns == TABLE.to_pydict()


def test_a_polars_frame_can_be_quarantined(here):
    fitted = scalegate.fit(pl.DataFrame({"s": ["a", "b"], "x": [1, 2]}), UNSPLIT | {"validation": {"max_rejected": 1}})
    batch = pl.DataFrame({"s": ["a", "b"], "x": ["1", "oops"], "more": [["p"], ["q"]], "raw": [b"a", b"b"]})
    assert fitted.apply(batch).quarantine[["s", "x"]].to_numpy().tolist() == [["b", "oops"]]


@pytest.mark.parametrize("name", DAMAGEABLE)
def test_a_file_cut_short_is_named_and_publishes_nothing(here, name):
    fitted = scalegate.fit(TABLE, UNSPLIT)
    whole = Path(save(name)).read_bytes()
    for size in (3, len(whole) // 2, len(whole) - 2):
        Path(name).write_bytes(whole[:size])
        report = fitted.write(name, "out.parquet")
        assert (report.status, Path("out.parquet").exists()) == ("fail", False)
        assert report.findings[0].message.startswith(f"{name}: it is damaged")


@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip", "t.parquet"])
def test_a_flipped_bit_is_caught_where_the_format_has_checksums(read, name):
    content = bytearray(Path(save(name, pa.table({"x": np.random.default_rng(0).random(500)}))).read_bytes())
    content[1000] ^= 1
    with pytest.raises(UnreadableData, match="damaged"):
        read(bytes(content), {"x": "float64"}, name=name)


@pytest.mark.parametrize("empty", [pa.null(), pa.string(), pa.int32()])
@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_part_of_nulls_takes_the_type_of_the_others(read, names, empty):
    pq.write_table(pa.table({"x": pa.nulls(1, empty)}), f"{names[0]}.parquet")
    pq.write_table(pa.table({"x": [2.5]}), f"{names[1]}.parquet")
    seen = read("*.parquet")
    assert (seen.dtypes, set(seen.columns["x"])) == ({"x": "float64"}, {None, 2.5})


def test_small_files_that_pandas_wrote_share_a_chunk(here):
    for rows in (1, 2, 3):
        pd.DataFrame({"x": range(rows)}).to_parquet(f"{rows}.parquet")
    source = open_source("*.parquet")
    assert list(map(len, Reader(Reading(Read(), Schema()), source.names).batches(source.parts))) == [6]


@pytest.mark.parametrize("name", ["t.feather", "t.arrows", "t.parquet"])
def test_a_random_split_which_reads_no_column_counts_the_same_rows_in_each_format(here, name):
    config = {"split": {"by": "random"}, "engine": {"chunk_rows": 50}}
    table = pa.table({"x": np.random.default_rng(0).random(300)})
    expected = scalegate.fit(table, config).artifact.lineage
    lineage = scalegate.fit(save(name, table), config).artifact.lineage
    assert (lineage.rows, lineage.cuts) == (expected.rows, expected.cuts)


def test_folder_names_are_columns_and_markers_are_not_data(read):
    for folder in ("store=01", "store=02", "store=__HIVE_DEFAULT_PARTITION__"):
        Path("in", folder, "_day=a%2Fb").mkdir(parents=True)
        pq.write_table(pa.table({"x": [1]}), f"in/{folder}/_day=a%2Fb/licenses.parquet")
    for marker in ("_SUCCESS", ".part.crc", "README.txt", "next.parquet.tmp"):
        Path("in", marker).write_text("x")
    for dtypes in ({"store": "str"}, None):
        assert read("in", dtypes).columns == {"x": [1] * 3, "store": ["01", "02", None], "_day": ["a/b"] * 3}


def test_a_delta_table_is_refused_since_its_files_hold_deleted_rows(read):
    Path("in/_delta_log").mkdir(parents=True)
    Path("in/_delta_log/0.json").write_text("{}")
    save("in/t.parquet")
    with pytest.raises(ConfigError, match="deleted rows"):
        read("in")


def test_row_groups_are_read_apart_and_in_order(read, monkeypatch):
    monkeypatch.setattr(columnar, "PART_BYTES", 500)
    pq.write_table(TABLE, "t.parquet", row_group_size=40)
    assert len(open_source("t.parquet").parts) > 1
    assert read("t.parquet").columns == TABLE.to_pydict()


@pytest.mark.parametrize("encoding", [None, "DELTA_BYTE_ARRAY"])
def test_labels_stay_encoded_where_arrow_can_do_that(read, encoding):
    table = pa.table({"label": ["a", "b"] * 3000, "key": [str(n) for n in range(6000)]})
    pq.write_table(table, "t.parquet", use_dictionary=not encoding, column_encoding=encoding)
    raw = next(open_source("t.parquet").parts[0].read(Reading(Read(), Schema())))
    assert [pa.types.is_dictionary(kind) for kind in raw.table.schema.types] == [not encoding, False]
    assert read("t.parquet").columns == table.to_pydict()


@pytest.mark.parametrize("name", ["t.parquet", "t.arrows", "t.zip"])
def test_damage_to_any_byte_of_the_bookkeeping_is_survived(here, name):
    whole = Path(save(name, pa.table({"s": ["a", None, "b"]}))).read_bytes()
    refused = 0
    for index in range(len(whole)):
        Path(name).write_bytes(whole[:index] + bytes([whole[index] ^ 0x12]) + whole[index + 1 :])
        try:
            list(open_source(name).parts[0].read(Reading(Read(), Schema())))
        except UnreadableData:
            refused += 1
    assert refused > 20


def test_the_year_9999_from_spark_does_not_wrap(read):
    table = pa.table({"t": [datetime(9999, 12, 31)]})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read("t.parquet").columns == table.to_pydict()


def test_a_broken_json_line_and_a_bad_cell_in_another_file_share_a_quarantine(here):
    Path("a.jsonl").write_text('{"x": 1}\noops\n')
    Path("b.jsonl").write_text('{"x": 1}\n{"x": null}\n')
    Path("schema.yaml").write_text("schema_type: dataframe\ncolumns: {x: {dtype: int64}}")
    config = UNSPLIT | {"schema": "schema.yaml", "validation": {"max_rejected": 1}}
    quarantine = scalegate.fit(pa.table({"x": [1, 2]}), config).apply("*.jsonl").quarantine
    assert quarantine.x.fillna("").tolist() == ["oops", ""]


def test_a_broken_json_line_costs_only_its_row(read):
    seen = read('{"x": 1}\n{"x": \n\n{"x": 3, "y": {"z": "é"}}\n', name="t.jsonl")
    assert (seen.columns, seen.rejected) == ({"x": [1, None, 3], "y": [None, None, '{"z": "é"}']}, [1])
    assert "line 2" in seen.said


@pytest.mark.parametrize(
    "content", [b'{"n": 2, "columns": ["x"], "data": [[1], [2]]}', b'{"x": {"0": 1, "1": 2}}', b"[1, 2]"]
)
def test_json_that_is_not_rows_is_refused(read, content):
    with pytest.raises(UnreadableData, match="one object"):
        read(content, name="t.json")


@pytest.mark.parametrize(("content", "kind"), [(b"", "empty"), (b"\n", "empty"), (b"\0", "unreadable")])
@needs_any_name
def test_a_failure_s_kind_does_not_depend_on_the_file_s_name(here, content, kind):
    Path("a: it is empty.csv").write_bytes(content)
    assert [finding.kind for finding in scalegate.fit(TABLE, UNSPLIT).check("a: it is empty.csv").findings] == [kind]


def test_a_sheet_is_found_between_its_title_and_its_notes(read, workbook):
    rows = [["Sales"], [], [None, "day", "n"], [None, date(2025, 3, 4), 1], [], [None, "2025-03-05", "n/a"]]
    seen = read(workbook(cover=[["Exported today"]], sales=[*rows, [None, "Source: the till"]], other=[["z"], [1]]))
    assert seen.columns == {"day": [date(2025, 3, 4), date(2025, 3, 5)], "n": [1, None]}
    assert seen.notes == {"title", "footnotes", "sheet", "empty_rows"}
    assert read("t.xlsx", sheet="other").columns == {"z": [1]}
    with pytest.raises(UnreadableData, match='Did you mean "other"'):
        read("t.xlsx", sheet="othre")


def test_an_error_in_a_sheet_is_a_bad_cell_and_not_a_missing_one(read, workbook):
    seen = read(workbook(s=[["k", "x"], ["a", 1.5], ["a", "#DIV/0!"], ["a", "#N/A"]]), {"x": "float64"})
    assert (seen.columns["x"], seen.rejected) == ([1.5, None, None], [1])


@pytest.mark.parametrize("out", ["out.csv", "out.parquet", "out"])
def test_an_output_reads_back_exactly(read, out):
    rng = np.random.default_rng(1)
    table = pa.table(
        {
            "x": rng.normal(size=300),
            "any float": [*(rng.normal(size=297) * 10.0 ** rng.integers(-300, 300, 297)), 5e-324, 1.234, None],
            "key": [2**63 - 1, None, 2**53 + 1] * 100,
            'a "label", too': ["007", "NA", None, 'a,"b"\r\nc', "+1", "é"] * 50,
            "on": TABLE["on"],
            "day": [date(1, 1, 1), date(9999, 12, 31), None] * 100,
            "t": pa.array([1, 2**60 + 1, None] * 100, pa.timestamp("ns")),
            "instant": pa.array([datetime(2025, 10, 26, h, 30, tzinfo=UTC) for h in range(3)] * 100).cast(
                pa.timestamp("us", "Europe/Berlin")
            ),
        }
    )
    fitted = scalegate.fit(table, UNSPLIT | {"passthrough": ["any float", "key"], "engine": {"chunk_rows": 64}})
    assert fitted.write(table, out).status != "fail"
    seen = read(out, read(table).dtypes | {"is_outlier": "bool"})
    assert seen.columns.pop("is_outlier") == fitted.apply(table).data.is_outlier.tolist()
    assert seen.columns.pop("x") == fitted.apply(table).data.x.tolist()
    assert seen.columns == table.drop("x").to_pydict()


def test_tiny_files_that_are_joined_keep_their_own_names_rows_and_folder_keys(here):
    for number in range(6):
        (folder := here / "parts" / f"shop={number % 2}").mkdir(parents=True, exist_ok=True)
        values = [1, 2, -1 if number == 4 else 3]
        pq.write_table(
            pa.table({"x": pa.array(values, "int32" if number == 3 else "int64")}), folder / f"{number}.parquet"
        )
    config = {"schema": {"columns": {"x": {"dtype": "int64", "ge": 0}}}, "validation": {"max_rejected": 0.5}}
    config["passthrough"] = ["shop"]
    result = (fitted := scalegate.fit("parts", config | {"engine": {"chunk_rows": 2}})).apply("parts")
    assert result.quarantine.iloc[:, :2].to_numpy().tolist() == [["parts/shop=0/4.parquet", 3]]
    assert result.data.shop.astype(int).tolist() == [0] * 8 + [1] * 9
    (here / "parts/shop=0/2.parquet").write_bytes(b"PAR1 and no more")
    assert "parts/shop=0/2.parquet: it is damaged" in str(fitted.check("parts"))


def test_tiny_files_are_trimmed_for_a_model_and_refused_for_twin_columns_as_one_file_is(here):
    (here / "train.csv").write_text("x,c\n1,a\n2,b\n")
    fitted = scalegate.fit("train.csv", {"split": {"by": "none"}, "encode": {"columns": {"c": "onehot"}}})
    for name in "12":
        pq.write_table(pa.table({"x": [1], "c": ["a "]}), f"padded{name}.parquet")
        pq.write_table(pa.table([[1], [2]], ["x", "x"]), f"twins{name}.parquet")
    assert fitted.transform("padded*.parquet").c_a.tolist() == [1, 1]
    assert '2 columns are named "x"' in str(fitted.check("twins*.parquet"))
