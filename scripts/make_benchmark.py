"""Makes the set that ships as `builtin:hard-v1`. docs/results/hard-v1.md has the method.

    python -m scripts.make_benchmark --vgn vgn_conv.pth --out grasp_data/sets/hard-v1

It takes about 28 CPU minutes in one process, and goes on from `--work` if it is stopped. The
searches end by CPU time, so each run gives other objects.
"""

import argparse
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from earl.space import Genome
from grasp_data import GraspObject
from grasp_data.exports import new_folder
from grasp_data.files import sha256
from grasp_data.hdf5 import sealed
from grasp_data.manifest import Manifest
from grasp_data.splits import near_copies, signature_of
from grasp_data.writer import write_shard
from grasp_sim import Body, Labels, Scene, Solid
from grasp_sim.replay import replay_pick
from grasp_sim.solving import SOLVED
from grasp_sim.sweeping import confirm, draft
from hardgrasp.pipeline.config.physics import PhysicsSettings
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.evaluate.evaluation import Evaluation
from hardgrasp.pipeline.evaluate.picking import Picker, journalled
from hardgrasp.pipeline.evaluate.records import header_of, record
from hardgrasp.pipeline.evaluate.regret import RegretJob, RegretTest
from hardgrasp.pipeline.evaluate.simulation import id_of, setup_of
from hardgrasp.pipeline.evaluate.statistics import hardness
from hardgrasp.pipeline.planners.calling import Planner
from hardgrasp.pipeline.planners.sensor import Cameras
from hardgrasp.pipeline.runtime.journal import Journal
from hardgrasp.pipeline.runtime.object_files import with_pieces
from hardgrasp.pipeline.runtime.versions import current_versions
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.search.genomes import GridSpace, ShapeSpace
from hardgrasp.pipeline.search.genomes.parts import PartSpace
from hardgrasp.pipeline.search.planner_search import MOST_MEMBERS, hard_objects


@dataclass(frozen=True)
class Opponent:
    """A planner with its cameras, against which a share of the objects is evolved."""

    name: str
    planner: str
    cameras: Cameras
    cpu_minutes: float
    """The time of its search among parts."""
    objects: int
    """The most objects of each genome that its search gives to the set."""


OPPONENTS = (
    Opponent("vgn", "vgn", Cameras(), 1.4, 28),
    Opponent("antipodal", "antipodal", Cameras(), 2.6, 28),
    Opponent("scorer-one-view", "scorer", Cameras(views=1, noise=0.001), 4.8, 26),
    Opponent("scorer", "scorer", Cameras(), 4.2, 26),
)
"""The weakest comes first. Each search starts from the hardest objects of the one before."""
VOXEL_SHARE = 0.63
"""Voxel objects get this share of the parts' time, since their searches find more in it."""
HANDED_ON = 32
"""How many objects one search hands on to the next."""
SEED = 7001
"""The seed of the first search. The others count on from it."""
MOST_OF_A_FAMILY = 12
"""The most objects of the set that share a founder."""
LEAST_HARDNESS = 0.1
"""An object that is easier than this for the opponent that found it is not taken."""
LEVELS = 4
"""The set is cut into so many levels of equal size."""
PHYSICS = PhysicsSettings(protocol="table", grasps=64)
"""The default gripper and loads. A grasp that works is sought among `grasps`."""
STORED_GRASPS = 12
"""How many labelled grasps an object keeps."""
MOST_REPLAYS = 3
"""An object is dropped if MuJoCo confirms none of so many grasps."""
SETUP = setup_of(PHYSICS)
"""What `PHYSICS` means to the simulators."""


class TestFounders(ShapeSpace):
    """Draws only shapes whose own split is `test`, so that no set trains on one of its families."""

    def sample(self, rng: np.random.Generator) -> Genome:
        while True:
            genome = self.legalise(super().sample(rng))  # type: ignore[safe-super]
            if genome is not None and self.split(genome) == "test":
                return genome


class TestParts(TestFounders, PartSpace):
    """The `parts` genome with such founders."""


class TestVoxels(TestFounders, GridSpace):
    """The `voxels` genome with such founders."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """An object that a search has found."""

    genome: Genome
    founder: Genome
    opponent: Opponent
    hardness: float
    """How hard the object is for that opponent, as the search against it measured."""


@dataclass(frozen=True)
class Maker:
    """Finds, proves and grades the objects of one genome, and keeps its work in a folder."""

    settings: Settings
    space: ShapeSpace
    share: float
    """A factor on the time of each search."""
    vgn_weights: str
    work: Path

    def objects(self) -> Iterator[GraspObject]:
        """Yields the objects of this genome. Each one's `fitness` is 1 less its grade."""
        taken: list[Candidate] = []
        for found in reversed(list(self._searches())):  # The strongest opponent chooses first.
            opponent = found[0].opponent
            yield from islice(self._admitted(found, taken), opponent.objects)

    def _searches(self) -> Iterator[list[Candidate]]:
        """Yields what the search against each opponent found, with the hardest first."""
        space = self.space
        earlier: list[Candidate] = []
        for number, opponent in enumerate(OPPONENTS):
            found, _ = hard_objects(
                self.settings.replace(seed=SEED + number),
                space,
                self._picker(opponent, SEED + number),
                in_this_process,
                Journal(self.work / opponent.name),
                60 * self.share * opponent.cpu_minutes,
                MOST_MEMBERS,
                [one.genome for one in earlier[:HANDED_ON]],
            )
            # A search makes each given genome legal again, and takes that for a founder.
            legal = ((space.legalise(one.genome), one.founder) for one in earlier)
            founders = {space.key(g): founder for g, founder in legal if g is not None}
            candidates = [
                Candidate(
                    f.genome, founders.get(space.key(f.founder), f.founder), opponent, f.hardness
                )
                for f in found
            ]
            print(
                self.work.name,
                opponent.name,
                *(f"{f.hardness:.2f}" for f in found[:40]),
                flush=True,
            )
            earlier = candidates
            yield candidates

    def _admitted(self, found: list[Candidate], taken: list[Candidate]) -> Iterator[GraspObject]:
        """Yields each that is new, has a proven grasp, and was in no training of the scorer."""
        space = self.space
        trained_on: Any = Planner("scorer").trained_on
        for one in (one for one in found if one.hardness >= LEAST_HARDNESS):
            solid = space.solid(one.genome)
            relatives = sum(space.key(t.founder) == space.key(one.founder) for t in taken)
            others = [t.genome for t in taken]
            likeness = space.similarities(one.genome, np.stack(others)).max() if others else 0
            is_seen = near_copies(signature_of(solid.body.vertices, solid.body.faces), trained_on)
            if relatives >= MOST_OF_A_FAMILY or likeness > self.settings.search.max_overlap:
                continue
            if is_seen.any() or space.split(one.founder) != "test":
                continue
            if not (labels := self._proven(solid)):
                continue
            taken.append(one)
            family = id_of(space.solid(one.founder))
            facts = {"family": family, "split": "test", "genome_kind": space.settings.genome}
            yield record(solid, labels, 1 - self._grade(one), SETUP, **facts)

    def _proven(self, solid: Solid) -> Labels | None:
        """Returns `proven_labels`, from the journal if it has them."""
        journal = Journal(self.work / "labels")
        key = id_of(solid)
        if not (entry := journal.get(key)):
            journal.put(key, entry := Evaluation(proven_labels(solid.body), 0, 0.0).entry())
        done = Evaluation.from_entry(entry)
        return done.labels if done else None

    def _grade(self, one: Candidate) -> float:
        """Returns its mean hardness over all the opponents."""
        job = RegretJob(self.space.name(one.genome), self.space.solid(one.genome).body)
        each = [one.hardness]
        for opponent in OPPONENTS:
            if opponent is not one.opponent:
                test = RegretTest(self._picker(opponent, SEED - 1), refusal_weight=1.0)
                journal = Journal(self.work / "grades" / opponent.name)
                done = journalled(test, {job.name: job}, in_this_process, journal, "", lambda _: 0)
                each.append(done[job.name]["hardness"])
        return float(np.mean(each))

    def _picker(self, opponent: Opponent, seed: int) -> Picker:
        planner = Planner(opponent.planner, self.vgn_weights if opponent.planner == "vgn" else None)
        return Picker(planner.check(), replace(SETUP, seed=seed), cameras=opponent.cameras)


def proven_labels(body: Body) -> Labels | None:
    """Returns a few labelled grasps, of which the first lifts the body in all three engines.

    That one has a high chance, in as likely a resting pose as can be. If there is none, it is None.
    """
    drafted = draft(body, SETUP).labels
    assert drafted
    likely = np.flatnonzero(drafted.kept & (drafted.chance >= SOLVED))
    ranked = likely[np.lexsort((-drafted.chance[likely], drafted.resting[likely]))]
    for row in ranked[:MOST_REPLAYS]:
        resting = drafted.resting_poses[drafted.resting[row]]
        scene = Scene.of(body, resting)
        pose = resting @ drafted.pose[row]
        if replay_pick(scene, pose, SETUP.gripper, SETUP.physics):
            rows = np.r_[row, np.delete(np.arange(len(drafted.pose)), row)][:STORED_GRASPS]
            labels = confirm(_with_rows(drafted, rows), body, SETUP).labels
            if labels and np.array_equal(labels.pose[:1], drafted.pose[[row]]) and labels.kept[0]:
                return labels
    return None


def _with_rows(labels: Labels, rows: np.ndarray) -> Labels:
    """Returns the labels of these grasps, in this order."""
    of_the_object = "attempts", "resting_poses", "resting_probability"
    names = (field.name for field in fields(Labels) if field.name not in of_the_object)
    return replace(labels, **{name: getattr(labels, name)[rows] for name in names})


def write_levels(objects: Sequence[GraspObject], out: Path) -> None:
    """Writes the objects as a set with a shard for each level, from the easiest."""
    ranked = sorted(map(with_pieces, objects), key=lambda o: -o.fitness)
    settings = PHYSICS.model_dump() | {"method": "benchmark", "licence": "MIT"}
    manifest = Manifest(settings, current_versions())
    with new_folder(out) as folder:
        for rows in np.array_split(np.arange(len(ranked)), LEVELS):
            level = [ranked[row] for row in rows]
            entry = write_shard(
                folder, manifest, header_of(SETUP, settings), level, (), hardness(level)
            )
            entry.files = {name: _compress(folder / name) for name in entry.files}
        manifest.write(folder)


def _compress(path: Path) -> str:
    """Rewrites an HDF5 file with its large arrays compressed, and returns its new hash."""
    content = io.BytesIO()
    with h5py.File(path, "r") as source, h5py.File(content, "w") as copy:

        def add(name: str, item: h5py.Group | h5py.Dataset) -> None:
            if isinstance(item, h5py.Group):
                copy.require_group(name).attrs.update(item.attrs)
                return
            is_large = item.nbytes > 4096 and item.dtype.kind != "O"
            filters = {"compression": 9, "shuffle": item.dtype.kind == "i", "chunks": item.shape}
            options = filters if is_large else {}
            copy.create_dataset(name, data=item[()], dtype=item.dtype, **options)
            copy[name].attrs.update(item.attrs)

        copy.attrs.update(source.attrs)
        source.visititems(add)
    path.write_bytes(sealed(content.getvalue()))
    return sha256(path)


def main() -> None:
    """Evolves the benchmark's objects with each genome, and writes them out in levels."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vgn", required=True, help="the vgn_conv.pth of VGN's authors")
    parser.add_argument("--out", required=True, type=Path, help="a new or empty folder")
    parser.add_argument("--work", type=Path, default=Path("data/builds/benchmark-work"))
    args = parser.parse_args()
    if not Path(args.vgn).is_file():
        parser.error(f"{args.vgn} does not exist")
    if args.out.exists() and any(args.out.iterdir()):
        parser.error(f"{args.out} is not empty: delete it, or choose another --out")

    objects: list[GraspObject] = []
    for genome, kind, share in (("parts", TestParts, 1), ("voxels", TestVoxels, VOXEL_SHARE)):
        # A founder costs ten draws here, so the screen chooses among few.
        search = {"method": "ga", "screen": True, "screen_proposals": 1, "refusal_weight": 1.0}
        settings = Settings.of(planner="scorer", genome=genome, immigrants=0.125, **search)
        maker = Maker(settings, kind(settings.shapes), share, args.vgn, args.work / genome)
        objects += maker.objects()
    write_levels(objects, args.out)
    families = Counter(o.family for o in objects)
    print(f"{len(objects)} objects of {len(families)} families: {args.out}")


if __name__ == "__main__":
    main()
