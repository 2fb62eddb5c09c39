"""The `ask`/`tell` loop that every method shares, and the two baselines."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earl.population import Couple, Individual, fitnesses, genomes
from earl.space import Floats, Genome, Space
from earl.strength import Control
from earl.survival import Elitist, Survival

State = dict[str, NDArray[Any]]
"""Plain arrays, fit for `numpy.savez` without pickle."""

TRIES = 20
"""Attempts at a legal, new child before a place in the generation is left empty."""


@dataclass(frozen=True)
class Screen:
    """A cheap stand-in for the fitness, which decides what is worth a real evaluation."""

    predict: Callable[[list[Genome]], Floats]
    proposals: int = 16
    """Tried for each child in a round."""
    rounds: int = 1
    """Each round varies the best proposal so far."""
    resample: Callable[[], None] | None = None
    """For a noisy screen: gives it new noise before each round, so that no round climbs on the
    last one's luck. The best proposal so far is then predicted again."""


@dataclass(eq=False)
class Proposal:
    genome: Genome | None
    """None if it was illegal or a near-duplicate."""
    maker: str
    fitness: float = np.inf
    """Predicted by the screen, and replaced by the real value if it is evaluated."""


@dataclass(eq=False)
class Brood:
    """One place in the next generation, while a child is being found for it."""

    place: int
    lead: Individual
    mate: Individual
    couple: Couple
    best: Proposal | None = None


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
        crossover_rate: float = 0.9,
        control: Control | None = None,
        screen: Screen | None = None,
        given: Sequence[Genome] = (),
        grows: bool = False,
        group: Callable[[Genome], Hashable] = lambda _: None,
    ) -> None:
        """`children` a generation defaults to `size`. The `given` genomes are asked for first.

        If it `grows`, the first population is only those, and their children fill it. Members
        mate only if their founders are of one `group`.
        """
        if size < 2:
            raise ValueError(f"a population needs at least 2 members, not {size}")
        self.space, self.size, self.screen = space, size, screen
        self.survival = survival or Elitist()
        self.children = size if children is None else children
        self.crossover_rate, self.control = crossover_rate, control or Control()
        self.rng = np.random.default_rng(seed)
        self.members: list[Individual] = []
        self.started = False
        self._given, self._grows, self._group = list(given), grows, group
        self._seen: set[int] = set()
        self._genomes: Genome = np.empty(0)  # The members', stacked at each ask.
        self._varied: list[tuple[Proposal, float]] = []
        """Each of the operators' proposals, with its parent's fitness."""
        self._asked: dict[Individual, Proposal] | None = None

    def ask(self) -> list[Individual]:
        """Children to evaluate. There may be few, or none, if little is legal or promising."""
        if self._asked is not None:
            raise RuntimeError("tell the fitness of the last children before asking for more")
        self._genomes, self._varied = genomes(self.members) if self.members else np.empty(0), []
        self._asked = self._breed() if self.started else self._found()
        return list(self._asked)

    def tell(self, results: Mapping[Individual, float]) -> list[Individual]:
        """Take each child's fitness, and return the children that survive.

        Give infinity for a child that is infeasible, has passed its cutoff or could not be
        evaluated. It never survives.
        """
        members = self._next_members(results)
        assert self._asked is not None
        asked, self._asked = self._asked, None
        for child, proposal in asked.items():
            proposal.fitness = child.fitness
        if self.started:
            self._learn()
            if self._varied:
                gains = np.array([max(parent - p.fitness, 0) for p, parent in self._varied])
                self.control.update(float(np.mean(gains > 0)), float(gains.mean()), self.rng)
        self.members = members
        self.started = self.started or self._is_founded(members)
        return [child for child in asked if child in members]

    def would_survive(self, results: Mapping[Individual, float]) -> list[Individual]:
        """Say which children `tell` would keep, so that the caller can check just those again."""
        members = self._next_members(results)
        return [child for child in results if child in members]

    def _next_members(self, results: Mapping[Individual, float]) -> list[Individual]:
        """Give each child its fitness, and work out the next population."""
        if self._asked is None or results.keys() != self._asked.keys():
            raise ValueError("tell needs a fitness for each child of the last ask, and no others")
        if not all(value > -np.inf for value in results.values()):
            raise ValueError("a fitness is NaN or minus infinity; give infinity for a failure")
        for child in self._asked:
            child.fitness = float(results[child])
        viable = [child for child in self._asked if child.fitness < child.cutoff]
        if not self.started:
            return self.members + viable
        members = list(self.members)
        for child in sorted(viable, key=lambda child: child.fitness):
            members += [child] * self._has_room(child.genome, members)
        rest = [child for child in viable if child not in members]
        return self.survival.select(self.space, members, rest)

    def state(self) -> State:
        """All that is needed to go on exactly, taken between generations."""
        if self._asked is not None or not self.started:
            raise RuntimeError("the state can be saved only after a generation's tell")
        return {
            "rng": np.array(json.dumps(self.rng.bit_generator.state)),
            "genomes": genomes(self.members),
            "founders": np.stack([member.founder for member in self.members]),
            "fitness": fitnesses(self.members),
            "makers": np.array([member.maker for member in self.members]),
            "seen": np.array(sorted(self._seen), np.uint64),
            "control": self.control.state(),
        }

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Go on from the `state` of an optimiser that was made with the same arguments."""
        self.rng.bit_generator.state = json.loads(str(state["rng"]))
        rows = zip(*(state[k] for k in ("genomes", "founders", "makers", "fitness")), strict=True)
        self.members = [Individual(g, o, str(maker), fitness=float(f)) for g, o, maker, f in rows]
        self._seen, self._asked, self.started = set(state["seen"].tolist()), None, True
        self.control.restore(state["control"])

    def _propose(self, broods: list[Brood], count: int) -> list[list[Proposal]]:
        """`count` proposals for each brood."""
        raise NotImplementedError

    def _learn(self) -> None:
        """Called once the children's fitness is known, before survival."""

    def _found(self) -> dict[Individual, Proposal]:
        founders: list[Individual] = []
        for _ in range(TRIES * (self.size - len(self.members)) + len(self._given)):
            if self._is_founded(self.members + founders):
                break
            maker = "given" if self._given else "random"
            drawn = self._given.pop(0) if self._given else self.space.sample(self.rng)
            genome = self._usable(drawn)
            if genome is None or not self._is_new(genome):
                continue
            if self.survival.admits(self.space, genome, self.members + founders):
                self._seen.add(self.space.key(genome))
                founders.append(Individual(genome, genome, maker))
        return {founder: Proposal(founder.genome, founder.maker) for founder in founders}

    def _is_founded(self, members: list[Individual]) -> bool:
        return len(members) == self.size or bool(self._grows and members and not self._given)

    def _has_room(self, genome: Genome, members: list[Individual]) -> bool:
        return len(members) < self.size and self.survival.admits(self.space, genome, members)

    def _cutoff(self, genome: Genome) -> float:
        if self._has_room(genome, self.members):
            return np.inf
        return self.survival.cutoff(self.space, genome, self.members)

    def _mate(self, lead: Individual, mate: Individual) -> Individual:
        """This one; or if it is of another group, any member of the lead's."""
        group = self._group(lead.founder)
        if self._group(mate.founder) == group:
            return mate
        own = [member for member in self.members if self._group(member.founder) == group]
        return own[self.rng.integers(len(own))]

    def _breed(self) -> dict[Individual, Proposal]:
        drawn = self.survival.pairs(self.members, self.children, self.rng)
        pairs = [(lead, self._mate(lead, mate)) for lead, mate in drawn]
        broods = [
            Brood(i, a, b, Couple(a.genome, a.fitness, b.genome, b.fitness, a.founder))
            for i, (a, b) in enumerate(pairs)
        ]
        if self.screen:
            self._search(broods, self.screen)
        else:
            for brood, proposals in zip(broods, self._propose(broods, 1), strict=True):
                brood.best = proposals[-1]

        asked = {}
        for brood in broods:
            if not brood.best or (genome := brood.best.genome) is None or not self._is_new(genome):
                continue
            if (cutoff := self._cutoff(genome)) > -np.inf:
                self._seen.add(self.space.key(genome))
                child = Individual(genome, genome, brood.best.maker, cutoff=cutoff)
                if child.maker != "random":
                    child.founder = brood.lead.founder
                    child.parents = brood.lead.genome, brood.mate.genome
                asked[child] = brood.best
        return asked

    def _search(self, broods: list[Brood], screen: Screen) -> None:
        """Climb on the screen from each lead. A brood that finds nothing better has no child."""
        for round_ in range(screen.rounds):
            if screen.resample:
                screen.resample()
            if screen.resample or not round_:
                self._predict_leads(broods, screen)
            groups = self._propose(broods, screen.proposals)
            legal = {p: p.genome for group in groups for p in group if p.genome is not None}
            for proposal, value in zip(legal, screen.predict(list(legal.values())), strict=True):
                proposal.fitness = value
            for brood, group in zip(broods, groups, strict=True):
                for proposal in sorted(group, key=lambda proposal: proposal.fitness):
                    if not proposal.fitness < brood.couple.lead_fitness:
                        break
                    # The best-looking proposals are often near-copies of a fitter mate. They
                    # would have to beat that mate, and leave the lead as it is.
                    genome = legal[proposal]
                    if self._cutoff(genome) >= brood.lead.fitness and self._is_new(genome):
                        brood.best = proposal
                        brood.couple = replace(
                            brood.couple, lead=genome, lead_fitness=proposal.fitness
                        )
                        break

    def _predict_leads(self, broods: list[Brood], screen: Screen) -> None:
        """Judge each lead as its proposals will be judged, so that the screen's bias cancels."""
        leads = screen.predict([brood.couple.lead for brood in broods])
        for brood, predicted in zip(broods, leads, strict=True):
            if np.isfinite(predicted):
                brood.couple = replace(brood.couple, lead_fitness=predicted)

    def _vary(self, couple: Couple, crossover_rate: float, maker: str = "operators") -> Proposal:
        """A child by DEAP's crossover and mutation."""
        proposal = Proposal(None, maker)
        self._varied.append((proposal, couple.lead_fitness))
        for _ in range(TRIES):
            genome = couple.lead
            if self.rng.random() < crossover_rate:
                genome = self.space.cross(genome, couple.mate, self.rng)
            genome = self.space.mutate(genome, self.rng, self.control.strength)
            proposal.genome = self._usable(genome, couple.founder)
            if proposal.genome is not None:
                break
        return proposal

    def _usable(self, genome: Genome, founder: Genome | None = None) -> Genome | None:
        """The genome made legal, unless it cannot be or it nearly duplicates a member."""
        legal = self.space.legalise(genome, founder)
        if legal is None or not self.members:
            return legal
        nearest = self.space.distances(legal, self._genomes).min()
        return legal if nearest > self.space.duplicate_distance else None

    def _is_new(self, genome: Genome) -> bool:
        return self.space.key(genome) not in self._seen


class GeneticAlgorithm(Optimiser):
    """Every child comes from DEAP's operators."""

    def _propose(self, broods: list[Brood], count: int) -> list[list[Proposal]]:
        return [[self._vary(b.couple, self.crossover_rate) for _ in range(count)] for b in broods]


class RandomSearch(Optimiser):
    """Every child is a fresh random genome. Only survival makes progress."""

    def _propose(self, broods: list[Brood], count: int) -> list[list[Proposal]]:
        return [[self._draw() for _ in range(count)] for _ in broods]

    def _draw(self) -> Proposal:
        drawn = (self._usable(self.space.sample(self.rng)) for _ in range(TRIES))
        return Proposal(next((genome for genome in drawn if genome is not None), None), "random")
