"""The agent's environment: many evolutions side by side, each on its own random robot and pose."""

from typing import NamedTuple

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.jit import kernel
from motiond.planners.ik.evolution import FIRST_CONTROL, MAX_GENERATIONS, SEARCH, Searches
from motiond.planners.ik.policy import Singles
from motiond.planners.ik.rl_de_kernels import begin, new_population, next_generation
from motiond.planners.ik.task import POSE, TARGETS, Q, Tasks, make_task
from motiond.planners.training.chains import random_chain, random_joints

ROBOTS = 256
_PAPER_LEVELS, _PAPER_FACTORS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6), np.array([2, 4, 6, 8, 12, 16, 20])
_LEVEL, _BEST, _SOLVED, _GENERATION = range(4)


class Step(NamedTuple):
    """What one generation of every evolution gave."""

    observation: Singles  # (count, OBSERVATIONS), before any evolution that ended is replaced
    reward: Floats
    solved: Floats
    ended: Floats


@kernel
def _advance_all(tasks: Tasks, searches: Searches, actions: Floats, before: Floats, after: Floats) -> None:
    for index in range(len(searches)):
        search = searches[index]
        before[index, _LEVEL], before[index, _BEST] = search.level, search.people.fitness[0, search.leader]
        weight = search.travel_weight
        solved = next_generation(tasks[index:], searches[index:], actions[index, 0], actions[index, 1])
        after[index, _LEVEL], after[index, _BEST] = search.level, search.people.fitness[0, search.leader]
        after[index, _SOLVED], after[index, _GENERATION] = solved, search.generation
        if search.travel_weight != weight:  # the fitness is another function now, so its fall is no progress
            before[index, _LEVEL], before[index, _BEST] = after[index, _LEVEL], after[index, _BEST]


class Episodes:
    """`count` evolutions without refinement. One that solves its pose or runs out of generations starts anew.

    Attributes:
        spent: the evaluations of each episode that has ended, in order.
    """

    def __init__(self, rng: np.random.Generator, count: int, paper: bool) -> None:
        self._rng, self._paper = rng, paper
        self._robots = [random_chain(rng, rng.choice([5, 6, 6, 6, 7, 7, 7, 8, 9, 10, 12])) for _ in range(ROBOTS)]
        self._tasks = np.repeat(make_task(self._robots[0]), count)
        self._searches = np.zeros(count, SEARCH)
        self.spent: list[int] = []
        for index in range(count):
            self._restart(index)

    def observe(self) -> Singles:
        seen: Singles = self._searches["observation"].copy()
        if self._paper:
            seen[:, 2:] = 0.0
        return seen

    def step(self, actions: Floats) -> Step:
        """Run a generation of each evolution with its row of `actions` (count, 2), F and CR."""
        before, after = np.empty((2, len(actions), 4))
        _advance_all(self._tasks, self._searches, actions, before, after)
        if self._paper:
            level = 1.0 - after[:, _BEST] / before[:, _BEST]
            reward = _PAPER_FACTORS[np.digitize(level, _PAPER_LEVELS)] * level
        else:
            reward = before[:, _LEVEL] - after[:, _LEVEL]
        solved = after[:, _SOLVED]
        step = Step(self.observe(), reward, solved, np.maximum(solved, after[:, _GENERATION] >= MAX_GENERATIONS))
        for index in np.flatnonzero(step.ended):
            self.spent.append(int(self._searches["problem"]["evaluations"][index]))
            self._restart(int(index))
        return step

    def _restart(self, index: int) -> None:
        rng = self._rng
        robot = self._robots[rng.integers(ROBOTS)]
        target = POSE if rng.random() < 0.9 else int(rng.integers(len(TARGETS)))
        tasks, searches = self._tasks[index:], self._searches[index:]
        seed = int(rng.integers(2**63))
        tasks[:1] = make_task(robot, target=target, nearest=rng.random() < 0.25, refine=False, seed=seed)
        goal, start = random_joints(rng, robot, 2)
        begin(tasks, searches, np.empty((0, 4)), robot.fk(goal), start, np.empty(Q + robot.dof))
        new_population(tasks, searches, 0, False)
        next_generation(tasks, searches, *FIRST_CONTROL)
