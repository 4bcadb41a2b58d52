"""The peak memory of each command, on tables whose rows or files say little about their size.

python benchmarks/memory.py [WORD ...]     only the cases whose names hold one of these words
"""

import json
import sys
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
from timing import SCALEGATE, scratch, timed

import scalegate

ROWS, TEXT_BYTES = 100_000, 10_000
WIDE_COLUMNS, BATCHES = 10_000, 60
rng = np.random.default_rng(12)


def texts(count, size=TEXT_BYTES):
    """All different, and as easy to compress as logs are."""
    return pa.array(f"{number:09} " + "some words" * (size // 10 - 1) for number in range(count))


@cache
def long():
    return texts(ROWS)


def repeated():
    return texts(100).take(rng.integers(0, 100, ROWS))


def late():
    return pa.concat_arrays([pa.repeat("none", 9 * ROWS), long()])


def a_few_huge():
    cells = pa.concat_arrays([texts(ROWS, 20), texts(500, 1_000_000)])
    return cells.take(rng.permutation(len(cells)))


def lists():
    return pa.ListArray.from_arrays(np.arange(ROWS + 1) * 1250, rng.integers(0, 9, ROWS * 1250).astype(float))


def beside_numbers(cells):
    return pa.table({"x": rng.normal(size=len(cells)), "y": rng.normal(size=len(cells)), "note": cells})


def many_columns():
    return pa.table({"x": rng.normal(size=ROWS)} | dict.fromkeys(map("note{}".format, range(100)), texts(ROWS, 100)))


def parquet(cells, **options):
    return "data.parquet", lambda path: pq.write_table(beside_numbers(cells()), path, **options)


def csv(path, table=None):
    with pa.output_stream(path) as file:
        pyarrow.csv.write_csv(table or beside_numbers(long()), file)


def small_files(folder):
    folder.mkdir()
    for number, rows in enumerate(beside_numbers(long()).to_batches(100)):
        csv(folder / f"{number:04}.csv.gz", rows)


def arrow(batch_rows):
    return "data.arrow", lambda path: pyarrow.feather.write_feather(beside_numbers(long()), path, chunksize=batch_rows)


def json_lines(records):
    def write(path):
        with path.open("w") as file:
            file.writelines(json.dumps(record) + "\n" for record in records())

    return "data.jsonl", write


def long_records():
    return (record for rows in beside_numbers(long()).to_batches(1000) for record in rows.to_pylist())


def sparse(keys, rows):
    return json_lines(lambda: ({f"k{row % keys}": round(rng.normal(), 3)} for row in range(rows)))


def json_array(megabytes):
    def write(path):
        records = [
            {"x": round(x, 3), "y": round(y, 3), "kind": "ab"[x > y]} for x, y in rng.random((25_000, 2)).tolist()
        ]
        text = json.dumps(records)[1:-1]
        path.write_text("[" + ",".join([text] * (megabytes * 10**6 // len(text))) + "]")

    return "data.json", write


def stray_cell(place):
    def write(path):
        book = openpyxl.Workbook()
        for row in [["x", "y"], [1, 2], [3, 4]]:
            book.active.append(row)
        book.active[place] = 1
        book.save(path)

    return "data.xlsx", write


def full_sheet(rows):
    """Sixteen columns of numbers and four of labels. Written as text, since openpyxl would take minutes."""
    letters = "ABCDEFGHIJKLMNOPQRST"

    def line(number, values):
        cells = (
            f'<c r="{letter}{number}" t="inlineStr"><is><t>{value}</t></is></c>'
            if isinstance(value, str)
            else f'<c r="{letter}{number}"><v>{value}</v></c>'
            for letter, value in zip(letters, values, strict=True)
        )
        return f'<row r="{number}">{"".join(cells)}</row>'.encode()

    def write(path):
        openpyxl.Workbook().save(empty := path.with_name("empty.xlsx"))
        name = "xl/worksheets/sheet1.xml"
        with (
            zipfile.ZipFile(empty) as source,
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        ):
            for other in set(source.namelist()) - {name}:
                book.writestr(other, source.read(other))
            with book.open(name, "w") as sheet:
                sheet.write(b"<worksheet><sheetData>" + line(1, letters))
                for number in range(2, rows + 1):
                    sheet.write(line(number, [*rng.normal(size=16).round(3).tolist(), *[f"kind {number % 7}"] * 4]))
                sheet.write(b"</sheetData></worksheet>")

    return "data.xlsx", write


CASES = {
    "Parquet, one row group": parquet(long),
    "Parquet, zstd and delta": parquet(
        long, compression="zstd", use_dictionary=False, column_encoding={"note": "DELTA_BYTE_ARRAY"}
    ),
    "Parquet, 100 texts repeated": parquet(repeated),
    "Parquet, after 900,000 short rows": parquet(late),
    "Parquet, 500 cells of 1 MB": parquet(a_few_huge),
    "Parquet, 100 columns of 100 bytes": ("data.parquet", lambda path: pq.write_table(many_columns(), path)),
    "Parquet, bytes": parquet(lambda: long().cast(pa.binary())),
    "Parquet, lists": parquet(lists),
    "CSV, plain": ("data.csv", csv),
    "CSV, gzipped": ("data.csv.gz", csv),
    "CSV, 1,000 gzipped files": ("data", small_files),
    "JSON Lines": json_lines(long_records),
    "Arrow, batches of 8,192 rows": arrow(2**13),
    "Arrow, batches of 65,536 rows": arrow(2**16),
    "A JSON array of 152 MB": json_array(152),
    "A JSON array of 900 MB": json_array(900),
    "100,000 records, 2,000 sparse keys": sparse(2000, ROWS),
    "160,000 records, 3,000 sparse keys": sparse(3000, 160_000),
    "A sheet of 500,000 x 20": full_sheet(500_000),
}
REFUSED = {
    "20,000 records, 19,000 sparse keys": sparse(19_000, 20_000),
    "A sheet with a cell at AW1000000": stray_cell("AW1000000"),
    "A sheet with a cell at XFD1048576": stray_cell("XFD1048576"),
}


def cost(folder, *arguments, expect=0):
    seconds, peak = timed([SCALEGATE, *arguments], folder, expect)
    return f"{seconds:.0f} s, {peak:,.0f} MB"


def commands(name, data, folder):
    if name in REFUSED:
        return [f"refused: {cost(folder, 'init', data, expect=1)}"]
    outputs = ["out.parquet", "out"] if "lists" in name else ["out.parquet", "out", "out.csv"]
    jobs = [["init", data], ["fit"], ["check", data], *(["apply", data, "--out", out] for out in outputs)]
    return [cost(folder, *job) for job in jobs]


def history(folder):
    """Each batch is different, since a trend counts equal ones once."""
    names = [f"c{number}" for number in range(WIDE_COLUMNS)]
    pq.write_table(pa.table(list(rng.normal(size=(WIDE_COLUMNS, 200))), names), folder / "data.parquet")
    (folder / "config.yaml").write_text("train: data.parquet\n")
    cost(folder, "fit")
    print("apply, with no history:", cost(folder, "apply", "data.parquet", "--out", "out.parquet"))
    store = scalegate.Store(folder / "artifacts")
    report = store.history.entries()[0].report
    for _ in range(BATCHES):
        columns = {name: figures.model_copy(update={"level": rng.normal()}) for name, figures in report.columns.items()}
        store.history.add(report.model_copy(update={"columns": columns}), None)
    print(f"apply, after {BATCHES} batches:", cost(folder, "apply", "data.parquet", "--out", "out.parquet"))
    print("history:", cost(folder, "history"))
    print("history --html:", cost(folder, "history", "--html", "page.html"))
    print("history --json:", cost(folder, "history", "--json"))


def is_chosen(name):
    return not sys.argv[1:] or any(word in name for word in sys.argv[1:])


if __name__ == "__main__":
    print("| Case | init | fit | check | apply to a file | to a folder | to CSV |\n|---|---|---|---|---|---|---|")
    for name, (data, write) in (CASES | REFUSED).items():
        if is_chosen(name):
            with scratch() as place:
                write(Path(place, data))
                print(f"| {name} | {' | '.join(commands(name, data, place))} |", flush=True)
    if is_chosen("history"):
        with scratch() as place:
            history(Path(place))
