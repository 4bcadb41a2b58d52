"""The report files that a command was asked for. Their paths are checked before any work is done."""

from __future__ import annotations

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
        self._places = {kind: Location.of(path) for kind, path in paths.items() if path is not None}
        others = [Location.of(path) for path in taken if isinstance(path, str)] if self._places else []
        for kind, place in self._places.items():
            _require_free(kind, place, others)
            others.append(place)
        if "html" in self._places:
            _renderer("charts")  # a missing extra should stop the job before it starts

    def write(self, kind: str, render: Callable[[ModuleType], str]) -> None:
        """`render` is given the renderer, which is imported only if its file was asked for."""
        if place := self._places.get(kind):
            content = render(_renderer(kind)).encode()
            with place.faults():
                if place.is_local:
                    os.makedirs(os.path.dirname(place.path), exist_ok=True)
                place.fs.pipe_file(place.path, content)


def _require_free(kind: str, place: Location, others: Iterable[Location]) -> None:
    """A report replaces an earlier report and nothing else: `--junit *.csv` must not cost a file."""
    signature = _renderer(kind).SIGNATURE.encode()
    with place.faults():
        if clash := next((other for other in others if _real(place).is_relative_to(_real(other))), None):
            fact = f"this command also uses {clash.name}"
        elif place.suffix in DATA_SUFFIXES - {"txt"}:
            fact = "that is a name for data"
        elif place.fs.isdir(place.path):
            fact = "it is a folder"
        elif place.fs.isfile(place.path) and place.fs.size(place.path) and not _head(place).startswith(signature):
            fact = "it exists and is not an earlier report"
        else:
            return
    raise ConfigError(f"--{kind} {place.name}: {fact}. Choose another path for the report.")


def _renderer(name: str) -> ModuleType:
    return import_module(f"scalegate.render.{name}")


def _head(place: Location) -> bytes:
    return bytes(place.fs.cat_file(place.path, 0, 200)).replace(b"\r\n", b"\n")


def _real(place: Location) -> PurePosixPath:
    return PurePosixPath(os.path.realpath(place.path).replace(os.sep, "/") if place.is_local else place.path)
