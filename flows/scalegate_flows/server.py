"""The Prefect server that the flows talk to: the user's own, or else one on loopback that ends with this process."""

import gc
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import httpx
from filelock import FileLock
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, PREFECT_UI_URL, get_current_settings, temporary_settings

from scalegate import ConfigError, StorageError

START_SECONDS, STOP_SECONDS = 300, 15


@contextmanager
def connected(ui_port: int | None = None) -> Iterator[str | None]:
    """Yield the UI's address, if there is a UI. A server that this starts has one only if `ui_port` is given."""
    settings = get_current_settings()
    if settings.api.url:
        _require_answer(settings.api.url)
        yield settings.ui_url
        return
    with (
        _local_server(ui_port) as address,
        temporary_settings({PREFECT_API_URL: f"{address}/api", PREFECT_UI_URL: address}),
    ):
        try:
            yield None if ui_port is None else address
        finally:
            EventsWorker.drain_all(STOP_SECONDS)
            APILogWorker.drain_all(STOP_SECONDS)


def _require_answer(url: str) -> None:
    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)  # unlike the health check, this needs the right credentials
    except (httpx.HTTPError, RuntimeError, ValueError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        raise StorageError(
            f"PREFECT_API_URL: the server at {urlsplit(url).netloc.rpartition('@')[2]} "
            f"{f'answered {status}' if status else 'did not answer'}. "
            "Start it or check the credentials, or unset the URL to use a local server."
        ) from None


@contextmanager
def _local_server(ui_port: int | None) -> Iterator[str]:
    try:
        with socket.create_server(("127.0.0.1", ui_port or 0)) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError):
        raise ConfigError(
            f"--port: {ui_port} is not free. Choose another, or set PREFECT_API_URL if a Prefect server has it."
        ) from None
    address, settings = f"http://127.0.0.1:{port}", get_current_settings()
    environment = {
        **os.environ,
        **settings.to_environment_variables(exclude_unset=True),
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_API_URL": f"{address}/api",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # Prefect's default would let any page in the user's browser start runs.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": address,
    }
    command = [sys.executable, "-P", "-c", f"import {__name__} as m; m._serve({port}, {ui_port is not None})"]
    settings.home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile("w+") as log, ExitStack() as stack:
        # Two servers must not create or migrate the database at once.
        with FileLock(settings.home / "scalegate-start.lock"):
            # In its own session, so that it outlives a Ctrl-C for long enough to record how the runs ended.
            server = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, start_new_session=True
            )
            stack.enter_context(server)  # leaving closes its input, and waits
            deadline = time.monotonic() + START_SECONDS
            while not _is_up(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    last = log.read().strip().splitlines()[-3:]
                    raise StorageError(f"{settings.home}: Prefect's server did not start. It said: {' '.join(last)}")
                time.sleep(0.1)
        yield address


def _is_up(port: int) -> bool:
    """The server listens only once it is ready."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _serve(port: int, with_ui: bool) -> None:
    """The server's own process. Its input closes when its parent ends, even by kill -9."""
    gc.set_threshold(100_000)  # start-up makes many objects and little garbage
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not with_ui, final=True)
    server = uvicorn.Server(uvicorn.Config(app, "127.0.0.1", port, log_level="error", timeout_graceful_shutdown=2))

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True
        time.sleep(STOP_SECONDS)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run()
    os._exit(0)  # tearing down Prefect's modules takes a second, and saves nothing
