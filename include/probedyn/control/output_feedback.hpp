#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/delay_line.hpp"
#include "probedyn/learn/lagged_model.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace probedyn {

/// An equilibrium: the steady input u holds the state x.
struct OperatingPoint {
  Eigen::VectorXd x;
  Eigen::VectorXd u;

  void serialise(Archive auto& archive) { archive(x, u); }
};

/// An observer and its gains, as plain data. The plant's inputs are the `commanded` ones, u, and then
/// measured disturbances, d. In deviations from `point`, with the set point r, a step is
///
///     ξ = A s + L y,    u = gain [ξ; pending; r; d],    s⁺ = ξ + B (each input of delays[j] samples ago).
///
/// `pending` holds, for each input in turn, the delays[j] values that have yet to act, the newest first. The
/// observer is driven by the input that was really applied, so it cannot wind up.
struct FeedbackLaw {
  OperatingPoint point{};
  Index commanded = 0;
  Eigen::MatrixXd A, B, L;
  Eigen::MatrixXd gain;
  Eigen::MatrixXd start{};  ///< the first step takes [s; the inputs so far] = start [y; d]
  std::vector<Index> delays{};
  Eigen::VectorXd periods;  ///< of each output that is an angle and may wrap; 0 for the others

  Index order() const { return A.rows(); }
  Index outputs() const { return L.cols(); }
  Index inputs() const { return B.cols(); }
  Index disturbances() const { return inputs() - commanded; }
  Index pending() const { return std::accumulate(delays.begin(), delays.end(), Index{0}); }

  void serialise(Archive auto& archive) { archive(point, commanded, A, B, L, gain, start, delays, periods); }
};

inline Outcome check(const FeedbackLaw& law) {
  const Index n = law.order();
  const Index p = law.outputs();
  const Index m = law.inputs();
  if (n < 1 || p < 1 || law.commanded < 1 || law.commanded > m || std::ssize(law.delays) != m ||
      std::ranges::min(law.delays) < 0 || std::ranges::max(law.delays) > law.gain.cols()) {
    return {Status::wrong_size,
            "a feedback law needs a state, an output, a commanded input and each input's delay"};
  }
  return first_failure(
      {check_matrix("A", law.A, n, n), check_matrix("B", law.B, n, m), check_matrix("L", law.L, n, p),
       check_matrix("gain", law.gain, law.commanded, n + law.pending() + p + law.disturbances()),
       check_matrix("start", law.start, n + m, p + law.disturbances()), check_matrix("x", law.point.x, p, 1),
       check_matrix("u", law.point.u, m, 1), check_matrix("periods", law.periods, p, 1)});
}

/// The same law for sensors of other units, where a 1 of reading i is `unit(i)` of the old ones.
inline FeedbackLaw in_units(FeedbackLaw law, const Eigen::VectorXd& unit) {
  for (Index i = 0; i < law.outputs(); ++i) {
    law.point.x(i) /= unit(i), law.periods(i) /= unit(i);
    law.L.col(i) *= unit(i), law.start.col(i) *= unit(i);
    law.gain.col(law.order() + law.pending() + i) *= unit(i);
  }
  return law;
}

/// The law u = u0 + K (s − s0) on the lagged state s, which starts as if the plant had been at its first
/// reading under u0. The last `disturbances` inputs are not commanded. A new set point r moves the operating
/// point by shift (r − x0); by default it moves only x0.
inline Result<FeedbackLaw> feedback_law(const LagLayout& layout, const Eigen::MatrixXd& K,
                                        const OperatingPoint& point, Index disturbances = 0,
                                        Eigen::MatrixXd shift = {}) {
  using Eigen::MatrixXd;
  const Index p = layout.states;
  const Index m = layout.inputs;
  if (p < 1 || layout.lags < 1 || disturbances < 0 || disturbances >= m) return Status::wrong_size;
  if (shift.size() == 0) shift = MatrixXd::Identity(p + m, p);
  const Outcome valid =
      first_failure({check_matrix("K", K, m, layout.order()), check_matrix("x", point.x, p, 1),
                     check_matrix("u", point.u, m, 1), check_matrix("the shift", shift, p + m, p)});
  if (!valid) return valid;
  const Index n = p * layout.lags;
  FeedbackLaw law{.point = point,
                  .commanded = m - disturbances,
                  .A = MatrixXd::Zero(n, n),
                  .B = MatrixXd::Zero(n, m),
                  .L = MatrixXd::Identity(n, p),
                  .gain = MatrixXd::Zero(m - disturbances, layout.order() + p + disturbances),
                  .start = MatrixXd::Zero(n + m, p + disturbances),
                  .delays = std::vector<Index>(m, layout.lags - 1),
                  .periods = Eigen::VectorXd::Zero(p)};
  law.A.bottomLeftCorner(n - p, n - p).setIdentity();
  for (Index k = 0; k < n; ++k) law.start(k, k % p) = 1;
  law.gain.middleCols(layout.order(), p) = shift.middleRows(p, law.commanded);
  for (Index k = 0; k < layout.order(); ++k) {
    const Index place = k < n ? k : n + (layout.channel(k) - p) * (layout.lags - 1) + layout.age(k) - 1;
    for (Index j = 0; j < law.commanded; ++j) {
      law.gain(j, place) = K(j, k);
      law.gain.row(j).segment(layout.order(), p) -= K(j, k) * shift.row(layout.channel(k));
    }
  }
  return law;
}

/// The law u = u0 − P (y − y0) − D dy/dt, with the rate taken over one sample of `dt` seconds.
inline Result<FeedbackLaw> pd_law(const Eigen::MatrixXd& P, const Eigen::MatrixXd& D,
                                  const OperatingPoint& point, double dt) {
  if (!(dt > 0)) return Status::invalid_time_step;
  if (Outcome valid = check_matrix("D", D, P.rows(), P.cols()); !valid) return valid;
  Eigen::MatrixXd K = Eigen::MatrixXd::Zero(P.rows(), 2 * P.cols() + P.rows());
  K.leftCols(P.cols()) = -P - D / dt;
  K.middleCols(P.cols(), P.cols()) = D / dt;
  return feedback_law({P.cols(), P.rows(), 2}, K, point);
}

/// Runs a FeedbackLaw. Only the constructor allocates.
class OutputFeedback {
 public:
  /// The set point starts at the law's operating point.
  /// A law that fails check() gives a controller whose calls all fail.
  explicit OutputFeedback(FeedbackLaw law) : status_(check(law).status) {
    if (status_ != Status::ok) return;
    law_ = std::move(law);
    known_.setZero(law_.gain.cols());
    state_.setZero(law_.order());
    last_.setZero(law_.inputs());
    y_.setZero(law_.outputs());
    input_ = law_.point.u.head(law_.commanded);
  }

  /// Takes the new measurement and computes input(). The first step after a reset assumes that the plant has
  /// been at rest there.
  template <Dense Output>
  Status step(const Output& y) {
    if (status_ != Status::ok) return status_;
    if (y.size() != law_.outputs()) return Status::wrong_size;
    if (!y.allFinite()) return Status::non_finite;
    for (Index i = 0; i < y.size(); ++i) {
      double value = y(i) - law_.point.x(i);
      if (const double period = law_.periods(i); period > 0) {
        value -= period * std::round((value - (started_ ? y_(i) : set_point_part()(i))) / period);
      }
      y_(i) = value;
    }
    advance();
    return Status::ok;
  }

  /// The commanded inputs.
  const Eigen::VectorXd& input() const { return input_; }

  /// Call after step() if the plant got something other than input(): a clipped input, or one with dither.
  template <Dense Input>
  Status report_applied(const Input& u) {
    return store(u, law_.point.u.head(law_.commanded), last_.head(law_.commanded));
  }

  /// One value an output. Those of outputs that the design left free are ignored, and may be NaN.
  template <Dense Output>
  Status set_point(const Output& r) {
    if (status_ != Status::ok) return status_;
    if (r.size() != law_.outputs()) return Status::wrong_size;
    const auto used = [&](Index i) { return !law_.gain.col(law_.order() + law_.pending() + i).isZero(0); };
    for (Index i = 0; i < r.size(); ++i) {
      if (used(i) && !std::isfinite(r(i))) return Status::non_finite;
    }
    for (Index i = 0; i < r.size(); ++i) set_point_part()(i) = used(i) ? r(i) - law_.point.x(i) : 0;
    return Status::ok;
  }

  /// Call before step() with the measured disturbances. They are held until the next call.
  template <Dense Disturbance>
  Status set_disturbances(const Disturbance& d) {
    return store(d, law_.point.u.tail(law_.disturbances()), known_.tail(law_.disturbances()));
  }

  /// Forgets the past, after a reset of the plant or a gap. The set point stays.
  void reset() { started_ = false; }

  const FeedbackLaw& law() const { return law_; }

  /// The state only: restore it into a controller with the same law.
  void serialise(Archive auto& archive) { archive.sized(known_, last_, y_, input_, started_); }

 private:
  Eigen::VectorXd::SegmentReturnType set_point_part() {
    return known_.segment(law_.order() + law_.pending(), law_.outputs());
  }

  Status store(const auto& values, const auto& origin, Eigen::VectorXd::SegmentReturnType place) const {
    if (status_ != Status::ok) return status_;
    if (values.size() != place.size()) return Status::wrong_size;
    if (!values.allFinite()) return Status::non_finite;
    for (Index k = 0; k < place.size(); ++k) place(k) = values(k) - origin(k);
    return Status::ok;
  }

  void advance() {
    const Index n = law_.order();
    const Index p = law_.outputs();
    const auto d = known_.tail(law_.disturbances());
    const auto at_rest = [&](Index row) {
      return law_.start.row(row).head(p).dot(y_) + law_.start.row(row).tail(d.size()).dot(d);
    };
    for (Index i = 0; i < n; ++i) state_(i) = started_ ? known_(i) : at_rest(i);
    double* pending = known_.data() + n;
    for (Index j = 0; j < law_.inputs(); pending += law_.delays[j++]) {
      const Index delay = law_.delays[j];
      if (!started_) {
        std::fill_n(pending, delay, at_rest(n + j));
        continue;
      }
      state_ += law_.B.col(j) * (delay > 0 ? pending[delay - 1] : last_(j));
      if (delay == 0) continue;
      age_window(pending, 1, delay);
      pending[0] = last_(j);
    }
    started_ = true;
    for (Index i = 0; i < n; ++i) known_(i) = law_.A.row(i).dot(state_) + law_.L.row(i).dot(y_);
    for (Index j = 0; j < law_.commanded; ++j) {
      last_(j) = law_.gain.row(j).dot(known_);
      input_(j) = law_.point.u(j) + last_(j);
    }
    last_.tail(d.size()) = d;
  }

  Status status_;
  FeedbackLaw law_;
  Eigen::VectorXd known_;  ///< [ξ; pending; r; d]
  Eigen::VectorXd state_, last_, y_, input_;
  bool started_ = false;
};

}  // namespace probedyn
