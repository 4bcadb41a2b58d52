"""What a person is told about a broken rule or a renamed column."""

import pandas as pd
import pandera.pandas as pa
import pytest
from fitting import fit

from scalegate.validation.checks import BUILT_IN

C = pa.Check
RULES = [
    (C.gt(0), 1, 0, "is at or below the schema's limit of 0"),
    (C.ge(0), 1, -1, "is below the schema's minimum of 0"),
    (C.lt(9), 1, 9, "is at or above the schema's limit of 9"),
    (C.le(9), 1, 10, "is above the schema's maximum of 9"),
    (C.eq(1), 1, 2, "is not the required value 1"),
    (C.ne(2), 1, 2, "is the forbidden value 2"),
    (C.in_range(0, 9, include_max=False), 1, 9, "is outside the schema's range of 0 to 9 (excluded)"),
    (C.isin(["a", "b"]), "a", "c", 'is not one of the allowed values ("a", "b")'),
    (C.notin(["c"]), "a", "c", 'is one of the forbidden values ("c")'),
    (C.str_matches("a+"), "a", "c", 'does not match the pattern "a+"'),
    (C.str_contains("a"), "a", "c", 'does not contain the pattern "a"'),
    (C.str_startswith("a"), "a", "c", 'does not start with "a"'),
    (C.str_endswith("a"), "a", "c", 'does not end with "a"'),
    (C.str_length(1, 2), "a", "ccc", "is not 1 to 2 characters long"),
    (C.str_length(max_value=1), "a", "ccc", "is longer than 1 character"),
    (C.str_length(min_value=2), "aa", "c", "is shorter than 2 characters"),
    (C.unique_values_eq(["a"]), "a", "c", 'as a whole does not have exactly the required values ("a")'),
]
TABLE = pd.DataFrame({"shop": ["a", "b"] * 3, "day": [1, 1, 2, 2, 3, 3], "temp": [1.0, 2, 3, 4, 5, 6]})


def said(schema, training, batch, max_rejected=0.5):
    report = fit(training, schema=schema, validation={"max_rejected": max_rejected}).check(pd.DataFrame(batch))
    return [finding.message for finding in report.problems if finding.check == "schema"]


def test_every_built_in_check_is_told_in_plain_words():
    assert {check.name for check, *_ in RULES} == BUILT_IN
    schema = pa.DataFrameSchema({f"c{at}": pa.Column(type(rule[1]), rule[0]) for at, rule in enumerate(RULES)})
    good, bad = ({f"c{at}": rule[side] for at, rule in enumerate(RULES)} for side in (1, 2))
    messages = {text.split()[0]: text for text in said(schema, [good] * 3, [good, good, bad])}
    for at, (*_, words) in enumerate(RULES):
        assert messages[f"c{at}"].startswith(f"c{at} {words}")
        assert messages[f"c{at}"].endswith("Correct the source, or relax the rule in the schema")


@pytest.mark.parametrize(
    ("cell", "max_rejected", "ending"),
    [
        (None, 0.5, "is missing in 1 row: row 4. That row is quarantined. Fill the gaps at the source"),
        ("oops", 0.5, "is not a number in 1 row: row 4. That row is quarantined. Correct the source or the schema's"),
        ("1", 0.5, "Those rows are quarantined. Remove the repeats at the source"),
        ("99", 0.5, "That row is not quarantined for it, since the rule only warns."),
        (None, 0, "row 4. The whole table is rejected. Fill the gaps"),
    ],
)
def test_a_finding_says_what_became_of_the_rows_and_what_to_do(cell, max_rejected, ending):
    schema = pa.DataFrameSchema({"x": pa.Column(float, C.le(9, raise_warning=True), unique=True)})
    (message,) = said(schema, {"x": [1.0, 2, 3]}, {"x": ["1", "2", "3", cell]}, max_rejected)
    assert ending in message


@pytest.mark.parametrize("name", TABLE)
@pytest.mark.parametrize("element_wise", [False, True])
def test_a_renamed_column_is_one_error_whatever_rules_need_it(name, element_wise):
    columns = {"shop": pa.Column(str), "day": pa.Column(int), "temp": pa.Column(float)}
    check = C(lambda rows: rows.temp >= rows.day, element_wise=element_wise)
    schema = pa.DataFrameSchema(columns, check, strict=True, ordered=True, unique=["shop", "day"])
    assert said(schema, TABLE, TABLE.rename(columns={name: "other"})) == [
        f'column "{name}" is missing; found "other". Rename it, or set read.aliases: {{"other": "{name}"}}'
    ]


def test_a_column_that_is_new_beside_a_renamed_one_is_still_refused():
    schema = pa.DataFrameSchema({name: pa.Column() for name in TABLE}, strict=True)
    renamed, new = said(schema, TABLE, TABLE.rename(columns={"temp": "Temp_F"}).assign(note=1))
    assert ('found "Temp_F".' in renamed, 'does not have "note".' in new) == (True, True)
