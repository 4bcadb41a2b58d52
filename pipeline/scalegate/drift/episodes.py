"""Speaking once. A finding either opens an episode, which alerts, or continues one."""

from collections.abc import Sequence
from dataclasses import dataclass

from scalegate.config.models import Acceptance
from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import dated
from scalegate.drift.acceptance import accepted
from scalegate.drift.endings import endings
from scalegate.drift.past import Episode, Past, Subject, overlap

GRADUAL_KINDS = (Kind.UNIT_CHANGE, Kind.SIGN_FLIP)
"""The sure faults that a column can also come to resemble by slow drift."""
SAME_FACTOR = 3
OTHER_SEGMENTS = 2  # with a slow change in so many, it is no news in the next
DIAGNOSIS = ("cause", "factor", "other")
"""The details that go with a finding's kind."""


@dataclass(frozen=True)
class Observed:
    """A finding of this batch. `is_sudden` and `persists` are as in a `Signal`."""

    finding: Finding
    is_sudden: bool | None = None
    persists: bool | None = None


def follow(
    observed: Sequence[Observed],
    past: Past,
    groups: Sequence[set[str]],
    can_end: bool,
    acceptances: Sequence[Acceptance] = (),
) -> list[Finding]:
    """The findings, each marked if it is `ongoing`, and one more for each episode that is over."""
    findings, continued = [], set[Episode | None]()
    beside = [each.finding for each in observed]
    for each in observed:
        finding = each.finding
        if finding.severity != "info":
            own = _own_episode(each, past)
            episode = own or _joined(each, past, groups)
            if own and not own.is_accepted:
                finding = _as_diagnosed(finding, own)
            elif episode:
                finding = _ongoing(finding, episode, finding.message)
            finding = accepted(finding, acceptances, past, beside)
            if episode and episode.is_accepted and finding.severity != "info":  # its time is up, so it is news
                finding = each.finding
            continued.add(own)
        findings.append(finding)
    return [*findings, *(endings(findings, continued, past) if can_end else ())]


def episode_of(now: Observed, past: Past, groups: Sequence[set[str]]) -> Episode | None:
    """The one that a finding continues. Each of the `groups` is a column and its partners."""
    return _own_episode(now, past) or _joined(now, past, groups)


def _joined(now: Observed, past: Past, groups: Sequence[set[str]]) -> Episode | None:
    return _elsewhere(now, past) or _slow_change(now, past, groups)


def _own_episode(now: Observed, past: Past) -> Episode | None:
    finding, subject = now.finding, Subject.of(now.finding)
    episodes = [each for each in past.episodes_of(subject.column) if each.subject == subject]
    episodes = [each for each in episodes if subject.segment or _may_be_own(each, past)]
    latest = next((each for each in episodes if each.is_open and not each.is_fault), None)
    episodes = [each for each in episodes if not each.is_accepted or each is latest]
    if finding.severity == "fail":  # rows that were quarantined so far now stop the batch
        episodes = [each for each in episodes if each.finding.severity == "fail"]
    for fault in (each for each in episodes if each.is_open and each.is_fault):
        is_another = finding.cause == "fault" and not _is_alike(finding, fault.finding)
        if not is_another and (now.persists or (now.persists is None and finding.cause != "change")):
            return fault
    for expected in (each for each in episodes if each.is_open and each.is_accepted):
        if not now.is_sudden and _is_alike(finding, expected.finding):
            return expected
    if finding.cause == "fault" and not (now.is_sudden is False and finding.kind in GRADUAL_KINDS):
        return None
    changes = [each for each in episodes if not each.is_fault]
    if now.persists is False:  # that of the latest, which an older one may have outlasted
        changes = changes[1:] + changes[:1]
    changes.sort(key=lambda each: (not each.is_open, each.finding.kind != finding.kind))
    return next((each for each in changes if _continues(now, each)), None)


def _may_be_own(episode: Episode, past: Past) -> bool:
    """With a file for each segment, one that names no segment is of those whose files raised it."""
    is_of_the_feed = episode.finding.kind == Kind.EXTRA_COLUMN
    return is_of_the_feed or any(batch.shares_segments(past.segments) for batch in episode.batches)


def _continues(now: Observed, change: Episode) -> bool:
    finding, earlier = now.finding, change.finding
    if now.is_sudden:  # a change may take a few batches to arrive, or its batches were held for another reason
        is_same = _is_alike(finding, earlier) or finding.cause == earlier.cause == "change"
        is_arriving = "sudden" in earlier.details and is_same and finding.kind != Kind.ABSENT_SEGMENT
        was_held = bool(now.persists) and change.batches[-1].report.status == "fail"
        return change.is_open and (is_arriving or was_held)
    is_same_kind, is_gradual = finding.kind == earlier.kind, now.is_sudden is False or finding.cause == "change"
    if change.is_open:
        return is_same_kind or is_gradual
    # A column at the edge of its band crosses it again and again, and the first time said all there is to say.
    return is_gradual and (is_same_kind or finding.cause == earlier.cause == "change")


def _elsewhere(now: Observed, past: Past) -> Episode | None:
    """The same event, as another segment's file raised it in this period."""
    for episode in past.episodes_of(now.finding.column):
        first = episode.batches[0]
        if (
            episode.finding.kind == now.finding.kind
            and first.last == past.last
            and not first.shares_segments(past.segments)
        ):
            return episode
    return None


def _slow_change(now: Observed, past: Past, groups: Sequence[set[str]]) -> Episode | None:
    """A change that is not sudden, and was raised for the whole batch, for other segments, or for a partner."""
    finding, subject = now.finding, Subject.of(now.finding)
    if now.is_sudden or finding.cause in (None, "fault") or (now.is_sudden is None and finding.cause != "change"):
        return None

    def changes(column: str | None) -> list[Episode]:
        return [
            each for each in past.episodes_of(column) if each.subject.family == subject.family and not each.is_fault
        ]

    others = [each for each in changes(subject.column) if each.subject.segment != subject.segment]
    if overlapping := [each for each in others if each.is_open and overlap(each.subject.segment, subject.segment)]:
        return overlapping[0]
    if now.is_sudden is False and len({each.subject.segment for each in others}) >= OTHER_SEGMENTS:
        return others[0]
    partners = {name for group in groups if finding.column in group and finding.cause == "change" for name in group}
    beside = (each for name in sorted(partners) for each in changes(name))
    return next((each for each in beside if each.is_open and each.subject.segment in (None, subject.segment)), None)


def _is_alike(finding: Finding, earlier: Finding) -> bool:
    ratio = finding.details.get("factor", 1) / earlier.details.get("factor", 1)
    return bool(finding.kind == earlier.kind and 1 / SAME_FACTOR < ratio < SAME_FACTOR)


def _as_diagnosed(finding: Finding, episode: Episode) -> Finding:
    """An episode keeps its first diagnosis, whatever one noisy batch might suggest."""
    earlier = episode.finding
    diagnosis = earlier.details.get("diagnosis", earlier.message)
    kept = {key: earlier.details[key] for key in DIAGNOSIS if key in earlier.details}
    if finding.kind != earlier.kind or not kept.items() <= finding.details.items():
        details = {key: value for key, value in finding.details.items() if key not in DIAGNOSIS} | kept
        message = finding.message if finding.cause == earlier.cause == "change" else f"as first found: {diagnosis}"
        finding = finding.model_copy(update={"kind": earlier.kind, "message": message, "details": details})
    return _ongoing(finding, episode, diagnosis)


def _ongoing(finding: Finding, episode: Episode, diagnosis: str) -> Finding:
    """A column that joined a partner's episode had not yet changed at its start, and must not seem to have."""
    details = finding.details | {"ongoing": True, "since": episode.since, "diagnosis": diagnosis}
    message = dated(finding.message, episode.since)
    if (first := episode.finding.details.get("began_in", episode.subject.column)) != finding.column:
        details["began_in"] = first
        message = f"following a change in {first} since {episode.since}, {finding.message}"
    return finding.model_copy(update={"message": message, "details": details})
