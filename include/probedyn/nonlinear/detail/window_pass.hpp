#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/nonlinear/fitted_model.hpp"
#include "probedyn/numerics/kernels/padded.hpp"
#include "probedyn/numerics/normal_equations.hpp"

namespace probedyn::detail {

/// Rows of a segment that are simulated from one state, which is fitted too.
struct Window {
  const Segment* segment;
  Index begin, end;
  Eigen::VectorXd start;

  Index length() const { return end - begin; }
};

/// One of every five blocks of a window's rows is simulated but kept from the fit, to judge it. The warm-up,
/// which shows the window's start, never is.
struct HeldOut {
  static constexpr Index folds = 5;

  Index longest_block = 0;  ///< rows; 0 holds none out
  Index fold = folds - 1;
  bool by_place =
      false;  ///< counts the blocks through the log instead, so that they stay where windows change

  bool has_place(const Segment& segment, Index t) const {
    return longest_block > 0 && (segment.run.begin + t) / longest_block % folds == fold;
  }

  bool has(const Window& window, Index t) const {
    if (by_place) return has_place(*window.segment, t);
    const Index lead = warm_up_rows(window.length()), row = t - window.begin - lead;
    const Index period = std::min(window.length() - lead, folds * longest_block);
    return period > 0 && row >= 0 && row % period * folds / period == fold;
  }
};

/// What an iteration keeps of a window. The step of its start is own_step - response * (the step of theta).
struct WindowEquations {
  Eigen::MatrixXf slopes;  ///< of each fitted reading in theta and the start, a column each
  Eigen::MatrixXd start_covariance, response;
  Eigen::VectorXd own_step;
  Eigen::VectorXd gradient;  ///< in theta and the start, at the last simulation, with those slopes
};

/// Sums over the rows that were simulated, with an entry for each output.
struct ErrorSums {
  Eigen::ArrayXd fitted, held_out;  ///< of squares
  Eigen::ArrayXd lagged;            ///< of the products of neighbouring fitted errors
  double fitted_rows = 0, held_out_rows = 0;
  double start_penalty = 0;

  explicit ErrorSums(Index outputs)
      : fitted(Eigen::ArrayXd::Zero(outputs)), held_out(fitted), lagged(fitted) {}

  void operator+=(const ErrorSums& other) {
    fitted += other.fitted, held_out += other.held_out, lagged += other.lagged;
    fitted_rows += other.fitted_rows, held_out_rows += other.held_out_rows;
    start_penalty += other.start_penalty;
  }
};

/// One thread's simulations of windows, and the Gauss-Newton equations of their errors.
template <FilteredModel M>
class WindowPass {
 public:
  M model;
  NormalEquations<double> equations;
  ErrorSums sums;

  /// With `frozen`, only the windows' starts are unknown. For `gain`, see ShootingFit.
  WindowPass(const FittedModel<M>& fitted, Eigen::MatrixXd gain, HeldOut held_out, bool frozen)
      : model(fitted.model),
        equations(frozen ? 0 : model.parameters().size()),
        sums(std::ssize(fitted.discretisation.measured)),
        steps_(fitted.discretisation),
        gain_(std::move(gain)),
        held_out_(held_out),
        n_(model.states()),
        q_(frozen ? 0 : model.parameters().size()),
        usual_state_(fitted.usual_state),
        start_precision_((start_width * fitted.imperfections.spread).cwiseAbs2().cwiseInverse()),
        stepper_(model, q_),
        slopes_(q_ + n_, n_),
        moved_(q_ + n_, n_),
        cross_(q_ + n_, n_),
        previous_(sums.fitted) {
    stepper_.fix_steps(steps_.substeps);
  }

  /// Adds to `sums`, and sets the gradient in `kept` if that has slopes.
  void simulate(const Window& window, const Eigen::VectorXd& start, const Eigen::ArrayXd& weights,
                WindowEquations& kept) {
    x_ = start;
    kept.gradient.setZero(q_ + n_);
    kept.gradient.tail(n_) = start_precision_.cwiseProduct(usual_state_ - start);
    Index column = 0;
    sums.start_penalty += (start - usual_state_).cwiseAbs2().dot(start_precision_);
    previous_.setZero();
    for (Index t = window.begin; t < window.end; ++t) {
      const bool held = held_out_.has(window, t);
      ++(held ? sums.held_out_rows : sums.fitted_rows);
      for (Index s = 0; s < previous_.size(); ++s) {
        const double e = error(window, s, t);
        (held ? sums.held_out : sums.fitted)(s) += e * e;
        sums.lagged(s) += held ? 0 : e * previous_(s);
        previous_(s) = held ? 0 : e;
        if (!held && kept.slopes.size() > 0)
          kept.gradient += weights(s) * e * kept.slopes.col(column++).cast<double>();
      }
      if (t + 1 < window.end) step(window, t);
    }
  }

  /// The first row at which an error of the window's simulation is beyond its limit, or else its end.
  Index lost_at(const Window& window, const Eigen::ArrayXd& limits) {
    x_ = window.start;
    for (Index t = window.begin; t < window.end; step(window, t++)) {
      for (Index s = 0; s < limits.size(); ++s) {
        if (!(std::abs(error(window, s, t)) <= limits(s))) return t;
      }
    }
    return window.end;
  }

  /// Adds to `equations`, with the window's start eliminated. Its step is shortened by `start_damping`.
  void linearise(const Window& window, const Eigen::ArrayXd& weights, double start_damping,
                 WindowEquations& kept) {
    kept.slopes.resize(q_ + n_, weights.size() * window.length());
    Index column = 0;
    x_ = window.start;
    slopes_.reset(q_ + n_, n_);
    cross_.reset(q_ + n_, n_);
    for (Index i = 0; i < n_; ++i) slopes_(q_ + i, i) = 1;
    Eigen::VectorXd pull = start_precision_.cwiseProduct(usual_state_ - window.start);
    bool start_shows = true;
    for (Index t = window.begin; t < window.end; ++t) {
      for (Index s = 0; s < weights.size() && !held_out_.has(window, t); ++s) {
        const double* slope = slopes_.col(steps_.measured[s]);
        const double e = error(window, s, t);
        kept.slopes.col(column++) = Eigen::VectorXd::Map(slope, q_ + n_).cast<float>();
        if (q_ > 0) equations.add(slope, e, weights(s));
        for (Index i = 0; i < n_ && start_shows; ++i) {
          padded::add_scaled(cross_.col(i), weights(s) * slope[q_ + i], slope, q_ + n_);
          pull(i) += weights(s) * slope[q_ + i] * e;
        }
      }
      if (t + 1 < window.end) advance(window, t);
      start_shows = start_shows && !forget_start();
    }
    eliminate_start(kept, pull, start_damping);
  }

 private:
  static constexpr double start_width = 2;  // of a start's prior, in spreads of the state
  static constexpr double faded = 1e-9;     // the share of a start that no longer shows

  double error(const Window& window, Index s, Index t) const {
    return model.coordinates().offset(steps_.measured[s], window.segment->y(s, t), x_(steps_.measured[s]));
  }

  void set_correction(const Window& window, Index t) {
    if (gain_.size() > 0) correction_.setZero(n_);
    for (Index s = 0; s < gain_.cols(); ++s) correction_ += error(window, s, t) * gain_.col(s);
  }

  void step(const Window& window, Index t) {
    set_correction(window, t);
    stepper_.advance(model, steps_.dt, x_, u_ = window.segment->u.col(t));
    if (gain_.size() > 0) x_ += correction_;
  }

  /// The same, with slopes <- slopes (dx'/dx)' + (dx'/dtheta)'
  void advance(const Window& window, Index t) {
    set_correction(window, t);
    stepper_.linearise(model, steps_.dt, x_, u_ = window.segment->u.col(t));
    if (gain_.size() > 0) x_ += correction_;
    const Eigen::MatrixXd& tangent = stepper_.tangent();
    for (Index i = 0; i < n_; ++i) {
      std::copy_n(tangent.col(i).data() + tangent.rows() - q_, q_, moved_.col(i));
      std::fill(moved_.col(i) + q_, moved_.col(i + 1), 0.0);
    }
    padded::multiply_add(moved_, slopes_, {tangent.data(), 1, tangent.rows()});
    for (Index s = 0; s < gain_.cols(); ++s) {
      for (Index i = 0; i < n_; ++i)
        padded::add_scaled(moved_.col(i), -gain_(i, s), slopes_.col(steps_.measured[s]), q_ + n_);
    }
    std::swap(slopes_, moved_);
  }

  /// Zeroes the slopes in the start once they have faded, before they turn subnormal and slow.
  bool forget_start() {
    for (Index i = 0; i < n_; ++i) {
      for (Index j = 0; j < n_; ++j) {
        const double slope = slopes_(q_ + j, i);
        if (slope * slope * start_precision_(i) > faded * faded * start_precision_(j)) return false;
      }
    }
    for (Index i = 0; i < n_; ++i) std::fill_n(slopes_.col(i) + q_, n_, 0.0);
    return true;
  }

  void eliminate_start(WindowEquations& kept, const Eigen::VectorXd& pull, double start_damping) {
    const Eigen::MatrixXd all = cross_.values();
    Eigen::MatrixXd curvature = all.bottomRows(n_);
    curvature.diagonal() = (1 + start_damping) * curvature.diagonal() + start_precision_;
    const Eigen::MatrixXd root = whitener(curvature);
    const Eigen::MatrixXd cross = times(all.topRows(q_), root.transpose());
    const Eigen::MatrixXd gradient = times(root, pull);
    for (Index i = 0; i < n_ && q_ > 0; ++i) equations.eliminate(cross.col(i), 1, gradient(i, 0));
    kept.start_covariance = times(root.transpose(), root);
    kept.own_step = times(root.transpose(), gradient);
    kept.response = times(cross, root).transpose();
  }

  Discretisation steps_;
  Eigen::MatrixXd gain_;
  HeldOut held_out_;
  Index n_, q_;
  Eigen::VectorXd usual_state_, start_precision_;
  Stepper<M> stepper_;
  padded::Matrix slopes_, moved_;  // a column for each state: its gradient in theta, and then in the start
  padded::Matrix cross_;           // the Hessian's columns for the start
  Eigen::ArrayXd previous_;
  typename M::State x_, correction_;
  typename M::Input u_;
};

}  // namespace probedyn::detail
