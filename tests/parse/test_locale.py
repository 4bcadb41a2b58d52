"""A table written in any supported spelling reads back equal."""

import csv
import io
from datetime import datetime, timedelta

import numpy as np
import pytest

DTYPES = {"wind speed": "float64", "count": "int64", "label": "str", "open": "bool", "when": "datetime64[us]"}
LABELS = ["007", "NA", "None", "a,b", "a;b", "a|b", 'say "hi"', "two\nlines", "Köln €", "1.5", "tab\there"]
TIMES = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y/%m/%d %H:%M",
    "%d/%m/%Y %H:%M",
    "%m/%d/%Y %I:%M %p",
    "%d.%m.%Y %H:%M",
    "%d %b %Y %H:%M",
]


def pick(rng, options):
    return options[rng.integers(len(options))]


def some_table(rng):
    """Its first two rows hold numbers and dates that can be read only one way."""
    rows = [[0.25, 7, "x", True, datetime(2025, 3, day, 14, 30)] for day in (25, 26)]
    for _ in range(rng.integers(1, 40)):
        row = [
            round(rng.normal() * 10.0 ** rng.integers(7), rng.integers(5)),
            int(rng.integers(-(10**17), 10**17) // 10 ** rng.integers(17)),
            pick(rng, LABELS),
            bool(rng.integers(2)),
            datetime(2020, 1, 1) + timedelta(minutes=int(rng.integers(3_000_000))),
        ]
        row[rng.integers(5)] = None
        rows.append(row)
    return [rows[index] for index in rng.permutation(len(rows))]


def spelled(rng, rows, dtypes):
    decimal = pick(rng, ".,")
    marks = str.maketrans({".": decimal, ",": pick(rng, ["", "", "." if decimal == "," else ",", "\u00a0", "'"])})
    booleans = pick(rng, [("false", "true"), ("FALSE", "TRUE")] + [("no", "yes"), ("0", "1")] * bool(dtypes))
    missing, time, pad = pick(rng, ["", "NA", "N/A", "null", "NaN"]), pick(rng, TIMES), pick(rng, ["", "", " "])
    writers = [lambda x: f"{x:,}".translate(marks)] * 2 + [str, booleans.__getitem__, lambda t: t.strftime(time)]
    if not dtypes:  # a guess takes grouped digits for a float
        writers[1] = str
    case = pick(rng, [str, str.upper, str.title, lambda name: name.replace(" ", "_")]) if dtypes else str
    lines = [[case(name) for name in DTYPES]]
    for row in rows:
        absent = ["" if dtype == "str" else missing for dtype in DTYPES.values()]
        lines.append(
            [gap if cell is None else write(cell) for cell, write, gap in zip(row, writers, absent, strict=True)]
        )
        lines += [pick(rng, [[], [""] * 5])] * (rng.random() < 0.05)
    spare = [""] * pick(rng, [0, 0, 2])
    lines = pick(rng, [[], [], [["Report, spring 2025"], []]]) + [
        [pad + c + pad for c in line] + spare for line in lines
    ]
    out = io.StringIO()
    quoting = pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = pick(rng, ["\n", "\r\n"])
    csv.writer(out, delimiter=pick(rng, ",;\t|"), lineterminator=ending, quoting=quoting).writerows(lines)
    return out.getvalue().encode(pick(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


@pytest.mark.parametrize("dtypes", [DTYPES, None], ids=["schema", "guessed"])
def test_any_spelling_reads_back_equal(read, dtypes):
    for seed in range(100):
        rng = np.random.default_rng(seed)
        rows = some_table(rng)
        seen = read(spelled(rng, rows, dtypes), dtypes, chunk_rows=pick(rng, [None, 7]))
        assert seen.columns == dict(zip(DTYPES, map(list, zip(*rows, strict=True)), strict=True)), seed
        assert not seen.rejected, seed


def test_each_small_file_of_a_table_has_its_own_locale_whether_or_not_the_first_needs_one(read, here):
    files = {"a": "x,d\n1.5,2025-03-04\n", "b": "x;d\n2,5;13.03.2025\n", "c": "x,d\n3.5,03/14/2025\n", "d": "x;d\n4;\n"}
    (here / "parts").mkdir()
    for name, content in files.items():
        (here / f"parts/{name}.csv").write_text(content)
    seen = read("parts", {"x": "float64", "d": "date"})
    assert seen.columns["x"] == [1.5, 2.5, 3.5, 4]
    assert [day and day.day for day in seen.columns["d"]] == [4, 13, 14, None]
