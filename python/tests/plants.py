"""Plants, and a sound call of everything that takes keywords."""

from pathlib import Path

import numpy as np
import probedyn

EXAMPLES = Path(__file__).parents[1] / "examples"
A, B = np.array([[1.05, 0.3], [0, 0.9]]), np.array([[0], [0.5]])


class Pendulum:
    def __init__(self):
        self.angle = self.speed = 0.0

    def __call__(self, u):
        for _ in range(20):
            self.speed += 0.0025 * (3 * u[0] - 15 * np.sin(self.angle) - 0.1 * self.speed)
            self.angle += 0.0025 * self.speed
        return [round(self.angle, 3)]


def transitions(count=300):
    random = np.random.default_rng(0)
    x, u = random.normal(size=(count, 2)), random.normal(size=(count, 1))
    return {"states": x, "inputs": u, "next_states": x @ A.T + u @ B.T + random.normal(0, 0.1, (count, 2))}


def first_order_log(rows=600):
    """y+ = 0.9 y + 0.5 u, ten times a second."""
    random = np.random.default_rng(0)
    u, y = np.repeat(random.normal(size=rows // 5), 5), np.zeros(rows)
    for t in range(1, rows):
        y[t] = 0.9 * y[t - 1] + 0.5 * u[t - 1] + 0.02 * random.normal()
    return {"time": 0.1 * np.arange(rows), "y": y, "u": u}


def bowl(x, u):
    return np.tanh(x) @ np.tanh(x) + np.tanh(u) @ np.tanh(u)


joint = probedyn.mechanism_model(joints=1, angles=[0])
robot = probedyn.read_urdf(EXAMPLES / "arm.urdf")
task = {"model": joint, "dt": 0.05, "max_input": 2, "target": [np.pi], "refit_effort": 150}
noise = {"noise_covariance": 0.01 * np.eye(2)}
weights = {"Q": np.eye(2), "R": [[1]]}

# The keywords of each loop, and the size of its reading.
LOOPS = {
    probedyn.TaskLoop: (task, 1),
    probedyn.CheckedTask: (task, 1),
    probedyn.Explorer: ({"model": probedyn.neural_model(2, 1), "dt": 0.05, "max_input": 2}, 2),
    probedyn.SensorExplorer: ({"model": joint, "dt": 0.05, "max_input": 2, "refit_effort": 150}, 1),
    probedyn.Planner: ({"model": joint, "dt": 0.05, "max_input": 2, "horizon": 3, "cost": bowl}, 2),
    probedyn.ArmLoop: ({"robot": robot, "dt": 0.002, "max_input": 2}, 2),
    probedyn.Regulator: ({"readings": 1, "inputs": 1, "max_input": 2}, 1),
    probedyn.RecedingHorizon: (transitions() | noise | weights | {"epoch_lengths": [50], "max_input": 2}, 2),
}
