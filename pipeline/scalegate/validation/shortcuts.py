"""pandera's built-in checks for one Python value, far quicker than pandera, and with no need to import it.

A shortcut only ever accepts. A value that it does not accept goes to pandera, which alone can reject it.
"""

import re
from collections.abc import Callable
from functools import partial
from math import inf
from operator import eq, ge, gt, le, lt, ne
from typing import Any

import numpy as np

from scalegate.core.schema import Column, Rule, typed
from scalegate.validation.checks import COMPARISONS

Test = Callable[[Any], Any]
# The bound is the left operand, so each operator is the mirror image of its check.
OPERATORS = {
    "greater_than": lt,
    "greater_than_or_equal_to": le,
    "less_than": gt,
    "less_than_or_equal_to": ge,
    "equal_to": eq,
    "not_equal_to": ne,
}
EXACT = 2**53
PLAIN_TYPES = ("int", "uint", "float", "str", "bool", "date")


def surely_passes(column: Column) -> Test | None:
    """For a value as it was read, with None for a null. None if every value passes."""
    rules = [rule for rule in column.rules if not rule.warn]
    if not rules and column.nullable:
        return None
    tests = [test for rule in rules for test in _tests(rule, column)]
    null_passes = column.nullable and all(rule.ignore_na and rule.args is not None for rule in rules)

    def passes(value: Any) -> bool:
        if value is None:
            return null_passes
        for test in tests:  # noqa: SIM110, since a generator would double the time
            if not test(value):
                return False
        return True

    return passes


def _tests(rule: Rule, column: Column) -> list[Test]:
    is_comparison = rule.name in COMPARISONS
    if (
        rule.args is None
        or not column.dtype.startswith(PLAIN_TYPES)
        or (column.dtype == "float32" and not is_comparison)
    ):
        return [_unsure]
    if rule.name.startswith("str_"):
        return _of_text(rule.name, rule.args)
    bounds = [rule.args["min_value"], rule.args["max_value"]] if rule.name == "in_range" else rule.values
    values = typed(bounds, column.dtype)
    if any(isinstance(value, int | float) and EXACT <= abs(value) < inf for value in values):
        return [_unsure]  # numpy may round an integer to compare it with a float, and Python never does
    if column.dtype == "float32":  # numpy rounds a bound to the column's type
        with np.errstate(over="ignore"):
            values = np.array(values, np.float32).tolist()
    if rule.name in ("isin", "notin"):
        listed = frozenset(values)
        return [listed.__contains__ if rule.name == "isin" else lambda value: value not in listed]
    if rule.name == "in_range":
        operators = [le if rule.args["include_min"] else lt, ge if rule.args["include_max"] else gt]
    else:
        operators = [OPERATORS[rule.name]]
    if is_comparison and column.ordered:
        order = typed(column.categories, column.dtype)
        ranks = list(zip(operators, map(order.index, values), strict=True))
        return [{each for rank, each in enumerate(order) if all(op(bound, rank) for op, bound in ranks)}.__contains__]
    if len(values) != len(operators):
        return [_unsure]
    return [partial(operator, bound) for operator, bound in zip(operators, values, strict=True)]


def _of_text(name: str, args: dict[str, Any]) -> list[Test]:
    if name == "str_length":
        exact, least, most = (args.get(f"{key}_value") for key in ("exact", "min", "max"))
        least, most = (exact, exact) if exact is not None else (least or 0, inf if most is None else most)
        return [lambda text: least <= len(text) <= most]
    if name in ("str_startswith", "str_endswith"):
        has = getattr(str, name.removeprefix("str_"))
        return [lambda text: has(text, args["string"])]
    if re.search(r"\[:|\{,", args["pattern"]):  # pandas may use Arrow's engine, which reads these otherwise
        return [_unsure]
    pattern = re.compile(args["pattern"])
    # The two engines also differ over line ends and letters beyond ASCII.
    return [str.isascii, str.isprintable, pattern.match if name == "str_matches" else pattern.search]


def _unsure(_: Any) -> bool:
    return False
