from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import xmlschema
from fitting import fit

from scalegate.render import junit

SCHEMA = xmlschema.XMLSchema(Path(__file__).with_name("junit.xsd"))
TABLE = pd.DataFrame({"x": range(100), "y": range(100), "label": ["a", "b"] * 50})


def outcomes(report, strict=False):
    text = junit.document([report], strict)
    SCHEMA.validate(text)
    root = ElementTree.fromstring(text)
    cases = {case.get("name"): "".join(child.tag for child in case) for case in root.iter("testcase")}
    assert text.startswith(junit.SIGNATURE)
    assert (int(root.get("tests")), int(root.get("failures"))) == (len(cases), list(cases.values()).count("failure"))
    return cases


@pytest.fixture(scope="module")
def fitted():
    return fit(TABLE)


def test_a_clean_batch_has_a_passing_case_for_each_column_and_check(fitted):
    checks = ["schema", "outliers", "drift"]
    named = [*checks, *(f"{check}: {name}" for name in "xy" for check in checks), "schema: label", "drift: label"]
    assert outcomes(fitted.check(TABLE)) == dict.fromkeys(named, "")


@pytest.mark.parametrize(("strict", "outcome"), [(False, "system-out"), (True, "failure")])
def test_a_warning_fails_its_case_only_when_strict(fitted, strict, outcome):
    cases = outcomes(fitted.check(TABLE.assign(y=TABLE.y + 900)), strict)
    assert {name: own for name, own in cases.items() if own} == {"drift: y": outcome}


def test_a_missing_column_fails_and_is_not_shown_as_passing_other_checks(fitted):
    cases = outcomes(fitted.check(TABLE.drop(columns="y")))
    assert {name: own for name, own in cases.items() if name.endswith(": y")} == {"schema: y": "failure"}


def test_what_could_not_be_judged_is_skipped(fitted, tmp_path):
    (tmp_path / "empty.csv").touch()
    cases = outcomes(fitted.check(tmp_path / "empty.csv"))
    assert cases == {"schema": "failure", "outliers": "skipped", "drift": "skipped"}


def test_names_stay_text(awkward):
    assert {"drift: <img src=x>", "drift: a|b", "drift: bell\\x07\\n]]>"} < outcomes(awkward[1], strict=True).keys()
