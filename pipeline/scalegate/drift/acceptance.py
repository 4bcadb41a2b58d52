"""Changes that somebody has said are expected. They alert nobody, hold nothing back, and become the new normal."""

from collections.abc import Sequence
from datetime import UTC, datetime

from scalegate.config.models import Acceptance
from scalegate.core.finding import Finding, Kind
from scalegate.drift.cause import ADVICE
from scalegate.drift.past import Past

ROWS = "rows"
"""The column to accept for a finding that has none."""
NEVER_PLANNED = (Kind.SENTINEL, Kind.STUCK, Kind.SWAPPED, Kind.EXTREME, Kind.REPEATED_ROWS, Kind.RESENT, Kind.SHRUNK)
"""These are accepted only by naming an episode that has them."""


def accepted(finding: Finding, acceptances: Sequence[Acceptance], past: Past, beside: Sequence[Finding]) -> Finding:
    """The finding as a note if it is expected, and else as it is. `beside` are all of its batch's findings."""
    for each in acceptances:
        if (
            finding.cause
            and is_about(finding, each)
            and _holds_today(each, past)
            and _is_meant(finding, each, past, beside)
        ):
            fact = finding.message.partition(ADVICE[finding.cause])[0].rstrip(". ")
            details = finding.details | {"cause": "change", "accepted": each.reason}
            details |= {"until": str(each.until)} if each.until else {}
            return finding.model_copy(
                update={"severity": "info", "message": f"accepted ({each.reason}): {fact}", "details": details}
            )
    return finding


def is_about(finding: Finding, acceptance: Acceptance) -> bool:
    segment = finding.details.get("segment", {})
    is_of_rows = finding.column is None or finding.column in segment
    is_its_column = acceptance.column == finding.column or (acceptance.column == ROWS and is_of_rows)
    return is_its_column and acceptance.segment.items() <= segment.items()


def is_accepted(finding: Finding, since: str, acceptances: Sequence[Acceptance]) -> bool:
    """Whether its episode has been, perhaps after the finding was made."""
    return any(each.since == since and is_about(finding, each) for each in acceptances)


def _holds_today(acceptance: Acceptance, past: Past) -> bool:
    today = datetime.fromtimestamp(past.now.times[0], UTC) if past.now.times else datetime.now(UTC)
    return acceptance.until is None or today.date() <= acceptance.until


def _is_meant(finding: Finding, acceptance: Acceptance, past: Past, beside: Sequence[Finding]) -> bool:
    """One that names an episode is for that. One that names none is for the first to come, or for all until its day."""
    since = finding.details.get("since")
    if since and since == acceptance.since:
        return True
    if finding.kind in NEVER_PLANNED:
        return False
    if acceptance.until:  # a sale ends, but nobody plans a change of unit for a while
        return finding.cause != "fault"
    used = [
        each for each in past.episodes_of(finding.column) if each.finding.details.get("accepted") == acceptance.reason
    ]
    kinds = {each.finding.kind for each in used}
    others = kinds | {each.kind for each in beside if each.cause and is_about(each, acceptance)}
    if finding.cause == "fault" and finding.kind not in kinds and others != {finding.kind}:  # a second fault
        return False
    return acceptance.since is None and (not used or since in {each.since for each in used})
