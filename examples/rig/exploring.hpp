#pragma once

#include <filesystem>
#include <optional>

#include "cases/policies.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/models/mlp.hpp"
#include "rig/loop.hpp"
#include "rig/prober.hpp"
#include "rig/scales.hpp"

namespace examples::rig {

/// `rig explore`: a warm-up that measures the plant's scales, then the library's explorer with a network.
///
/// The scales are measured again each time that the samples have doubled. If they were far off, a new network
/// takes over, and learns the earlier samples a few at each step.
class Exploring {
 public:
  explicit Exploring(const Settings& settings);

  VectorXd decide(const Samples& samples, const VectorXd& x, const Patience& patience);
  void learn(const Samples& samples, const VectorXd& x, const VectorXd& applied, const VectorXd& next);
  void interrupt();
  Findings conclude(const Samples& samples, const std::filesystem::path& folder, bool completed);

  void serialise(probedyn::Archive auto& archive) {
    archive.expect(std::string("explore"));
    archive(prober_, meter_, scales_, stretch_, measured_, relearned_, unlearned_, squared_error_,
            squared_change_, scored_);
    if (scales_.state.size() == 0) return;
    if constexpr (std::remove_reference_t<decltype(archive)>::loading) build_explorer();
    if (explorer_) archive(*explorer_);
  }

 private:
  using Network = probedyn::NeuralModel<double>;
  using Explorer = probedyn::Explorer<probedyn::GaussNewton<Network>, Policy<Network>>;

  void build_explorer();
  void review_scales(const Samples& samples);
  void relearn(Explorer& explorer, const Samples& samples, Index count);
  void score(const Network& network, const VectorXd& x, const VectorXd& applied, const VectorXd& change);

  const Settings* settings_;
  Prober prober_;
  ScaleMeter meter_;
  Scales scales_;
  Index stretch_;       // samples that the meter is to see
  Index measured_ = 0;  // samples that it saw before
  std::optional<Explorer> explorer_;
  Index relearned_ = 0, unlearned_ = 0;      // the explorer has yet to see the samples between these
  VectorXd squared_error_, squared_change_;  // of one step, averaged over about the last 100
  double scored_ = 0;
};

}  // namespace examples::rig
