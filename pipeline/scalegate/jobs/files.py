"""A job's outputs as files: the data, and beside it the quarantined rows and the report."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from scalegate.chunk import Ints
from scalegate.jobs.scan import QUARANTINE, Sink
from scalegate.places import Place, scratch
from scalegate.report import Report
from scalegate.split import PARTITIONS
from scalegate.tables.sinks import Output, Part, Parts, format_of, require_not_foreign, require_replaceable, staged
from scalegate.tables.source import Source

Job = Callable[[Sink], tuple[Report, Mapping[str, Mapping[int, Any]]]]


class Companions(NamedTuple):
    """The files that go with an output. Readers of a Parquet folder pass over names that start with `_`."""

    quarantine: Place
    rejected: Place
    report: Place

    @classmethod
    def of(cls, folder: Place, name: str) -> Companions:
        return cls(
            folder / f"_quarantine/{name}.parquet",
            folder / f"_rejected/{name}.parquet",
            folder / f"_reports/{name}.json",
        )


def _stage(outputs: Mapping[str, Output], name: str, start: int, _: Ints, table: pa.Table) -> Part:
    return outputs[name].stage(start, table)


def write(job: Job, source: Source, places: Mapping[str, Place], stem: Place, metadata: Mapping[str, str]) -> Report:
    """Run a job into `places`, with companions that are named for `stem`.

    Each file appears whole. The report goes first and comes back last, so a report always describes the files
    beside it. A failed job leaves all of them as they were, and puts its bad rows in `_rejected`.
    """
    is_parts = any(format_of(place) == "folder" for place in places.values())
    folder = stem.parent
    beside = Companions.of(folder, stem.basename.removesuffix(".") + ".parts" * is_parts)
    for place in (*places.values(), beside.quarantine, beside.rejected):
        require_replaceable(place, source.files)
    with ExitStack() as stack:
        outputs = {QUARANTINE: stack.enter_context(staged(beside.quarantine, folder, metadata))}
        for name, place in places.items():
            real = place.resolved() if format_of(place.resolved()) == format_of(place) else place
            outputs[name] = stack.enter_context(staged(real, real.parent, metadata))
        report, written = job(partial(_stage, outputs))
        if report.status == "fail":
            _publish_rejected(replace(outputs[QUARANTINE], place=beside.rejected), written.get(QUARANTINE))
            return report
        for place in places.values():
            require_not_foreign(place)
        for name in filter(written.get, outputs):
            outputs[name].finish(written[name])
        draft = stack.enter_context(scratch(folder)) / "report"
        with beside.report.faults(), draft.open("wb") as file:
            file.write(json.dumps(report.to_dict(), allow_nan=False).encode())
        draft.sync()

        beside.report.remove()
        for name, output in outputs.items():
            output.publish() if written.get(name) else output.place.remove()
        beside.rejected.remove()
        draft.move(beside.report)
    return report


def partition_places(folder: Place, source: Source) -> dict[str, Place]:
    """The user names only the folder, so a `test.parquet` of their own in it must not be replaced."""
    places = {name: folder / f"{name}.parquet" for name in PARTITIONS}
    for place in places.values():
        require_replaceable(place, source.files)
        require_not_foreign(place)
    return places


def _publish_rejected(output: Output, parts: Parts | None) -> None:
    if parts:
        output.finish(parts)
        output.publish()
    else:
        output.place.remove()  # those rows were an earlier failure's
