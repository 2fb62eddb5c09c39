"""Jobs that go wrong. Workers import this module, so it is kept light."""

import os
import signal
from pathlib import Path

from pipeline.jobs import Judge


def misbehave(job):
    """Crash, hang or raise so many times, counted in a file, then return the process's id."""
    how, times, tally = job
    with Path(tally).open("a") as file:
        file.write("x")
    if len(Path(tally).read_text()) <= times:
        if how == "raise":
            raise ArithmeticError("diverged")
        os.kill(os.getpid(), {"crash": signal.SIGKILL, "hang": signal.SIGSTOP}[how])
    return os.getpid()


class CursedJudge(Judge):
    """Crashes its worker on the one shape whose voxels are in `cursed`."""

    cursed = None

    def evaluate(self, job):
        if job[0].tobytes() == self.cursed:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().evaluate(job)
