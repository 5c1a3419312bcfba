#pragma once

#include <dlfcn.h>

#include "features/table.hpp"
#include "probedyn/io/c_header.hpp"
#include "probedyn/io/export_dynamics.hpp"
#include "probedyn/models/stepper.hpp"
#include "support/process.hpp"

namespace benchmarks {

/// Compiles a C file at -O2, and returns one of its functions, which stays loaded.
template <class Function>
Function* compiled_function(const std::string& source, const char* name) {
  const std::string library = source + "." + name + ".so";
  const testing::Finished built =
      testing::run({PROBEDYN_C_COMPILER, "-O2", "-shared", "-fPIC", source, "-lm", "-o", library});
  void* handle = built.status == 0 ? dlopen(library.c_str(), RTLD_NOW) : nullptr;
  void* symbol = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (symbol == nullptr) throw std::runtime_error("cannot load the exported C: " + built.err);
  return reinterpret_cast<Function*>(symbol);
}

/// A random, stable law with two outputs and one input, in the library and as C.
inline void time_controller(Table& table, Index order) {
  probedyn::Random random(3);
  const double small = 0.1 / std::sqrt(static_cast<double>(order));
  const probedyn::FeedbackLaw law{.point = {VectorXd::Zero(2), VectorXd::Zero(1)},
                                  .commanded = 1,
                                  .A = small * random.normal(order, order),
                                  .B = small * random.normal(order, 1),
                                  .L = random.normal(order, 2),
                                  .gain = small * random.normal(1, order + 1 + 2),
                                  .start = random.normal(order + 1, 2),
                                  .delays = {1},
                                  .periods = VectorXd::Zero(2)};
  require(check(law));
  const VectorXd y = random.normal(2, 1);
  probedyn::OutputFeedback controller(law);
  table.add_quick("OutputFeedback", order, "states", [&] { benchmark::DoNotOptimize(controller.step(y)); });

  const testing::Scratch scratch;
  scratch.write("controller.h", *probedyn::c_header(law));
  auto* step =
      compiled_function<void(const double*, double*)>(scratch.write("step.c", R"(#include "controller.h"
void timed_step(const double *y, double *u) {
  static controller_state state;
  controller_step(&state, y, u);
})"),
                                                      "timed_step");
  double u = 0;
  table.add_quick("controller.h", order, "states", [&] { step(y.data(), &u); });
}

/// One sample of a model, without and with its Jacobians, in the library and as C.
template <probedyn::DynamicsModel M>
void time_dynamics(Table& table, const std::string& name, const M& model) {
  constexpr double dt = 0.01;
  const Index n = model.states(), size = model.parameters().size();
  probedyn::Random random(4);
  const VectorXd x = random.normal(n, 1), u = random.normal(model.inputs(), 1);
  VectorXd next = x;
  MatrixXd A(n, n), B(n, model.inputs());
  probedyn::Stepper stepper(model, 0);
  table.add_quick("Stepper, " + name, size, "parameters", [&] { stepper.advance(model, dt, next = x, u); });
  table.add_quick("Stepper, " + name + ", Jacobians", size, "parameters",
                  [&] { stepper.linearise(model, dt, next = x, u); });

  const testing::Scratch scratch;
  require(probedyn::export_dynamics(scratch / "", model, {.dt = dt}));
  auto* step = compiled_function<void(const double*, const double*, double*, double*, double*)>(
      scratch / "dynamics.c", "dynamics_jacobians");
  table.add_quick("dynamics.c, " + name, size, "parameters",
                  [&] { step(x.data(), u.data(), next.data(), nullptr, nullptr); });
  table.add_quick("dynamics.c, " + name + ", Jacobians", size, "parameters",
                  [&] { step(x.data(), u.data(), next.data(), A.data(), B.data()); });
}

}  // namespace benchmarks
