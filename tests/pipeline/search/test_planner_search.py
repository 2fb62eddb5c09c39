"""Evolving objects against a planner."""

from dataclasses import dataclass

import numpy as np
import pytest

from grasp_data import open_build, verify
from grasp_data.picks import Picks
from hardgrasp.pipeline.errors import BuildError, PlannerError
from hardgrasp.pipeline.evaluate.picking import NO_POSE, Picker, entry_of
from hardgrasp.pipeline.evaluate.simulation import setup_of
from hardgrasp.pipeline.runtime.arrays import load_arrays
from hardgrasp.pipeline.runtime.journal import NoJournal
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.search.builder import build, open_builder
from hardgrasp.pipeline.search.genomes import shape_space
from hardgrasp.pipeline.search.inheritance import Families
from hardgrasp.pipeline.search.objective import Objective
from hardgrasp.pipeline.search.planner_search import PlannerSearch, hard_objects
from hardgrasp.pipeline.search.racing import FIRST, MOST, Candidate, failures, ranked_by
from tests.bodies import box
from tests.grasp_sim.grasps import from_above, standing
from tests.pipeline.search.small import history, small
from tests.support import data_of
from tests.user import planners

PLANNER = f"{planners.__file__}:fragile"
PARTS = small("unused", planner="antipodal", genome="parts", mass=None, population=8)


@dataclass
class MadeUp:
    """Stands in for a planner and the simulator. It fails on tiny objects, four times in five."""

    solvable: bool = True
    trials: int = 0
    trusts: bool = False
    thorough: bool = True
    setup = setup_of(PARTS.physics)
    planner = type("Named", (), {"name": "made up"})

    def __call__(self, order):
        rng = np.random.default_rng([int(order.id, 16), order.numbers.start])
        placement = np.eye(4)
        placement[2, 3] = -order.body.vertices[:, 2].min()
        row = {"placement": placement, "pose": NO_POSE, "solution": NO_POSE, "score": 1.0}
        row |= {"offered": 1, "solvable": self.solvable, "visible": True, "seed": 0, "views": ""}
        fails = rng.random(len(order.numbers)) < (0.8 if is_tiny(order.body) else 0.02)
        rows = [row | {"outcome": "slid_out" if failed else "kept"} for failed in fails]
        return entry_of(rows, 0.01, 0.0)


def is_tiny(body):
    return body.radius < 0.02


def searched(rounds, **changes):
    s = PARTS.replace(**changes)
    families = Families(shape_space(s.shapes), ())
    search = PlannerSearch(s.search, s.planning, families, MadeUp(), in_this_process, NoJournal())
    children = [search.round() for _ in range(rounds)]
    return search, [child for later in children[rounds // 2 :] for child in later]


def test_earl_learns_where_a_planner_fails_and_races_what_it_finds():
    (earl, ours), (_, random) = searched(10, method="earl"), searched(10, method="random")
    shares = [
        np.mean([is_tiny(earl.space.solid(c.genome).body) for c in cs]) for cs in (ours, random)
    ]
    assert shares[0] > max(2.5 * shares[1], 0.4)
    best = earl.best(4)
    assert all(is_tiny(earl.space.solid(one.genome).body) for one in best)
    assert min(len(one.picks) for one in best) > FIRST
    assert max(len(one.picks) for one in earl.hardest()) <= MOST
    for i, one in enumerate(best[1:], 1):
        assert (
            earl.space.similarities(one.genome, np.stack([b.genome for b in best[:i]])).max()
            <= 0.75
        )


def test_a_failure_earns_nothing_where_no_grasp_works_and_the_budget_counts_the_workers():
    search = PARTS, shape_space(PARTS.shapes), MadeUp(solvable=False), in_this_process, NoJournal()
    found, seconds = hard_objects(*search, 0.2, 8)
    assert {one.failure for one in found} == {0}
    assert seconds > 0.2


def candidate(earned, family=0):
    genes = np.full(1, family)
    return Candidate(genes, genes, "random", split="", features=genes, earned=np.array(earned))


def test_a_race_doubles_the_picks_of_what_may_still_fail_half():
    histories = [], [1, 0], [0, 0], [1, 0, 0, 0], [1, 1, 0, 0], [1] * 8, [1] * MOST
    assert [len(candidate(own).next_picks) for own in histories] == [2, 2, 0, 0, 4, 8, 0]


def test_a_large_family_gives_way_to_a_slightly_easier_stranger():
    relatives, stranger = [candidate([1] * 8) for _ in range(6)], candidate([1] * 7 + [0], 1)
    places = [
        [one for one, _ in ranked_by(lambda c: c.failure, [stranger, *relatives], s)].index(
            stranger
        )
        for s in (1, 0.9)
    ]
    assert places == [6, 2]


def test_a_failure_needs_a_lost_object_a_low_chance_and_a_grasp_that_works():
    rows = [
        ("slid_out", 0.1, True),
        ("kept", 0.1, True),
        ("slid_out", 0.8, True),
        ("none", 0, False),
    ]
    own = dict(
        zip(("outcome", "chance", "solvable"), map(np.array, zip(*rows, strict=True)), strict=True)
    )
    picks = Picks.from_arrays(dict.fromkeys(Picks.__match_args__, np.zeros(4)) | own)
    assert list(failures(picks)) == [True, False, False, False]


def test_min_stable_bars_no_object_that_has_a_proven_grasp_on_a_table(
    tmp_path, no_workers, monkeypatch
):
    """After generation 0, no sweep meets the floor."""
    values = {"planner": "antipodal", "genome": "parts", "mass": None, "planner_rounds": 1}
    with open_builder(small(tmp_path, placements=1, **values)) as builder:
        builder.advance()
        monkeypatch.setattr(Objective, "score", lambda *_: np.inf)
        search, founders = builder.evolution.search, list(builder.evolution.members)
        hardest = search.hardest
        monkeypatch.setattr(search, "hardest", lambda: [c for c in hardest() if c not in founders])
        builder.advance()
    assert len(members := builder.evolution.members) == 2
    assert all(one.picks.solvable.any() and one not in founders for one in members)


def test_the_planners_own_best_grasp_is_run_even_if_it_is_in_the_table():
    poses = np.array([from_above(z=-0.15), from_above()])
    picker = Picker(lambda *_: (poses, [1.0, 0.5]), MadeUp.setup)
    assert picker.choose(standing((box(0.04, 0.04, 0.04), 0, 0)), 0).score == 1


def test_a_build_stores_held_out_picks_resumes_exactly_and_refuses_other_weights(
    tmp_path, no_workers
):
    (weights := tmp_path / "weights").write_text("1")
    (calls := tmp_path / "calls").touch()
    (fault := tmp_path / "break").write_text("never")
    values = {"planner": PLANNER, "planner_weights": weights, "planner_rounds": 1, "placements": 2}
    values |= {"method": "earl", "genome": "parts", "mass": None, "generations": 2}

    def run(name, **changes):
        return build(small(tmp_path / name, **values | changes)).parent

    whole = open_build(run("whole"))
    total = len(calls.read_text())
    assert total == sum(stats["picks"] for stats in history(whole.folder))
    assert whole[-1].settings["planner"] == "planners.py:fragile"
    used = load_arrays(whole.folder / "checkpoint/state_0002.npz")["candidates/placement"]
    for o in whole[-1]:
        assert o.fitness == 1 - failures(o.picks).mean()
        assert (o.stable & o.confident).any() or o.picks.solvable.any()
        assert not any(np.allclose(a, b) for a in used for b in o.picks.placement)
        assert o.parents[0] in ("", *whole[0].ids, *whole[1].ids)

    calls.write_text("")
    fault.write_text(str(total - 1))
    with pytest.raises(PlannerError, match="diverged"):
        run("broken")
    assert len(open_build(tmp_path / "broken")) == 2
    assert data_of(run("broken")) == data_of(whole.folder)
    assert len(calls.read_text()) <= total + 8  # The replayed, and the broken job's.

    run("whole", generations=None, cpu_minutes=sum(s["spent"] for s in history(whole.folder)) / 59)
    assert len(history(whole.folder)) == 4
    weights.write_text("2")
    with pytest.raises(BuildError, match="the hash of the planner's weights was"):
        run("whole")
    assert verify(whole.folder) == []
