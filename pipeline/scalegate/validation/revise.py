"""A version's schema under later edits: the rules are today's, and what a model is fed stays as it was fitted."""

from collections.abc import Container

from scalegate.config.models import Settings
from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import NUMBERS, UNTYPED, Column, Schema
from scalegate.errors import ConfigError
from scalegate.validation.checks import try_rules
from scalegate.validation.pandera_api import DataFrameSchema
from scalegate.validation.translate import translate, unchecked_types


def revise(
    stored: Schema, declared: DataFrameSchema, where: str, settings: Settings, encoded: Container[str] = ()
) -> tuple[Schema, list[Finding]]:
    """The schema to judge by, and a warning for each edit that only a refit can bring in."""
    today = translate(declared, list(stored.columns), where)
    findings = [_unchecked(name, dtype) for name, dtype in unchecked_types(declared).items()]
    columns = {}
    for name, fitted in stored.columns.items():
        if name in today.columns:
            columns[name], warnings = _revised(name, fitted, today.columns[name], settings)
            findings += warnings
        else:
            needed = fitted.required and (name in encoded or (fitted.is_number and settings.is_scaled(name)))
            columns[name] = fitted.model_copy(
                update={"nullable": True, "required": needed, "unique": None, "rules": ()}
            )
    added = {name: column for name, column in today.columns.items() if name not in columns}
    for name, column in added.items():
        # A column that the version never had is judged where it comes, and is not made up where it does not.
        is_made_up = today.add_missing_columns and column.can_be_added
        columns[name] = column.model_copy(update={"required": column.required and not is_made_up})

    filtered = stored.strict == "filter"
    if filtered != (today.strict == "filter") and today.strict is not True:
        findings.append(_needs_refit(None, 'the change to "strict: filter"'))
    update = {
        "columns": columns,
        "strict": today.strict is True or ("filter" if filtered else False),
        "withheld": frozenset(added if filtered else ()),
    }
    schema = today.model_copy(update=update)
    if not findings and schema.model_dump(exclude={"declared"}) != stored.model_dump(exclude={"declared"}):
        message = "the schema changed after this version was fitted. Its rules apply now; what is scaled stays the same"
        findings.append(Kind.SCHEMA_CHANGED.info(message))
    return schema, findings


def _revised(name: str, fitted: Column, today: Column, settings: Settings) -> tuple[Column, list[Finding]]:
    warnings = [] if today.default == fitted.default else [_needs_refit(name, f"the change to {name}'s default")]
    column = _on_fitted_type(fitted, today)
    # A group's partition comes from its hash, which depends on its type.
    if column and (name != settings.split.column or column.dtype == fitted.dtype):
        return column, warnings
    edit = f"{name} was fitted as {_called(fitted)}, so the schema's {_called(today)}, with its checks,"
    update = today.model_dump(include={"nullable", "required", "unique"})
    update["rules"] = tuple(rule for rule in fitted.rules if rule.args is not None)
    return fitted.model_copy(update=update), [*warnings, _needs_refit(name, edit)]


def _on_fitted_type(fitted: Column, today: Column) -> Column | None:
    """Today's column, if its rules can judge cells that are read as the version needs them."""
    update: dict[str, object] = {"default": fitted.default}
    if fitted.dtype == UNTYPED:
        return today.model_copy(update=update)
    if (dtype := _common_dtype(fitted.dtype, today.dtype)) is None:
        return None
    if not fitted.is_label:  # the drift baseline knows it as numbers or as times
        if today.ordered:
            return None
        update |= {"categories": None, "ordered": False}
    elif today.categories is None and fitted.categories is not None and today.dtype != "str":
        update["categories"] = ()
    column = today.model_copy(update=update | {"dtype": dtype})
    try:
        try_rules(column, "schema")
    except ConfigError:
        return None
    return column


def _common_dtype(fitted: str, today: str) -> str | None:
    """A type that rejects what today's does, and gives the cells that it accepts the values that they had."""
    if today in (UNTYPED, fitted.replace("[ns", "[us")):
        return fitted
    if not (fitted.startswith(NUMBERS) and today.startswith(NUMBERS)):
        return None
    if today.startswith("float"):  # float32 rejects nothing, and rounds
        return fitted if fitted.startswith("float") else "float64"
    return today


def _called(column: Column) -> str:
    return column.dtype if column.categories is None else f"category of {column.dtype}"


def _unchecked(name: str, dtype: str) -> Finding:
    message = f"{name} is declared as {dtype}, which scalegate cannot check. Leave its dtype out of the schema"
    return Kind.UNCHECKED_TYPE.warn(message, name)


def _needs_refit(name: str | None, edit: str) -> Finding:
    message = f"{edit} cannot take effect in this version. Fit and promote, or undo the edit"
    return Kind.NEEDS_REFIT.warn(message, name)
