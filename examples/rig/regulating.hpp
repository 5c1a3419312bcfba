#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "probedyn/loops/regulator.hpp"
#include "rig/loop.hpp"

namespace examples::rig {

/// Adds the verdict to the findings, and writes the controller if there is one.
void report_assurance(const probedyn::Assurance& assurance, const Settings& settings,
                      const std::filesystem::path& folder, Findings& found);

/// `rig regulate`: the library's regulator.
class Regulating {
 public:
  using Planner = probedyn::BackgroundPlanner<probedyn::Regulator>;
  static constexpr const char* name = "regulate";
  probedyn::Regulator loop;

  explicit Regulating(const Settings& settings);

  static const char* controller() { return "controller"; }
  VectorXd target() const {
    return loop.policy_epoch() >= 0 ? loop.regulation().goal() : to_vector(settings_->set_point);
  }
  probedyn::Status set_target(const VectorXd& target) { return loop.set_point(target); }
  void plan(Planner& planner, std::int64_t step, const Patience& patience);
  Findings conclude(const std::filesystem::path& folder, bool completed);

  /// A plan in progress is not saved. It is still due after loading, and so starts again.
  void serialise(probedyn::Archive auto& archive) { archive(loop, epochs_, summary_, setbacks_); }

 private:
  void record(std::int64_t step, const std::string& event, bool kept);

  const Settings* settings_;
  std::vector<std::string> epochs_;  // as JSON
  std::string summary_;
  Index setbacks_ = 0;
};

}  // namespace examples::rig
