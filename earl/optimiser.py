"""The `ask`/`tell` loop that every method shares, and the two baselines."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earl.population import Couple, Evidence, Individual, fitnesses, genomes
from earl.space import Floats, Genome, Space
from earl.strength import Control
from earl.survival import Elitist, Survival

State = dict[str, NDArray[Any]]
"""An optimiser's saved state, as plain arrays that `numpy.savez` can store without pickle."""

Mutation = Callable[[Couple, np.random.Generator, float], Genome]
"""Returns a changed copy of a couple's lead. The last argument is a factor on the change's size."""

MAX_TRIES = 20
"""How many attempts are made at a legal child before its place in the generation is left empty."""
MAX_QUOTA_DRAWS = 100
"""How many genomes are drawn for a founder before one of a full group is taken after all."""
STRIDE_GROWTH = 1.25
"""Each further mutation of a proposal that is still too like a member is so much stronger."""
IMMIGRANT_SURPLUS = 3
"""An immigrant is chosen among this many times as many shapes as a round of screening has."""


@dataclass(frozen=True)
class Screen:
    """A cheap stand-in for the fitness, which decides what is worth a real evaluation."""

    predict: Callable[[list[Genome]], Floats]
    """Returns a guess at the fitness of each genome."""
    proposals: int = 16
    """The number of proposals that are screened for each child, in each round."""
    rounds: int = 1
    """The number of rounds. Each varies the best proposal so far."""
    resample: Callable[[], None] | None = None
    """Gives a noisy screen new noise before each round, so that none builds on another's luck.

    The best proposal so far is then predicted again.
    """
    examine: Callable[[list[Genome]], list[Evidence]] | None = None
    """Returns evidence on each best proposal so far, from which a policy proposes the next."""
    teaches: bool = True
    """Whether its guesses are on the scale of the fitness, so that a policy may learn from them."""


@dataclass(eq=False)
class Proposal:
    """A candidate for a child. With a screen, most are never evaluated."""

    genome: Genome | None
    """The legal genome, or None if it was illegal or a near-duplicate of a member."""
    maker: str
    """What made it, as in `Individual.maker`."""
    fitness: float = np.inf
    """The screen's prediction, which the real fitness replaces if it is evaluated."""
    is_evaluated: bool = False


@dataclass(eq=False)
class Brood:
    """One place in the next generation, while a child is being found for it."""

    place: int
    """Its position among the generation's broods."""
    lead: Individual
    """A member, or an immigrant that has yet to be evaluated."""
    mate: Individual
    couple: Couple
    """What the next proposals vary. With a screen, its lead becomes the best proposal so far."""
    best: Proposal | None = None
    """The proposal that will become the child."""


class Optimiser:
    """Minimises a fitness that the caller evaluates.

    Until `started`, `ask` gives random genomes to fill the first population. After that, each
    `ask` and `tell` is one generation. No genome is asked for twice.
    """

    def __init__(
        self,
        space: Space,
        size: int,
        seed: int = 0,
        *,
        survival: Survival | None = None,
        children: int | None = None,
        immigrants: float = 0.0,
        strides: int = 0,
        crossover_rate: float = 0.9,
        mutation: Mutation | None = None,
        control: Control | None = None,
        screen: Screen | None = None,
        given: Sequence[Genome] = (),
        grows: bool = False,
        group: Callable[[Genome], Hashable] = lambda _: None,
        quotas: Mapping[Any, int] | None = None,
    ) -> None:
        """Makes an optimiser with `size` members and, by default, as many `children` a generation.

        The `given` genomes are asked for first. If it `grows`, the first population is only those,
        and their children fill it. Members mate only if their founders are of one `group`.
        `quotas` say how many random founders each group should have. A `mutation` replaces the
        space's, and `control` adapts its strength.

        A share of the children are random `immigrants`, and so is any for which `survival` has no
        parents. A proposal too like a member to survive gets up to `strides` more mutations.
        """
        if size < 2:
            raise ValueError(f"a population needs at least 2 members, not {size}")
        self.space = space
        self.size = size
        self.screen = screen
        self.survival = survival or Elitist()
        self.children = size if children is None else children
        self.immigrants = immigrants
        self.strides = strides
        self.crossover_rate = crossover_rate
        self.control = control or Control()
        self.rng = np.random.default_rng(seed)
        self.members: list[Individual] = []
        self.started = False
        """Whether the first population is complete."""
        self._mutation = mutation or (lambda c, rng, strength: space.mutate(c.lead, rng, strength))
        self._given = list(given)
        self._grows = grows
        self._group = group
        self._quotas = quotas or {}
        self._seen_keys: set[int] = set()
        """The space's key of every genome that has been asked for."""
        self._member_genomes: Genome = np.empty(0)
        """The members' genomes, which are stacked at each `ask`."""
        self._operator_proposals: list[tuple[Proposal, float]] = []
        """Each proposal of the genetic operators in this generation, with its parent's fitness."""
        self._asked: dict[Individual, Proposal] | None = None
        """The children that await their fitness, or None between a `tell` and the next `ask`."""

    def ask(self) -> list[Individual]:
        """Returns children to evaluate: few, or none, if little is legal or promising."""
        if self._asked is not None:
            raise RuntimeError("tell the fitness of the last children before asking for more")
        self._member_genomes = genomes(self.members) if self.members else np.empty(0)
        self._operator_proposals = []
        self._asked = self._breed() if self.started else self._draw_founders()
        return list(self._asked)

    def tell(
        self,
        results: Mapping[Individual, float],
        evidence: Mapping[Individual, Evidence] | None = None,
    ) -> list[Individual]:
        """Takes each child's fitness and any `evidence`, and returns the children that survive.

        Give infinity for a child that is infeasible, has passed its cutoff or could not be
        evaluated. It never survives.
        """
        members = self._next_members(results)
        assert self._asked is not None
        asked = self._asked
        self._asked = None
        for child, proposal in asked.items():
            proposal.fitness = child.fitness
            proposal.is_evaluated = True
        for child, table in (evidence or {}).items():
            child.evidence = table
        if self.started:
            self._learn()
            self._adapt_mutation_strength()
        self.members = members
        self.started = self.started or self._is_founded(members)
        return [child for child in asked if child in members]

    def tell_again(self, results: Mapping[Individual, float]) -> None:
        """Replaces the fitness of members that were evaluated anew, as a noisy problem needs."""
        for member, fitness in results.items():
            member.fitness = fitness

    def would_survive(self, results: Mapping[Individual, float]) -> list[Individual]:
        """Returns the children that `tell` would keep, so that the caller can check those again."""
        members = self._next_members(results)
        return [child for child in results if child in members]

    def _next_members(self, results: Mapping[Individual, float]) -> list[Individual]:
        """Gives each child its fitness, and returns the population that would follow."""
        if self._asked is None or results.keys() != self._asked.keys():
            raise ValueError("tell needs a fitness for each child of the last ask, and no others")
        if not all(value > -np.inf for value in results.values()):
            raise ValueError("a fitness is NaN or minus infinity; give infinity for a failure")
        for child in self._asked:
            child.fitness = float(results[child])
        viable = [child for child in self._asked if child.fitness < child.cutoff]
        if not self.started:
            return self.members + viable

        # The best children fill any empty places, and the rest compete with the members.
        members = list(self.members)
        for child in sorted(viable, key=lambda child: child.fitness):
            if self._has_room(child.genome, members):
                members.append(child)
        rest = [child for child in viable if child not in members]
        return self.survival.select(self.space, members, rest)

    def state(self) -> State:
        """Returns all that is needed to resume exactly. It works only between generations."""
        if self._asked is not None or not self.started:
            raise RuntimeError("the state can be saved only after a generation's tell")
        return {
            "rng": np.array(json.dumps(self.rng.bit_generator.state)),
            "genomes": genomes(self.members),
            "founders": np.stack([member.founder for member in self.members]),
            "fitness": fitnesses(self.members),
            "makers": np.array([member.maker for member in self.members]),
            "turns": np.array([member.turns for member in self.members]),
            "evidence": np.concatenate([member.evidence.ravel() for member in self.members]),
            "evidence_shapes": np.array([member.evidence.shape for member in self.members]),
            "seen": np.array(sorted(self._seen_keys), np.uint64),
            "control": self.control.state(),
        }

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Resumes from the `state` of an optimiser that was made with the same arguments."""
        self.rng.bit_generator.state = json.loads(str(state["rng"]))
        columns = (state[name] for name in ("genomes", "founders", "makers", "fitness", "turns"))
        self.members = [
            Individual(genome, founder, str(maker), fitness=float(fitness), turns=int(turns))
            for genome, founder, maker, fitness, turns in zip(*columns, strict=True)
        ]
        shapes = state["evidence_shapes"]
        tables = np.split(state["evidence"], shapes.prod(axis=1).cumsum()[:-1])
        for member, table, shape in zip(self.members, tables, shapes, strict=True):
            member.evidence = table.reshape(shape)
        self._seen_keys = set(state["seen"].tolist())
        self._asked = None
        self.started = True
        self.control.restore(state["control"])

    def _propose(self, broods: list[Brood], count: int) -> list[list[Proposal]]:
        """Returns `count` proposals for each brood. This is where the methods differ."""
        raise NotImplementedError

    def _learn(self) -> None:
        """Lets a method learn from the children's fitness, before the population changes."""

    def _adapt_mutation_strength(self) -> None:
        """Tells the `control` how often, and by how much, the operators beat their parents."""
        if self._operator_proposals:
            gains = np.array([max(parent - p.fitness, 0) for p, parent in self._operator_proposals])
            self.control.update(float(np.mean(gains > 0)), float(gains.mean()), self.rng)

    def _draw_founders(self) -> dict[Individual, Proposal]:
        """Returns given and random genomes for the empty places of the first population."""
        founders: list[Individual] = []
        for _ in range(MAX_TRIES * (self.size - len(self.members)) + len(self._given)):
            if self._is_founded(self.members + founders):
                break
            maker = "given" if self._given else "random"
            drawn = self._given.pop(0) if self._given else self._draw_within_quota(founders)
            genome = self._usable(drawn)
            if genome is None or not self._is_new(genome):
                continue
            if self.survival.admits(self.space, genome, self.members + founders):
                self._seen_keys.add(self.space.key(genome))
                founders.append(Individual(genome, genome, maker))
        return {founder: Proposal(founder.genome, founder.maker) for founder in founders}

    def _draw_within_quota(self, founders: list[Individual]) -> Genome:
        """Draws a random genome, of a group that is not yet full if one turns up."""
        if not self._quotas:
            return self.space.sample(self.rng)
        taken = Counter(self._group(one.founder) for one in self.members + founders)
        for _ in range(MAX_QUOTA_DRAWS):
            drawn = self.space.sample(self.rng)
            legal = self.space.legalise(drawn)
            if legal is not None and taken[group := self._group(legal)] < self._quotas[group]:
                break
        return drawn

    def _is_founded(self, members: list[Individual]) -> bool:
        """Says whether these members make a complete first population."""
        return len(members) == self.size or bool(self._grows and members and not self._given)

    def _has_room(self, genome: Genome, members: list[Individual]) -> bool:
        """Says whether the genome can join these members without replacing one."""
        return len(members) < self.size and self.survival.admits(self.space, genome, members)

    def _cutoff(self, genome: Genome) -> float:
        """Returns the fitness that a child with this genome must beat in order to survive."""
        if self._has_room(genome, self.members):
            return np.inf
        return self.survival.cutoff(self.space, genome, self.members)

    def _mate(self, lead: Individual, mate: Individual) -> Individual:
        """Returns `mate` if it is in the lead's group, or else a random member of that group."""
        group = self._group(lead.founder)
        if self._group(mate.founder) == group:
            return mate
        own = [member for member in self.members if self._group(member.founder) == group]
        return own[self.rng.integers(len(own))]

    def _breed(self) -> dict[Individual, Proposal]:
        """Chooses parents, finds a proposal for each pair, and returns those worth evaluating."""
        bred_count = self.children - round(self.immigrants * self.children)
        drawn = self.survival.pairs(self.members, bred_count, self.rng)
        pairs = [(lead, self._mate(lead, mate)) for lead, mate in drawn]
        broods = []
        for place, (lead, mate) in enumerate(pairs):
            couple = Couple(
                lead.genome, lead.fitness, mate.genome, mate.fitness, lead.founder, lead.evidence
            )
            broods.append(Brood(place, lead, mate, couple))
        drawn_immigrants = self._draw_immigrants(self.children - len(broods))
        immigrants = self._broods_of(drawn_immigrants, len(broods))
        if self.screen:
            self._climb_on_screen(broods + immigrants, self.screen)
        else:
            for brood, proposals in zip(broods, self._propose_apart(broods, 1), strict=True):
                brood.best = proposals[-1]
        return self._children_of(broods + immigrants)

    def _broods_of(self, immigrants: list[Proposal], first_place: int) -> list[Brood]:
        """Makes each immigrant the lead of a brood, so that on a screen it climbs like a child."""
        legal = {one: one.genome for one in immigrants if one.genome is not None}
        broods = []
        for place, (one, genome) in enumerate(legal.items(), first_place):
            lead = Individual(genome, genome, one.maker, fitness=one.fitness)
            couple = Couple(genome, one.fitness, genome, one.fitness, genome)
            broods.append(Brood(place, lead, lead, couple, best=one))
        return broods

    def _propose_apart(self, broods: list[Brood], count: int) -> list[list[Proposal]]:
        """Returns the method's proposals, each moved on until it has a fair chance of a place."""
        groups = self._propose(broods, count)
        for brood, group in zip(broods, groups, strict=True):
            for proposal in group:
                self._stride(proposal, brood.lead)
        return groups

    def _stride(self, proposal: Proposal, lead: Individual) -> None:
        """Mutates a proposal further while it is too like a member that is harder to replace."""
        for stride in range(self.strides):
            genome = proposal.genome
            if genome is None or self._cutoff(genome) >= lead.fitness:
                return
            strength = self.control.strength * STRIDE_GROWTH**stride
            mutated = self.space.mutate(genome, self.rng, strength)
            if (usable := self._usable(mutated, lead.founder)) is not None:
                proposal.genome = usable

    def _draw_immigrants(self, count: int) -> list[Proposal]:
        """Returns random proposals. With a screen, they are the most promising of many."""
        if not (self.screen and count):
            return [self._draw() for _ in range(count)]
        each = IMMIGRANT_SURPLUS * self.screen.proposals
        drawn = [self._draw() for _ in range(count * each)]
        self._predict(drawn, self.screen)
        return sorted(drawn, key=lambda proposal: proposal.fitness)[:count]

    def _draw(self) -> Proposal:
        """Proposes a random genome, trying until one is usable."""
        drawn = (self._usable(self.space.sample(self.rng)) for _ in range(MAX_TRIES))
        return Proposal(next((genome for genome in drawn if genome is not None), None), "random")

    def _children_of(self, broods: list[Brood]) -> dict[Individual, Proposal]:
        """Makes a child of each brood's best proposal, if that is new and could survive."""
        children = {}
        for brood in broods:
            best = brood.best
            if not best or best.genome is None or not self._is_new(best.genome):
                continue
            cutoff = self._cutoff(best.genome)
            if cutoff > -np.inf:
                self._seen_keys.add(self.space.key(best.genome))
                child = Individual(
                    best.genome, founder=best.genome, maker=best.maker, cutoff=cutoff
                )
                if child.maker != "random":  # A random child founds a line of its own.
                    child.founder = brood.lead.founder
                    if brood.lead in self.members:
                        child.parents = brood.lead.genome, brood.mate.genome
                children[child] = best
        return children

    def _climb_on_screen(self, broods: list[Brood], screen: Screen) -> None:
        """Hill-climbs on the screen from each lead.

        A brood that finds nothing better has no child.
        """
        moved = [brood for brood in broods if brood.best]  # Their leads have no evidence yet.
        for round_ in range(screen.rounds):
            if screen.resample:
                screen.resample()
            if screen.resample or not round_:
                self._predict_leads(broods, screen)
            if screen.examine and moved:
                tables = screen.examine([brood.couple.lead for brood in moved])
                for brood, table in zip(moved, tables, strict=True):
                    brood.couple = replace(brood.couple, evidence=table)
            groups = self._propose_apart(broods, screen.proposals)
            self._predict([proposal for group in groups for proposal in group], screen)
            moved = [
                b for b, group in zip(broods, groups, strict=True) if self._take_best(b, group)
            ]

    def _predict(self, proposals: list[Proposal], screen: Screen) -> None:
        """Gives each legal proposal the screen's guess at its fitness."""
        legal = {p: p.genome for p in proposals if p.genome is not None}
        for proposal, value in zip(legal, screen.predict(list(legal.values())), strict=True):
            proposal.fitness = value

    def _take_best(self, brood: Brood, proposals: list[Proposal]) -> bool:
        """Makes the best screened proposal the lead if it beats the present one, and says if so."""
        for proposal in sorted(proposals, key=lambda proposal: proposal.fitness):
            genome = proposal.genome
            if genome is None or not proposal.fitness < brood.couple.lead_fitness:
                return False
            # The best-looking proposals are often near-copies of a fitter mate. They would have
            # to beat that mate, and would leave the lead as it is.
            if self._cutoff(genome) >= brood.lead.fitness and self._is_new(genome):
                brood.best = proposal
                brood.couple = replace(brood.couple, lead=genome, lead_fitness=proposal.fitness)
                return True
        return False

    def _predict_leads(self, broods: list[Brood], screen: Screen) -> None:
        """Scores each lead on the screen, as its proposals will be, so that any bias cancels."""
        leads = screen.predict([brood.couple.lead for brood in broods])
        for brood, predicted in zip(broods, leads, strict=True):
            if np.isfinite(predicted):
                brood.couple = replace(brood.couple, lead_fitness=predicted)

    def _vary(self, couple: Couple, crossover_rate: float, maker: str = "operators") -> Proposal:
        """Proposes a child by the space's crossover and mutation, trying until one is usable."""
        proposal = Proposal(None, maker)
        self._operator_proposals.append((proposal, couple.lead_fitness))
        for _ in range(MAX_TRIES):
            crossed = couple
            if self.rng.random() < crossover_rate:
                crossed = replace(couple, lead=self.space.cross(couple.lead, couple.mate, self.rng))
            genome = self._mutation(crossed, self.rng, self.control.strength)
            proposal.genome = self._usable(genome, couple.founder)
            if proposal.genome is not None:
                break
        return proposal

    def _usable(self, genome: Genome, founder: Genome | None = None) -> Genome | None:
        """Returns the genome made legal, or None if that fails or it nearly duplicates a member."""
        legal = self.space.legalise(genome, founder)
        if legal is None or not self.members:
            return legal
        nearest = self.space.distances(legal, self._member_genomes).min()
        return legal if nearest > self.space.duplicate_distance else None

    def _is_new(self, genome: Genome) -> bool:
        return self.space.key(genome) not in self._seen_keys


class GeneticAlgorithm(Optimiser):
    """A genetic algorithm, in which every child comes from crossover and mutation."""

    def _propose(self, broods: list[Brood], count: int) -> list[list[Proposal]]:
        return [[self._vary(b.couple, self.crossover_rate) for _ in range(count)] for b in broods]


class RandomSearch(Optimiser):
    """A random search, in which every child is a fresh genome and only survival makes progress."""

    def _propose(self, broods: list[Brood], count: int) -> list[list[Proposal]]:
        return [[self._draw() for _ in range(count)] for _ in broods]
