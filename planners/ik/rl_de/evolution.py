"""The differential evolution of RL-DE: a start on the good point set, then mutation, crossover, selection and
supervision in each generation. `i` counts individuals, as in the paper; docs/methods/rl-de.md says what is ours.
"""

import math
from typing import Any

import numpy as np

from motiond.models.kernels.jit import subkernel
from motiond.models.kernels.rng import uniform
from motiond.models.kernels.stack import stack_array, stack_vectors
from motiond.models.kernels.vector import WIDTH, bitmask, broadcast, extract_lane, load
from motiond.models.robot.kinematics import BODY_POSES
from motiond.planners.ik.batch_fk import batch_pose_error
from motiond.planners.ik.problem import draw_uniform, in_allowed_configuration, keep_if_better
from motiond.planners.ik.rl_de.observation import Selection, observe, reset_history
from motiond.planners.ik.rl_de.population import (
    MAX_GENERATIONS,
    PADDED_SIZE,
    POPULATION_SIZE,
    Evolution,
    Population,
    fitness_spread,
)
from motiond.planners.ik.sides import ANY_CONFIGURATION
from motiond.planners.ik.task import POSE, Task

ELITES = 10  # carried from one point of a path to the next
FIRST_CONTROL = (0.5, 0.9)  # F and CR of the first generation
TRAVEL_WEIGHT = 0.05  # the paper's beta
MAX_STALL = 20  # its NS_max
_REDRAW_PROBABILITY = 0.5  # its phi

# Generation l mutates the best individual with probability (l / MAX_GENERATIONS) to this power.
_EXPLOITATION_EXPONENT = 0.1

# At this `fitness_spread` the population has converged on a minimum. If travel counts, the solution is chosen then,
# and that term would only slow the last digits. If not, the minimum is local, and no individual would leave it.
_CONVERGED_SPREAD = 0.02

_Count = Any  # constants go in as np.int64, since Numba would compile the callee again for each plain one


@subkernel
def _evaluate(task: Task, evolution: Evolution, population: Population, count: _Count) -> None:
    """Give the first `count` individuals their error and fitness, and keep the best that solves the pose."""
    problem = evolution.problem
    q, bodies, residual = stack_vectors(task.dof), stack_array(broadcast(0.0), BODY_POSES), stack_vectors(6)
    evaluations = problem.evaluations
    chord_weight = 2.0 if task.target == POSE else 1.0  # makes the error a Frobenius norm
    distance_scale, chord_scale = 1.0 / task.tolerance**2, chord_weight / task.angle_tolerance**2
    for first in range(0, count, WIDTH):
        for joint in range(task.dof):
            q[joint] = load(population.q, joint, first)
        squared_distance, squared_chord = batch_pose_error(task, problem, q, bodies, residual)
        solved = bitmask(squared_distance * distance_scale + squared_chord * chord_scale < 0.99)
        squared_error = squared_distance + chord_weight * squared_chord
        for lane in range(min(WIDTH, count - first)):
            i = first + lane
            error = math.sqrt(extract_lane(squared_error, lane))
            if solved >> lane & 1 or problem.allowed_configurations != ANY_CONFIGURATION:
                for joint in range(task.dof):
                    problem.candidate[joint] = population.q[joint, i]
                if solved >> lane & 1:
                    keep_if_better(task, problem, True, 0.0)
                if not in_allowed_configuration(task, problem, False):
                    error += 3.0 + task.size  # a penalty about as large as any pose error
            population.error[i] = error
    problem.evaluations = evaluations + count
    _set_fitness(task, evolution, population, count)


@subkernel
def _set_fitness(task: Task, evolution: Evolution, population: Population, count: _Count) -> None:
    """f2 = f1 + beta |q - q_now|, kept above zero since ratios of it are taken."""
    for i in range(count):
        squared_travel = 0.0
        if evolution.travel_weight > 0.0:
            for joint in range(task.dof):
                step = population.q[joint, i] - evolution.problem.q_now[joint]
                squared_travel += step * step
        population.fitness[i] = population.error[i] + evolution.travel_weight * math.sqrt(squared_travel) + 1e-300


@subkernel
def _replace(task: Task, population: Population, i: int, source: Population, other: int) -> None:
    """Replace individual `i` by the individual `other` of `source`."""
    for joint in range(task.dof):
        population.q[joint, i] = source.q[joint, other]
    population.error[i], population.fitness[i] = source.error[other], source.fitness[other]


@subkernel
def _rank(evolution: Evolution) -> None:
    fitness = evolution.population.fitness
    taken = 0  # a bit for each rank
    for i in range(POPULATION_SIZE):
        rank = 0
        for other in range(PADDED_SIZE):
            rank += fitness[other] < fitness[i]
        while taken >> rank & 1:  # equals rank by their index
            rank += 1
        taken |= 1 << rank
        evolution.rank[i] = rank
        if rank == 0:
            evolution.fittest = i


@subkernel
def _good_point_prime(dof: int) -> int:
    """The smallest prime w with (w - 3) / 2 >= dof."""
    prime, divisor = 2 * dof + 3, 2
    while divisor < prime:
        prime, divisor = (prime + 1, 2) if prime % divisor == 0 else (prime, divisor + 1)
    return prime


@subkernel
def initialise_population(task: Task, evolution: Evolution, skip: int, keep_elites: bool) -> None:
    """Start an evolution from the good point set, less its first `skip` points, and the problem's best answer.

    With `keep_elites`, the fittest of the population before replace the worst of the new one.
    """
    problem, population, elites = evolution.problem, evolution.population, evolution.trials
    if keep_elites:
        for i in range(POPULATION_SIZE):
            if evolution.rank[i] < ELITES:
                for joint in range(task.dof):
                    clamped = min(max(population.q[joint, i], problem.lower[joint]), problem.upper[joint])
                    elites.q[joint, evolution.rank[i]] = clamped
    prime = _good_point_prime(task.dof)
    for joint in range(task.dof):
        stride = 2.0 * math.cos(2.0 * math.pi * (joint + 1) / prime)
        for i in range(POPULATION_SIZE):
            point = stride * (skip + i + 1)
            point -= math.floor(point)
            population.q[joint, i] = problem.lower[joint] + point * (problem.upper[joint] - problem.lower[joint])
        population.q[joint, POPULATION_SIZE - 1] = problem.best[joint]
    for i in range(PADDED_SIZE):
        population.fitness[i] = math.inf
    evolution.travel_weight = TRAVEL_WEIGHT if task.nearest else 0.0
    _evaluate(task, evolution, population, np.int64(POPULATION_SIZE))
    _rank(evolution)
    if keep_elites:
        _evaluate(task, evolution, elites, np.int64(ELITES))
        for i in range(POPULATION_SIZE):
            if evolution.rank[i] >= POPULATION_SIZE - ELITES:
                _replace(task, population, i, elites, POPULATION_SIZE - 1 - evolution.rank[i])
        _rank(evolution)
    start_counting(evolution)


@subkernel
def start_counting(evolution: Evolution) -> None:
    """For a population that has just been drawn."""
    for i in range(POPULATION_SIZE):
        evolution.stall[i] = 0
    evolution.generation = 0
    evolution.exploit = evolution.second_order = False
    evolution.scale_factor, evolution.crossover_rate = FIRST_CONTROL
    reset_history(evolution)


@subkernel
def mutate_and_cross(task: Task, evolution: Evolution, scale: float, crossover_rate: float) -> None:
    """A trial for each individual: mutation by rand/1, rand/2, best/1 or best/2, repair, and binomial crossover."""
    problem, q, trials = evolution.problem, evolution.population.q, evolution.trials.q
    rng, dof = problem.rng, task.dof
    if evolution.generation and scale != evolution.scale_factor:
        evolution.second_order = scale > evolution.scale_factor
    evolution.scale_factor, evolution.crossover_rate = scale, crossover_rate
    second_scale = scale if evolution.second_order else 0.0
    for i in range(POPULATION_SIZE):
        taken, drawn = 1 << i, 0
        r1, r2, r3, r4, r5 = i, i, i, i, i
        while drawn < 5:
            rng, draw = uniform(rng)
            other = int(draw * POPULATION_SIZE)
            if not taken >> other & 1:
                taken, drawn = taken | 1 << other, drawn + 1
                r1, r2, r3, r4, r5 = r2, r3, r4, r5, other
        base = evolution.fittest if evolution.exploit else r1
        rng, draw = uniform(rng)
        j_rand = int(draw * dof)
        for j in range(dof):
            mutant = q[j, base] + scale * (q[j, r2] - q[j, r3]) + second_scale * (q[j, r4] - q[j, r5])
            lower, upper = problem.lower[j], problem.upper[j]
            if mutant < lower or mutant > upper:
                rng, draw = uniform(rng)
                mutant = lower + draw * (upper - lower)
            rng, draw = uniform(rng)
            parent = q[j, i]
            trials[j, i] = mutant if (draw <= crossover_rate) | (j == j_rand) else parent
    problem.rng = rng


@subkernel
def select_survivors(task: Task, evolution: Evolution) -> Selection:
    """Let each trial replace its parent if it is no worse."""
    problem, population, trials = evolution.problem, evolution.population, evolution.trials
    population_change = fitness_change = 0.0
    replaced = 0
    for i in range(POPULATION_SIZE):
        old, new = population.fitness[i], trials.fitness[i]
        evolution.stall[i] = 0 if new < old else evolution.stall[i] + 1
        if new <= old:
            replaced += 1
            fitness_change += (1.0 - new / old) * (1.0 - new / old) / POPULATION_SIZE
            for joint in range(task.dof):
                span = problem.upper[joint] - problem.lower[joint] + 1e-300
                step = (trials.q[joint, i] - population.q[joint, i]) / span
                population_change += step * step / POPULATION_SIZE
            _replace(task, population, i, trials, i)
    _rank(evolution)
    return Selection(population_change, fitness_change, replaced / POPULATION_SIZE)


@subkernel
def keep_fittest_as_miss(task: Task, evolution: Evolution) -> None:
    """`keep_if_better` for the fittest individual, which is no solution."""
    for joint in range(task.dof):
        evolution.problem.candidate[joint] = evolution.population.q[joint, evolution.fittest]
    keep_if_better(task, evolution.problem, False, evolution.population.error[evolution.fittest])


@subkernel
def _supervise(task: Task, evolution: Evolution, restart: bool) -> None:
    """Redraw about half the joints of each stalled individual in the worse half; to `restart`, every joint of all."""
    problem, population, redrawn = evolution.problem, evolution.population, evolution.trials
    probability = 1.0 if restart else _REDRAW_PROBABILITY
    count = chosen = 0
    for i in range(POPULATION_SIZE):
        if restart or (evolution.stall[i] > MAX_STALL and evolution.rank[i] >= POPULATION_SIZE // 2):
            for joint in range(task.dof):
                draw, lower, upper = draw_uniform(problem), problem.lower[joint], problem.upper[joint]
                anywhere = lower + draw / probability * (upper - lower)
                redrawn.q[joint, count] = anywhere if draw < probability else population.q[joint, i]
            count, chosen = count + 1, chosen | 1 << i
    if count:
        _evaluate(task, evolution, redrawn, count)
        count = 0
        for i in range(POPULATION_SIZE):
            if chosen >> i & 1:
                _replace(task, population, i, redrawn, count)
                evolution.stall[i] = 0
                count += 1
        _rank(evolution)


@subkernel
def run_generation(task: Task, evolution: Evolution, scale_factor: float, crossover_rate: float) -> None:
    """One generation with the given F and CR, ending on the policy's next observation."""
    mutate_and_cross(task, evolution, scale_factor, crossover_rate)
    _evaluate(task, evolution, evolution.trials, np.int64(POPULATION_SIZE))
    selection = select_survivors(task, evolution)
    evolution.generation += 1

    converged = not task.refine and fitness_spread(evolution) < _CONVERGED_SPREAD
    restart = converged and evolution.travel_weight == 0.0
    if restart:
        keep_fittest_as_miss(task, evolution)
        evolution.travel_weight = TRAVEL_WEIGHT if task.nearest else 0.0
        reset_history(evolution)
    elif converged:
        evolution.travel_weight = 0.0
        _set_fitness(task, evolution, evolution.population, np.int64(POPULATION_SIZE))
        _rank(evolution)
    _supervise(task, evolution, restart)
    prepare_next(task, evolution, selection)


@subkernel
def prepare_next(task: Task, evolution: Evolution, selection: Selection) -> None:
    """Draw the family of the next mutation, and write the policy's observation."""
    exploitation = ((evolution.generation + 1) / MAX_GENERATIONS) ** _EXPLOITATION_EXPONENT
    evolution.exploit = draw_uniform(evolution.problem) <= exploitation
    observe(task, evolution, selection)
