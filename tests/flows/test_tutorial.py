"""The tutorial, followed from top to bottom. It prints what the page shows, and its story happens."""

import os
import pickle
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

import scalegate

ROOT = Path(__file__).parents[2]
STEP = re.compile(r"(?ms)^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?")
OR_EXIT_CODE = ' || echo "exit code $?"'
RESTED = 3600


class Reader:
    """Runs scalegate in this process, against the tests' server: a server for each `run` would take a minute."""

    def __init__(self, cli, capsys, monkeypatch):
        self.cli, self.capsys, self.monkeypatch = cli, capsys, monkeypatch
        self.variables = {}
        self.sweeps = []
        """After each sweep: the feed's status, and the version of each published batch."""

    def python(self, code):
        self.capsys.readouterr()
        exec(code, self.variables)
        return self.capsys.readouterr().out

    def sh(self, code):
        return "".join(
            self._scalegate(line) if line.startswith("scalegate ") else self._shell(line) for line in code.splitlines()
        )

    def _scalegate(self, line):
        ran = self.cli(*shlex.split(line.removesuffix(OR_EXIT_CODE))[1:])
        assert bool(ran.code) == line.endswith(OR_EXIT_CODE), ran
        if line.startswith("scalegate run"):
            files = Path("output/data").glob("*.parquet")
            versions = {file.stem: pq.read_schema(file).metadata[b"scalegate.version"].decode() for file in files}
            self.sweeps.append((scalegate.Feed("config.yaml").status(), versions))
        return ran.out + (f"exit code {ran.code}\n" if ran.code else "")

    def _shell(self, line):
        script = f'{line}\necho "$PWD" >&2; echo "$DATA" >&2'
        done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        folder, data = done.stderr.splitlines()
        self.monkeypatch.chdir(folder)
        self.monkeypatch.setenv("DATA", data)
        for file in Path().glob("incoming/*"):
            if (written := file.stat().st_mtime) > time.time() - RESTED:  # so that no sweep waits for it to settle
                os.utime(file, (written, written - RESTED))
        return done.stdout


def shows(shown, printed):
    """`...` stands for any text, or for any lines."""
    return re.fullmatch(".*".join(re.escape(part.strip()) for part in shown.split("...")), printed.strip(), re.DOTALL)


def test_a_fault_is_held_a_change_is_accepted_and_a_refit_takes_over(api, here, cli, capsys, monkeypatch):
    shutil.copytree(ROOT / "examples", here / "clone/examples")
    monkeypatch.chdir(here / "clone")
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # or `run` would set it for good
    reader = Reader(cli, capsys, monkeypatch)
    for language, code, shown in STEP.findall((ROOT / "docs/tutorial.md").read_text()):
        printed = getattr(reader, language)(code)
        assert shows(shown, printed), f"docs/tutorial.md shows:\n{shown}\nBut {code}printed:\n{printed}"

    statuses, published = zip(*reader.sweeps, strict=True)
    first, fault, corrected, summer, accepted, refitted = statuses
    assert [len(each) for each in published] == [1, 1, 2, 5, 6, 7]
    assert [(each.batch, each.column, each.kind) for each in fault.held] == [
        ("2013-04-04.csv", "pressure", "unit_change")
    ]
    assert ([each.column for each in summer.episodes], summer.held) == (["temp"], ())
    assert all(status.ok for status in (first, corrected, accepted, refitted))
    assert [set(each.values()) for each in published[-2:]] == [{"v1"}, {"v2"}]

    model, last_day = pickle.loads(Path("model.pickle").read_bytes()), "2013-07-02.csv"
    scaled = pd.read_parquet(f"output/data/{last_day}.parquet")[model[0].fitted.features]
    assert model.predict(f"incoming/{last_day}").tolist() == model[-1].predict(scaled.astype(float)).tolist()
