#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "keywords.hpp"
#include "probedyn/io/checkpoint.hpp"
#include "probedyn/io/learned_dynamics.hpp"
#include "probedyn/io/urdf.hpp"
#include "probedyn/learn/least_squares.hpp"

// The values that both halves of the module pass around. Python cannot change them.

namespace bindings {

/// A blank model, which is pickled as the call that made it, or a learned one, which is pickled as its file.
struct Model {
  static constexpr const char* python_name = "Model";
  AnyModel model;
  std::optional<DynamicsFile> file{};
  nb::object reduced{};

  static Model learned(DynamicsFile file) {
    return {value_of(stored_model(file, file.discretisation.dt)).model, std::move(file)};
  }

  /// Adds what a learned model knows to a loop's options.
  AnyModel start(double dt, Sensors& sensors, SensorLearnerOptions& learner) const {
    if (!file) return model;
    StoredModel stored = value_of(stored_model(*file, dt));
    if (sensors.measured.empty()) sensors.measured = stored.sensors.measured;
    if (!sensors.delay) sensors.delay = stored.sensors.delay;
    learner.known = stored.known;
    return std::move(stored.model);
  }
};

struct Arm {
  static constexpr const char* python_name = "Robot";
  std::string text;
  std::vector<std::string> joints;
  std::vector<double> gravity;
  Urdf urdf;

  Arm(std::string given, std::vector<std::string> names, std::vector<double> down)
      : text(std::move(given)),
        joints(std::move(names)),
        gravity(std::move(down)),
        urdf(value_of(parse_urdf(text, joints, gravity))) {}
};

/// Transitions of a linear plant, a row each.
struct Transitions {
  MatrixXd states, inputs, next_states;

  template <std::invocable<const char*, MatrixXd&> Visit>
  void fields(Visit& visit) {
    visit("states", states);
    visit("inputs", inputs);
    visit("next_states", next_states);
  }

  LeastSquares fitted() const {
    if (inputs.rows() != states.rows() || next_states.rows() != states.rows())
      throw Error("states, inputs and next_states need a row for each transition");
    auto fit = LeastSquares::for_plant(states.cols(), inputs.cols());
    for (Index t = 0; t < states.rows(); ++t) {
      require(fit.add(states.row(t).transpose().eval(), inputs.row(t).transpose().eval(),
                      next_states.row(t).transpose().eval()),
              "a transition was refused: ");
    }
    return fit;
  }
};

template <Serialisable T>
nb::bytes pickled(const T& object) {
  const std::string bytes = value_of(checkpoint_bytes(object));
  return nb::bytes(bytes.data(), bytes.size());
}

/// `object` must have been built as the pickled one was.
template <Serialisable T>
T unpickled(const nb::bytes& state, T object) {
  require(load_bytes({state.c_str(), state.size()}, object));
  return object;
}

inline const nb::sig reduce_signature("def __reduce__(self) -> tuple[typing.Any, ...]");

/// The value of __reduce__ for what `name(**keywords)` made, and then perhaps moved on to `state`.
inline nb::object rebuilding(const char* name, const nb::dict& keywords, nb::handle state = nb::none()) {
  return nb::make_tuple(nb::module_::import_("probedyn._pickling").attr("rebuild"),
                        nb::make_tuple(name, keywords, state));
}

void bind_loops(nb::module_& module);

}  // namespace bindings
