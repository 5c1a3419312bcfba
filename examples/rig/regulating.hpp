#pragma once

#include <cstdint>
#include <future>
#include <optional>
#include <vector>

#include "probedyn/loops/prober.hpp"
#include "rig/epoch_design.hpp"
#include "rig/loop.hpp"

namespace examples::rig {

/// `rig regulate`: probes until identify certifies a gain, then designs a new policy for each epoch on
/// another thread. A failed design leaves the last certified policy in charge.
class Regulating {
 public:
  explicit Regulating(const Settings& settings);

  VectorXd decide(const Samples& samples, const VectorXd& x, const Patience& patience);
  void learn(const Samples& samples, const VectorXd& x, const VectorXd& applied, const VectorXd& next);
  void interrupt() {
    controller_.reset();
    limiter_.resume_from(limiter_.allowed().safe());
  }
  Findings conclude(const Samples& samples, const std::filesystem::path& folder, bool completed);

  static constexpr const char* mode = "regulate";

  /// A design in progress is not saved. It is still due after loading, and so starts again.
  void serialise(probedyn::Archive auto& archive) {
    archive(limiter_, prober_, random_, step_, last_design_, policy_, epochs_, clipped_);
    if constexpr (std::remove_reference_t<decltype(archive)>::loading)
      controller_ = probedyn::LaggedController(layout());
    archive(controller_);
  }

 private:
  struct Epoch {
    std::int64_t step = 0;  ///< from which its design was in force
    EpochDesign design;

    void serialise(probedyn::Archive auto& archive) { archive(step, design); }
  };

  probedyn::LagLayout layout() const {
    return {settings_->states, settings_->inputs, policy_ ? policy_->lags : 1};
  }
  std::int64_t epoch_length(std::int64_t start) const;
  bool design_due() const;
  EpochDesign final_design(const Samples& samples, bool completed) const;
  void start_design(const Samples& samples);
  void adopt(const EpochDesign& design, const Samples& samples);

  const Settings* settings_;
  probedyn::InputLimiter<double> limiter_;
  probedyn::Prober prober_;
  probedyn::Random random_;
  std::int64_t step_ = 0;
  std::int64_t last_design_ = 0;  // the step at which the last one was adopted or refused
  std::shared_future<EpochDesign> designing_;
  std::optional<EpochPolicy> policy_;
  probedyn::LaggedController controller_;
  std::vector<Epoch> epochs_;  // of the refusals before the first policy, only the latest
  std::int64_t clipped_ = 0;
};

}  // namespace examples::rig
