"""A store or an output folder belongs to one pipeline. Two would scale with each other's parameters.

A pipeline need not have a name, so the folder also records its owner's home: for a store that is the config file, and
for an output folder the store. While the recorded home is still there, whoever comes from another is a stranger. Once
it is gone, the owner may have moved.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from scalegate.config.layers import merged
from scalegate.config.load import load_config, read_layers
from scalegate.config.models import NAMELESS, Config
from scalegate.core.frozen import Frozen
from scalegate.errors import ConfigError
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.store.records import read_record
from scalegate.version.artifact import Artifact

OWNER_FILE = "owner.json"


class Owner(Frozen):
    """`home` is as `Location.path_to` gives it from the folder. An output's owner also names its `ledger`."""

    name: str
    home: str
    ledger: str | None = None

    @classmethod
    def read(cls, file: Location) -> Self | None:
        return read_record(file, cls, "Delete it, and run again.") if file.exists() else None

    def write(self, file: Location, former: Self | None) -> None:
        """Of two pipelines that find no former owner at once, one is recorded."""
        if former:
            file.remove()
        atomic.create(file, self.model_dump_json(exclude_none=True).encode())


@dataclass(frozen=True)
class StoreOwnership:
    """A config's right to a store.

    Format 1 records no owner, and a renamed config leaves a stale one. The owner is then the config nearby that trains
    on `first_source`, the data of the store's first version. If there is none, nobody is refused and nobody recorded.
    """

    store: Location
    config: Config
    first_source: Callable[[], str]

    def require(self, stored: Artifact) -> None:
        """Before using a version. A config with neither a name nor a file may read any store that it points at."""
        if self.config.file or self.config.name != NAMELESS:
            self._refuse_stranger(stored)

    def take(self, current: Artifact | None) -> None:
        """Before adding a version. There is no `current` one if the store is empty, or that one is damaged."""
        self._refuse_stranger(current)
        owner = Owner.read(file := self.store / OWNER_FILE)
        if owner and owner.home == self._home:
            return
        if not current or (_trains_on(self.config, self.first_source()) and not self._other_founders()):
            if self._home:
                Owner(name=self.config.name, home=self._home).write(file, owner)
        elif current.settings.name not in (NAMELESS, self.config.name):
            raise _refusal(self.store, f'the pipeline "{current.settings.name}"')

    def _refuse_stranger(self, stored: Artifact | None) -> None:
        if stored and match_names(self.store, stored, self.config.name):
            return
        rivals = self._rivals(stored)
        if rivals and not any(_is_one_pipeline(self.config, rival) for rival in rivals):
            raise _refusal(self.store, Location.of(".").path_to(Location.of(str(rivals[0].file))))

    def _rivals(self, stored: Artifact | None) -> list[Config]:
        """The configs with a better right to the store."""
        if owner := Owner.read(self.store / OWNER_FILE):
            if owner.home == self._home:
                return []
            if recorded := self._sharing(Path(self.store.follow(owner.home).path)):
                return [recorded]
        if not stored or _trains_on(self.config, stored.lineage.source):
            return []
        founders = self._other_founders()
        return [] if founders and _trains_on(self.config, self.first_source()) else founders

    def _other_founders(self) -> list[Config]:
        """The configs that train on the first version's data: beside this one, beside the store, or a folder down."""
        file = self.config.file or Path("config.yaml").absolute()
        nearby = set(file.parent.glob("*.y*ml"))
        if self.store.is_local:
            project = Path(self.store.parent.path)
            nearby |= {*project.glob("*.y*ml"), *project.glob(f"*/{file.name}")}
        others = filter(None, map(self._sharing, sorted(nearby)))
        return [other for other in others if _trains_on(other, self.first_source())]

    def _sharing(self, file: Path) -> Config | None:
        """The config in a file, if it is another config with this store."""
        with suppress(ConfigError, OSError):
            if self.config.file and file.samefile(self.config.file):
                return None
            other = load_config(file)
            stores = (self.store, Location.of(self.config.store))
            if Location.of(other.store).resolved().path in [store.resolved().path for store in stores]:
                return other
        return None

    @property
    def _home(self) -> str | None:
        return self.store.path_to(Location.of(self.config.file)) if self.config.file else None


def match_names(store: Location, stored: Artifact, name: str) -> bool:
    """Refuse a version of another name. False if either has no name, which settles nothing."""
    if NAMELESS in (stored.settings.name, name):
        return False
    if stored.settings.name != name:
        raise _refusal(store, f'the pipeline "{stored.settings.name}"')
    return True


def _trains_on(config: Config, source: str) -> bool:
    """A version names its source from a working directory that is unknown, so only the path's end can be compared."""
    if not isinstance(config.train, str):
        return False
    return (
        Path(os.path.abspath(config.train))
        .as_posix()
        .endswith("/" + Path(os.path.normpath(source)).as_posix().lstrip("./"))
    )


def _is_one_pipeline(ours: Config, theirs: Config) -> bool:
    """By a shared name, or as copies of a project whose store is at a URL or an absolute path, and so stayed behind."""
    if ours.name == theirs.name != NAMELESS:
        return True
    if not (ours.file and theirs.file and (ours.file.name, ours.store) == (theirs.file.name, theirs.store)):
        return False
    our_layers, their_layers = read_layers(ours.file), read_layers(theirs.file)
    if os.path.samefile(str(our_layers[0].file), str(their_layers[0].file)):  # a copy has its own copy of the base
        return False
    return merged(our_layers).get("train") == merged(their_layers).get("train")


def _refusal(store: Location, owner: str) -> ConfigError:
    return ConfigError(
        f'{store.name}: this store belongs to {owner}. Give this pipeline a "store" and an "output" of its own or, '
        'if the two are one pipeline, the same "name".'
    )
