"""Speeds up the import of large libraries, which is most of a short command's time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_imports() -> Iterator[None]:
    """Pauses the garbage collector, and afterwards has it pass over all objects that then exist.

    Imports make a million objects that last as long as the process, and the collector would search
    them again and again. Use this only as one of our own processes starts, and never in a user's.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
