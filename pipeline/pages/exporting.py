"""Hands a set over, in its own layout or another's, with its data card."""

from collections.abc import Sequence
from functools import partial

from grasp_data import Build, Selection, export
from grasp_data.exports import FORMATS, copy_set, new_export
from grasp_data.selection import Generations

from ..config.run import RunSettings
from ..errors import BuildError, warn
from ..evaluate.rejudging import StoredJudge
from ..evaluate.replays import stored_setup
from ..runtime.fine_pieces import with_fine_pieces
from ..runtime.progress import progress_bar
from ..runtime.workers import local_workers
from ..wording import count
from .readme import data_card, own_card


def export_sets(
    sets: Sequence[str],
    format: str,
    out: str,
    generations: Generations | None,
    confident_only: bool,
    run: RunSettings,
) -> str:
    """Exports sets to the folder `out`, and returns words for what it wrote, as in `3 objects`.

    `format` is `hardgrasp` for a copy, `print` for a kit to print, or one of `FORMATS`. By default
    a kit draws on all the generations, and another project's format on the last.
    """
    if format == "hardgrasp":
        if len(sets) > 1 or generations is not None or confident_only:
            raise BuildError("--format hardgrasp copies one whole set: merge several sets first")
        build = Build(sets[0])
        copy_set(build, out, own_card(build))
        return "the whole set"
    if generations is None:
        generations = -1 if format in FORMATS else "all"
    selection = Selection(sets, generations, check=True)
    card = data_card(selection, format, confident_only)
    if format not in FORMATS:
        from .kit.sheet import write_kit

        with new_export(out, format, card) as folder:
            return count(len(write_kit(selection, folder, warn)), "object")
    line = "{desc}: {n_fmt}, {elapsed} gone"
    with (
        local_workers(run) as workers,
        progress_bar(desc="grasps tried", bar_format=line, delay=5) as bar,
        progress_bar(desc="objects cut", total=len(selection), delay=5) as cut_bar,
    ):
        judge = StoredJudge(stored_setup(selection.files[0]), workers, bar.update)
        cutter = partial(with_fine_pieces, workers=workers, on_cut=cut_bar.update)
        export(selection, format, out, confident_only, warn, judge, card, cutter)
    scenes = len(selection.scene_places)
    return count(len(selection), "object") + f" and {count(scenes, 'scene')}" * bool(scenes)
