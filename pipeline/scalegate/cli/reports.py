"""The report files that a command was asked for. Their paths are checked before any work is done."""

import os
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pathlib import PurePosixPath
from types import ModuleType

from scalegate.errors import ConfigError
from scalegate.read.formats.registry import DATA_SUFFIXES
from scalegate.storage.location import Location


class ReportFiles:
    """`paths` are by option, which is also the name of the module that renders it.

    `taken` are the files and folders that the command reads or writes.
    """

    def __init__(self, paths: Mapping[str, str | None], taken: Iterable[object] = ()) -> None:
        self._locations = {kind: Location.of(path) for kind, path in paths.items() if path is not None}
        others = [Location.of(path) for path in taken if isinstance(path, str)] if self._locations else []
        for kind, location in self._locations.items():
            _require_free(kind, location, others)
            others.append(location)
        if "html" in self._locations:
            _renderer("charts")  # a missing extra should stop the job before it starts

    def write(self, kind: str, render: Callable[[ModuleType], str]) -> None:
        """`render` is given the renderer, which is imported only if its file was asked for."""
        if location := self._locations.get(kind):
            if location.is_local:
                with location.faults():
                    os.makedirs(location.parent.path, exist_ok=True)
            location.write(render(_renderer(kind)).encode())


def _require_free(kind: str, location: Location, others: Iterable[Location]) -> None:
    """A report replaces an earlier report and nothing else: `--junit *.csv` must not cost a file."""
    real = PurePosixPath(location.resolved().path)
    if clash := next((other for other in others if real.is_relative_to(other.resolved().path)), None):
        fact = f"this command also uses {clash.name}"
    elif location.suffix in DATA_SUFFIXES - {"txt"}:
        fact = "that is a name for data"
    elif location.kind() == "directory":
        fact = "it is a folder"
    elif location.kind() == "file" and not _is_report(location, _renderer(kind).SIGNATURE):
        fact = "it exists and is not an earlier report"
    else:
        return
    raise ConfigError(f"--{kind} {location.name}: {fact}. Choose another path for the report.")


def _is_report(location: Location, signature: str) -> bool:
    """An empty file counts. Git may have changed the line endings."""
    with location.faults(), location.open() as file:
        head = file.read(2 * len(signature)).replace(b"\r\n", b"\n")
    return not head or head.startswith(signature.encode())


def _renderer(name: str) -> ModuleType:
    return import_module(f"scalegate.render.{name}")
