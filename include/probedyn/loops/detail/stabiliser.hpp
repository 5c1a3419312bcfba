#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "probedyn/control/output_feedback.hpp"
#include "probedyn/design/opening.hpp"
#include "probedyn/design/setting.hpp"
#include "probedyn/loops/detail/escort.hpp"

namespace probedyn::detail {

/// Explores a plant that cannot be left alone: a user's controller keeps it, and a sweep is laid over that.
/// No model can predict such a controller, so the sweep fades as the plant or the controller runs out of
/// room. Nothing allocates after construction.
class Stabiliser {
 public:
  /// The law must have passed its check.
  explicit Stabiliser(FeedbackLaw law)
      : y_(law.point.x),
        sweep_(Eigen::VectorXd::Zero(law.commanded)),
        opening_(law.commanded),
        feedback_(std::move(law)) {}

  /// Something else has the plant.
  void rest() { age_ = 0; }

  /// Once a sample. A reading is left out where `innovation` is NaN. `usage` is the share of the way to a
  /// limit.
  template <Drift M, Dense Y>
  void steer(const Setting<M>& setting, const Y& reading, const Y& innovation, double usage,
             const typename M::Input& previous, typename M::Input& u) {
    for (Index s = 0; s < y_.size(); ++s) {
      if (std::isfinite(reading(s)) && (age_ == 0 || !std::isnan(innovation(s)))) y_(s) = reading(s);
    }
    if (age_ == 0) feedback_.reset();
    if (age_ > 0) static_cast<void>(feedback_.report_applied(previous));
    static_cast<void>(feedback_.step(y_));
    if (age_++ % sweep_samples == 0) opening_.restart();
    opening_.choose(random_, false, sweep_);

    const auto& inputs = setting.inputs;
    for (Index j = 0; j < u.size(); ++j) {
      const double rest = feedback_.law().point.u(j), effort = feedback_.input()(j) - rest;
      usage = std::max(usage, effort / ((effort > 0 ? inputs.highest(j) : inputs.lowest(j)) - rest));
    }
    const double size = most_size * escort_.dither(std::clamp(2 - usage / free_room, 0.0, 1.0));
    for (Index j = 0; j < u.size(); ++j)
      u(j) = static_cast<typename M::Scalar>(feedback_.input()(j) + size * inputs.reach()(j) * sweep_(j));
  }

  void serialise(Archive auto& archive) { archive.sized(y_, opening_, feedback_, random_, escort_, age_); }

 private:
  static constexpr Index sweep_samples = 168;  // the opening's first six blocks
  static constexpr double most_size = 0.3;     // of the inputs' reach
  static constexpr double free_room = 0.3;  // the usage from which the sweep fades, to nothing at twice that

  Eigen::VectorXd y_, sweep_;
  Opening<double> opening_;
  OutputFeedback feedback_;
  Random random_{0};
  Escort escort_;
  Index age_ = 0;  // samples for which it has had the plant
};

}  // namespace probedyn::detail
