"""Times the Python package's calls, at a usual size and at ten times that."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import probedyn
from numpy.typing import NDArray

Array = NDArray[np.float64]
ROBOT = probedyn.read_urdf(Path(__file__).parents[1] / "python/examples/arm.urdf")


def line(feature: str, size: int, unit: str, seconds: list[float]) -> None:
    micros = 1e6 * np.array(seconds)
    print(f"Python: {feature:32} {size:8} {unit:11} {micros.mean():12.3f} {micros.max():12.3f}")


def time_call(feature: str, size: int, unit: str, call: Callable[[], object]) -> None:
    start = time.perf_counter()
    call()
    line(feature, size, unit, [time.perf_counter() - start])


def time_steps(
    feature: str, steps: int, step: Callable[[Array], Array], plant: Callable[[Array], Array], reading: Array
) -> None:
    seconds = []
    for _ in range(steps):
        start = time.perf_counter()
        u = step(reading)
        seconds.append(time.perf_counter() - start)
        reading = plant(u)
    line(feature, steps, "steps", seconds)


def pendulum(readings: int, gravity: float = 15) -> Callable[[Array], Array]:
    """Sampled at 20 Hz."""
    state, random = np.zeros(2), np.random.default_rng(0)

    def advance(u: Array) -> Array:
        for _ in range(10):
            state[1] += 0.005 * (3 * u[0] - gravity * np.sin(state[0]) - 0.1 * state[1])
            state[0] += 0.005 * state[1]
        return state[:readings] + 0.001 * random.normal(size=readings)

    return advance


def arm() -> Callable[[Array], Array]:
    """Sampled at 500 Hz."""
    model, state = ROBOT.model(), np.zeros(4)

    def advance(u: Array) -> Array:
        state[2:] += 0.002 * model.drift(state, u)[2:]
        state[:2] += 0.002 * state[2:]
        return state[:2].copy()

    return advance


def time_loops(steps: int) -> None:
    joint = probedyn.mechanism_model(joints=1, angles=[0])
    task = probedyn.TaskLoop(joint, dt=0.05, max_input=2, target=[np.pi])
    time_steps("TaskLoop", steps, task.step, pendulum(1), np.zeros(1))
    explorer = probedyn.Explorer(probedyn.neural_model(2, 1, angles=[0]), dt=0.05, max_input=1)
    time_steps("Explorer", steps, explorer.step, pendulum(2), np.zeros(2))
    regulator = probedyn.Regulator(readings=1, inputs=1, max_input=0.2)
    time_steps("Regulator", steps, regulator.step, pendulum(1), np.zeros(1))
    tracker = probedyn.ArmLoop(ROBOT, dt=0.002)
    time_steps("ArmLoop", steps, tracker.step, arm(), np.zeros(2))
    if stopped := task.fault or explorer.fault or regulator.fault or tracker.fault:
        raise RuntimeError(stopped)


def time_fits(rows: int) -> None:
    u = np.repeat(np.random.default_rng(0).uniform(-0.2, 0.2, (rows // 5, 1)), 5, axis=0)
    advance = pendulum(1)
    log = {"y": np.array([0, *(advance(value)[0] for value in u[:-1])]), "u": u[:, 0]}
    time_call("identify", rows, "rows", lambda: probedyn.identify(log, ["y"], ["u"]))
    rates = np.array([2, 3.1])
    phases = np.outer(0.002 * np.arange(rows), rates)
    q, v, a = np.sin(phases), rates * np.cos(phases), -(rates**2) * np.sin(phases)
    torques = np.array([ROBOT.torques(*point) for point in zip(q, v, a, strict=True)])
    time_call("fit_robot", rows, "rows", lambda: probedyn.fit_robot(ROBOT, q, torques, dt=0.002))


def time_gain(states: int) -> None:
    random = np.random.default_rng(0)
    x, u = random.normal(size=(2, 100 * states, states))
    following = 0.9 * x + u + 0.1 * random.normal(size=x.shape)
    unit = np.eye(states)
    plants = probedyn.credible_set(states=x, inputs=u, next_states=following, noise_covariance=0.01 * unit)
    time_call("robust_lqr", states, "states", lambda: probedyn.robust_lqr(plants, Q=unit, R=unit))


for factor in (1, 10):
    time_loops(500 * factor)
    time_fits(4000 * factor)
    time_gain(2 * factor)
