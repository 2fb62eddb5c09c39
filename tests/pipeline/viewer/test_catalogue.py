"""What the viewer finds in sets and benchmarks, of every format."""

from pathlib import Path

import numpy as np
import pytest

import hardgrasp
from grasp_data import open_generation
from hardgrasp.pipeline.viewer.catalogue import Wanted, locate, open_catalogue
from hardgrasp.pipeline.wording import outcome_words
from tests.user.planners import from_above

STORED = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "name",
    [
        *("format_1/build", "format_1/labelled", "format_2/build/gen_0001.h5"),
        *("format_2/labelled", "format_2/large", "format_2/against", "format_2/bench"),
    ],
)
def test_an_older_set_shows_and_only_format_1_has_no_replay(name):
    catalogue = open_catalogue(STORED / name)
    for source in catalogue.load(locate(catalogue, Wanted())[0]).sources.values():
        grasp = next(grasp for grasp in source.each.values() if grasp.is_offered)
        assert "Chance" not in (notes := " ".join(grasp.notes))
        assert ("no replay" in notes) == (grasp.replay is None) == name.startswith("format_1")
        if grasp.replay:
            np.testing.assert_allclose(grasp.replay().poses[0], grasp.scene.poses, atol=1e-3)


def test_a_replay_is_the_trial_that_made_the_label(built):
    catalogue, o = open_catalogue(built), open_generation(built)[0]
    (source,) = catalogue.load((catalogue.generations - 1, 0)).sources.values()
    assert {grasp.succeeds for grasp in source.each.values()} == {True, False}
    for i, grasp in source.each.items():
        again = grasp.replay()
        assert outcome_words(again.outcome) == grasp.outcome
        assert f"Chance {o.chance[i]:.0%}"[:8] in grasp.notes[0]
        if grasp.succeeds:
            moves = np.linalg.norm(again.poses[:, 0, :3, 3], axis=1)
            assert moves.max() == pytest.approx(o.shift[i], rel=0.05, abs=1e-4)


def test_a_benchmark_shows_the_very_images_that_its_planner_saw(built, tmp_path, no_workers):
    seen = []

    def noisy(scene):
        seen.append(scene.depth(noise=0.002, width=64, height=48).depth)
        return from_above(scene)

    hardgrasp.bench(built, noisy, out=tmp_path, placements=1)
    catalogue = open_catalogue(tmp_path)
    for row, image in enumerate(seen):
        (source,) = catalogue.load((0, row)).sources.values()
        first, _ = (grasp := source.each[0]).views()
        np.testing.assert_equal(first.depth, image)
        assert outcome_words(grasp.replay().outcome) == grasp.outcome
        assert not grasp.solution or grasp.solution.replay().outcome == "kept"
    assert len(seen) == 4
