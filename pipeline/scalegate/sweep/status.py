"""Is all well with a feed, and if not, what is there to do?"""

import shlex
from collections.abc import Iterator
from typing import Any

from scalegate.core.finding import Kind
from scalegate.core.frozen import Frozen
from scalegate.core.verdict import SEVERITIES, Trace
from scalegate.core.wording import counted, dated, listed, printable
from scalegate.drift.acceptance import is_accepted
from scalegate.drift.past import Episode, open_episodes
from scalegate.store.decisions import Decision
from scalegate.sweep import next_steps
from scalegate.sweep.outlet import batch_at, data_path
from scalegate.sweep.sweep import Sweep

SHOWN_DECISIONS = 5


class Problem(Frozen):
    """`advice` is the next step. The other fields are there where they apply."""

    message: str
    advice: str
    batch: str | None = None
    column: str | None = None
    segment: dict[str, str] = {}
    kind: str | None = None
    since: str | None = None

    @property
    def is_drift(self) -> bool:
        return self.kind is not None and Kind(self.kind).stage == "drift"


class Status(Frozen):
    name: str
    version: str | None
    last_batch: str | None
    """When it was processed."""
    pending: int
    revision: int
    """It goes up with each change to what is published or held."""
    episodes: tuple[Problem, ...]
    held: tuple[Problem, ...]
    silent: tuple[Problem, ...]
    upkeep: tuple[Problem, ...]
    """Versions that wait, and batches that a change of version has left out."""
    decisions: tuple[Decision, ...]
    """The latest."""

    @property
    def ok(self) -> bool:
        return not (self.episodes or self.held or self.silent)

    @property
    def sections(self) -> dict[str, tuple[Problem, ...]]:
        """The problems under their titles, the gravest first."""
        return {
            "Not published": self.held,
            "Silent": self.silent,
            "Open episodes": self.episodes,
            "Upkeep": self.upkeep,
        }

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok} | self.model_dump(mode="json")

    def __str__(self) -> str:
        last = f"the last batch was processed {self.last_batch}" if self.last_batch else "no batch has been processed"
        pending = f", {counted(self.pending, 'batch')} to process" if self.pending else ""
        verdict = "all is well" if self.ok else "needs attention"
        lines = [f"{self.name}: {verdict}. {self.version} is current, {last}{pending}."]
        for title, problems in self.sections.items():
            lines += [f"{title}:"] if problems else []
            lines += [line for each in problems for line in (f"  {each.message}", f"    {each.advice}")]
        lines += ["Latest decisions:"] if self.decisions else []
        lines += dict.fromkeys(  # one acceptance is recorded for each episode that it covers
            f"  {each.time} {each.deed}" + (f": {each.reason}" if each.reason else "") for each in self.decisions
        )
        return "\n".join(map(printable, lines))


def status_of(sweep: Sweep) -> Status:
    acceptances = sweep.store.decisions.acceptances(sweep.fitted.version)
    episodes = [
        episode
        for episode in episodes_of(sweep)
        if episode.finding.severity != "info" and not is_accepted(episode.finding, episode.since, acceptances)
    ]
    # The gravest and then the latest first. Those of one batch keep its report's order, which is the worst first.
    episodes.reverse()
    episodes.sort(key=lambda each: (SEVERITIES.index(each.finding.severity), -each.batches[-1].last))
    held = tuple(_held(sweep, name) for name in sweep.rejected())
    silent = [_episode(each) for each in episodes if each.finding.kind == Kind.ABSENT_SEGMENT]
    if since := sweep.silent_since():
        message = f"no batch has arrived since {since:%Y-%m-%d %H:%M} UTC"
        silent.append(Problem(message=message, advice="Check the job that delivers them.", since=since.isoformat()))
    # A batch that failed is listed for as long as it is there, and is then no longer a problem.
    lasting = (
        each
        for each in episodes
        if each.finding.kind != Kind.ABSENT_SEGMENT and (held or each.finding.severity != "fail")
        if not (each.finding.kind == Kind.EXTRA_COLUMN and each.finding.column in sweep.fitted.artifact.columns)
    )
    return Status(
        name=sweep.fitted.artifact.settings.name,
        version=sweep.fitted.version,
        last_batch=sweep.outlet.arrived and sweep.outlet.arrived.isoformat(timespec="seconds"),
        pending=len(sweep.pending()),
        revision=sweep.outlet.journal.number,
        episodes=tuple(_episode(each) for each in lasting if each.finding.kind not in (Kind.RESENT, Kind.SHRUNK)),
        held=held,
        silent=tuple(silent),
        upkeep=tuple(_upkeep(sweep)),
        decisions=tuple(sweep.store.decisions.all(SHOWN_DECISIONS)),
    )


def episodes_of(sweep: Sweep) -> list[Episode]:
    """Those that are open. A pipeline that has only run `apply` has its batches in the history alone."""
    version = sweep.fitted.version
    past: list[Trace] = sweep.outlet.past(version) or sweep.store.history.recent(version)
    return open_episodes(past, sweep.fitted.artifact.baseline.period)


def _held(sweep: Sweep, name: str) -> Problem:
    claim = sweep.outlet.ledger.latest(name)
    assert claim
    first = claim.report.problems[0]
    advice = next_steps.for_batch(name, claim.report, (sweep.outlet.folder / data_path(name)).exists())
    return Problem(message=f"{name}: {first.message}", advice=advice, batch=name, column=first.column, kind=first.kind)


def _episode(episode: Episode) -> Problem:
    finding, segment = episode.finding, episode.finding.details.get("segment", {})
    is_dated = "since" in finding.details or finding.kind == Kind.ABSENT_SEGMENT
    message = finding.message if is_dated else dated(finding.message, episode.since)
    return Problem(
        message=message,
        advice=next_steps.for_episode(finding),
        column=finding.column,
        segment=segment,
        kind=finding.kind,
        since=episode.since,
    )


def _upkeep(sweep: Sweep) -> Iterator[Problem]:
    outlet, current, newest = sweep.outlet, sweep.fitted.version, sweep.store.versions()[-1]
    if outlet.journal.state.version not in (None, current) or outlet.journal.state.switch:
        yield Problem(message=f"the output is not yet scaled by {current}", advice="The next sweep makes it again.")
    if newest != current and newest not in {each.version for each in sweep.store.promotions()}:
        advice = f"See `scalegate diff {current} {newest}`, then run `scalegate promote {newest}`."
        yield Problem(message=f"{newest} waits for promotion", advice=advice)
    for archive in outlet.archives():
        if names := sorted(map(batch_at, outlet.files(outlet.folder / archive))):
            message = f"{counted(len(names), 'batch')} in {archive} could not be made again with {current}"
            advice = f"Restore or correct each file. Then run `scalegate run --reprocess {shlex.quote(names[0])}`."
            yield Problem(message=f"{message}: {listed(names)}", advice=advice)
