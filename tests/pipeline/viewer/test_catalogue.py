"""What the viewer finds in sets and benchmarks, of every format."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh

import hardgrasp
from grasp_data import open_generation
from hardgrasp.pipeline.viewer.catalogue import Wanted, locate, open_catalogue
from hardgrasp.pipeline.wording import outcome_words
from tests.grasp_data.sets import block, row_of, stored
from tests.user.planners import from_above, silent, topmost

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


def test_an_objects_difficulty_and_mean_chance_both_leave_out_its_rough_grasps(tmp_path):
    one_holds_and_a_blind_one_fails = block(sampler=np.array([0, 2], np.uint8))
    catalogue = open_catalogue(stored(tmp_path / "set", [one_holds_and_a_blind_one_fails]))
    assert "0% of its grasps fail; their mean chance is 100%" in catalogue.load((0, 0)).facts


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


def test_a_files_name_finds_its_scenes_and_a_chance_is_no_verdict(tmp_path):
    bolt, nut = block(names=("Bolt.stl",)), block((2, 2, 3), names=("nut.stl",))
    shards = [row_of([nut], id="nuts")], [row_of([bolt, nut], id="mixed")]
    catalogue = open_catalogue(stored(tmp_path, *shards))
    listing = catalogue.listing(0)
    assert [listing.matching(text, (0, 1)) for text in ("bolt.stl", "nut.s")] == [[1], [0, 1]]

    (source,) = catalogue.load(locate(catalogue, Wanted("Bolt.stl"))[0]).sources.values()
    doubtful = source.each[3]
    assert (doubtful.outcome, str(doubtful.tags[doubtful.target])) == (
        "likely to fail",
        "1: nut.stl",
    )
    lucky = replace(doubtful.replay(), outcome="kept")
    assert doubtful.remark_on(lucky) == "This one run, with no errors, ends as: kept."


def test_a_piles_objects_keep_their_tags_and_each_planner_has_its_own_share(tmp_path, no_workers):
    trimesh.creation.box((0.03, 0.04, 0.05)).export(part := tmp_path / "brick.stl")
    options = {"scene": "pile", "scenes": 1, "per_scene": 2, "out": tmp_path / "out"}
    done = hardgrasp.bench(part, [topmost, silent], **options).bench
    catalogue, (good, bad) = open_catalogue(done.folder), done.picks
    labels = [catalogue.listing(0).seen_by(planner).label(0) for planner in (good, bad)]
    assert labels == ["scene 0: 0% not cleared", "scene 0: 100% not cleared"]
    assert locate(catalogue, Wanted("brick.stl"))[0] == (0, 0)

    first, second = catalogue.load((0, 0)).sources[good].each.values()
    taken = [grasp.tags[grasp.target].number for grasp in (first, second)]
    assert taken == done.rounds[good][0].taken.tolist()
    assert list(second.tags) == [tag for tag in first.tags if tag.number != taken[0]]
    assert f"{taken[1]}: brick.stl, of 60.0 g" in " ".join(second.notes)
