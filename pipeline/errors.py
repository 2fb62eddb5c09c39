"""Errors that are the user's to mend, and so are shown without a traceback."""

import errno


class BuildError(Exception):
    """A build cannot go on as it was asked for. The message names the cause."""


class Regression(Exception):
    """A validation study has ended with a worse result than before."""


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return (
            f"the disk is full, writing {error.filename or 'a temporary file'}. Finished "
            "generations are whole: free some space, and run the same command to resume"
        )
    return str(error)
