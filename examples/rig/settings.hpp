#pragma once

#include <algorithm>
#include <cstdint>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "probedyn/control/output_feedback.hpp"
#include "probedyn/control/reference.hpp"
#include "probedyn/core/coordinates.hpp"
#include "probedyn/core/input_limits.hpp"
#include "probedyn/io/dynamics_json.hpp"
#include "probedyn/io/urdf.hpp"
#include "probedyn/learn/mark.hpp"
#include "support/names.hpp"

namespace examples::rig {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using probedyn::Index;
using probedyn::Mark;

inline VectorXd to_vector(const std::vector<double>& values) {
  return VectorXd::Map(values.data(), std::ssize(values));
}

inline std::vector<double> to_list(const VectorXd& values) { return {values.begin(), values.end()}; }

/// The experiment, as the command line gives it. docs/rig.md explains each entry.
struct Settings {
  Index states = 0;        ///< numbers that the plant writes
  bool mechanism = false;  ///< whether those are joint positions
  Index inputs = 0;
  double dt = 0;
  std::int64_t steps = 0;
  double max_input = probedyn::unlimited;
  probedyn::Box input_box;
  std::vector<double> max_change;
  probedyn::Box state_box;         ///< both sides have an entry for each state
  std::vector<double> safe_input;  ///< one for each input
  std::vector<double> speed_limits;
  double patience = 1;
  double turn = 2 * std::numbers::pi;  ///< as the sensors read it. All else here is in radians
  std::uint64_t seed = 0;

  std::string policy = "lookahead";
  std::vector<Index> hidden;
  bool shortcut = false;                ///< of the network
  std::vector<Index> angles, actuated;  ///< counted from 0
  std::optional<double> delay;
  std::vector<double> target, tolerance;
  probedyn::Reference path;  ///< with no times if there is none
  std::optional<probedyn::DynamicsFile> model;
  std::optional<probedyn::Urdf> urdf;
  std::optional<probedyn::FeedbackLaw> stabiliser;
  std::string name;  ///< of the exported C

  std::string strategy = "rrl";
  std::vector<double> q, r, set_point;
  Index lags = 0;
  bool plain_gain = false;
  double delta = 0.05;
  std::int64_t initial = 0;  ///< 0 chooses it from `steps`
  std::int64_t epoch = 0;    ///< likewise

  probedyn::InputLimits input_limits() const {
    return {.max_norm = max_input, .box = input_box, .max_change = max_change, .safe = safe_input};
  }

  /// What a 1 of each reading is to the loop.
  VectorXd units() const {
    VectorXd unit = VectorXd::Ones(states);
    for (const Index i : angles) unit(i) = 2 * std::numbers::pi / turn;
    return unit;
  }

  std::string exported(const std::string& what) const { return exported_name(name, what); }

  /// Whether each value that is not free is inside its limits, an angle in some turn.
  bool inside_limits(const std::vector<double>& values) const {
    const probedyn::Bounds<double> limits(state_box, states);
    for (Index i = 0; i < std::ssize(values); ++i) {
      const double value = probedyn::Coordinates(angles).placed(limits, i, values[i]);
      if (value <= limits.lower(i) || value >= limits.upper(i)) return false;
    }
    return true;
  }

  /// A resumed run must keep everything but its length and its patience.
  void serialise(probedyn::Archive auto& archive) const {
    archive.section("settings", 4, [&](int version) {
      archive.expect(states, inputs, dt, max_input, state_box.upper, safe_input, seed, policy, hidden, angles,
                     strategy, q, r, set_point, lags, delta, initial, epoch);
      if (version >= 2) {
        archive.expect(mechanism, input_box.lower, input_box.upper, max_change, state_box.lower, actuated,
                       delay, target, tolerance, plain_gain);
      } else {
        archive.require(!mechanism);
      }
      version >= 4 ? archive.expect(shortcut, stabiliser.has_value()) : archive.require(!stabiliser);
      if (version >= 3) return archive.expect(speed_limits, turn, path, model.has_value());
      archive.require(speed_limits.empty() && turn == Settings().turn && path.times.empty() && !model);
    });
  }
};

}  // namespace examples::rig
