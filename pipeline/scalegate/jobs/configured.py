"""A version under today's config: which settings follow the config, and which stay as they were fitted."""

from __future__ import annotations

import os
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from scalegate.artifact import Artifact
from scalegate.config import Config, Engine, Settings
from scalegate.errors import ConfigError
from scalegate.report import Finding
from scalegate.schema import Rule, Schema
from scalegate.validation.checks import describe
from scalegate.wording import listed

LIVE = ("read", "validation", "drift")
FITTED = ("time", "passthrough", "split", "outliers", "scaling")


@dataclass(frozen=True)
class Configured:
    """`code` is the config's schema, which is loaded only if the version has checks written in Python."""

    stored: Schema
    settings: Settings
    engine: Engine
    code: Any = None
    notes: tuple[Finding, ...] = ()

    @classmethod
    def as_fitted(cls, artifact: Artifact, config: Config) -> Configured:
        return cls(artifact.schema_, artifact.settings, config.engine)

    @classmethod
    def of(cls, artifact: Artifact, config: Config | None) -> Configured:
        """How to read, how much to tolerate and when to warn take effect at once. All else needs a refit."""
        if config is None:
            return cls(artifact.schema_, artifact.settings, Engine())
        given = config.model_fields_set
        settings = artifact.settings.model_copy(update={key: getattr(config, key) for key in LIVE if key in given})
        Settings(drift=settings.drift.model_copy(update={"period": None})).require_columns(artifact.schema_.columns)
        stale = [key for key in FITTED if key in given and getattr(config, key) != getattr(artifact.settings, key)]
        stale += ["drift.period"] * (
            config.drift.period not in (None, artifact.settings.drift.period, artifact.baseline.period)
        )
        stale += ["the schema"] * (schema_checksum(config) not in (None, artifact.lineage.schema_file))
        message = (
            f"{listed(stale)} changed after this version was fitted, and it keeps its own. "
            "Fit and promote to use the change"
        )
        notes = (Finding(check="schema", kind="config_changed", severity="info", message=message),) * bool(stale)
        return cls(artifact.schema_, settings, config.engine, config.schema_, notes)

    def schema(self) -> Schema:
        """The stored schema, with its custom checks found again in the config's."""
        lacking = [(name, rule) for name, rule in self.stored.custom_rules() if rule.check is None]
        if not lacking:
            return self.stored
        live: list[tuple[str | None, Rule]] = []
        if self.code is not None:
            from scalegate.validation.load import load_schema
            from scalegate.validation.translate import translate

            declared, place = load_schema(self.code)
            live = translate(declared, list(self.stored.columns), place).custom_rules()

        def restored(owner: str | None, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
            offered = [rule for name, rule in live if name == owner]
            for rule in rules:
                if rule.args is None and sum(each.name == rule.name for each in offered) < sum(
                    each.name == rule.name for each in rules
                ):
                    raise ConfigError(
                        f"schema: this version enforces the Python {describe(rule)} on "
                        f"{owner or 'the table'}, and a version stores no code. "
                        "Load it with the config that names its schema, as in store.load(config=...), or fit again."
                    )
            return (*(rule for rule in rules if rule.args is not None), *offered)

        columns = {
            name: own.model_copy(update={"rules": restored(name, own.rules)})
            for name, own in self.stored.columns.items()
        }
        return self.stored.model_copy(update={"columns": columns, "rules": restored(None, self.stored.rules)})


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
