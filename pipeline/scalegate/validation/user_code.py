"""Importing a schema's Python module. This is the only place that runs a user's code."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from scalegate.errors import ConfigError

_IMPORTING = threading.RLock()  # two projects may each have a `limits.py`, and there is one `sys.modules`


class _Siblings:
    """For one thread, finds the modules in a folder that the host would not. `names` are those that it found."""

    def __init__(self, folder: Path) -> None:
        self.folder = str(folder.resolve())
        self.names: set[str] = set()
        self._thread = threading.get_ident()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if path is not None or threading.get_ident() != self._thread:
            return None
        sibling, hosts = PathFinder.find_spec(name, [self.folder]), PathFinder.find_spec(name)
        # A folder without `__init__.py` has no origin, and hides no installed package.
        if sibling is None or (hosts and sibling.origin in (None, hosts.origin)):
            return None
        self.names.add(name)
        return sibling


@contextmanager
def imported(folder: Path, module: str, where: str) -> Iterator[ModuleType]:
    """After the block, the process forgets the module and the siblings that it imported.

    So two projects' modules never mix, an edit is seen, and checks reach Dask workers as code and not by name.
    """
    siblings = _Siblings(folder)
    with _IMPORTING:
        sys.meta_path = [siblings, *sys.meta_path]  # a new list, since another thread may be going through the old
        try:
            yield _run(folder, module, siblings, where)
        finally:
            sys.meta_path = [finder for finder in sys.meta_path if finder is not siblings]
            sys.path_importer_cache.pop(siblings.folder, None)
            for name in list(sys.modules):
                if name.partition(".")[0] in siblings.names:
                    del sys.modules[name]


def _run(folder: Path, module: str, siblings: _Siblings, where: str) -> ModuleType:
    """A file beside the config is run afresh, even if the host has a module of its name."""
    path = folder / (module if module.endswith(".py") else f"{module.replace('.', '/')}.py")
    in_package = "." in module.removesuffix(".py") and (path.parent / "__init__.py").exists()
    try:
        if in_package or not path.is_file():
            return import_module(module)
        fresh = sys.modules["_scalegate_schema"] = ModuleType("_scalegate_schema")
        fresh.__file__ = str(path.absolute())
        siblings.names.add(fresh.__name__)
        # Python's cached bytecode would miss an edit of the same length within the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(fresh))
        return fresh
    except Exception as error:  # the user's own code
        raise ConfigError(f"{where}: importing it raised {type(error).__name__}: {error}. Correct it.") from None
