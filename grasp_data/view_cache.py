"""Keeps a dataset's rendered views, where all its worker processes find them."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

MEMORY_BYTES = 2**28
"""How much each process keeps in memory, of the views that it used last."""
DISK_BYTES = 2**32
"""How much the shared folder may hold. Further views are rendered again when they are needed."""


class ViewCache:
    """Caches rendered views in memory, and in a temporary folder that all workers share.

    A view's grasps are spread over all the workers, so their own memory is not enough.
    """

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="hardgrasp-views-"))
        self._recent: dict[str, Arrays] = {}
        weakref.finalize(self, _remove, self.folder, os.getpid())

    def get(self, name: str, render: Callable[[], Arrays]) -> Arrays:
        """Returns the named view, and calls `render` only if it is not cached.

        The limits on size assume that all views are about as large as this one.
        """
        view = self._recent.pop(name, None)
        if view is None:
            view = self._stored(self.folder / f"{name}.npy", render)
            if len(self._recent) * sum(a.nbytes for a in view.values()) > MEMORY_BYTES:
                del self._recent[next(iter(self._recent))]  # The least recently used.
        self._recent[name] = view
        return view

    def clear(self) -> None:
        """Forgets every view. A worker's own fall out of its memory as it takes new ones."""
        self._recent = {}
        for path in self.folder.iterdir():
            path.unlink(missing_ok=True)

    def _stored(self, path: Path, render: Callable[[], Arrays]) -> Arrays:
        """Loads a view from its file, or else renders it and saves it there if there is room."""
        if path.exists():
            record = np.load(path, allow_pickle=False)
            return {name: record[name] for name in record.dtype.names}
        view = render()
        record = np.array(tuple(view.values()), [(k, a.dtype, a.shape) for k, a in view.items()])
        # A full disk costs only time. The tally has a byte for each view, of any process.
        with suppress(OSError), (self.folder / "tally").open("ab") as tally:
            if tally.tell() * record.nbytes < DISK_BYTES:
                tally.write(b".")
                partial = self.folder / f"by-{os.getpid()}.npy"
                np.save(partial, record)
                partial.replace(path)
        return view

    def __getstate__(self) -> dict[str, Any]:
        return {"folder": self.folder, "_recent": {}}


def _remove(folder: Path, owner_pid: int) -> None:
    """Deletes the cache's folder, but only in the process that made it."""
    if os.getpid() == owner_pid:  # A forked worker has this finaliser too.
        shutil.rmtree(folder, ignore_errors=True)
