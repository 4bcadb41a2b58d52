"""One thing worth saying about a table, and the kinds of such things."""

from __future__ import annotations

from enum import StrEnum, auto
from typing import Any, Literal

from scalegate.core.frozen import Frozen

Check = Literal["schema", "outliers", "drift"]
Severity = Literal["info", "warn", "fail"]


class Kind(StrEnum):
    """Reports are stored with these names, so none is ever removed. Each check's kinds stand together."""

    # How the table was read
    ENCODING = auto()
    GARBLED = auto()
    DELIMITER = auto()
    QUOTING = auto()
    RECORDS = auto()
    TITLE = auto()
    HEADER = auto()
    UNITS_ROW = auto()
    ROW_NAME = auto()
    SHEET = auto()
    FOOTNOTES = auto()
    EMPTY_ROWS = auto()
    TOTAL_ROW = auto()
    PADDING = auto()
    DECIMAL = auto()
    CURRENCY = auto()
    DATE_ORDER = auto()
    CENTURY = auto()
    TIME_ZONE = auto()
    NANOSECONDS = auto()
    UNCHECKED_TYPE = auto()
    NO_VALUES = auto()
    MOSTLY_NUMBERS = auto()
    SERIAL_DATES = auto()
    ROLES = auto()
    NOT_ENCODED = auto()
    POOLED = auto()

    # Why a row was rejected
    FIELDS = auto()
    TYPE = auto()
    AMBIGUOUS = auto()
    NULL = auto()
    CHECK = auto()
    CHECK_ERROR = auto()
    UNIQUE = auto()
    DUPLICATE = auto()
    INFINITE = auto()
    UNSCALABLE = auto()
    SPLIT = auto()
    OUTLIER = auto()
    LEFT_OUT = auto()

    # What is wrong with the whole table
    UNREADABLE = auto()
    EMPTY = auto()
    TOO_MANY_REJECTED = auto()
    MISSING_COLUMN = auto()
    ABSENT_COLUMN = auto()
    EXTRA_COLUMN = auto()
    UNFITTED_COLUMN = auto()
    COLUMN_ORDER = auto()
    ALREADY_SCALED = auto()
    COPIES = auto()
    OWN_TARGET = auto()
    FORMULA = auto()

    # The config has moved on from the version
    CONFIG_CHANGED = auto()
    SCHEMA_CHANGED = auto()
    SCHEMA_NOT_LOADED = auto()
    NEEDS_REFIT = auto()

    # Outliers
    CLIP = auto()
    QUARANTINE = auto()
    MANY_QUARANTINED = auto()
    ALL_QUARANTINED = auto()
    NO_FENCES = auto()
    CONSTANT = auto()
    FALLBACK = auto()
    EXTREME = auto()

    # How a column has drifted
    UNIT_CHANGE = auto()
    SIGN_FLIP = auto()
    SWAPPED = auto()
    SENTINEL = auto()
    STUCK = auto()
    MISSING = auto()
    SHIFT = auto()
    SPREAD = auto()
    SHAPE = auto()
    OUTLIER_RATE = auto()
    NEW_LABELS = auto()
    LABEL_MIX = auto()
    PRECISION = auto()
    CAPPED = auto()
    FORMAT = auto()
    TREND = auto()

    # What is wrong with a delivery
    VOLUME = auto()
    CUT_SHORT = auto()
    REPEATED_ROWS = auto()
    RESENT = auto()
    SHRUNK = auto()
    GAP = auto()
    ABSENT_SEGMENT = auto()
    NEW_SEGMENT = auto()
    ONE_SEGMENT = auto()
    ENDED = auto()

    # How far drift could be judged
    REFIT = auto()
    CALIBRATION = auto()
    SEGMENTS = auto()
    UNWATCHED = auto()
    NOT_JUDGED = auto()
    FEW_ROWS = auto()
    PART_PERIOD = auto()
    LONGER_PERIOD = auto()
    NO_LONGER_CONSTANT = auto()

    __repr__ = str.__repr__

    @property
    def stage(self) -> Check:
        return _STAGES[self]

    @property
    def words(self) -> str:
        """What a person would call it."""
        return _WORDS.get(self, self.replace("_", " "))

    def finding(self, severity: Severity, message: str, column: str | None = None, **details: Any) -> Finding:
        return Finding(check=self.stage, kind=self, column=column, severity=severity, message=message, details=details)

    def info(self, message: str, column: str | None = None, **details: Any) -> Finding:
        return self.finding("info", message, column, **details)

    def warn(self, message: str, column: str | None = None, **details: Any) -> Finding:
        return self.finding("warn", message, column, **details)

    def fail(self, message: str, column: str | None = None, **details: Any) -> Finding:
        return self.finding("fail", message, column, **details)


_KINDS = list(Kind)
_FIRST_KINDS: dict[Kind, Check] = {Kind.ENCODING: "schema", Kind.CLIP: "outliers", Kind.UNIT_CHANGE: "drift"}
_STAGES = {kind: check for first, check in _FIRST_KINDS.items() for kind in _KINDS[_KINDS.index(first) :]}
_WORDS = {
    Kind.GARBLED: "garbled text",
    Kind.FIELDS: "malformed rows",
    Kind.TYPE: "values of the wrong type",
    Kind.AMBIGUOUS: "ambiguous values",
    Kind.NULL: "required values missing",
    Kind.CHECK: "broken rule",
    Kind.CHECK_ERROR: "check that crashed",
    Kind.UNIQUE: "values that are not unique",
    Kind.DUPLICATE: "rows that were already published",
    Kind.INFINITE: "infinite values",
    Kind.UNSCALABLE: "values that cannot be scaled",
    Kind.SPLIT: "rows that cannot be split",
    Kind.UNREADABLE: "unreadable data",
    Kind.EMPTY: "empty table",
    Kind.EXTRA_COLUMN: "unexpected column",
    Kind.UNFITTED_COLUMN: "column that was not fitted",
    Kind.COLUMN_ORDER: "columns out of order",
    Kind.OWN_TARGET: "rows encoded by their own target",
    Kind.FORMULA: "text like a formula",
    Kind.MANY_QUARANTINED: "many rows quarantined",
    Kind.ALL_QUARANTINED: "all rows quarantined",
    Kind.EXTREME: "extreme values",
    Kind.UNIT_CHANGE: "change of unit",
    Kind.SIGN_FLIP: "flipped signs",
    Kind.SWAPPED: "swapped columns",
    Kind.SENTINEL: "filled-in value",
    Kind.STUCK: "stuck value",
    Kind.MISSING: "missing values",
    Kind.SHIFT: "shifted values",
    Kind.SPREAD: "change of spread",
    Kind.SHAPE: "change of pattern",
    Kind.OUTLIER_RATE: "more outliers",
    Kind.LABEL_MIX: "different mix of labels",
    Kind.PRECISION: "lost precision",
    Kind.CAPPED: "capped values",
    Kind.FORMAT: "change of format",
    Kind.TREND: "slow trend",
    Kind.VOLUME: "unusual number of rows",
    Kind.CUT_SHORT: "period cut short",
    Kind.RESENT: "rows sent before",
    Kind.SHRUNK: "correction that lost rows",
    Kind.GAP: "gap between batches",
    Kind.ABSENT_SEGMENT: "silent segment",
    Kind.ONE_SEGMENT: "rows of one segment only",
}


class Finding(Frozen):
    """`column` is None when it concerns the whole batch."""

    check: Check
    kind: Kind
    column: str | None = None
    severity: Severity
    message: str
    details: dict[str, Any] = {}

    @property
    def cause(self) -> str | None:
        """For drift: `fault`, `change`, or `unclear`."""
        return self.details.get("cause")

    @property
    def alerts(self) -> bool:
        """Whether it warns or fails, and no earlier batch raised it."""
        return self.severity != "info" and not self.details.get("ongoing")
