#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "probedyn/core/input_limits.hpp"

namespace examples::rig {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using probedyn::Index;

inline VectorXd to_vector(const std::vector<double>& values) {
  return VectorXd::Map(values.data(), std::ssize(values));
}

inline std::vector<double> to_list(const VectorXd& values) { return {values.begin(), values.end()}; }

/// The experiment, as the command line gives it. docs/rig.md explains each entry.
struct Settings {
  Index states = 0;
  Index inputs = 0;
  double dt = 0;
  std::int64_t steps = 0;
  double max_input = 0;
  std::vector<double> state_limits;  ///< one for each state, infinite where there is none
  std::vector<double> safe_input;    ///< one for each input
  std::uint64_t seed = 0;

  std::string policy = "lookahead";
  std::vector<Index> hidden;
  std::vector<Index> angles;  ///< counted from 0

  std::string strategy = "rrl";
  std::vector<double> q, r, set_point;
  Index lags = 0;
  double delta = 0.05;
  std::int64_t initial = 0;  ///< 0 chooses it from `steps`
  std::int64_t epoch = 0;    ///< likewise

  probedyn::InputLimits input_limits() const { return {.max_norm = max_input, .safe = safe_input}; }

  bool limited() const { return std::ranges::min(state_limits) < probedyn::unlimited; }

  /// How far x has gone towards its nearest limit; 1 is on it.
  double usage(const VectorXd& x) const {
    return (x.array().abs() / Eigen::ArrayXd::Map(state_limits.data(), states)).maxCoeff();
  }

  /// A resumed run must keep everything but its length.
  void serialise(probedyn::Archive auto& archive) const {
    archive.expect(states, inputs, dt, max_input, state_limits, safe_input, seed, policy, hidden, angles,
                   strategy, q, r, set_point, lags, delta, initial, epoch);
  }
};

}  // namespace examples::rig
