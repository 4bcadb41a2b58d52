"""Numbered versions, and the record of which was current when."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from typing import Literal

from pydantic import Field, ValidationError

from scalegate.config.load import ConfigLike, load_config
from scalegate.config.models import Config
from scalegate.core.frozen import Frozen
from scalegate.core.wording import listed
from scalegate.errors import StoreError
from scalegate.fitted import Fitted
from scalegate.report import Report
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.storage.scratch import clear_leftovers
from scalegate.store.decisions import Decisions
from scalegate.store.history import History
from scalegate.store.owner import StoreOwnership, match_names
from scalegate.version.artifact import Artifact, Lineage
from scalegate.version.diff import Diff
from scalegate.version.effective import EffectiveConfig


class Promotion(Frozen):
    action: Literal["promote", "rollback"]
    version: str = Field(pattern=r"^v[0-9]{1,9}$")
    previous: str
    time: str


@dataclass(frozen=True)
class Saved:
    """What became of a fit. `previous` was current before it, and the fit flow adds the `diff` from that one."""

    version: str
    previous: str
    current: str
    is_new: bool
    report: Report
    diff: Diff | None = None

    def __str__(self) -> str:
        same = f"Same data and settings as {self.version}: nothing new was saved."
        saved = f"Saved {self.version}." if self.is_new else same
        if self.version == self.current:
            return f"{saved} It is current."
        return f"{saved} {self.current} stays current until {self.version} is promoted."


class Store:
    """A folder or URL of versions. The first is current; a later one waits for `promote`.

    With a `config`, loaded versions follow its `read`, `validation`, `drift` and `engine` sections, and
    the rules of its schema.
    """

    def __init__(self, path: str | os.PathLike[str] = "artifacts", config: ConfigLike = None) -> None:
        self.location = Location.of(path)
        self.history = History(self.location)
        self.decisions = Decisions(self.location)
        self._config = None if config is None else load_config(config)
        self._added: set[str] = set()  # so that a fit is still new when `submit` is tried again after a fault

    @classmethod
    def from_config(cls, config: ConfigLike) -> Store:
        loaded = load_config(config)
        return cls(loaded.store, loaded)

    def versions(self) -> list[str]:
        """Oldest first."""
        numbers = (re.fullmatch(r"v([1-9]\d*)\.json", name) for name in self.location.children())
        return [f"v{number}" for number in sorted(int(match[1]) for match in numbers if match)]

    def current(self) -> str | None:
        return self._current(self.promotions())

    def save(self, fitted: Fitted) -> str:
        """Add a version and return its name. If an equal one is there, return that one's."""
        current = None
        with suppress(StoreError):  # an empty store, or a damaged version that this one is to replace
            current = self._read(self._existing(None))
        if self._config:
            StoreOwnership(self.location, self._config, cache(self._first_source)).take(current)
        elif current:
            match_names(self.location, current, fitted.artifact.settings.name)
        clear_leftovers(self.location)
        content = fitted.artifact.to_json()
        while True:
            versions = self.versions()
            for version in reversed(versions):
                if self._is_same(version, fitted.artifact):
                    return version
            # The name of a deleted version is never used again: the log may still call it current.
            taken = [*versions, *(entry.version for entry in self.promotions())]
            version = f"v{max((int(name[1:]) for name in taken), default=0) + 1}"
            if atomic.create(self.location / f"{version}.json", content):
                self._added.add(version)
                return version

    def submit(self, fitted: Fitted, promote: bool = False, prepare: Callable[[Fitted], object] | None = None) -> Saved:
        """Save a fit, and promote it if asked. In between, `prepare` gets the stored version, and may raise."""
        assert fitted.report
        version = self.save(fitted)
        previous = self.current() or version
        if prepare:
            prepare(self.load(version))
        current = self.promote(version) if promote else previous
        report = fitted.report.model_copy(update={"version": version})
        return Saved(version, previous, current, version in self._added, report)

    def load(self, version: str | None = None, config: ConfigLike = None) -> Fitted:
        """The named version, or else the current one."""
        version = self._existing(version)
        following = self._config if config is None else load_config(config)
        artifact = self._usable(version, following)
        effective = EffectiveConfig.of(artifact, following)
        if acceptances := self.decisions.acceptances(version):
            effective = effective.with_drift(accept=(*effective.settings.drift.accept, *acceptances))
        return Fitted(artifact, effective, version)

    def lineage(self, version: str) -> Lineage:
        return self._read(self._existing(version)).lineage

    def promote(self, version: str) -> str:
        """Make a version current, and return its name."""
        version = self._existing(version)
        self._usable(version, self._config)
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
            self._usable(earlier[-1], self._config)
            if self._record(log, "rollback", earlier[-1]):
                return earlier[-1]

    def promotions(self) -> list[Promotion]:
        """Every promotion and rollback, oldest first."""
        names = [name for name in (self.location / "promotions").children() if re.fullmatch(r"\d{6}\.json", name)]
        log = []
        for number, name in enumerate(names, 1):
            file = self._promotion(number)
            try:
                log.append(Promotion.model_validate_json(file.read() if file.basename == name else b""))
            except ValidationError:
                raise StoreError(
                    f"{file.name}: it is missing or damaged. Restore it from a backup or from version control."
                ) from None
        return log

    def first_time(self, news: str) -> bool:
        """True for the first caller with this news, in whatever process, so that it is told only once."""
        marker = self.location / "told" / sha256(news.encode()).hexdigest()[:32]
        return not marker.exists() and atomic.create(marker, news.encode(), self.location)

    def _promotion(self, number: int) -> Location:
        return self.location / "promotions" / f"{number:06d}.json"

    def _current(self, log: list[Promotion]) -> str | None:
        if log:
            return log[-1].version
        return "v1" if self.versions() else None

    def _record(self, log: list[Promotion], action: Literal["promote", "rollback"], version: str) -> bool:
        """False if another process added to the log first."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        entry = Promotion(action=action, version=version, previous=self._current(log) or version, time=now)
        return atomic.create(self._promotion(len(log) + 1), entry.model_dump_json().encode() + b"\n", self.location)

    def _existing(self, version: str | None) -> str:
        versions = self.versions()
        if not versions:
            step = "Run `scalegate fit` first, or name the config if it is in another folder"
            raise StoreError(f"{self.location.name}: the store has no version. {step}.")
        name = self.current() if version is None else f"v{str(version).lower().removeprefix('v')}"
        if name not in versions:
            raise StoreError(
                f"{self.location.name}: there is no version {version or name}. Choose from {listed(versions[::-1])}."
            )
        return name

    def _usable(self, version: str, config: Config | None) -> Artifact:
        """A version that is neither damaged nor another pipeline's."""
        artifact = self._read(version)
        if config:
            StoreOwnership(self.location, config, cache(self._first_source)).require(artifact)
        return artifact

    def _first_source(self) -> str:
        with suppress(StoreError):
            return self.lineage(self.versions()[0]).source
        return "unknown"

    def _read(self, version: str) -> Artifact:
        file = self.location / f"{version}.json"
        return Artifact.from_json(file.read(), file.name)

    def _is_same(self, version: str, artifact: Artifact) -> bool:
        file = self.location / f"{version}.json"
        content = file.read()
        if artifact.lineage.fingerprint.encode() in content:
            with suppress(StoreError):  # fitting again is how a damaged version is replaced
                return Artifact.from_json(content, file.name).identity() == artifact.identity()
        return False
