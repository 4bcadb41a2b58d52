"""The settings in config.yaml. Field descriptions feed the JSON Schema that editors use."""

import codecs
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from fnmatch import fnmatchcase
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from scalegate.core.frozen import Frozen
from scalegate.core.periods import Period
from scalegate.core.wording import suggestion
from scalegate.errors import ConfigError

NAMELESS = "scalegate"
T = TypeVar("T")
Section = TypeVar("Section", bound=Frozen)


def _increasing(ends: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    if ends[0] is not None and ends[1] is not None and ends[0] >= ends[1]:
        raise ValueError("the lower end must come first")
    return ends


def _shorthand(key: str) -> BeforeValidator:
    """Let `precip: maxabs` stand for `precip: {method: maxabs}`."""
    return BeforeValidator(lambda value: value if isinstance(value, Mapping | Frozen) else {key: value})


OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str | int | float) else value)
Names = Annotated[tuple[str, ...], OneOrMany]
PathText = Annotated[str, BeforeValidator(lambda value: fspath(value) if isinstance(value, PathLike) else value)]
HeldOutShare = Annotated[float, Field(ge=0, lt=1)]
Role = Literal["measurement", "label", "identifier", "time"]
Method = Literal["standard", "minmax", "robust", "maxabs", "log1p", "power", "quantile", "none"]
EncodeMethod = Literal["none", "onehot", "ordinal", "frequency", "target"]
TimePart = Literal["year", "quarter", "month", "week", "day", "day_of_year", "weekday", "hour", "minute"]
# YAML reads a bare `null` as None.
Action = Annotated[
    Literal["flag", "clip", "null", "quarantine", "none"],
    BeforeValidator(lambda value: "null" if value is None else value),
]


class Query(Frozen):
    """Rows from a SQL database."""

    url: SecretStr = Field(description="A SQLAlchemy URL. Write ${NAME} to keep it out of the file.")
    query: str = Field(description="A SELECT statement, with :name for each parameter.")
    params: dict[str, Any] = Field({}, description="Values bound to the query's parameters.")
    cursor: str | None = Field(
        None, description="For batches: a column that only grows, so that only new rows are read."
    )
    connect_seconds: float = Field(
        30, gt=0, le=1e6, description="How long the database may take to accept a connection."
    )
    timeout_seconds: float = Field(6 * 3600, gt=0, description="The longest wait for the first or the next rows.")


class Read(Frozen):
    """How to read files. Whatever is left out is worked out from the file and the schema."""

    na_values: dict[str, Names] | Names = Field(
        (), description="Extra values that mean missing: a list, or one for each column name or pattern."
    )
    delimiter: str | None = Field(None, pattern=r"^[\t -!#-~]$", description="The character between fields.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    encoding: str | None = Field(None, description="The text encoding, such as cp1251.")
    date_format: str | None = Field(
        None, pattern="%|^excel$", description="A strptime format, such as %d/%m/%Y, or excel for day numbers."
    )
    sheet: str | None = Field(None, description="The name of the worksheet.")
    header: int | None = Field(None, ge=1, le=1000, description="The header's row, counted from 1.")
    names: Names = Field((), description="Column names for a file without a header, or in place of it.")
    aliases: dict[str, str] = Field({}, description="Other names that columns come under, as {unit_price: price}.")
    skip_first: int | None = Field(None, ge=0, le=50, description="Rows under the header to leave out, such as units.")
    skip_last: int | None = Field(None, ge=0, le=100, description="Rows at the end to leave out, such as totals.")
    quoting: Literal["double", "single", "backslash", "none"] | None = Field(None, description="How cells are quoted.")
    records: str | None = Field(None, description="The key that holds a JSON file's rows, such as result.items.")
    units: dict[str, str] = Field({}, description="The unit that numbers are written with, by column name or pattern.")
    brackets: Literal["minus", "ignore"] | None = Field(None, description="What brackets around a number mean.")

    def missing_in(self, column: str) -> tuple[str, ...]:
        """The extra values that mean missing in a column."""
        if not isinstance(self.na_values, dict):
            return self.na_values
        return tuple(mark for key, marks in self.na_values.items() if matches([key], column) for mark in marks)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return (name and "x".encode(name) and codecs.lookup(name).name) or None
        except LookupError:
            raise ValueError("Python knows no such text encoding") from None


class Validation(Frozen):
    """How much bad data a batch may hold."""

    max_rejected: float = Field(0, ge=0, le=1, description="Share of rows that may be quarantined.")


class Split(Frozen):
    """Which rows are held out from fitting."""

    by: Literal["time", "random", "group", "column", "none"] | None = Field(
        None, description="Default: time if a time column is set, else random."
    )
    test: HeldOutShare = Field(0.2, description="Share of rows in the test partition.")
    validation: HeldOutShare = Field(0, description="Share of rows in the validation partition.")
    column: str | None = Field(None, description="The group, or the column that names each row's partition.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the random and group splits.")

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError("test and validation leave no training rows")
        if (self.by in ("group", "column")) != (self.column is not None):
            raise ValueError('"column" goes with by: group or by: column, and they need it')
        return self


class OutlierRule(Frozen):
    k: float = Field(1.5, gt=0, description="Fences stand k IQRs outside the quartiles.")
    action: Action = Field("flag", description="What happens to a value outside the fences.")
    bounds: Annotated[tuple[float | None, float | None], AfterValidator(_increasing)] = Field(
        (None, None), description="Known limits that values are clipped to; null leaves an end open."
    )


class Outliers(OutlierRule):
    """Tukey fences."""

    column_flags: bool = Field(False, description="Also add NAME_is_outlier for each scaled column.")
    columns: dict[str, Annotated[OutlierRule, _shorthand("action")]] = Field(
        {}, description="Exceptions, by column name or pattern."
    )

    def of(self, column: str) -> OutlierRule:
        return _overridden(self, lookup(self.columns, column))


class ScalingRule(Frozen):
    method: Method = Field("standard", description="The scaler.")
    range: Annotated[tuple[float, float], AfterValidator(_increasing)] = Field(
        (0.0, 1.0), description="minmax: where the training minimum and maximum land."
    )
    clip: bool = Field(False, description="minmax: keep new values inside the range.")
    distribution: Literal["uniform", "normal"] = Field("uniform", description="quantile: the output's shape.")
    fill: Literal["median", "mean"] | float | None = Field(
        None, description="Replace nulls with this, in the column's own units."
    )
    indicator: bool = Field(False, description="Also add NAME_missing, which is 1 where the value was null.")


class Scaling(ScalingRule):
    """Scalers."""

    columns: dict[str, Annotated[ScalingRule, _shorthand("method")]] = Field(
        {}, description="Exceptions, by column name or pattern."
    )
    shared: Annotated[tuple[Names, ...], OneOrMany] = Field(
        (), description="Groups of columns, each a pattern or a list, that share one scale."
    )

    def of(self, column: str) -> ScalingRule:
        return _overridden(self, lookup(self.columns, column))


class EncodeRule(Frozen):
    method: EncodeMethod = Field("none", description="The encoder for labels.")
    min_frequency: int = Field(1, ge=1, description="onehot: labels with fewer training rows share one column.")
    max_categories: int = Field(100, ge=2, le=5000, description="onehot: the most columns, with the shared one.")
    smooth: float = Field(10, ge=0, description="target: a label with this many rows keeps half of its effect.")
    parts: Annotated[tuple[TimePart, ...], OneOrMany] = Field((), description="The parts to make of dates.")
    cyclic: bool = Field(False, description="Give each part as a sine and a cosine.")


def _method_or_parts(value: Any) -> Any:
    """Let `city: target` stand for a method, and `sold_at: [month, weekday]` for parts."""
    if isinstance(value, Mapping | Frozen):
        return value
    if value == "none":
        return {"method": value, "parts": ()}
    return {"parts" if isinstance(value, list | tuple) or value in get_args(TimePart) else "method": value}


class Encode(EncodeRule):
    """Labels and dates as numbers."""

    target: str | None = Field(None, description="The column that a model predicts. It is never scaled or a feature.")
    folds: int = Field(10, ge=2, le=20, description="target: the folds in which the training rows are cross-fitted.")
    columns: dict[str, Annotated[EncodeRule, BeforeValidator(_method_or_parts)]] = Field(
        {}, description="Exceptions, by column name or pattern."
    )

    def of(self, column: str) -> EncodeRule:
        return _overridden(self, lookup(self.columns, column))

    @property
    def methods(self) -> set[EncodeMethod]:
        """Those that some column may get."""
        return {self.method, *(rule.method for rule in self.columns.values())} - {"none"}


class Limits(Frozen):
    """Fixed limits that replace the learned ones for a column."""

    mean_shift: float | None = Field(None, gt=0, description="In training standard deviations.")
    psi: float | None = Field(None, gt=0, description="Population stability index.")
    ks: float | None = Field(None, gt=0, le=1, description="Kolmogorov-Smirnov distance.")
    missing: float | None = Field(None, ge=0, le=1, description="Share of missing values.")


class Acceptance(Frozen):
    """A change that is expected."""

    column: str = Field(description='The column that changes, or "rows" for their number.')
    segment: dict[str, str] = Field({}, description="Only in this segment, such as {store: '07'}.")
    until: date | None = Field(None, description="Whatever changes in batches up to this day. Default: one change.")
    since: str | None = Field(None, description="The start of the episode that is meant, if it has begun.")
    reason: str = Field(description="Shown with each finding that this accepts.")


class Drift(Frozen):
    """Drift warnings."""

    period: Period | None = Field(None, description="What one batch covers. Default: chosen from the data.")
    false_alarm_rate: float = Field(0.01, ge=1e-9, le=0.5, description="Share of ordinary batches that may warn.")
    reject_faults: bool = Field(
        True, description="Fail a batch, and not only warn, if it surely has an upstream fault."
    )
    segments: Names = Field((), description="Columns, such as a store's, whose values are also judged one by one.")
    leave_out_faults: bool = Field(True, description="A fit learns nothing from a period that looks like such a fault.")
    ignore: Names = Field((), description="Columns or patterns that never warn.")
    limits: dict[str, Limits] = Field({}, description="Your own limits, by column name or pattern.")
    accept: tuple[Acceptance, ...] = Field((), description="Expected changes, beside those of `scalegate accept`.")


class Refit(Frozen):
    """With either key, a fit reads `train` and the published batches."""

    last: str | None = Field(None, pattern=r"^[1-9]\d{0,4} ?[hdwmy]$", description="How much to keep: 180d, 26w, 1y.")
    since: date | None = Field(None, description="The first day to keep.")


class EngineSettings(Frozen):
    """Where the work runs. No setting here changes a result."""

    workers: int | None = Field(None, ge=1, le=1024, description="Default: one for each core.")
    chunk_rows: int | None = Field(None, ge=1, description="Default: up to 131,072, fewer for wide tables.")
    dask: str | None = Field(None, description='The address of a Dask scheduler, or "local".')


class Flows(Frozen):
    """Running unattended."""

    notify: str | None = Field(
        None, pattern=r"^[a-z0-9-]+/[a-z0-9-]+$", description="A Prefect notification block, as TYPE/NAME."
    )
    settle_seconds: float = Field(5, ge=0, le=3600, description="How long a file must rest before it is read.")
    max_silence_hours: float | None = Field(None, gt=0, description="Warn when no batch arrives for this long.")
    retry_seconds: Annotated[tuple[Annotated[float, Field(ge=0)], ...], OneOrMany] = Field(
        (2, 10, 60), max_length=50, description="The waits before each new try after a storage fault."
    )


class Settings(Frozen):
    """The settings that a version remembers."""

    name: str = Field(NAMELESS, min_length=1, description="Names the pipeline in its store, in reports and in Prefect.")
    time: str | None = Field(None, description="The column that says when each row happened.")
    key: Names = Field((), description="The columns that make two rows the same row, across batches.")
    passthrough: Names = Field((), description="Columns that are validated but never scaled or fenced.")
    roles: dict[str, Role] = Field(
        {}, description="What a column is, by name or pattern. Default: found from the data."
    )
    read: Read = Field(default_factory=Read)
    validation: Validation = Field(default_factory=Validation)
    split: Split = Field(default_factory=Split)
    outliers: Outliers = Field(default_factory=Outliers)
    scaling: Scaling = Field(default_factory=Scaling)
    encode: Encode = Field(default_factory=Encode)
    drift: Drift = Field(default_factory=Drift)

    @model_validator(mode="after")
    def _time_is_named(self) -> Self:
        if self.time is None and (self.split.by == "time" or self.drift.period not in (None, "file")):
            raise ValueError('splitting by time, or a calendar drift.period, needs "time" to name a column')
        return self

    def is_scaled(self, column: str) -> bool:
        """Whether a column is scaled, if it holds numbers."""
        aside = self.time, self.split.column, self.encode.target
        return column not in aside and not matches(self.passthrough, column)

    def is_input(self, column: str) -> bool:
        """Whether a column may be a feature without being named under `encode.columns`."""
        return self.is_scaled(column) and column not in self.key

    def require_columns(self, columns: Collection[str]) -> None:
        """Refuse a setting that names no column: it is nearly always a typing mistake."""
        named: dict[str, Iterable[str]] = {
            "time": filter(None, [self.time]),
            "split.column": filter(None, [self.split.column]),
            "key": self.key,
            "passthrough": self.passthrough,
            "roles": self.roles,
            "read.na_values": self.read.na_values if isinstance(self.read.na_values, dict) else (),
            "read.units": self.read.units,
            "outliers.columns": self.outliers.columns,
            "scaling.columns": self.scaling.columns,
            "scaling.shared": [pattern for group in self.scaling.shared for pattern in group],
            "encode.target": filter(None, [self.encode.target]),
            "encode.columns": self.encode.columns,
            "drift.segments": self.drift.segments,
            "drift.ignore": self.drift.ignore,
            "drift.limits": self.drift.limits,
        }
        for key, patterns in named.items():
            single = key in ("time", "key", "split.column", "encode.target", "drift.segments")
            for pattern in patterns:
                if pattern not in columns and (single or not any(matches([pattern], c) for c in columns)):
                    raise ConfigError(f'{key}: there is no column "{pattern}". {suggestion(pattern, columns)}')


class Config(Settings):
    """A pipeline: its settings, and where its data, versions and outputs are."""

    schema_: Any = Field(None, alias="schema", description="A pandera YAML or JSON file, or module:object.")
    train: PathText | Query | None = Field(None, description="The training data.")
    batches: PathText | Query | None = Field(None, description="The batches that `run` processes.")
    store: PathText = Field("artifacts", description="The folder of versions and history.")
    output: PathText = Field("output", description="Where `run` writes.")
    refit: Refit = Field(default_factory=Refit)
    engine: EngineSettings = Field(default_factory=EngineSettings)
    flows: Flows = Field(default_factory=Flows)

    _file: Path | None = None

    @property
    def file(self) -> Path | None:
        """The file that this was read from, if any."""
        return self._file

    def required_train(self) -> str | Query:
        if self.train is None:
            raise ConfigError('train: there is no training data. Name a file, or set "train" in the config.')
        return self.train

    def required_batches(self) -> str | Query:
        if self.batches is None:
            raise ConfigError('batches: there is nothing to process. Set "batches" in the config to a folder or glob.')
        return self.batches

    def settings(self) -> Settings:
        return Settings(**{key: getattr(self, key) for key in Settings.model_fields})


def matches(patterns: Iterable[str], column: str) -> bool:
    """Whether a column is named outright, or by a pattern in which only * and ? are special."""
    return any(fnmatchcase(column, pattern.replace("[", "[[]")) for pattern in patterns)


def lookup(by_pattern: Mapping[str, T], column: str) -> T | None:
    """The entry for a column: its own, or else that of the first pattern that fits."""
    if column in by_pattern:
        return by_pattern[column]
    return next((entry for pattern, entry in by_pattern.items() if matches([pattern], column)), None)


def _overridden(general: Section, special: Section | None) -> Section:
    if special is None:
        return general
    return general.model_copy(update={key: getattr(special, key) for key in special.model_fields_set})
