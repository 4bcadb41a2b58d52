"""The library's two ideas: `fit` learns from a table, and a `Fitted` judges and scales others."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, partial
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from scalegate.config.load import ConfigLike, load_config
from scalegate.core.finding import Kind
from scalegate.core.verdict import Trace
from scalegate.core.wording import LIST_LIMIT, suggestion
from scalegate.engine.engine import Engine
from scalegate.errors import BatchRejected, ConfigError, DriftWarning
from scalegate.jobs import arrays, batch, frames, outputs
from scalegate.jobs import fit as fitting
from scalegate.jobs.fixed_columns import FixedColumns
from scalegate.jobs.outputs import MatrixOutput, Output, Table
from scalegate.jobs.record import Record, RecordScaler
from scalegate.jobs.scan import Plan
from scalegate.jobs.serving import for_serving, trimmed
from scalegate.read.source import Data, Source, open_source
from scalegate.report import Report
from scalegate.storage.location import Location
from scalegate.training.split import PARTITIONS, Folds, Splitter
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
    data: Table
    quarantine: Table
    report: Report


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """Learned parameters. `version` is set once they are loaded from a store, and `report` by the fit."""

    artifact: Artifact
    effective: EffectiveConfig
    version: str | None = None
    report: Report | None = None

    @property
    def features(self) -> list[str]:
        """A model's input columns, in order: the scaled and the encoded ones, and no key, time, target or flag."""
        return list(self._steps.features)

    @property
    def inputs(self) -> list[str]:
        """The raw columns that the features are made from, in order."""
        return list(self._steps.inputs)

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

    def apply(self, data: Data, past: Past = (), *, output: Output = "pandas") -> Result:
        """Judge, flag, scale and encode a batch in memory. Warns on drift, and raises `BatchRejected` if it fails."""
        outputs.require_known(output)
        source = _opened(data, output)
        report, kept = self._accept(source, past, output)
        quarantine = outputs.quarantine_table(kept.get(QUARANTINE, {}), source.frame, output)
        return Result(outputs.data_table(kept[DATA], self._plan, source.frame, output), quarantine, report)

    def xy(
        self, data: Data, partition: str | None = None, *, output: MatrixOutput = "pandas", dtype: DTypeLike = "float64"
    ) -> tuple[Table, Table | None]:
        """The features and the target of a batch's accepted rows, or of one partition of the training table.

        A partition leaves out the rows that have no target. y is None if the data has no column `encode.target`.

        >>> table = pd.DataFrame({"city": ["Oslo", "Rome"], "price": [3, 5]})
        >>> config = {"split": {"by": "none"}, "encode": {"method": "onehot", "target": "price"}}
        >>> X, y = fit(table, config).xy(table, "train")
        >>> X.to_dict("list"), y.tolist()
        ({'city_Oslo': [1.0, 0.0], 'city_Rome': [0.0, 1.0]}, [3, 5])
        """
        outputs.require_known(output, MatrixOutput, dtype)
        source = open_source(data)
        if partition is None:
            _, kept = self._accept(source, (), "pandas", completes=True)
        elif partition in self._partitions:
            sink = partial(frames.keep_partition, partition, self.artifact.settings.encode.target)
            report, kept = self._judge(source, sink, splitter=self._splitter(source), completes=True)
            report.raise_for_status()
        else:
            raise ConfigError(f'partition: there is no "{partition}". {suggestion(partition, self._partitions)}')
        return outputs.features_and_target(kept[partition or DATA], self._plan, source.frame, output, dtype)

    def transform(
        self, data: Data, *, validate: bool = True, output: MatrixOutput = "pandas", dtype: DTypeLike = "float64"
    ) -> Table:
        """The features of every row of a table, a record or a list of records, for a model to predict from.

        It needs only `inputs`, judges no drift and drops no row. A row that breaks a rule raises `BatchRejected`,
        or `InvalidValue` if it is a record. `validate=False` skips the schema's rules.
        """
        outputs.require_known(output, MatrixOutput, dtype)
        if (records := _as_records(data)) is not None:
            rows = self._record_scaler(validate, only_inputs=True).many(records)
            matrix = np.array([[row.get(name) for name in self._plan.features] for row in rows], dtype)
            return outputs.from_matrix(matrix.reshape(len(rows), len(self.features)), self.features, output, None)
        source, plan = open_source(data), replace(self._serving(validate, only_inputs=True), sink=frames.keep)
        kept = batch.every_row(plan, trimmed(source) if self.artifact.trims else source, Engine(self.effective.engine))
        return outputs.features_and_target(kept[DATA], plan, source.frame, output, dtype)[0]

    def write(self, data: Data, out: Path, past: Past = (), *, fixed_columns: bool = False) -> Report:
        """Like `apply`, but streamed to `x.parquet`, `x.csv` or a folder. A failed batch writes no data.

        With `fixed_columns`, every output has exactly the version's columns and types: an absent one is null,
        and an unknown one is left out, with a warning.
        """
        source = open_source(data)
        fixed = FixedColumns.of(self.artifact) if fixed_columns else None
        job = partial(self._judge, source, past=past, fixed=fixed)
        return publish.write_table(job, source, Location.of(out), self._metadata)

    def split(self, data: Data, sample: float = 1, *, output: Output = "pandas") -> dict[str, Table]:
        """The training table's partitions, scaled, with the rows that the fit assigned to each.

        `sample` keeps about that share of the rows, the same ones each time, for a table too large to hold.
        """
        outputs.require_known(output)
        source = open_source(data)
        sink = partial(frames.keep, share=sample)
        report, kept = self._judge(source, sink, splitter=self._splitter(source))
        report.raise_for_status()
        return {name: outputs.data_table(kept[name], self._plan, source.frame, output) for name in self._partitions}

    def write_split(self, data: Data, folder: Path) -> Report:
        """Like `split`, but streamed to `train.parquet`, `test.parquet` and so on in a folder."""
        source = open_source(data)
        job = partial(self._judge, source, splitter=self._splitter(source))
        return publish.write_partitions(job, source, Location.of(folder), self._metadata)

    @overload
    def apply_record(self, record: Record, validate: bool = True) -> dict[str, Any]: ...

    @overload
    def apply_record(self, record: Sequence[Record], validate: bool = True) -> list[dict[str, Any]]: ...

    def apply_record(self, record: Any, validate: bool = True) -> Any:
        """Read, validate, flag, scale and encode a record, or each of a list, as `apply` would a batch of one.

        Raises `InvalidValue` where `apply` would reject the row. `validate=False` skips the schema's rules.

        >>> fit(pd.DataFrame({"x": [1, 3, 5]}), {"split": {"by": "none"}}).apply_record({"x": "3", "id": "a"})
        {'x': 0.0, 'id': 'a', 'is_outlier': False}
        """
        scaler = self._record_scaler(validate, only_inputs=False)
        return scaler.many(record) if isinstance(record, list | tuple) else scaler(record)

    def scale(self, data: Table, columns: Sequence[str] | None = None, *, cross_fit: bool = False) -> Table:
        """Treat, scale and encode every row of a frame or a 2-D array: no validation, no flags and no drift.

        `columns` names the data's columns; by default an array's are `inputs`. A frame comes back in the training
        table's order. Raises `InvalidValue` for a value that cannot be scaled. `cross_fit` says that the data is the
        training table, whose target encoding must not see its own targets.
        """
        plan = replace(self._plan, splitter=self._splitter(None)) if cross_fit and self._plan.cross_fits else self._plan
        engine = Engine(self.effective.engine)
        return outputs.through_pandas(lambda rows: arrays.scale(plan, rows, columns, engine), data)

    def inverse(self, scaled: Table, columns: Sequence[str] | None = None) -> Table:
        """Scaled columns back in their own units, and one-hot and ordinal ones as their labels.

        What was clipped stays so, as does what was filled without an indicator. An array's columns are `features`.
        """
        return outputs.through_pandas(lambda rows: arrays.inverse(self._plan, rows, columns), scaled)

    def self_contained(self) -> Fitted:
        """A copy that reads no file and pickles anywhere: with today's rules, less those that are Python code."""
        schemas = self.artifact.schema_, self._plan.schema
        stored, today = (schema.with_rules(lambda rule: rule.args is not None) for schema in schemas)
        effective = EffectiveConfig(today, self.effective.settings, self.effective.engine)
        return Fitted(self.artifact.model_copy(update={"schema_": stored}), effective, self.version)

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
        encoded = f"{len(self.artifact.encoders)} encoded, " if self.artifact.encoders else ""
        return (
            f"<Fitted {self.version or 'unsaved'}: {len(self.artifact.parameters)} scaled columns, {encoded}"
            f"{lineage.rows['train']:,} training rows>"
        )

    def _judge(self, source: Source, sink: Sink | None, past: Past = (), **changes: Any) -> tuple[Report, Written]:
        """`changes` are to the plan."""
        plan = replace(self._plan, sink=sink, partitions=self._partitions, **changes)
        report, written = batch.judge(
            self.artifact, plan, source, Engine(self.effective.engine), past, self.effective.notes
        )
        return report.model_copy(update={"version": self.version}), written

    def _accept(self, source: Source, past: Past, output: Output, **changes: Any) -> tuple[Report, Written]:
        """Judge a batch and keep its rows, unless it fails."""
        report, kept = self._judge(source, frames.keep, past, **changes)
        if report.status == "fail":
            raise BatchRejected(report, outputs.quarantine_table(kept.get(QUARANTINE, {}), source.frame, output))
        if drifted := [finding.message for finding in report.problems if finding.check != "schema"]:
            warnings.warn("\n".join(drifted[:LIST_LIMIT]), DriftWarning, stacklevel=3)
        for finding in report.problems:
            if finding.kind == Kind.OWN_TARGET:
                warnings.warn(finding.message, stacklevel=3)
        return report, kept

    @cached_property
    def _plan(self) -> Plan:
        return replace(self._steps, schema=self.effective.schema())

    @cached_property
    def _steps(self) -> Plan:
        """The plan under the stored schema, for questions that need no schema to be loaded."""
        artifact, settings = self.artifact, self.effective.settings
        return Plan(
            artifact.schema_, settings, artifact.spelling, artifact.parameters, artifact.columns, artifact.encoders
        )

    def _serving(self, validate: bool, only_inputs: bool) -> Plan:
        """A target or a timestamp is often unknown when a prediction is asked for."""
        plan = self._plan
        if only_inputs:
            return replace(for_serving(plan, set(plan.inputs), validate), completes=True, drops_outliers=False)
        return for_serving(plan, {*plan.inputs, *filter(plan.settings.is_scaled, plan.schema.columns)}, validate)

    @cached_property
    def _record_scaler(self) -> Callable[..., RecordScaler]:
        def make(validate: bool, only_inputs: bool) -> RecordScaler:
            return RecordScaler(self._serving(validate, only_inputs), self.artifact.trims, validate)

        return cache(make)

    def _splitter(self, source: Source | None) -> Splitter:
        lineage = self.artifact.lineage
        splitter = Splitter.of(self.artifact.settings, source.file_keys if source else ["DataFrame"])
        return replace(
            splitter,
            cuts=lineage.cuts,
            copies_in=lineage.copies_in,
            left_out=lineage.left_out,
            folds=lineage.folds or Folds(),
        )

    @property
    def _partitions(self) -> list[str]:
        wanted = self.artifact.lineage.rows["validation"] or self.artifact.lineage.cuts[0] is not None
        return [name for name in PARTITIONS if name != "validation" or wanted]

    @cached_property
    def _metadata(self) -> dict[str, str]:
        return {"scalegate.name": self.artifact.settings.name, VERSION_KEY: self.version or "unsaved"}


def _opened(data: Data, output: Output) -> Source:
    """Only a DataFrame that comes out again can lend its own columns and its rejected rows."""
    source = open_source(data)
    return source if output == "pandas" else replace(source, frame=None)


def _as_records(data: Data) -> Sequence[Record] | None:
    records = [data] if isinstance(data, Mapping) else data
    is_records = isinstance(records, list | tuple) and all(isinstance(each, Mapping) for each in records)
    return records if is_records else None
