"""One real `scalegate serve`, with the Prefect server that it starts, for all of these tests."""

import json
import os
import re
import shutil
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import free_port, program, running

REPOSITORY = Path(__file__).parents[2]
COMMAND = [sys.executable, "-c", "from scalegate.cli import main; main()"]
PATIENCE = 120_000  # milliseconds
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Read in one step, since the UI may draw a page twice.
DRAWN = """() => {
    const page = document.querySelector("[data-testid=markdown-display]");
    const pictures = [...(page?.querySelectorAll("img") ?? [])];
    const isDrawn = page?.innerText && pictures.every(each => each.naturalWidth);
    return isDrawn && [page.innerText, pictures.map(each => each.alt)];
}"""
PROMPT = {
    "PREFECT_RUNNER_POLL_FREQUENCY": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.3",
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "1",
}


@dataclass
class Api:
    url: str
    folder: Path

    def post(self, path, **body):
        def ask():
            answer = httpx.post(f"{self.url}/{path}", json=body, timeout=60, trust_env=False)
            return answer.status_code != 503 and answer  # SQLite is busy; Prefect's own client tries again too

        answer = self.until(ask).raise_for_status()
        return answer.json() if answer.content else None

    def webhook(self, name, url):
        """Save a notification block, and return the setting that names it."""
        from prefect.blocks.notifications import CustomWebhookNotificationBlock
        from prefect.settings import temporary_settings

        fields = {"subject": "{{subject}}", "body": "{{body}}"}
        with temporary_settings({"api.url": self.url}):
            CustomWebhookNotificationBlock(name="tests", url=url, json_data=fields).save(name)
        return f"custom-webhook/{name}"

    def run(self, run_id):
        [run] = self.post("flow_runs/filter", flow_runs={"id": {"any_": [str(run_id)]}})
        return run

    def deployment(self, pipeline, verb):
        wanted = {"flows": {"name": {"any_": [f"scalegate-{verb}"]}}, "deployments": {"name": {"any_": [pipeline]}}}
        return self.post("deployments/filter", **wanted)[0]["id"]

    def overview(self, pipeline):
        [only] = self.post("artifacts/filter", artifacts={"key": {"any_": [f"{pipeline}-overview"]}})
        return only

    def children(self, run_id):
        runs = self.post("flow_runs/filter", flow_runs={"parent_flow_run_id": {"any_": [str(run_id)]}})
        return {run["name"]: run for run in runs}

    def artifacts(self, run_id):
        found = self.post("artifacts/filter", artifacts={"flow_run_id": {"any_": [str(run_id)]}})
        return {artifact["key"]: artifact["data"] for artifact in found}

    def logs(self, run_id):
        """Those of a finished run. They arrive a little after it ends."""

        def whole():
            logs = self.post("logs/filter", logs={"flow_run_id": {"any_": [str(run_id)]}})
            return any("Finished in" in log["message"] and not log["task_run_id"] for log in logs) and logs

        return [(log["level"], log["message"]) for log in self.until(whole)]

    def events(self, pipeline, name):
        wanted = {"event": {"name": [f"scalegate.{name}"]}, "resource": {"id": [f"scalegate.pipeline.{pipeline}"]}}
        return [each["payload"] for each in self.until(lambda: self.post("events/filter", filter=wanted)["events"])]

    @staticmethod
    def until(ask):
        deadline = time.monotonic() + 180
        while not (answer := ask()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.2)
        return answer


class Browser:
    """Prefect's UI in Chromium. It has a thread of its own, since Prefect would take its event loop for ours."""

    def __init__(self, address):
        self.address, self._thread, self._stack = address, ThreadPoolExecutor(1), ExitStack()
        self._do(self._start, program("chromium", "chromium-browser", "google-chrome"))

    def artifact(self, key):
        """The text of the newest under a key, and the titles of its pictures, all of which must have been drawn."""
        return self._do(self._artifact, key)

    def find(self, path, text):
        self._do(lambda: self._open(path).get_by_text(text).first.wait_for())

    def submit(self, deployment, fields):
        """Fill in a deployment's form, and return the id of the run."""
        return self._do(self._submit, deployment, fields)

    def close(self):
        self._do(self._stack.close)
        self._thread.shutdown()

    def _do(self, action, *arguments):
        return self._thread.submit(action, *arguments).result()

    def _start(self, path):
        chromium = self._stack.enter_context(sync_playwright()).chromium
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = chromium.launch(executable_path=path, args=[*OFFLINE, only_loopback, "--no-proxy-server"])
        self._page = self._stack.enter_context(browser).new_page(reduced_motion="reduce")
        self._page.set_default_timeout(PATIENCE)

    def _open(self, path):
        self._page.goto(f"{self.address}/{path}")
        return self._page

    def _artifact(self, key):
        self._open(f"artifacts/key/{key}").locator("a[href*='/artifacts/artifact/']").first.click()
        return self._page.wait_for_function(DRAWN).json_value()

    def _submit(self, deployment, fields):
        page = self._open(f"deployments/deployment/{deployment}/run")
        expect(page.get_by_label(re.compile("^config"))).not_to_be_empty(timeout=PATIENCE)
        for name, text in fields.items():
            page.get_by_label(re.compile(f"^{name}")).fill(text)
        while True:
            with page.expect_response(lambda answer: "create_flow_run" in answer.url) as answer:
                page.get_by_role("button", name="Submit").click()
            if answer.value.status != 503:  # SQLite is busy
                return answer.value.json()["id"]


def _example(folder):
    for name in ("examples", "schemas"):
        shutil.copytree(REPOSITORY / name, folder / name)
    shutil.copy(REPOSITORY / "prefect.yaml", folder)
    (folder / "config.yaml").write_text((REPOSITORY / "config.yaml").read_text() + "flows: {settle_seconds: 0}\n")
    return folder


def _environment(home):
    """With no trace of the developer's own Prefect."""
    return {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")} | {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "no_proxy": "127.0.0.1",
    }


@pytest.fixture
def example(here):
    return _example(here)


@pytest.fixture
def shell(here):
    """The command and the environment that run scalegate with a fresh Prefect home."""
    return COMMAND, _environment(here / "prefect-home")


@pytest.fixture
def serving(example, shell):
    """Start `scalegate serve` on the example, as often as a test likes, with one Prefect home and one port."""
    port, started = free_port(), []

    def start(*arguments):
        command, environment = [*COMMAND, "serve", "--port", str(port), *arguments], shell[1] | PROMPT
        with open("serve.log", "w") as log:
            started.append(psutil.Popen(command, stdout=log, stderr=log, env=environment))
        Api.until(lambda: started[-1].poll() is not None or "The Prefect UI" in Path("serve.log").read_text())
        assert started[-1].poll() is None, Path("serve.log").read_text()
        return started[-1], Api(f"http://127.0.0.1:{port}/api", example)

    yield start
    for process in started:
        if process.poll() is None:
            process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The example and a second pipeline, with sweeps due every ten seconds. They are paused, for a test to resume."""
    folder, port = _example(tmp_path_factory.mktemp("served")), free_port()
    api = Api(f"http://127.0.0.1:{port}/api", folder)
    environment = _environment(folder / "prefect-home") | PROMPT
    (folder / "second.yaml").write_text("name: second\nbatches: in\nstore: second/store\noutput: second/output")

    def ready():
        first, second = api.post("deployments/filter", flows={"name": {"any_": ["scalegate-sweep"]}})
        for sweep in (first, second):
            api.post(f"deployments/{sweep['id']}/pause_deployment")

    def interrupt(process):
        process.send_signal(signal.SIGTERM)
        process.wait(60)

    command = [
        *COMMAND,
        "serve",
        "--port",
        str(port),
        "--cron",
        "* * * * * */10",
        "-c",
        "config.yaml",
        "-c",
        "second.yaml",
    ]
    with running(command, folder, ready, interrupt, env=environment):
        yield api
    assert "unexpected exception" not in (folder / "server.log").read_text()  # though a sweep failed
    with pytest.raises(httpx.ConnectError):  # the server went with it
        api.post("flows/filter")


@pytest.fixture
def api(served):
    """Flows that are called in this process talk to that server, and persist whatever they can."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import temporary_settings

    settings = {
        "api.url": served.url,
        "home": served.folder / "prefect-home",
        "logging.to_api.batch_interval": 0.1,
        "results.persist_by_default": True,
        "results.local_storage_path": served.folder / "results",
    }
    with temporary_settings(settings):
        yield served
        EventsWorker.drain_all()
        APILogWorker.drain_all()


@pytest.fixture
def browser(served):
    opened = Browser(served.url.removesuffix("/api"))
    yield opened
    opened.close()


@pytest.fixture
def receiver():
    """A webhook on loopback: its URL, and the JSON that it was sent."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()
