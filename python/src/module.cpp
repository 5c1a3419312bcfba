// probedyn._core. This half has all but the loops, so that two cores share the build.

#include "bind_logs.hpp"
#include "bind_models.hpp"
#include "bind_robots.hpp"
#include "bind_robust.hpp"

NB_MODULE(_core, module) {
  using namespace bindings;
  nb::set_leak_warnings(false);  // a cost that refers to its own loop makes a cycle, which is not collected
  module.attr("version") = PROBEDYN_VERSION;
  const nb::exception<Error> error(module, "Error", PyExc_ValueError);
  error.attr("__doc__") = "The library refused a call, which changed nothing. The message names the cause.";
  bind_models(module);
  bind_robots(module);
  bind_robust(module);
  bind_logs(module);
  bind_loops(module);
}
