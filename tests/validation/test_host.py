"""The library is a guest in someone else's process, and in pandera's."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import scalegate
from scalegate.core.schema import Column as StoredColumn
from scalegate.validation.load import load_schema
from scalegate.validation.pandera_api import Check, Column, DataFrameSchema, built_in_name, given_arguments

RULES = """
from __future__ import annotations
import time
import pandera.pandas as pa
time.sleep(0.01)  # another thread may start to import meanwhile
from limits import Base, LEAST

class Model(Base):
    @pa.check("x")
    def enough(cls, x):
        return x >= LEAST
"""
LIMITS = """
from __future__ import annotations
import pandera.pandas as pa
from pandera.typing import Series
LEAST = {least}

class Base(pa.DataFrameModel):
    x: Series[float] = pa.Field(ge=LEAST)
"""
HOST = """
import csv, logging, os, sys, warnings
import numpy, pandas, scipy.sparse, scipy.special  # each adds filters for warnings of its own

def state():
    return {
        "environment": dict(os.environ),
        "path": list(sys.path),
        "finders": [finder for finder in sys.meta_path if "scalegate" in type(finder).__module__],
        "modules": [name for name, module in list(sys.modules.items()) if "project" in repr(module).split(os.sep)],
        "csv": csv.field_size_limit(),
        "warnings": list(warnings.filters),
        "numpy": numpy.geterr(),
        "logging": (logging.root.level, list(logging.root.handlers), logging.root.manager.disable),
    }

before = state()
import scalegate
fitted = scalegate.fit("project/x.csv", {"schema": "project/rules:Model"})
assert len(fitted.apply("project/x.csv").data) == 50
changed = {key: value for key, value in state().items() if value != before[key]}
assert not changed, changed
"""


def project(folder, least):
    folder.mkdir()
    (folder / "rules.py").write_text(RULES)
    (folder / "limits.py").write_text(LIMITS.format(least=least))
    return folder


def test_importing_fitting_and_applying_leave_the_process_as_it_was(here):
    pd.DataFrame({"x": range(50), "note": "a, b"}).to_csv(project(here / "project", 0) / "x.csv", index=False)
    clean = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    ran = subprocess.run([sys.executable, "-c", HOST], env=clean, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def test_projects_loaded_on_several_threads_each_get_their_own_siblings(tmp_path):
    names = [f"{project(tmp_path / str(least), least)}/rules:Model" for least in range(4)]
    with ThreadPoolExecutor(4) as pool:
        schemas = [schema for schema, _ in pool.map(load_schema, names)]
    assert [schema.columns["x"].checks[0].statistics for schema in schemas] == [{"min_value": n} for n in range(4)]
    assert "limits" not in sys.modules


def test_a_package_beside_the_config_may_import_its_own_modules(tmp_path):
    package = project(tmp_path / "feed", 7)
    (package / "__init__.py").touch()
    (package / "rules.py").write_text(RULES.replace("from limits", "from .limits"))
    schema, _ = load_schema(f"{tmp_path}/feed.rules:Model")
    assert schema.columns["x"].checks[0].statistics == {"min_value": 7}
    assert not {"feed", "feed.rules", "feed.limits"} & set(sys.modules)


def test_a_module_that_the_host_can_import_stays_the_hosts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(folder := project(tmp_path / "app", 3))
    load_schema(f"{folder}/rules:Model")
    assert sys.modules.pop("limits").LEAST == 3


@pytest.mark.parametrize("ignores_zones", ["", "1"], ids=["plain", "host imported pandera"])
def test_zoned_times_in_checks_and_defaults_keep_their_instant(monkeypatch, ignores_zones):
    monkeypatch.setenv("PYARROW_IGNORE_TIMEZONE", ignores_zones)
    times = pd.date_range("2025-06-01 10:00", periods=4, freq="h", tz="Asia/Tokyo", unit="us")
    first, second, third = (moment.to_pydatetime() for moment in times[:3])
    checks = [Check.ge(second), Check.isin([first, second, third])]
    schema = DataFrameSchema({"at": Column(times.dtype, checks, default=third)})
    batch = pd.DataFrame({"at": [*times, pd.NaT], "x": range(5)})
    fitted = scalegate.fit(batch, {"schema": schema, "validation": {"max_rejected": 0.5}, "split": {"by": "none"}})
    for data in (batch, batch.astype({"at": object})):
        assert fitted.apply(data).data["at"].tolist() == [second, third, third]
    listed = StoredColumn(dtype="datetime64[us, Asia/Tokyo]", categories=(first.isoformat(),)).listed_labels
    assert listed == {"2025-06-01 10:00:00.000000+0900"}


def test_the_private_names_of_pandera_have_not_moved():
    def greater_than(cells):
        return cells > 0

    assert built_in_name(Check.gt(0, name="positive")) == "greater_than"
    assert built_in_name(Check(greater_than)) is None
    assert set(given_arguments(Check.greater_than(0, misspelt=1))) == {"min_value", "misspelt"}
