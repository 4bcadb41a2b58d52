"""Everything a user can cause. Any other exception is a bug and keeps its traceback."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd

    from scalegate.report import Report


class ScalegateError(Exception):
    """The job cannot go on. The message gives the place, the fact and the next step."""


class ConfigError(ScalegateError):
    """A setting, schema, path or argument is wrong."""


class StoreError(ScalegateError):
    """A version is missing, damaged, or of a format that this release cannot read."""


class StorageError(ScalegateError):
    """A disk, object store or database failed. Trying again may work."""


class _InParts(ScalegateError):
    """For a caller that words the error its own way."""

    def __init__(self, where: str, fact: str, step: str) -> None:
        super().__init__(where, fact, step)
        self.where, self.fact, self.step = where, fact, step

    def __str__(self) -> str:
        return f"{self.where}: {self.fact}. {self.step}."


class StorageFault(_InParts, StorageError):
    """What the system or a storage client said of a location."""


class ScalingError(_InParts, ConfigError):
    """A scaler does not suit the data."""


class UnreadableData(ScalegateError):
    """The bytes are not a table that can be read safely. `check` reports this as a failure of its `kind`."""

    def __init__(self, message: str, kind: Literal["unreadable", "empty"] = "unreadable") -> None:
        super().__init__(message)
        self.kind = kind


class InvalidValue(ScalegateError, ValueError):
    """A record or array holds something that cannot be scaled. It has no report, and no row to quarantine."""


class BatchRejected(ScalegateError):
    """The data failed. `report` says why, and `quarantine` holds the rejected rows if they were kept."""

    def __init__(self, report: Report, quarantine: pd.DataFrame | None = None) -> None:
        super().__init__(report, quarantine)
        self.report = report
        self.quarantine = quarantine

    def __str__(self) -> str:
        return str(self.report)


class DriftWarning(UserWarning):
    """A batch differs from the training data more than ordinary batches do."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional library into the command that installs it."""
    try:
        yield
    except ImportError as error:
        from importlib.metadata import requires

        marked = (line.partition("; extra == ") for line in requires("scalegate") or ())
        packages = " ".join(f"'{package}'" for package, _, name in marked if name.strip("'\"") == extra)
        raise ConfigError(f"{purpose} needs scalegate[{extra}]. Run: pip install {packages}") from error
