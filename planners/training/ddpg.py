"""DDPG: an actor that chooses F and CR, and a critic that learns what each choice is worth."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from motiond.planners.ik.policy import OBSERVATIONS, Singles
from motiond.planners.training.episodes import Episodes

Layers = list[tuple[Any, Any]]  # weights (inputs, outputs) and biases

EVOLUTIONS = 64  # side by side
WIDTH = 32
CRITIC_WIDTH = 64
DISCOUNT = 0.99
LOOKAHEAD = 8  # generations of real reward before the critic's estimate takes over
NOISE = 0.1
BATCH = 256
REPLAY = 500_000
TRACKING = 0.01  # the share by which target networks follow, each update
ACTOR_RATE, CRITIC_RATE = 3e-4, 1e-3
ROUND_GENERATIONS, ROUND_UPDATES = 100, 100


class _Agent(NamedTuple):
    actor: Layers
    critic: Layers
    slow_actor: Layers
    slow_critic: Layers
    actor_moments: Any
    critic_moments: Any


class Round(NamedTuple):
    """The state of training after a round."""

    actor: Layers
    generations: int  # so far, of all evolutions together
    spent: list[int]  # the evaluations of each episode that ended in this round, with exploration noise
    critic_loss: float


def _network(rng: np.random.Generator, *sizes: int) -> Layers:
    bounds = [*(size**-0.5 for size in sizes[:-2]), 0.003]
    return [
        (jnp.float32(rng.uniform(-bound, bound, (inputs, outputs))), jnp.zeros(outputs))
        for inputs, outputs, bound in zip(sizes, sizes[1:], bounds, strict=False)
    ]


def _forward(layers: Layers, values: Any) -> Any:
    for weights, biases in layers[:-1]:
        values = jax.nn.relu(values @ weights + biases)
    return values @ layers[-1][0] + layers[-1][1]


@jax.jit
def act(actor: Layers, observations: Any) -> Any:
    """F and CR (m, 2) for `observations` (m, OBSERVATIONS)."""
    return jax.nn.sigmoid(_forward(actor, observations))


def _value(critic: Layers, observations: Any, actions: Any) -> Any:
    return _forward(critic, jnp.concatenate([observations, 6.0 * (actions - jnp.array([0.5, 0.8]))], axis=1))[:, 0]


_adam = optax.scale_by_adam()


def _descend(layers: Layers, gradient: Layers, moments: Any, rate: Any) -> tuple[Layers, Any]:
    direction, moments = _adam.update(gradient, moments)
    return jax.tree.map(lambda value, step: value - rate * step, layers, direction), moments


@jax.jit
def _learn(agent: _Agent, batches: Any, pace: float) -> tuple[_Agent, Any]:
    def update(agent: _Agent, batch: Any) -> tuple[_Agent, Any]:
        seen, later, action, rest = jnp.split(batch, [OBSERVATIONS, 2 * OBSERVATIONS, 2 * OBSERVATIONS + 2], axis=1)
        worth = rest[:, 0] + rest[:, 1] * _value(agent.slow_critic, later, act(agent.slow_actor, later))

        def critic_loss(critic: Layers) -> Any:
            return jnp.mean((_value(critic, seen, action) - worth) ** 2)

        def actor_loss(actor: Layers) -> Any:
            logits = _forward(actor, seen)
            # A saturated sigmoid would pass no gradient, and never come back.
            saturation = jnp.mean(jax.nn.relu(jnp.abs(logits) - 5.0) ** 2)
            return 0.01 * saturation - jnp.mean(_value(agent.critic, seen, jax.nn.sigmoid(logits)))

        loss, gradient = jax.value_and_grad(critic_loss)(agent.critic)
        critic, critic_moments = _descend(agent.critic, gradient, agent.critic_moments, pace * CRITIC_RATE)
        gradient = jax.grad(actor_loss)(agent.actor)
        actor, actor_moments = _descend(agent.actor, gradient, agent.actor_moments, pace * ACTOR_RATE)
        slow_actor = optax.incremental_update(actor, agent.slow_actor, TRACKING)
        slow_critic = optax.incremental_update(critic, agent.slow_critic, TRACKING)
        return _Agent(actor, critic, slow_actor, slow_critic, actor_moments, critic_moments), loss

    return jax.lax.scan(update, agent, batches)


def _transitions(recent: deque[tuple[Singles, Any, Any]], paper: bool) -> Singles:
    """Rows of observation, later observation, action, discounted reward between them, and the later one's discount."""
    seen, action, _ = recent[0]
    later, reward, discount, running = seen, np.zeros(len(seen)), np.ones(len(seen)), np.ones(len(seen), bool)
    for _, _, step in recent:
        reward += running * discount * step.reward
        later = np.where(running[:, None], step.observation, later)
        # The paper's episode is worth nothing once solved. Ours counts as going on, or finishing would cost reward.
        discount *= np.where(running, DISCOUNT * (1.0 - paper * step.solved), 1.0)
        running &= step.ended == 0
    return np.column_stack([seen, later, action, reward, discount]).astype(np.float32)


def train(seed: int, rounds: int, paper: bool = False) -> Iterator[Round]:
    """Train an actor, and yield it after each round of evolving and learning.

    With `paper`, the agent has the paper's two observations and its reward.
    """
    rng = np.random.default_rng(seed)
    episodes = Episodes(rng, EVOLUTIONS, paper)
    actor = _network(rng, OBSERVATIONS, WIDTH, WIDTH, 2)
    actor[-1] = (actor[-1][0], jnp.array([0.0, 2.2]))  # starts as the fixed F = 0.5, CR = 0.9
    if paper:
        actor[0] = (actor[0][0].at[2:].set(0.0), actor[0][1])
    critic = _network(rng, OBSERVATIONS + 2, CRITIC_WIDTH, CRITIC_WIDTH, 1)
    agent = _Agent(actor, critic, actor, critic, _adam.init(actor), _adam.init(critic))
    replay, stored = np.empty((REPLAY // EVOLUTIONS, EVOLUTIONS, 2 * OBSERVATIONS + 4), np.float32), 0
    recent: deque[tuple[Singles, Any, Any]] = deque(maxlen=LOOKAHEAD)
    for index in range(rounds):
        pace = min(1.0, 2.0 * (1.0 - index / rounds))
        episodes.spent.clear()
        for _ in range(ROUND_GENERATIONS):
            seen = episodes.observe()
            noise = rng.normal(0.0, NOISE * (0.5 + 0.5 * pace), (EVOLUTIONS, 2))
            action = (np.asarray(act(agent.actor, seen)) + noise).clip(0.0, 1.0)
            recent.append((seen, action, episodes.step(action)))
            if len(recent) == LOOKAHEAD:
                replay[stored % len(replay)] = _transitions(recent, paper)
                stored += 1
        known = replay[:stored].reshape(-1, replay.shape[2])
        agent, losses = _learn(agent, known[rng.integers(len(known), size=(ROUND_UPDATES, BATCH))], pace)
        generations = (index + 1) * ROUND_GENERATIONS * EVOLUTIONS
        yield Round(agent.slow_actor, generations, list(episodes.spent), float(losses.mean()))
