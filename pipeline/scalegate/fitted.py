"""The library's two ideas: `fit` learns from a table, and a `Fitted` judges and scales others."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd

from scalegate.config.load import ConfigLike, load_config
from scalegate.core.verdict import Trace
from scalegate.core.wording import LIST_LIMIT
from scalegate.engine.engine import Engine
from scalegate.errors import BatchRejected, DriftWarning
from scalegate.jobs import arrays, batch, frames
from scalegate.jobs import fit as fitting
from scalegate.jobs.arrays import FrameOrArray
from scalegate.jobs.fixed_columns import FixedColumns
from scalegate.jobs.record import RecordScaler
from scalegate.jobs.scan import Plan
from scalegate.read.source import Data, Source, open_source
from scalegate.report import Report
from scalegate.storage.location import Location
from scalegate.training.split import PARTITIONS, Splitter
from scalegate.version.artifact import Artifact
from scalegate.version.effective import EffectiveConfig
from scalegate.write import publish
from scalegate.write.publish import DATA, QUARANTINE, Sink, Written
from scalegate.write.staging import VERSION_KEY

Path = str | os.PathLike[str]
Past = Sequence[Report | Trace]


def fit(data: Data = None, config: ConfigLike = None) -> Fitted:
    """Validate a table, split it, and learn fences, scalers and a drift baseline from its training rows.

    Without `data`, the config's `train` is read. Raises `BatchRejected` if the table fails validation.

    >>> fitted = fit(pd.DataFrame({"x": [1, 3, 5, 7, 9]}), {"split": {"by": "none"}})
    >>> fitted.apply(pd.DataFrame({"x": [5, 9]})).data.x.round(3).tolist()
    [0.0, 1.414]
    """
    settings = load_config(config)
    artifact, report = fitting.fit(open_source(settings.required_train() if data is None else data), settings)
    return Fitted(artifact, EffectiveConfig(artifact.schema_, artifact.settings, settings.engine), report=report)


def check_schema(data: Data, config: ConfigLike = None, strict: bool = False) -> Report:
    """Judge a table by the config's schema alone, for when nothing has been fitted yet. If `strict`, that warns."""
    return batch.check_schema(open_source(data), load_config(config), strict)


@dataclass(frozen=True, eq=False)
class Result:
    data: pd.DataFrame
    quarantine: pd.DataFrame
    report: Report


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """Learned parameters. `version` is set once they are loaded from a store, and `report` by the fit."""

    artifact: Artifact
    effective: EffectiveConfig
    version: str | None = None
    report: Report | None = None

    def parameters(self) -> pd.DataFrame:
        """One row for each scaled column. A fence is NaN where the column has none."""
        rows = [
            learned.stats.model_dump()
            | learned.scaler.model_dump(include={"method", "center", "scale"})
            | {"lower_fence": learned.fences.lower, "upper_fence": learned.fences.upper}
            for learned in self.artifact.parameters.values()
        ]
        numbers = "mean std min q1 median q3 max lower_fence upper_fence center scale".split()
        table = pd.DataFrame(
            rows, pd.Index(list(self.artifact.parameters), name="column"), ["method", "count", *numbers]
        )
        return table.astype(dict.fromkeys(numbers, "float64"))

    def check(self, data: Data, past: Past = ()) -> Report:
        """Judge a batch. Bad data never raises. `past` reports, oldest first, let a slow trend show."""
        return self._judge(open_source(data), None, past)[0]

    def apply(self, data: Data, past: Past = ()) -> Result:
        """Judge, flag and scale a batch in memory. Warns on drift, and raises `BatchRejected` if it fails."""
        source = open_source(data)
        report, kept = self._judge(source, frames.keep, past)
        quarantine = frames.quarantine_frame(kept.get(QUARANTINE, {}), source.frame)
        if report.status == "fail":
            raise BatchRejected(report, quarantine)
        if drifted := [finding.message for finding in report.problems if finding.check != "schema"]:
            warnings.warn("\n".join(drifted[:LIST_LIMIT]), DriftWarning, stacklevel=2)
        return Result(frames.data_frame(kept[DATA], self._plan, source.frame), quarantine, report)

    def write(self, data: Data, out: Path, past: Past = (), *, fixed_columns: bool = False) -> Report:
        """Like `apply`, but streamed to `x.parquet`, `x.csv` or a folder. A failed batch writes no data.

        With `fixed_columns`, every output has exactly the version's columns and types: an absent one is null,
        and an unknown one is left out, with a warning.
        """
        source = open_source(data)
        fixed = FixedColumns.of(self.artifact.schema_) if fixed_columns else None
        job = partial(self._judge, source, past=past, fixed=fixed)
        return publish.write_table(job, source, Location.of(out), self._metadata)

    def split(self, data: Data, sample: float = 1) -> dict[str, pd.DataFrame]:
        """The training table's partitions, scaled, with the rows that the fit assigned to each.

        `sample` keeps about that share of the rows, the same ones each time, for a table too large to hold.
        """
        source = open_source(data)
        sink = partial(frames.keep, share=sample)
        report, kept = self._judge(source, sink, splitter=self._splitter(source))
        report.raise_for_status()
        return {name: frames.data_frame(kept[name], self._plan, source.frame) for name in self._partitions}

    def write_split(self, data: Data, folder: Path) -> Report:
        """Like `split`, but streamed to `train.parquet`, `test.parquet` and so on in a folder."""
        source = open_source(data)
        job = partial(self._judge, source, splitter=self._splitter(source))
        return publish.write_partitions(job, source, Location.of(folder), self._metadata)

    def apply_record(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Flag and scale one record as `apply` would, without the schema's rules or drift.

        Raises `InvalidValue` for a missing field, a wrong type, or a value that cannot be scaled.

        >>> fit(pd.DataFrame({"x": [1, 3, 5]}), {"split": {"by": "none"}}).apply_record({"x": 3, "id": "a"})
        {'x': 0.0, 'id': 'a', 'is_outlier': False}
        """
        return self._record_scaler(record)

    def scale(self, data: FrameOrArray, columns: Sequence[str] | None = None) -> FrameOrArray:
        """Treat and scale every row of a DataFrame or a 2-D array: no validation, no flags and no drift.

        `columns` names the data's columns; by default an array's are those of `parameters()`, in order.
        A DataFrame comes back in the training table's order. Raises `InvalidValue` for a value that cannot be scaled.
        """
        return arrays.scale(self._plan, data, columns, Engine(self.effective.engine))

    def inverse(self, scaled: FrameOrArray, columns: Sequence[str] | None = None) -> FrameOrArray:
        """Scaled columns back in their own units. What was clipped or filled stays so."""
        return arrays.inverse(self._plan, scaled, columns)

    def to_html(self) -> str:
        """One self-contained page: the fit's verdict, and each column before and after scaling."""
        from scalegate.render import html

        return html.fit_page(self.artifact, self.report, self.version)

    def _repr_html_(self) -> str:
        from scalegate.render import html

        return html.fit_summary(self.artifact, self.report, self.version)

    def __getstate__(self) -> dict[str, Any]:
        """Without the caches, which a pickled model need not carry."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        lineage = self.artifact.lineage
        return (
            f"<Fitted {self.version or 'unsaved'}: {len(self.artifact.parameters)} scaled columns, "
            f"{lineage.rows['train']:,} training rows>"
        )

    def _judge(
        self,
        source: Source,
        sink: Sink | None,
        past: Past = (),
        splitter: Splitter | None = None,
        fixed: FixedColumns | None = None,
    ) -> tuple[Report, Written]:
        plan = replace(self._plan, sink=sink, splitter=splitter, partitions=self._partitions, fixed=fixed)
        report, written = batch.judge(
            self.artifact, plan, source, Engine(self.effective.engine), past, self.effective.notes
        )
        return report.model_copy(update={"version": self.version}), written

    @cached_property
    def _plan(self) -> Plan:
        artifact, effective = self.artifact, self.effective
        return Plan(effective.schema(), effective.settings, artifact.spelling, artifact.parameters, artifact.columns)

    @cached_property
    def _record_scaler(self) -> RecordScaler:
        return RecordScaler(self._plan)

    def _splitter(self, source: Source) -> Splitter:
        lineage = self.artifact.lineage
        splitter = Splitter.of(self.artifact.settings, source.file_keys)
        return replace(splitter, cuts=lineage.cuts, copies_in=lineage.copies_in, left_out=lineage.left_out)

    @property
    def _partitions(self) -> list[str]:
        wanted = self.artifact.lineage.rows["validation"] or self.artifact.lineage.cuts[0] is not None
        return [name for name in PARTITIONS if name != "validation" or wanted]

    @cached_property
    def _metadata(self) -> dict[str, str]:
        return {"scalegate.name": self.artifact.settings.name, VERSION_KEY: self.version or "unsaved"}
