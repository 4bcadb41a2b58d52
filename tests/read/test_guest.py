"""Reading changes nothing in the host process, and keeps none of its data."""

import csv
import gc
import sys

import scalegate
from scalegate.read.formats import excel

DEFAULT_FIELD_LIMIT = 131_072


def test_a_long_cell_beside_a_broken_row_is_read_under_the_csv_module_s_own_limit(read):
    cell = "x," * DEFAULT_FIELD_LIMIT
    seen = read(f'a,b\n1,"{cell}"\n2\n3,y\n')
    assert (seen.columns["b"], seen.rejected) == ([cell, None, "y"], [1])
    assert csv.field_size_limit() == DEFAULT_FIELD_LIMIT


def test_a_sheet_is_loaded_once_for_a_job_and_is_let_go_after_it(workbook, monkeypatch):
    sheets, rows_of = [], excel._rows
    monkeypatch.setattr(excel, "_rows", lambda sheet: sheets.append(rows_of(sheet)) or sheets[-1])
    fitted = scalegate.fit(workbook(s=[["x"], [1], [2]]), {"split": {"by": "none"}})
    gc.collect()
    assert (fitted.report.rows.read, len(sheets)) == (2, 1)
    assert gc.get_referrers(sheets[0]) == [sheets]


def test_no_function_that_reads_or_parses_remembers_its_arguments(read):
    read("day\n25/03/2025\n")
    modules = [module for name, module in sys.modules.items() if name.startswith(("scalegate.read", "scalegate.parse"))]
    cached = [value for module in modules for value in vars(module).values() if hasattr(value, "cache_info")]
    assert [value for value in cached if value.__module__.startswith(("scalegate.read", "scalegate.parse"))] == []
