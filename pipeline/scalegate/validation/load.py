"""Finding the pandera schema that a config names, and refusing what pandera would silently skip."""

import copy
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from scalegate.config.load import read_yaml
from scalegate.core.wording import suggestion
from scalegate.errors import ConfigError
from scalegate.validation.checks import BUILT_IN
from scalegate.validation.pandera_api import DataFrameModel, DataFrameSchema, deserialize_schema, given_arguments
from scalegate.validation.user_code import imported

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
    if not isinstance(given, str | os.PathLike):
        return _as_schema(given, "schema"), "schema"
    path, where = Path(given), str(given)
    if not (named := PYTHON_OBJECT.fullmatch(path.name)):
        return _deserialize(read_yaml(path), where), where
    with imported(path.parent, named["module"], where) as module:
        if not hasattr(module, named["name"]):
            public = [name for name in dir(module) if not name.startswith("_")]
            raise ConfigError(f'{where}: the module has no "{named["name"]}". {suggestion(named["name"], public)}')
        return _as_schema(getattr(module, named["name"]), where), where


def _as_schema(given: Any, where: str) -> DataFrameSchema:
    if isinstance(given, Mapping):
        return _deserialize(given, where)
    if isinstance(given, type) and issubclass(given, DataFrameModel):
        given = given.to_schema()
    if not isinstance(given, DataFrameSchema):
        kinds = given.__mro__ if isinstance(given, type) else type(given).__mro__
        libraries = {kind.__module__.split(".")[2] for kind in kinds if kind.__module__.startswith("pandera.api.")}
        if other := libraries - {"base", "dataframe", "pandas"}:
            raise ConfigError(
                f"{where}: it is a pandera schema for {min(other)}, and scalegate reads those for pandas. "
                "Build it with pandera.pandas; the data may stay as it is."
            )
        raise ConfigError(
            f"{where}: expected a DataFrameSchema or DataFrameModel from pandera.pandas, "
            f"not a {type(given).__name__}. Name one of those, or a YAML or JSON file."
        )
    return given


def _deserialize(document: Mapping[str, Any], where: str) -> DataFrameSchema:
    # pandera skips keys that it does not know, so a misspelt rule would never be enforced.
    _refuse_unknown(document, SCHEMA_KEYS, where)
    columns = document.get("columns")
    if isinstance(columns, list) and all(isinstance(column, Mapping) and "name" in column for column in columns):
        columns = {str(column["name"]): column for column in columns}
    if not columns or not isinstance(columns, Mapping):
        raise ConfigError(f'{where}: it names no columns. Add "columns", or draft a schema with `scalegate init`.')
    for name, column in columns.items():
        if not isinstance(column, Mapping):
            raise ConfigError(f'{where}: column "{name}" has no settings. Write, say, {{dtype: float64}}.')
        _refuse_unknown(column, [*COLUMN_KEYS, *BUILT_IN, *ALIASES], f'{where}: column "{name}"')
        if column.get("checks") is not None and (beside := {*BUILT_IN, *ALIASES} & set(column)):
            raise ConfigError(f'{where}: column "{name}": pandera ignores {min(beside)} beside "checks". Move it in.')
    try:
        schema: DataFrameSchema = deserialize_schema(_for_pandera(document, columns))  # type: ignore[no-untyped-call]
    except Exception as error:  # pandera lets whatever a bad value raises escape
        raise ConfigError(f"{where}: pandera cannot read this schema: {error}. Correct it.") from None
    owners = {f'{where}: column "{name}"': column.checks for name, column in schema.columns.items()}
    for owner, checks in (owners | {where: schema.checks}).items():
        for check in checks:  # pandera would hand a misspelt argument to the check, and then not store it
            given = given_arguments(check)
            _refuse_unknown(given, list(check.statistics or given), f"{owner}: {check.name}")
    return schema


def _for_pandera(document: Mapping[str, Any], columns: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with 1e6 as a number. pandera takes options out of it, so columns must not share a YAML anchor."""
    copies = {name: copy.deepcopy(dict(column)) for name, column in columns.items()}
    not_text = [column for column in copies.values() if not _is_text(document.get("dtype") or column.get("dtype"))]
    for column in not_text:
        values = {key: value for key, value in column.items() if key not in COLUMN_KEYS or key in VALUE_KEYS}
        column.update(_with_numbers(values))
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


def _refuse_unknown(keys: Iterable[str], known: Sequence[str], where: str) -> None:
    for key in keys:
        if key not in known:
            raise ConfigError(f'{where}: unknown key "{key}". {suggestion(str(key), known)}')
