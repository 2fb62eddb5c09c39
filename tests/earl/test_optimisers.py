import io
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations, product

import numpy as np
import pytest

from earl import (
    Crowding,
    Elitist,
    FamilyTurns,
    GeneticAlgorithm,
    Individual,
    RandomSearch,
    Screen,
    VectorSpace,
    VoxelSpace,
)
from earl.agent import Agent, Learning
from earl.archive import Archive
from earl.frame import Frame
from earl.gaussian_policy import GaussianPolicy
from earl.guided import Earl
from earl.overlap import overlaps
from earl.strength import Control
from earl.voxels import resemblance
from grasp_sim import is_valid, random_shape, repair

SPACE = VectorSpace(5, -5, 5)


def sphere(genome):
    return float(np.square(genome - 1.3).sum())


def earl(space, size, seed=0, noisy=False, **options):
    agent = Agent(lambda: GaussianPolicy(space), Learning(noisy=noisy), seed)
    return Earl(space, size, seed, agent=agent, **options)


def evolve(optimiser, fitness, generations):
    asked = []
    for _ in range(generations):
        children = optimiser.ask()
        optimiser.tell({child: fitness(child.genome) for child in children})
        asked += children
    return asked


def best(optimiser):
    return min(member.fitness for member in optimiser.members)


def voxel_space(**options):
    return VoxelSpace(lambda rng: random_shape(rng, 8, (40, 90)), repair, (40, 120), **options)


@pytest.mark.parametrize("method", [GeneticAlgorithm, earl])
def test_a_known_optimum_is_found_sooner_than_by_chance(method):
    optimiser, chance = method(SPACE, 40), RandomSearch(SPACE, 40)
    evolve(optimiser, sphere, 40)
    evolve(chance, sphere, 40)
    assert best(optimiser) < 0.01 < 0.3 < best(chance)


@pytest.mark.parametrize("method", [GeneticAlgorithm, RandomSearch, earl])
def test_a_restored_optimiser_goes_on_exactly(method):
    first, second, file = method(SPACE, 10, 3), method(SPACE, 10, 99), io.BytesIO()
    evolve(first, sphere, 4)
    np.savez(file, allow_pickle=False, **first.state())
    file.seek(0)
    second.restore(np.load(file))
    a, b = ([child.genome for child in evolve(o, sphere, 4)] for o in (first, second))
    assert len(a) > 30
    assert np.array_equal(a, b)


def test_a_lead_parents_evidence_reaches_its_mutation_even_after_a_restore():
    shown = []

    def mutation(couple, rng, strength):
        shown.append(np.array_equal(couple.evidence[0], couple.lead.astype(np.float32)))
        return SPACE.mutate(couple.lead, rng, strength)

    first, second = (GeneticAlgorithm(SPACE, 4, mutation=mutation, crossover_rate=0) for _ in "ab")
    children = first.ask()
    tables = {c: np.tile(c.genome, (i + 1, 1)).astype(np.float32) for i, c in enumerate(children)}
    first.tell({child: sphere(child.genome) for child in children}, tables)
    second.restore(first.state())
    second.ask()
    assert len(shown) >= 4
    assert all(shown)


def test_global_random_state_is_neither_used_nor_changed():
    runs = []
    for seed in (1, 2):
        random.seed(seed)
        before = random.getstate()
        runs.append([child.genome for child in evolve(earl(SPACE, 10), sphere, 3)])
        assert random.getstate() == before
    assert len(runs[0]) > 20
    assert np.array_equal(*runs)


def test_elites_are_never_lost_and_failures_never_survive():
    optimiser = GeneticAlgorithm(SPACE, 6, survival=Elitist(elites=2))
    evolve(optimiser, sphere, 1)
    members = sorted(optimiser.members, key=lambda member: member.fitness)
    evolve(optimiser, lambda _: np.inf, 1)
    assert set(optimiser.members) == set(members)
    evolve(optimiser, lambda _: 1e9, 1)
    assert set(optimiser.members) & set(members) == set(members[:2])


def test_tell_checks_its_results():
    optimiser = GeneticAlgorithm(SPACE, 4)
    children = optimiser.ask()
    with pytest.raises(ValueError, match="each child"):
        optimiser.tell({children[0]: 1.0})
    with pytest.raises(ValueError, match="NaN"):
        optimiser.tell(dict.fromkeys(children, np.nan))
    with pytest.raises(RuntimeError, match="before asking"):
        optimiser.ask()
    assert len(optimiser.tell(dict.fromkeys(children, 1.0))) == 4


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_the_policy_makes_its_share_of_the_children(share):
    children = evolve(earl(SPACE, 20, policy_share=share), sphere, 2)[20:]
    assert sum(child.maker == "policy" for child in children) == 20 * share


def test_near_duplicates_fall_back_on_crossover():
    optimiser = earl(SPACE, 10, policy_share=1)
    optimiser.agent.policy.apply_action = lambda action, couple, *_: couple.lead + 1e-14
    assert {child.maker for child in evolve(optimiser, sphere, 2)[10:]} == {"fallback"}


def test_noisy_fitness_is_optimised_with_bootstrapped_returns():
    rng, optimiser = np.random.default_rng(0), earl(SPACE, 20, noisy=True)
    evolve(optimiser, lambda genome: sphere(genome) + rng.normal(0, 0.1), 20)
    assert np.median([sphere(member.genome) for member in optimiser.members]) < 1


def test_cautious_moves_settle_nearer_to_a_noisy_optimum():
    def distance_left(move):
        rng, frame = np.random.default_rng(0), Frame.around(np.zeros((1, 100)), 0.3)
        for _ in range(300):
            steps = frame.steps(rng.standard_normal((10, 100)))
            children = frame.arrays["centre"] + np.vstack([steps, -steps])
            move(frame, children, np.array([sphere(c) for c in children]) + rng.normal(0, 3, 20))
        return sphere(frame.arrays["centre"])

    assert distance_left(Frame.move_cautiously) < distance_left(Frame.move) / 2


def test_an_offset_that_all_children_share_does_not_drag_a_cautious_centre():
    rng = np.random.default_rng(0)
    children, fitness = rng.standard_normal((20, 5)), rng.random(20)
    plain, offset = (Frame.around(np.zeros((1, 5)), 1) for _ in range(2))
    plain.move_cautiously(children, fitness)
    offset.move_cautiously(children + 100, fitness)
    assert plain.arrays["centre"].any()
    np.testing.assert_allclose(offset.arrays["centre"], plain.arrays["centre"])


def test_a_screen_saves_evaluations():
    screen = Screen(lambda batch: np.array([2 * sphere(g) + 5 for g in batch]), 8, 3)
    plain, screened = GeneticAlgorithm(SPACE, 10), GeneticAlgorithm(SPACE, 10, screen=screen)
    assert len(evolve(plain, sphere, 16)) >= 4 * len(evolve(screened, sphere, 4)) - 4
    assert best(screened) < best(plain)


def test_an_immigrant_climbs_on_the_screen_and_founds_a_line_of_its_own():
    def immigrants(rounds):
        screen = Screen(lambda batch: np.array([sphere(g) for g in batch]), 4, rounds)
        optimiser = GeneticAlgorithm(SPACE, 50, screen=screen, immigrants=1, grows=True)
        evolve(optimiser, sphere, 1)
        return optimiser.ask()

    few, many = immigrants(1), immigrants(12)
    assert not any(child.parents for child in many)
    assert len({child.founder.tobytes() for child in many}) == len(many) == 50
    assert np.mean([sphere(c.genome) for c in many]) < np.mean([sphere(c.genome) for c in few]) / 2


def test_crowding_keeps_shapes_apart_under_a_fitness_that_wants_clones():
    space, target = voxel_space(), np.pad(np.ones((4, 4, 4), bool), 2)
    optimiser = GeneticAlgorithm(space, 6, survival=Crowding(0.55), crossover_rate=0.5)
    asked = evolve(optimiser, lambda genome: float((genome != target).sum()), 60)
    shapes = np.stack([member.genome for member in optimiser.members])
    assert 0.5 < max(overlaps(shapes[i], shapes[:i]).max() for i in range(1, 6)) <= 0.55
    assert all(is_valid(c.genome) and 40 <= c.genome.sum() <= 120 for c in asked)
    assert len({space.key(child.genome) for child in asked}) == len(asked)


def test_a_child_replaces_only_its_nearest_neighbour():
    def at(x, fitness):
        return Individual(np.full(5, x), np.full(5, x), "given", fitness=fitness)

    members, rule = [at(-4.0, 9), at(4.0, 2)], Crowding(0.9)
    assert rule.cutoff(SPACE, np.full(5, 3.0), members) == 2
    assert rule.select(SPACE, members, [at(3.0, 5)]) == members
    assert rule.select(SPACE, members, [better := at(3.0, 1)]) == [members[0], better]


def test_a_line_keeps_its_resemblance_to_its_founder():
    optimiser = GeneticAlgorithm(voxel_space(min_resemblance=0.7), 4, survival=Crowding())
    founders = {c.genome.tobytes() for c in evolve(optimiser, lambda g: -float(g.sum()), 1)}
    evolve(optimiser, lambda genome: -float(genome.sum()), 30)
    assert {member.founder.tobytes() for member in optimiser.members} <= founders
    assert 0.7 <= min(resemblance(m.genome, m.founder) for m in optimiser.members) < 0.75


def test_overlap_matches_brute_force(solids):
    a, others = solids[0].voxels, np.stack([solid.voxels for solid in solids])
    ours, middle = set(map(tuple, np.argwhere(a))), np.argwhere(a).mean(axis=0)
    for other, found in zip(others, overlaps(a, others), strict=True):
        shared = 0
        for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
            points = np.argwhere(other)[:, order] * signs
            for nudge in product((0, 1), repeat=3):
                moved = points + np.floor(middle - points.mean(axis=0)).astype(int) + nudge
                shared = max(shared, len(ours & set(map(tuple, moved.tolist()))))
        assert found == pytest.approx(shared / (a.sum() + other.sum() - shared))


def test_a_moved_turned_or_mirrored_shape_is_the_same_shape(solids):
    shape, key = np.pad(solids[3].voxels, 2), voxel_space().key
    same = np.roll(shape, 2, axis=0).transpose(2, 0, 1)[::-1]
    assert key(same) == key(shape) != key(solids[2].voxels)
    assert overlaps(shape, same[None]) == 1
    big = np.ones((9, 9, 9), bool)  # More voxels than a byte can count.
    assert overlaps(big, big[None]) == 1


def test_optimisers_in_threads_disturb_neither_each_other_nor_the_global_generator():
    def search(seed):
        optimiser = GeneticAlgorithm(VectorSpace(8, -5, 5), 20, seed)
        for _ in range(25):
            optimiser.tell({child: (child.genome**2).sum() for child in optimiser.ask()})
        return optimiser.state()["genomes"]

    alone, callers, interval = (
        list(map(search, range(4))),
        random.getstate(),
        sys.getswitchinterval(),
    )
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            np.testing.assert_equal(list(pool.map(search, range(4))), alone)
    finally:
        sys.setswitchinterval(interval)
    assert random.getstate() == callers


def test_members_mate_only_within_their_group():
    def side(founder):
        return founder[0] > 0

    optimiser = GeneticAlgorithm(SPACE, 12, group=side, survival=Crowding(1.0))
    evolve(optimiser, sphere, 1)
    founders = {member.genome.tobytes(): member.founder for member in optimiser.members}
    couples = [[founders[g.tobytes()] for g in child.parents] for child in optimiser.ask()]
    assert {side(lead) for lead, _ in couples} == {True, False}
    assert all(side(lead) == side(mate) for lead, mate in couples)


def test_a_population_grows_from_the_given_genomes():
    optimiser = GeneticAlgorithm(SPACE, 6, given=[np.zeros(5), np.ones(5)], grows=True)
    assert [child.maker for child in evolve(optimiser, sphere, 1)] == ["given"] * 2
    evolve(optimiser, sphere, 3)
    assert len(optimiser.members) == 6
    assert {member.founder.sum() for member in optimiser.members} <= {0, 5}


def test_an_archive_keeps_the_best_of_each_cell_and_favours_the_rare_and_the_fit():
    archive, rng = Archive(), np.random.default_rng(0)
    assert archive.draw(3, rng, 0) == []
    for cell, name, fitness in (
        ("a", "old", 0.5),
        ("a", "fit", 0),
        ("a", "new", 0.5),
        ("b", "rare", 1),
    ):
        archive.add(cell, name, fitness)
    assert Counter(archive.draw(4000, rng, 0)) == pytest.approx({"fit": 1000, "rare": 3000}, 0.1)
    assert Counter(archive.draw(400, rng, 8))["fit"] > 380


def test_families_take_turns_until_their_members_have_none_left():
    def member(family, fitness):
        return Individual(np.zeros(5), np.full(5, family), "random", fitness=fitness)

    rule = FamilyTurns(goal=0.2, worthless=1.0, most_turns=8, reserve=0)
    large, lone = [member(0, 0.1) for _ in range(15)], member(1, 0.1)
    weak, worthless = member(2, 0.6), member(3, 1.0)
    members, rng = [*large, lone, weak, worthless], np.random.default_rng(0)
    assert len(rule.pairs(members, 10, rng)) == 10
    assert lone.turns > sum(one.turns for one in large)
    assert len(rule.pairs(members, 1000, rng)) == 16 * 8 + 2 - 10
    assert (lone.turns, weak.turns, worthless.turns) == (8, 2, 0)
    assert rule.select(SPACE, members, []) == [*large, lone]


def test_a_finds_children_move_until_they_are_unlike_it_and_immigrants_fill_the_rest():
    def children(strides):
        rule = FamilyTurns(0.8, goal=0.0, worthless=1.0, most_turns=6)
        options = {"children": 8, "given": [np.zeros(5)], "grows": True, "strides": strides}
        optimiser = GeneticAlgorithm(
            SPACE, 100, survival=rule, control=Control(strength=0.125), **options
        )
        evolve(optimiser, lambda _: 0.0, 1)
        return Counter(child.maker for child in optimiser.ask())

    assert children(0).keys() == {"random"}
    assert children(40)["operators"] == 6
