"""The configs of one command: which batches each is to check, and whether they can be served together."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from scalegate.config.models import NAMELESS, Config, Query
from scalegate.core.wording import listed
from scalegate.errors import ConfigError, ScalegateError
from scalegate.read.files import File
from scalegate.read.listing import find_files
from scalegate.read.source import Data, from_files
from scalegate.storage.location import Location


def by_label(configs: Sequence[Config], paths: Sequence[str | None]) -> dict[str, Config]:
    """A pipeline goes by its name or, if that does not tell it from the others, by its config's path."""
    names = [NAMELESS, *(config.name for config in configs)]
    return {
        config.name if names.count(config.name) == 1 else path or NAMELESS: config
        for config, path in zip(configs, paths, strict=True)
    }


def assign(pipelines: Mapping[str, Config], named: Sequence[str]) -> dict[str, Iterable[Data]]:
    """The batches of each pipeline that has any."""
    if named and len(pipelines) == 1:
        return dict.fromkeys(pipelines, named)
    if named:
        return _matching(pipelines, named)
    assigned: dict[str, Iterable[Data]] = {}
    for label, config in pipelines.items():
        with naming(label, len(pipelines) > 1):
            if (batches := _all_batches(config)) is not None:
                assigned[label] = batches
            else:
                print(f"{label}: no file matches {Location.of(str(config.batches)).name}.", file=sys.stderr)
    if not assigned:
        raise ConfigError('check: there is no batch to judge. Name one, or correct "batches" in the config.')
    return assigned


def require_servable(configs: Mapping[str, Config]) -> None:
    """Prefect would let one deployment replace another of its name, and two first fits could race for a store."""
    owners: dict[tuple[str, str], str] = {}
    for path, config in configs.items():
        with naming(path, len(configs) > 1):
            config.required_batches()
        claims = {("name", re.sub(r"[\W_]", "-", config.name.lower())): config.name}  # as in Prefect's keys
        for key, folder in {"store": Location.of(config.store), "output": Location.of(config.output)}.items():
            claims[key, folder.fs.unstrip_protocol(folder.resolved().path)] = folder.name
        for (key, value), shown in claims.items():
            if (other := owners.setdefault((key, value), path)) != path:
                raise ConfigError(
                    f'{path}: its {key}, "{shown}", is also that of {other}. '
                    f'Give each pipeline its own "{key}", or serve only one of the two.'
                )


@contextmanager
def naming(label: str, among_several: bool) -> Iterator[None]:
    """Say which pipeline an error is from."""
    try:
        yield
    except ScalegateError as error:
        if among_several:
            raise ConfigError(f"{label}: {error}") from None
        raise


def _all_batches(config: Config) -> Iterable[Data] | None:
    from scalegate.sweep.arrivals import arrivals

    batches = config.required_batches()
    if isinstance(batches, Query):
        return [batches]
    files = [batch.file for batch in arrivals(config, batches)[1].values()]
    return map(_source, files) if files else None


def _source(file: File) -> Data:
    """As a sweep reads it: with the columns of folders such as `store=01/`."""
    file.require_target()
    return from_files(file.location.name, [file])


def _matching(pipelines: Mapping[str, Config], named: Sequence[str]) -> dict[str, Iterable[Data]]:
    """Each file goes to the pipelines whose sweep would find it. Local files need no listing of a bucket."""
    wanted: dict[str, str] = {}
    for path in named:
        if not (files := find_files(path)):
            raise ConfigError(f"{Location.of(path).name}: there is no such file. Check the path.")
        wanted |= {file.location.resolved().path: file.location.name for file in files}
    any_remote = any("://" in path for path in named)
    assigned: dict[str, Iterable[Data]] = {}
    matched = set()
    for label, config in pipelines.items():
        if not isinstance(config.batches, str) or ("://" in config.batches and not any_remote):
            continue
        with naming(label, among_several=True):
            files = find_files(config.batches, [Location.of(config.output), Location.of(config.store)])
        if found := {path: file for file in files if (path := file.location.resolved().path) in wanted}:
            assigned[label] = map(_source, found.values())
            matched |= set(found)
    if strays := [name for path, name in wanted.items() if path not in matched]:
        raise ConfigError(
            f'{listed(strays)}: not among the "batches" of {listed(pipelines)}. '
            "Add the config that is to judge it, or give that config alone."
        )
    return assigned
