"""Serves the viewer. Each browser page gets a view of its own."""

import socket
from pathlib import Path

import viser

from ..errors import BuildError
from .catalogue import Wanted, locate, open_catalogue
from .panel import Bookmark, Panel

HOST = "127.0.0.1"
"""The viewer has no password, so it listens on this machine alone."""
FIRST_PORT = 8080
"""The port that is tried first if the user names none. viser moves on if it is taken."""


class LocalServer(viser.ViserServer):
    """A viser server that can be reached only from this machine."""

    def request_share_url(self, verbose: bool = True) -> None:
        """Does nothing. viser would open a tunnel to a public address for any page that asks."""


def view(path: Path, port: int | None, wanted: Wanted) -> None:
    """Serves the viewer until it is interrupted."""
    server = serve(path, port, wanted)
    print(f"Open http://{HOST}:{server.get_port()} in a browser. Ctrl-C ends it.", flush=True)
    try:
        server.sleep_forever()
    except KeyboardInterrupt:
        server.stop()


def serve(path: Path, port: int | None, wanted: Wanted) -> LocalServer:
    """Starts the viewer's server in the background, and returns it."""
    locate(open_catalogue(path), wanted)  # What is missing or damaged is refused in the terminal.
    try:
        if port is not None:  # viser would take the next one without a word.
            with socket.create_server((HOST, port)) as probe:
                port = probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise BuildError(f"cannot use port {port} ({error}): choose another with --port") from None
    server = LocalServer(HOST, port or FIRST_PORT, label="hardgrasp", verbose=False)
    server.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
    server.gui.main_panel.dock_right()
    pages = _Pages(path, wanted)
    server.on_client_connect(pages.open)
    server.on_client_disconnect(pages.close)
    return server


class _Pages:
    """The open pages. viser cannot tell a reload, so a new page opens where the last one closed."""

    def __init__(self, path: Path, wanted: Wanted) -> None:
        self._path = path
        self._wanted = wanted
        self._open: dict[int, Panel] = {}
        self._closed: Bookmark | None = None

    def open(self, client: viser.ClientHandle) -> None:
        """Gives a newly connected page its panel, at the place where the last page was closed."""
        bookmark = self._closed
        self._closed = None
        panel = Panel(client, self._path, self._wanted)
        self._open[client.client_id] = panel
        panel.open(bookmark)

    def close(self, client: viser.ClientHandle) -> None:
        """Forgets a page that has disconnected, and keeps its place for the next one."""
        if panel := self._open.pop(client.client_id, None):
            self._closed = panel.bookmark()
