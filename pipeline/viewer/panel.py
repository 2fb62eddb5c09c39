"""The controls of one page. Each redraws what depends on it: the list, an entry, a grasp."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import viser

from grasp_data import DataError

from ..errors import BuildError
from ..pages.stage import FAILURE
from ..wording import count
from .camera import Viewpoint
from .catalogue import Catalogue, Entry, Wanted, locate, open_catalogue
from .controls import Action, Chooser, Counter, Text
from .grasps import Grasp, Grasps
from .player import Player
from .scene_view import SceneView, depth_picture

ANY = "any"
"""The option that lets grasps of every outcome through."""
ALL = -1
"""The option that draws all the grasps together, as forks."""
NO_FAILURE = ("", -1)
"""The option that heads the list of failed picks, and chooses none of them."""
WHOLE_RANGE = (0.0, 1.0)
"""The limits of difficulty that leave nothing out."""
MAX_FORKS = 24
"""The most grasps that are drawn together. More would hide the object."""

_LOCK = threading.RLock()
"""One lock for all the pages, since they share PyBullet and the open files."""


class Bookmark(NamedTuple):
    """Where a page was when it closed, so that a reload opens there."""

    generation: int
    find: str
    difficulty: tuple[float, float]
    entry: str | None
    source: str | None
    outcome: str | None
    grasp: int | None
    viewpoint: Viewpoint | None


class Panel:
    """One page's controls and its 3-D view.

    The choices form a chain: a generation, an entry, a source of grasps, and a grasp. The method
    that handles one of them goes on to refresh those after it.
    """

    def __init__(self, client: viser.ClientHandle, path: Path, wanted: Wanted) -> None:
        self._client = client
        self._path = path
        self._wanted = wanted
        self._view = SceneView(client)
        self.catalogue = Catalogue()
        self.entry: Entry | None = None
        self._framed: tuple[Catalogue, int, str] | None = None
        """Which object or scene the camera is on."""
        gui: Any = client.gui  # Its types call a control's value read-only, though it is not.
        guard = self._guard

        self.notice = Text(gui, FAILURE)
        with gui.add_folder("Objects and scenes"):
            self.generation = Counter(gui, "Generation", guard, self.list_entries)
            self.find = gui.add_text("Find", "", hint="Part of a file's name, id, family or set")
            self.difficulty = gui.add_multi_slider("Difficulty", *WHOLE_RANGE, 0.01, WHOLE_RANGE)
            self.entries = Chooser[str](gui, "Object", guard, self.show_entry)
            self._relatives = gui.add_button_group("Go to", ("Parent", "Child", "Family", "All"))
            self.about = Text(gui)
        with gui.add_folder("Grasps"):
            self.source = Chooser[str](gui, "Show", guard, self.change_source, steps=False)
            self.failures = Chooser[tuple[str, int]](gui, "Failed picks", guard, self.show_failure)
            self.outcome = Chooser[str](gui, "Outcome", guard, self.list_grasps, steps=False)
            self.grasps = Chooser[int](gui, "Grasp", guard, self.show_grasp)
            self.solution = gui.add_checkbox("One that works", False, hint="In place of the pick")
            self.seen = gui.add_checkbox("What it saw", True)
            self.verdict = Text(gui)
        with gui.add_folder("Trial"):
            self.player = Player(gui, self._view, guard, _LOCK)
        self._image = gui.add_image(np.zeros((1, 1, 3), np.uint8), label="Its first depth image")

        for control in (self.find, self.difficulty):
            control.on_update(guard(self.list_entries))
        for control in (self.solution, self.seen):
            control.on_update(guard(self.draw_grasp))
        self._relatives.on_click(guard(lambda: self.go_to(self._relatives.value)))

    def open(self, bookmark: Bookmark | None = None) -> None:
        """Opens where a closed page was, or else at what the command line asked for."""
        self.about.show("Loading...")
        with _LOCK:
            self._run_showing_errors(partial(self._resume, bookmark) if bookmark else self._start)

    def bookmark(self) -> Bookmark:
        """Returns the present choices and the camera's place, for a later page to start from."""
        with _LOCK:
            return Bookmark(
                generation=self.generation.value,
                find=self.find.value,
                difficulty=self.difficulty.value,
                entry=self.entries.key,
                source=self.source.key,
                outcome=self.outcome.key,
                grasp=self.grasps.key,
                viewpoint=self._view.camera.chosen,
            )

    def list_entries(self) -> None:
        """Lists the objects or scenes that pass the filters, and shows the chosen one."""
        self._offer_entries()
        self.show_entry()

    def show_entry(self) -> None:
        """Describes the chosen object or scene, and lists its grasps afresh."""
        if not self._describe_entry():
            return
        self.grasps.key = None
        self.show_source()

    def change_source(self) -> None:
        """Shows the newly chosen source, and ranks any scenes by what that planner left."""
        self._offer_entries()
        if self._describe_entry():
            self.show_source()

    def show_source(self) -> None:
        """Lists the chosen source's failed picks, outcomes and grasps.

        The chosen number stays, so that planners can be compared on one placement.
        """
        failures = {
            (name, number): f"{name}, {self._source.noun.lower()} {number}: {outcome}"
            for row, number, outcome in self.listing.failures.get(self.source.key or "", ())
            if (name := self.listing.names[row]) in self.entries.options
        }
        self.failures.offer({NO_FAILURE: f"{len(failures):,} in all"} | failures, least=2)
        outcomes = sorted({grasp.outcome for grasp in self._source.each.values()})
        self.outcome.key = ANY
        self.outcome.offer({outcome: outcome for outcome in (ANY, *outcomes)}, least=3)
        self.list_grasps()

    def show_failure(self) -> None:
        """Goes to the failed pick that the user has chosen."""
        if (key := self.failures.key) and key != NO_FAILURE:
            self._go_to_pick(*key)

    def list_grasps(self) -> None:
        """Lists the grasps that have the chosen outcome, and shows the chosen one."""
        source = self._source
        options = {ALL: "all"} if source.scene else {}
        for number, grasp in source.each.items():
            if self.outcome.key in (ANY, grasp.outcome):
                options[number] = f"{number}: {grasp.outcome}"
        self.grasps.offer(options, source.noun, least=1 + bool(source.scene))
        self.show_grasp()

    def show_grasp(self) -> None:
        """Draws a newly chosen grasp. A pick is first shown as the planner made it."""
        self.solution.value = False
        self.draw_grasp()

    def draw_grasp(self) -> None:
        """Draws the chosen grasp in its scene, or forks for many grasps if `all` is chosen."""
        self._hide_grasp()
        source = self._source
        number = self.grasps.key
        assert number is not None
        self.failures.select((self.entries.key or "", number))
        if source.scene and number == ALL:
            self._view.show_scene(source.scene, source.tags)
            self._show_forks(source)
        else:
            grasp = source.each[number]
            self._view.show_scene(grasp.scene, grasp.tags, grasp.target)
            self._show_one(grasp, source, f"{source.noun} {number}: {grasp.outcome}.")

    def go_to(self, whom: str) -> None:
        """Goes to the chosen object's `Parent` or `Child`, or lists its `Family` or `All`."""
        generation = self.generation.value
        name = self.entries.key if self.entry else None
        text = ""
        if name and whom == "Family":
            text = self.listing.families[self.listing.rows[name]]
        elif name and whom != "All":
            here = generation, self.listing.rows[name]
            there = self.catalogue.relative(here, older=whom == "Parent")
            if not there:
                self.notice.show(f"It has no {whom.lower()} in this set.")
                return
            generation, row = there
            name = self.catalogue.listing(generation).names[row]
        self.find.value = text
        self.difficulty.value = WHOLE_RANGE
        self.generation.value = generation
        self.entries.key = name
        self.list_entries()

    @property
    def _source(self) -> Grasps:
        if not self.entry:
            raise BuildError("nothing is chosen")
        return self.entry.sources[self.source.key or ""]

    def _offer_entries(self) -> None:
        listing = self.catalogue.listing(self.generation.value).seen_by(self.source.key)
        rows = listing.matching(self.find.value, self.difficulty.value)
        self.entries.offer({listing.names[i]: listing.label(i) for i in rows}, self.catalogue.noun)
        self.listing = listing

    def _describe_entry(self) -> bool:
        """Loads the chosen object or scene, and shows its facts. Returns whether there is one."""
        name = self.entries.key or ""
        if name not in self.entries.options:
            self._clear_all()
            self.about.show("Nothing is within these limits.")
            return False
        self.entry = self.catalogue.load((self.generation.value, self.listing.rows[name]))
        rank = f"{self.entries.position + 1:,} of {len(self.entries.options):,}, from the hardest"
        self.about.show(*self.entry.facts, rank)
        self.source.offer({key: one.title for key, one in self.entry.sources.items()})
        framed = (self.catalogue, self.generation.value, name)
        if framed != self._framed:
            self._framed = framed
            self._view.camera.start_afresh()
        return True

    def _resume(self, mark: Bookmark) -> None:
        """Restores the choices and the camera of a bookmark."""
        self.generation.value = mark.generation
        self.find.value = mark.find
        self.difficulty.value = mark.difficulty
        self.entries.key = mark.entry
        self.source.key = mark.source
        self.list_entries()
        if self.entry:
            self.outcome.select(mark.outcome)
            self.grasps.key = mark.grasp
            self.list_grasps()
        if mark.viewpoint:
            self._view.camera.keep(mark.viewpoint)

    def _start(self) -> None:
        (generation, row), self.source.key = locate(self.catalogue, self._wanted)
        self.generation.value = generation
        self.entries.key = self.catalogue.listing(generation).names[row]
        self.list_entries()
        if self._wanted.number is not None:
            self._choose_grasp(self._wanted.number)

    def _go_to_pick(self, name: str, number: int) -> None:
        self.entries.select(name)
        self.show_entry()
        self._choose_grasp(number)

    def _choose_grasp(self, number: int) -> None:
        self.grasps.select(number)
        self.show_grasp()

    def _show_forks(self, source: Grasps) -> None:
        numbers = [number for number in self.grasps.options if number != ALL]
        drawn = {number: source.each[number] for number in numbers[:MAX_FORKS]}
        self._view.show_forks(
            drawn, source.setup.gripper, lambda i: self._guard(partial(self._choose_grasp, i))
        )
        if drawn:
            self.verdict.show(f"Drawn: {len(drawn)} of {count(len(numbers), 'grasp')}. Click one.")

    def _show_one(self, grasp: Grasp, source: Grasps, heading: str) -> None:
        """Draws one grasp, or the one that works in its place, and loads its replay."""
        shown = grasp
        beside = grasp.solution
        self.solution.visible = bool(beside)
        self.seen.visible = bool(grasp.views)
        if beside and self.solution.value:
            shown = beside
            beside = grasp
            heading = f"A grasp that works, in place of the pick. {heading}"
        self._view.show_grasp(shown, source.setup.gripper, beside)
        if self.seen.value and grasp.views and (views := grasp.views()):
            self._view.show_views(views)
            self._image.image = depth_picture(views[0])
            self._image.visible = True
        remark = ""
        if shown.is_offered and shown.replay:
            self._view.show_contacts(shown.pose, source.setup)
            trajectory = shown.replay()
            self.player.load(trajectory)
            remark = shown.remark_on(trajectory)
        self.verdict.show(heading, *grasp.notes, remark)

    def _hide_grasp(self) -> None:
        self.player.load(None)
        self.verdict.show()
        self._image.visible = self.solution.visible = self.seen.visible = False

    def _clear_all(self) -> None:
        """Empties the view and the lists, so that nothing is left that is no longer true."""
        self.entry = None
        self._view.clear()
        self._hide_grasp()
        self.about.show()
        for chooser in (self.entries, self.source, self.failures, self.outcome, self.grasps):
            chooser.offer({})

    def _guard(self, action: Action) -> Callable[[Any], None]:
        """Makes a callback that runs the action under the lock, if the user caused the event.

        viser also calls back when this code sets a value, and then names no client.
        """

        def callback(event: Any) -> None:
            if event.client is not None:
                with _LOCK:
                    self._run_showing_errors(action)

        return callback

    def _run_showing_errors(self, action: Action) -> None:
        with self._client.atomic():
            self.notice.show()
            try:
                self._refresh()
                action()
            except (DataError, BuildError, OSError) as error:
                self._clear_all()
                self.notice.show(f"This cannot be shown: {error}")

    def _refresh(self) -> None:
        """Reads the set again if another command has written to it since it was read."""
        current = open_catalogue(self._path)
        if current is not self.catalogue:
            self.catalogue = current
            self.generation.limit(self.catalogue.generations - 1)
            if self.entry:
                self.notice.show("The files have changed, and were read again.")
                self.list_entries()
