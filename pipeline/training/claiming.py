"""Lets only one training at a time work towards a file of weights."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..errors import Busy
from ..runtime.folder import LOCK, locked


def work_folder(out: Path) -> Path:
    """Returns the hidden folder that holds the lock and the checkpoints of an unfinished run."""
    return out.with_name(f".{out.name}.unfinished")


@contextmanager
def claimed(out: Path) -> Iterator[Path]:
    """Yields the locked work folder of `out`. It is deleted unless a run stops with work in it."""
    folder = work_folder(out)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder))
        except Busy as busy:
            raise Busy(f"another training is making {out} ({busy}): choose another --out") from None
        try:
            yield folder
        except BaseException:
            if all(path.is_dir() or path.stem == LOCK for path in folder.rglob("*")):
                shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder, ignore_errors=True)
