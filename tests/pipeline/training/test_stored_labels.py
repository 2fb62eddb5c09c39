"""A label in a file reaches the weights that `train` writes."""

from dataclasses import replace

import hardgrasp
from grasp_data import open_generation
from grasp_data.manifest import Manifest
from grasp_data.writer import write_shard


def test_other_chances_in_a_file_give_other_weights_and_the_same_give_the_same(tmp_path):
    with open_generation("builtin:hard-v1/level-1") as level:
        header, objects = level.header, [replace(level[i], split="train") for i in range(2)]

    def weights_after(name, chance):
        folder, manifest = tmp_path / name, Manifest(dict(header.settings), {})
        write_shard(folder, manifest, header, [replace(o, chance=chance(o)) for o in objects])
        manifest.write(folder)
        trained = hardgrasp.train(folder, out=tmp_path / f"{name}.npz", steps=4, own_share=0)
        return trained.weights.read_bytes()

    as_stored = weights_after("stored", lambda o: o.chance)
    assert weights_after("again", lambda o: o.chance) == as_stored
    assert weights_after("inverted", lambda o: 1 - o.chance) != as_stored
