"""Serves a grasp planner to hardgrasp over HTTP. It needs only Python 3.7 or later and NumPy.

    python serve_planner.py my_planner.py:plan --port 8750 --weights model.pt

A message is a NumPy .npz, without pickles. When the planner asks the scene for a view, the reply
is that question, and the worker renders it. Scenes are planned one at a time, on the thread that
imported the planner. Off loopback, HARDGRASP_PLANNER_TOKEN must be set here and for hardgrasp.
"""

from __future__ import annotations

import argparse
import hashlib
import hmac
import importlib
import importlib.util
import io
import ipaddress
import json
import os
import queue
import socket
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

MOST_BYTES = 2**29
"""The size of the largest message that is read."""
PROTOCOL = 2
"""The version of the exchange, by which hardgrasp notices an outdated copy of this file."""
TOKEN = "HARDGRASP_PLANNER_TOKEN"
"""The environment variable that holds the secret which the server and the workers share."""


class Scene:
    """Objects at rest on a table, whose top is z = 0. Metres, in the table frame.

    Each view takes the camera's `width` and `height` in pixels (640, 480), its `focal` length
    (540), the `target` that it looks at (the origin), its `noise` (the standard deviation at
    0.5 m, which is never less than the benchmark's) and its `dropout` (the share of pixels with
    no reading).
    """

    def __init__(self, facts: dict[str, Any], ask: Callable[[str], dict[str, Any]]) -> None:
        self.seed = int(facts["seed"])
        self.hand = SimpleNamespace(**json.loads(str(facts["hand"])))
        """The gripper's fields, with its `pad_depth`."""
        self.weights = str(facts["weights"]) or None
        self.eyes = facts["eyes"]
        """(E, 3) the positions of the cameras that are used unless others are named."""
        self.walls = facts["walls"]
        """(W, 6) the centre and the half extents of each wall."""
        self.views = int(facts["views"])
        """The number of cameras that the benchmark sets, or 0 if it leaves that to the planner."""
        self._ask = ask
        self._surface: dict[str, Any] = {}

    @property
    def vertices(self) -> Any:
        """The vertices of the true surface. A benchmark reports that a planner has read them."""
        return self._from_mesh("vertices")

    @property
    def faces(self) -> Any:
        return self._from_mesh("faces")

    @property
    def mesh(self) -> Any:
        """The true surface of all the objects, as one `trimesh.Trimesh`."""
        return importlib.import_module("trimesh").Trimesh(self.vertices, self.faces, process=False)

    def depth(self, eye: Any = None, **camera: Any) -> SimpleNamespace:
        """Renders one view, with `depth`, `mask`, `instances`, `intrinsic` and `extrinsic`.

        A depth of 0 is no reading, and the mask marks the objects.
        """
        return SimpleNamespace(**self._view("depth", eye=eye, **camera))

    def cloud(self, eyes: Any = None, **options: Any) -> Any:
        """Returns (N, 3) points of the objects.

        Options: `table=True` adds the points of the table and the walls, `margin` adds only those
        that are seen within so many metres round the objects, and `count` sets their number.
        """
        return self._view("cloud", eyes=eyes, **options)["points"]

    def tsdf(self, eyes: Any = None, **options: Any) -> Any:
        """Returns a cube of distances from -1 to 1, positive outside and NaN where unseen.

        Options: its lowest corner `origin`, its `side`, `resolution`, and `truncation` in cells.
        """
        return self._view("tsdf", eyes=eyes, **options)["tsdf"]

    def _from_mesh(self, name: str) -> Any:
        self._surface = self._surface or self._view("mesh")
        return self._surface[name]

    def _view(self, kind: str, **options: Any) -> dict[str, Any]:
        return self._ask(json.dumps([kind, options], default=lambda a: np.asarray(a).tolist()))


def find(name: str) -> Callable[[Any], Any]:
    """Imports the function at `package.module:function` or `path/to/file.py:function`."""
    where, _, function = name.rpartition(":")
    if not where.endswith(".py"):
        sys.path.append(str(Path.cwd()))
        return getattr(importlib.import_module(where), function)
    path = Path(where).expanduser().resolve()
    sys.path.append(str(path.parent))  # For the modules beside it.
    spec = importlib.util.spec_from_file_location(f"_planner_{path.stem}", str(path))
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, function)


def digest(path: str | None) -> str:
    """Returns a file's SHA-256, or an empty string if there is no path."""
    return hashlib.sha256(Path(path).expanduser().read_bytes()).hexdigest() if path else ""


def code_of(function: Any) -> str:
    """Hashes the function's source file, and those that were imported from its folder.

    It returns an empty string if the function has no file.
    """
    files = {
        name: getattr(module, "__dict__", {}).get("__file__")
        for name, module in sys.modules.copy().items()
    }
    own = files.get(getattr(function, "__module__", ""))
    if not own or not Path(own).is_file():
        return ""
    folder = Path(own).resolve().parent
    near = {own} | {
        f for f in files.values() if f and folder in Path(f).parents and "site-packages" not in f
    }
    hashes = sorted(digest(file) for file in near if Path(file).is_file())
    return hashlib.sha256("".join(hashes).encode()).hexdigest()


def as_arrays(answer: Any) -> dict[str, Any]:
    """Turns what a planner returned into arrays of `poses` and `scores`."""
    if not isinstance(answer, (tuple, list)) or len(answer) != 2:
        raise TypeError(f"a planner returns (poses, scores), not {type(answer).__name__}")
    return {"poses": np.asarray(answer[0], float), "scores": np.asarray(answer[1], float)}


def pack(arrays: dict[str, Any]) -> bytes:
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def unpack(content: bytes) -> dict[str, Any]:
    return dict(np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False))


def bearer(token: str) -> str:
    """Returns the Authorization header. The token is hashed, so that any text will do."""
    return f"Bearer {hashlib.sha256(os.fsencode(token)).hexdigest()}"


class Server(ThreadingHTTPServer):
    """Serves one planner. Its threads only pass messages, and `plan_forever` runs the planner."""

    request_queue_size = 512

    def __init__(self, address: tuple[str, int], name: str, weights: str, folder: str) -> None:
        self.token = os.environ.get(TOKEN, "")
        if not (self.token or ipaddress.ip_address(socket.gethostbyname(address[0])).is_loopback):
            raise SystemExit(f"{address[0]} is open to other machines: set {TOKEN} to a secret")
        self.plan = find(name)
        self.weights = weights
        self.folder = Path(folder).expanduser().resolve() if folder else None
        self.about = {"name": name, "code": code_of(self.plan), "protocol": PROTOCOL}
        self.hashes = {("", 0): digest(weights)}
        """The hash of each file of weights, by its path and its time of change."""
        self.calls: dict[str, tuple[queue.Queue[Any], queue.Queue[Any]]] = {}
        """The inbox and the outbox of each scene that is being planned or is waiting."""
        self.waiting: queue.Queue[str] = queue.Queue()
        self.busy_since: float | None = None
        """When the planner last started to work, or None while it is idle or waits for a view."""
        super().__init__(address, Handler)

    def answer(self, message: dict[str, Any]) -> dict[str, Any]:
        """Answers a worker's message, and adds the planner's name and hashes.

        A worker may name other weights, but only in the folder that the server was given.
        """
        asked = str(message.get("weights", ""))
        path = Path(asked).expanduser().resolve()
        if asked and not (self.folder in path.parents and path.is_file()):
            error = f"has its own weights: it takes {asked} only from inside its --weights-folder"
            return dict(self.about, hash="", error=error)
        key = asked, path.stat().st_mtime_ns if asked else 0
        if key not in self.hashes:
            self.hashes[key] = digest(asked)
        message["weights"] = asked or self.weights
        return dict(self._reply(message), hash=self.hashes[key], **self.about)

    def _reply(self, message: dict[str, Any]) -> dict[str, Any]:
        """Passes a new scene or a rendered view to the planner, and waits for what it says.

        That is a `question`, an `error`, or the grasps.
        """
        if "call" in message:
            call = str(message.pop("call"))
            del message["weights"]
        elif "seed" in message:
            call = uuid.uuid4().hex
            self.calls[call] = queue.Queue(), queue.Queue()
            self.waiting.put(call)
        else:
            return {}
        inbox, outbox = self.calls[call]
        timeout = float(message["timeout"])
        inbox.put(message)
        while True:
            try:
                return dict(outbox.get(timeout=0.2), call=call)
            except queue.Empty:
                since = self.busy_since
                if since and time.monotonic() - since > timeout:
                    frame = sys._current_frames()[threading.main_thread().ident or 0]
                    stack = "".join(traceback.format_stack(frame))
                    return {"error": f"{stack}TimeoutError: no answer in {timeout:g} s"}

    def plan_forever(self) -> None:
        """Plans the waiting scenes on this thread, and serves HTTP on another.

        So whatever a planner sets for its thread on import, such as torch's grad mode, still holds.
        """
        threading.Thread(target=self.serve_forever, daemon=True).start()
        while True:
            call = self.waiting.get()
            self._plan_scene(*self.calls[call])
            del self.calls[call]

    def _plan_scene(self, inbox: queue.Queue[Any], outbox: queue.Queue[Any]) -> None:
        """Runs the planner on one scene, and puts its questions and its result in the `outbox`."""
        facts = inbox.get()

        def ask(question: str) -> dict[str, Any]:
            self.busy_since = None
            outbox.put({"question": question})
            answer = inbox.get(timeout=float(facts["timeout"]))  # Or the worker has gone.
            self.busy_since = time.monotonic()
            if "error" in answer:
                raise ValueError(str(answer["error"]))
            return {name: array for name, array in answer.items() if name != "timeout"}

        self.busy_since = time.monotonic()
        try:
            reply = as_arrays(self.plan(Scene(facts, ask)))
        except (Exception, SystemExit):
            reply = {"error": traceback.format_exc()}
        self.busy_since = None
        outbox.put(reply)


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        given = self.headers.get("Authorization", "")
        token = self.server.token
        if token and not hmac.compare_digest(given.encode(), bearer(token).encode()):
            self.send_error(401, f"{TOKEN} is missing or wrong")
            return
        try:
            size = int(self.headers["Content-Length"])
            if not 0 <= size <= MOST_BYTES:
                raise ValueError(size)
            content = pack(self.server.answer(unpack(self.rfile.read(size))))
        except Exception:
            self.send_error(400, "not a message of hardgrasp's")
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_request(self, *_: Any, **__: Any) -> None:
        """Logs nothing, since there are thousands of requests."""


def main() -> None:
    parser = argparse.ArgumentParser(description="Serves a grasp planner to hardgrasp.")
    parser.add_argument("planner", help="package.module:function or path/to/file.py:function")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8750, help="0 takes any free one")
    parser.add_argument(
        "--weights", default="", help="a file: its hash is recorded, and it is scene.weights"
    )
    parser.add_argument(
        "--weights-folder", default="", help="of `hardgrasp improve`, whose weights it may use"
    )
    args = parser.parse_args()
    with Server((args.host, args.port), args.planner, args.weights, args.weights_folder) as server:
        print(f"http://{args.host}:{server.server_port}", flush=True)
        server.plan_forever()


if __name__ == "__main__":
    main()
