#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "probedyn/control/detail/sdp_method.hpp"

namespace probedyn::detail {

/// The look-ahead is convex once the multipliers of the second and later epochs are fixed. This chooses them.
class MultiplierSearch {
 public:
  MultiplierSearch(const ProgramFrame& sized, double c_delta, std::span<const double> lengths)
      : sized_(sized), c_delta_(c_delta), lengths_(lengths) {}

  /// Each epoch's own best multiplier, as the one-epoch program is rolled forward on the information that it
  /// predicts. That path is feasible for the look-ahead, so the look-ahead has a solution.
  std::vector<double> rolled_forward() {
    std::vector<double> multipliers;
    ProgramFrame now = sized_;
    for (const double length : lengths_) {
      const EpochProgram program(now);
      if (!is_feasible(solver_.solve(program.problem, program_options(now, 1e-2)))) break;
      now.multiplier = solver_.value(program.first_multiplier)(0, 0);
      multipliers.push_back(now.multiplier);
      Eigen::MatrixXd information =
          congruence(now.frame.spread, solver_.value(program.epochs[0].joint) * (length / c_delta_));
      information.diagonal().array() += 1;
      if (const auto root = cholesky_factor(information))
        now.frame.spread = solve_lower(*root, now.frame.spread);
    }
    multipliers.resize(lengths_.size(), now.multiplier);
    multipliers.erase(multipliers.begin());
    return multipliers;
  }

  /// Takes up to `steps` gradient steps on log μ, and halves a step that does not lower the cost.
  std::vector<double> refined(std::vector<double> multipliers, int steps) {
    std::vector<double> best = multipliers;
    std::vector<double> direction(best.size(), 0.0);
    double best_cost = std::numeric_limits<double>::infinity();
    double length = 1;
    for (int step = 0; step <= steps && !best.empty(); ++step) {
      const EpochProgram program(sized_, c_delta_, lengths_, multipliers);
      const sdp::Report report = solver_.solve(program.problem, program_options(sized_, 3e-5));
      if (is_feasible(report) && report.cost < best_cost) {
        best = multipliers;
        best_cost = report.cost;
        if (descent(program, best, direction) < 5e-5 * best_cost) break;
      } else if (step == 0) {
        break;
      } else {
        length /= 2;
      }
      for (std::size_t i = 0; i < best.size(); ++i)
        multipliers[i] = best[i] * std::exp(length * direction[i]);
    }
    return best;
  }

 private:
  /// Sets the step on each log μ, and returns the fall in cost that it predicts. By duality, raising μ costs
  /// tr(X × noise) and saves tr(X × information). The ratio of the two falls about as μ⁻².
  double descent(const EpochProgram& program, std::span<const double> multipliers,
                 std::vector<double>& direction) const {
    const Index p = sized_.frame.theta.cols();
    const Index n = sized_.frame.states();
    const Eigen::MatrixXd noise = sized_.frame.noise();
    double fall = 0;
    for (std::size_t i = 0; i < multipliers.size(); ++i) {
      const EpochProgram::Epoch& epoch = program.epochs[i + 1];
      const Eigen::MatrixXd X = solver_.multiplier(epoch.constraint);
      const Eigen::MatrixXd on_information = X.bottomRightCorner(p, p);
      const double paid = inner_product(X.topLeftCorner(n, n), noise);
      const double saved =
          on_information.trace() +
          inner_product(on_information, congruence(sized_.frame.spread, solver_.value(epoch.total)));
      const double damping = 0.75 * (1 + multipliers[i]) / (1 + 2 * multipliers[i]);
      direction[i] = paid > 0 && saved > 0 ? std::clamp(damping * std::log(saved / paid), -1.0, 1.0) : 0;
      fall += 0.5 * multipliers[i] * (saved - paid) * direction[i];
    }
    return fall;
  }

  const ProgramFrame& sized_;
  double c_delta_;
  std::span<const double> lengths_;
  sdp::Solver solver_;
};

}  // namespace probedyn::detail
