import copy
import pickle
import subprocess

import control
import numpy as np
import probedyn
import pytest
from plants import EXAMPLES, LOOPS, Pendulum, task


def inputs_of(loop, size, steps):
    random, state = np.random.default_rng(1), np.zeros(size)

    def plant(u):
        state[:] = 0.9 * state + 0.01 * u[0] + 0.001 * random.normal(size=size)
        return state

    return probedyn.run(loop, plant, state, steps).inputs


@pytest.mark.parametrize("kind", LOOPS)
def test_a_pickle_a_copy_and_a_checkpoint_go_on_exactly(kind, tmp_path):
    keywords, size = LOOPS[kind]
    loop, loaded = kind(**keywords), kind(**keywords)
    assert np.linalg.norm(inputs_of(loop, size, 30), axis=1).max() <= 2
    loop.save(tmp_path / "loop")
    loaded.load(tmp_path / "loop")
    others = [pickle.loads(pickle.dumps(loop)), copy.copy(loop), copy.deepcopy(loop), loaded]
    expected = inputs_of(loop, size, 20)
    for other in others:
        assert np.array_equal(inputs_of(other, size, 20), expected)
    assert kind.__name__ in repr(loop)


def test_a_pendulum_is_raised_and_its_model_starts_the_next_run(tmp_path):
    loop, plant = probedyn.TaskLoop(**task), Pendulum()
    probedyn.run(loop, plant, [0], 200)
    assert loop.reached and np.cos(plant.angle) < -0.99
    assert loop.model.drift([np.pi / 2, 0], 1)[1] == pytest.approx(3 - 15, rel=0.02)
    assert "int task_step(" in loop.task_c()[0]

    loop.model.export(tmp_path)
    stored = pickle.loads(pickle.dumps(probedyn.read_dynamics(tmp_path / "dynamics.json")))
    again = probedyn.TaskLoop(**task | {"model": stored})
    probedyn.run(again, Pendulum(), [0], 20)
    assert again.stage == "moving"
    again.set_target([0.2])
    assert again.target == [0.2]


def test_a_seeded_run_has_the_inputs_of_the_program(tmp_path):
    programs = EXAMPLES.parents[1] / "build/examples"
    if not (programs / "rig").exists():
        pytest.skip("./run build has not been run")
    flags = (
        "--positions 2 --inputs 1 --angles 2 --dt 0.004 --steps 200 --max-input 5 --target 0,3.14 --seed 7"
    )
    plant = ["--command", f"'{programs / 'mechanism_plant'}'", "--lock-step", "--out", tmp_path]
    subprocess.run([programs / "rig", "control", *flags.split(), *plant], capture_output=True)
    rows = np.genfromtxt(tmp_path / "log.csv", delimiter=",", skip_header=1)[:200]
    model = probedyn.mechanism_model(joints=2, angles=[1], actuated=[0], seed=7)
    loop = probedyn.CheckedTask(model, dt=0.004, max_input=5, target=[0, 3.14], seed=7)
    assert [loop.step(row[1:3])[0] for row in rows] == list(rows[:, 3])


def test_a_fault_gives_the_safe_input_until_a_restart():
    loop = probedyn.TaskLoop(**task, safe_input=0.1)
    run = probedyn.run(loop, lambda u: 0, 0, 2000)
    assert "no reading has answered" in run.fault
    assert (run.inputs[-1], loop.status, loop.reached) == (0.1, "no_response", False)
    loop.restart()
    assert loop.fault is None


def test_a_regulator_holds_a_python_control_system():
    loop = probedyn.Regulator(1, 1, max_input=1, set_point=2)
    run = probedyn.run(loop, control.ss(0.9, 0.5, 1, 0, 0.1), 0, 600)
    loop.conclude()
    assert run.readings[-1] == pytest.approx(2, abs=0.02)
    assert "controller_step" in loop.c_header()


def test_a_cost_may_raise_and_may_not_step_its_own_loop():
    keywords, _ = LOOPS[probedyn.Planner]
    loop = probedyn.Planner(**keywords | {"cost": lambda x, u: loop.step(x)[0]})
    with pytest.raises(probedyn.Error, match="middle of a step"):
        loop.step([0, 0])
    loop.restart()


def test_returned_arrays_are_the_callers_own():
    loop = probedyn.TaskLoop(**task)
    u, state = loop.step([0.5]), loop.state
    kept = u.copy(), state.copy()
    inputs_of(loop, 1, 20)
    del loop
    assert np.array_equal(u, kept[0]) and np.array_equal(state, kept[1])


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"target": [1, 2]}, probedyn.Error, "one entry for each"),
        ({"dt": None}, TypeError, "dt is required"),
        ({"max_imput": 1}, TypeError, "'max_imput' is none of"),
        ({"seed": "one"}, TypeError, "seed must be int"),
    ],
)
def test_a_bad_option_is_named(change, error, words):
    with pytest.raises(error, match=words):
        probedyn.TaskLoop(**task | change)
