#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "probedyn/control/dither.hpp"
#include "probedyn/loops/detail/probation.hpp"

namespace probedyn::detail {

/// What never changes of a Pilot, so that a planner on another thread may read it with no copy.
template <class Claim>
struct Blueprint {
  Claim claim{};
  Twin twin{};
};

/// A controller as a regulator runs it, and what is claimed of it.
template <class Claim>
struct Pilot {
  Claim claim{};
  bool active = false;  ///< otherwise there is no controller, and the claim says why
  OutputFeedback feedback{{}};
  Dither dither{};
  std::optional<Probation> probation{};
  Index epoch = -1;           ///< whose plan it is
  std::int64_t seen = 0;      ///< how many of the run's stored samples it has been shown
  bool unstable = false;      ///< whether its model runs away by itself; only for the moment of adoption
  bool withdrawn = false;     ///< whether the claim is void
  Eigen::VectorXd scatter{};  ///< the deviation of each reading about its set point, as its model predicts
  std::shared_ptr<const Blueprint<Claim>> blueprint{};

  /// Shows it a sample that it did not run, so that it takes over without a bump.
  void follow(const Eigen::VectorXd& y, const Eigen::VectorXd& u, bool starts_segment) {
    if (starts_segment) forget();
    static_cast<void>(feedback.step(y));
    static_cast<void>(feedback.report_applied(u));
    if (probation) probation->twin.follow(y, u);
  }

  void forget() {
    feedback.reset();
    if (probation) probation->twin.controller.reset();
  }

  /// Sets the scatter, by running the twin on with its noise and the dither. Not for the real-time thread.
  void predict_scatter(const InputSet<double>& inputs) {
    constexpr Index settling = 5, measured = 15;  // windows
    Twin twin = probation->twin;
    Random random;
    Eigen::VectorXd added = Eigen::VectorXd::Zero(twin.u().size());
    Eigen::ArrayXd mean = Eigen::ArrayXd::Zero(twin.y().size()), square = mean;
    const Index count = measured * probation->window();
    for (Index t = -settling * probation->window(); t < count; ++t) {
      dither.advance(random, added);
      twin.step(added, inputs, &random);
      if (t < 0) continue;
      const auto offset = (twin.y() - feedback.law().point.x).array();
      mean += offset / static_cast<double>(count), square += offset.square() / static_cast<double>(count);
    }
    scatter = (square - mean.square()).max(0).sqrt();
    if (!scatter.allFinite()) scatter.setZero();
  }

  void serialise(Archive auto& archive, Index readings, Index inputs) {
    archive(claim, active, epoch, seen);
    if (!active) return;
    FeedbackLaw law = feedback.law();
    archive(law);
    const bool fits = check(law) && law.outputs() == readings && law.inputs() == inputs;
    if (!fits || law.commanded != inputs) return archive.require(false);
    if (archive.loading) {
      feedback = OutputFeedback(std::move(law));
      dither = Dither::none(inputs);
    }
    archive(feedback, dither, probation);
    archive.require(!probation ||
                    (probation->twin.y().size() == readings && probation->twin.u().size() == inputs));
  }
};

}  // namespace probedyn::detail
