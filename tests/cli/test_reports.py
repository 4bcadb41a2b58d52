"""The CI gate and the report files, on the weather example."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from scalegate.cli import run

ROOT = Path(__file__).parents[2]
INCOMING = "examples/weather/incoming"
CLEAN, DRIFTED = f"{INCOMING}/2013-04-02.csv", f"{INCOMING}/2013-07-18.csv"


@pytest.fixture(scope="module")
def fitted_example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    for name in ("examples", "schemas"):
        shutil.copytree(ROOT / name, folder / name)
    assert run(["fit", "-c", str(shutil.copy(ROOT / "config.yaml", folder))]) == 0
    return folder


@pytest.fixture(autouse=True)
def example(fitted_example, here):
    shutil.copytree(fitted_example, here, dirs_exist_ok=True)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def documented(marker):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    return yaml.safe_load(next(block for block in blocks if marker in block))


def shell(commands, **variables):
    """The exit code of a job's commands, without the one that installs."""
    script = "\n".join(command for command in commands if not command.startswith("pip install"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(["sh", "-ec", script], env=os.environ | {"PATH": path} | variables).returncode


def test_check_writes_the_reports_asked_for_and_nothing_else(cli):
    before = files()
    ran = cli("check", CLEAN, DRIFTED, "--json", "--junit", "out/r.xml", "--markdown", "r.md", "--html", "r.html")
    written = {str(path): content.decode() for path, content in files().items() if before.get(path) != content}
    assert (ran.code, sorted(written)) == (0, ["out/r.xml", "r.html", "r.md"])
    assert [report["status"] for report in ran.json] == ["pass", "warn"]
    assert all(ran.json[1]["findings"][0]["message"] in unescape(text) for text in written.values())


def test_every_report_of_a_strict_check_agrees_with_its_exit_code(cli):
    ran = cli("check", DRIFTED, "--strict", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
    assert (ran.code, ran.out.splitlines()[-1]) == (1, "FAIL --strict allows no warning, and 1 batch warned")
    assert not any("Passed" in Path(name).read_text() for name in ("r.md", "r.html"))
    properties = {each.get("name"): each.get("value") for each in ElementTree.parse("r.xml").iter("property")}
    assert (properties["status"], properties["accepted"]) == ("fail", "0")


def test_each_quoted_glob_is_one_batch(cli):
    reports = cli("check", f"{INCOMING}/2013-04-*.csv", f"{INCOMING}/2013-07-*.csv", "--json").json
    assert [report["rows"]["read"] for report in reports] == [144, 72]


def test_an_earlier_report_is_replaced(cli):
    options = ["--strict", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html"]
    assert [cli("check", batch, *options).code for batch in (DRIFTED, CLEAN)] == [1, 0]
    assert not any("07-18" in Path(name).read_text() for name in ("r.xml", "r.md", "r.html"))


@pytest.mark.parametrize(
    ("command", "fact"),
    [
        (f"check {CLEAN} --junit {CLEAN}", "this command also uses"),
        (f"check --junit {DRIFTED} {CLEAN}", "a name for data"),
        (f"check {CLEAN} --html link", "this command also uses"),
        (f"check {INCOMING} --html {INCOMING}/r.html", "this command also uses"),
        (f"check {CLEAN} --markdown examples/weather/README.md", "not an earlier report"),
        (f"check {CLEAN} --markdown config.yaml", "not an earlier report"),
        (f"check {CLEAN} --junit r --markdown ./r", "this command also uses"),
        (f"check {CLEAN} --html schemas", "it is a folder"),
        (f"apply {CLEAN} --out parts --html parts/r.html", "this command also uses"),
        ("fit --html examples/weather/train.csv", "this command also uses"),
        ("history --html artifacts/v1.json", "this command also uses"),
        ("backtest examples/weather/train.csv --html schemas/weather.yaml", "not an earlier report"),
    ],
)
def test_a_report_replaces_nothing_else_and_is_refused_before_any_work(cli, command, fact):
    Path("link").symlink_to(CLEAN)
    before = files()
    ran = cli(*command.split())
    assert (ran.code, ran.out, files()) == (2, "", before)
    assert fact in ran.err


def test_a_path_that_cannot_be_written_is_explained(cli):
    ran = cli("check", CLEAN, "--junit", "config.yaml/r.xml")
    assert (ran.code, ran.err.split(":")[0]) == (2, "config.yaml/r.xml")


def test_a_missing_plotting_library_stops_the_job_before_it_starts(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "scalegate.render.charts", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    ran = cli("apply", CLEAN, "--out", "x.parquet", "--html", "r.html")
    assert (ran.code, Path("x.parquet").exists()) == (2, False)
    assert "[html]" in ran.err


def test_every_command_that_reports_writes_a_page(cli):
    Path("bad.csv").write_text("origin\nJFK\n")
    for command, heading in [
        ("fit", "Fitted weather v1"),
        ("fit bad.csv", "Rejected"),
        (f"apply {DRIFTED} --out x.parquet", "Passed with warnings"),
        ("apply bad.csv --out x.parquet", "Rejected"),
        ("history", "2 of 2 batches warned or failed"),
        ("backtest examples/weather/train.csv --train 0.9", "of 9 batches warned or failed"),
    ]:
        assert cli(*command.split(), "--html", "page.html").code == (heading == "Rejected")
        assert f"{heading}</h1>" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], "pandas pyarrow numpy"),
        (["check", CLEAN, "--junit", "r.xml", "--markdown", "r.md"], "matplotlib jinja2 sklearn scipy.stats prefect"),
    ],
)
def test_nothing_slow_is_imported_without_need(arguments, absent):
    code = "import sys, scalegate.cli; scalegate.cli.run(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    ran = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    assert not set(ran.stderr.split()) & set(absent.split())


def test_the_documented_github_job():
    steps = documented("runs-on")["jobs"]["data"]["steps"]
    Path("summary").touch()
    assert shell([step["run"] for step in steps if "run" in step], GITHUB_STEP_SUMMARY="summary") == 0
    assert "temp is higher than in training" in Path("summary").read_text()
    assert Path(steps[-1]["with"]["path"]).exists()


def test_the_documented_gitlab_job():
    job = documented("script:")["data"]
    assert shell(job["script"]) == 1
    assert int(ElementTree.parse(job["artifacts"]["reports"]["junit"]).getroot().get("failures")) >= 3


def test_the_documented_pre_commit_hook(cli):
    hook = documented("repos:")["repos"][0]["hooks"][0]
    Path(bad := f"{INCOMING}/bad.csv").write_text("origin\nJFK\n")
    assert [bool(re.search(hook["files"], name)) for name in (CLEAN, "config.yaml")] == [True, False]
    assert [cli(*shlex.split(hook["entry"])[1:], CLEAN, other).code for other in (DRIFTED, bad)] == [0, 1]
