"""A version under today's config: which settings follow the config, and which stay as they were fitted."""

from __future__ import annotations

import os
from dataclasses import dataclass, fields, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from scalegate.config.models import Config, EngineSettings, Settings
from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import Schema
from scalegate.core.wording import listed
from scalegate.errors import ConfigError
from scalegate.validation.words import describe
from scalegate.version.artifact import Artifact

LIVE = ("key", "read", "validation", "drift")
SCHEMA_FILES = (".yaml", ".yml", ".json")
FITTED = ("time", "passthrough", "roles", "split", "outliers", "scaling", "encode")


@dataclass(frozen=True)
class EffectiveConfig:
    """`declared` is the config's schema, unless the stored one is known to say the same. It is loaded on first use."""

    stored: Schema
    settings: Settings
    engine: EngineSettings
    declared: Any = None
    stale: tuple[str, ...] = ()
    encoded: tuple[str, ...] = ()

    @classmethod
    def of(cls, artifact: Artifact, config: Config | None) -> EffectiveConfig:
        """How to read, what to reject and when to warn take effect at once. All else needs a refit."""
        if config is None:
            return cls(artifact.schema_, artifact.settings, EngineSettings())
        given = config.model_fields_set
        settings = artifact.settings.model_copy(update={key: getattr(config, key) for key in LIVE if key in given})
        Settings(key=settings.key, drift=settings.drift.model_copy(update={"period": None})).require_columns(
            artifact.schema_.columns
        )
        stale = [key for key in FITTED if key in given and getattr(config, key) != getattr(artifact.settings, key)]
        if config.drift.period not in (None, artifact.settings.drift.period, artifact.baseline.period):
            stale.append("drift.period")
        if settings.drift.segments != artifact.settings.drift.segments:
            stale.append("drift.segments")
        declared = None if _is_as_fitted(config, artifact) else config.schema_
        return cls(artifact.schema_, settings, config.engine, declared, tuple(stale), tuple(artifact.encoders))

    def with_drift(self, **changes: Any) -> EffectiveConfig:
        drift = self.settings.drift.model_copy(update=changes)
        return replace(self, settings=self.settings.model_copy(update={"drift": drift}))

    def schema(self) -> Schema:
        """Today's rules, on the columns as they were fitted."""
        return self._revised[0]

    @property
    def notes(self) -> list[Finding]:
        notes = list(self._revised[1])
        if self.stale:
            message = (
                f"{listed(self.stale)} changed after this version was fitted, and it keeps its own. "
                "Fit and promote to use the change"
            )
            notes.append(Kind.CONFIG_CHANGED.info(message))
        return notes

    @cached_property
    def _revised(self) -> tuple[Schema, list[Finding]]:
        if self.declared is None:
            self._require_code("Load it with the config that names its schema, as in store.load(config=...)")
            return self.stored, []
        from scalegate.validation.load import load_schema
        from scalegate.validation.revise import revise

        try:
            return revise(self.stored, *load_schema(self.declared), self.settings, self.encoded)
        except ConfigError as error:
            self._require_code(f"Mend the config's schema ({error})")
            message = f"the schema could not be loaded, so only the rules that this version stored were judged. {error}"
            return self.stored, [Kind.SCHEMA_NOT_LOADED.warn(message.rstrip("."))]

    def _require_code(self, step: str) -> None:
        for owner, rule in self.stored.all_rules(lambda rule: rule.args is None and rule.check is None):
            raise ConfigError(
                f"schema: this version enforces the Python {describe(rule)} on {owner or 'the table'}, "
                f"and a version stores no code. {step}, or fit again."
            ) from None

    def __getstate__(self) -> dict[str, Any]:
        """Without the loaded schema, whose checks may not pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _is_as_fitted(config: Config, artifact: Artifact) -> bool:
    """Only a file of data can be known unchanged without loading it: a module may import its rules."""
    return (
        isinstance(config.schema_, str)
        and config.schema_.lower().endswith(SCHEMA_FILES)
        and artifact.lineage.schema_file is not None
        and artifact.lineage.schema_file == schema_checksum(config)
        and not artifact.schema_.all_rules(lambda rule: rule.args is None)
    )


def schema_checksum(config: Config) -> str | None:
    """Of the schema's file, or its module's if that is beside the config, without blank lines and comments."""
    if not isinstance(config.schema_, str):
        return None
    module = config.schema_.rpartition(":")[0].removesuffix(".py")
    path = next(filter(os.path.isfile, (config.schema_, f"{module}.py")), None)
    if path is None:
        return None
    lines = (line.rstrip() for line in Path(path).read_bytes().splitlines())
    return sha256(b"\n".join(line for line in lines if line and not line.lstrip().startswith(b"#"))).hexdigest()[:16]
