#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/loops/learning_curves.hpp"
#include "probedyn/models/drift_error.hpp"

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
  probedyn::ExplorerOptions options = probedyn::explorer_options_for(task, seed);
  options.region = task.region;
  return options;
}

/// A model's error on a case: the distance to the true parameters where there are any, and otherwise that of
/// its drift.
class ErrorMeter {
 public:
  explicit ErrorMeter(const Case& task)
      : true_parameters_(task.true_parameters), drift_error_(task, task.points) {}

  template <probedyn::DynamicsModel M>
  double operator()(const M& model) const {
    return true_parameters_.size() > 0 ? (model.parameters() - true_parameters_).norm() : drift_error_(model);
  }

 private:
  Eigen::VectorXd true_parameters_;
  probedyn::DriftError drift_error_;
};

}  // namespace examples
