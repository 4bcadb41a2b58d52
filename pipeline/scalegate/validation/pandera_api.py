"""All that scalegate takes from pandera: an import that leaves no trace, and two of its private names."""

import os

# Importing pandera sets these for PySpark. With the first, Arrow takes a zoned datetime's wall clock for UTC.
_UNSET = {"PYARROW_IGNORE_TIMEZONE", "SPARK_LOCAL_IP"} - set(os.environ)
try:
    from pandera import dtypes
    from pandera.api.function_dispatch import Dispatcher
    from pandera.io.pandas_io import deserialize_schema
    from pandera.pandas import Check, Column, DataFrameModel, DataFrameSchema
finally:
    for _name in _UNSET:
        os.environ.pop(_name, None)

__all__ = ["Check", "Column", "DataFrameModel", "DataFrameSchema", "deserialize_schema", "dtypes"]


def built_in_name(check: Check) -> str | None:
    """pandera has no public way to tell a built-in check from a lambda that borrows its name."""
    return check._check_fn.__name__ if isinstance(check._check_fn, Dispatcher) else None


def given_arguments(check: Check) -> list[str]:
    """The names of all that were given. Its public `statistics` leave out those that the check does not know."""
    return list(check._check_kwargs)
