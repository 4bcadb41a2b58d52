"""A job's outputs as files: the data, and beside it the quarantined rows and the report."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace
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
from scalegate.write.staging import format_of, staged

Sink = Callable[[str, int, Ints, pa.Table], Any]
"""How a scan hands over rows: an output's name, a chunk's first position, the rows' positions, and the rows."""
Written = dict[str, dict[int, Any]]
"""What the sink returned, by output and then by chunk."""
Job = Callable[[Sink], tuple[Report, Written]]
DATA, QUARANTINE = "data", "quarantine"
DRAFT_REPORT = "report"
SPLIT = "split"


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


def write_table(job: Job, source: Source, out: Location, metadata: Mapping[str, str]) -> Report:
    name = f"{out.basename}.parts" if format_of(out) == "folder" else out.basename.removesuffix(".parquet")
    return _write(job, source, {DATA: out}, out.parent, name, metadata)


def write_partitions(job: Job, source: Source, folder: Location, metadata: Mapping[str, str]) -> Report:
    return _write(job, source, _partition_files(folder), folder, SPLIT, metadata)


def require_partition_folder(folder: Location, source: Source) -> None:
    """Refuse now what `write_partitions` would."""
    _require_free(_partition_files(folder).values(), Companions.of(folder, SPLIT), source)


def _write(
    job: Job, source: Source, targets: Mapping[str, Location], folder: Location, stem: str, metadata: Mapping[str, str]
) -> Report:
    """Run a job into `targets`, with companions in `folder` that are named for `stem`.

    Each file appears whole. The report goes first and comes back last, so a report always describes the files
    beside it. A failed job leaves all of them as they were, and puts its bad rows in `_rejected`.
    """
    beside = Companions.of(folder, stem)
    _require_free(targets.values(), beside, source)
    with ExitStack() as stack:
        outputs = {QUARANTINE: stack.enter_context(staged(beside.quarantine, folder, metadata))}
        for name, target in targets.items():
            real = target.resolved() if format_of(target.resolved()) == format_of(target) else target
            outputs[name] = stack.enter_context(staged(real, real.parent, metadata))
        report, written = job(lambda name, start, _, table: outputs[name].stage(start, table))
        _require_earlier_outputs(targets.values(), beside)  # again, since a job may take hours
        if report.status == "fail":
            rejected = replace(outputs[QUARANTINE], target=beside.rejected)
            rejected.finish(written.get(QUARANTINE, {}))
            rejected.publish()
            return report
        for name, output in outputs.items():
            if formulas := output.finish(written.get(name, {})):
                report = report.adding(_made_text(formulas))
        draft = stack.enter_context(scratch(folder)) / DRAFT_REPORT
        draft.write(json.dumps(report.to_dict(), allow_nan=False).encode())
        draft.sync()

        beside.report.remove()
        for output in outputs.values():
            output.publish()
        beside.rejected.remove()
        atomic.move(draft, beside.report)
        if "csv" in map(format_of, targets.values()):
            _receipt(beside.report).remove()
    return report


def _partition_files(folder: Location) -> dict[str, Location]:
    return {name: folder / f"{name}.parquet" for name in PARTITIONS}


def _require_free(targets: Collection[Location], beside: Companions, source: Source) -> None:
    for location in (*targets, beside.quarantine, beside.rejected):
        require_usable(location, source.files)
    _require_earlier_outputs(targets, beside)


def _require_earlier_outputs(targets: Collection[Location], beside: Companions) -> None:
    for companion in beside:
        require_replaceable(companion)
    for target in targets:
        if is_quoted_csv(target) and _was_reported(target, beside.report):
            atomic.create(_receipt(beside.report), b"\n")
        else:
            require_replaceable(target)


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
