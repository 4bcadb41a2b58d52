"""Results go to stdout, and progress to stderr. Rich is imported only for a terminal."""

from __future__ import annotations

import io
import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import scalegate
from scalegate.core.wording import printable

if TYPE_CHECKING:
    from rich.progress import Progress

STYLES = {r"^PASS": "bold green", r"^WARN|^  warn:": "bold yellow", r"^FAIL|^  fail:": "bold red", r"^  info:.*": "dim"}
QUICK_SECONDS = 1


def print_any_name() -> None:
    """A pipe on Windows may be cp1252. A name that it cannot hold is then escaped, where it would end the command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_json_list(values: Iterable[Any]) -> None:
    """One value at a time, for a list too large to hold."""
    print("[", end="")
    for index, value in enumerate(values):
        print("," if index else "", json.dumps(value, indent=2, allow_nan=False), sep="\n", end="")
    print("\n]")


def print_report(report: scalegate.Report, as_json: bool = False) -> None:
    if as_json:
        print_json(report.to_dict())
    elif sys.stdout.isatty():
        from rich.console import Console
        from rich.text import Text

        text = Text(str(report))
        for pattern, style in STYLES.items():
            text.highlight_regex(f"(?m){pattern}", style)
        Console().print(text, soft_wrap=True)
    else:
        print(report)


def print_grid(grid: list[dict[str, str]], most: int | None = None) -> None:
    """Aligned columns, never wrapped or cut, so that they can be piped. Rich's table would be slower to start."""
    if not grid:
        return
    rows = [list(grid[0]), *([printable(cell) for cell in row.values()] for row in grid[:most])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    if most and len(grid) > most:
        print(f"and {len(grid) - most:,} more")


@contextmanager
def progress_bar() -> Iterator[None]:
    """A bar on a terminal, once the work has taken long enough to need one."""
    started = time.monotonic()
    bar: Progress | None = None

    def listen(stage: str, done: int, total: int | None) -> None:
        nonlocal bar
        if bar:
            bar.update(bar.task_ids[0], description=stage, completed=done, total=total)
        elif time.monotonic() - started > QUICK_SECONDS and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress, TextColumn

            columns = (*Progress.get_default_columns(), TextColumn("{task.completed:,} rows"))
            bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            stack.enter_context(bar).add_task(stage, completed=done, total=total)

    with ExitStack() as stack, scalegate.progress(listen):
        yield
