"""An output folder belongs to one pipeline. Two would replace each other's batches, and mix two scalings."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import ValidationError

from scalegate.core.frozen import Frozen
from scalegate.errors import ConfigError, StoreError
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.sweep.ledger import Ledger
from scalegate.write.overwrite import pipeline_of

OWNER_FILE = ".pipeline.json"


class Owner(Frozen):
    """`store` is a URL, or a path from the output folder if both are on a disk. `ledger` is its folder's name."""

    name: str
    store: str
    ledger: str


@dataclass(frozen=True)
class Ownership:
    """A pipeline's hold on an output folder. Names need not differ, so it is the store that tells two apart."""

    output: Location
    name: str
    ledger: Ledger

    def require(self, sources: Collection[str]) -> None:
        """Refuse another pipeline's folder. `sources` are what reports would call this pipeline's batches."""
        owner = self._read()
        if owner == self._owner:
            return
        if owner or self.ledger.standings():
            self.take()
        elif (other := self._unrecorded_owner(sources)) and not self._read():  # unless a sweep overlaps
            raise self._refusal(other)

    def take(self) -> None:
        """Of two pipelines that start at once, one gets the folder."""
        while (owner := self._read()) != self._owner:
            if owner and not self._succeeds(owner):
                raise self._refusal(owner.name, owner.store)
            if owner:
                self._inherit_roots(owner)
                self._place.remove()
            atomic.create(self._place, self._owner.model_dump_json().encode())

    def require_file(self, place: Location) -> None:
        """Before replacing an output that is not in the ledger."""
        if (name := pipeline_of(place)) and name != self.name:
            raise self._refusal(name)

    def _refusal(self, name: str, store: str | None = None) -> ConfigError:
        other = f'"{name}", whose store is {self._store_of(store).path}' if store else f'"{name}"'
        return ConfigError(
            f"{self.output.name}: it holds the batches of another pipeline ({other}). "
            'Give this one an output of its own: set "output" in its config.'
        )

    def _succeeds(self, owner: Owner) -> bool:
        """Whether the owner is this pipeline, before it was renamed or its folders were moved."""
        has_swept_here = bool(self.ledger.standings())
        if owner.store == self._owner.store:
            return has_swept_here or owner.name == self.name
        is_on_disk = self.output.is_local and "://" not in owner.store
        store = self._store_of(owner.store)
        if store.exists() and store.resolved().path != self.ledger.store.resolved().path:
            return False
        return has_swept_here or (is_on_disk and owner.name == self.name)

    def _inherit_roots(self, owner: Owner) -> None:
        """A store that moves against its output starts a new ledger, in which batches must keep their names."""
        _, roots = replace(self.ledger, place=self.ledger.place.sibling(owner.ledger)).roots()
        if roots:
            self.ledger.record_roots(1, roots)

    def _unrecorded_owner(self, sources: Collection[str]) -> str | None:
        """Format 1 records no owner. Its outputs are another pipeline's if they have another name or other batches."""
        for place in _files(self.output / "data", ".parquet"):
            if (name := pipeline_of(place)) and name != self.name:
                return name
        swept = {_source_of(place) for place in _files(self.output / "_reports", ".json")} - {None}
        if swept and swept.isdisjoint(map(_path, sources)):
            return self.name
        return None

    def _store_of(self, path: str) -> Location:
        return Location.of(os.path.join(self.output.path, path) if self.output.is_local and "://" not in path else path)

    def _read(self) -> Owner | None:
        if not self._place.exists():
            return None
        try:
            return Owner.model_validate_json(self._place.read())
        except ValidationError:
            raise StoreError(f"{self._place.name}: it is damaged. Delete it, and run again.") from None

    @property
    def _place(self) -> Location:
        return self.output / OWNER_FILE

    @property
    def _owner(self) -> Owner:
        store = self.ledger.store
        path = store.path if store.is_local else store.name.rstrip("/")
        if store.is_local and self.output.is_local:
            path = os.path.relpath(path, self.output.path)
        return Owner(name=self.name, store=path, ledger=self.ledger.place.basename)


def _files(folder: Location, suffix: str) -> list[Location]:
    with folder.faults():
        return [replace(folder, path=path) for path in folder.fs.find(folder.path) if path.endswith(suffix)]


def _source_of(report: Location) -> str | None:
    with suppress(ValueError, TypeError, KeyError):  # a file of the user's
        return _path(json.loads(report.read())["source"])
    return None


def _path(source: str) -> str:
    return source if "://" in source else os.path.abspath(source)
