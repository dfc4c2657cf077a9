"""The differential evolution of RL-DE, one generation a call, and what the policy sees of it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motiond.models.description import MAX_JOINTS
from motiond.models.jit import subkernel
from motiond.planners.ik.chance import uniform
from motiond.planners.ik.lanes import WIDTH, bits, lane, load, stack_lanes
from motiond.planners.ik.policy import OBSERVATIONS
from motiond.planners.ik.problem import PROBLEM, allowed, offer
from motiond.planners.ik.sweep import JOINTS, sweep
from motiond.planners.ik.task import ANY_CONFIGURATION, AXIS, POSE, Task

POPULATION = 50
MAX_GENERATIONS = 1000
ELITES = 10  # carried from one point of a path to the next
FIRST_CONTROL = (0.5, 0.9)  # F and CR of the first generation
TRAVEL_WEIGHT = 0.05  # the paper's beta
MAX_STALL = 20

# The travel term has chosen the solution long before the pose error is 1e-10, and from then on only slows the search.
_TRAVEL_UNTIL_ERROR, _TRAVEL_UNTIL_GENERATION = 1e-3, 200

_PADDED = -(-POPULATION // WIDTH) * WIDTH

Search = Any  # a record of type SEARCH
Searches = NDArray[np.void]

# Joints are the outer axis, so that neighbouring individuals load as lanes.
_GROUP = np.dtype(
    [
        ("q", np.float64, (MAX_JOINTS, _PADDED)),
        ("error", np.float64, _PADDED),  # the paper's f1
        ("fitness", np.float64, (1, _PADDED)),
    ],
    align=True,
)
SEARCH = np.dtype(
    [
        ("problem", PROBLEM),
        ("people", _GROUP),
        ("trials", _GROUP),
        ("rank", np.int64, POPULATION),  # 0 is the fittest
        ("stall", np.int64, POPULATION),
        ("leader", np.int64),
        ("generation", np.int64),
        ("travel_weight", np.float64),
        ("exploit", np.bool_),  # whether the next generation mutates the best individual or random ones
        ("second_order", np.bool_),
        ("scale", np.float64),  # the last F
        ("crossover", np.float64),
        ("level", np.float64),  # the mean log fitness of the better half
        ("progress", np.float64),  # running means of its fall,
        ("wins", np.float64),  # and of the share of trials that win
        ("leader_stall", np.int64),
        ("observation", np.float32, OBSERVATIONS),
        ("action", np.float32, 2),
    ],
    align=True,
)


@subkernel
def _evaluate(task: Task, search: Search, group: Any, count: int) -> None:
    """Give the first `count` individuals of a group their error and fitness, and offer those that solve the pose."""
    problem = search.problem
    q, work = stack_lanes(task.dof), stack_lanes(JOINTS + 6 * task.dof)
    evaluations = problem.evaluations
    chords = 2.0 if task.target == POSE else 1.0  # makes the error a Frobenius norm
    near, turn = 1.0 / task.tolerance**2, chords / task.angle_tolerance**2
    for first in range(0, count, WIDTH):
        for joint in range(task.dof):
            q[joint] = load(group.q, joint, first)
        distance, chord = sweep(task, problem, q, work)
        solved = bits(distance * near + chord * turn < 0.99)
        squared = distance + chords * chord
        for index in range(min(WIDTH, count - first)):
            who = first + index
            error = math.sqrt(lane(squared, index))
            if solved >> index & 1 or problem.wanted != ANY_CONFIGURATION:
                for joint in range(task.dof):
                    problem.candidate[joint] = group.q[joint, who]
                if solved >> index & 1:
                    offer(task, problem, True, 0.0)
                if not allowed(task, problem, False):
                    error += 3.0 + task.size
            group.error[who] = error
    problem.evaluations = evaluations + count
    _weigh(task, search, group, count)


@subkernel
def _weigh(task: Task, search: Search, group: Any, count: int) -> None:
    for who in range(count):
        travel = 0.0
        if search.travel_weight > 0.0:
            for joint in range(task.dof):
                step = group.q[joint, who] - search.problem.start[joint]
                travel += step * step
        group.fitness[0, who] = group.error[who] + search.travel_weight * math.sqrt(travel) + 1e-300


@subkernel
def _copy(task: Task, source: Any, index: int, group: Any, place: int) -> None:
    for joint in range(task.dof):
        group.q[joint, place] = source.q[joint, index]
    group.error[place], group.fitness[0, place] = source.error[index], source.fitness[0, index]


@subkernel
def _rank(search: Search) -> None:
    fitness = search.people.fitness
    taken = 0
    for who in range(POPULATION):
        rank = 0
        for other in range(_PADDED):
            rank += fitness[0, other] < fitness[0, who]
        while taken >> rank & 1:  # equals rank by their place
            rank += 1
        taken |= 1 << rank
        search.rank[who] = rank
        if rank == 0:
            search.leader = who


@subkernel
def _good_point_prime(dof: int) -> int:
    prime, divisor = 2 * dof + 3, 2
    while divisor < prime:
        prime, divisor = (prime + 1, 2) if prime % divisor == 0 else (prime, divisor + 1)
    return prime


@subkernel
def populate(task: Task, search: Search, skip: int, carry: bool) -> None:
    """Start an evolution from the good point set, less its first `skip` points, and the problem's best answer.

    With `carry`, the elites of the population before replace the worst of the new one.
    """
    problem, people, elites = search.problem, search.people, search.trials
    if carry:
        for who in range(POPULATION):
            if search.rank[who] < ELITES:
                for joint in range(task.dof):
                    value = min(max(people.q[joint, who], problem.low[joint]), problem.high[joint])
                    elites.q[joint, search.rank[who]] = value
    prime = _good_point_prime(task.dof)
    for joint in range(task.dof):
        stride = 2.0 * math.cos(2.0 * math.pi * (joint + 1) / prime)
        for who in range(POPULATION):
            point = stride * (skip + who + 1)
            point -= math.floor(point)
            people.q[joint, who] = problem.low[joint] + point * (problem.high[joint] - problem.low[joint])
        people.q[joint, POPULATION - 1] = problem.best[joint]
    for who in range(_PADDED):
        people.fitness[0, who] = math.inf
    search.travel_weight = TRAVEL_WEIGHT if task.nearest else 0.0
    _evaluate(task, search, people, POPULATION + 0 * skip)
    _rank(search)
    if carry:
        _evaluate(task, search, elites, ELITES + 0 * skip)
        for who in range(POPULATION):
            if search.rank[who] >= POPULATION - ELITES:
                _copy(task, elites, POPULATION - 1 - search.rank[who], people, who)
        _rank(search)
    for who in range(POPULATION):
        search.stall[who] = 0
    search.generation = search.leader_stall = 0
    search.exploit = search.second_order = False
    search.scale, search.crossover = FIRST_CONTROL
    search.level, search.progress, search.wins = math.nan, 0.0, 0.3


@subkernel
def _breed(task: Task, search: Search) -> None:
    """Mutation, repair and crossover: a trial for each individual."""
    problem, q, trials = search.problem, search.people.q, search.trials.q
    random, dof = problem.random, task.dof
    scale, crossover = search.scale, search.crossover
    second = scale if search.second_order else 0.0
    for who in range(POPULATION):
        taken = 1 << who
        base, a, b, c, d = who, who, who, who, who
        picked = 0
        while picked < 5:
            random, draw = uniform(random)
            other = int(draw * POPULATION)
            if not taken >> other & 1:
                taken |= 1 << other
                base, a, b, c, d = a, b, c, d, other
                picked += 1
        if search.exploit:
            base = search.leader
        random, draw = uniform(random)
        certain = int(draw * dof)
        for joint in range(dof):
            value = q[joint, base] + scale * (q[joint, a] - q[joint, b]) + second * (q[joint, c] - q[joint, d])
            low, high = problem.low[joint], problem.high[joint]
            if value < low or value > high:
                random, draw = uniform(random)
                value = low + draw * (high - low)
            random, draw = uniform(random)
            parent = q[joint, who]
            trials[joint, who] = value if (draw <= crossover) | (joint == certain) else parent
    problem.random = random


@subkernel
def _supervise(task: Task, search: Search) -> None:
    """Redraw half the joints of each individual that has stalled in the worse half."""
    problem, people, redrawn = search.problem, search.people, search.trials
    count = 0
    for who in range(POPULATION):
        if search.stall[who] > MAX_STALL and search.rank[who] >= POPULATION // 2:
            for joint in range(task.dof):
                problem.random, draw = uniform(problem.random)
                low, high = problem.low[joint], problem.high[joint]
                redrawn.q[joint, count] = low + 2.0 * draw * (high - low) if draw < 0.5 else people.q[joint, who]
            count += 1
    if count:
        _evaluate(task, search, redrawn, count)
        count = 0
        for who in range(POPULATION):
            if search.stall[who] > MAX_STALL and search.rank[who] >= POPULATION // 2:
                _copy(task, redrawn, count, people, who)
                search.stall[who] = 0
                count += 1
        _rank(search)


@subkernel
def _observe(task: Task, search: Search, moved: float, changed: float) -> None:
    """Write the policy's input, each number of about unit size. `policy.OBSERVED` names them."""
    people, leader, seen = search.people, search.leader, search.observation
    best = people.fitness[0, leader]
    spread = median = level = 0.0
    stalled = 0
    for who in range(POPULATION):
        stalled += search.stall[who]
        if search.rank[who] < POPULATION // 2:
            level += math.log(people.fitness[0, who]) * (2.0 / POPULATION)
            median = max(median, people.fitness[0, who])
            for joint in range(task.dof):
                step = people.q[joint, who] - people.q[joint, leader]
                spread += step * step * (2.0 / POPULATION)
    fall = 0.0 if math.isnan(search.level) else search.level - level
    search.level = level
    search.progress += 0.1 * (fall - search.progress)
    error = math.log(people.error[leader] + 1e-15)
    diversity = 0.5 * math.log(spread + 1e-30)
    free = 0
    for joint in range(task.dof):
        free += search.problem.low[joint] < search.problem.high[joint]
    seen[0] = math.log(moved + 1e-30) / 20.0
    seen[1] = math.sqrt(changed) * 4.0
    seen[2] = error / 10.0
    seen[3] = diversity / 10.0
    seen[4] = min(max(diversity - error, -9.0), 9.0) / 3.0
    seen[5] = max(math.log(median / best - 1.0 + 1e-9), -9.0) / 3.0
    seen[6] = min(search.progress * 10.0, 4.0)
    seen[7] = search.wins * 4.0
    seen[8] = math.log(1.0 + search.leader_stall) / 3.0
    seen[9] = min(stalled / (10.0 * POPULATION), 4.0)
    seen[10] = search.scale * 2.0 - 1.0
    seen[11] = search.crossover * 2.0 - 1.0
    seen[12] = search.second_order
    seen[13] = search.exploit
    seen[14] = search.generation * 2.0 / MAX_GENERATIONS
    seen[15] = min(free - (6 if task.target == POSE else 5 if task.target == AXIS else 3), 8) / 4.0
    seen[16] = search.travel_weight > 0.0


@subkernel
def advance(task: Task, search: Search, scale: float, crossover: float) -> None:
    """Run one generation with the given F and CR."""
    problem, people, trials = search.problem, search.people, search.trials
    if search.generation and scale != search.scale:
        search.second_order = scale > search.scale
    search.scale, search.crossover = scale, crossover
    _breed(task, search)
    _evaluate(task, search, trials, POPULATION + 0 * task.dof)

    best = people.fitness[0, search.leader]
    moved = changed = 0.0  # the paper's PC and FC, squared
    wins = 0
    for who in range(POPULATION):
        old, new = people.fitness[0, who], trials.fitness[0, who]
        search.stall[who] = 0 if new < old else search.stall[who] + 1
        if new <= old:
            wins += 1
            changed += (1.0 - new / old) * (1.0 - new / old) / POPULATION
            for joint in range(task.dof):
                step = (trials.q[joint, who] - people.q[joint, who]) / (
                    problem.high[joint] - problem.low[joint] + 1e-300
                )
                moved += step * step / POPULATION
            _copy(task, trials, who, people, who)
    search.wins += 0.2 * (wins / POPULATION - search.wins)
    search.generation += 1
    _rank(search)
    search.leader_stall = 0 if people.fitness[0, search.leader] < 0.99 * best else search.leader_stall + 1
    if search.travel_weight > 0.0 and (
        people.error[search.leader] < _TRAVEL_UNTIL_ERROR or search.generation >= _TRAVEL_UNTIL_GENERATION
    ):
        search.travel_weight, search.level = 0.0, math.nan
        _weigh(task, search, people, POPULATION + 0 * task.dof)
        _rank(search)
    _supervise(task, search)
    problem.random, draw = uniform(problem.random)
    search.exploit = draw <= (search.generation + 1) / MAX_GENERATIONS
    _observe(task, search, moved, changed)
