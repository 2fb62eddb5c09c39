"""Commits a generation to the build's folder."""

import shutil
from dataclasses import asdict
from pathlib import Path

from grasp_data.files import sha256, write_whole
from grasp_data.manifest import Entry, Manifest, generation_file
from grasp_data.mesh import obj_text, urdf_text
from grasp_data.writer import Header, write_generation
from grasp_sim import Outcome
from grasp_sim.protocol import LOAD_SECONDS
from pipeline.evolution import Evolution, Stats
from pipeline.folder import CHECKPOINTS, JOURNAL
from pipeline.jobs import Judge
from pipeline.journal import save_arrays


def header_of(judge: Judge) -> Header:
    return Header(
        settings=judge.settings.recipe(),
        gripper=asdict(judge.setup.gripper),
        physics={"protocol": "shake", "load_seconds": LOAD_SECONDS, **asdict(judge.setup.shake)},
        outcomes={outcome.name.lower(): outcome.value for outcome in Outcome},
    )


def commit(folder: Path, manifest: Manifest, evolution: Evolution, stats: Stats) -> None:
    """Write every file, then the manifest. Until that last step, the generation does not exist."""
    index, judge = len(manifest.generations), evolution.evaluator.judge
    earlier = manifest.generations[-1].files if index else {}
    files: dict[str, str] = {}
    for o in evolution.objects:
        obj, urdf = f"meshes/{o.id}.obj", f"meshes/{o.id}.urdf"
        if obj not in earlier:
            boxes = judge.solid(o.voxels).boxes
            write_whole(folder / obj, obj_text(o.voxels, o.voxel_size, o.origin).encode())
            write_whole(folder / urdf, urdf_text(o.id, o.mass, o.inertia, boxes).encode())
        files |= {name: earlier.get(name) or sha256(folder / name) for name in (obj, urdf)}
    for id_, voxels in evolution.set_aside.items():
        save_arrays(folder / (name := f"set_aside/{id_}.npz"), {"voxels": voxels})
        files[name] = sha256(folder / name)

    checkpoint, data = f"{CHECKPOINTS}/state_{index:04d}.npz", generation_file(index)
    save_arrays(folder / checkpoint, evolution.optimiser.state())
    write_generation(folder / data, index, evolution.objects, header_of(judge))
    manifest.generations.append(Entry({data: sha256(folder / data)} | files, stats))
    manifest.checkpoint = {checkpoint: sha256(folder / checkpoint)}
    manifest.write(folder)

    shutil.rmtree(folder / JOURNAL, ignore_errors=True)
    for path in (folder / CHECKPOINTS).glob("state_????.npz"):
        if path != folder / checkpoint:
            path.unlink()
