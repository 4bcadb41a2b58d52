"""The folders that a pipeline's batches have come from, so that a file keeps its name however `batches` changes.

Each folder has a prefix, and a batch's name is the prefix of the nearest folder that holds it, then its path under that
folder. The first folder's prefix is empty. So `in/2025/jan.csv` stays `jan.csv` once `batches` widens to `in/*/*.csv`,
and `in/2026/jan.csv` never gets that name.
"""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product, starmap

from scalegate.core.wording import printable
from scalegate.errors import ScalegateError
from scalegate.read.listing import find_files
from scalegate.storage.location import Location
from scalegate.sweep.arrivals import FileBatch
from scalegate.sweep.ledger import Ledger, Root, Standing, key

Folders = dict[str, str]
"""By prefix: an absolute path or a URL without credentials, with a closing slash."""
# Where the old folder is gone, this share of identical files shows a move, and the rest are corrections.
MOSTLY = 0.75


@dataclass(frozen=True)
class Roots:
    """`batches` are the files that are there now, by their path under `root`."""

    ledger: Ledger
    output: Location
    root: Location
    batches: Mapping[str, FileBatch]
    _listings: dict[str, set[str]] = field(default_factory=dict, init=False)

    def names(self) -> dict[str, str]:
        """Each batch's name, by its path under the root. A root that is new is recorded first."""
        while self.batches:
            number, recorded = self.ledger.roots()
            folders = {root.prefix: _located(root, self.ledger.store) for root in recorded}
            if self._folder not in folders.values():
                folders = self._with_root(folders or self._unrecorded_folders())
                roots = [_recorded(prefix, folder, self.ledger.store) for prefix, folder in folders.items()]
                if not self.ledger.record_roots(number + 1, roots):
                    continue  # another sweep was first
            return {relative: _name(folders, self._folder + relative) for relative in self.batches}
        return {}

    def _with_root(self, folders: Folders) -> Folders:
        if self._folder not in folders.values():
            for (prefix, folder), batches in self._namesakes(folders).items():
                if folder not in folders.values() and self._has_moved(folders, prefix, folder, batches):
                    folders = _moved(folders, folders[prefix], folder)
        if self._folder in folders.values():
            return folders
        if any(self._folder.startswith(folder) for folder in folders.values()):
            return folders | {_name(folders, self._folder): self._folder}
        # Readers of the output folder pass over a name that starts with . or _.
        label = re.sub(r"[^\w-]+", "_", self._folder.split("/")[-2]).lstrip("_")
        return folders | {f"{label}@{len(folders) + 1}/": self._folder}

    def _namesakes(self, folders: Folders) -> dict[tuple[str, str], dict[str, FileBatch]]:
        """For a prefix and a folder that it may have moved to, the files there that would have a claimed name."""
        namesakes: defaultdict[tuple[str, str], dict[str, FileBatch]] = defaultdict(dict)
        for relative, batch in self.batches.items():
            path = self._folder + relative
            for slash, prefix in product(re.finditer("/", path), folders):
                folder, name = path[: slash.end()], prefix + path[slash.end() :]
                if self._is_claimed(name) and not batch.file.dangles:
                    namesakes[prefix, folder][name] = batch
        return namesakes

    def _has_moved(self, folders: Folders, prefix: str, folder: str, batches: Mapping[str, FileBatch]) -> bool:
        """Whether the batches with this prefix are now in `folder`, and not just others with the same names."""
        old = folders[prefix]
        left = {relative for relative in self._contents(old) if self._is_claimed(prefix + relative)}
        if not left:
            # Renaming a folder changes no stamp, and on a disk no other file can have the same one.
            if self.root.is_local and any(starmap(self._has_known_stamp, batches.items())):
                return True
            return sum(starmap(self._has_claimed_content, batches.items())) >= MOSTLY * len(batches)
        is_in_use = any((old + relative).removeprefix(self._folder) in self.batches for relative in left)
        is_copy = not is_in_use and left <= self._contents(folder)
        return is_copy and all(starmap(self._has_claimed_content, batches.items()))

    def _unrecorded_folders(self) -> Folders:
        """A ledger of format 1 records no folder, but its claims tell where their files were."""
        claimed = [(name, batch) for name, batch in self.batches.items() if self._is_claimed(name)]
        if claimed and all(starmap(self._has_known_stamp, claimed)):
            return {"": self._folder}
        on_files = (claim for claim in self.ledger.claims() if claim.stamp != claim.digest)  # the rest are on queries
        claim = max(on_files, key=lambda claim: (claim.output is not None, claim.time), default=None)
        if claim is None:
            return {"": self._folder}
        folder = claim.report.source.removesuffix(claim.batch) or "."
        if "://" in folder and not folder.startswith("file://"):
            return {"": folder}
        # Its paths start at a working directory that is unknown, but the output folder is a landmark.
        relative = None
        if claim.output and self.output.is_local:
            output = Location.of(claim.output.rsplit("/", claim.batch.count("/") + 2)[0] or ".")
            relative = output.path_to(Location.of(folder))
        return {"": _located(Root(prefix="", folder=_address(Location.of(folder)), relative=relative), self.output)}

    def _is_claimed(self, name: str) -> bool:
        return key(name) in self._standings

    def _has_known_stamp(self, name: str, batch: FileBatch) -> bool:
        return self._standings[key(name)].status(batch.stamp) is not None

    def _has_claimed_content(self, name: str, batch: FileBatch) -> bool:
        claim = self.ledger.latest(name)
        return claim is not None and claim.digest == batch.digest()

    def _contents(self, folder: str) -> set[str]:
        if folder not in self._listings:
            self._listings[folder] = set()
            with suppress(ScalegateError):  # what cannot be reached any more is as good as gone
                self._listings[folder] = {printable(file.relative) for file in find_files(folder)}
        return self._listings[folder]

    @cached_property
    def _standings(self) -> dict[str, Standing]:
        return dict(self.ledger.standings())

    @cached_property
    def _folder(self) -> str:
        return _address(self.root)


def _name(folders: Folders, path: str) -> str:
    """
    >>> folders = {"": "/in/2025/", "in@2/": "/in/"}
    >>> _name(folders, "/in/2025/jan.csv"), _name(folders, "/in/2026/jan.csv")
    ('jan.csv', 'in@2/2026/jan.csv')
    """
    holders = [prefix for prefix, folder in folders.items() if path.startswith(folder)]
    prefix = max(holders, key=lambda prefix: len(folders[prefix]))
    name = prefix + path.removeprefix(folders[prefix])
    # A folder that moved away has kept its prefix, so another in its old place must not have it.
    while any(name.startswith(other) for other in folders if len(other) > len(prefix) and other not in holders):
        name = f"@{name}"
    return name


def _moved(folders: Folders, old: str, new: str) -> Folders:
    """The folders inside one that moved have gone with it."""
    return {
        prefix: new + folder.removeprefix(old) if folder.startswith(old) else folder
        for prefix, folder in folders.items()
    }


def _address(folder: Location) -> str:
    return printable(folder.path if folder.is_local else folder.name).rstrip("/") + "/"


def _recorded(prefix: str, folder: str, store: Location) -> Root:
    is_local = store.is_local and "://" not in folder
    relative = replace(store, path=printable(store.path)).path_to(replace(store, path=folder)) if is_local else None
    return Root(prefix=prefix, folder=folder, relative=relative)


def _located(root: Root, start: Location) -> str:
    """A folder has moved with the project, unless it is only to be found where it was."""
    if root.relative is None:
        return root.folder
    moved = _address(start.follow(root.relative))
    return root.folder if os.path.isdir(root.folder) and not os.path.isdir(moved) else moved
