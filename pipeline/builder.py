"""Runs a build, from nothing or from where it stopped."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from grasp_data import open_generation
from grasp_data.files import sha256
from grasp_data.manifest import Entry, Manifest
from pipeline import folder as folders
from pipeline.describing import Stats
from pipeline.evaluator import Evaluator
from pipeline.evolution import Evolution
from pipeline.inheritance import starting_objects
from pipeline.jobs import Judge
from pipeline.journal import Journal, load_arrays, save_arrays
from pipeline.report import write_report
from pipeline.search import make_optimiser
from pipeline.settings import Settings
from pipeline.storage import write_objects
from pipeline.workers import Workers, open_workers

_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left{postfix}"


class Builder:
    """A build that holds its folder's lock. Get one from `open_builder`."""

    def __init__(self, settings: Settings, manifest: Manifest, workers: Workers) -> None:
        self.settings, self.manifest = settings, manifest
        self.folder = folders.folder_of(settings)
        evaluator = Evaluator(Judge.of(settings), workers, Journal(self.folder / folders.JOURNAL))
        resuming = bool(manifest.generations)
        ancestors = [] if resuming and not settings.meshes else starting_objects(settings)
        given = [ancestor.voxels for ancestor in ancestors]
        optimiser = make_optimiser(settings, evaluator.predict, given, resuming=resuming)
        self.evolution = Evolution(optimiser, evaluator, ancestors)
        if resuming:
            optimiser.restore(load_arrays(self.folder / next(iter(manifest.checkpoint))))
            with open_generation(self.folder) as last:
                self.evolution.objects = list(last)

    def remaining(self) -> Iterator[int]:
        """The generations still to be made, under a progress bar. Call `advance` for each."""
        first, total = len(self.manifest.generations), self.settings.generations + 1
        if first >= total:
            return
        with tqdm(total=total, initial=first, bar_format=_BAR, smoothing=0, mininterval=1) as bar:
            for index in range(first, total):

                def show(share: float, index: int = index) -> None:
                    bar.update(max(index + share - bar.n, 0))

                bar.set_description_str(f"generation {index} of {total - 1}")
                self.evolution.evaluator.on_progress = show
                yield index
                fitness = self.manifest.generations[-1].stats["mean_fitness"]
                bar.set_postfix_str(f"mean fitness {fitness:.3f}", refresh=False)
                show(1)

    def advance(self) -> Stats:
        """Propose, sweep and select a generation, then write it."""
        stats = self.evolution.advance()
        self._commit(stats)
        return stats

    def _commit(self, stats: Stats) -> None:
        """Write every file, then the manifest. Until then, the generation does not exist."""
        folder, manifest, evolution = self.folder, self.manifest, self.evolution
        index = len(manifest.generations)
        written = manifest.generations[-1].files if index else {}
        files = write_objects(folder, index, evolution.objects, self.settings, written)
        for id_, voxels in evolution.set_aside.items():
            save_arrays(folder / (name := f"set_aside/{id_}.npz"), {"voxels": voxels})
            files[name] = sha256(folder / name)
        checkpoint = f"{folders.CHECKPOINTS}/state_{index:04d}.npz"
        save_arrays(folder / checkpoint, evolution.optimiser.state())
        manifest.generations.append(Entry(files, stats))
        manifest.checkpoint = {checkpoint: sha256(folder / checkpoint)}
        manifest.write(folder)

        shutil.rmtree(folder / folders.JOURNAL, ignore_errors=True)
        for path in (folder / folders.CHECKPOINTS).glob("state_????.npz"):
            if path != folder / checkpoint:
                path.unlink()


@contextmanager
def open_builder(settings: Settings) -> Iterator[Builder]:
    folders.check_free(settings)
    with open_workers(settings) as workers, folders.locked(folders.folder_of(settings)):
        yield Builder(settings, folders.begin(settings), workers)


def build(settings: Settings) -> Path:
    """Make or resume a build, without Prefect. Returns the report's path."""
    with open_builder(settings) as builder:
        for _ in builder.remaining():
            builder.advance()
        return write_report(builder.folder)
