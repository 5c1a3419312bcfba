import os
import pickle
import signal
import time

import control
import numpy as np
import pandas
import probedyn
import pytest
from plants import A, B, first_order_log, noise, robot, transitions, weights


def test_every_form_of_a_log_gives_the_same_answer(tmp_path):
    log = first_order_log()
    frame = pandas.DataFrame(log)
    frame.to_csv(tmp_path / "log.csv", index=False)
    signals, elapsed = frame[["y", "u"]], pandas.to_timedelta(100 * np.arange(len(frame)), "ms")
    forms = [log, frame, frame.set_index("time"), tmp_path / "log.csv", [str(tmp_path / "log.csv")]]
    forms += [signals.set_axis(elapsed), signals.set_axis(pandas.Timestamp("2020-01-01") + elapsed)]
    for form in forms:
        system = probedyn.identify(form, states=["y"], inputs=["u"]).to_control()
        assert system.dt == pytest.approx(0.1, rel=1e-4)
        assert control.dcgain(system) == pytest.approx(5, rel=0.02)


def test_the_controller_holds_the_plant_and_survives_a_pickle():
    result = pickle.loads(pickle.dumps(probedyn.identify(first_order_log(), ["y"], ["u"], set_point=1)))
    run = probedyn.run(result.controller, control.ss(0.9, 0.5, 1, 0, 0.1), 0, 200)
    assert run.readings[-1] == pytest.approx(1)
    assert result.verdict in repr(result)


def test_an_output_error_model_has_no_controller():
    result = probedyn.identify(first_order_log(), ["y"], ["u"], model="output_error")
    assert (result.verdict, result.controller) == ("uncertified", None)
    assert control.dcgain(result.to_control()) == pytest.approx(5, rel=0.02)


def test_an_error_names_the_column_and_no_temporary_file():
    with pytest.raises(probedyn.Error, match=r'^table 1.*"z"'):
        probedyn.identify(first_order_log(), ["z"], ["u"])


def test_a_network_reports_progress_and_answers_an_interrupt():
    log = first_order_log()
    result = probedyn.identify(log, ["y"], ["u"], model="mlp", effort=0.01, validate=log)
    assert result.verdict == "uncertified" and result.model.inputs == 1
    assert result.report["free_run_rmse"][0] < 0.1

    def interrupt(share):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(1)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    with pytest.raises(KeyboardInterrupt):
        probedyn.identify(log, ["y"], ["u"], model="mlp", effort=0.1, progress=interrupt)


def test_a_robust_gain_keeps_its_bound_on_the_true_plant():
    plants = pickle.loads(pickle.dumps(probedyn.credible_set(**transitions(), **noise)))
    least = control.dlqr(A, B, np.eye(2), 1)[1].trace() * 0.01
    for policy in (
        probedyn.robust_lqr(plants, **weights),
        probedyn.robust_lqr(plants, **weights, method="riccati"),
        pickle.loads(pickle.dumps(probedyn.plan_exploration(plants, **weights, epoch_lengths=[100] * 3))),
    ):
        assert least <= probedyn.policy_cost(A, B, **noise, **weights, policy=policy) <= policy.cost
        assert np.abs(np.linalg.eigvals(A + B @ policy.K)).max() < 1


def test_a_robot_has_its_weight_and_its_inverse():
    arm = pickle.loads(pickle.dumps(robot))
    assert arm.joints == ["shoulder", "elbow"]
    assert arm.torques([0, 0], [0, 0], [0, 0]) == pytest.approx([-9.81 * 1.3, -9.81 * 0.3])
    q, v, a = [0.3, -1], [1, 2], [4, -5]
    assert arm.accelerations(q, v, arm.torques(q, v, a)) == pytest.approx(a)
    assert pickle.loads(pickle.dumps(arm.model())).states == 4
    hung = pickle.loads(pickle.dumps(probedyn.Robot(robot.urdf, gravity=[0, 0, 1])))
    assert hung.torques([0, 0], [0, 0], [0, 0]) == pytest.approx([1.3, 0.3])


def test_a_heavier_robot_is_found_from_its_motion():
    heavy = probedyn.Robot(robot.urdf.replace('<mass value="0.5"/>', '<mass value="1"/>'))
    phases = np.outer(0.002 * np.arange(4000), [2, 3.1])
    q, v, a = np.sin(phases), [2, 3.1] * np.cos(phases), -np.square([2, 3.1]) * np.sin(phases)
    torques = [heavy.torques(*point) for point in zip(q, v, a, strict=True)]
    fit = probedyn.fit_robot(robot, q, torques, dt=0.002, gains_known=True)
    found = fit["robot"]
    assert fit["doubt"] == ""
    rest = [0, 0]
    assert found.torques(rest, rest, rest) == pytest.approx(heavy.torques(rest, rest, rest), rel=0.02)
