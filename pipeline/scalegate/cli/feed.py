"""The commands with which an operator looks after a feed."""

from __future__ import annotations

from typing import Annotated

from cyclopts import Parameter

import scalegate
from scalegate.cli.console import print_json, print_report, progress_bar
from scalegate.cli.options import ConfigPath, Flag, Json, load
from scalegate.core.wording import printable

Reason = Annotated[str, Parameter(help="Why, for the record.", show_default=False)]


def status(*, strict: Flag = False, json: Json = False, config: ConfigPath = None) -> int:
    """Say whether all is well, and if not what to do: held batches, silent sources and open episodes.

    Args:
        strict: Exit 1 unless all is well.
    """
    found = scalegate.Feed(load(config)).status()
    print_json(found.to_dict()) if json else print(found)
    return int(strict and not found.ok)


def release(batch: str, /, *, reason: Reason = "", config: ConfigPath = None) -> int:
    """Publish a batch that was held for drift, or was withdrawn. It does not become the new normal.

    Example: scalegate release monday.csv --reason "the figures are right"
    """
    with progress_bar():
        return _show([scalegate.Feed(load(config)).release(batch, reason)])


def withdraw(batch: str, /, *, reason: Reason = "", config: ConfigPath = None) -> None:
    """Take a published batch out of the output, or give up a rejected one. Its rows move to _withdrawn.

    Example: scalegate withdraw monday.csv --reason "test orders"
    """
    scalegate.Feed(load(config)).withdraw(batch, reason)
    print(printable(f"{batch} is withdrawn, until it is corrected or released."))


def accept(
    column: str,
    /,
    *,
    reason: Reason,
    segment: Annotated[list[str] | None, Parameter(negative="")] = None,
    until: str | None = None,
    config: ConfigPath = None,
) -> int:
    """Say that a column's change is expected. The batches that were held for it are published.

    Example: scalegate accept price --segment store=07 --until 2025-01-06 --reason "winter sale"

    Args:
        column: The column, or "rows" for their number and timing.
        segment: Only in this segment, as store=07.
        until: Accept any change in the batches up to this day. [default: the open change, or else the next]
    """
    with progress_bar():
        outcomes = scalegate.Feed(load(config)).accept(column, reason, segment or (), until)
    where = f" for {', '.join(segment)}" if segment else ""
    print(printable(f"The change in {column} is accepted{where}{f' until {until}' if until else ''}."))
    return _show(outcomes)


def _show(outcomes: list[scalegate.Outcome]) -> int:
    for outcome in outcomes:
        if outcome.verdict:
            print_report(outcome.verdict)
        print(printable(f"  scaled rows: {outcome.output}" if outcome.output else f"{outcome.batch} is not published."))
    return int(any(not outcome.output for outcome in outcomes))
