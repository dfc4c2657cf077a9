"""The optimisers that IMGJO and the improved genetic algorithm are compared with.

A problem is (evaluate, lower, upper): `evaluate` maps (m, d) genes to (m, 3) objectives, and gives an infeasible
member three equal values above `INFEASIBLE` that grow with its violation. So every optimiser ranks alike.
"""

import numpy as np
import pygmo

INFEASIBLE = 1e6


def feasible_front(objectives):
    objectives = np.unique(objectives[objectives[:, 0] < INFEASIBLE], axis=0)
    return objectives[pygmo.fast_non_dominated_sorting(objectives)[0][0]] if len(objectives) > 1 else objectives


class _PygmoProblem:
    def __init__(self, problem):
        self.evaluate, self.lower, self.upper = problem

    def fitness(self, genes):
        return self.evaluate(genes[None])[0]

    def batch_fitness(self, genes):
        return self.evaluate(genes.reshape(-1, len(self.lower))).ravel()

    def get_bounds(self):
        return self.lower, self.upper

    def get_nobj(self):
        return 3


def _run_pygmo(algorithm, problem, size, seed):
    algorithm.set_bfe(pygmo.bfe(pygmo.member_bfe()))
    population = pygmo.population(_PygmoProblem(problem), size, seed=seed)
    return feasible_front(pygmo.algorithm(algorithm).evolve(population).get_f())


def nsga2(problem, size, generations, seed):
    algorithm = pygmo.nsga2(gen=generations, m=1 / len(problem[1]), eta_c=15, eta_m=20, seed=seed)
    return _run_pygmo(algorithm, problem, size, seed)


def nspso(problem, size, generations, seed):
    return _run_pygmo(pygmo.nspso(gen=generations, seed=seed), problem, size, seed)


def _mutated(genes, lower, upper, rng):
    """Polynomial mutation of index 20, on one gene in d."""
    draws = rng.random(genes.shape)
    steps = np.where(draws < 0.5, (2 * draws) ** (1 / 21) - 1, 1 - (2 - 2 * draws) ** (1 / 21))
    return np.clip(genes + steps * (upper - lower) * (rng.random(genes.shape) < 1 / len(lower)), lower, upper)


def _tournament(crowding, count, rng):
    one, other = rng.integers(len(crowding), size=(2, count))
    return np.where(crowding[one] >= crowding[other], one, other)


def _crowding(objectives):
    return np.nan_to_num(pygmo.crowding_distance(objectives), posinf=np.inf) if len(objectives) > 1 else np.ones(1)


def nmopso(problem, size, generations, seed):
    """A hybrid: the better half breeds as in NSGA-II, and the worse half flies as a particle swarm."""
    evaluate, lower, upper = problem
    rng, half = np.random.default_rng(seed), size // 2
    genes = rng.uniform(lower, upper, (size, len(lower)))
    scores = evaluate(genes)
    speeds, best_genes, best_scores = np.zeros_like(genes), genes, scores
    for _ in range(generations):
        mothers, fathers = genes[rng.integers(half, size=(2, half))]
        draws = rng.random(mothers.shape)
        spread = np.where(draws < 0.5, 2 * draws, 1 / (2 - 2 * draws)) ** (1 / 21)
        crossed = (mothers + fathers + spread * (mothers - fathers)) / 2
        bred = _mutated(np.where(rng.random((half, 1)) < 0.9, crossed, mothers), lower, upper, rng)
        front = pygmo.fast_non_dominated_sorting(scores)[0][0]
        leaders = genes[front[_tournament(_crowding(scores[front]), size, rng)]]
        pulls = 2 * rng.random((2, *genes.shape))
        new_speeds = 0.4 * speeds + pulls[0] * (best_genes - genes) + pulls[1] * (leaders - genes)
        new_speeds[:half] = 0
        children = np.vstack([bred, np.clip(genes + new_speeds, lower, upper)[half:]])
        new_scores = evaluate(children)
        stays = (best_scores <= new_scores).all(axis=1, keepdims=True)
        old = genes, scores, speeds, best_genes, best_scores
        new = children, new_scores, new_speeds, np.where(stays, best_genes, children)
        new += (np.where(stays, best_scores, new_scores),)
        kept = pygmo.sort_population_mo(np.vstack([scores, new_scores]))[:size]
        genes, scores, speeds, best_genes, best_scores = (np.vstack(pair)[kept] for pair in zip(old, new, strict=True))
    return feasible_front(scores)


def mpsod(problem, size, generations, seed):
    """A particle swarm by decomposition: each direction in objective space keeps one member."""
    evaluate, lower, upper = problem
    rng = np.random.default_rng(seed)
    directions = pygmo.decomposition_weights(3, size, "low discrepancy", seed)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    neighbours = np.argsort(-directions @ directions.T, axis=1)[:, : -(-size // 10)]
    genes = rng.uniform(lower, upper, (2 * size, len(lower)))
    scores, speeds, ideal = evaluate(genes), np.zeros_like(genes), np.inf
    for generation in range(generations + 1):
        ideal = np.minimum(ideal, scores.min(axis=0))
        gaps = scores - ideal + 1e-12
        merits = gaps @ directions.T / np.linalg.norm(gaps, axis=1, keepdims=True) ** 1.2
        owner = merits.argmax(axis=1)
        beaten = (scores[:, None] <= scores).all(axis=2) & (scores[:, None] < scores).any(axis=2)
        eligible = ~(beaten & (owner[:, None] == owner)).any(axis=0)
        bids = np.where(eligible[:, None] & (owner[:, None] == np.arange(size)), merits, -np.inf)
        kept, empty = bids.argmax(axis=0), np.isinf(bids.max(axis=0))
        genes, scores, speeds, gaps = genes[kept], scores[kept], speeds[kept], gaps[kept]
        genes[empty], speeds[empty] = rng.uniform(lower, upper, (empty.sum(), len(lower))), 0
        scores[empty] = evaluate(genes[empty])
        if generation == generations:
            break
        gaps = np.abs(scores - ideal) + 1e-12
        parents = _tournament(_crowding(scores), size, rng)
        pools = np.zeros((size, size), bool)
        pools[np.arange(size)[:, None], neighbours[parents]] = True
        pools[rng.random(size) >= 0.9] = True
        merits = pools @ directions @ gaps.T / np.linalg.norm(gaps, axis=1) ** 1.2
        own, common = genes[(rng.random(pools.shape) * pools).argmax(axis=1)], genes[(merits * pools).argmax(axis=1)]
        here, pulls = genes[parents], 2 * rng.random((2, size, 1))
        flight = (0.9 - 0.8 * generation / generations) * speeds[parents]
        flight += pulls[0] * (own - here) + pulls[1] * (common - here)
        moves = np.where(rng.random((size, 1)) < 0.5, flight, 0.5 * (common - own) * (rng.random(here.shape) < 0.5))
        children = _mutated(here + moves, lower, upper, rng)
        genes, scores = np.vstack([genes, children]), np.vstack([scores, evaluate(children)])
        speeds = np.vstack([speeds, moves])
    return feasible_front(scores)


def standard_ga(stretch_of, lower, upper, size, generations, seed):
    """Fixed rates, and children replace parents. Returns the best duration on the limits after each generation."""
    rng = np.random.default_rng(seed)
    genes = rng.uniform(lower, upper, (size, len(lower)))
    genes *= np.maximum([stretch_of(times) for times in genes], 1)[:, None]
    history = []
    for generation in range(generations + 1):
        totals, stretches = genes.sum(axis=1), np.array([stretch_of(times) for times in genes])
        history.append((totals * stretches).min())
        fitness = 1 / (totals * (1 + 2 * np.maximum(stretches - 1, 0)))
        mothers, fathers = genes[rng.choice(size, (2, size // 2), p=fitness / fitness.sum())]
        alpha = np.where(rng.random((size // 2, 1)) < 0.8, rng.random((size // 2, 1)), 1)
        genes = np.vstack([alpha * mothers + (1 - alpha) * fathers, alpha * fathers + (1 - alpha) * mothers])
        bounds = np.where(rng.random(genes.shape) < 0.5, lower, upper)
        shares = 1 - rng.random(genes.shape) ** ((1 - generation / generations) ** 2)
        genes += (bounds - genes) * shares * (rng.random(genes.shape) < 0.05)
    return np.minimum.accumulate(history)
