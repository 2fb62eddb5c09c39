"""A Prefect server on 127.0.0.1 that ends with the process that started it.

Prefect's own launchers leave their server running after `kill -9`, and two of them that start
together race to migrate the database.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from tempfile import TemporaryFile
from typing import IO

import httpx
from prefect.settings import get_current_settings, temporary_settings

from hardgrasp.pipeline.errors import BuildError, warn
from hardgrasp.pipeline.runtime.folder import lock_at
from hardgrasp.pipeline.runtime.imports import quick_imports
from hardgrasp.pipeline.runtime.isolation import end_with_parent

HOST = "127.0.0.1"
"""The server has no password, so it listens on this machine alone."""
START_SECONDS = 180
"""How long a server may take to start. The first start builds its database."""
STOP_SECONDS = 10
"""How long a server gets to stop before it is killed."""


@contextmanager
def prefect_api(port: int | None = None, import_meanwhile: str = "") -> Iterator[str]:
    """Yields the address of the configured server's API, or else of one that it starts.

    With a `port` that is a full server, with the UI and the scheduler. Without, it is Prefect's
    light embedded one, on any free port. `import_meanwhile` names a module that is slow to import,
    and that is imported while the server starts.
    """
    settings = get_current_settings()
    if settings.api.url:
        if not _answers(settings.api.url):
            raise BuildError(
                f"no Prefect server answers at {settings.api.url}: "
                "start it, or unset PREFECT_API_URL"
            )
        yield settings.api.url
        return

    with TemporaryFile("w+") as log, ExitStack() as stack:
        with lock_at(settings.home / "hardgrasp-start.lock"):
            server = _Server(_free_port(port or 0), "full" if port else "embedded", log)
            stack.callback(server.stop)
            if import_meanwhile:
                with quick_imports():
                    import_module(import_meanwhile)
            server.wait_until_up()
        if not _is_up(server.port):
            log.seek(0)
            raise BuildError(f"Prefect's server did not start: {log.read()[-600:]}")
        threading.Thread(target=server.keep_up, daemon=True).start()
        stack.enter_context(temporary_settings({"api.url": server.url}))
        stack.callback(_flush)
        yield server.url


def wait_for_server(url: str) -> None:
    """Returns once the server at this address answers, however long that takes."""
    time.sleep(1)
    while not _answers(url):
        time.sleep(1)


class _Server:
    """A server in a child process, which runs this module. Its `kind` is full or embedded."""

    def __init__(self, port: int, kind: str, log: IO[str]) -> None:
        self.port = port
        self.url = f"http://{HOST}:{port}/api"
        self._kind = kind
        self._log = log
        self._stopped = threading.Event()
        self._process = self._launch()

    def wait_until_up(self) -> None:
        """Returns once the server listens, has ended, or has had its time."""
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            if _is_up(self.port):
                return
            time.sleep(0.2)

    def keep_up(self) -> None:
        """Starts the server again whenever it ends, until `stop` is called."""
        while not self._stopped.wait(1):
            if self._process.poll() is not None:
                warn("Prefect's server has ended; starting it again")
                self._process = self._launch()
                self.wait_until_up()

    def stop(self) -> None:
        self._stopped.set()
        self._process.terminate()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def _launch(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(self.port), self._kind, str(os.getpid())],
            env=os.environ | {"PREFECT_API_URL": self.url},
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,  # So that it can record the end of a run stopped by Ctrl-C.
        )


def _answers(url: str) -> bool:
    """Says whether a server gives any answer. Prefect's client explains a refusal by itself."""
    try:
        httpx.get(f"{url.rstrip('/')}/health", timeout=10)
    except httpx.TransportError as error:  # A starting container accepts, and then closes.
        return "CERTIFICATE" in str(error)  # Prefect may have been given one that we have not.
    return True


def _is_up(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _free_port(port: int) -> int:
    """Returns this port if it is free, and refuses it if not. For 0 it returns any free port."""
    try:
        with socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise BuildError(
            f"cannot use port {port} ({error}): choose another with --port, or set "
            "PREFECT_API_URL if a Prefect server is already there"
        ) from None


def _flush() -> None:
    """Sends queued logs and events while there is still a server to take them."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)


def _serve(port: str, kind: str, parent: str) -> None:
    """Runs the server in this process, until the process `parent` ends."""
    end_with_parent(int(parent))
    with quick_imports():
        import uvicorn
        from prefect.server.api.server import create_app

        app = create_app(ephemeral=kind == "embedded", final=True)
    uvicorn.run(app, host=HOST, port=int(port), log_level="error", timeout_graceful_shutdown=2)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
