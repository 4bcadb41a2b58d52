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
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from urllib.parse import urlsplit

import httpx
import psutil
from filelock import FileLock
from prefect import get_client
from prefect.settings import (
    PREFECT_API_REQUEST_TIMEOUT,
    PREFECT_API_URL,
    PREFECT_CLIENT_MAX_RETRIES,
    PREFECT_UI_URL,
    get_current_settings,
    temporary_settings,
)

from scalegate import ConfigError, ScalegateError, StorageError
from scalegate_flows import internals
from scalegate_flows.background import abort, watchdog

START_SECONDS, STOP_SECONDS = 300, 15
# A server is lost once it misses this many checks in a row: in 40 to 50 seconds, which is time enough for a restart.
CHECK_SECONDS, MAX_MISSED_CHECKS = 10, 4
# The variable by which `serve` names itself to the runs that it starts.
SERVE_PID = "SCALEGATE_SERVE_PID"
OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)  # Windows has no sessions


@contextmanager
def connected(ui_port: int | None = None) -> Iterator[str | None]:
    """Yield the UI's address, if there is a UI. A server that this starts has one only if `ui_port` is given.

    If the server is lost, this whole process exits, so that a supervisor can start it again.
    """
    settings = get_current_settings()
    if settings.api.url and (fault := _fault()):
        raise StorageError(
            f"PREFECT_API_URL: {fault}. Start it or check the credentials, or unset the URL to use a local server."
        )
    server = nullcontext(settings.ui_url) if settings.api.url else _local_server(ui_port)
    with server as ui_url, _watched():
        yield ui_url


def ending_with_serve() -> AbstractContextManager[None]:
    """A run that outlived the `serve` that started it could not be cancelled, and may have lost its server too."""

    def orphaned() -> str | None:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(int(os.environ[SERVE_PID])).status() != psutil.STATUS_ZOMBIE:
                return None
        return "serve: it has ended, so its run ends too."

    return watchdog(1, orphaned) if SERVE_PID in os.environ else nullcontext()


@contextmanager
def _watched() -> Iterator[None]:
    """Left alone, Prefect's client tries each request for minutes, and then goes on to the next."""
    missed = 0

    def lost() -> str | None:
        nonlocal missed
        missed = missed + 1 if (fault := _fault()) else 0
        if missed < MAX_MISSED_CHECKS:
            return None
        return f"Prefect: {fault}, {missed} times in a row. Check it, and run again."

    with watchdog(CHECK_SECONDS, lost):
        try:
            yield
        except Exception as error:
            if not isinstance(error, ScalegateError) and (fault := _fault()):
                abort(f"Prefect: {fault}. Check it, and run again.")
            raise
        finally:
            internals.send_queued(STOP_SECONDS)


def _fault() -> str | None:
    """What is wrong with the server, after one try."""
    try:
        with (
            temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0, PREFECT_API_REQUEST_TIMEOUT: CHECK_SECONDS}),
            get_client(sync_client=True) as client,
        ):
            client.read_flows(limit=1)  # unlike the health check, this needs the database and the right credentials
    except (httpx.HTTPError, RuntimeError, ValueError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        address = urlsplit(get_current_settings().api.url or "").netloc.rpartition("@")[2]
        return f"the server at {address} {f'answered {status}' if status else 'did not answer'}"
    return None


@contextmanager
def _local_server(ui_port: int | None) -> Iterator[str | None]:
    try:
        with socket.create_server(("127.0.0.1", ui_port or 0)) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError):
        raise ConfigError(
            f"--port: {ui_port} is not free. Choose another, or set PREFECT_API_URL if a Prefect server has it."
        ) from None
    address = f"http://127.0.0.1:{port}"
    settings = get_current_settings()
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
    with tempfile.TemporaryFile("w+", errors="replace") as log, ExitStack() as stack:
        # Two servers must not create or migrate the database at once.
        with FileLock(settings.home / "scalegate-start.lock"):
            # In its own session, so that it outlives a Ctrl-C for long enough to record how the runs ended.
            server = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
                creationflags=OWN_GROUP,
            )
            stack.callback(_stop, server)
            deadline = time.monotonic() + START_SECONDS
            while not _is_up(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    last = log.read().strip().splitlines()[-3:]
                    raise StorageError(f"{settings.home}: Prefect's server did not start. It said: {' '.join(last)}")
                time.sleep(0.1)

        died = "Prefect: the local server died (exit code {}). Run again."
        stack.enter_context(watchdog(1, lambda: None if server.poll() is None else died.format(server.returncode)))
        with temporary_settings({PREFECT_API_URL: f"{address}/api", PREFECT_UI_URL: address}):
            yield None if ui_port is None else address


def _stop(server: subprocess.Popen[bytes]) -> None:
    """It ends when its input closes, unless it is frozen."""
    try:
        server.communicate(timeout=STOP_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()


def _is_up(port: int) -> bool:
    """The server listens only once it is ready."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _serve(port: int, with_ui: bool) -> None:
    """The server's own process. Its input closes when its parent ends, even by kill -9."""
    gc.set_threshold(100_000)  # start-up makes many objects and little garbage
    import uvicorn

    app = internals.server_app(with_ui)
    server = uvicorn.Server(uvicorn.Config(app, "127.0.0.1", port, log_level="error", timeout_graceful_shutdown=2))

    # On Windows, loading a library waits for any read of the standard input to end.
    parent = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())

    def stop_with_parent() -> None:
        os.read(parent, 1)
        server.should_exit = True
        time.sleep(STOP_SECONDS)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run()
    os._exit(0)  # tearing down Prefect's modules takes a second, and saves nothing
