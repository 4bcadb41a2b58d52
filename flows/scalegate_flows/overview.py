"""The one page that says how a pipeline stands now. Every other artifact is the record of a run."""

import time
from collections.abc import Mapping, Sequence
from hashlib import sha256

from prefect.runtime import deployment

from scalegate import Config, Feed, Problem, Processed, ScalegateError, Status, Store
from scalegate.core.wording import counted
from scalegate.render.markdown import escape, joined, section, table
from scalegate.render.sketches import short
from scalegate_flows import alerts, charts, pages, ui
from scalegate_flows.advice import reworded

TOPIC = "overview"
SHOWN_PROBLEMS, NAMED_PROBLEMS = 10, 2
NAME_LENGTH, TEXT_LENGTH = 41, 499  # Prefect keeps 500 characters of an artifact's note
# A run that publishes looks again, in case another changed the feed and published first.
LOOKS = 3
REMINDER_SECONDS = 24 * 3600


def refresh(config: Config, trouble: str | None = None) -> Status | None:
    """Publish it if anything has changed. `trouble` is what a sweep could not do, and stands until the next one."""
    status = None
    with alerts.optional("publish the overview"):
        for _ in range(LOOKS):
            status, fault = _look(config)
            notes = ui.notes(config.name, TOPIC)
            unmended = notes.get("trouble", "") if trouble is None else short(trouble, TEXT_LENGTH)
            told = str(time.time()) if trouble and _is_news(trouble, notes) else notes.get("told", "0")
            version = status.version if status else _current(config)
            kept = {"trouble": unmended, "told": told, "notify": config.flows.notify or ""}
            facts = [version, fault, kept, status and status.to_dict()]
            if notes.get("stamp") == (stamp := sha256(ascii(facts).encode()).hexdigest()):
                break
            gist = _gist(version, status, failing := fault or unmended)
            text = page(config, status, failing) if status else joined(f"## {escape(gist)}", escape(failing))
            ui.replace_page(config.name, TOPIC, gist, text, kept | {"stamp": stamp})
    return status


def is_news(config: Config, trouble: str) -> bool:
    """Unless a sweep told of the same in the last day. The overview remembers that, since the store may be down."""
    notes = {}
    with alerts.optional("read the overview"):
        notes = ui.notes(config.name, TOPIC)
    return _is_news(trouble, notes)


def lose_config(reason: str) -> None:
    """Without a config, a deployment's own name will do for the pipeline's, and its overview knows whom to tell."""
    with alerts.optional("publish the overview"):
        if (name := deployment.name) and (notes := ui.notes(name, TOPIC)) and _is_news(reason, notes):
            alerts.notify_through(notes.get("notify"), f"{name}: the sweep could not read its config", reason)
            notes |= {"stamp": "", "trouble": short(reason, TEXT_LENGTH), "told": str(time.time())}
            gist = _gist(None, None, reason)
            ui.replace_page(name, TOPIC, gist, joined(f"## {gist}", escape(reason)), notes)


def page(config: Config, status: Status, trouble: str = "") -> str:
    last = f"The last batch was processed {_time(status.last_batch)}." if status.last_batch else "No batch has come."
    waiting = f" The next sweep has {counted(status.pending, 'batch')} to process." if status.pending else ""
    decisions = [
        {"when": _time(each.time), "what": each.deed, "why": short(each.reason, TEXT_LENGTH)}
        for each in reversed(status.decisions)
    ]
    return joined(
        f"## {escape(config.name)}: {'all is well' if status.ok and not trouble else 'needs attention'}",
        f"**{status.version} is current.** {last}{waiting}",
        section("Sweeps are failing", escape(trouble)),
        *(section(title, _problems(problems)) for title, problems in status.sections.items()),
        section("Recent batches", _recent(config, status)),
        section("Latest decisions", table(decisions)),
    )


def open_problems(status: Status) -> str:
    """In a few words, for the name of a run."""
    segments = [", ".join(map(" ".join, each.segment.items())) for each in status.silent if each.kind]
    columns = {
        is_drift: [each.column or "rows" for each in status.episodes if each.is_drift == is_drift]
        for is_drift in (True, False)
    }
    parts = [
        _naming("{} rejected", [each.batch or "" for each in status.held]),
        "no batch is arriving" if len(segments) < len(status.silent) else "",
        _naming("{} silent", [each or "segments" for each in segments]),
        _naming("drift in {}", columns[True]),
        "" if status.held else _naming("bad data in {}", columns[False]),
    ]
    return "; ".join(filter(None, parts))


def _naming(template: str, names: Sequence[str]) -> str:
    if not (names := list(dict.fromkeys(names))):
        return ""
    more = f" and {len(names) - NAMED_PROBLEMS:,} more" if len(names) > NAMED_PROBLEMS else ""
    return template.format(", ".join(short(name, NAME_LENGTH) for name in names[:NAMED_PROBLEMS]) + more)


def _is_news(trouble: str, notes: Mapping[str, str]) -> bool:
    is_same = notes.get("trouble") == short(trouble, TEXT_LENGTH)
    return not is_same or time.time() - float(notes.get("told", 0)) > REMINDER_SECONDS


def _look(config: Config) -> tuple[Status | None, str]:
    try:
        return (Feed(config).status() if config.batches else None), ""
    except ScalegateError as error:
        return None, pages.fault(error)


def _current(config: Config) -> str | None:
    try:
        return Store.from_config(config).current()
    except ScalegateError:  # the page gives the reason
        return None


def _gist(version: str | None, status: Status | None, trouble: str) -> str:
    current = f"{version} is current." if version else ""
    problems = ["sweeps are failing" if trouble else "", open_problems(status) if status else ""]
    if any(problems):
        return f"{current} Needs attention: {'; '.join(filter(None, problems))}.".strip()
    return f"{current} All is well." if status else current


def _problems(problems: Sequence[Problem]) -> str:
    lines = [
        f"- {escape(short(reworded(each.message), TEXT_LENGTH))}  \n  **Next:** {escape(reworded(each.advice))}"
        for each in problems[:SHOWN_PROBLEMS]
    ]
    if hidden := len(problems) - len(lines):
        lines.append(f"- and {hidden:,} more, which the log of the scalegate-status deployment lists")
    return "\n".join(lines)


def _recent(config: Config, status: Status) -> str:
    if not (batches := Feed(config).recent()):
        return ""
    fitted = Store.from_config(config).load(status.version)
    names = charts.worst_columns(batches, (each.column for each in (*status.episodes, *status.silent)))
    drawn = [charts.over_time(name, batches, fitted) for name in names]
    is_about_rows = any(each.is_drift and not each.column for each in (*status.episodes, *status.silent))
    drawn.insert(0 if is_about_rows else len(drawn), charts.over_time(None, batches, fitted))
    key = "The worst columns come first. \u25b2 warned and \u25a0 failed for drift. The table below names every batch."
    listing = [
        {"no.": str(number), "batch": each.batch, "verdict": _verdict(each), "about": _about(each)}
        for number, each in enumerate(batches, 1)
    ]
    return joined(key, *(each.markdown for each in drawn), table(listing[::-1]))


def _verdict(batch: Processed) -> str:
    if batch.is_withdrawn:
        return "withdrawn"
    if batch.is_released:
        return "released"
    return "held" if batch.report.is_held else pages.WORDS[batch.report.status]


def _about(batch: Processed) -> str:
    return _naming("{}", [each.column or "rows" for each in batch.report.problems])


def _time(iso: str) -> str:
    return f"{iso[:10]} {iso[11:16]} UTC"
