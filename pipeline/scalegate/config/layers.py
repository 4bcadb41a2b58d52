"""A config and those that it extends: what they say together, and which of them said it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scalegate.errors import ConfigError

Keys = tuple[str, ...]
MAX_DEPTH = 8
# What a fit learns from, and how. A config that changes one of these needs other versions than its base's.
FIT_KEYS = ("train", "time", "passthrough", "roles", "split", "outliers", "scaling", "encode")
SHORTHANDS: dict[Keys, str] = {("scaling", "columns"): "method", ("outliers", "columns"): "action"}


@dataclass(frozen=True)
class Layer:
    """The keys of one file or dict, as they were written."""

    given: Mapping[str, Any]
    file: Path | None = None

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path()

    def __str__(self) -> str:
        return str(self.file or "config")


def merged(layers: Sequence[Layer]) -> dict[str, Any]:
    """The first layer is the base. Variables are not yet read, so one in a value that is replaced need not be set."""
    values = dict(layers[0].given)
    for layer in layers[1:]:
        values = _over(values, layer.given, ())
    values.pop("extends", None)
    return values


def origin(layers: Sequence[Layer], keys: Keys) -> Layer:
    """The last layer that states a key or, if none does, the most of the way to it."""

    def depth(layer: Layer) -> int:
        node: Any = layer.given
        for index, key in enumerate(keys):
            if not isinstance(node, Mapping) or key not in node:
                return index
            node = node[key]
        return len(keys)

    return max(reversed(layers), key=depth)


def home(layers: Sequence[Layer]) -> Layer:
    """The layer that first gave the pipeline its name. All of its environments find the default store from there."""
    name = origin(layers, ("name",)).given.get("name")
    return next(layer for layer in layers if layer.given.get("name") == name) if name else layers[-1]


def require_identity(layers: Sequence[Layer]) -> None:
    """A store admits any config with its owner's name, so an inherited name must not let in a different fit."""
    named = origin(layers, ("name",))
    if not named.given.get("name"):
        return
    last = max(index for index, layer in enumerate(layers) if layer.given.get("name") or layer.given.get("store"))
    before, after = merged(layers[: last + 1]), merged(layers)
    if changed := next((key for key in FIT_KEYS if before.get(key) != after.get(key)), None):
        raise ConfigError(
            f'{layers[-1]}: it changes "{changed}", but would share a store under the name that it takes from {named}. '
            'Give it a "name", "store" and "output" of its own or, if the two are one pipeline, repeat the "name".'
        )


def _over(base: Any, child: Any, keys: Keys) -> Any:
    if not isinstance(child, Mapping) or keys == ("schema",) or len(keys) > MAX_DEPTH:
        return child
    if not isinstance(base, Mapping):
        base = {SHORTHANDS[keys[:-1]]: base} if base and keys[:-1] in SHORTHANDS else {}
    # New keys come first, since a column takes the first pattern that fits it.
    values = {key: None for key in child if key not in base} | dict(base)
    for key, value in child.items():
        if value is None and not _null_is_a_value((*keys, key)):
            del values[key]
        else:
            values[key] = _over(base.get(key), value, (*keys, key))
    return values


def _null_is_a_value(keys: Keys) -> bool:
    match keys:
        case ("outliers", "action") | ("outliers", "columns", _) | ("outliers", "columns", _, "action"):
            return True
        case ("scaling", "columns", _, "fill") | ("train" | "batches", "params", _):
            return True
    return False
