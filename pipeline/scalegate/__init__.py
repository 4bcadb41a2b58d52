"""Validate, fence and scale tables for a model, and warn when new batches drift.

Names are imported on first use, so that `scalegate --help` does not wait for pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scalegate.config.load import load_config as load_config
    from scalegate.config.models import Config as Config
    from scalegate.core.finding import Finding as Finding
    from scalegate.engine.progress import progress as progress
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
    from scalegate.read.source import open_source as open_source
    from scalegate.report import Report as Report
    from scalegate.store.versions import Saved as Saved
    from scalegate.store.versions import Store as Store
    from scalegate.sweep.feed import Feed as Feed
    from scalegate.sweep.recent import Processed as Processed
    from scalegate.sweep.refit import fit as fit
    from scalegate.sweep.rescale import Rescaled as Rescaled
    from scalegate.sweep.status import Problem as Problem
    from scalegate.sweep.status import Status as Status
    from scalegate.sweep.sweep import Outcome as Outcome
    from scalegate.sweep.sweep import Sweep as Sweep
    from scalegate.tools.init import draft as draft
    from scalegate.version.diff import Diff as Diff
    from scalegate.version.diff import diff as diff

_MODULES = {
    "config.load": "load_config",
    "config.models": "Config",
    "core.finding": "Finding",
    "engine.progress": "progress",
    "errors": "BatchRejected ConfigError DriftWarning InvalidValue ScalegateError StorageError StoreError",
    "fitted": "Fitted Result check_schema",
    "read.source": "open_source",
    "report": "Report",
    "store.versions": "Saved Store",
    "sweep.feed": "Feed",
    "sweep.recent": "Processed",
    "sweep.refit": "fit",
    "sweep.rescale": "Rescaled",
    "sweep.status": "Problem Status",
    "sweep.sweep": "Outcome Sweep",
    "tools.init": "draft",
    "version.diff": "Diff diff",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'scalegate' has no attribute {name!r}")
    return getattr(import_module(f"scalegate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
