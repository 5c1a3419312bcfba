#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/core/parallel.hpp"
#include "probedyn/learn/adaptive_prior.hpp"
#include "probedyn/nonlinear/detail/window_pass.hpp"
#include "probedyn/numerics/levenberg_marquardt.hpp"

namespace probedyn::detail {

/// The slopes that an iteration may keep, which is rows times outputs times parameters.
inline constexpr Index max_kept_slopes = 40'000'000;

/// Multiple shooting: Levenberg-Marquardt on the errors of simulations over windows. The noise and the
/// prior's widths follow the evidence. No result depends on the number of threads.
template <FilteredModel M>
class ShootingFit {
 public:
  FittedModel<M> fitted;
  AdaptivePrior<double> prior;
  /// Unless it is empty, each step adds this times the errors before it, so that the simulation is a
  /// predictor.
  Eigen::MatrixXd gain{};
  unsigned threads = 1;
  bool adapts = true;  ///< the prior's widths

  ShootingFit(FittedModel<M> start, AdaptivePrior<double> belief)
      : fitted(std::move(start)),
        prior(std::move(belief)),
        sums_(std::ssize(fitted.discretisation.measured)) {}

  /// Takes other windows, and fits their starts.
  void use(std::vector<Window> windows, HeldOut held_out) {
    constexpr int start_iterations = 3;
    windows_ = std::move(windows);
    held_out_ = held_out;
    failures_ = 0;
    Iteration blank = begin(true);
    share_out(blank, [&](WindowPass<M>& pass, std::size_t w) { rescue(pass, windows_[w]); });
    sums_ = assess(blank, here()).sums;
    for (int k = 0; k < start_iterations; ++k) iterate(true);
    failures_ = 0;
    damping_ = std::min(damping_, first_damping);
  }

  /// The mean squared error of each output. It is infinite if a simulation overflowed.
  Eigen::ArrayXd fitted_error() const { return mean(sums_.fitted, sums_.fitted_rows); }
  Eigen::ArrayXd held_out_error() const { return mean(sums_.held_out, sums_.held_out_rows); }

  const std::vector<Window>& windows() const { return windows_; }
  const HeldOut& held_out() const { return held_out_; }
  Index rows() const { return static_cast<Index>(sums_.fitted_rows + sums_.held_out_rows); }

  /// About the multiplications in an iteration, with slower work counted as more.
  double iteration_work() const {
    const Index q = fitted.model.parameters().size(), n = fitted.model.states(), p = sums_.fitted.size();
    const Index stages =
        fitted.model.integration() == Integration::euler ? 1 : 4 * fitted.discretisation.substeps;
    const Index work = rows() * (p * q * (q / 2 + 20) + stages * (3000 + n * q * (n + 8))) + 3 * q * q * q;
    return static_cast<double>(work);
  }

  /// Returns by what share the cost fell. With `frozen`, only the windows' starts move.
  double iterate(bool frozen = false) {
    Iteration now = begin(frozen);
    const double before = cost(now, sums_, fitted.model.parameters());
    if (!std::isfinite(before)) return 0;
    linearise(now);
    Point best = here();
    best.cost = before;
    Eigen::VectorXd step = Eigen::VectorXd::Zero(now.root.size()), scratch = step;
    const auto solve = [&](double damping) {
      if (!frozen)
        invert(now, damping), solve_step(now.parts[0].equations.gradient(), now.root, scratch, step);
    };
    double unused = 0;
    LevenbergMarquardt<double> search{
        {.most_rejections = frozen ? 1 : most_rejections, .most_damping = 1e15}};
    const bool improved = search.iterate(frozen ? unused : damping_, solve,
                                         [&](double length) { return improves(now, step, length, best); });
    failures_ = improved ? std::max(failures_ - 1, 0) : failures_ + 1;
    fitted.model.parameters() = best.theta;
    sums_ = best.sums;
    for (std::size_t w = 0; w < windows_.size(); ++w) windows_[w].start = best.starts[w];
    if (!frozen && adapts) adapt_prior(now);
    return 1 - best.cost / before;
  }

 private:
  static constexpr int most_rejections = 8, most_corrections = 4;
  static constexpr double first_damping = 100, first_start_damping = 1e-4;
  static constexpr double most_correlation = 0.999, fewest_independent = 50;  // rows
  static constexpr double lost_spreads = 10;                                  // of an output, as an error
  static constexpr double rows_in_a_part = 4000, most_parts = 16;

  /// Values of the unknowns.
  struct Point {
    Eigen::VectorXd theta;
    std::vector<Eigen::VectorXd> starts;
    ErrorSums sums;
    double cost = HUGE_VAL;
  };

  struct Iteration {
    bool frozen;
    Eigen::ArrayXd weights;
    std::vector<WindowPass<M>> parts;  // the first gathers the equations of all
    std::vector<WindowEquations> kept;
    SquareRoot<double> root;
  };

  Eigen::ArrayXd mean(const Eigen::ArrayXd& squares, double rows) const {
    const auto of = [&](double sum) { return std::isnan(sum) ? HUGE_VAL : sum / std::max(rows, 1.0); };
    return squares.unaryExpr(of) + (noise_floor * output_spreads(fitted)).square();
  }

  /// One over the errors' variance, which is inflated since neighbours share their misfit: by (1 + r) / (1 -
  /// r) for a correlation r, as in a first-order process.
  Eigen::ArrayXd weights() const {
    Eigen::ArrayXd variances = fitted_error();
    for (Index s = 0; s < variances.size(); ++s) {
      const double r =
          sums_.fitted(s) > 0 ? std::clamp(sums_.lagged(s) / sums_.fitted(s), 0.0, most_correlation) : 0;
      variances(s) *= std::min((1 + r) / (1 - r), std::max(1.0, sums_.fitted_rows / fewest_independent));
    }
    return variances.inverse();
  }

  /// One simulation that overflows would hide all the others. The cause is mostly a start that no readings
  /// led up to, so the window then begins after its warm-up. Failing that, it ends where it is lost.
  void rescue(WindowPass<M>& pass, Window& window) const {
    const Eigen::ArrayXd limits = lost_spreads * output_spreads(fitted);
    const Index end = pass.lost_at(window, limits);
    if (end == window.end) return;
    Window later = window;
    later.begin += warm_up_rows(window.length());
    Follower<M> follower(fitted);
    follower.arrive_at(*later.segment, later.begin);
    later.start = follower.state();
    later.end = pass.lost_at(later, limits);
    window.end = std::max(end, window.begin + 1);
    if (later.length() > window.length()) window = std::move(later);
  }

  Point here() const {
    Point point{fitted.model.parameters(), std::vector<Eigen::VectorXd>(windows_.size()), sums_};
    std::ranges::transform(windows_, point.starts.begin(), &Window::start);
    return point;
  }

  Iteration begin(bool frozen) const {
    double rows = 0;
    for (const Window& window : windows_) rows += static_cast<double>(window.length());
    // A power of two shares out evenly among the usual numbers of cores.
    const auto count =
        std::bit_floor(static_cast<std::size_t>(std::clamp(rows / rows_in_a_part, 1.0, most_parts)));
    Iteration now{frozen,
                  weights(),
                  {},
                  std::vector<WindowEquations>(windows_.size()),
                  SquareRoot<double>(Eigen::VectorXd::Zero(frozen ? 0 : fitted.model.parameters().size()))};
    now.parts.reserve(count);
    while (now.parts.size() < count) now.parts.emplace_back(fitted, gain, held_out_, frozen);
    return now;
  }

  template <class Job>
  void share_out(Iteration& now, Job job) const {
    parallel_for(now.parts.size(), threads, [&](std::size_t k) {
      for (std::size_t w = k; w < windows_.size(); w += now.parts.size()) job(now.parts[k], w);
    });
  }

  double cost(const Iteration& now, const ErrorSums& sums, const Eigen::VectorXd& theta) const {
    const double total = (now.weights * sums.fitted).sum() + sums.start_penalty + prior.penalty(theta);
    return std::isnan(total) ? HUGE_VAL : total;
  }

  void linearise(Iteration& now) const {
    const double start_damping = failures_ == 0 ? 0 : first_start_damping * std::pow(10.0, failures_);
    share_out(now, [&](WindowPass<M>& pass, std::size_t w) {
      pass.linearise(windows_[w], now.weights, start_damping, now.kept[w]);
    });
    if (now.frozen) return;
    for (std::size_t k = 1; k < now.parts.size(); ++k) {
      now.parts[k].equations.flush();
      now.parts[0].equations.merge(now.parts[k].equations);
    }
    now.parts[0].equations.add_prior(prior.precision(), prior.mean(), fitted.model.parameters());
  }

  void invert(Iteration& now, double damping) const {
    for (Index column = 0; !now.parts[0].equations.invert_next(column, prior.precision(), damping, now.root);)
      continue;
  }

  Point assess(Iteration& now, Point point) const {
    point.sums = ErrorSums(now.weights.size());
    for (WindowPass<M>& pass : now.parts) pass.model.parameters() = point.theta, pass.sums = point.sums;
    share_out(now, [&](WindowPass<M>& pass, std::size_t w) {
      pass.simulate(windows_[w], point.starts[w], now.weights, now.kept[w]);
    });
    for (const WindowPass<M>& pass : now.parts) point.sums += pass.sums;
    point.cost = cost(now, point.sums, point.theta);
    return point;
  }

  /// Replaces `best` if that share of a step in theta lowers its cost.
  bool improves(Iteration& now, const Eigen::VectorXd& step, double length, Point& best) const {
    Point trial = here();
    trial.theta.head(step.size()) += length * step;
    for (std::size_t w = 0; w < windows_.size(); ++w)
      trial.starts[w] += length * (now.kept[w].own_step - times(now.kept[w].response, step));
    trial = assess(now, std::move(trial));
    for (int k = 0; k < most_corrections && !now.frozen && std::isfinite(trial.cost); ++k) {
      Point bent = assess(now, corrected(now, trial));
      if (!(bent.cost < trial.cost)) break;
      trial = std::move(bent);
    }
    if (!(trial.cost < best.cost)) return false;
    best = std::move(trial);
    return true;
  }

  /// A straight step leaves the curved valley of the cost. This solves the same damped equations again for
  /// the errors at the point last assessed, which bends it back at a small share of the price of new slopes.
  Point corrected(const Iteration& now, Point point) const {
    const Index q = point.theta.size(), n = fitted.model.states();
    Eigen::VectorXd gradient = prior.precision().cwiseProduct(
        prior.mean() - point.theta - damping_ * (point.theta - fitted.model.parameters()));
    for (const WindowEquations& kept : now.kept)
      gradient += kept.gradient.head(q) - times(kept.response.transpose(), kept.gradient.tail(n));
    Eigen::VectorXd step(q), scratch(q);
    solve_step(gradient, now.root, scratch, step);
    point.theta += step;
    for (std::size_t w = 0; w < windows_.size(); ++w) {
      const WindowEquations& kept = now.kept[w];
      point.starts[w] += times(kept.start_covariance, kept.gradient.tail(n)) - times(kept.response, step);
    }
    return point;
  }

  void adapt_prior(Iteration& now) {
    invert(now, 0);
    Eigen::VectorXd variances(now.root.size());
    now.root.variances(variances);
    if (variances.allFinite()) prior.adapt(fitted.model.parameters(), variances);
  }

  std::vector<Window> windows_;
  HeldOut held_out_;
  ErrorSums sums_;
  double damping_ = first_damping;
  int failures_ = 0;  // recent iterations that found no step
};

}  // namespace probedyn::detail
