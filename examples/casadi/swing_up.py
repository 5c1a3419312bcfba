"""Plans a swing-up with IPOPT on an exported model of a pendulum. See docs/exported-models.md."""

import argparse
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import casadi


def load(folder: Path) -> casadi.Function:
    library = folder.resolve() / "dynamics.so"
    compiler = os.environ.get("CC", "cc")
    subprocess.run(
        [compiler, "-O2", "-shared", "-fPIC", library.with_suffix(".c"), "-lm", "-o", library], check=True
    )
    return casadi.external("dynamics", str(library))


def swing_up(dynamics: casadi.Function, steps: int, max_input: float) -> list[float]:
    """The inputs of least energy from hanging at rest, at the angle 0, to upright at rest."""
    problem = casadi.Opti()
    x, u = problem.variable(2, steps + 1), problem.variable(1, steps)
    problem.subject_to(x[:, 1:] == dynamics.map(steps)(x[:, :-1], u))
    problem.subject_to(x[:, 0] == 0)
    problem.subject_to(x[:, -1] == casadi.DM([math.pi, 0]))
    problem.subject_to(problem.bounded(-max_input, u, max_input))
    problem.minimize(casadi.sumsqr(u / max_input))
    problem.solver("ipopt", {"print_time": False}, {"print_level": 0, "sb": "yes"})
    return problem.solve().value(u).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds dynamics.c and dynamics.json")
    parser.add_argument("--seconds", type=float, default=4, help="the time to reach the top")
    parser.add_argument("--max-input", type=float, required=True)
    flags = parser.parse_args()
    model = json.loads((flags.folder / "dynamics.json").read_text(encoding="utf-8"))
    if (model["states"], model["inputs"]) != (2, 1):
        sys.exit("the model must have one joint and one input")
    inputs = swing_up(load(flags.folder), round(flags.seconds / model["dt"]), flags.max_input)
    print(json.dumps({"dt": model["dt"], "inputs": inputs}))


if __name__ == "__main__":
    main()
