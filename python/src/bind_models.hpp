#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "models.hpp"
#include "probedyn/io/export_dynamics.hpp"
#include "probedyn/models/mechanism.hpp"

namespace bindings {

struct MechanismRecipe {
  static constexpr std::size_t positional = 1, required = 1;
  MechanismOptions options;

  void fields(auto visit) {
    visit("joints", options.joints);
    visit("angles", options.angles);
    visit("actuated", options.actuated);
    visit("hidden", options.hidden);
    visit("seed", options.seed);
  }
  AnyModel build() const { return AnyModel(mechanism_model(options)); }
};

struct LinearRecipe {
  static constexpr std::size_t positional = 2, required = 2;
  Layout<double> layout;

  void fields(auto visit) {
    visit("states", layout.states);
    visit("inputs", layout.inputs);
    visit("angles", layout.angles);
    visit("rates", layout.rates);
    visit("feature_scale", layout.feature_scale);
    visit("output_scale", layout.output_scale);
  }
  AnyModel build() const { return AnyModel(linear_model<double>(layout)); }
};

struct NetworkRecipe : LinearRecipe {
  MlpOptions options;

  void fields(auto visit) {
    LinearRecipe::fields(visit);
    visit("hidden", options.hidden);
    visit("shortcut", options.shortcut);
    visit("seed", options.seed);
  }
  AnyModel build() const { return AnyModel(neural_model<double>(layout, options)); }
};

template <Recipe R>
void define_model(nb::module_& module, const char* name, const char* doc) {
  define<R>(module, name, "Model", doc, [name](const R& recipe) {
    Model made{recipe.build()};
    require(made.model.check());
    made.reduced = rebuilding(name, keywords_of(recipe));
    return made;
  });
}

inline const DynamicsFile& file_of(const Model& self) {
  if (!self.file) throw Error("the model has not been learned yet");
  return *self.file;
}

inline void bind_models(nb::module_& module) {
  using Values = Given<VectorXd>;
  const auto check_point = [](const Model& self, const Values& x, const Values& u) {
    require_size("the state", x, self.model.states());
    require_size("the input", u, self.model.inputs());
  };
  nb::class_<Model>(module, "Model",
                    "dx/dt = drift(x, u). A loop learns a copy, and gives it back as its `model`.")
      .def(
          "__init__",
          [](Model* self, const std::string& text) {
            const auto json = nlohmann::ordered_json::parse(text, nullptr, false);
            new (self) Model(Model::learned(value_of(dynamics_from_json(json))));
          },
          "json"_a, "From the text of a dynamics.json.")
      .def_prop_ro("states", [](const Model& self) { return self.model.states(); })
      .def_prop_ro("inputs", [](const Model& self) { return self.model.inputs(); })
      .def_prop_ro(
          "parameters", [](const Model& self) { return VectorXd(self.model.parameters()); },
          nb::rv_policy::move)
      .def(
          "drift",
          [=](const Model& self, const Values& x, const Values& u) {
            check_point(self, x, u);
            return self.model.drift(x, u);
          },
          "state"_a, "input"_a)
      .def(
          "linearise",
          [=](const Model& self, const Values& x, const Values& u) {
            check_point(self, x, u);
            std::pair slopes(MatrixXd(x.size(), x.size()), MatrixXd(x.size(), u.size()));
            self.model.linearise(x, u, slopes.first, slopes.second);
            return slopes;
          },
          "state"_a, "input"_a, "The drift's derivatives in the state and in the input.")
      .def(
          "export",
          [](const Model& self, const std::filesystem::path& folder, const std::string& name) {
            require(export_dynamics(folder, file_of(self), name));
          },
          "folder"_a, "name"_a = "dynamics", "Writes a learned model as NAME.json, NAME.h and NAME.c.")
      .def("__repr__",
           [](const Model& self) {
             return nb::str("<{} Model: {} states, {} inputs, {} parameters>")
                 .format(self.file ? "learned" : "blank", self.model.states(), self.model.inputs(),
                         self.model.parameters().size());
           })
      .def(
          "__reduce__",
          [](const Model& self) {
            if (!self.file) return self.reduced;
            return nb::object(
                nb::make_tuple(nb::type<Model>(), nb::make_tuple(dynamics_to_json(*self.file).dump())));
          },
          reduce_signature);
  define_model<MechanismRecipe>(
      module, "mechanism_model",
      "The Lagrangian of up to six joints. Its state is the positions and then the speeds.");
  define_model<NetworkRecipe>(module, "neural_model",
                              "A tanh network. `rates` are pairs (position, speed) of states.");
  define_model<LinearRecipe>(module, "linear_model",
                             "Linear in the inputs and the states, each angle as its cosine and sine.");
  module.def(
      "read_dynamics",
      [](const std::filesystem::path& path) { return Model::learned(value_of(read_dynamics(path))); },
      "path"_a, "The model in a dynamics.json, from which a loop goes straight to work.");
}

}  // namespace bindings
