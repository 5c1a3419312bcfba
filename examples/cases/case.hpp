#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/core/random.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/plants/plant.hpp"

namespace examples {

using probedyn::Index;

/// One exploration benchmark: a plant, the model to be learned, and where that model is judged. Sizes are
/// dynamic, so that every case runs through the same compiled code.
struct Case {
  using State = Eigen::VectorXd;
  using Input = Eigen::VectorXd;

  std::string name;
  std::vector<std::string> state_names;
  std::function<State(const State&, const Input&)> drift;
  probedyn::PlantSettings plant;
  double period = 0;  ///< of the periodic policy, s

  std::pair<Index, Index> phase_plane = {0, 1};  ///< the states to plot against each other

  probedyn::Layout<double> layout;
  std::vector<Index> hidden;        ///< empty for a linear model
  Eigen::VectorXd true_parameters;  ///< of a linear model

  probedyn::Box region;
  Eigen::MatrixXd points;  ///< one (x, u) a column, at which the error is measured

  probedyn::PlantSettings settings() const { return plant; }
};

/// Takes a case's drift, settings and sizes from a plant of the library.
template <probedyn::Plant P>
Case case_of(std::string name, std::vector<std::string> state_names, const P& plant) {
  return {.name = std::move(name),
          .state_names = std::move(state_names),
          .drift = [plant](const Case::State& x, const Case::Input& u) -> Case::State {
            return plant.drift(x, u);
          },
          .plant = plant.settings(),
          .layout = {.states = P::State::SizeAtCompileTime,
                     .inputs = P::Input::SizeAtCompileTime,
                     .integration = probedyn::Integration::euler}};
}

inline probedyn::ExplorerOptions explorer_options(const Case& task, std::uint64_t seed) {
  return {.dt = task.plant.dt,
          .inputs = {.max_norm = task.plant.gamma},
          .region = task.region,
          .saturation = task.plant.saturation,
          .seed = seed};
}

/// `count` even steps from -reach to reach along one entry of (x, u).
struct Axis {
  Index entry;
  double reach;
  Index count;
};

/// The product of the axes; other entries are zero.
inline Eigen::MatrixXd grid(Index size, const std::vector<Axis>& axes) {
  Index total = 1;
  for (const Axis& axis : axes) total *= axis.count;
  Eigen::MatrixXd points = Eigen::MatrixXd::Zero(size, total);
  for (Index point = 0; point < total; ++point) {
    Index rest = point;
    for (const Axis& axis : axes) {
      points(axis.entry, point) =
          axis.reach *
          (2.0 * static_cast<double>(rest % axis.count) / static_cast<double>(axis.count - 1) - 1);
      rest /= axis.count;
    }
  }
  return points;
}

/// Uniform draws from the box whose entries reach this far either side of zero.
inline Eigen::MatrixXd scatter(const std::vector<double>& reach, Index count) {
  probedyn::Random random;
  Eigen::MatrixXd points(std::ssize(reach), count);
  for (Index point = 0; point < count; ++point) {
    for (Index i = 0; i < points.rows(); ++i) points(i, point) = random.uniform(-reach[i], reach[i]);
  }
  return points;
}

/// A model's error on a case: the distance to the true parameters where there are any, and otherwise the mean
/// over the case's points and the learned rows of the squared error of the drift.
class ErrorMeter {
 public:
  explicit ErrorMeter(const Case& task)
      : true_parameters_(task.true_parameters),
        points_(task.points),
        truth_(task.layout.states, points_.cols()) {
    for (Index i = 0; i < points_.cols(); ++i) {
      truth_.col(i) = task.drift(points_.col(i).head(truth_.rows()), points_.col(i).tail(task.layout.inputs));
    }
  }

  template <probedyn::DynamicsModel M>
  double operator()(const M& model) const {
    if (true_parameters_.size() > 0) return (model.parameters() - true_parameters_).norm();
    Eigen::VectorXd x, u, f;
    double sum = 0;
    for (Index i = 0; i < points_.cols(); ++i) {
      x = points_.col(i).head(model.states());
      u = points_.col(i).tail(model.inputs());
      model.drift(x, u, f);
      sum += (f - truth_.col(i)).squaredNorm();
    }
    return sum / static_cast<double>(points_.cols() * model.outputs());
  }

 private:
  Eigen::VectorXd true_parameters_;
  Eigen::MatrixXd points_, truth_;
};

}  // namespace examples
