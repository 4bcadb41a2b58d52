"""Break each command that writes at random moments, and check what is left: `python tests/sweep/crashes.py 200`.

Each command runs in a fork of this process, so that a kill lands in its work and not in its imports. Half of the kills
come after a random time, and half just before a random change to the disk, where the narrow gaps are.
"""

import errno
import hashlib
import itertools
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pandera.pandas  # noqa: F401

import scalegate
from scalegate import Store, Sweep
from scalegate.cli import run

CONFIG = """
train: train.csv
batches: incoming
schema: schema.yaml
validation: {max_rejected: 0.1}
engine: {chunk_rows: 100}
flows: {settle_seconds: 0}
"""
SCHEMA = "columns: {x: {dtype: float64, checks: {less_than: 100}}}"
COMMANDS = {
    "fit": "fit later.csv --out split",
    "apply to a file": "apply incoming/a.csv --out scaled/a.parquet",
    "apply to a CSV": "apply incoming/a.csv --out scaled/a.csv",
    "apply to a folder": "apply incoming/a.csv --out scaled/parts",
    "promote": "promote v2",
    "sweep": "sweep",
}
CREATES = ("os.mkdir", "os.link", "os.rename")


def table(path, seed, bad=0):
    values = np.random.default_rng(seed).normal(size=300)
    values[:bad] = 1000
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"x": values}).to_csv(path, index=False)


def command(line):
    if line == "sweep":
        return 2 * any(outcome.error for outcome in Sweep("config.yaml").run())
    return run(line.split())


def forked(line, before_change=None, kill_after=None):
    """The command's exit code, or -9. `before_change` is called with the path, and whether it is being created."""

    def audit(event, args):
        opens = event == "open" and isinstance(args[0], str) and args[2] & os.O_CREAT
        if opens or event in (*CREATES, "os.remove", "os.rmdir"):
            before_change(str(args[event in ("os.link", "os.rename")]), bool(opens) or event in CREATES)

    if not (child := os.fork()):
        code = 99
        try:
            sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
            if before_change:
                sys.addaudithook(audit)
            code = command(line)
        except scalegate.ScalegateError:
            code = 2
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        finally:
            os._exit(code)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def prepare():
    """A pipeline in use, where every command has something to replace."""
    Path("config.yaml").write_text(CONFIG)
    Path("schema.yaml").write_text(SCHEMA)
    for seed, path in enumerate(["train.csv", "second.csv", "later.csv", "incoming/a.csv", "incoming/b.csv"]):
        table(path, seed, bad=3)
    for line in ["fit --out split", "fit second.csv", *(COMMANDS[key] for key in COMMANDS if key[0] in "as")]:
        assert forked(line) == 0, line
    table("incoming/a.csv", 10, bad=5)
    table("incoming/b.csv", 11)
    table("incoming/eu/a.csv", 12, bad=100)


def visible():
    """Everything that a reader can see, by name. A folder of parts is one thing."""
    seen = {}
    for path in sorted(path for top in ("split", "scaled", "output") for path in Path(top).rglob("*")):
        if path.is_file() and not any(part.startswith(".") for part in path.parts):
            name = str(path.parent if path.name.startswith("part-") else path)
            seen[name] = seen.get(name, "") + hashlib.sha256(path.read_bytes()).hexdigest()
    store = Store("artifacts")
    seen |= {version: store.load(version).artifact.identity() for version in store.versions()}
    seen["promotions"] = [each.version for each in store.promotions()]
    return seen, [json.dumps([each.output, each.report.to_dict()]) for each in store.history.entries()]


class Trial:
    """One command, with what there is before it and after an undisturbed run."""

    def __init__(self, name, base):
        self.name, self.line, self.base = name, COMMANDS[name], base
        self.reset()
        self.before = visible()
        started, (reader, writer) = time.monotonic(), os.pipe()
        assert forked(self.line, lambda *_: os.write(writer, b".")) == 0
        self.seconds, self.changes = time.monotonic() - started, len(os.read(reader, 2**16))
        self.after = visible()
        assert self.after != self.before

    def reset(self):
        os.chdir(self.base.parent)
        shutil.rmtree("trial", ignore_errors=True)
        os.chdir(shutil.copytree(self.base, "trial"))

    def check(self):
        (files, history), (old, _), (new, wanted) = visible(), self.before, self.after
        for name in files | old | new:
            whole = [old.get(name), new.get(name)] + [None] * ("_reports" in name)
            assert files.get(name) in whole, f"{self.name}: {name} is neither the old one nor the new one"
        assert set(history) <= set(wanted)

        assert forked(self.line) == 0
        files, history = visible()
        assert files == new, f"{self.name}: the rerun's result differs"
        # An apply that had finished is recorded again by the next one.
        assert sorted(history) == sorted(wanted) or (self.line.startswith("apply") and history[:-1] == wanted)
        assert not (leftovers := list(Path().rglob(".scalegate-*"))), f"{self.name}: {leftovers} are left"

    def kill(self, chance, timed):
        self.reset()
        if timed:
            return forked(self.line, kill_after=chance.uniform(0, self.seconds))
        countdown = itertools.count(-chance.randrange(self.changes))
        return forked(self.line, lambda *_: next(countdown) or os.kill(os.getpid(), signal.SIGKILL))

    def fail(self, number, after, under):
        """From some change on, nothing more can be created in a folder."""
        countdown = itertools.count(-after)

        def refuse(path, creates):
            if next(countdown) >= 0 and creates and under in path:
                raise OSError(number, os.strerror(number))

        self.reset()
        return forked(self.line, refuse)


def campaign(kills, seed=0):
    chance, counts = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        (base := Path(folder, "base")).mkdir()
        os.chdir(base)
        prepare()
        trials = [Trial(name, base) for name in COMMANDS]
        for number, trial in zip(range(kills), itertools.cycle(trials)):
            while trial.kill(chance, timed=number % 2) != -signal.SIGKILL:  # it ended first
                pass
            trial.check()
            counts[f"killed: {trial.name}"] += 1
        for _, trial in zip(range(max(kills // 4, len(trials))), itertools.cycle(trials)):
            assert trial.fail(errno.ENOSPC, chance.randrange(trial.changes), "") in (0, 2)
            trial.check()
            counts["full disk"] += 1
        for trial in trials:
            assert trial.fail(errno.EROFS, 0, "artifacts") == 2
            assert trial.line.startswith("apply") or visible() == trial.before
            trial.check()
            counts["read-only store"] += 1
        os.chdir("/")
    return counts


if __name__ == "__main__":
    print(json.dumps(campaign(*map(int, sys.argv[1:]))))
