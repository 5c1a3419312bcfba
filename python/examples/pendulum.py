"""Swings up Gymnasium's pendulum from its angle alone, and holds it."""

import sys

import gymnasium
import numpy as np
import probedyn

episodes = int(sys.argv[1]) if len(sys.argv) > 1 else 5
environment = gymnasium.make("Pendulum-v1")
loop = probedyn.TaskLoop(probedyn.mechanism_model(joints=1, angles=[0]), dt=0.05, max_input=2, target=[0])
returns = probedyn.run_episodes(
    loop, environment, 2 + episodes, read=lambda seen: np.arctan2(seen[1], seen[0]), seed=0
)
print(f"Mean return after two episodes: {np.mean(returns[2:]):.0f}")
sys.exit(loop.fault)
