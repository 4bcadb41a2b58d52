"""The `scalegate` command. Each command imports what it needs when it runs, so that help is instant."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from cyclopts import App, CycloptsError

from scalegate.cli import batches, console, feed, fitting, flows, history, versions
from scalegate.errors import BatchRejected, ScalegateError

COMMANDS: tuple[Any, ...] = (
    *(fitting.init, fitting.fit, batches.check, batches.apply, flows.run, flows.serve),
    *(feed.status, feed.release, feed.withdraw, feed.accept),
    *(versions.versions, versions.show, versions.diff, versions.promote, versions.rollback, versions.config_schema),
    *(history.history, history.backtest, fitting.compare),
)
app = App(
    name="scalegate",
    help="Validate, fence and scale tables for a model, and warn when new batches drift.\n\n"
    "Exit codes: 0 passed or warned, 1 the data failed, 2 the command could not run.",
    help_format="plaintext",
    version_flags=[],  # --version chooses a stored version
    result_action="return_value",
)
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code."""
    try:
        return int(app(arguments, exit_on_error=False) or 0)
    except CycloptsError:  # already printed
        return 2
    except ScalegateError as error:
        print(error, file=sys.stderr)
        return 1 if isinstance(error, BatchRejected) else 2


def main() -> None:
    # Importing pandas makes a great many objects and no garbage; collecting among them is wasted time.
    gc.set_threshold(1_000_000)
    # scalegate has threads of its own, and OpenBLAS's idle ones spin on the same cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # glibc gives freed arrays back to the system, and each chunk would fault their pages in again. Once it has
    # freed one large block, it keeps up to twice that size (see M_MMAP_THRESHOLD in mallopt(3)).
    bytes(31 * 2**20)
    console.print_any_name()
    codes: list[int] = []
    atexit.register(_leave, codes)  # the first to be registered is the last to run
    try:
        code = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 2
    except Exception:
        sys.excepthook(*sys.exc_info())
        code = 2  # a bug must not look like bad data
    codes.append(code)
    sys.exit(code)


def _leave(codes: list[int]) -> None:
    """All is done and closed by now. Taking pandas and Arrow apart would be a twentieth of a small job's time."""
    for code in codes:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)
