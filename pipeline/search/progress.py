"""Shows a build's progress, its mean fitness and the time that is left."""

import time

from tqdm import tqdm

from ..runtime.progress import progress_bar

BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone{postfix}"
"""The layout of the bar, as tqdm takes it."""
MIN_TIMED_SHARE = 0.1
"""The time left is shown once this share of the build, or half a generation, has been timed."""


class BuildProgress:
    """A build's progress bar. Every amount of work is a share of the whole build.

    Generation 0 has the workers' start in it and no search, and so is no measure of the rest. The
    time left is thus estimated from the later generations alone.
    """

    def __init__(self, done: float) -> None:
        self.bar = progress_bar(
            desc="starting", total=1, initial=done, bar_format=BAR_FORMAT, mininterval=1, miniters=0
        )
        self._done = done
        """The work of the finished generations."""
        self._step = 0.0
        """The work of the generation in progress."""
        self._notes: list[str] = []
        self._timed_from: tuple[float, float] | None = None
        """The work that was done, and the time, when the first later generation began."""

    def begin(self, index: int, last: int | None, step: float) -> None:
        """Starts generation `index`, which is `step` of the work. `last` is None if not known."""
        name = f"generation {index}" + (f" of {last}" if last is not None else "")
        self.bar.set_description_str(name, refresh=False)
        self._step = step
        if index and not self._timed_from:
            self._timed_from = self._done, time.monotonic()

    def show(self, share: float) -> None:
        """Shows that this share of the generation in progress is done."""
        done = min(self._done + share * self._step, 1)
        notes = list(self._notes)
        if self._timed_from:
            done_then, then = self._timed_from
            if done_then + min(self._step / 2, MIN_TIMED_SHARE) <= done < 1:
                left = (time.monotonic() - then) / (done - done_then) * (1 - done)
                notes.insert(0, f"about {tqdm.format_interval(left)} left")
        self.bar.set_postfix_str(", ".join(notes), refresh=False)
        self.bar.update(max(done - self.bar.n, 0))

    def end(self, done: float, fitness: float) -> None:
        """Ends a generation, with this much of the build done and this mean fitness."""
        self._done = done
        self._notes = [f"mean fitness {fitness:.3f}"]
        self.show(0)
        self.bar.refresh()
