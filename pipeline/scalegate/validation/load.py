"""Find the pandera schema that a config names. This is the only place that imports a user's code."""

from __future__ import annotations

import copy
import os
import re
import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from pandera.io.pandas_io import deserialize_schema
from pandera.pandas import DataFrameModel, DataFrameSchema

from scalegate.config.load import read_yaml
from scalegate.core.wording import suggestion
from scalegate.errors import ConfigError
from scalegate.validation.checks import BUILT_IN

PYTHON_OBJECT = re.compile(r"(?P<module>[\w.-]+):(?P<name>\w+)")
SCHEMA_KEYS = """schema_type api version columns checks index multiindex dtype coerce strict name ordered unique title
report_duplicates unique_column_names add_missing_columns description metadata drop_invalid_rows dataframe_library
""".split()
COLUMN_KEYS = """title description dtype nullable checks name unique coerce required regex default report_duplicates
drop_invalid_rows metadata""".split()
VALUE_KEYS = ("checks", "default")
ALIASES = "eq ne gt ge lt le between".split()
# YAML 1.1 takes these for text, though YAML 1.2 and JSON, and so pandera's own files, mean numbers.
EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")


def load_schema(given: Any) -> tuple[DataFrameSchema, str]:
    """The schema, and what to call it in messages."""
    place = str(given) if isinstance(given, str | os.PathLike) else "schema"
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        found = PYTHON_OBJECT.fullmatch(path.name)
        given = _import(path.parent, found["module"], found["name"], place) if found else read_yaml(path)
    if isinstance(given, Mapping):
        return _deserialize(given, place), place
    if isinstance(given, type) and issubclass(given, DataFrameModel):
        given = given.to_schema()
    if not isinstance(given, DataFrameSchema):
        raise ConfigError(
            f"{place}: expected a DataFrameSchema or DataFrameModel from pandera.pandas, "
            f"not a {type(given).__name__}. Name one of those, or a YAML or JSON file."
        )
    return given, place


def _deserialize(document: Mapping[str, Any], place: str) -> DataFrameSchema:
    # pandera skips keys that it does not know, so a misspelt rule would never be enforced.
    _refuse_unknown(document, SCHEMA_KEYS, place)
    columns = document.get("columns")
    if isinstance(columns, list) and all(isinstance(column, Mapping) and "name" in column for column in columns):
        columns = {str(column["name"]): column for column in columns}
    if not columns or not isinstance(columns, Mapping):
        raise ConfigError(f'{place}: it names no columns. Add "columns", or draft a schema with `scalegate init`.')
    for name, column in columns.items():
        if not isinstance(column, Mapping):
            raise ConfigError(f'{place}: column "{name}" has no settings. Write, say, {{dtype: float64}}.')
        _refuse_unknown(column, [*COLUMN_KEYS, *BUILT_IN, *ALIASES], f'{place}: column "{name}"')
        if column.get("checks") is not None and (beside := {*BUILT_IN, *ALIASES} & set(column)):
            raise ConfigError(f'{place}: column "{name}": pandera ignores {min(beside)} beside "checks". Move it in.')
    try:
        schema: DataFrameSchema = deserialize_schema(_for_pandera(document, columns))  # type: ignore[no-untyped-call]
    except Exception as error:  # pandera lets whatever a bad value raises escape
        raise ConfigError(f"{place}: pandera cannot read this schema: {error}. Correct it.") from None
    owners = {f'{place}: column "{name}"': column.checks for name, column in schema.columns.items()}
    for owner, checks in (owners | {place: schema.checks}).items():
        for check in checks:  # pandera would hand a misspelt argument to the check, and then not store it
            given = vars(check).get("_check_kwargs", {})
            _refuse_unknown(given, [*(check.statistics or given)], f"{owner}: {check.name}")
    return schema


def _for_pandera(document: Mapping[str, Any], columns: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with 1e6 as a number. pandera takes options out of it, so columns must not share a YAML anchor."""
    copies = {name: copy.deepcopy(dict(column)) for name, column in columns.items()}
    not_text = [column for column in copies.values() if not _is_text(document.get("dtype") or column.get("dtype"))]
    for column in not_text:
        column.update(
            _with_numbers({key: column[key] for key in column if key not in COLUMN_KEYS or key in VALUE_KEYS})
        )
    rest = copy.deepcopy({key: value for key, value in document.items() if key != "columns"})
    if not_text:
        rest["checks"] = _with_numbers(rest.get("checks"))
    return rest | {"columns": copies}


def _is_text(dtype: object) -> bool:
    return str(dtype).lower().startswith(("str", "large_string", "object", "category"))


def _with_numbers(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: item if str(key).startswith("str_") else _with_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        are_labels = any(isinstance(item, str) and not EXPONENT.fullmatch(item) for item in value)
        return value if are_labels else [_with_numbers(item) for item in value]
    return float(value) if isinstance(value, str) and EXPONENT.fullmatch(value) else value


def _refuse_unknown(section: Mapping[str, Any], known: list[str], place: str) -> None:
    for key in section:
        if key not in known:
            raise ConfigError(f'{place}: unknown key "{key}". {suggestion(str(key), known)}')


def _import(folder: Path, module: str, name: str, place: str) -> Any:
    """A file beside the config is run afresh, so that two projects' `schemas.py` never mix."""
    path = folder / (module if module.endswith(".py") else f"{module.replace('.', '/')}.py")
    in_package = "." in module.removesuffix(".py") and (path.parent / "__init__.py").exists()
    sys.path.insert(0, str(folder.resolve()))
    try:
        spec = spec_from_file_location(f"_scalegate_schema_{path.stem}", path)
        if path.is_file() and not in_package and spec:
            loaded = sys.modules[spec.name] = module_from_spec(spec)
            # Python's cached bytecode would miss an edit of the same length within the same second.
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(loaded))
            del sys.modules[spec.name]  # its checks then reach Dask workers as code, and not by name
        else:
            loaded = import_module(module)
    except Exception as error:  # the user's own code
        raise ConfigError(f"{place}: importing it raised {type(error).__name__}: {error}. Correct it.") from None
    finally:
        sys.path.remove(str(folder.resolve()))
    if not hasattr(loaded, name):
        public = [each for each in dir(loaded) if not each.startswith("_")]
        raise ConfigError(f'{place}: the module has no "{name}". {suggestion(name, public)}')
    return getattr(loaded, name)
