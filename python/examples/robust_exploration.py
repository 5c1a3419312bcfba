"""Umenberger and others' experiment: the bound on the cost in each epoch, with planned dither and without."""

import numpy as np
import probedyn
from matplotlib import pyplot

A = np.array([[1.1, 0.5, 0], [0, 0.9, 0.1], [0, -0.2, 0.8]])
B = np.array([[0, 1], [0.1, 0], [0, 2]])
Q, R, sigma, epochs = np.eye(3), np.diag([0.1, 1]), 0.5, [100] * 10


def bounds(strategy: str, seed: int) -> list[float]:
    random = np.random.default_rng(seed)
    after = np.zeros((500, 3))
    for _ in range(5):  # the last transition of 500 short runs from rest
        x, u = after, random.normal(size=(500, 2))
        after = x @ A.T + u @ B.T + random.normal(0, sigma, (500, 3))
    loop = probedyn.RecedingHorizon(
        x, u, after, Q=Q, R=R, noise_covariance=sigma**2 * np.eye(3), epoch_lengths=epochs, strategy=strategy
    )
    state, found = np.zeros(3), []
    for length in epochs:
        loop.replan()
        found.append(length * loop.policy.cost if loop.policy else np.inf)
        for _ in range(length):
            state = A @ state + B @ loop.step(state) + random.normal(0, sigma, 3)
    return found


for strategy in ("rrl", "nom"):
    median = np.median([bounds(strategy, seed) for seed in range(20)], axis=0)
    print(f"{strategy}: {median.sum():.0f}")
    pyplot.plot(range(1, 11), median, "o-", label=strategy)
pyplot.gca().set(xlabel="epoch", ylabel="bound on its cost")
pyplot.legend()
pyplot.savefig("robust_exploration.svg")
