"""From a pandas frame to a checked controller, with plots."""

import sys
from pathlib import Path

import control
import numpy as np
import pandas
import probedyn
from matplotlib import pyplot

# A simulated oven stands in for your log.
random = np.random.default_rng(0)
oven = control.ss(control.tf([2], [540, 96, 1])).sample(1)
power = np.repeat(random.uniform(10, 50, 80), 25)
heat = control.forced_response(oven, inputs=power).outputs + random.normal(0, 0.05, power.size)
frame = pandas.DataFrame({"time": np.arange(power.size), "temp": 20 + heat, "power": power})

result = probedyn.identify(frame, states=["temp"], inputs=["power"], input_min=0, input_max=100)
print(result, result.report.get("pid"), sep="\n")
if result.c_header is None:
    sys.exit(3)
Path("controller.h").write_text(result.c_header)
result.plot().savefig("free_run.svg")
pyplot.figure()
control.bode_plot([result.to_control(), oven], label=["identified", "true"])
pyplot.savefig("bode.svg")
