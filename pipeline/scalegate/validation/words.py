"""Broken rules in words: what is wrong with a value, what became of its row, and what to do."""

from typing import Any

from scalegate.core.finding import Kind
from scalegate.core.schema import Rule
from scalegate.core.wording import counted, listed

BREACHES = {
    "greater_than": "is at or below the schema's limit of {}",
    "greater_than_or_equal_to": "is below the schema's minimum of {}",
    "less_than": "is at or above the schema's limit of {}",
    "less_than_or_equal_to": "is above the schema's maximum of {}",
    "equal_to": "is not the required value {}",
    "not_equal_to": "is the forbidden value {}",
    "isin": "is not one of the allowed values ({})",
    "notin": "is one of the forbidden values ({})",
    "str_matches": "does not match the pattern {}",
    "str_contains": "does not contain the pattern {}",
    "str_startswith": "does not start with {}",
    "str_endswith": "does not end with {}",
    "unique_values_eq": "does not have exactly the required values ({})",
}
STEPS = {
    Kind.CHECK: "Correct the source, or relax the rule in the schema",
    Kind.NULL: "Fill the gaps at the source, or give the column nullable: true in the schema",
    Kind.TYPE: "Correct the source or the schema's dtype, or list a mark for missing in read.na_values",
    Kind.UNIQUE: "Remove the repeats at the source, or drop the unique rule from the schema",
    Kind.DUPLICATE: "To replace published rows, send them again under their first file's name",
    Kind.AMBIGUOUS: "Set it in the config",
    Kind.CHECK_ERROR: "Correct the check in the schema",
    Kind.SPLIT: "Correct the source, or the split settings",
    Kind.UNSCALABLE: "Correct the source, or refit with another scaler",
}


def describe(rule: Rule) -> str:
    """As the schema has it, such as `in_range(0, 100)`."""
    if rule.args is None:
        return f'check "{rule.name}"'
    shown = [_shown(value) for key, value in rule.args.items() if value is not None and not key.startswith("include_")]
    shown += [f"{key}=False" for key, value in rule.args.items() if key.startswith("include_") and not value]
    return f"{rule.name}({', '.join(shown)})"


def breach(rule: Rule) -> str:
    """What a value that breaks the rule is like. It follows the column's name in a sentence.

    >>> breach(Rule(name="less_than_or_equal_to", args={"max_value": 200}))
    "is above the schema's maximum of 200"
    """
    if rule.args is None:
        return f"fails {describe(rule)}"
    if rule.name == "in_range":
        low, high = (
            _plain(rule.args[f"{end}_value"]) + ("" if rule.args.get(f"include_{end}", True) else " (excluded)")
            for end in ("min", "max")
        )
        return f"is outside the schema's range of {low} to {high}"
    if rule.name == "str_length":
        return _wrong_length(rule.args)
    return BREACHES[rule.name].format(_plain(next(iter(rule.args.values()))))


def outcome(kind: Kind, rows: int, only_warns: bool, stops_table: bool) -> str:
    """What became of the rows, and the next step."""
    those = "That row is" if rows == 1 else "Those rows are"
    if stops_table:
        fate = "The whole table is rejected"
    elif only_warns:
        fate = f"{those} not quarantined for it, since the rule only warns"
    else:
        fate = f"{those} quarantined"
    return f"{fate}. {STEPS.get(kind, 'Correct the source')}"


def _wrong_length(args: dict[str, Any]) -> str:
    exact, least, most = (args.get(f"{key}_value") for key in ("exact", "min", "max"))
    if exact is not None:
        return f"is not {counted(exact, 'character')} long"
    if most is None:
        return f"is shorter than {counted(least or 0, 'character')}"
    if least is None:
        return f"is longer than {counted(most, 'character')}"
    return f"is not {least:,} to {counted(most, 'character')} long"


def _plain(value: Any) -> str:
    if isinstance(value, list | tuple):
        return listed(map(_plain, value))
    if value is None:
        return "null"
    return f'"{value}"' if isinstance(value, str) else _shown(value)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return f"[{listed(map(_shown, value))}]"
    return str(value["text"] if isinstance(value, dict) else value)
