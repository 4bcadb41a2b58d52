"""A job's outputs as files: the data, and beside it the quarantined rows and the report."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from scalegate.core.chunk import Ints
from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import counted, listed
from scalegate.read.source import Source
from scalegate.report import Report
from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.storage.scratch import abandoned, scratch
from scalegate.training.split import PARTITIONS
from scalegate.write.overwrite import is_quoted_csv, require_replaceable, require_usable
from scalegate.write.sink import QUARANTINE, Sink
from scalegate.write.staging import Output, StagedChunk, StagedChunks, format_of, staged

Job = Callable[[Sink], tuple[Report, Mapping[str, Mapping[int, Any]]]]
DRAFT_REPORT = "report"


class Companions(NamedTuple):
    """The files that go with an output. Readers of a Parquet folder pass over names that start with `_`."""

    quarantine: Location
    rejected: Location
    report: Location

    @classmethod
    def of(cls, folder: Location, name: str) -> Companions:
        return cls(
            folder / f"_quarantine/{name}.parquet",
            folder / f"_rejected/{name}.parquet",
            folder / f"_reports/{name}.json",
        )


def _stage(outputs: Mapping[str, Output], name: str, start: int, _: Ints, table: pa.Table) -> StagedChunk:
    return outputs[name].stage(start, table)


def write(
    job: Job, source: Source, places: Mapping[str, Location], stem: Location, metadata: Mapping[str, str]
) -> Report:
    """Run a job into `places`, with companions that are named for `stem`.

    Each file appears whole. The report goes first and comes back last, so a report always describes the files
    beside it. A failed job leaves all of them as they were, and puts its bad rows in `_rejected`.
    """
    formats = {format_of(place) for place in places.values()}
    folder = stem.parent
    name = stem.basename.removesuffix(".")
    beside = Companions.of(folder, f"{name}.parts" if "folder" in formats else name)
    for place in (*places.values(), beside.quarantine, beside.rejected):
        require_usable(place, source.files)
    _require_earlier_outputs(places.values(), beside)
    with ExitStack() as stack:
        outputs = {QUARANTINE: stack.enter_context(staged(beside.quarantine, folder, metadata))}
        for name, place in places.items():
            real = place.resolved() if format_of(place.resolved()) == format_of(place) else place
            outputs[name] = stack.enter_context(staged(real, real.parent, metadata))
        report, written = job(partial(_stage, outputs))
        _require_earlier_outputs(places.values(), beside)  # again, since a job may take hours
        if report.status == "fail":
            _publish_rejected(replace(outputs[QUARANTINE], place=beside.rejected), written.get(QUARANTINE))
            return report
        for name in filter(written.get, outputs):
            if formulas := outputs[name].finish(written[name]):
                report = report.adding(_made_text(formulas))
        draft = stack.enter_context(scratch(folder)) / DRAFT_REPORT
        with beside.report.faults(), draft.open("wb") as file:
            file.write(json.dumps(report.to_dict(), allow_nan=False).encode())
        draft.sync()

        beside.report.remove()
        for name, output in outputs.items():
            if written.get(name):
                output.publish()
            else:
                output.place.remove()
        beside.rejected.remove()
        atomic.move(draft, beside.report)
        if "csv" in formats:
            _receipt(beside.report).remove()
    return report


def partition_places(folder: Location, source: Source) -> dict[str, Location]:
    """The user names only the folder, so a `test.parquet` of their own in it must not be replaced."""
    places = {name: folder / f"{name}.parquet" for name in PARTITIONS}
    for place in places.values():
        require_usable(place, source.files)
    _require_earlier_outputs(places.values(), Companions.of(folder, "split"))
    return places


def _require_earlier_outputs(places: Iterable[Location], beside: Companions) -> None:
    for place in beside:
        require_replaceable(place)
    for place in places:
        if is_quoted_csv(place) and _was_reported(place, beside.report):
            atomic.create(_receipt(beside.report), b"\n")
        else:
            require_replaceable(place)


def _was_reported(output: Location, report: Location) -> bool:
    """Whether there is a report on this output, or a killed run was about to publish one."""
    if report.exists() or _receipt(report).exists():
        return True
    return any((folder / DRAFT_REPORT).exists() for folder in abandoned(output.parent))


def _receipt(report: Location) -> Location:
    """Stands for the report on a CSV file of format 1 until that file is replaced, as the report goes first."""
    return report.sibling(f".{report.basename}.replacing")


def _made_text(formulas: Counter[str]) -> Finding:
    message = (
        f"{counted(formulas.total(), 'cell')} in {listed(formulas)} would run as a formula in a spreadsheet, "
        "so the CSV has a ' before the text. Write Parquet to keep it exact"
    )
    return Kind.FORMULA.info(message, cells=dict(formulas))


def _publish_rejected(output: Output, parts: StagedChunks | None) -> None:
    if parts:
        output.finish(parts)
        output.publish()
    else:
        output.place.remove()  # those rows were an earlier failure's
