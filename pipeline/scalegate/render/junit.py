"""JUnit XML: a suite for each batch, and a test case for each column and check."""

from collections.abc import Sequence
from typing import get_args
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from scalegate.core.finding import Check, Finding
from scalegate.core.verdict import Verdict, gated
from scalegate.core.wording import printable

SIGNATURE = '<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="scalegate"'


def document(reports: Sequence[Verdict], strict: bool = False) -> str:
    """A case fails exactly when it would fail the gate. Other findings become its output."""
    root = Element("testsuites", name="scalegate")
    root.extend(_suite(report, strict) for report in reports)
    _count(root)
    indent(root)
    return f"{SIGNATURE.splitlines()[0]}\n{tostring(root, 'unicode')}\n"


def _suite(report: Verdict, strict: bool) -> Element:
    source = printable(report.source)
    suite = Element("testsuite", name=source)
    properties = SubElement(suite, "properties")
    rows = dict(report.rows) | ({"accepted": 0} if report.fails(strict) else {})
    for name, value in {"status": gated(report.status, strict), "version": report.version or "", **rows}.items():
        SubElement(properties, "property", name=name, value=str(value))
    cases: dict[tuple[str | None, Check], list[Finding]] = {(None, check): [] for check in get_args(Check)}
    cases |= {(column, check): [] for column, checks in report.checked.items() for check in checks}
    for finding in report.findings:
        cases.setdefault((finding.column, finding.check), []).append(finding)
    judged = {check for checks in report.checked.values() for check in checks}
    failures = ("fail", "warn") if strict else ("fail",)
    for (column, check), findings in cases.items():
        name = check if column is None else f"{check}: {printable(column)}"
        case = SubElement(suite, "testcase", classname=source, name=name)
        text = "\n".join(printable(f"{finding.severity}: {finding.message}") for finding in findings)
        if failing := [finding for finding in findings if finding.severity in failures]:
            SubElement(case, "failure", type=failing[0].kind, message=printable(failing[0].message)).text = text
        elif column is None and check not in judged:
            SubElement(case, "skipped", message=text or "not judged")
        elif findings:
            SubElement(case, "system-out").text = text
    _count(suite)
    suite.set("skipped", str(len(suite.findall("testcase/skipped"))))
    return suite


def _count(parent: Element) -> None:
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        parent.set(attribute, str(len(parent.findall(f".//{tag}"))))
