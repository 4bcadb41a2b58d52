"""A job's outputs as files: the data, and beside it the quarantined rows and the report."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from scalegate.chunk import Ints
from scalegate.jobs.batch import QUARANTINE, Sink
from scalegate.places import Place
from scalegate.report import Report
from scalegate.tables.sinks import Output, Parts, publish, remove, require_replaceable, staged
from scalegate.tables.source import Source

Job = Callable[[Sink], tuple[Report, Mapping[str, Mapping[int, Any]]]]


@dataclass(frozen=True)
class _FileSink:
    outputs: Mapping[str, Output]

    def __call__(self, name: str, positions: Ints, table: pa.Table) -> Parts:
        return (
            self.outputs[name].stage(int(positions[0]) + 1 if len(positions) else 0, table)
            if name in self.outputs
            else {}
        )


def write(job: Job, source: Source, places: Mapping[str, Place], stem: Place, metadata: Mapping[str, str]) -> Report:
    """Run a job into `places`. `STEM.quarantine.parquet` and `STEM.report.json` go with them.

    A failed job leaves all of those as they were, and puts its bad rows in `STEM.rejected.parquet`.
    """
    quarantine, rejected, record = (
        stem.sibling(stem.basename + end) for end in ("quarantine.parquet", "rejected.parquet", "report.json")
    )
    for place in (*places.values(), quarantine, rejected):
        require_replaceable(place, source.files)
    with ExitStack() as stack:
        outputs = {
            name: stack.enter_context(staged(place, metadata))
            for name, place in {**places, QUARANTINE: quarantine}.items()
        }
        report, written = job(_FileSink(outputs))
        failed = report.status == "fail"
        ready = {
            name: output.finish(written[name])
            for name, output in outputs.items()
            if written.get(name) and (name == QUARANTINE or not failed)
        }
        if failed:
            if QUARANTINE in ready:
                publish(ready[QUARANTINE], rejected)
            return report
        draft = outputs[QUARANTINE].staging / "report"
        with record.faults(), draft.open("wb") as file:
            file.write(json.dumps(report.to_dict(), allow_nan=False).encode())
        for name in reversed(outputs):
            publish(ready[name], outputs[name].place) if name in ready else remove(outputs[name].place)
        publish(draft, record)
        remove(rejected)
    return report
