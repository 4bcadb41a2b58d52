"""What happens to one chunk of a batch: reject, flag, scale, hand over, summarise."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from scalegate.config.models import Settings
from scalegate.core.chunk import Chunk, Failure, Floats, Mask, row_numbers
from scalegate.core.finding import Kind
from scalegate.core.schema import Locale, Schema
from scalegate.jobs.fixed_columns import FixedColumns
from scalegate.jobs.gate import Gate, infinities, quarantine
from scalegate.parse.raw import Reading
from scalegate.steps.encoder import Encoder
from scalegate.steps.label_encoders import Target
from scalegate.steps.parameters import Parameters
from scalegate.summaries.fingerprint import Fingerprint
from scalegate.summaries.merge import Additive
from scalegate.summaries.profile import Profile, Profiler
from scalegate.training.split import PARTITIONS, Splitter
from scalegate.validation.tally import Tally
from scalegate.write.publish import DATA, QUARANTINE, Sink, Written

FLAG = "is_outlier"


@dataclass(frozen=True)
class Plan:
    """What to do with each chunk. With a `splitter`, rows go to their partitions' outputs.

    If it `completes`, every feature is in the output, even where the batch lacks an optional column.
    """

    schema: Schema
    settings: Settings
    locale: Locale = field(default_factory=Locale)
    parameters: Mapping[str, Parameters] = field(default_factory=dict)
    order: Sequence[str] = ()
    encoders: Mapping[str, Encoder] = field(default_factory=dict)
    completes: bool = False
    drops_outliers: bool = True
    sink: Sink | None = None
    splitter: Splitter | None = None
    partitions: Sequence[str] = ()
    fixed: FixedColumns | None = None

    def reading(self, chunk_rows: int | None = None) -> Reading:
        return Reading(self.settings.read, self.schema, chunk_rows=chunk_rows)

    def changes(self, name: str) -> bool:
        """Whether a column comes out with other values than it was read with."""
        return name in self.parameters and self.parameters[name].changes_values

    @cached_property
    def column_flags(self) -> dict[str, str]:
        """Each flag beside `is_outlier`, and the column that it is for."""
        return {f"{name}_{FLAG}": name for name in self.parameters if self.settings.outliers.column_flags}

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that steps read."""
        return self.in_order({**self.parameters, **self.encoders})

    @cached_property
    def features(self) -> list[str]:
        scaled = {name for name in self.parameters if self.settings.is_input(name)}
        return [each for name in self.inputs for each in ([name] if name in scaled else []) + self._encoded(name)]

    @cached_property
    def completed(self) -> dict[str, pa.DataType]:
        """The columns that are null where a batch lacks them."""
        return self.schema.types(self.inputs if self.completes or self.encoders else ())

    @cached_property
    def made_columns(self) -> frozenset[str]:
        """The names that only an output has."""
        encoded = {each for name in self.encoders for each in self._encoded(name)} - self.encoders.keys()
        return frozenset({FLAG, *self.column_flags, *encoded})

    @cached_property
    def cross_fits(self) -> bool:
        return any(isinstance(encoder, Target) for encoder in self.encoders.values())

    def keeps(self, name: str) -> bool:
        """Whether a column is itself in the output, scaled or not."""
        return name not in self.schema.withheld and (name not in self.encoders or self.encoders[name].keeps_column)

    def output_columns(self, names: Iterable[str]) -> list[str]:
        """What a table of these columns becomes, before the flags."""
        return [
            each for name in self.in_order(names) for each in ([name] if self.keeps(name) else []) + self._encoded(name)
        ]

    def _encoded(self, name: str) -> list[str]:
        return self.encoders[name].output_columns(name) if name in self.encoders else []

    def in_order(self, names: Iterable[str]) -> list[str]:
        """The training table's columns first, in its order, since a model may take them by position."""
        return sorted(names, key=lambda name: self._ranks.get(name, len(self._ranks)))

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {name: rank for rank, name in enumerate(self.order)}


@dataclass(frozen=True)
class Scanned(Additive):
    """`dropped` rows passed validation, and were quarantined for their outliers or their period."""

    tally: Tally
    profile: Profile
    fingerprint: Fingerprint
    outliers: dict[str, int]
    outlier_rows: int
    dropped: int
    written: Written


@dataclass(frozen=True)
class Scan:
    """A DataFrame's rejected rows are taken from the frame itself, so it needs no `quarantine_values`."""

    plan: Plan
    gate: Gate
    profiler: Profiler
    files: Sequence[str]
    quarantine_values: bool

    def __call__(self, chunk: Chunk) -> Scanned:
        chunk = self._with_dictionaries(self._noting_flags(chunk))
        outputs, unplaced = self._outputs(chunk)
        outgoing, misfits = chunk, list[Failure]()
        if fixed := self.plan.fixed:
            chunk = fixed.noting_strays(chunk, self.plan.schema)
            outgoing, misfits = fixed.conform(chunk, list(filter(self.plan.changes, self.plan.parameters)))
        further = [*infinities(chunk, self.plan.parameters), *self._unscalable(chunk), *unplaced, *misfits]
        accepted, failures, tally = self.gate.judge(chunk, further)

        outside = self._outside(chunk, accepted)
        flagged = np.zeros(len(chunk), bool)
        kept = accepted.copy()
        for rows in outside.values():
            flagged |= rows
        # Held-out rows stand for the data to come, so leaving out the hard ones would flatter a model.
        for failure in self._set_aside(chunk, outside, accepted & outputs.get("train", self.plan.drops_outliers)):
            kept[failure.rows] = False
            failures.append(failure)
        written: Written = {}
        if (sink := self.plan.sink) and len(chunk):
            start = int(chunk.positions[0])
            outgoing = outgoing.with_nulls(self.plan.completed)
            flags = self._flags(outgoing, outside, flagged)
            for name, belongs in outputs.items():
                # A file's first chunk goes to every output, so that even an empty one has its columns.
                if (rows := belongs & kept).any() or row_numbers(start) == 1:
                    table = self._scaled(outgoing, rows, flags)
                    written[name] = {start: sink(name, start, chunk.positions[rows], table)}
            if not kept.all():
                rejected = quarantine(chunk, failures, self.files, self.quarantine_values)
                written[QUARANTINE] = {start: sink(QUARANTINE, start, chunk.positions[~kept], rejected)}
        return Scanned(
            tally=tally,
            profile=self.profiler(chunk.where(accepted), len(chunk)),
            fingerprint=Fingerprint.of(chunk) if self.plan.splitter or self.plan.cross_fits else Fingerprint({}),
            outliers={name: int(np.count_nonzero(rows)) for name, rows in outside.items()},
            outlier_rows=int(np.count_nonzero(flagged)),
            dropped=int(np.count_nonzero(accepted) - np.count_nonzero(kept)),
            written=written,
        )

    def _outputs(self, chunk: Chunk) -> tuple[dict[str, Mask], list[Failure]]:
        """The rows that belong in each output, and those that belong in none."""
        if (splitter := self.plan.splitter) is None:
            return {DATA: np.ones(len(chunk), bool)}, []
        partition = splitter.assign(chunk)
        outputs = {name: partition == PARTITIONS.index(name) for name in self.plan.partitions}
        return outputs, splitter.unplaced(chunk, partition)

    def _set_aside(self, chunk: Chunk, outside: Mapping[str, Mask], among: Mask) -> Iterator[Failure]:
        for name, rows in outside.items():
            if self.plan.parameters[name].fences.drops_rows and len(dropped := np.flatnonzero(rows & among)):
                yield Failure(name, Kind.OUTLIER, "is outside its fences", dropped)
        if (splitter := self.plan.splitter) and len(dropped := np.flatnonzero(splitter.is_left_out(chunk) & among)):
            yield Failure(None, Kind.LEFT_OUT, "the row is from a period that the fit left out", dropped)

    def _outside(self, chunk: Chunk, accepted: Mask) -> dict[str, Mask]:
        return {
            name: parameters.fences.outside(chunk.numbers(name)) & accepted
            for name, parameters in self.plan.parameters.items()
            if name in chunk and parameters.fences.ends
        }

    def _flags(self, chunk: Chunk, outside: Mapping[str, Mask], flagged: Mask) -> dict[str, Mask]:
        none = np.zeros(len(chunk), bool)
        by_column = {flag: outside.get(name, none) for flag, name in self.plan.column_flags.items() if name in chunk}
        return by_column | {FLAG: flagged}

    def _scaled(self, chunk: Chunk, keep: Mask, flags: Mapping[str, Mask]) -> pa.Table:
        plan, rows, columns = self.plan, chunk.where(keep), dict[str, pa.Array]()
        folds = plan.splitter.training_folds(rows) if plan.splitter else None
        for name in plan.in_order(chunk.arrays):
            if plan.keeps(name):
                columns |= self._column(rows, name)
            if encoder := plan.encoders.get(name):
                outputs = map(_with_nulls, encoder.apply(rows, name, folds))
                columns |= zip(encoder.output_columns(name), outputs, strict=True)
        columns |= {name: pa.array(flag[keep]) for name, flag in flags.items()}
        # An encoder's integers are never null, and Parquet is quicker to write if it knows.
        never_null = {name for name in plan.made_columns if name in columns and columns[name].type == pa.int8()}
        fields = (pa.field(name, column.type, name not in never_null) for name, column in columns.items())
        return pa.Table.from_arrays(list(columns.values()), schema=pa.schema(fields))

    def _column(self, rows: Chunk, name: str) -> dict[str, pa.Array]:
        if (parameters := self.plan.parameters.get(name)) and parameters.changes_values:
            [output] = parameters.chain.output_columns([name])
            return {output: _with_nulls(parameters.chain.apply(rows.numbers(name)))}
        if pa.types.is_floating(rows.arrays[name].type):
            return {name: _with_nulls(rows.column(name).to_numpy(zero_copy_only=False))}
        return {name: rows.column(name)}

    def _unscalable(self, chunk: Chunk) -> Iterator[Failure]:
        """Steps only ever rise, so if a column scales at its ends and just inside its fences, all of it does."""
        for name, parameters in self.plan.parameters.items():
            if name not in chunk:
                continue
            ends, chain = chunk.ends(name), parameters.chain
            if parameters.fences.action == "null" and parameters.fences.ends:
                ends = ends.clip(*parameters.fences.ends)
            if np.isinf(chain.apply(ends)).any():
                values = chunk.numbers(name)
                if len(rows := np.flatnonzero(np.isinf(chain.apply(values)) & np.isfinite(values))):
                    yield Failure(name, Kind.UNSCALABLE, f"is beyond what {parameters.scaler.method} can scale", rows)

    def _with_dictionaries(self, chunk: Chunk) -> Chunk:
        """The rules, the encoder and the profile would each hash a column's text again."""
        texts = (name for name in self.plan.encoders if name in chunk and chunk.arrays[name].type == pa.string())
        coded = {name: chunk.arrays[name].dictionary_encode() for name in texts}
        return replace(chunk, arrays={**chunk.arrays, **coded}) if coded else chunk

    def _noting_flags(self, chunk: Chunk) -> Chunk:
        clash = min(
            self.plan.made_columns.intersection(chunk.arrays), key=lambda name: (name != FLAG, name), default=None
        )
        if clash is None:
            return chunk
        message = (
            f'the table already has a column "{clash}", so it may be scaled already. Pass the raw data, or rename it'
        )
        return replace(chunk, notes=(*chunk.notes, Kind.ALREADY_SCALED.fail(message, clash)))


def _with_nulls(values: Floats) -> pa.Array:
    """NaN as null. This is several times as fast as `pa.array(values, from_pandas=True)`."""
    valid = None
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        valid = pa.py_buffer(np.packbits(~missing, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])
