"""A pipeline's right to an output folder, whose owner's home is a store. See `store.owner`."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from scalegate.errors import ConfigError
from scalegate.storage.location import Location
from scalegate.store.owner import Owner
from scalegate.sweep.ledger import Ledger
from scalegate.write.overwrite import metadata_of

OWNER_FILE = ".pipeline.json"
NAME_KEY = "scalegate.name"


@dataclass(frozen=True)
class OutputOwnership:
    output: Location
    name: str
    ledger: Ledger

    def require(self, sources: Collection[str]) -> None:
        """Refuse another pipeline's folder. `sources` are what reports would call this pipeline's batches."""
        if Owner.read(self._file) or self.ledger.standings():
            self.take()
        elif (other := self._unrecorded_owner(sources)) and not Owner.read(self._file):  # unless a sweep overlaps
            raise self._refusal(f'"{other}"')

    def take(self) -> None:
        store = self.ledger.store
        claimant = Owner(name=self.name, home=self.output.path_to(store), ledger=self.ledger.folder.basename)
        while (owner := Owner.read(self._file)) != claimant:
            if owner and not self._succeeds(owner, claimant):
                raise self._refusal(f'"{owner.name}", whose store is {self.output.follow(owner.home).path}')
            if owner and owner.ledger:
                self.ledger.inherit_roots(owner.ledger)
            claimant.write(self._file, owner)

    def require_file(self, file: Location) -> None:
        """Before replacing an output that is not in the ledger."""
        if (name := metadata_of(file, NAME_KEY)) and name != self.name:
            raise self._refusal(f'"{name}"')

    def _succeeds(self, owner: Owner, claimant: Owner) -> bool:
        """Whether the owner is this pipeline, before it was renamed or its folders were moved."""
        home = self.output.follow(owner.home)
        if home.resolved().path != self.ledger.store.resolved().path and home.exists():
            return False
        # A store that is not found may just be on another machine, unless its path starts at this folder.
        is_in_sight = owner.home == claimant.home or (self.output.is_local and "://" not in owner.home)
        return bool(self.ledger.standings()) or (is_in_sight and owner.name == self.name)

    def _unrecorded_owner(self, sources: Collection[str]) -> str | None:
        """Format 1 records no owner. Its outputs are another pipeline's if they have another name or other batches."""
        for file in self._files("data", ".parquet"):
            if (name := metadata_of(file, NAME_KEY)) and name != self.name:
                return name
        swept = set()
        for report in self._files("_reports", ".json"):
            with suppress(ValueError, TypeError, KeyError):  # a file of the user's
                swept.add(_absolute(json.loads(report.read())["source"]))
        return self.name if swept and swept.isdisjoint(map(_absolute, sources)) else None

    def _files(self, name: str, suffix: str) -> Iterator[Location]:
        with (folder := self.output / name).faults():
            return (replace(folder, path=path) for path in folder.fs.find(folder.path) if path.endswith(suffix))

    @property
    def _file(self) -> Location:
        return self.output / OWNER_FILE

    def _refusal(self, owner: str) -> ConfigError:
        return ConfigError(
            f"{self.output.name}: it holds the batches of another pipeline ({owner}). "
            'Give this one an output of its own: set "output" in its config.'
        )


def _absolute(source: str) -> str:
    return source if "://" in source else os.path.abspath(source)
