"""Decorators that compile functions with Numba, and the cache that keeps the machine code.

Numba's own cache has two faults that these mend. It fails at import if it finds no folder to write
to. And it notices an edit only in a function's own file, and not in the code that it calls.
"""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from filelock import FileLock
from numba.core import caching, event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from grasp_sim([\w.]*) import ([\w, ]*)", re.MULTILINE)
"""Matches an import from this package, and captures the module and the names."""
_SIBLING_IMPORT = re.compile(rb"^from \.(\w+) import", re.MULTILINE)
"""Matches an import from a module in the same folder, and captures its name."""
_SUBROUTINE_OPTIONS = {
    "error_model": "numpy",
    # Such a function allocates nothing, so its arrays need no reference counts.
    "_nrt": False,
}


def compiled(function: Function, **options: Any) -> Function:
    """Compiles a function at its first call, and keeps the machine code for later processes."""
    config: Any = numba.config
    default = config.CACHE_LOCATOR_CLASSES
    config.CACHE_LOCATOR_CLASSES = ",".join(f"{__name__}.{c.__name__}" for c in _LOCATORS)
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder at all can be written to.
        return numba.njit(**options)(function)
    finally:
        config.CACHE_LOCATOR_CLASSES = default


def compiled_with(**options: Any) -> Callable[[Function], Function]:
    """Returns `compiled` with these options of `numba.njit`."""
    return lambda function: compiled(function, **options)


def subroutine(function: Function) -> Function:
    """Lets compiled code call a function that allocates nothing.

    It never has `fastmath`. A process that compiles a caller links it to another copy of this
    function than the one that the cache keeps, and with `fastmath` the two would round differently.
    """
    return register_jitable(**_SUBROUTINE_OPTIONS, fastmath=False)(function)


def inlined(function: Function) -> Function:
    """Makes a `subroutine` that is copied into each of its callers, and takes their `fastmath`."""
    return register_jitable(**_SUBROUTINE_OPTIONS, forceinline=True)(function)


@contextmanager
def compiling_once(function: Any, message: str) -> Iterator[None]:
    """Wraps the first call of a `compiled` function that is slow to compile.

    One process prints the `message` and compiles. The others wait, and then load its work.
    """

    class Announcer(event.Listener):
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"] is function:
                print(message, file=sys.stderr, flush=True)

        def on_end(self, ended: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        folder = function.stats.cache_path
        if folder:
            with FileLock(Path(folder, f"{function.__name__}.lock")):
                yield
        else:
            yield


@cache
def _digest_with_imports(path: Path) -> bytes:
    """Hashes a source file, and all that it imports from this package or from its own folder."""
    sources = dict[Path, bytes]()
    pending = [path]
    while pending:
        file = pending.pop()
        if file in sources or not file.is_file():
            continue
        sources[file] = file.read_bytes()
        for name in _SIBLING_IMPORT.findall(sources[file]):
            pending.append(file.with_name(f"{name.decode()}.py"))
        for module, names in _IMPORT.findall(sources[file]):
            imported = _PACKAGE.joinpath(*module.decode().split("."))
            pending.append(imported.with_suffix(".py"))
            pending += (imported / f"{name.strip()}.py" for name in names.decode().split(","))
    return hashlib.sha256(b"".join(sources.values())).digest()


class _StampedWithImports:
    """Makes a cache go stale when its source file, or any that it imports, changes."""

    _py_file: str

    def get_source_stamp(self) -> bytes:
        return _digest_with_imports(Path(self._py_file))


class _InChosenFolder(_StampedWithImports, caching.UserProvidedCacheLocator):
    """The cache is in NUMBA_CACHE_DIR, if that is set."""


class _BesideSource(_StampedWithImports, caching.InTreeCacheLocator):
    """The cache is in `__pycache__`."""


class _InHome(_StampedWithImports, caching.UserWideCacheLocator):
    """The cache is in the user's cache folder."""


class _InTemporaryFolder(_InHome):
    """The cache is in a temporary folder of the user's own."""

    def get_cache_path(self) -> str:
        folder = Path(tempfile.gettempdir(), f"hardgrasp-compiled-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid != os.getuid() or status.st_mode & 0o077:
            raise PermissionError(f"others could put code into {folder}")
        return str(folder / Path(self._cache_path).name)


_LOCATORS = _InChosenFolder, _BesideSource, _InHome, _InTemporaryFolder
"""The places for the cache, in the order in which they are tried."""
