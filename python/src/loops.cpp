// The loops. Each gets those members that its C++ class has.

#include <memory>
#include <optional>
#include <string>

#include "probedyn/io/c_header.hpp"
#include "probedyn/io/task_c.hpp"
#include "recipes.hpp"
#include "waiting.hpp"

namespace bindings {
namespace {

using Values = Given<VectorXd>;
using Text = std::optional<std::string>;
constexpr auto moved = nb::rv_policy::move;

/// A loop, with the recipe that a pickle needs to build it again.
template <Recipe R>
class Held {
 public:
  using Loop = decltype(std::declval<R>().build());
  const R recipe;

  explicit Held(R given) : recipe(std::move(given)), loop_(recipe.build()) { require(loop_.check()); }

  /// A cost in Python could call the loop from inside step(), and so could another thread meanwhile.
  Loop* operator->() {
    if (stepping_) throw Error("the loop is in the middle of a step");
    return &loop_;
  }
  Loop& operator*() { return *operator->(); }

  VectorXd step(const Values& reading, const Text& mark) {
    Loop& loop = **this;
    const Mark kind =
        mark ? choice<Mark>("mark", *mark, {"clean", "reset", "dropped", "saturated"}) : Mark::clean;
    const std::unique_ptr<bool, void (*)(bool*)> busy(&(stepping_ = true), [](bool* flag) { *flag = false; });
    const VectorXd& y = reading;
    if constexpr (requires { loop.observer(); }) {
      require_size("the reading", y, loop.observer().readings());
      return loop.step(y, kind);
    } else {
      require_size("the state", y, recipe.model->model.states());
      return loop.step(y);
    }
  }

 private:
  Loop loop_;
  bool stepping_ = false;
};

template <Recipe R>
void bind_supervision(nb::class_<Held<R>>& type) {
  using H = Held<R>;
  type.def_prop_ro(
          "fault", [](H& self) { return self->fault() ? Text(describe(self->fault())) : Text(); },
          "Why the loop has stopped, if it has. It then returns the safe input until restart().")
      .def_prop_ro(
          "status", [](H& self) { return name_of(self->status()); },
          "Of the last step, such as 'ok' or 'sensor_stuck'.")
      .def_prop_ro(
          "stage", [](H& self) { return name_of(self->stage()); }, "'exploring', 'moving' or 'holding'.");
}

template <Recipe R>
void bind_targets(nb::class_<Held<R>>& type) {
  using H = Held<R>;
  type.def_prop_ro(
          "target", [](H& self) { return VectorXd(self->target()); }, moved,
          "Where the readings should be now.")
      .def_prop_ro(
          "shortfall", [](H& self) { return self->shortfall(); },
          "Why the target is not held, and what to try.")
      .def(
          "set_target",
          [](H& self, const Values& target) {
            require(self->template set_target<VectorXd>(target), "the target is refused: ");
          },
          "target"_a, "From the next sample on. None or NaN leaves a reading free.")
      .def(
          "follow",
          [](H& self, const Values& times, const Given<MatrixXd>& points) {
            require(self->follow({{times.begin(), times.end()}, points.transpose()}));
          },
          "times"_a, "points"_a, "A path with a row for each time, in seconds from the next sample.");
}

template <Recipe R>
void bind_planning(nb::class_<Held<R>>& type) {
  using H = Held<R>;
  type.def_prop_ro(
          "plan_due", [](H& self) { return self->plan_due(); },
          "Whether to call replan() before the next step.")
      .def(
          "replan",
          [](H& self) {
            const auto plan = patiently([snapshot = self->snapshot()] { return plan_epoch(snapshot); });
            return self->adopt(plan) == Status::ok;
          },
          "Designs a controller on the data so far, without the GIL. Returns whether there is a new one.");
}

/// `assurance(loop)` is that of its controller.
template <Recipe R, std::invocable<typename Held<R>::Loop&> Get>
void bind_assurance(nb::class_<Held<R>>& type, Get assurance) {
  using H = Held<R>;
  type.def_prop_ro(
          "verdict", [=](H& self) { return name_of(assurance(*self).verdict); },
          "Of its controller, as for identify().")
      .def_prop_ro("reason", [=](H& self) { return assurance(*self).reason; })
      .def(
          "c_header",
          [=](H& self, const std::string& name) {
            const Assurance& found = assurance(*self);
            if (!found.controller) throw Error("there is no checked controller: " + found.reason);
            const auto& options = self.recipe.options;
            return value_of(
                c_header(found.controller->law, {name, {}, options.dt, found.reason, options.inputs}));
          },
          "name"_a = "controller", "The checked controller as the text of a C header.");
}

template <Recipe R>
nb::class_<Held<R>> bind_loop(nb::module_& module, const char* name, const char* doc) {
  using H = Held<R>;
  using L = typename H::Loop;
  nb::class_<H> type(module, name, doc);
  type.def(
          "__init__",
          [](H* self, const nb::args& args, const nb::kwargs& kwargs) {
            new (self) H(read<R>(args, kwargs));
          },
          nb::sig(signature<R>("__init__", "None").c_str()))
      .def("step", &H::step, "reading"_a, "mark"_a = nb::none(),
           "Takes a reading, and returns the next input, which always keeps its limits. `mark` may be "
           "'reset', "
           "'dropped' or 'saturated'.")
      .def(
          "restart", [](H& self) { self->restart(); },
          "The plant was put somewhere else. What was learned stays.")
      .def(
          "resume_from", [](H& self, const Values& u) { require(self->resume_from(VectorXd(u))); }, "input"_a,
          "The actuators hold this input, after a pause or a manual override.")
      .def(
          "save", [](H& self, const std::filesystem::path& path) { require(save(path, *self)); }, "path"_a,
          "Writes a checkpoint, which C++ reads too.")
      .def(
          "load", [](H& self, const std::filesystem::path& path) { require(load(path, *self)); }, "path"_a,
          "Reads the checkpoint of a loop that was built alike.")
      .def("_restore", [](H& self, const nb::bytes& state) { *self = unpickled(state, *self); })
      .def(
          "__reduce__",
          [name](H& self) { return rebuilding(name, keywords_of(self.recipe), pickled(*self)); },
          reduce_signature)
      .def("__repr__", [name](H& self) {
        if constexpr (requires { self->fault(); })
          return nb::str("<{}: {}>")
              .format(name, self->fault() ? name_of(self->fault().status) : name_of(self->stage()));
        return nb::str("<{}>").format(name);
      });
  if constexpr (requires(L& loop) { loop.fault(); }) bind_supervision(type);
  if constexpr (requires(L& loop) { loop.target(); }) bind_targets(type);
  if constexpr (requires(L& loop) { loop.plan_due(); }) bind_planning(type);
  if constexpr (requires(L& loop) { loop.reached(); })
    type.def_prop_ro(
        "reached", [](H& self) { return self->reached(); },
        "Whether the target is held, by readings that are believed.");
  if constexpr (requires(L& loop) { loop.state(); })
    type.def_prop_ro(
        "state", [](H& self) { return VectorXd(self->state()); }, moved, "The estimate at the last reading.");
  if constexpr (requires(L& loop) { dynamics_file(loop.learner()); }) {
    type.def_prop_ro(
        "model", [](H& self) { return Model::learned(value_of(dynamics_file(self->learner()))); }, moved,
        "A copy of what has been learned, with its uncertainty, noise and delay.");
  }
  if constexpr (requires(L& loop) { loop.manoeuvre(); }) {
    type.def(
        "task_c",
        [](H& self, const std::string& prefix) {
          if (self.recipe.cost) throw Error("a task with a cost of its own cannot be exported");
          const DynamicsC c = value_of(patiently(
              [loop = TaskLoop<AnyModel>(*self), prefix] { return task_c(loop, {.name = prefix}); }));
          return std::pair(c.header, c.source);
        },
        "name"_a = "task", "The whole task as C: the texts of NAME.h and NAME.c.");
  }
  return type;
}

}  // namespace

void bind_loops(nb::module_& module) {
  bind_loop<TaskRecipe<TaskLoop<AnyModel>>>(module, "TaskLoop",
                                            "Takes an unknown plant to a target and holds it, from its "
                                            "readings alone. `cost(x, u)` replaces the default cost.");
  auto checked = bind_loop<TaskRecipe<CheckedTask<AnyModel>>>(
      module, "CheckedTask",
      "A TaskLoop that hands over to a checked controller at the target. Call replan() when plan_due.");
  bind_assurance(checked, [](auto& loop) -> auto& { return loop.assurance(); });

  bind_loop<ExplorerRecipe>(module, "Explorer",
                            "Learns a model from states, by the inputs that teach the most.")
      .def_prop_ro(
          "model",
          [](Held<ExplorerRecipe>& self) {
            return Model::learned({value_of(description_of(self->model())), {.dt = self.recipe.options.dt}});
          },
          moved, "A copy of what has been learned.");
  bind_loop<SensorExplorerRecipe>(module, "SensorExplorer",
                                  "An Explorer for noisy, late or partial readings.");
  bind_loop<PlannerRecipe>(module, "Planner",
                           "Model-predictive control on a given model, from states, by `cost(x, u)`.");
  bind_loop<ArmRecipe>(module, "ArmLoop",
                       "Holds, learns and moves a robot arm that takes torques. The limits must keep it "
                       "clear of obstacles, and its "
                       "brakes must close on a fault.")
      .def_prop_ro(
          "path_error", [](Held<ArmRecipe>& self) { return self->path_error(); },
          "The farthest that a joint has been from the latest path, since its first time.");

  using Regulating = Held<RegulatorRecipe>;
  auto regulator = bind_loop<RegulatorRecipe>(
      module, "Regulator",
      "Holds an unknown process at a set point, by checked controllers. Call replan() when plan_due.");
  bind_assurance(regulator, [](auto& loop) -> auto& { return loop.policy(); });
  regulator
      .def(
          "set_target",
          [](Regulating& self, const Values& point) {
            require(self->set_point<VectorXd>(point), "the target is refused: ");
          },
          "target"_a, "A new set point. None or NaN leaves a reading free.")
      .def(
          "conclude", [](Regulating& self) { require(self->conclude()); },
          "Judges the whole run, and raises Error unless a checked controller holds the set point.");

  bind_loop<HorizonRecipe>(module, "RecedingHorizon",
                           "Robust exploration for LQR, from transitions of a linear plant with known noise. "
                           "Call replan() when plan_due.")
      .def_prop_ro(
          "policy",
          [](Held<HorizonRecipe>& self) {
            return self->policy_epoch() < 0 ? std::nullopt : std::optional(self->policy());
          },
          moved, "The one in charge.");
}

}  // namespace bindings
