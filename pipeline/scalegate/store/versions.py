"""Numbered versions, and the record of which was current when."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from scalegate.config.load import ConfigLike, load_config, read_yaml
from scalegate.config.models import NAMELESS, Config
from scalegate.core.frozen import Frozen
from scalegate.core.wording import listed
from scalegate.errors import ConfigError, StoreError
from scalegate.fitted import Fitted
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.storage.scratch import clear_leftovers
from scalegate.store.history import History
from scalegate.version.artifact import Artifact, Lineage
from scalegate.version.effective import EffectiveConfig


class Promotion(Frozen):
    action: Literal["promote", "rollback"]
    version: str = Field(pattern=r"^v[0-9]{1,9}$")
    previous: str
    time: str


class Store:
    """A folder or URL of versions. The first is current; a later one waits for `promote`.

    With a `config`, loaded versions follow its `read`, `validation`, `drift` and `engine` sections, and
    the rules of its schema.
    """

    def __init__(self, path: str | os.PathLike[str] = "artifacts", config: ConfigLike = None) -> None:
        self.location = Location.of(path)
        self.history = History(self.location)
        self._config = None if config is None else load_config(config)

    @classmethod
    def from_config(cls, config: ConfigLike) -> Store:
        loaded = load_config(config)
        return cls(loaded.store, loaded)

    def versions(self) -> list[str]:
        """Oldest first."""
        numbers = (re.fullmatch(r"v([1-9]\d*)\.json", name) for name in self.location.children())
        return [f"v{number}" for number in sorted(int(found[1]) for found in numbers if found)]

    def current(self) -> str | None:
        return self._current(self.promotions())

    def save(self, fitted: Fitted) -> str:
        """Add a version and return its name. If an equal one is there, return that one's."""
        with suppress(StoreError):  # an empty store, or a damaged version that this one is to replace
            self._require_own(self._read(self._existing(None)), self._config, fitted.artifact.settings.name)
        clear_leftovers(self.location)
        content, seen = fitted.artifact.to_json(), set()
        while True:
            versions = self.versions()
            for version in reversed(versions):
                if version not in seen and self._is_same(version, fitted.artifact):
                    return version
                seen.add(version)
            # The name of a deleted version is never used again: the log may still call it current.
            taken = [*versions, *(entry.version for entry in self.promotions())]
            version = f"v{max((int(name[1:]) for name in taken), default=0) + 1}"
            if atomic.create(self.location / f"{version}.json", content):
                return version

    def load(self, version: str | None = None, config: ConfigLike = None) -> Fitted:
        """The named version, or else the current one."""
        version, following = self._existing(version), self._config if config is None else load_config(config)
        artifact = self._read(version)
        self._require_own(artifact, following)
        return Fitted(artifact, EffectiveConfig.of(artifact, following), version)

    def lineage(self, version: str) -> Lineage:
        return self._read(self._existing(version)).lineage

    def promote(self, version: str) -> str:
        """Make a version current, and return its name."""
        version = self._existing(version)
        self._require_own(
            self._read(version), self._config
        )  # a damaged version, or another pipeline's, must never become current
        clear_leftovers(self.location)
        while self._current(log := self.promotions()) != version and not self._record(log, "promote", version):
            pass
        return version

    def rollback(self) -> str:
        """Undo the latest promotion that still stands, and return the version that is then current."""
        while True:
            log = self.promotions()
            earlier: list[str] = []
            for entry in log:
                earlier = [*earlier, entry.previous] if entry.action == "promote" else earlier[:-1]
            if not earlier:
                raise StoreError(
                    f"{self.location.name}: there is no promotion to undo. Choose a version with `scalegate promote`."
                )
            self._require_own(self._read(earlier[-1]), self._config)
            if self._record(log, "rollback", earlier[-1]):
                return earlier[-1]

    def promotions(self) -> list[Promotion]:
        """Every promotion and rollback, oldest first."""
        log = []
        names = [name for name in (self.location / "promotions").children() if re.fullmatch(r"\d{6}\.json", name)]
        for number in range(1, int(names[-1][:6]) + 1 if names else 0):
            place = self._promotion(number)
            try:
                log.append(Promotion.model_validate_json(place.read() if place.basename in names else b""))
            except ValidationError:
                raise StoreError(
                    f"{place.name}: it is missing or damaged. Restore it from a backup or from version control."
                ) from None
        return log

    def first_time(self, news: str) -> bool:
        """True for the first caller with this news, in whatever process, so that it is told only once."""
        marker = self.location / "told" / sha256(news.encode()).hexdigest()[:32]
        return not marker.exists() and atomic.create(marker, news.encode(), self.location)

    def _promotion(self, number: int) -> Location:
        return self.location / "promotions" / f"{number:06d}.json"

    def _current(self, log: list[Promotion]) -> str | None:
        return log[-1].version if log else "v1" if self.versions() else None

    def _record(self, log: list[Promotion], action: Literal["promote", "rollback"], version: str) -> bool:
        """False if another process added to the log first."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        entry = Promotion(action=action, version=version, previous=self._current(log) or version, time=now)
        return atomic.create(self._promotion(len(log) + 1), entry.model_dump_json().encode() + b"\n", self.location)

    def _existing(self, version: str | None) -> str:
        versions = self.versions()
        if not versions:
            raise StoreError(f"{self.location.name}: the store has no version. Run `scalegate fit` first.")
        name = self.current() if version is None else f"v{str(version).lower().removeprefix('v')}"
        if name not in versions:
            raise StoreError(
                f"{self.location.name}: there is no version {version or name}. Choose from {listed(versions[::-1])}."
            )
        return name

    def _require_own(self, stored: Artifact, config: Config | None, name: str = NAMELESS) -> None:
        """Two pipelines in one store would scale with each other's parameters. `name` is for want of a config."""
        if other := _other_pipeline(stored, config.name if config else name, config.file if config else None):
            raise ConfigError(
                f'{self.location.name}: this store belongs to {other}. Give this pipeline a "store" and an "output" of '
                'its own or, if the two are one pipeline, the same "name".'
            )

    def _read(self, version: str) -> Artifact:
        place = self.location / f"{version}.json"
        return Artifact.from_json(place.read(), place.name)

    def _is_same(self, version: str, artifact: Artifact) -> bool:
        place = self.location / f"{version}.json"
        content = place.read()
        try:
            return (
                artifact.lineage.fingerprint.encode() in content
                and Artifact.from_json(content, place.name).identity() == artifact.identity()
            )
        except StoreError:
            return False  # fitting again is how a damaged version is replaced


def _other_pipeline(stored: Artifact, name: str, config_file: Path | None) -> str | None:
    """What to call the pipeline that fitted a version, unless it is the one with this name and this config file."""
    if NAMELESS not in (stored.settings.name, name):
        return None if stored.settings.name == name else f'the pipeline "{stored.settings.name}"'
    if not config_file or stored.lineage.config_file in (None, config_file.name):
        return None
    other = config_file.parent / str(stored.lineage.config_file)
    if not other.is_file():  # it was renamed
        return None
    return None if name != NAMELESS and read_yaml(other, variables=True).get("name") == name else other.name
