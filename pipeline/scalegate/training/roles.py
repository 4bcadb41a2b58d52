"""What each column is: a measurement, a label, an identifier or a time. `init` and the fit both ask here."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from scalegate.config.models import Role, Settings, lookup
from scalegate.core.chunk import Chunk, Floats
from scalegate.core.finding import Finding, Kind
from scalegate.core.periods import SECONDS, clock
from scalegate.core.schema import Column, Schema
from scalegate.core.wording import listed
from scalegate.errors import ConfigError
from scalegate.summaries.labels import LabelCounts
from scalegate.summaries.profile import Profile
from scalegate.summaries.stats import finite

# Each pattern is for a whole name, as lower-case words with spaces between them.
PERSON = "user|customer|cust|client|patient|person|employee|member|student|driver|owner|author"
THING = "order|invoice|account|acct|product|item|store|shop|session|transaction|device|ticket|flight|policy|card"
KEY_NAME = re.compile(
    rf"(.* )?(?<!per )(id( str)?|uuid|guid|key|pk|fk|sku)|id .*|(.* )?({PERSON}|{THING}) ?(id|number|num|no|nr|code)"
)
COUNTER_NAME = re.compile(r"(.* )?(no|nr|seq|serial|row ?(number|num|index)?)|number|index|idx|unnamed")
CODE_NAMES = {
    re.compile(r"(.* )?(zip ?(code)?|post(al)? ?code)"): 4,
    re.compile(r".+ (number|num|no|nr|code)"): 5,
    re.compile(r"(.* )?(card|pan|account|acct|iban|ssn|mrn|(tele)?phone|tel|mobile|imei|isbn|ean|upc|barcode)"): 7,
    re.compile(r".*"): 15,
}
"""How many digits make a whole number a code, under each kind of name. Under any name, it takes a card number's."""
QUANTITY_NAME = re.compile(
    r"(.* )?(per|amount|total|count|sum|mean|avg|sales|revenue|price|cost|balance|gdp|population|bytes|votes"
    r"|duration|latency|elapsed|response)( .*)?"
)
NO_NAME = re.compile(r"x?\d+")  # as the columns of an array have
PERSON_NAME = re.compile(rf"((.* )?({PERSON}|first|last|full|sur) ?)?name|(.* )?({PERSON}|e ?mail)")
TIME_NAME = re.compile(r"(.* )?(ts|time|timestamp|datetime|date|epoch|unix|created|updated|at)( .*)?")
DATE_PARTS = {"year": "", "month": "mo|mn", "day": "day|dom", "quarter": "q", "day_of_year": "day|doy"}
"""Each with what a column's name must hold, if its values could match that part by luck."""

FEW_CODES = 20
"""A key with no more values than this, such as a shop's, is a label whose mix is worth watching."""
EXACT_INTEGERS = 2**53
LUHN_DIGITS = 12
WRITTEN_CARD = re.compile(r"\+?(\d[ -]?){11,}\d")
EPOCH_YEARS = (1990, 2100)
EPOCH_UNITS = (1, 1e3, 1e6, 1e9)
YEAR = 12 * SECONDS["month"]
LOOKED_AT = 1000
NEARLY_ALL = 0.9


def column_roles(profile: Profile, schema: Schema, settings: Settings) -> dict[str, Role]:
    """For each column that the profile covers. What the config says comes before what the rows show."""
    roles = {}
    for name, column in schema.columns.items():
        if name in profile.extents or name in profile.labels:
            roles[name] = _given(name, column, settings) or _found(name, column, profile, settings)
    for name in settings.encode.columns:
        # Asking for its labels settles what a column is, but is too slight a reason to store an identifier's values.
        is_open = roles.get(name) in ("measurement", "time") and not _given(name, schema.columns[name], settings)
        if is_open and settings.encode.of(name).method != "none" and not schema.columns[name].is_time:
            roles[name] = "label"
    return roles


def surprising(roles: Mapping[str, Role], schema: Schema) -> dict[str, Role]:
    """The roles that a column's type alone would not give it."""
    return {name: role for name, role in roles.items() if role != _by_type(schema.columns[name])}


def role_findings(roles: Mapping[str, Role], schema: Schema, settings: Settings) -> list[Finding]:
    chosen = {name: role for name, role in surprising(roles, schema).items() if name != settings.time}
    if not chosen:
        return []
    message = (
        f"not scaled: {listed(f'{name} ({role})' for name, role in chosen.items())}. "
        'To overrule this, give the column another role under "roles" in the config'
    )
    return [Kind.ROLES.info(message, roles=chosen)]


def _by_type(column: Column) -> Role:
    if column.is_time:
        return "time"
    return "measurement" if column.is_number else "label"


def _given(name: str, column: Column, settings: Settings) -> Role | None:
    if name == settings.time:
        return "time"
    role = lookup(settings.roles, name)
    if role == "measurement" and not column.is_number:
        if name not in settings.roles:  # a pattern stands for the columns that it suits
            return None
        raise ConfigError(
            f'roles: "{name}" holds no numbers, so it is no measurement. Declare it a number in the schema.'
        )
    if role is None and name in settings.drift.segments:
        return "label"
    if role is None and name in settings.key and column.is_number:
        return "identifier"
    if role is None and column.is_number and name in settings.scaling.columns:
        return "measurement"
    return role


def _found(name: str, column: Column, profile: Profile, settings: Settings) -> Role:
    if column.is_time or column.categories is not None:
        return _by_type(column)
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+", name)).lower()
    is_key = bool(KEY_NAME.fullmatch(words)) or name == settings.split.column
    if column.is_label:
        return _of_text(profile.labels[name], is_key or bool(PERSON_NAME.fullmatch(words)))
    values, extent = finite(profile.sample.rows.numbers(name)), profile.extents[name]
    if "int" in column.dtype and max(extent.max, -extent.min) >= EXACT_INTEGERS and not _is_epoch(values, words):
        return "identifier"
    if not len(values) or NO_NAME.fullmatch(name) or (QUANTITY_NAME.fullmatch(words) and not is_key):
        return "measurement"
    if _is_epoch(values, words):
        return "time"
    if (values[:LOOKED_AT] % 1).any() or (values % 1).any():
        return "measurement"
    if _is_long_code(values, words):
        return "identifier"
    if is_key or column.unique or COUNTER_NAME.fullmatch(words):
        distinct = len(np.unique(values))
        if distinct > NEARLY_ALL * len(values) and (is_key or len(values) > 2):
            return "identifier"
        if is_key:
            return "label" if distinct <= FEW_CODES else "identifier"
    return "time" if _tells_the_date(profile.sample.rows, name, settings.time) else "measurement"


def _of_text(labels: LabelCounts, is_named_key: bool) -> Role:
    counts = labels.counts
    if is_named_key and (counts is None or len(counts) > FEW_CODES):
        return "identifier"
    if counts and all(re.match(r"\d{4}-\d\d-\d\d", label) for label in counts):
        return "time"
    if counts and 2 * sum(count for label, count in counts.items() if WRITTEN_CARD.fullmatch(label)) > labels.count:
        return "identifier"
    return "label"


def _is_long_code(whole: Floats, words: str) -> bool:
    """Such as card or phone numbers. Their lengths hardly differ, where those of large amounts do."""
    digits = min(least for name, least in CODE_NAMES.items() if name.fullmatch(words))
    if not 10 ** (min(digits, LUHN_DIGITS) - 1) <= whole.max() < 10 * EXACT_INTEGERS:  # larger floats are all whole
        return False
    low, high = np.quantile(whole, [0.1, 0.9], method="nearest")  # a few may be placeholders such as 0
    is_offset = digits > LUHN_DIGITS and high - low < 10**9  # a fine measurement, far from zero
    if low >= 10 ** (digits - 1) and high < 1000 * low and not is_offset:
        return True
    return bool(low >= 10 ** (LUHN_DIGITS - 1)) and _pass_luhn(whole[:LOOKED_AT])


def _pass_luhn(whole: Floats) -> bool:
    """Whether all have the check digit of a card number (ISO/IEC 7812), as one number in ten does by luck."""
    distinct = np.unique(whole).astype(np.int64)
    digits = distinct[:, None] // 10 ** np.arange(18) % 10
    digits[:, 1::2] = digits[:, 1::2] * 2 % 10 + digits[:, 1::2] // 5
    return bool((digits.sum(axis=1) % 10 == 0).all()) and bool(distinct[0] % 1000)


def _is_epoch(values: Floats, words: str) -> bool:
    """Seconds since 1970, or thousandths of them and so on: by their name, or by rising through a few years."""
    first, last = ((year - 1970) * YEAR for year in EPOCH_YEARS)
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    for unit in EPOCH_UNITS:
        if first * unit <= low <= high <= last * unit:
            years = (high - low) / unit / YEAR
            if TIME_NAME.fullmatch(words):
                return bool(years < 30)
            return bool(len(values) >= 50 and 0 < years < 5 and np.mean(np.diff(values) >= 0) > NEARLY_ALL)
    return False


def _tells_the_date(sample: Chunk, name: str, time: str | None) -> bool:
    """Whether a column repeats the time's year, month or day. Some rows may differ, as zones do."""
    rows = sample.at(np.arange(0, len(sample), len(sample) // LOOKED_AT + 1))
    values = rows.numbers(name)
    if not np.all(values >= 1) or (seconds := clock(rows, time)) is None:
        return False
    times = pd.DatetimeIndex(np.nan_to_num(seconds).astype(np.int64).astype("M8[s]"))
    for part, called in DATE_PARTS.items():
        expected = getattr(times, part).to_numpy()
        agree = np.mean(values == expected)
        # A column that is always 1 also agrees with the month, all through January.
        by_luck = agree < np.unique_counts(expected).counts.max() / len(expected) + 0.2
        if agree > 0.7 and (not by_luck or re.search(called, name.lower())):
            return True
    return False
