"""Steps a loop against a plant that lives in Python."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Array = NDArray[np.float64]


class Loop(Protocol):
    def step(self, reading: ArrayLike) -> Array: ...
    def restart(self) -> None: ...


@dataclass(frozen=True, eq=False)
class Run:
    """A row for each sample: the reading, and the input that answered it."""

    readings: Array
    inputs: Array
    fault: str | None

    def plot(self) -> Figure:
        """The readings above the inputs."""
        from matplotlib import pyplot

        figure, (above, below) = pyplot.subplots(2, sharex=True, layout="constrained")
        above.plot(self.readings)
        above.set_ylabel("readings")
        below.plot(self.inputs, drawstyle="steps-post")
        below.set(xlabel="sample", ylabel="inputs")
        return figure


def _step(loop: Any, reading: ArrayLike) -> Array:
    if getattr(loop, "plan_due", False):
        loop.replan()
    result: Array = loop.step(reading)
    return result


def _plant_of(system: Any) -> Callable[[Array], ArrayLike]:
    if not system.isdtime(strict=True):
        raise ValueError("the system must be in discrete time: sample it first")
    state = np.zeros(system.nstates)

    def plant(u: Array) -> ArrayLike:
        state[:] = system.dynamics(0, state, u)
        return np.asarray(system.output(0, state, u))

    return plant


def run(loop: Loop, plant: Callable[[Array], ArrayLike], reading: ArrayLike, steps: int) -> Run:
    """Runs a loop from its first `reading`, and stops early after the safe input of a fault.

    `plant(u)` applies an input for one sample, and returns the next reading. It may also be a python-control
    StateSpace in discrete time, which starts from its state of zero.
    """
    advance = _plant_of(plant) if hasattr(plant, "isdtime") else plant
    readings, inputs = [], []
    for _ in range(steps):
        readings.append(np.array(reading, dtype=float, ndmin=1))
        inputs.append(_step(loop, reading))
        reading = advance(inputs[-1].copy())
        if getattr(loop, "fault", None):
            break
    return Run(np.array(readings), np.array(inputs), getattr(loop, "fault", None))


def run_episodes(
    loop: Loop,
    environment: Any,
    episodes: int,
    *,
    read: Callable[[Any], ArrayLike] = np.asarray,
    seed: int | None = None,
) -> list[float]:
    """Runs a loop on a Gymnasium environment, across its resets, and gives each episode's return.

    `read` makes the loop's reading from an observation.
    """
    returns = []
    for episode in range(episodes):
        observation, _ = environment.reset(seed=seed if episode == 0 else None)
        loop.restart()
        total, ended, cut = 0.0, False, False
        while not (ended or cut):
            action = _step(loop, read(observation)).astype(environment.action_space.dtype)
            observation, reward, ended, cut, _ = environment.step(action)
            total += float(reward)
        returns.append(total)
    return returns
