"""Blanke and Lelarge's experiment: a network's error on a pendulum, under chosen and random inputs."""

import numpy as np
import probedyn
from matplotlib import pyplot
from numpy.typing import NDArray

dt, samples = 0.05, [25, 50, 100, 200, 400]
points = np.random.default_rng(0).uniform([-np.pi, -6, -2], [np.pi, 6, 2], (200, 3))


def drift(x: NDArray[np.float64], u: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([x[1], -10 * np.sin(x[0]) - 0.4 * x[1] + 2 * u[0]])


def errors(policy: str, seed: int) -> list[float]:
    network = probedyn.neural_model(states=2, inputs=1, angles=[0], seed=seed)
    explorer = probedyn.Explorer(network, dt=dt, max_input=2, policy=policy, seed=seed)
    x, found = np.zeros(2), []
    for t in range(1, samples[-1] + 1):
        x = x + dt * drift(x, explorer.step(x))
        if t in samples:
            model = explorer.model
            found.append(
                float(np.mean([(model.drift(p[:2], p[2:]) - drift(p[:2], p[2:])) ** 2 for p in points]))
            )
    return found


for policy in ("lookahead", "greedy", "held-random", "random"):
    median = np.median([errors(policy, seed) for seed in range(10)], axis=0)
    print(f"{policy}: {median[-1]:.3g}")
    pyplot.loglog(samples, median, label=policy)
pyplot.gca().set(xlabel="samples", ylabel="mean squared error of the drift")
pyplot.legend()
pyplot.savefig("exploration.svg")
