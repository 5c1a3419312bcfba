#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/plants/mechanisms.hpp"

namespace probedyn {

// Plants to regulate, in continuous time.

/// A power transistor on a heat sink, with a thermistor glued to it and a second sink beside it, as on the
/// TCLab board. The states are the two sinks' and the sensor's temperatures in °C, and the input is the power
/// in percent.
struct Heater {
  using State = Eigen::Vector3d;
  using Input = Vector<double, 1>;

  double heating = 0.035;                                            ///< °C/s for each percent
  double cooling_time = 20, exchange_time = 100, sensor_time = 140;  ///< s
  double room = 21;                                                  ///< °C

  State drift(const State& x, const Input& u) const {
    const double flow = (x(0) - x(1)) / exchange_time;
    return {heating * std::clamp(u(0), 0.0, 100.0) - (x(0) - room) / cooling_time - flow,
            flow - (x(1) - room) / cooling_time, (x(0) - x(2)) / sensor_time};
  }

  State start() const { return State::Constant(room); }
  static Sampling sampling() { return {.dt = 5, .measured = {2}, .noise = 0.04, .resolution = 0.32}; }
};

/// Johansson's quadruple tank (2000), in its minimum-phase setting. The states are the levels in cm, the
/// lower two first, and the inputs are the pumps' voltages.
struct QuadrupleTank {
  using State = Eigen::Vector4d;
  using Input = Eigen::Vector2d;

  State area{28, 32, 28, 32}, outlet{0.071, 0.057, 0.071, 0.057};  ///< cm²
  Input pump{3.33, 3.35};                                          ///< cm³/s for each volt
  Input direct{0.7, 0.6};  ///< the share of each pump's flow that goes to a lower tank

  State drift(const State& x, const Input& u) const {
    const State drained = outlet.cwiseProduct((2 * 981 * x.cwiseMax(0)).cwiseSqrt());
    const Input pumped = pump.cwiseProduct(u.cwiseMax(0)), lower = direct.cwiseProduct(pumped);
    const State filled{lower(0) + drained(2), lower(1) + drained(3), pumped(1) - lower(1),
                       pumped(0) - lower(0)};
    return (filled - drained).cwiseQuotient(area);
  }

  static State start() { return {12.3, 12.8, 1.6, 1.4}; }
  static Sampling sampling() { return {.dt = 2, .max_input = 10, .noise = 0.03}; }
};

/// A DC motor with dry friction and an encoder. The states are the angle and the speed, and the input is in
/// volts.
struct Servo {
  using State = Eigen::Vector2d;
  using Input = Vector<double, 1>;

  double gain = 22;             ///< rad/s for each volt
  double time_constant = 0.14;  ///< s
  double dry_friction = 0.1;    ///< V

  State drift(const State& x, const Input& u) const {
    const double net = u(0) - dry_friction * std::tanh(x(1) / 0.2);
    return {x(1), (gain * net - x(1)) / time_constant};
  }

  static State start() { return State::Zero(); }
  static Sampling sampling() {
    return {.dt = 0.005, .max_input = 10, .resolution = encoder_step, .delay = 1};
  }
};

}  // namespace probedyn
