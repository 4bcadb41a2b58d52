"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import scalegate

DEFAULT_CONFIG = "config.yaml"
ConfigPath = Annotated[
    str | None, Parameter(name=["--config", "-c"], help=f"The config file. [default: {DEFAULT_CONFIG}]")
]
ConfigPaths = Annotated[
    list[str] | None,
    Parameter(
        name=["--config", "-c"],
        negative="",
        help=f"The config file. Repeat it for several pipelines. [default: {DEFAULT_CONFIG}]",
    ),
]
Json = Annotated[bool, Parameter(name="--json", negative="", show_default=False, help="Print strict JSON.")]
Version = Annotated[str | None, Parameter(help="A stored version, such as v2. [default: the current one]")]
Html = Annotated[str | None, Parameter(help="Also write a self-contained page with charts to this path.")]
Flag = Annotated[bool, Parameter(negative="", show_default=False)]


def load(path: str | None) -> scalegate.Config:
    """With no option and no config.yaml here, every key has its default."""
    return scalegate.load_config(path or (DEFAULT_CONFIG if Path(DEFAULT_CONFIG).exists() else None))


def open_store(path: str | None) -> scalegate.Store:
    return scalegate.Store.from_config(load(path))
