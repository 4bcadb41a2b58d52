"""From a YAML file or a dict to a `Config`, with errors that name the key."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from scalegate.config.layers import MAX_DEPTH, Keys, Layer, home, merged, origin, require_identity
from scalegate.config.models import Config
from scalegate.config.variables import VARIABLE, expand, masked
from scalegate.core.wording import LIST_LIMIT, suggestion
from scalegate.errors import ConfigError

ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str] | None
TEXT = "tag:yaml.org,2002:str"
TEXT_IN_A_LIST = re.compile(r"(?i)yes|no|on|off|0\d+|\d+(:\d\d)+")
SOURCES = ("train", "batches")
PATHS = (*SOURCES, "schema", "store", "output")
# What a shell would have replaced. In a URL it must follow a slash, since passwords and query strings hold $ too.
UNEXPANDED = re.compile(r"(?:^~|\$\(?)(?P<name>[A-Za-z_]\w*)[^/]*")
UNEXPANDED_IN_URL = re.compile(r"/\$(?P<name>[A-Z_]+)")
RELATIVE_SQLITE = re.compile(r"(?P<scheme>sqlite[+\w]*:///(?:file:)?+)(?P<home>~/)?(?![/?]|:memory:|[A-Za-z]:|\$\{|$)")


class _Loader(yaml.CSafeLoader):
    """Keeps names and labels as they were typed (`NO` is Norway, and `007` is not 7), and refuses repeated keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f'"{key.value}" is repeated', problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = TEXT
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        for item in node.value:
            if isinstance(item, yaml.ScalarNode) and TEXT_IN_A_LIST.fullmatch(item.value):
                item.tag = TEXT
        return super().construct_sequence(node, deep)


def read_yaml(path: Path, variables: bool = False) -> dict[str, Any]:
    try:
        text = path.read_text("utf-8-sig")
        document = yaml.load(masked(text) if variables else text, _Loader)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the path, or draft one with `scalegate init`.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path}{line}: {error.problem}. Correct the YAML.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{path}: {error}. Save it as YAML in UTF-8.") from None
    if not isinstance(document, dict | None):
        raise ConfigError(f"{path}: expected lines of `key: value`. Correct the YAML.")
    return document or {}


def read_layers(config: Mapping[str, Any] | Path) -> list[Layer]:
    """A config and those that it extends, the base first."""
    layers = [Layer(read_yaml(config, variables=True), config) if isinstance(config, Path) else Layer(config)]
    while (given := layers[0].given.get("extends")) is not None:
        where = f"{layers[0]}: extends"
        if not isinstance(given, str | os.PathLike):
            raise ConfigError(f"{where}: expected the path of one file, such as base.yaml.")
        path = _path(expand(os.fspath(given), where), layers[0].folder, where)
        if "://" in path:
            raise ConfigError(f"{where}: a URL cannot be extended. Give the path of a local file.")
        if not os.path.isfile(path):
            raise ConfigError(f"{where}: there is no file {path}. Give its path from the folder of {layers[0]}.")
        # Without its `..`, unless that leads out of a linked folder.
        short, real = os.path.normpath(path), os.path.realpath(path)
        base = Path(short if os.path.realpath(short) == real else real)
        if any(layer.file and base.samefile(layer.file) for layer in layers):
            circle = " extends ".join(map(str, [*reversed(layers), base]))
            raise ConfigError(f'{where}: it makes a cycle: {circle}. Remove one "extends".')
        layers.insert(0, Layer(read_yaml(base, variables=True), base))
    return layers


def load_config(config: ConfigLike = None) -> Config:
    """Read a config from a path or a dict. Paths in a file are taken relative to that file, also if it is extended.

    >>> load_config({"outliers": {"k": 3}}).outliers.k
    3.0
    """
    if isinstance(config, Config):
        return config
    if not isinstance(config, str | os.PathLike | Mapping | None):
        raise ConfigError(f"config: expected a path, a dict or a Config, not a {type(config).__name__}.")
    layers = read_layers(Path(config) if isinstance(config, str | os.PathLike) else config or {})
    given = merged(layers)
    if layers[0].file:
        # A file speaks for the whole pipeline: deleting a section brings back its defaults, also for stored versions.
        given |= {key: given.get(key) or {} for key in ("validation", "split", "outliers", "scaling", "drift")}
    values = {key: _expand(value, layers, (key,)) for key, value in given.items() if value is not None}
    for key, value in ({"store": "artifacts", "output": "output"} | values).items():
        layer = origin(layers, (key,)) if key in values else home(layers)
        if key in SOURCES and value == "":
            del values[key]
        elif key in PATHS and isinstance(value, str | os.PathLike):
            values[key] = _path(os.fspath(value), layer.folder, f"{layer}: {key}")
        elif key in SOURCES and isinstance(value, dict) and isinstance(value.get("url"), str):
            values[key] = value | {"url": _database_url(value["url"], origin(layers, (key, "url")).folder)}
    try:
        loaded = Config.model_validate(values)
    except ValidationError as error:
        raise ConfigError("\n".join(_explain(layers, error.errors()))) from None
    require_identity(layers)
    if file := layers[-1].file:
        loaded._file = file.absolute()
    return loaded


def _expand(value: Any, layers: list[Layer], keys: Keys) -> Any:
    where = f"{origin(layers, keys)}: {keys[0]}"
    if len(keys) > MAX_DEPTH + 1:
        raise ConfigError(f"{where}: the value is nested too deeply. Remove the YAML alias.")
    if isinstance(value, dict):
        return {_expand(key, layers, (*keys, key)): _expand(item, layers, (*keys, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, layers, (*keys, str(index))) for index, item in enumerate(value)]
    # A gate in CI never opens the training database, so a source's variables may stay unset until then.
    return expand(value, where, required=keys[0] not in SOURCES) if isinstance(value, str) else value


def _path(text: str, folder: Path, where: str) -> str:
    """A path from the config's folder, or a URL. `$NAME` is never taken for the name of a folder to be made."""
    if not text:
        raise ConfigError(f"{where}: the path is empty. Give one, or a default as in ${{NAME:-path}}.")
    if VARIABLE.match(text):
        return text
    if "://" in text:
        path, match = text, UNEXPANDED_IN_URL.search(text.partition("?")[0])
    else:
        text = os.path.expanduser(text)
        path, match = str(folder / text), UNEXPANDED.search(text)
        if match and os.path.exists(folder / text[: match.end()]):
            return path
    if match and match[0].startswith("~"):
        raise ConfigError(f"{where}: there is no user {match['name']}. Write ~/ for your own home folder.")
    if match:
        raise ConfigError(f"{where}: a variable needs braces. Write ${{{match['name']}}}.")
    return path


def _database_url(url: str, folder: Path) -> str:
    """A SQLite file is found from the config's folder, like any other."""
    match = RELATIVE_SQLITE.match(url)
    if not match:
        return url
    start = (Path.home() if match["home"] else folder).as_posix().replace("%", "%25").replace("?", "%3F")
    return f"{match['scheme']}{start}/{url[match.end() :]}"


def _explain(layers: list[Layer], errors: list[ErrorDetails]) -> list[str]:
    """One line for each wrong key. A union reports once for each member: the deepest says most."""
    lines: dict[tuple[str, ...], str] = {}
    for error in errors:
        keys, known = _walk(error["loc"])
        if error["type"] == "extra_forbidden":
            keys = (*keys, str(error["loc"][-1]))
            fact = f"unknown key. {suggestion(keys[-1], known if keys[1:] else [*known, 'extends'])}"
        elif error["type"] == "missing" and isinstance(error["loc"][-1], int):
            fact = "give both ends, as in [0, 100]."
        elif error["type"] == "model_type":
            fact = f"expected a section with keys such as {', '.join(known[:3])}."
        else:
            fact = error["msg"].removeprefix("Value error, ").replace("Input should", "it should") + "."
        lines.setdefault(keys, f"{origin(layers, keys)}: {'.'.join(keys)}{': ' if keys else ''}{fact}")
    deepest = [keys for keys in lines if not any(other != keys and other[: len(keys)] == keys for other in lines)]
    return [lines[keys] for keys in deepest[:LIST_LIMIT]]


def _walk(location: tuple[int | str, ...]) -> tuple[tuple[str, ...], list[str]]:
    """Follow an error's location through the JSON Schema: the real keys on it, and those allowed at its end."""
    node = root = Config.model_json_schema()
    keys = []
    for step in map(str, location):
        child = node.get("properties", {}).get(step) or node.get("additionalProperties")
        if isinstance(child, dict):
            keys.append(step)
            links = [option["$ref"] for option in child.get("anyOf", [child]) if "$ref" in option]
            node = root["$defs"][links[0].rpartition("/")[2]] if links else child
    return tuple(keys), list(node.get("properties", ()))
