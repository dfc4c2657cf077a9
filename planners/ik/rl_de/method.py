"""The IK method "rl-de": when the evolution, the policy and the refinement run. See docs/methods/rl-de.md."""

import functools
import math
import threading
from collections.abc import Callable

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.entry_point import entry_point
from motiond.models.kernels.indirect import address_of
from motiond.planners.ik.continuity import follow_by_descent
from motiond.planners.ik.method import DONE, NO_POSE, UNSOLVED, Method
from motiond.planners.ik.multistart import solve_by_multistart, solve_many_by_multistart
from motiond.planners.ik.result import fields_of
from motiond.planners.ik.rl_de import kernels
from motiond.planners.ik.rl_de.evolution import FIRST_CONTROL
from motiond.planners.ik.rl_de.policy import bind_policy, open_policy
from motiond.planners.ik.rl_de.population import EVOLUTION, MAX_GENERATIONS, Evolutions
from motiond.planners.ik.seed_table import make_seed_table
from motiond.planners.ik.task import Tasks

# With refinement the search runs in rounds: a new population, descent from its fittest while they still lie in many
# basins, a few generations, and descent from the fittest that those have bred.
REFINED_BEFORE, ROUND_GENERATIONS, REFINED_AFTER = 32, 4, 8
MAX_ROUNDS = 12
CONFIRMING_ROUNDS = 2  # that must find nothing nearer before `nearest` mode ends


class _Workspace(threading.local):
    """An evolution and its binding to the policy, one for each thread."""

    def __init__(self) -> None:
        self.evolutions = np.zeros(1, EVOLUTION)
        self.run_policy: Callable[[], object] | None = None


class RlDe(Method):
    """With `control`, a fixed (F, CR), the policy never runs."""

    def __init__(self, tasks: Tasks, policy: bytes, control: tuple[float, float] | None) -> None:
        super().__init__(tasks)
        self._policy, self._control = policy, control
        self._refine, self._nearest = bool(tasks["refine"][0]), bool(tasks["nearest"][0])
        self._multistart_first = self._refine and not self._nearest
        self._workspace = _Workspace()
        if self._multistart_first:
            self._seed_table, vector = make_seed_table(tasks), np.zeros(1)
            example = solve_by_multistart, tasks, self._seed_table, NO_POSE, vector, vector
            self._multistart, self._multistart_address = entry_point(*example), address_of(*example)
            self.solve = self._multistart_then_search
        else:
            self.solve = self._search

    def solve_many(self, poses: Floats, starts: Floats, rows: Floats) -> None:
        if not self._multistart_first:
            super().solve_many(poses, starts, rows)
            return
        solve_many_by_multistart(self._multistart_address, self.tasks, self._seed_table, poses, starts, rows)
        for index in np.flatnonzero(~fields_of(rows)["success"]):
            self._search_after_descent(poses[index], starts[index], rows[index])

    def solve_path(self, poses: Floats, q_now: Floats, rows: Floats) -> None:
        solved, generations, joints = (fields_of(rows)[name] for name in ("success", "generations", "q"))
        self.solve(poses[0], q_now, rows[0])
        index, has_elites = 1, bool(generations[0])
        while index < len(poses) and solved[index - 1]:
            if self._refine:
                stuck = follow_by_descent(self.tasks, poses, rows, index)
                if stuck == len(poses):
                    return
                index, has_elites = stuck, has_elites and stuck == index
            self._search_after_descent(poses[index], joints[index - 1], rows[index], poses[index - 1], has_elites)
            index, has_elites = index + 1, has_elites or bool(generations[index])

    def _multistart_then_search(self, pose: Floats, q_now: Floats, row: Floats) -> int:
        status = self._multistart(self.tasks, self._seed_table, pose, q_now, row)
        return self._search_after_descent(pose, q_now, row) if status == UNSOLVED else status

    def _search_after_descent(
        self, pose: Floats, q_now: Floats, row: Floats, previous_pose: Floats = NO_POSE, keep_elites: bool = False
    ) -> int:
        """Search where descent alone has failed, and count what that spent."""
        evaluations = fields_of(row)["evaluations"]  # a view
        spent = int(evaluations)
        self._search(pose, q_now, row, previous_pose, keep_elites)
        evaluations += spent
        return DONE

    def _search(
        self, pose: Floats, q_now: Floats, row: Floats, previous_pose: Floats = NO_POSE, keep_elites: bool = False
    ) -> int:
        tasks, evolutions = self.tasks, self._workspace.evolutions
        status = self._begin(tasks, evolutions, previous_pose, pose, q_now, row)
        if status != UNSOLVED:
            return status
        if self._refine:
            generations = self._run_rounds(keep_elites)
        else:
            self._new_population(tasks, evolutions, 0, keep_elites)
            generations = [self._evolve(MAX_GENERATIONS)]
        # The policy runs before each generation but a population's first.
        policy_calls = 0 if self._control else sum(count - 1 for count in generations if count)
        kernels.finish(tasks, evolutions, pose, row, sum(generations), policy_calls)
        return DONE

    def _run_rounds(self, keep_elites: bool) -> list[int]:
        """Return the number of generations in each round."""
        tasks, evolutions = self.tasks, self._workspace.evolutions
        travel, confirmed, generations = math.inf, 0, []
        for attempt in range(MAX_ROUNDS):
            self._new_population(tasks, evolutions, attempt, keep_elites and not attempt)
            self._refine_population(tasks, evolutions, REFINED_BEFORE)
            generations.append(self._evolve(ROUND_GENERATIONS))
            travel, previous_travel = self._refine_population(tasks, evolutions, REFINED_AFTER), travel
            confirmed = confirmed + 1 if travel > 0.999 * previous_travel else 0
            if travel < math.inf and (confirmed == CONFIRMING_ROUNDS or not self._nearest):
                break
        return generations

    def _evolve(self, max_generations: int) -> int:
        """Return how many generations ran. Without refinement, a solution ends them."""
        tasks, evolutions, next_generation = self.tasks, self._workspace.evolutions, self._next_generation
        until_solved = not self._refine
        run_policy = None if self._control else self._bound_policy()
        scale_factor, crossover_rate = self._control or FIRST_CONTROL
        generation = 0
        for generation in range(1, max_generations + 1):
            if run_policy and generation > 1:
                run_policy()
                scale_factor = kernels.FROM_POLICY
            if next_generation(tasks, evolutions, scale_factor, crossover_rate) and until_solved:
                break
        return generation

    # A solve calls these dozens of times. Each is compiled when it is first needed.

    @functools.cached_property
    def _begin(self) -> Callable[..., int]:
        vector = np.zeros(1)
        return entry_point(kernels.begin, self.tasks, self._workspace.evolutions, NO_POSE, NO_POSE, vector, vector)

    @functools.cached_property
    def _new_population(self) -> Callable[[Tasks, Evolutions, int, bool], None]:
        return entry_point(kernels.new_population, self.tasks, self._workspace.evolutions, 0, False)

    @functools.cached_property
    def _next_generation(self) -> Callable[[Tasks, Evolutions, float, float], bool]:
        return entry_point(kernels.next_generation, self.tasks, self._workspace.evolutions, *FIRST_CONTROL)

    @functools.cached_property
    def _refine_population(self) -> Callable[[Tasks, Evolutions, int], float]:
        return entry_point(kernels.refine_population, self.tasks, self._workspace.evolutions, REFINED_BEFORE)

    def _bound_policy(self) -> Callable[[], object]:
        workspace = self._workspace
        if workspace.run_policy is None:
            observation, action = workspace.evolutions["observation"], workspace.evolutions["action"]
            workspace.run_policy = bind_policy(open_policy(self._policy), observation, action)
        return workspace.run_policy
