"""Whatever the argument, a call returns or raises one of a few errors, and the interpreter lives."""

import re

import numpy as np
import probedyn
import pytest
from plants import LOOPS, A, B, first_order_log, joint, noise, robot, transitions, weights

ODD = [
    *(None, "text", b"bytes", object(), 1j, print, {}, [], [[]], [[1, 2], [3]], ["a"], [None]),
    *(0, -1, 10**9, 2**62, 10**30, 1e-300, 1e300, np.nan, np.inf, [np.nan], [-1], [10**9], [0, 0], [[5, 7]]),
    *(np.zeros(1000), np.zeros((3, 3)), np.zeros((2, 2, 2)), np.full((2, 2), np.nan), np.zeros((0, 2))),
]
REFUSALS = (TypeError, ValueError)

plants = probedyn.credible_set(**transitions(), **noise)
policy = probedyn.robust_lqr(plants, **weights)
CALLS = {
    probedyn.mechanism_model: {"joints": 2},
    probedyn.neural_model: {"states": 2, "inputs": 1},
    probedyn.linear_model: {"states": 2, "inputs": 1},
    probedyn.credible_set: transitions() | noise,
    probedyn.CredibleSet: {"A": A, "B": B, "gram": np.eye(3), "c_delta": 1} | noise,
    probedyn.robust_lqr: {"plants": plants} | weights,
    probedyn.plan_exploration: {"plants": plants, "epoch_lengths": [10]} | weights,
    probedyn.policy_cost: {"A": A, "B": B, "policy": policy} | noise | weights,
    probedyn.Robot: {"urdf": robot.urdf},
    probedyn.fit_robot: {"robot": robot, "positions": np.eye(99, 2), "inputs": np.eye(99, 2), "dt": 0.01},
    probedyn.Model: {"json": "{}"},
    probedyn.read_urdf: {"path": "absent"},
    probedyn.read_dynamics: {"path": "absent"},
} | {kind: keywords for kind, (keywords, _) in LOOPS.items()}


def keywords_of(call):
    signature = (call.__init__ if isinstance(call, type) else call).__doc__.splitlines()[0]
    return re.findall(r"(\w+): ", signature)


def survives(call, *args, **keywords):
    try:
        return call(*args, **keywords)
    except REFUSALS as error:
        assert str(error)
        return None


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__name__)
def test_every_keyword(call):
    names = keywords_of(call)
    assert set(CALLS[call]) <= set(names)
    for name in names:
        for value in ODD:
            made = survives(call, **CALLS[call] | {name: value})
            for t in range(3 if made is not None and call in LOOPS else 0):
                u = survives(made.step, np.full(LOOPS[call][1], 0.01 * t))
                assert u is None or np.isfinite(u).all(), (name, value)


def test_every_option_of_identify():
    sound = {"logs": first_order_log(60), "states": ["y"], "inputs": ["u"]}
    for name in keywords_of(probedyn._core.identify_files):
        for value in ODD:
            result = survives(probedyn.identify, **sound | {name: value})
            assert result is None or result.reason


def test_every_method(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    controller = probedyn.identify(first_order_log(), ["y"], ["u"]).controller
    loops = [kind(**keywords) for kind, (keywords, _) in LOOPS.items()]
    for subject in [joint, robot, robot.model(), plants, policy, controller, *loops]:
        for name in [name for name in dir(subject) if not name.startswith("_")]:
            member = survives(getattr, subject, name)
            for _ in range(100 if callable(member) else 0):
                survives(member, *(ODD[k] for k in random.integers(len(ODD), size=random.integers(4))))
