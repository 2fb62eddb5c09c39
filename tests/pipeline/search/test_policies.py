"""What EARL's policy is shown of a shape, the edits that it makes, and the weights that ship."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh

from earl.agent import Agent
from earl.edit_policy import EditPolicy
from earl.policy import Context
from earl.population import Couple
from earl.voxels import resemblance
from grasp_sim import PANDA, ROBOTIQ_2F85, Setup
from hardgrasp.pipeline.config.search import SearchSettings
from hardgrasp.pipeline.config.shapes import ShapeSettings
from hardgrasp.pipeline.evaluate.evidence import Touches, survey
from hardgrasp.pipeline.runtime.arrays import load_arrays, save_arrays
from hardgrasp.pipeline.search.agents import make_agent
from hardgrasp.pipeline.search.editors import editor_of, sites
from hardgrasp.pipeline.search.genomes import shape_space
from hardgrasp.pipeline.studies.fixed_rule import fixed_rule

RNG = np.random.default_rng
SETUP = Setup()
GENES = {"size_range": 1.5, "evolve_mass": True}


def share_holding(evidence):
    chance = Touches.of(evidence).chance
    return chance.mean() if len(chance) else np.nan


def surveyed(space, genome, setup=SETUP):
    """Returns the genome as its own mate and founder, with the evidence of a small sweep."""
    evidence, _ = survey((space.solid(genome).body, setup))
    fitness = share_holding(evidence)
    return Couple(genome, fitness, genome, fitness, genome, evidence)


def children_of(agent, couples, count):
    context = Context(
        np.stack([c.lead for c in couples]), np.array([c.lead_fitness for c in couples])
    )
    return agent.act(couples, context, count, RNG(0)).children


@pytest.mark.parametrize("genome", ["voxels", "parts"])
def test_every_kind_of_edit_can_make_a_new_and_sound_solid(genome):
    space = shape_space(ShapeSettings(genome=genome, **GENES))
    editor = editor_of(space, SETUP)
    rng = RNG(0)
    founders = [space.random(rng) for _ in range(6)]
    couples = [Couple(space.wander(g, rng), 1, g, 1, g) for g in founders]
    for kind, name in enumerate(editor.edits):
        changed = 0
        for couple in couples:
            child = space.legalise(editor.apply(couple, [(kind, rng.integers(128))], rng))
            if child is not None and space.key(child) != space.key(couple.lead):
                body = space.solid(child).body
                assert trimesh.Trimesh(body.vertices, body.faces).is_volume
                changed += 1
        assert changed, name


def test_a_voxel_edit_is_made_at_its_site():
    space = shape_space(ShapeSettings(facets=0))
    editor = editor_of(space, SETUP)
    genome = space.random(RNG(1))
    solid = space.solid(genome)
    mound = list(editor.edits).index("mound")
    for site in (5, 64, 120):
        child = editor.apply(Couple(genome, 1, genome, 1, genome), [(mound, site)], RNG(0))
        added = space.centres[child["voxels"] & ~genome["voxels"]] * solid.voxel_size + solid.origin
        point = sites.sites_of(solid.body).points[site]
        assert np.linalg.norm(added.mean(axis=0) - point) < 2 * solid.voxel_size


def test_edits_stop_at_the_limit_of_resemblance():
    space = shape_space(ShapeSettings(min_resemblance=0.85, facets=0))
    editor = editor_of(space, SETUP)
    genome = space.random(RNG(2))
    spikes = [(list(editor.edits).index("spike"), site) for site in range(0, 128, 2)]
    child = editor.apply(Couple(genome, 1, genome, 1, genome), spikes, RNG(0))
    assert 0.84 < resemblance(child["voxels"], genome["voxels"]) < 0.9


def test_a_sites_features_show_whether_the_grasps_near_it_hold():
    space = shape_space(ShapeSettings())
    body = space.solid(space.random(RNG(0))).body
    touches = Touches.of(survey((body, SETUP))[0])
    is_low = touches.contacts[:, :, 2].max(axis=1) < 0
    excess_of_holding = sites.describe(body, touches._replace(chance=1.0 * is_low), SETUP)[2]
    heights = sites.sites_of(body).points[:, 2]
    by_excess = heights[excess_of_holding.argsort()]
    assert by_excess[-10:].mean() < -0.01 < by_excess[:10].mean()


@pytest.mark.parametrize(
    ("shapes", "gripper"),
    [({"genome": "parts"}, PANDA), ({"grid": 16}, PANDA), ({}, ROBOTIQ_2F85)],
    ids=["parts", "another grid", "another gripper"],
)
def test_the_shipped_policys_children_are_harder_than_an_untrained_ones(shapes, gripper):
    space, setup = shape_space(ShapeSettings(**shapes)), Setup(gripper)
    couples = [surveyed(space, space.random(RNG(seed)), setup) for seed in range(1000, 1016)]
    couples = [couple for couple in couples if couple.lead_fitness > 0.2]

    def mean_gain(policy):
        agent = make_agent(SearchSettings(policy=policy), space, setup)
        gains = [
            couple.lead_fitness - surveyed(space, child, setup).lead_fitness
            for couple, row in zip(couples, children_of(agent, couples, 2), strict=True)
            for child in map(space.legalise, row)
            if child is not None
        ]
        return np.nanmean(gains)

    assert mean_gain("pretrained") > mean_gain("untrained") + 0.05


def test_the_shipped_policy_edits_where_its_parents_grasps_hold():
    space = shape_space(ShapeSettings())
    agent = make_agent(SearchSettings(), space, SETUP)
    couple = surveyed(space, space.random(RNG(0)))
    touches = Touches.of(couple.evidence)

    def centre_of_changes(side):
        holds = side * touches.contacts[:, :, 2].mean(axis=1) > 0
        shown = replace(couple, evidence=touches._replace(chance=1.0 * holds).table())
        (children,) = children_of(agent, [shown], 8)
        changed = [space.centres[child["voxels"] != couple.lead["voxels"]] for child in children]
        return np.concatenate(changed)[:, 2].mean()

    assert centre_of_changes(+1) > centre_of_changes(-1) + 0.5  # Blind, they are equal.


def test_the_fixed_rule_adds_twelve_voxels_where_grasps_hold():
    space = shape_space(ShapeSettings())
    couple = surveyed(space, space.random(RNG(0)))
    touches = Touches.of(couple.evidence)
    holds = touches.contacts[:, :, 2].min(axis=1) > 0
    shown = replace(couple, evidence=touches._replace(chance=1.0 * holds).table())
    before = couple.lead["voxels"]
    added = fixed_rule(space, SETUP)(shown, RNG(0), 1.0)["voxels"] & ~before
    assert added.sum() == 12
    assert space.centres[added][:, 2].mean() > space.centres[before][:, 2].mean() + 1


def test_released_weights_of_both_earlier_policies_still_propose_children(tmp_path):
    space = shape_space(ShapeSettings())
    genome = space.random(RNG(0))
    save_arrays(tmp_path / "edits.npz", Agent(lambda: EditPolicy(space, 5)).weights())
    for path in (Path(__file__).parents[2] / "format_3/policy.npz", tmp_path / "edits.npz"):
        agent = make_agent(SearchSettings(), space, SETUP, path)
        stored = load_arrays(path)
        assert all(np.array_equal(value, stored[name]) for name, value in agent.weights().items())
        (children,) = children_of(agent, [Couple(genome, 1, genome, 1, genome)], 8)
        assert len({space.key(c) for c in map(space.legalise, children) if c is not None}) > 3
