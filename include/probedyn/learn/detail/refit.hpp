#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "probedyn/core/work_pace.hpp"
#include "probedyn/learn/adaptive_prior.hpp"
#include "probedyn/learn/detail/kalman.hpp"
#include "probedyn/learn/detail/sample_buffer.hpp"
#include "probedyn/numerics/levenberg_marquardt.hpp"
#include "probedyn/numerics/normal_equations.hpp"
#include "probedyn/numerics/robust_loss.hpp"

namespace probedyn::detail {

/// Levenberg-Marquardt on the stored samples, cut into pieces so that every step does about the same work.
///
/// A cycle starts from the filter's parameters, takes a few damped steps, re-estimates the noise and the
/// prior, replays the samples that arrived meanwhile, and hands its parameters and information back to the
/// filter. Work is counted in multiplications, never in time, so that a run can be repeated bit for bit.
template <Regression R>
class Refit {
 public:
  using Scalar = typename R::Scalar;

  /// What a refit reads, and what it finally replaces.
  struct Filter {
    const R& regressor;
    SampleBuffer<Scalar>& buffer;
    Sample<Scalar>& sample;
    Vector<Scalar>& theta;
    Information<Scalar>& information;
  };

  /// `effort` is the work of a step, in units of linearising one stored sample. A fit in measured scales
  /// `sharpens`: those are wide, so it needs larger weights than the prior expects.
  Refit(const Prior<Scalar>& prior, const SampleBuffer<Scalar>& buffer, Index features, Index outputs,
        double effort, Scalar forgetting, bool sharpens, bool linear)
      : prior_(prior),
        equations_(prior.start.size()),
        posterior_(prior.deviation, outputs, 1, prior.start.size()),
        theta_(prior.start),
        trial_(theta_),
        step_(theta_),
        scratch_(theta_),
        stride_(prior.stride),
        weight_(Matrix<Scalar>::Zero(outputs, buffer.room())),
        squares_(Vector<Scalar>::Zero(outputs)),
        trial_squares_(squares_),
        forgetting_(forgetting),
        sharpens_(sharpens),
        linear_(linear) {
    const Index q = theta_.size();
    evaluate_work_ = 200 + 6 * q;
    output_work_ = q * (q / 2 + 10);
    linearise_work_ = evaluate_work_ + outputs * output_work_;
    merge_work_ = 3 * (evaluate_work_ + buffer.room() * features);
    allowance_ = budget_ = static_cast<Index>(effort * static_cast<double>(linearise_work_));
    filtered_ = outputs;
  }

  /// Keeps a step's work within `allowed` multiplications, as far as cycles then keep up with the samples.
  /// With many outputs the filter takes only a few of each sample, and leaves the rest to the refits.
  void pace([[maybe_unused]] const R& regressor, double allowed) {
    const Index outputs = squares_.size();
    const bool many = has_many_outputs(outputs, output_work_);
    if constexpr (SeparableRegressor<R>) shares_ = many && regressor.separable();
    if (shares_) linearise_work_ = evaluate_work_ + output_work_ + 10 * outputs * theta_.size();
    const Index wanted = shares_ ? std::min(shared_effort * output_work_, budget_) : budget_;
    const Index least = std::min(least_effort * linearise_work_, wanted);
    allowance_ = std::max(static_cast<Index>(std::min(allowed, static_cast<double>(wanted))), least);
    if (many) filtered_ = std::clamp<Index>(allowance_ / (work_per_filtered * output_work_), 1, outputs);
  }

  /// How many outputs of each sample the filter should take.
  Index filtered() const { return filtered_; }

  /// Whether the outputs share one pass over the normal equations.
  bool shares() const { return shares_; }

  /// Does one step's share of the work. Call it once for each new sample.
  void advance(Filter filter) {
    ++arrivals_;
    if (filter.buffer.size() < 4) return;
    credit_ = std::min<Index>(credit_, 0) + allowance_ + (filter.buffer.over_capacity() ? merge_work_ : 0);
    for (bool finished = false; credit_ > 0 && !finished;) {
      switch (phase_) {
        case Phase::merge: merge(filter); break;
        case Phase::linearise: linearise(filter); break;
        case Phase::solve: solve(); break;
        case Phase::assess: assess(filter); break;
        case Phase::conclude: conclude(filter); break;
        case Phase::replay: finished = replay(filter); break;
      }
    }
  }

  /// The plant has changed, so the stored samples are stale. What they taught is kept as the centre of the
  /// prior, whose heavy tails then favour a change in a few parameters.
  void restart(Filter filter) {
    prior_.recentre(filter.theta, change_share);
    filter.buffer.clear();
    equations_.flush();
    damping_ = 0;
    enter(Phase::merge);
  }

  /// The model's scales have changed, so the cycle in progress is void.
  void abandon() {
    equations_.flush();
    enter(Phase::merge);
  }

  void follow(const Prior<Scalar>& prior) { prior_.follow(prior); }

  void serialise(Archive auto& archive) {
    archive.expect(budget_, forgetting_);
    bool shortened = search_.tries > 1;
    archive.sized(prior_, equations_, posterior_, theta_, trial_, step_, weight_, squares_, trial_squares_,
                  phase_, cursor_, samples_, arrivals_, credit_, iteration_, search_.rejections, shortened,
                  damping_, cost_);
    if (archive.loading) search_.tries = shortened ? 2 : 1;
    const bool by_column = phase_ == Phase::solve || phase_ == Phase::conclude;
    archive.require(phase_ >= Phase::merge && phase_ <= Phase::replay && samples_ >= 0 &&
                    samples_ <= weight_.cols() && cursor_ >= 0 &&
                    (by_column ? cursor_ < theta_.size() : cursor_ <= weight_.cols()));
  }

 private:
  enum class Phase { merge, linearise, solve, assess, conclude, replay };
  using Next = typename LevenbergMarquardt<Scalar>::Next;

  // In units of linearising one output of a sample: a step's work when they share, and the work for each that
  // is filtered.
  static constexpr Index shared_effort = 56, work_per_filtered = 28;
  static constexpr Index least_effort = 8;
  static constexpr int iterations = 2;
  /// Neighbouring samples share their misfit, so each tells less than its residual suggests.
  static constexpr Scalar noise_inflation = 4;
  /// Added to that factor for residuals above about a tenth of the output scale, which the model cannot
  /// express.
  static constexpr Scalar misfit_inflation = 8;
  /// A sum of squares assumed before any data, so that a model that interpolates is not believed.
  static constexpr Scalar first_noise = Scalar(0.0012);
  /// How far each output's noise is drawn towards the mean of all.
  static constexpr Scalar pooling = Scalar(0.7);
  /// The size of a change, as a share of the prior's deviations.
  static constexpr Scalar change_share = Scalar(0.1);
  static constexpr Scalar first_trial = 140, trial_length = Scalar(0.4);  // samples, and doublings of them
  static constexpr Scalar trial_misfit = Scalar(0.002), trial_sharpening = 16;
  static constexpr Scalar least_weight = Scalar(1e-4);

  void enter(Phase phase) {
    phase_ = phase;
    cursor_ = 0;
  }

  void merge(Filter& filter) {
    if (filter.buffer.over_capacity()) {
      filter.buffer.merge_one(filter.regressor, filter.theta);
      credit_ -= merge_work_;
      return;
    }
    if (forgetting_ < 1)
      filter.buffer.discount(std::pow(forgetting_, static_cast<Scalar>(arrivals_)), least_weight);
    arrivals_ = 0;
    theta_ = filter.theta;
    iteration_ = 0;
    enter(Phase::linearise);
  }

  void linearise(Filter& filter) {
    if (cursor_ == 0) {
      equations_.clear();
      squares_.setZero();
    }
    filter.sample.linearise(filter.regressor, theta_, filter.buffer.z(cursor_), filter.buffer.y(cursor_));
    for (Index k = 0; k < squares_.size(); ++k) {
      const Scalar error = filter.sample.error(k);
      weight_(k, cursor_) =
          RobustLoss<Scalar>{}.weight(error, filter.information.noise()(k), filter.buffer.weight(cursor_));
      squares_(k) += weight_(k, cursor_) * error * error;
      if (!shares_) equations_.add(&filter.sample.J(0, k), error, weight_(k, cursor_));
    }
    if (shares_) add_shared(filter);
    credit_ -= linearise_work_;
    if (++cursor_ < filter.buffer.size()) return;
    samples_ = cursor_;
    if (shares_) spread_shared(filter);
    equations_.add_prior(prior_.precision(), prior_.mean(), theta_);
    cost_ = squares_.sum() + prior_.penalty(theta_);
    search_.linearised();
    enter(Phase::solve);
  }

  /// The gradient is exact. In the Hessian a sample's outputs have one weight beside their noise.
  void add_shared(Filter& filter) {
    if constexpr (SeparableRegressor<R>) {
      Scalar weight = 0;
      for (Index k = 0; k < squares_.size(); ++k) {
        filter.sample.error(k) *= weight_(k, cursor_);
        weight += weight_(k, cursor_) * filter.information.noise()(k);
      }
      add_product(patch(equations_.gradient()), patch(filter.sample.J), patch(filter.sample.error));
      filter.regressor.shared_gradient(theta_.data(), filter.buffer.z(cursor_), scratch_.data());
      equations_.add_curvature(scratch_.data(), weight / static_cast<Scalar>(squares_.size()));
    }
  }

  /// From the Hessian of the shared gradient to that of all the outputs.
  void spread_shared(Filter& filter) {
    if constexpr (SeparableRegressor<R>) {
      Matrix<Scalar>& factors = filter.sample.J;
      filter.regressor.output_factors(theta_.data(), factors.data(), factors.rows());
      for (Index k = 0; k < factors.cols(); ++k)
        set_scaled(&factors(0, k), 1 / std::sqrt(filter.information.noise()(k)), &factors(0, k),
                   factors.rows());
      equations_.flush();
      equations_.modulate(factors);
      credit_ -= factors.cols() * output_work_;
    }
  }

  bool invert(Scalar damping) {
    credit_ -= 150 + 3 * cursor_ * cursor_ / 2;
    return equations_.invert_next(cursor_, prior_.precision(), damping, posterior_.root());
  }

  void solve() {
    if (!invert(damping_)) return;
    solve_step(equations_.gradient(), posterior_.root(), scratch_, step_);
    step_ *= allowed_share<Scalar>(step_, 1, stride_);
    search_.solved();
    try_step();
  }

  void try_step() {
    trial_ = theta_ + search_.length() * step_;
    trial_squares_.setZero();
    enter(Phase::assess);
  }

  /// Sums the cost of the trial point, with the weights of the last linearisation, and then judges it.
  void assess(Filter& filter) {
    filter.regressor.evaluate(trial_.data(), filter.buffer.z(cursor_), filter.sample.error.data());
    for (Index k = 0; k < squares_.size(); ++k) {
      const Scalar error = filter.buffer.y(cursor_)[k] - filter.sample.error(k);
      trial_squares_(k) += weight_(k, cursor_) * error * error;
    }
    credit_ -= evaluate_work_;
    if (++cursor_ < samples_) return;

    const Next next = search_.judge(trial_squares_.sum() + prior_.penalty(trial_) < cost_, damping_);
    if (next == Next::shorten) return try_step();
    if (next == Next::solve) return enter(Phase::solve);
    if (next == Next::accept) theta_ = trial_, squares_ = trial_squares_;
    enter(++iteration_ < iterations ? Phase::linearise : Phase::conclude);
  }

  /// The posterior at the new parameters, and new estimates of the noise and the prior.
  void conclude(Filter& filter) {
    if (!invert(0)) return;
    posterior_.root().variances(scratch_);
    credit_ -= theta_.size() * theta_.size();
    if (!std::isfinite(scratch_.sum())) return enter(Phase::merge);
    prior_.adapt(theta_, scratch_);

    Scalar count = Scalar(2.5), total = 0;
    for (Index i = 0; i < samples_; ++i) {
      count += std::min<Scalar>(filter.buffer.weight(i), 1);
      total += filter.buffer.weight(i);
    }
    squares_.array() *= filter.information.noise().array();
    squares_.array() += pooling * (squares_.mean() - squares_.array());
    const Scalar mean_square = squares_.mean() / count;
    const Scalar inflation = noise_inflation + misfit_inflation * mean_square / (mean_square + Scalar(0.01));
    // Merged samples share much of their misfit, but not all.
    const Scalar sharpening =
        std::sqrt(std::max<Scalar>(total / count, 1)) * (on_trial(total, mean_square) ? trial_sharpening : 1);
    posterior_.noise() = (inflation / (sharpens_ ? sharpening : 1) * squares_.array() + first_noise) / count;
    phase_ = Phase::replay;
    cursor_ = samples_;
  }

  /// A large misfit can sustain itself: it inflates the noise, so the prior keeps the model too smooth to
  /// fit. So for a while after each doubling of the samples the noise is taken as smaller. A fit that escapes
  /// stays.
  bool on_trial(Scalar samples, Scalar mean_square) const {
    const Scalar doublings = std::log2(samples / first_trial);
    return !linear_ && mean_square > trial_misfit && doublings > 0 &&
           doublings - std::floor(doublings) < trial_length;
  }

  /// Filters one sample that arrived during the cycle. Returns true once the result has been handed over.
  bool replay(Filter& filter) {
    if (cursor_ < filter.buffer.size()) {
      filter.sample.linearise(filter.regressor, theta_, filter.buffer.z(cursor_), filter.buffer.y(cursor_));
      kalman_step(filter.sample, theta_, posterior_, distrust<Scalar>(linear_), stride_,
                  {cursor_ * filtered_ % squares_.size(), filtered_},
                  [&](Index, const Scalar* j, Scalar variance) -> const auto& {
                    return posterior_.add(j, variance);
                  });
      credit_ -= 3 * (evaluate_work_ + filtered_ * output_work_);
      if (++cursor_ < filter.buffer.size()) return false;
    }
    if (theta_.allFinite()) {
      filter.theta = theta_;
      std::swap(filter.information, posterior_);
    }
    enter(Phase::merge);
    return true;
  }

  AdaptivePrior<Scalar> prior_;
  NormalEquations<Scalar> equations_;
  Information<Scalar> posterior_;
  Vector<Scalar> theta_, trial_, step_, scratch_, stride_;
  Matrix<Scalar> weight_;
  Vector<Scalar> squares_, trial_squares_;  // weighted, for each output
  Scalar forgetting_;
  bool sharpens_, linear_;
  Index evaluate_work_ = 0, output_work_ = 0, linearise_work_ = 0, merge_work_ = 0;
  Index budget_ = 0, allowance_ = 0;  // of a step: by the effort, and as paced
  Index filtered_ = 0;
  bool shares_ = false;

  Phase phase_ = Phase::merge;
  Index cursor_ = 0, samples_ = 0, arrivals_ = 0, credit_ = 0;
  int iteration_ = 0;
  LevenbergMarquardt<Scalar> search_{{.most_rejections = 3, .least_raised = 4}};
  Scalar damping_ = 0, cost_ = 0;
};

}  // namespace probedyn::detail
