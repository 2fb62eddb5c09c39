"""Errors that are the user's to mend, and so are shown without a traceback."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from grasp_data.errors import without_passwords

HAND_FRAME = "its origin is at the hand's base, +z is the approach, and the fingers close along x"
"""The hand frame in words, for messages about a pose that may be in another frame."""


class BuildError(Exception):
    """A build cannot go on as it was asked for. The message names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class Busy(BuildError):
    """Another process holds the folder's lock."""


class PlannerError(BuildError):
    """The planner is at fault, and not the object. Once it is mended, the run resumes."""


class Regression(Exception):
    """A validation study or a planner's benchmark has ended with a worse result than before."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a failed import into a `BuildError` that says which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BuildError(
            f"this needs the extra `{extra}` ({error}): install hardgrasp with it, as in "
            f"pip install '.[{extra}]'"
        ) from None


def warn(message: str) -> None:
    """Prints a warning to standard error, with any password removed."""
    print(f"hardgrasp: {without_passwords(message)}", file=sys.stderr)


def explain(error: Exception) -> str:
    """Returns the message that a user is shown for an error, with any password removed."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return (
            f"the disk is full, writing {error.filename or 'a temporary file'}. Finished "
            "generations are whole: free some space, and run the same command to resume"
        )
    return without_passwords(str(error))
