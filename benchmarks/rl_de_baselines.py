"""The algorithms that the RL-DE paper compares with: from pygmo and SciPy where they exist, else in NumPy.

Each takes a cost of joints (..., n), the bounds, a seed and a test for success, and returns its best joints. All have
50 individuals and 1000 generations.
"""

import math

import numpy as np
import pygmo
from scipy.optimize import differential_evolution

SIZE, GENERATIONS = 50, 1000


class _Problem:
    def __init__(self, cost, lower, upper):
        self.fitness = lambda q: [cost(q)]
        self.get_bounds = lambda: (lower, upper)


def _pygmo(kind, **settings):
    def run(cost, lower, upper, seed, solved):
        algorithm = pygmo.algorithm(kind(gen=GENERATIONS, seed=seed, **settings))
        return algorithm.evolve(pygmo.population(_Problem(cost, lower, upper), SIZE, seed=seed)).champion_x

    return run


def scipy_de(cost, lower, upper, seed, solved):
    """Not in the paper: SciPy's default best/1 with dithered F, as a user of today would run it."""
    return differential_evolution(
        lambda columns: cost(columns.T),
        list(zip(lower, upper, strict=True)),
        popsize=SIZE // len(lower),
        recombination=0.95,
        maxiter=GENERATIONS,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=seed,
        callback=lambda intermediate_result: solved(intermediate_result.x),
    ).x


class _Population:
    def __init__(self, cost, lower, upper, seed):
        self.cost, self.lower, self.upper, self.rng = cost, lower, upper, np.random.default_rng(seed)
        self.q = self.anywhere()
        self.costs = cost(self.q)

    @property
    def best(self):
        return self.q[self.costs.argmin()]

    def generations(self, solved):
        for generation in range(1, GENERATIONS + 1):
            if solved(self.best):
                return
            yield generation

    def anywhere(self):
        return self.rng.uniform(self.lower, self.upper, (SIZE, len(self.lower)))

    def others(self, count):
        """For each individual, `count` distinct others."""
        steps = self.rng.random((SIZE, SIZE - 1)).argpartition(range(count))[:, :count].T
        return self.q[(np.arange(SIZE) + 1 + steps) % SIZE]

    def cross(self, mutants, rate):
        mutants = np.where((mutants < self.lower) | (mutants > self.upper), self.anywhere(), mutants)
        taken = self.rng.random(mutants.shape) <= rate
        taken[np.arange(SIZE), self.rng.integers(mutants.shape[1], size=SIZE)] = True
        return np.where(taken, mutants, self.q)

    def select(self, trials):
        costs = self.cost(trials)
        won = costs <= self.costs
        self.q, self.costs = np.where(won[:, None], trials, self.q), np.minimum(costs, self.costs)
        return won


def sde(cost, lower, upper, seed, solved):
    """A stand-in, since the paper gives only F and CR: rand/1 gives way to best/1 as the generations pass."""
    people = _Population(cost, lower, upper, seed)
    for generation in people.generations(solved):
        base, a, b = people.others(3)
        base = np.where(people.rng.random((SIZE, 1)) > generation / GENERATIONS, base, people.best)
        people.select(people.cross(base + 0.4 * (a - b), 0.9))
    return people.best


def jade(cost, lower, upper, seed, solved):
    people = _Population(cost, lower, upper, seed)
    rng, archive, mean_scale, mean_rate = people.rng, people.q[:0], 0.6, 0.85
    for _ in people.generations(solved):
        positive = rng.uniform(math.atan(-mean_scale / 0.1), math.pi / 2, (SIZE, 1))  # Cauchy, cut off at 0
        scale, rate = np.minimum(mean_scale + 0.1 * np.tan(positive), 1), rng.normal(mean_rate, 0.1, (SIZE, 1))
        rate, parents = rate.clip(0, 1), people.q
        leaders = parents[rng.choice(people.costs.argsort()[: SIZE // 10], SIZE)]
        away = rng.choice(np.vstack([parents, archive]), SIZE)
        won = people.select(people.cross(parents + scale * (leaders - parents + people.others(1)[0] - away), rate))
        archive = rng.permutation(np.vstack([archive, parents[won]]))[:SIZE]
        if won.any():
            mean_scale += 0.1 * ((scale[won] ** 2).sum() / scale[won].sum() - mean_scale)
            mean_rate += 0.1 * (rate[won].mean() - mean_rate)
    return people.best


def cuckoo(cost, lower, upper, seed, solved):
    people = _Population(cost, lower, upper, seed)
    rng, shape = people.rng, people.q.shape
    for _ in people.generations(solved):
        levy = rng.normal(0, 0.6966, shape) / np.abs(rng.normal(size=shape)) ** (1 / 1.5)  # Mantegna's, exponent 1.5
        people.select((people.q + 0.01 * levy * rng.normal(size=shape) * (people.q - people.best)).clip(lower, upper))
        a, b = people.others(2)
        people.select((people.q + rng.random() * (a - b) * (rng.random(shape) > 0.25)).clip(lower, upper))
    return people.best


RAND_1_BIN, CONSTRICTION = 7, 5
BASELINES = {
    "SDE (NumPy stand-in)": sde,
    "DE (pygmo)": _pygmo(pygmo.de, F=0.4, CR=0.9, variant=RAND_1_BIN, ftol=1e-12, xtol=0),
    "jDE (pygmo)": _pygmo(pygmo.sade, variant=RAND_1_BIN, variant_adptv=1, ftol=1e-12, xtol=0),
    "JADE (NumPy)": jade,
    "CFPSO (pygmo)": _pygmo(pygmo.pso, omega=0.729844, eta1=2.05, eta2=2.05, variant=CONSTRICTION, neighb_type=1),
    "Bee colony for KABC (pygmo)": _pygmo(pygmo.bee_colony, limit=250),
    "Cuckoo search (NumPy)": cuckoo,
    "DE best/1 (SciPy)": scipy_de,
}
