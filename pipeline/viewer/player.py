"""Plays a trial's trajectory in slow motion."""

import threading
import time
from typing import Any

import numpy as np

from grasp_sim.trajectory import Trajectory

from ..wording import outcome_words
from .controls import Counter, Guard, Text
from .scene_view import SceneView

SLOWDOWN = 12
"""How many times slower than real time a trial is played."""
MAX_PAUSE_SECONDS = 0.08
"""The longest that one step is shown."""


class Player:
    """A button that plays and pauses a trajectory, and a slider that steps through it."""

    def __init__(self, gui: Any, view: SceneView, guard: Guard, lock: Any) -> None:
        """Adds the controls to the `gui`. The `lock` must be the one that the `guard` holds."""
        self.trajectory: Trajectory | None = None
        self._view = view
        self._lock = lock
        self._playing: threading.Thread | None = None
        """The thread that is playing, if any. A thread stops once it is no longer this one."""
        self._button = gui.add_button("Play", disabled=True)
        self._button.on_click(guard(self._toggle))
        self._step = Counter(gui, "Step", guard, self._seek)
        self._moment = Text(gui)

    def load(self, trajectory: Trajectory | None) -> None:
        """Rewinds to the start of a new trajectory. With None, nothing can be played."""
        self._pause()
        self.trajectory = trajectory
        self._button.disabled = not trajectory
        self._step.value = 0
        self._step.limit(len(trajectory.seconds) - 1 if trajectory else 0)
        self._moment.show()

    def _toggle(self) -> None:
        if self._playing:
            self._pause()
        elif self.trajectory:
            first = self._step.value % max(self._step.most, 1)  # From the end, it starts again.
            pauses = np.minimum(SLOWDOWN * np.diff(self.trajectory.seconds), MAX_PAUSE_SECONDS)
            steps = list(enumerate([*pauses, 0]))[first:]
            self._playing = threading.Thread(target=self._play, args=[steps], daemon=True)
            self._button.label = "Pause"
            self._playing.start()

    def _play(self, steps: list[tuple[int, float]]) -> None:
        for step, pause in steps:
            with self._lock:
                if self._playing is not threading.current_thread():
                    return
                self._step.value = step
                self._show()
                if step == self._step.most:
                    self._pause()
            time.sleep(pause)

    def _pause(self) -> None:
        self._playing = None
        self._button.label = "Play"

    def _seek(self) -> None:
        self._pause()
        self._show()

    def _show(self) -> None:
        if shown := self.trajectory:
            step = self._step.value
            self._view.show_step(shown, step)
            ending = f": {outcome_words(shown.outcome)}" * (step == self._step.most)
            self._moment.show(f"{1e3 * shown.seconds[step]:.0f} ms, {shown.phase[step]}{ending}")
