"""Learns a MuJoCo arm from its URDF, and follows a path. The real arm is heavier than its drawing."""

import sys
from pathlib import Path

import mujoco
import numpy as np
import probedyn
from numpy.typing import NDArray

urdf = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("arm.urdf")
model = mujoco.MjModel.from_xml_path(str(urdf))
model.body_mass[-1] *= 1.5
model.dof_armature[:], model.dof_damping[:], model.dof_frictionloss[:] = 0.1, 0.8, 0.5
data = mujoco.MjData(model)
dt = model.opt.timestep


def plant(torques: NDArray[np.float64]) -> NDArray[np.float64]:
    data.qfrc_applied[:] = torques
    mujoco.mj_step(model, data)
    return np.round(np.asarray(data.qpos), 5)


times = dt * np.arange(round(10 / dt))
path = np.outer(1 - np.cos(2 * np.maximum(times - 5, 0)), np.linspace(0.4, -0.4, model.nq))
loop = probedyn.ArmLoop(probedyn.read_urdf(urdf), dt=dt)
loop.follow(times[times >= 5], path[times >= 5])  # until then it explores
run = probedyn.run(loop, plant, data.qpos, len(times))
if not loop.reached:
    sys.exit(run.fault or loop.shortfall)
print(f"Largest error on the path: {1000 * np.abs(run.readings - path)[times > 5].max():.2f} mrad")
run.plot().savefig("arm.svg")
