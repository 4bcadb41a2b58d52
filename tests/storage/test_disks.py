"""Disks and consoles that are not Linux's."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from scalegate.storage import atomic
from scalegate.storage.location import Location
from scalegate.storage.scratch import abandoned, scratch

TABLE = "気温\n" + "".join(f"{n % 17}.5\n" for n in range(100))


def refusing(number):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    return refuse


@pytest.mark.parametrize("number", [errno.EPERM, errno.ENOTSUP, errno.ENOSYS])
def test_a_disk_without_hard_links_works_and_never_overwrites(cli, monkeypatch, number):
    monkeypatch.setattr(os, "link", refusing(number))
    monkeypatch.setattr(os, "fsync", refusing(errno.EINVAL))
    Path("t.csv").write_text(TABLE, "utf-8")
    assert [cli(*line.split()).code for line in ("init t.csv", "fit", "apply t.csv --out o.csv")] == [0, 0, 0]
    for name in "abcde":
        with ThreadPoolExecutor(8) as pool:
            wins = list(pool.map(atomic.create, [Location.of(name)] * 8, [b"%d" % n for n in range(8)]))
        assert (sum(wins), Path(name).read_bytes()) == (1, b"%d" % wins.index(True))
    assert {path.name for path in Path().rglob(".*")} <= {".gitignore"}


def test_a_folder_in_use_is_kept_and_one_of_a_killed_run_is_cleared(here):
    script = "from scalegate.storage.scratch import *\nwith scratch(Location.of('.')): print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        assert not abandoned(Location.of("."))
        run.kill()
    with scratch(Location.of(".")):
        pass
    assert not os.listdir()


def test_a_console_of_another_code_page_can_print_any_name(here):
    Path("気温.csv").write_text(TABLE, "utf-8")
    command = [sys.executable, "-c", "from scalegate.cli import main; main()", "fit", "気温.csv"]
    ran = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, input=b"", capture_output=True)
    assert (ran.returncode, rb"\u6c17\u6e29" in ran.stdout) == (0, True)


def test_paths_may_have_the_system_s_own_separator(cli):
    Path("in/k=1").mkdir(parents=True)
    Path("in/k=1/a.csv").write_text(TABLE, "utf-8")
    assert cli("init", Path("in/*/*.csv").absolute(), "-c", Path("project/config.yaml")).code == 0
    assert "train: ../in/*/*.csv" in Path("project/config.yaml").read_text("utf-8")
    assert cli("fit", "-c", Path("project/config.yaml")).code == 0
