"""Real processes, really killed."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import yaml

import scalegate

# A server that stops answering, and a command that has nothing to do but wait on it.
FREEZING = """
import http.server, os, subprocess, sys, threading, time

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        if frozen.is_set():
            time.sleep(600)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"[]")

    def log_message(self, *_):
        pass

frozen, web = threading.Event(), http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=web.serve_forever, daemon=True).start()
os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{web.server_port}/api"
os.environ["PREFECT_CLIENT_CSRF_SUPPORT_ENABLED"] = os.environ["PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED"] = "false"

from scalegate_flows import server

server.CHECK_SECONDS = 1
with server.connected():
    print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid, flush=True)
    frozen.set()
    time.sleep(600)
"""


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def configure(**changes):
    Path("config.yaml").write_text(yaml.safe_dump(yaml.safe_load(Path("config.yaml").read_text()) | changes))


def test_serve_is_killed_mid_sweep_and_restarted_and_then_loses_its_server(serving, receiver):
    url, received = receiver
    scalegate.Store().save(scalegate.fit(config="config.yaml"))
    Path("in").mkdir()
    shutil.copy("examples/weather/incoming/2013-07-18.csv", "in/a.csv")
    shutil.copy("examples/weather/incoming/2013-04-02.csv", "in/b.csv")
    os.utime("in/a.csv", (0, 0))
    notify = "custom-webhook/team"
    configure(batches="in", flows={"settle_seconds": 3600, "notify": notify})  # the sweep rests at b.csv

    serve, api = serving()
    api.webhook("team", url)
    [sweep] = api.until(lambda: api.post("deployments/filter", flows={"name": {"any_": ["scalegate-sweep"]}}))
    killed = api.post(f"deployments/{sweep['id']}/create_flow_run")["id"]
    api.until(lambda: api.children(killed).get("b.csv", {}).get("state_type") == "RUNNING")
    children = serve.children(recursive=True)
    serve.kill()
    api.until(lambda: all(has_ended(child.pid) for child in children))

    configure(flows={"settle_seconds": 0, "notify": notify})
    serve, api = serving("--cron", "* * * * * */5")
    api.until(Path("output/_reports/b.csv.json").exists)
    assert len(pd.read_parquet("output")) == 2 * 72
    [run] = api.post("flow_runs/filter", flow_runs={"id": {"any_": [killed]}})
    states = {name: batch["state_name"] for name, batch in api.children(killed).items()}
    assert (run["state_name"], states) == ("Crashed", {"a.csv": "Warned", "b.csv": "Crashed"})
    [alert] = received
    assert alert["subject"] == "weather: a run crashed"
    assert "a.csv: warned: temp is higher" in alert["body"]

    children = serve.children(recursive=True)
    [server] = [child for child in children if not has_ended(child.pid) and "_serve(" in " ".join(child.cmdline())]
    server.kill()
    assert serve.wait(60) == 2
    assert "the local server died" in Path("serve.log").read_text()
    api.until(lambda: all(has_ended(child.pid) for child in children))


def test_a_frozen_server_ends_the_command_and_its_children(shell):
    ran = subprocess.run([sys.executable, "-c", FREEZING], env=shell[1], capture_output=True, text=True, timeout=120)
    assert ran.returncode == 2
    assert "did not answer, 4 times in a row" in ran.stderr
    assert has_ended(int(ran.stdout))
