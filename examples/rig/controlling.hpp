#pragma once

#include <filesystem>

#include "probedyn/loops/task_loop.hpp"
#include "rig/models.hpp"
#include "support/errors.hpp"

namespace examples::rig {

/// `rig control`: the library's task loop.
template <RigModel M>
class Controlling {
 public:
  explicit Controlling(const Settings& s)
      : settings_(&s),
        loop_(blank_model<M>(s), {.dt = s.dt,
                                  .inputs = s.input_limits(),
                                  .target = s.target,
                                  .limits = s.state_box,
                                  .sensors = {.delay = s.delay},
                                  .tolerance = s.tolerance,
                                  .seed = s.seed}) {
    if (!loop_.check()) throw BadInput(loop_.check().message);
  }

  VectorXd decide(const Samples&, const VectorXd& x, const Patience&) {
    VectorXd u;
    static_cast<void>(loop_.propose(x, u));  // u is safe whatever the status
    return u;
  }

  void learn(const Samples&, const VectorXd& x, const VectorXd& applied, const VectorXd& next) {
    static_cast<void>(
        loop_.observe(x, applied, next));  // the estimate coasts over a reading that is left out
  }

  void interrupt() { static_cast<void>(loop_.resume_from(to_vector(settings_->safe_input))); }

  Findings conclude(const Samples&, const std::filesystem::path& folder, bool) {
    Findings found{{{"reached", loop_.reached()}, {"reached_at", nullptr}, {"attempts", loop_.attempts()}},
                   "The target is not held.\n",
                   loop_.reached()};
    if (const auto step = loop_.reached_at()) {
      found.json["reached_at"] = *step;
      found.summary = "The target is held from " +
                      probedyn::detail::brief(settings_->dt * static_cast<double>(*step)) + " s on.\n";
    }
    found.json["verdict"] = "unchecked";
    report_model(loop_.model(), *settings_, loop_.learner().samples(), folder, found);
    report_sensors(loop_.learner(), found);
    report_skill(!loop_.learner().unskilled(), found);
    return found;
  }

  static constexpr const char* mode = "control";
  void serialise(probedyn::Archive auto& archive) { archive(loop_); }

 private:
  const Settings* settings_;
  probedyn::TaskLoop<M> loop_;
};

}  // namespace examples::rig
