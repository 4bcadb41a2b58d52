"""The episodes in a run of reports, as a reader wants them: how each stands, since when, and in which batches."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Literal

from scalegate.config.models import Acceptance
from scalegate.core.finding import Finding, Kind
from scalegate.core.verdict import Verdict
from scalegate.core.wording import counted
from scalegate.drift.acceptance import is_accepted
from scalegate.drift.baseline.wander import WINDOW
from scalegate.drift.past import Subject

State = Literal["new", "ongoing", "accepted", "ended"]


@dataclass
class Episode:
    """`raised` has its finding in each batch, by the batch's index. `end` is the index of the first batch after it."""

    since: str
    raised: dict[int, Finding] = field(default_factory=dict)
    end: int | None = None
    was_accepted: bool = False
    """Since its last batch."""

    @property
    def last(self) -> int:
        return next(reversed(self.raised))

    @property
    def latest(self) -> Finding:
        return self.raised[self.last]

    @property
    def state(self) -> State:
        if self.end is not None:
            return "ended"
        return "accepted" if self.was_accepted else state_of(self.latest) or "ongoing"

    @property
    def is_open(self) -> bool:
        return self.state in ("new", "ongoing")

    @property
    def telling(self) -> int:
        """The batch whose finding stands for it: the latest while it lasts, and afterwards the first."""
        return self.last if self.end is None else next(iter(self.raised))

    def when(self, names: Sequence[str]) -> str:
        if len(self.raised) == 1 and not self.latest.details.get("ongoing"):
            span = f"In {names[self.last]}"
        else:
            span = f"Since {self.since}: {counted(len(self.raised), 'batch')}, the last being {names[self.last]}"
        if rejected := sum(finding.severity == "fail" for finding in self.raised.values()):
            span += f"; {rejected:,} rejected" if len(self.raised) > 1 else ", which was rejected"
        return span if self.end is None else f"{span}; ended by {names[self.end]}"


def state_of(finding: Finding) -> State | None:
    """None for a note that belongs to no episode."""
    if finding.kind == Kind.ENDED:
        return "ended"
    if "accepted" in finding.details:
        return "accepted"
    if finding.severity == "info":
        return None
    return "new" if finding.alerts else "ongoing"


def episodes_in(reports: Sequence[Verdict], acceptances: Sequence[Acceptance] = ()) -> list[Episode]:
    """The open ones first, and of those the failures and then the latest. `reports` are oldest first."""
    episodes: dict[tuple[Subject, str], Episode] = {}
    untold: dict[Subject, str] = {}  # reports of format 1 tell of no episodes, so a run of like findings is one
    for index, report in enumerate(reports):
        earlier, untold = untold, {}
        for finding in filter(state_of, report.findings):
            subject = Subject.of(finding)
            since = finding.details.get("since") or earlier.get(subject) or _name(report)
            if finding.kind != Kind.ENDED:
                episode = episodes.setdefault((subject, since), Episode(since))
                episode.raised.setdefault(index, finding)
                episode.end = None
                if not report.memory:
                    untold[subject] = since
            elif (subject, since) in episodes:
                episodes[subject, since].end = index
        for key in earlier.items():
            if episodes[key].last < index:
                episodes[key].end = index
    for (subject, _), episode in episodes.items():
        if episode.end is None:
            episode.end = _forgotten_at(episode, subject, reports)
            episode.was_accepted = is_accepted(episode.latest, episode.since, acceptances)
    return sorted(
        episodes.values(),
        key=lambda each: (
            each.state == "ended",
            not each.is_open,
            not (each.is_open and each.latest.severity == "fail"),
            -each.last,
        ),
    )


def batch_names(reports: Sequence[Verdict]) -> list[str]:
    """Short, and each unlike the others: the file's name or, if need be, its folder, its date or its number too."""
    sources = [report.source.rstrip("/") for report in reports]
    folder = commonprefix(sources).rfind("/") + 1  # noqa: RUF071, since these may be URLs
    names = [source[folder:] for source in sources]
    files = [name.rpartition("/")[2] for name in names]
    dated = [date_of(report) or name for report, name in zip(reports, names, strict=True)]
    for choice in (files, names, dated):
        if len(set(choice)) == len(choice):
            return choice
    if len(set(files)) == len(set(names)):  # only a second attempt at a file has its name
        names = files if len(set(files)) > 1 else dated
    return [f"#{number} {name}" for number, name in enumerate(names, start=1)]


def date_of(report: Verdict) -> str | None:
    """Of its rows."""
    return report.memory.name if report.memory and report.memory.times else None


def _name(report: Verdict) -> str:
    return report.memory.name if report.memory else report.source


def _forgotten_at(episode: Episode, subject: Subject, reports: Sequence[Verdict]) -> int | None:
    """No report tells the end of an episode that has dropped out of the periods that batches are judged by."""
    if subject.segment and not date_of(reports[episode.last]):
        return None  # a segment's files may be far apart, and without times nothing says how far
    later: set[str] = set()
    for index in range(episode.last + 1, len(reports)):
        later.add(_name(reports[index]))
        if len(later) > WINDOW:
            return index
    return None
