"""Validate, fence and scale tables for a model, and warn when new batches drift.

Names are imported on first use, so that `scalegate --help` does not wait for pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scalegate.config import Config as Config
    from scalegate.config_file import load_config as load_config
    from scalegate.errors import BatchRejected as BatchRejected
    from scalegate.errors import ConfigError as ConfigError
    from scalegate.errors import DriftWarning as DriftWarning
    from scalegate.errors import InvalidValue as InvalidValue
    from scalegate.errors import ScalegateError as ScalegateError
    from scalegate.errors import StorageError as StorageError
    from scalegate.errors import StoreError as StoreError
    from scalegate.fitted import Fitted as Fitted
    from scalegate.fitted import Result as Result
    from scalegate.fitted import check_schema as check_schema
    from scalegate.fitted import fit as fit
    from scalegate.jobs.draft import draft as draft
    from scalegate.jobs.progress import progress as progress
    from scalegate.report import Diff as Diff
    from scalegate.report import Finding as Finding
    from scalegate.report import Report as Report
    from scalegate.store.diff import diff as diff
    from scalegate.store.sweep import Outcome as Outcome
    from scalegate.store.sweep import Sweep as Sweep
    from scalegate.store.versions import Store as Store
    from scalegate.tables.source import open_source as open_source

_MODULES = {
    "config": "Config",
    "config_file": "load_config",
    "errors": "BatchRejected ConfigError DriftWarning InvalidValue ScalegateError StorageError StoreError",
    "fitted": "Fitted Result check_schema fit",
    "jobs.draft": "draft",
    "jobs.progress": "progress",
    "report": "Diff Finding Report",
    "store.diff": "diff",
    "store.sweep": "Outcome Sweep",
    "store.versions": "Store",
    "tables.source": "open_source",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'scalegate' has no attribute {name!r}")
    return getattr(import_module(f"scalegate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
