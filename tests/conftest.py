import atexit
import json
import os
import shutil
import tempfile
from dataclasses import dataclass

import pytest

from scalegate.cli import run

# Collecting the tests imports Prefect, which would otherwise read and write the developer's own profile.
PREFECT_HOME = tempfile.mkdtemp(prefix="scalegate-tests-")
atexit.register(shutil.rmtree, PREFECT_HOME, ignore_errors=True)
os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false", PREFECT_HOME=PREFECT_HOME)
os.environ.pop("PREFECT_API_URL", None)


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not strict JSON"))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(here, capsys):
    """Run a command line in this process."""

    def ran(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return Ran(code, *capsys.readouterr())

    return ran
