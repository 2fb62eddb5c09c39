"""Controls that viser lacks, or that it would let a user set out of range."""

import html
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Action = Callable[[], None]
Guard = Callable[[Action], Callable[[Any], None]]
"""Wraps an action as a control's callback, which holds the lock and shows any error."""

MAX_OPTIONS = 200
"""A longer list is slow in a browser, so it shows only those around the chosen one."""


class Chooser(Generic[Key]):
    """A list that can be searched by typing, and stepped through."""

    def __init__(self, gui: Any, label: str, guard: Guard, on_change: Action, steps: bool = True):
        self.key: Key | None = None
        self.options: Mapping[Key, str] = {}
        self._shown: dict[str, Key] = {}
        self._list = gui.add_dropdown(label, ("",))
        self._on_change = on_change
        self._steps = gui.add_button_group("", ("Previous", "Next")) if steps else None
        self._list.on_update(self._callback_for(guard, self._choose))
        if self._steps:
            self._steps.on_click(self._callback_for(guard, self._step))

    def offer(self, options: Mapping[Key, str], label: str = "", least: int = 1) -> None:
        """Replaces the options, and keeps the choice if it is still among them.

        With fewer than `least` options, the list is hidden.
        """
        self.options = options
        self._list.label = label or self._list.label
        for control in filter(None, (self._list, self._steps)):
            control.visible = len(options) >= least
        self.select(self.key)

    def select(self, key: Key | None) -> None:
        """Chooses this key, or the first if it is not an option. An empty list remembers it."""
        keys = list(self.options)
        self.key = key if key in self.options else next(iter(keys), key)
        start = max(self.position - MAX_OPTIONS // 2, 0)
        self._shown = {self.options[key]: key for key in keys[start : start + MAX_OPTIONS]}
        self._list.options = list(self._shown) or [""]
        self._list.value = self.options[keys[self.position]] if keys else ""

    @property
    def position(self) -> int:
        """The position of the chosen option in the list, or 0 if none is chosen."""
        return next((i for i, key in enumerate(self.options) if key == self.key), 0)

    def _choose(self, text: str, shown: Mapping[str, Key]) -> None:
        self.select(shown.get(text, self.key))
        self._on_change()

    def _step(self, way: str, _: object) -> None:
        if keys := list(self.options):
            self.select(keys[(self.position + (1 if way == "Next" else -1)) % len(keys)])
            self._on_change()

    def _callback_for(
        self, guard: Guard, action: Callable[[str, Any], None]
    ) -> Callable[[Any], None]:
        """Makes a callback that notes the choice first, as the guard may refill the list."""

        def callback(event: Any) -> None:
            value = event.target.value
            shown = self._shown
            guard(lambda: action(value, shown))(event)

        return callback


class Counter:
    """A slider of whole numbers from 0. One that is typed beyond its ends becomes the nearer."""

    def __init__(self, gui: Any, label: str, guard: Guard, on_change: Action) -> None:
        self.most = 0
        self._slider = gui.add_slider(label, 0, 1, 1, 0, visible=False)

        def settle() -> None:
            self._clamp()
            on_change()

        self._slider.on_update(guard(settle))

    @property
    def value(self) -> int:
        return min(max(int(self._slider.value), 0), self.most)

    @value.setter
    def value(self, number: int) -> None:
        self._slider.value = number

    def limit(self, most: int) -> None:
        """Sets the greatest value. A slider whose only value is 0 is hidden."""
        self.most = most
        self._slider.max = max(most, 1)
        self._slider.visible = most > 0
        self._clamp()

    def _clamp(self) -> None:
        """Moves the slider to `value`, which is always within its range."""
        self.value = self.value


class Text:
    """A few lines of plain text, which take no room while there are none."""

    def __init__(self, gui: Any, colour: str = "inherit") -> None:
        self._html = gui.add_html("")
        self._style = (
            f"margin: 0 12px 8px; font-size: 13px; overflow-wrap: anywhere; color: {colour}"
        )

    def show(self, *lines: str) -> None:
        """Shows these lines as plain text, and leaves out any that are empty."""
        shown = "<br>".join(html.escape(line) for line in lines if line)
        self._html.content = shown and f'<div style="{self._style}">{shown}</div>'
