"""A first schema and config for a table. What was seen goes into comments, never into rules."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from scalegate.config.load import load_config
from scalegate.config.models import Config, Role
from scalegate.core.chunk import Chunk
from scalegate.core.finding import Kind
from scalegate.core.schema import UNTYPED, Locale, Schema
from scalegate.core.wording import number, suggestion
from scalegate.engine.engine import Engine
from scalegate.errors import BatchRejected, ConfigError, UnreadableData
from scalegate.jobs.full_schema import infer_schema
from scalegate.jobs.gate import Gate, infinities, report_on, unreadable
from scalegate.parse.raw import Reading
from scalegate.read.source import Source, open_source
from scalegate.read.typed import TypedSource
from scalegate.report import Report
from scalegate.storage import atomic
from scalegate.storage.location import Location, may_hold_secret, redact
from scalegate.summaries.merge import Additive
from scalegate.summaries.profile import Profile, Profiler
from scalegate.summaries.sample import Size
from scalegate.tools.draft_encoding import draft_encoding
from scalegate.training.roles import column_roles, role_findings, surprising
from scalegate.training.segments import segment_column
from scalegate.validation.tally import Tally

TARGET_NAMES = ("target", "label", "class", "outcome")
SAMPLE_ROWS = 50_000
NOT_WHEN = re.compile(r"(?i)birth|born|dob|expir|due")
FEW_REJECTED = 0.1
"""More bad rows than this share mean that the file is misread, and that a draft would be wrong."""
URL_VARIABLE = "TRAIN_URL"
FILLS = ", fill: median, indicator: true"
DOUBTS = {Kind.MOSTLY_NUMBERS: "float64, or str", Kind.SERIAL_DATES: "date, or float64"}
CONFIG = """\
# batches: incoming/*.csv           # what `scalegate run` processes
validation: {{max_rejected: {:g}}}       # share of rows that may be quarantined before a batch fails
split: {{test: 0.2}}                  # by time if "time" is set, else at random
outliers: {{k: 1.5, action: flag}}    # flag | clip | null | quarantine
scaling: {{method: standard{}}}         # standard | minmax | robust | maxabs | log1p | power | quantile | none
"""


@dataclass(frozen=True)
class Draft:
    """`lines_to_add` is for a config that was already there, and so was left alone.

    `variable` must be set to the data's URL, which may hold a secret and so is not in the config.
    """

    written: list[Path]
    lines_to_add: str
    report: Report
    variable: str | None = None


@dataclass(frozen=True)
class _Seen(Additive):
    tally: Tally
    profile: Profile
    missing: dict[str, int]
    infinite: dict[str, int]


def draft(
    data: str,
    config: str | os.PathLike[str] = "config.yaml",
    read: dict[str, Any] | None = None,
    target: str | None = None,
    encode: bool = False,
) -> Draft:
    """Write `schemas/NAME.yaml` and, unless it exists, the config. Nothing is overwritten, or left by a failure."""
    path = Path(config)
    exists = path.exists()
    settings = load_config(path if exists else {})
    reading = load_config({"read": read}).read if read else settings.read
    settings = settings.model_copy(update={"schema_": None, "read": reading})
    source = open_source(data)
    name = _name(data)
    is_one_of_several = path.stem != "config" and not exists
    if is_one_of_several and (path.parent / "schemas" / f"{name}.yaml").exists():
        name = _name(path.name)
    schema_path = path.parent / "schemas" / f"{name}.yaml"
    if schema_path.exists():
        raise ConfigError(f"{schema_path}: it exists, and init overwrites nothing. Move it away to draft another.")
    schema, seen, report = _examine(source, settings, settings.validation.max_rejected if exists else None)
    doubts = {str(finding.column): DOUBTS[finding.kind] for finding in report.findings if finding.kind in DOUBTS}

    if target is not None and target not in schema.columns:
        raise ConfigError(f'--target: there is no column "{target}". {suggestion(target, schema.columns)}')
    target = target or next((column for column in schema.columns if column.lower() in TARGET_NAMES), None)
    time = settings.time or _time_column(schema, seen)
    settings = settings.model_copy(update={"time": time})
    roles = column_roles(seen.profile, schema, settings)
    measurements = [column for column, role in roles.items() if role == "measurement"]
    unscalable = [
        column for column in measurements if column in seen.infinite or not seen.profile.extents[column].count
    ]
    unscaled = [column for column in schema.columns if column == target or column in unscalable]
    chosen = {_pattern(column): role for column, role in surprising(roles, schema).items() if column != time}
    variable = URL_VARIABLE if "://" in data and may_hold_secret(data) else None
    train = f"${{{variable}}}" if variable else _from(path.parent, data)
    head = {"name": name, "schema": f"schemas/{name}.yaml", "train": train, "time": time, "read": read}
    lines = "".join(_line(key, value) + "\n" for key, value in head.items() if value)
    advice = "" if target else ": add your target"
    lines += _line("passthrough", list(map(_pattern, unscaled))) + f"  # watched, but never scaled{advice}\n"
    lines += _line("roles", chosen) + "  # measurement | label | identifier | time. Only measurements are scaled\n"
    if key := next((name for name in roles if _tells_rows_apart(seen.profile.sample.rows, name, roles[name])), None):
        lines += (
            "# " + _line("key", [key]) + "  # if no later row may have the same: a sweep then publishes each once\n"
        )
    if segment := segment_column(seen.profile.sample.rows, roles, settings):
        lines += "# " + _line("drift", {"segments": [segment]}) + "  # also judge each of its values by itself\n"
    if encode:
        lines += _encode_text(*draft_encoding(seen.profile, schema, roles, target))
        lines += f"scaling: {{method: standard{FILLS}}}\n" if exists else ""
    elif target:
        lines += _line("encode", {"target": target}) + "  # add method: onehot to make features of labels\n"
    scaled = [column for column in measurements if column not in unscaled and settings.is_scaled(column)]
    texts = {schema_path: _schema_text(schema, seen, scaled, target, doubts)}
    if not exists:
        allowed = ceil(100 * report.rows.quarantined / report.rows.read) / 100
        suffix = f"-{_name(path.name)}" if is_one_of_several else ""
        sections = CONFIG.format(allowed, FILLS if encode else "")
        texts[path] = f"{lines}store: artifacts{suffix}\noutput: output{suffix}\n{sections}"
    report = report.adding(*role_findings(roles, schema, settings))
    return Draft(_write(texts), lines if exists else "", report, variable)


def _write(texts: Mapping[Path, str]) -> list[Path]:
    """All or none, since a schema that is left behind would block the next try."""
    written: list[Path] = []
    try:
        for file, text in texts.items():
            if atomic.create(Location.of(file), text.encode()):
                written.append(file)
    except BaseException:
        for file in written:
            file.unlink()
        raise
    return written


def _from(folder: Path, data: str) -> str:
    """The data's path as a config in this folder gives it, on any system."""
    return data if "://" in data else Location.of(folder).path_to(Location.of(data))


def _name(data: str) -> str:
    """The file's name, or that of the folder or prefix before a wildcard."""
    stem = Path(redact(data).partition("*")[0]).name.partition(".")[0]
    return re.sub(r"[^\w-]+", "_", stem).strip("_-") or "table"


def _pattern(name: str) -> str:
    """A pattern for this name. In a config, * would match too much and ${NAME} would be a variable."""
    return re.sub(r"\*|\$(?=\{)", "?", name)


def _examine(source: Source, settings: Config, max_rejected: float | None) -> tuple[Schema, _Seen, Report]:
    """Without a config's own `max_rejected`, a few bad rows are allowed for."""
    engine = Engine(settings.engine)
    try:
        full = infer_schema(settings, source, engine)
        table = TypedSource.open(source, Reading(settings.read, full.schema), Locale())
        profiler = Profiler.of(full.schema, Size(SAMPLE_ROWS, SAMPLE_ROWS), table.known_rows)
        seen = engine.scan(table, "reading", partial(_look, Gate.open(table, engine), profiler))
    except UnreadableData as error:
        raise BatchRejected(unreadable(source, error)) from None
    report = report_on(source, seen.tally, FEW_REJECTED if max_rejected is None else max_rejected).adding(
        *full.findings
    )
    # A rerun with the setting that an ambiguous cell asks for must not find a draft in its way.
    if report.status == "fail" or any(finding.kind == Kind.AMBIGUOUS for finding in report.findings):
        findings = (
            finding for finding in report.findings if finding.kind != Kind.TOO_MANY_REJECTED or max_rejected is not None
        )
        step = Kind.UNREADABLE.fail(
            "nothing was written. Correct those rows, or give the settings that they need with --read"
        )
        raise BatchRejected(report.model_copy(update={"findings": (*findings, step)}))
    return full.schema, seen, report


def _look(gate: Gate, profiler: Profiler, chunk: Chunk) -> _Seen:
    accepted, _, tally = gate.judge(chunk, [])
    rows = chunk.where(accepted)
    return _Seen(
        tally,
        profiler(rows, len(chunk)),
        {name: int(rows.missing(name).sum()) for name in rows.arrays},
        {str(failure.column): len(failure.rows) for failure in infinities(chunk, chunk.arrays)},
    )


def _time_column(schema: Schema, seen: _Seen) -> str | None:
    """Of the complete columns of dates, the one that most nearly rises down the file."""
    sample = seen.profile.sample.rows
    names = [
        name
        for name, column in schema.columns.items()
        if column.is_time and not seen.missing[name] and not NOT_WHEN.search(name)
    ]
    return max(names, key=lambda name: np.sum(np.diff(sample.numbers(name)) >= 0), default=None)


def _schema_text(schema: Schema, seen: _Seen, scaled: list[str], target: str | None, doubts: Mapping[str, str]) -> str:
    """A column in doubt gets no type, so that a fit warns of it until a setting or the user settles it."""
    lines = [
        "# A pandera schema. Add rules to a column, such as  in_range: {min_value: 0, max_value: 100},",
        "# isin: [a, b]  or  unique: true. A column that batches may lack takes  required: false.",
        "schema_type: dataframe\ncoerce: true\ncolumns:",
    ]
    for name, column in schema.columns.items():
        # A measurement that has been whole so far need not stay so.
        dtype = "float64" if name in scaled else _pandera_name(column.dtype, bool(seen.missing[name]))
        entry = {"dtype": dtype, "nullable": bool(seen.missing[name]) or column.dtype == UNTYPED}
        if name == target:  # rows that are yet to be predicted do not have it
            entry = {"dtype": _pandera_name(column.dtype, True), "nullable": True, "required": False}
        extent = seen.profile.extents.get(name) if column.is_number else None
        hint = f"  # seen: {number(extent.min)} to {number(extent.max)}" if extent and extent.count else ""
        if name in doubts:
            entry, hint = entry | {"dtype": None, "nullable": True}, f"  # see the warning: its dtype is {doubts[name]}"
        lines.append(f"  {_line(name, {key: value for key, value in entry.items() if value is not None})}{hint}")
    return "\n".join(lines) + "\n"


def _encode_text(section: Mapping[str, Any], columns: Mapping[str, Any]) -> str:
    lines = ["encode:  # onehot | ordinal | frequency | target | none, and for dates a list of parts"]
    lines += [f"  {_line(key, value)}" for key, value in section.items()]
    if columns:
        lines += ["  columns:", *(f"    {_line(_pattern(name), rule)}" for name, rule in columns.items())]
    return "\n".join(lines) + "\n"


def _pandera_name(dtype: str, nullable: bool) -> str | None:
    """pandas has other names for integers and booleans that may be null."""
    if nullable and dtype.startswith(("int", "uint", "bool")):
        return dtype.replace("uint", "UInt").replace("int", "Int").replace("bool", "boolean")
    return None if dtype == UNTYPED else dtype.replace("[us,", "[ns,")


def _line(key: str, value: Any) -> str:
    return f"{_inline_yaml(key) if key.isprintable() else json.dumps(key)}: {_inline_yaml(value)}"


def _inline_yaml(value: Any) -> str:
    """Dumped inside a list, since YAML would close a lone scalar with `...`."""
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**30)
    return text.strip()[1:-1]


def _tells_rows_apart(rows: Chunk, name: str, role: Role) -> bool:
    return role == "identifier" and name in rows and len(np.unique(rows.hashes(name))) == len(rows)
