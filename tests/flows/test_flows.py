"""All that needs the served Prefect is in this one file, so that it is started once."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from prefect import flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.flow_engine import run_flow
from prefect.flows import load_flow_from_entrypoint
from prefect.states import Pending, Running, Scheduled
from servers import free_port

import scalegate
import scalegate_flows as flows
from scalegate import Store
from scalegate.storage.location import Location
from scalegate_flows import batches, crashes, overview, turns, ui
from scalegate_flows.deployments import deployments

PRIVATE = "Ann Example, 12 High Street"
NOISE = re.compile("Traceback|nexpected exception|NoneType|Task run failed")


def table(path, seed, shift=0, count=100):
    Path(path).parent.mkdir(exist_ok=True)
    values = np.random.default_rng(seed).normal(shift, size=(count, 2))
    pd.DataFrame(values, columns=["x", "<img src=x>|b"]).to_csv(path, index=False)


def configure(**changes):
    config = yaml.safe_load(Path("config.yaml").read_text()) | changes
    Path("config.yaml").write_text(yaml.safe_dump(config))


@pytest.fixture
def name(here, api):
    """A fitted pipeline, with a name of its own."""
    name = uuid.uuid4().hex
    table("train.csv", 0, count=3000)
    Path("config.yaml").write_text("{train: train.csv, batches: in, flows: {settle_seconds: 0, retry_seconds: [0, 0]}}")
    configure(name=name, validation={"max_rejected": 0.1})
    Store().save(scalegate.fit(config="config.yaml"))
    return name


def notify_through(api, url):
    return {"notify": api.webhook(uuid.uuid4().hex, url), "settle_seconds": 0}


def test_a_deployment_runs_on_its_schedule_and_tells_of_a_dropped_file(api, receiver, monkeypatch):
    monkeypatch.chdir(api.folder)
    assert f"The Prefect UI is at {api.url.removesuffix('/api')}" in Path("server.log").read_text()
    url, received = receiver
    configure(batches="dropped", flows=notify_through(api, url))
    Store().save(scalegate.fit(config="config.yaml"))
    Path("dropped").mkdir()
    shutil.copy("examples/weather/incoming/2013-07-18.csv", "dropped/night.csv")
    Path("dropped/torn.csv").write_text("temp\n")

    [deployment] = api.post(
        "deployments/filter", flows={"name": {"any_": ["scalegate-sweep"]}}, deployments={"name": {"any_": ["weather"]}}
    )
    api.post(f"deployments/{deployment['id']}/resume_deployment")
    wanted = {"deployment_id": {"any_": [deployment["id"]]}, "state": {"name": {"any_": ["Failed"]}}}
    [sweep] = api.until(lambda: api.post("flow_runs/filter", flow_runs=wanted))
    api.post(f"deployments/{deployment['id']}/pause_deployment")

    assert (sweep["name"], sweep["auto_scheduled"]) == (
        "weather: 1 rejected, 1 warned; torn.csv rejected; drift in temp, dewp",
        True,
    )
    run = api.children(sweep["id"])["night.csv"]
    assert (run["state_type"], run["state_name"]) == ("COMPLETED", "Warned")
    assert "is higher than in training" in api.artifacts(run["id"])["weather-verdict"].partition("###")[0]
    [event] = api.events("weather", "batch.drifted")
    assert (event["batch"], event["findings"][0]["kind"]) == ("night.csv", "shift")
    assert [message["subject"] for message in received] == ["weather: 1 rejected, 1 warned (v1)."]
    assert "the scalegate-withdraw deployment (batch: torn.csv)" in received[0]["body"]
    assert "`scalegate" not in json.dumps([received, event, api.logs(run["id"]), api.artifacts(sweep["id"])])
    assert len(pd.read_parquet("output")) == 72


def test_an_episode_notifies_as_it_begins_and_ends_and_the_operator_s_flows_work(api, name, receiver):
    url, received = receiver
    configure(flows=notify_through(api, url))
    for number in range(3):
        table(f"in/{number}.csv", number + 1)
        pd.read_csv(f"in/{number}.csv").eval(f"x = x * {1000 if number < 2 else 1}").to_csv(
            f"in/{number}.csv", index=False
        )
        flows.sweep(return_state=True)
    assert [message["body"].splitlines()[1].split(":")[0].strip() for message in received] == ["fail", "info"]
    assert (len(api.events(name, "batch.rejected")), api.events(name, "episode.ended")[0]["batches"]) == (1, 2)

    assert [each.batch for each in flows.status().held] == ["0.csv", "1.csv"]
    assert flows.release("0.csv ", "checked by phone")[0].output
    flows.withdraw("1.csv")
    flows.accept("x", "a new sensor", until="2100-01-01")
    assert (flows.status().held, len(pd.read_parquet("output/data"))) == ((), 200)
    assert [each.action for each in Store().decisions.all()] == ["release", "withdraw", "accept"]


def test_every_parameter_is_typed_and_described(api):
    wanted = {"name": {"any_": ["weather"]}}
    served = api.until(lambda: len(found := api.post("deployments/filter", deployments=wanted)) == 7 and found)
    fields = [field for each in served for field in each["parameter_openapi_schema"]["properties"].values()]
    assert len(fields) == 23
    assert all(field["description"] and field["type"] for field in fields)


def test_each_verdict_has_its_state_and_free_text_stays_in_the_quarantine(api, name, receiver):
    url, received = receiver
    configure(flows=notify_through(api, url))
    table("in/clean.csv", 1)
    table("in/drifted {x}.csv", 2, shift=5)
    table("in/mixed.csv", 3)
    with open("in/mixed.csv", "a") as file:
        file.write(f'"{PRIVATE}",1\n')
    Path("in/bad.csv").write_text(f'x,<img src=x>|b\n"{PRIVATE}",1\n')

    state = flows.sweep(return_state=True)
    runs = api.children(state.state_details.flow_run_id)
    assert {batch: (run["state_type"], run["state_name"]) for batch, run in runs.items()} == {
        "bad.csv": ("FAILED", "Failed"),
        "clean.csv": ("COMPLETED", "Completed"),
        "drifted {x}.csv": ("COMPLETED", "Warned"),
        "mixed.csv": ("COMPLETED", "Warned"),
    }
    assert state.is_failed()
    assert state.message.startswith("1 rejected, 2 warned, 1 passed (v1). bad.csv: rejected: x is not")
    reason = runs["bad.csv"]["state"]["message"]
    assert (40, reason) in api.logs(runs["bad.csv"]["id"])
    assert (30, runs["mixed.csv"]["state"]["message"]) in api.logs(runs["mixed.csv"]["id"])
    assert any(
        "The bad rows, each with its reasons" in page for page in api.artifacts(runs["mixed.csv"]["id"]).values()
    )
    assert [event["reason"] for event in api.events(name, "batch.rejected")] == [reason]

    pages = [api.artifacts(run["id"])[f"{name}-verdict"] for run in runs.values()]
    assert all("### Parameters of v1" in page for page in pages)
    assert "<img" not in json.dumps([pages, received])
    told = [
        runs,
        pages,
        received,
        api.events(name, "batch.quarantined"),
        [api.logs(run["id"]) for run in runs.values()],
    ]
    assert len(received) == 1
    assert PRIVATE not in json.dumps(told)
    assert pd.read_parquet("output/_quarantine/mixed.csv.parquet").x.tolist() == [PRIVATE]

    again = flows.sweep(return_state=True)
    assert (again.name, again.message) == ("Warned", "Nothing is new (v1). Still rejected: bad.csv.")
    assert len(received) == 1
    assert api.run(again.state_details.flow_run_id)["name"].startswith(f"{name}: bad.csv rejected; drift in ")
    assert not api.artifacts(again.state_details.flow_run_id)


def test_in_a_backlog_each_batch_is_a_task_run_with_the_same_state_and_verdict(api, name, monkeypatch):
    monkeypatch.setattr(batches, "MAX_SUBFLOWS", 2)
    table("in/clean.csv", 1)
    table("in/drifted.csv", 2, shift=5)
    Path("in/bad.csv").write_text("x\n")
    run_id = str(flows.sweep(return_state=True).state_details.flow_run_id)

    def ended():
        wanted = {"name": {"like_": ".csv"}, "state": {"type": {"any_": ["COMPLETED", "FAILED"]}}}
        runs = api.post("task_runs/filter", flow_runs={"id": {"any_": [run_id]}}, task_runs=wanted)
        return len(runs) == 3 and runs

    runs = api.until(ended)
    states = {run["name"]: run["state_name"] for run in runs}
    assert states == {"bad.csv": "Failed", "clean.csv": "Completed", "drifted.csv": "Warned"}
    pages = api.post("artifacts/filter", artifacts={"key": {"any_": [f"{name}-verdict"]}})
    assert {page["task_run_id"] for page in pages} == {run["id"] for run in runs}


def test_an_overwritten_file_is_read_again_and_no_data_lands_in_prefect(api, name):
    for count in (60, 100):
        table("in/a.csv", 1, count=count)
        assert flows.sweep().outcomes[0].report.rows.read == len(pd.read_parquet("output")) == count
    assert flows.sweep(return_state=True).name == "Idle"
    assert not list(api.folder.glob("results/*"))


def test_a_refit_waits_with_its_diff_and_promotion_takes_effect_on_the_next_sweep(api, name, cli):
    table("train.csv", 5, shift=0.1, count=3000)
    state = flows.fit(return_state=True)
    assert (state.name, state.message) == ("Candidate", "Saved v2. v1 stays current until v2 is promoted.")
    assert "typical move" in api.artifacts(state.state_details.flow_run_id)[f"{name}-diff"]
    assert api.events(name, "version.saved") == [{"version": "v2", "current": "v1"}]

    table("in/a.csv", 1)
    assert flows.sweep().version == "v1"
    cli("promote", "v2")
    assert flows.sweep(reprocess=["a.csv"]).outcomes[0].report.version == "v2"
    assert api.overview(name)["description"] == "v2 is current. All is well."
    assert flows.batch("a.csv", version="v1", reprocess=True).report.version == "v1"
    assert flows.promote(rollback=True) == "v1"
    pages = api.post("artifacts/filter", artifacts={"key": {"like_": name}})
    claims = {each["key"]: re.findall(r"v\d(?= is current)|stays current|current version", str(each)) for each in pages}
    assert {key: set(found) for key, found in claims.items() if found} == {f"{name}-overview": {"v1"}}
    told = api.until(lambda: (events := api.events(name, "version.promoted")) and len(events) > 1 and events)
    assert sorted((each["action"], each["version"]) for each in told) == [("promote", "v2"), ("rollback", "v1")]


def test_a_fit_on_bad_data_fails_and_saves_nothing(name):
    Path("train.csv").write_text("x\n")
    state = flows.fit(return_state=True)
    assert state.is_failed()
    assert "empty" in state.message
    assert Store().versions() == ["v1"]


@pytest.mark.parametrize(("fault", "tries", "verdict"), [(errno.EIO, 3, "pass"), (errno.ENOSPC, 1, "error")])
def test_only_a_passing_fault_is_retried(api, name, monkeypatch, fault, tries, verdict):
    table("in/a.csv", 1)
    Path("in/bad.csv").write_text("x\n")
    opened, real = [], Location.open

    def failing(place, mode="rb"):
        opened.append(place.basename)
        if place.basename == "a.csv" and opened.count("a.csv") < 3:
            raise OSError(fault, os.strerror(fault))
        return real(place, mode)

    monkeypatch.setattr(Location, "open", failing)
    with pytest.raises(flows.SweepFailed) as failed:
        flows.sweep()
    assert failed.value.summary.verdicts == {verdict: 1, "fail": 1}
    assert (opened.count("a.csv"), opened.count("bad.csv")) == (tries, 1)
    assert (os.strerror(fault) in api.overview(name)["data"]) == (verdict == "error")


def test_a_bug_keeps_its_traceback_and_the_overview_says_that_sweeps_fail(api, name, monkeypatch):
    table("in/a.csv", 1)
    monkeypatch.setattr(scalegate.Sweep, "rescale", lambda _: 1 / 0)
    assert "Traceback" in str(api.logs(flows.sweep(return_state=True).state_details.flow_run_id))
    flows.status()
    assert api.overview(name)["description"] == "v1 is current. Needs attention: sweeps are failing."


def test_a_failure_to_report_undoes_nothing_and_logs_no_secret(api, name, monkeypatch):
    configure(flows=notify_through(api, f"http://127.0.0.1:{free_port()}/hook-secret"))
    monkeypatch.setattr(SyncPrefectClient, "create_artifact", lambda *_: 1 / 0)
    table("in/a.csv", 1, shift=5)
    state = flows.sweep(return_state=True)
    assert (state.name, len(pd.read_parquet("output"))) == ("Warned", 100)
    logs = str(api.logs(state.state_details.flow_run_id))
    assert "Could not publish the sweep artifact" in logs
    assert "Could not notify" in logs
    assert "hook-secret" not in logs


def test_a_database_password_reaches_no_log_or_parameter(api, name):
    url = f"postgresql://ann:hunter2@127.0.0.1:{free_port()}/sales"
    configure(batches={"url": url, "query": "select 1"})
    state = flows.sweep(return_state=True)
    assert state.is_failed()
    assert state.message.startswith("query on sales: ")
    run_id = str(state.state_details.flow_run_id)
    assert "hunter2" not in str([api.logs(run_id), api.run(run_id), api.overview(name)])
    assert api.run(run_id)["name"].startswith(f"{name}: the sweep could not run: query on sales")
    assert not any(NOISE.search(text) for _, text in api.logs(run_id) if " - Retry " not in text)


@pytest.mark.parametrize("in_the_way", ["output", "output/data/a.csv.parquet"])
def test_lasting_trouble_is_told_once_a_day_and_again_if_it_returns(api, name, receiver, monkeypatch, in_the_way):
    url, received = receiver
    configure(flows=notify_through(api, url))
    table("in/a.csv", 1)

    def sweeps(count):
        return [flows.sweep(return_state=True).name for _ in range(count)], len(received)

    Path(in_the_way).parent.mkdir(parents=True, exist_ok=True)
    Path(in_the_way).write_text("mine")
    assert sweeps(2) == (["Failed", "Failed"], 1)
    with monkeypatch.context() as tomorrow:
        tomorrow.setattr(overview, "REMINDER_SECONDS", 0)
        assert sweeps(1) == (["Failed"], 2)

    Path(in_the_way).rename("aside")
    Path("in/a.csv").rename("a.csv")
    assert sweeps(1) == (["Idle"], 2)
    shutil.rmtree(in_the_way, ignore_errors=True)
    Path("aside").rename(in_the_way)
    Path("a.csv").rename("in/a.csv")
    assert sweeps(1) == (["Failed"], 3)


def test_a_config_that_can_no_longer_be_read_is_told_once(api, name, receiver, monkeypatch):
    url, received = receiver
    configure(flows=notify_through(api, url))
    table("in/a.csv", 1)
    flows.sweep()
    monkeypatch.setenv("PREFECT__RUNTIME__DEPLOYMENT__NAME", name)
    Path("config.yaml").rename("moved.yaml")
    assert [flows.sweep(return_state=True).name for _ in range(2)] == ["Failed", "Failed"]
    assert ["config.yaml" in message["body"] for message in received] == [True]
    Path("moved.yaml").rename("config.yaml")
    flows.sweep()
    assert api.overview(name)["description"] == "v1 is current. All is well."


def test_silence_warns_every_time_and_notifies_once(api, name, receiver):
    Path("in").mkdir(exist_ok=True)
    url, received = receiver
    configure(flows=notify_through(api, url) | {"max_silence_hours": 1e-9})
    assert [flows.sweep(return_state=True).name for _ in range(2)] == ["Warned", "Warned"]
    assert len(received) == len(api.events(name, "batch.overdue")) == 1


def test_long_work_shows_its_progress(api, name, monkeypatch):
    monkeypatch.setattr(ui, "PROGRESS_SECONDS", 0)
    table("in/a.csv", 1, count=100_000)  # a small file is read in one go, with no progress to tell
    assert api.artifacts(flows.batch("a.csv", return_state=True).state_details.flow_run_id)[None] == 100


def test_as_subflows_they_give_the_parameters_of_the_library_and_the_command_line(api, example, cli):
    @flow(persist_result=False)
    def nightly():
        return flows.fit().version, flows.sweep().tally

    configure(name="nightly", batches="examples/weather/incoming/2013-??-??.csv")
    assert nightly() == ("v1", "2 warned, 1 passed")
    configure(engine={"chunk_rows": 500, "workers": 1})
    assert cli("fit", "--json").json["version"] == "v1"
    expected = scalegate.fit(config="config.yaml").parameters()
    pd.testing.assert_frame_equal(Store().load().parameters(), expected, check_exact=True)


def test_similar_names_get_valid_and_distinct_keys(api, name):
    keys = []
    table("in/a.csv", 1)
    for pipeline in ("Sales_Q1.v2", "sales-q1-v2", "売上"):
        configure(name=pipeline, store=f"stores/{pipeline}", output=f"outputs/{pipeline}")
        Store.from_config("config.yaml").save(scalegate.fit(config="config.yaml"))
        keys += api.artifacts(flows.batch("a.csv", reprocess=True, return_state=True).state_details.flow_run_id)
    assert len(set(keys)) == 2 * 3


def test_the_work_pool_file_names_real_flows(example):
    pooled = yaml.safe_load(Path("prefect.yaml").read_text())["deployments"]
    verbs = [flows.sweep, flows.fit, flows.promote, flows.status, flows.release, flows.withdraw, flows.accept]
    assert [load_flow_from_entrypoint(each["entrypoint"]) for each in pooled] == verbs
    assert not any("concurrency_limit" in each for each in pooled)


def test_a_worker_runs_what_the_work_pool_file_deploys(api, example, shell):
    Path("prefect.yaml").write_text(Path("prefect.yaml").read_text().replace("name: weather", "name: pooled"))
    configure(name="pooled", batches="examples/weather/incoming/2013-04-*.csv")
    Store().save(scalegate.fit(config="config.yaml"))

    def prefect(*arguments):
        command, environment = [sys.executable, "-m", "prefect", *arguments], shell[1] | {"PREFECT_API_URL": api.url}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    prefect("work-pool", "create", "scalegate", "--type", "process")
    prefect("--no-prompt", "deploy", "--all")
    for verb in ("sweep", "fit"):  # so that no scheduled run comes between
        api.post(f"deployments/{api.deployment('pooled', verb)}/pause_deployment")
    run_id = api.post(f"deployments/{api.deployment('pooled', 'sweep')}/create_flow_run")["id"]
    console = prefect("worker", "start", "--pool", "scalegate", "--run-once")

    run = api.run(run_id)
    assert (run["state_name"], run["work_pool_name"], len(pd.read_parquet("output"))) == ("Failed", "scalegate", 72)
    assert "pressure is about 100 times" in run["state"]["message"]
    assert not NOISE.search(console + str(api.logs(run_id)))


def test_a_sweep_on_s3_publishes_there_and_a_rejected_correction_leaves_its_output(api, name, s3, cli, monkeypatch):
    configure(batches=f"{s3}/in", store=f"{s3}/store", output=f"{s3}/output")
    table("in/a.csv", 1)
    (delivery := Location.of(f"{s3}/in/a.csv")).write(Path("in/a.csv").read_bytes())
    assert (flows.fit().version, flows.sweep().tally) == ("v1", "1 passed")

    delivery.write(b"x\n")
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # or the command would, for good
    ran = cli("run")
    assert (ran.code, len(pd.read_parquet(f"{s3}/output/data"))) == (1, 100)
    verdict = api.post("artifacts/filter", artifacts={"key": {"any_": [f"{name}-verdict"]}}, sort="CREATED_DESC")[0]
    told = [ran.out, verdict["data"], api.run(verdict["flow_run_id"])["state"]["message"], api.overview(name)["data"]]
    assert all("Its earlier output stands." in text for text in told)


def test_an_operator_sees_what_is_wrong_in_a_browser_and_mends_it_from_the_forms(api, name, client, browser):
    table("in/1 good.csv", 1)
    table("in/2 <b>.csv", 2)
    pd.read_csv("in/2 <b>.csv").mul([1, 1000]).to_csv("in/2 <b>.csv", index=False)
    sweep = flows.sweep(return_state=True).state_details.flow_run_id
    for deployment in deployments("config.yaml"):
        deployment.apply()

    def submit(verb, **fields):
        run = client.read_flow_run(browser.submit(api.deployment(name, verb), fields))
        return run_flow(getattr(flows, verb), run, run.parameters, return_type="state")

    text, pictures = browser.artifact(f"{name}-overview")
    assert "v1 is current" in text
    assert "the scalegate-release deployment (batch: 2 <b>.csv)" in text
    assert [title.partition(":")[0] for title in pictures] == ["<img src=x>|b", "x", "the feed"]
    text, pictures = browser.artifact(f"{name}-verdict")
    assert (text.split()[0], pictures) == ("Rejected", ["<img src=x>|b: share of rows by value"])
    browser.find(f"runs/flow-run/{sweep}", f"{name}: 1 rejected, 1 passed; 2 <b>.csv rejected")

    assert submit("status").name == "Warned"
    assert submit("release", batch="2 <b>.csv\n", reason="checked by phone").is_completed()
    assert submit("withdraw", batch="1 good.csv ").is_completed()
    assert submit("accept", column="<img src=x>|b", reason="now in grams\n").is_completed()
    assert submit("fit", last="1y").name == "Candidate"
    unset = submit("promote").state_details.flow_run_id
    api.logs(unset)
    browser.find(f"runs/flow-run/{unset}", "Set version to the one to promote (v2, v1), or turn on rollback")
    assert submit("promote", version="v2\n").message.startswith("Promoted v2.")
    text, _ = browser.artifact(f"{name}-overview")
    assert all(words in text for words in ("all is well", "v2 is current", "released", "withdrawn", "now in grams"))


@pytest.fixture
def client(api):
    with get_client(sync_client=True) as client:
        yield client


def test_a_deployment_whose_config_breaks_does_not_leave_all_well_in_the_overview(api, name, client):
    Path("in").mkdir()
    flows.status()
    run = client.create_flow_run_from_deployment(deployments("config.yaml")[0].apply(), state=Pending())
    configure(batchs="in")
    assert run_flow(flows.sweep, run, run.parameters, return_type="state").is_failed()
    assert "batchs" in api.overview(name)["data"]


def test_a_slot_that_leaked_holds_up_no_run(name, client):
    sweep = deployments("config.yaml")[0]
    limited = sweep.model_copy(update={"concurrency_limit": 1}).apply()
    assert client.read_deployment(limited).global_concurrency_limit
    assert client.read_deployment(sweep.apply()).global_concurrency_limit is None


def test_a_run_elsewhere_has_crashed_only_once_its_heartbeat_stops(api, name, client, receiver, monkeypatch):
    url, received = receiver
    configure(flows=notify_through(api, url))
    fit = deployments("config.yaml")[1].apply()
    dead, live = (client.create_flow_run_from_deployment(fit, state=Running()) for _ in range(2))
    turns.recover("config.yaml", name)
    assert client.read_flow_run(dead.id).state.is_running()

    since = datetime.now(UTC)
    crashes._beat(live)
    monkeypatch.setattr(crashes, "silence", lambda run: timedelta(hours=1) if run.updated < since else timedelta())
    for _ in range(2):
        turns.recover("config.yaml", name)
    assert [client.read_flow_run(run.id).state_name for run in (dead, live)] == ["Crashed", "Running"]
    assert [message["subject"] for message in received] == [f"{name}: a run crashed"]
    assert str(dead.id) in received[0]["body"]


def test_a_run_that_holds_its_lock_is_alive_however_silent(name, client, monkeypatch):
    run = client.create_flow_run_from_deployment(deployments("config.yaml")[0].apply(), state=Running())
    monkeypatch.setattr(crashes, "DEAD_AFTER", timedelta())
    with crashes.alive(run, "config.yaml"):
        turns.recover("config.yaml", name)
    assert client.read_flow_run(run.id).state.is_running()


def test_of_late_runs_only_the_latest_and_those_that_a_person_asked_for_are_kept(api, name, client):
    sweep, now = deployments("config.yaml", cron="0 0 * * *")[0].apply(), datetime.now(UTC)
    days = {"start_time": str(now - timedelta(days=4)), "end_time": str(now), "min_runs": 4, "max_runs": 4}
    api.post(f"deployments/{sweep}/schedule", **days)
    client.create_flow_run_from_deployment(sweep, state=Scheduled(scheduled_time=now - timedelta(days=9)))
    turns.recover("config.yaml", name)
    runs = crashes.deployed_runs(client, name, expected_start_time={"before_": now})
    assert [run.state.is_scheduled() for run in runs] == [True, False, False, False, True]


def test_a_run_waits_for_the_one_before_it_and_a_third_scheduled_one_is_skipped(api, name, client, monkeypatch):
    monkeypatch.setattr(turns, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(turns, "DOUBTFUL_AFTER", timedelta(hours=1))
    table("in/a.csv", 1)
    sweep = deployments("config.yaml")[0].apply()
    first = client.create_flow_run_from_deployment(sweep, state=Running())
    second = client.create_flow_run_from_deployment(sweep)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(copy_context().run, run_flow, flows.sweep, second, second.parameters, return_type="state")
        try:
            api.until(lambda: not client.read_flow_run(second.id).state.is_scheduled())
            third = client.create_flow_run_from_deployment(sweep, state=Running())
            third.auto_scheduled = True
            assert not turns.wait_for_turn(third, "config.yaml")
            assert not Path("output").exists()
        finally:
            client.delete_flow_run(first.id)
        assert waiting.result().message == "1 passed (v1)."
