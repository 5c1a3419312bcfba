#pragma once

#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/control/reference.hpp"
#include "probedyn/control/target_cost.hpp"
#include "probedyn/loops/detail/task_sizes.hpp"

namespace probedyn::detail {

/// Lays a path of readings over the steps of a plan, as the states and inputs to aim at.
class PathPreview {
 public:
  /// `measured` is the state of each reading.
  explicit PathPreview(std::vector<Index> measured)
      : measured_(std::move(measured)), point_(measured_.size()) {}

  /// Sets a column of `aims` for each step, from the path's time `start` on. A speed that has no target of
  /// its own gets the path's.
  template <FilteredModel M>
  void lay(const Reference& path, double start, double step, const M& model, const TargetCost<M>& task,
           const TaskSizes<M>& sizes, Eigen::MatrixXd& aims) {
    for (Index t = 0; t < aims.cols(); ++t) {
      const auto each_entry = [&](double shift, auto write) {
        path.at(start + (static_cast<double>(t) + shift) * step, point_);
        for (Index s = 0; s < point_.size(); ++s) {
          if (!std::isnan(point_(s))) write(measured_[s], point_(s));
        }
      };
      aims.col(t) << task.state, task.input;
      each_entry(0, [&](Index i, double value) { aims(i, t) = value + sizes.offset()(i); });
      for (const auto& [position, speed] : model.rates()) {
        if (!std::isnan(sizes.target(speed))) continue;
        double travel = 0;
        for (const double side : {-1.0, 1.0})
          each_entry(side / 2,
                     [&, own = position](Index i, double value) { travel += i == own ? side * value : 0; });
        aims(speed, t) = travel / step;
      }
    }
  }

 private:
  std::vector<Index> measured_;
  Eigen::VectorXd point_;
};

}  // namespace probedyn::detail
