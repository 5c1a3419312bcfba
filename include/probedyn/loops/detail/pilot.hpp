#pragma once

#include <algorithm>
#include <cmath>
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

/// Samples enough for a twin's slowest modes to show. Its probation's window follows the fastest.
inline Index long_run(Index window) { return std::max<Index>(15 * window, 3000); }

/// How noise moves each reading about its mean.
struct Scatter {
  Eigen::VectorXd deviation{};
  Eigen::VectorXd stay{};  ///< the most samples for which it keeps to one side

  /// From a column for each sample. A run that diverged excuses nothing.
  static Scatter of(const Eigen::ArrayXXd& readings) {
    Scatter found{Eigen::VectorXd::Zero(readings.rows()), Eigen::VectorXd::Zero(readings.rows())};
    for (Index i = 0; i < readings.rows(); ++i) {
      const double mean = readings.row(i).mean();
      double square = 0, run = 0;
      for (const double reading : readings.row(i)) {
        square += (reading - mean) * (reading - mean);
        run = lengthened(run, reading - mean);
        found.stay(i) = std::max(found.stay(i), std::abs(run));
      }
      if (std::isfinite(square))
        found.deviation(i) = std::sqrt(square / static_cast<double>(readings.cols()));
    }
    return found;
  }

  /// A count of errors of one sign, which it bears, after one more error.
  static double lengthened(double run, double error) {
    return (error * run > 0 ? run : 0) + std::copysign(1, error);
  }

  void serialise(Archive auto& archive) { archive(deviation, stay); }
};

/// A controller as a regulator runs it, and what is claimed of it.
template <class Claim>
struct Pilot {
  Claim claim{};
  bool active = false;  ///< otherwise there is no controller, and the claim says why
  OutputFeedback feedback{{}};
  Dither dither{};
  std::optional<Probation> probation{};
  Index epoch = -1;        ///< whose plan it is
  std::int64_t seen = 0;   ///< how many of the run's stored samples it has been shown
  bool unstable = false;   ///< whether its model runs away by itself; only for the moment of adoption
  bool withdrawn = false;  ///< whether the claim is void
  Scatter scatter{};       ///< as its model predicts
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
    Twin twin = probation->twin;
    Random random;
    Eigen::VectorXd added = Eigen::VectorXd::Zero(twin.u().size());
    Eigen::ArrayXXd readings(twin.y().size(), long_run(probation->window()));
    for (Index t = -readings.cols() / 3; t < readings.cols(); ++t) {  // the first of them let it settle
      dither.advance(random, added);
      twin.step(added, inputs, &random);
      if (t >= 0) readings.col(t) = twin.y();
    }
    scatter = Scatter::of(readings);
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
