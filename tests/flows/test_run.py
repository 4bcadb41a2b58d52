import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from servers import free_port


def test_two_runs_at_once_on_a_fresh_prefect_home_share_out_the_example(example, shell):
    command, environment = shell
    options = {"env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    runs = [subprocess.Popen([*command, "run", "--fit", "--held-ok", *more], **options) for more in ([], ["--json"])]
    (text, noise), (document, _) = [run.communicate(timeout=600) for run in runs]
    assert ([run.returncode for run in runs], noise) == ([0, 0], "Starting Prefect...\n")
    altered = "FAIL examples/weather/incoming/2013-04-04-altered"
    in_json = [each for each in json.loads(document)["batches"] if each["state"] == "processed"]
    assert text.count("scaled rows: output/data/") + len(in_json) - (altered not in text) == 3

    reports = {path.name[:10]: json.loads(path.read_text()) for path in Path("output/_reports").iterdir()}
    warned = {
        day: {(each["column"], each["kind"] == "unit_change") for each in own["findings"] if each["severity"] == "warn"}
        for day, own in reports.items()
    }
    assert warned["2013-02-12"] == {("wind_speed", False)}
    assert warned["2013-04-02"] == set()
    assert "2013-04-04" not in warned
    assert ("temp", False) in warned["2013-07-18"]
    assert pd.read_parquet("output/_quarantine").wind_speed.tolist() == ["1048.36058"]
    assert len(pd.read_parquet("output")) == 3 * 72 - 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "the store has no version"),
        (["run", "-c", "other.yaml"], "other.yaml: No such file"),
        (["serve", "--cron", "nightly"], '--cron: "nightly" is not a cron schedule'),
        (["serve", "--timezone", "Mars/Olympus"], "--timezone: there is no zone"),
    ],
)
def test_a_mistake_is_told_before_any_server_starts(example, cli, arguments, message):
    ran = cli(*arguments)
    assert ran.code == 2
    assert message in ran.err


def test_a_server_that_is_down_is_named_without_its_password(example, shell):
    command, environment = shell
    address = f"127.0.0.1:{free_port()}"
    environment["PREFECT_API_URL"] = f"http://ann:hunter2@{address}/api"
    ran = subprocess.run([*command, "run", "--fit"], env=environment, capture_output=True, text=True)
    assert ran.returncode == 2
    assert f"the server at {address} did not answer" in ran.stderr
    assert "hunter2" not in ran.stderr
