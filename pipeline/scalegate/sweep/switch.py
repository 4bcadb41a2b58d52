"""Putting batches that were made again in the place of the old ones, so that `data` never holds two scalings.

What is left to do is read from the files, each of which names its version. So any sweep can go on where one died.
"""

import json
import time
from collections.abc import Callable, Iterator, Set
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from scalegate.errors import StorageError
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.storage.scratch import locked
from scalegate.sweep.outlet import DATA, Outlet, move, take_out
from scalegate.write.overwrite import metadata_of
from scalegate.write.staging import VERSION_KEY

NEXT = ".next-"
WAIT_SECONDS, PATIENCE = 0.25, 240  # for a sweep that took the switch over, before taking it back
# An object store cannot refuse the request that an overtaken sweep has under way, so that is given time to land.
GRACE_SECONDS = 1
Steps = Iterator[Callable[[], object]]


def version_of(file: Location) -> str | None:
    """None for a file that scalegate did not write."""
    return metadata_of(file, VERSION_KEY) if file.suffix == "parquet" else None


def finish_switch(outlet: Outlet, began_it: bool = False) -> None:
    """Do the switch that the journal has begun, or wait for the sweep that is doing it.

    The sweep that was at it may be dead, so this one takes a turn in the journal, which stops any that is not.
    """
    journal = outlet.journal
    with _alone(outlet):
        takes_over = journal.catch_up() or not began_it
        if journal.state.switch and journal.change():
            if takes_over and not outlet.folder.is_local:
                time.sleep(GRACE_SECONDS)
            try:
                for step in _steps(outlet, outlet.folder / journal.state.switch):
                    if journal.is_behind():
                        break
                    step()
            except StorageError:
                if not journal.is_behind():
                    raise
            journal.change(switch=None)
    for _ in range(PATIENCE):
        journal.catch_up()
        if not journal.state.switch:
            return
        time.sleep(WAIT_SECONDS)


def _steps(outlet: Outlet, waiting: Location) -> Steps:
    data, version = outlet.folder / DATA, outlet.journal.state.version
    versions = {path: version_of(file) for path, file in outlet.files(data).items()}
    stale = {path: made_by for path, made_by in versions.items() if made_by not in (None, version)}
    ready = {path: file for path, file in outlet.files(waiting / DATA).items() if version_of(file) == version}
    for path in stale.keys() - ready.keys():
        yield partial(take_out, data / path, outlet.folder / f"_{stale[path]}" / path)
    if data.is_local and ready and stale.keys() == versions.keys():
        yield partial(atomic.move, waiting / DATA, data)
    else:  # for a while the table lacks some batches
        yield from ((data / path).remove for path in stale.keys() & ready.keys())
        yield from (partial(move, file, data / path) for path, file in ready.items())
    yield from _from_archives(outlet, ready.keys() | (versions.keys() - stale.keys()))
    yield from _companions(outlet, waiting)
    yield from ((outlet.folder / name).remove for name in outlet.folder.children() if name.startswith(NEXT))


def _from_archives(outlet: Outlet, present: Set[str]) -> Steps:
    """What this version made before comes back, and what has now been made again is no longer set aside."""
    for archive in outlet.archives():
        for path, file in outlet.files(outlet.folder / archive).items():
            if path in present and version_of(file):
                yield file.remove
            elif version_of(file) == outlet.journal.state.version:
                yield partial(take_out, file, outlet.folder / DATA / path)


def _companions(outlet: Outlet, waiting: Location) -> Steps:
    """The reports go last, since each says whether its batch still has a quarantine."""
    quarantine = outlet.folder / "_quarantine"
    for path, file in outlet.files(waiting / quarantine.basename).items():
        yield partial(move, file, quarantine / path)
    for path, file in outlet.files(waiting / "_reports").items():
        if not json.loads(file.read())["rows"]["quarantined"]:
            yield (quarantine / f"{path.removesuffix('.json')}.parquet").remove
        yield partial(move, file, outlet.folder / "_reports" / path)


def _alone(outlet: Outlet) -> AbstractContextManager[object]:
    """Two sweeps that both swapped the folders would swap them back. An object store has no swap, and needs no lock."""
    if not outlet.folder.is_local:
        return nullcontext()
    outlet.workshop.make_folder()
    return locked(outlet.workshop / "switch")
