"""Telling, once, that an episode is over."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set

from scalegate.core.finding import Finding, Kind
from scalegate.drift.cause import segment_name
from scalegate.drift.past import Episode, Past, Subject, overlap

PATIENCE = 4  # further quiet batches that an episode needs in order to end, for each time that its subject came back


def endings(findings: Sequence[Finding], continued: Set[Episode | None], past: Past) -> Iterator[Finding]:
    by_column: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.column and (finding.severity != "info" or "accepted" in finding.details):
            by_column[finding.column].append(finding)
    for episode in past.episodes:
        is_hidden = any(_hides(finding, episode) for finding in by_column[episode.subject.column])
        if episode.is_open and episode not in continued and not is_hidden and _is_over(episode, past):
            others = (Subject.of(each) for each in by_column[episode.subject.column] if each.severity != "info")
            yield _ended(episode, is_all=episode.subject not in others)


def _hides(finding: Finding, episode: Episode) -> bool:
    """Whether a finding on an episode's column may have taken its place in this batch."""
    subject, other = episode.subject, Subject.of(finding)
    if not overlap(other.segment, subject.segment):
        return False
    if episode.is_fault or episode.finding.severity == "fail":
        return other.family == subject.family and other.segment != subject.segment
    is_wider = other.segment is None and subject.segment is not None
    is_its_own = finding.details.get("since") == episode.since or episode.is_accepted
    return is_wider or is_its_own or finding.alerts or finding.cause == "fault"


def _is_over(episode: Episode, past: Past) -> bool:
    """Only a segment's newest batch can tell. A subject that keeps coming back must stay quiet for longer."""
    subject, last = episode.subject, episode.batches[-1]
    later = [batch for batch in past.near[past.near.index(last) + 1 :] if batch.shares_segments(past.segments)]
    if not past.has_seen(episode) or any(batch.last > past.last for batch in (last, *later)):
        return False
    if episode.is_fault or episode.finding.severity == "fail":
        return True
    alike = (each for each in past.episodes_of(subject.column) if each.subject == subject and not each.is_fault)
    returns = sum(each.ends for each in alike if each.batches[0].last <= episode.batches[0].last)
    return len(later) >= PATIENCE * returns


def _ended(episode: Episode, is_all: bool) -> Finding:
    earlier = episode.finding
    details = {key: earlier.details[key] for key in ("segment",) if key in earlier.details}
    about = f"{earlier.column} ({earlier.kind.words})" if earlier.column else earlier.kind.words
    where = f" in {segment_name(details['segment'])}" if details else ""
    message = f"no longer seen{where}: {about}, which began with {episode.since}"
    message += "" if is_all else ". Another change there goes on"
    return Kind.ENDED.info(
        message, earlier.column, since=episode.since, was=earlier.kind.value, batches=len(episode.batches), **details
    )
