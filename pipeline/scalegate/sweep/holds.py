"""Deliveries that only the ledger can know are wrong: a copy under another name, and a correction that lost rows."""

import shlex

from scalegate.core.finding import Kind
from scalegate.core.verdict import Rows
from scalegate.core.wording import counted
from scalegate.report import Report
from scalegate.sweep.ledger import Claim

MANY_LOST, FEW_ROWS = 0.2, 2


def as_copy(name: str, source: str, original: Claim, version: str | None, has_key: bool) -> Report:
    """It is not read: its rows are known. With a key, none of them could be published twice."""
    message = (
        f"the batch has the same content as {original.batch}, which was published first. "
        "If it is a copy, remove it. If it is that file renamed, give it back its name"
    ) + ("" if has_key else f". If both are meant, run `scalegate release {shlex.quote(name)}`")
    finding = Kind.RESENT.fail(message, cause="fault", earlier=original.batch)
    rows = original.report.rows
    return Report(source=source, version=version, rows=Rows(read=rows.read, accepted=rows.read), findings=(finding,))


def if_shrunk(report: Report, digest: str, published: Claim | None) -> Report:
    if not published or published.digest == digest or report.status == "fail":
        return report
    before, lost = published.report.rows.accepted, published.report.rows.accepted - report.rows.accepted
    if lost < FEW_ROWS or lost <= MANY_LOST * before:
        return report
    batch = shlex.quote(published.batch)
    message = (
        f"the correction has {counted(report.rows.accepted, 'row')}, where {before:,} were published, "
        f"so it does not replace them. Send it whole, or if it is, run `scalegate release {batch}`"
    )
    # What is new in its drift follows from the loss.
    others = tuple(each for each in report.findings if not (each.cause and each.alerts) and each.kind != Kind.ENDED)
    finding = Kind.SHRUNK.fail(message, cause="fault", rows=report.rows.accepted, published=before)
    return report.model_copy(update={"findings": others}).adding(finding)
