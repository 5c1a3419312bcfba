#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/control/detail/lqg.hpp"
#include "probedyn/control/margins.hpp"

namespace probedyn::detail {

// What a design aims to keep. Where the plant does not allow it, the peaks are relaxed by one factor.
inline constexpr double nominal_peak_limit = 1.7;
inline constexpr double rival_peak_limit = 2;
inline constexpr double stressed_peak_limit = 3;   ///< with a timing error, or on the corrected model
inline constexpr double chatter_limit = 0.25;      ///< of an input's standard deviation in the data
inline constexpr double chatter_in_range = 0.025;  ///< of its range, where that is known
/// The first input after a step of the set point, each in its standard deviation in the data.
inline constexpr double largest_kick = 4;
/// A flaw in the log makes the uncertainty itself uncertain, so speed is given up to keep further from the
/// limit.
inline constexpr double uncertainty_aim = 0.75;

/// Searches four logarithms: the price of the inputs, and the observer's speed, agility and distrust.
class Tuner {
 public:
  using Knobs = std::array<double, 4>;

  struct Trial {
    Knobs knobs{};
    double excess = HUGE_VAL;  ///< the largest ratio of a peak to its limit
    double merit = HUGE_VAL;   ///< lower is better
    double doubt = HUGE_VAL;   ///< the uncertainty over its limit

    /// Whether a search about it may yet end within the limits.
    bool promises() const { return excess < unstable && doubt < hopeless_doubt; }
  };

  /// With `keep_weights` the price of the inputs stays as given, unless the margins forbid it. A peak over
  /// fewer frequencies is no higher, so most designs are rejected on the `sketch`.
  Tuner(const Lqg& lqg, const TestBench& bench, const TestBench& sketch, CostWeights weights,
        bool keep_weights, bool exact_timing, double most_chatter)
      : lqg_(&lqg),
        bench_(&bench),
        sketch_(&sketch),
        weights_(std::move(weights)),
        keep_weights_(keep_weights),
        most_chatter_(most_chatter),
        tests_(bench.rivals.size() + static_cast<std::size_t>(exact_timing ? 0 : bench.timing_errors())) {
    std::iota(tests_.begin(), tests_.end(), 0);
    const Eigen::ArrayXd size = (semidefinite_factor(weights_.Q).transpose().eval() * bench.nominal.G *
                                 Eigen::MatrixXd(whitener(weights_.R).transpose()))
                                    .squared_norm();
    const double slowest = 25 * bench.grid.omega(1);
    const Index first = (bench.grid.omega < slowest).count();
    low_ = {std::log(size.minCoeff() + 1e-30) - 2, std::log(slowest), std::log(slowest), -5};
    high_ = {std::log(size.tail(size.size() - first).maxCoeff() + 1e-30) + 6, 0.5, 1, 25};
    if (keep_weights) {
      low_[0] = std::min(low_[0], 0.0);
      high_[0] = std::max(high_[0], 0.0);
    }
  }

  /// The fastest design within the limits or, if there is none, within a little more than the least excess.
  Trial tune() {
    constexpr double room_to_move = 1.12;
    search();
    if (best_.excess > 1.02 && best_.promises()) {
      allowed_ = room_to_move * best_.excess;
      const Knobs safest = std::exchange(best_, {}).knobs;
      consider({safest});
      search();
    }
    return best_;
  }

  std::optional<FeedbackLaw> law(const Knobs& knobs) {
    const auto [gain, new_gain] = gains_.try_emplace(knobs[0]);
    if (new_gain) gain->second = lqg_->regulator({weights_.Q, std::exp(knobs[0]) * weights_.R});
    const auto [observer, new_observer] = observers_.try_emplace({0, knobs[1], knobs[2], knobs[3]});
    if (new_observer)
      observer->second = lqg_->observer(std::exp(knobs[1]), std::exp(knobs[2]), std::exp(knobs[3]));
    if (!gain->second || !observer->second) return std::nullopt;
    return lqg_->law(*observer->second, *gain->second);
  }

 private:
  static constexpr double unstable = 1e4, hopeless_doubt = 2.5;
  // What passing a limit by a factor of e costs. Margins come first, then quiet inputs, then speed.
  static constexpr double price_of_excess = 30;
  static constexpr double price_of_chatter = 5;
  static constexpr double price_of_clipping = 3;
  static constexpr double price_of_inverting = 2;  ///< a fast lag

  void search() {
    constexpr int intervals = 7;
    constexpr int most_rounds = 40;
    constexpr int most_halvings = 5;
    Knobs stride{(high_[0] - low_[0]) / intervals, (high_[1] - low_[1]) / intervals, 1.5, 6};
    std::vector<Knobs> designs;
    for (const double distrust : {low_[3], 3.0, 10.0}) {
      for (const double agility : {low_[2], -2.5, -0.5}) {
        for (int i = 0; i <= intervals; ++i) {
          const double price = keep_weights_ && i == 0 ? 0 : high_[0] - i * stride[0];
          for (int j = 0; j <= intervals; ++j)
            designs.push_back({price, low_[1] + j * stride[1], agility, distrust});
        }
      }
      consider(std::exchange(designs, {}));  // the best so far cuts the next sketches short
    }
    for (int round = 0, halvings = 0; round < most_rounds && halvings < most_halvings && best_.promises();
         ++round) {
      const Trial centre = best_;
      designs.clear();
      // The best designs lie along a limit, so two knobs must also move together.
      for (int code = 0; code < 81; ++code) {
        const std::array<int, 4> move{code % 3 - 1, code / 3 % 3 - 1, code / 9 % 3 - 1, code / 27 - 1};
        if (std::ranges::count(move, 0) < 2) continue;
        Knobs knobs = centre.knobs;
        for (std::size_t k = 0; k < knobs.size(); ++k)
          knobs[k] = std::clamp(knobs[k] + move[k] * stride[k] / 2, low_[k], high_[k]);
        if (knobs != centre.knobs) designs.push_back(knobs);
      }
      consider(designs);
      if (best_.merit < centre.merit - 0.01) continue;
      for (double& size : stride) size /= 2;
      ++halvings;
    }
  }

  /// A law's poles are those of its observer, which many designs share.
  LawFactors factors_of(const Knobs& knobs, const FeedbackLaw& law, const TestBench& bench) {
    const auto [form, is_new] = forms_.try_emplace({0, knobs[1], knobs[2], knobs[3]});
    if (is_new) form->second = schur_form(law.A);
    return factors(law, form->second, bench.grid);
  }

  /// The logarithm of the error after a step of the load, and a share of that after a step of the set point.
  /// The peak of an error's spectrum is a lower bound on its absolute integral, and usually close to it.
  double slowness(const TestBench& bench, const FeedbackLaw& law, const LoopResponse& loop) const {
    const Index p = law.outputs();
    const Eigen::MatrixXd& held = lqg_->held_outputs();
    const Eigen::MatrixXd kick = law.gain.middleCols(law.order() + law.pending(), p);
    const Response G = held * bench.nominal.G;
    const Response missed = Response(G.points(), times(held, lqg_->reached())) - G * (loop.inverse * kick);
    Eigen::ArrayXd step = (bench.grid.z - 1).abs2().inverse();  // the power in a unit step
    step(0) = 0;
    const double load = ((G * loop.S).squared_norm() * step).maxCoeff();
    // A set point that is followed much faster than the loop can correct asks for large inputs, and trusts
    // the model blindly.
    const double fast_enough = 0.7 * held.norm() / bench.bandwidth(loop);
    const double tracking = (missed.squared_norm() * step).maxCoeff() + fast_enough * fast_enough;
    return 0.5 * std::log(load) + 0.35 * std::log(tracking) + 0.1 * std::log(kick.norm());
  }

  /// A double integrator's peak grows as 1 / √share, so that much is allowed. No clipped loop holds a mode
  /// that grows faster than the bandwidth that is left.
  double clipping_excess(const LawFactors& law, double bandwidth) const {
    constexpr double worst = 5;
    double excess = 0;
    for (const double share : {0.4, 0.15, 0.05, 0.015}) {
      if (share * bandwidth < 4 * bench_->growth) break;
      for (const double strength : {1.6, 1 / 1.6}) {
        excess = std::max(
            excess, bench_->clipped_peak(law, share, strength) * std::sqrt(share) / stressed_peak_limit);
        if (excess >= worst) return worst;
      }
    }
    return excess;
  }

  double price_of(double excess) const {
    return price_of_excess * std::max(0.0, std::log(excess / allowed_));
  }

  /// The uncertainty's limit is never relaxed, so passing it must cost more than any other excess. There is
  /// room for the peaks between the frequencies of the search.
  static double price_of_doubt(const TestBench& bench, const Response& input_noise, Trial& trial) {
    constexpr double price = 4, room = 0.95;
    const double uncertainty = bench.uncertainty(input_noise).maxCoeff();
    trial.doubt = uncertainty < unstable ? uncertainty / room : unstable;
    return price * std::max(0.0, std::log(uncertainty / uncertainty_aim)) +
           (trial.doubt <= 1 ? 0 : price_of_excess * std::log(10 * trial.doubt));
  }

  /// Lower bounds on a design's merit and doubt, as far as they are needed to rule it out.
  Trial sketched(const Knobs& knobs) {
    Trial trial{knobs, 0};
    const auto designed = law(knobs);
    if (!designed) return trial;
    const LawFactors parts = factors_of(knobs, *designed, *sketch_);
    const LoopResponse loop(parts, sketch_->nominal.G, sketch_->nominal.own_poles);
    trial.merit = slowness(*sketch_, *designed, loop) +
                  price_of(std::min(loop.complementary.maxCoeff() / nominal_peak_limit, unstable));
    if (!(trial.merit < best_.merit)) return trial;
    const Response on_corrected = (parts.X + parts.Y * sketch_->corrected.G).inverse().first;
    trial.merit += price_of_doubt(*sketch_, sketch_->input_noise(parts, on_corrected), trial);
    return trial;
  }

  /// Branch and bound: the designs are tested in the order of their sketches.
  void consider(const std::vector<Knobs>& designs) {
    std::multimap<double, Trial> bounds;
    for (const Knobs& knobs : designs) {
      if (const Trial bound = sketched(knobs); bound.merit < best_.merit) bounds.emplace(bound.merit, bound);
    }
    for (const auto& [merit, bound] : bounds) {
      if (merit < best_.merit && (bound.promises() || std::isinf(best_.merit))) test(bound.knobs);
    }
  }

  /// Takes the design if it is the best so far, and stops testing it as soon as it cannot be.
  void test(const Knobs& knobs) {
    const auto designed = law(knobs);
    const LawFactors parts = factors_of(knobs, *designed, *bench_);
    const ClosedLoop loop(parts, bench_->nominal);
    double slow = slowness(*bench_, *designed, loop) + (keep_weights_ ? std::abs(knobs[0]) : 0);
    Trial trial{knobs, 0};
    const auto still_best = [&](double excess) {
      trial.excess = std::max(trial.excess, excess < unstable ? excess : unstable);
      trial.merit = slow + price_of(trial.excess);
      return trial.merit < best_.merit && (trial.excess < unstable || std::isinf(best_.merit));
    };
    if (!still_best(loop.peaks.larger() / nominal_peak_limit)) return;
    const Index rivals = std::ssize(bench_->rivals);
    const auto passes = [&](Index test) {
      return still_best(
          test < rivals ? ClosedLoop(parts, bench_->rivals[test]).peaks.larger() / rival_peak_limit
                        : bench_->mistimed(parts, loop, test - rivals, trial.excess * stressed_peak_limit) /
                              stressed_peak_limit);
    };
    if (!tests_.empty() && !passes(tests_.front())) return;
    const ClosedLoop misfit(parts, bench_->corrected);
    const Response noise = bench_->input_noise(parts, misfit.inverse);
    slow += price_of_doubt(*bench_, noise, trial);
    slow += price_of_chatter * std::max(0.0, std::log(bench_->chatter(noise) / most_chatter_));
    if (!still_best(misfit.peaks.larger() / stressed_peak_limit)) return;
    const double clipping = std::max(0.0, std::log(clipping_excess(parts, bench_->bandwidth(loop))));
    // Where clipping can lose the plant, a step of the set point of the size seen in the data must not cause
    // it.
    const double danger = bench_->growth > 100 * bench_->grid.omega(1) ? 1 : std::min(clipping, 1.0);
    const double kick =
        designed->gain.middleCols(designed->order() + designed->pending(), designed->outputs()).norm();
    slow += price_of_clipping * (clipping + danger * std::max(0.0, std::log(kick / largest_kick)));
    for (const GriddedPlant& plant : bench_->sharpened) {
      if (!still_best(0)) return;
      const double excess = ClosedLoop(parts, plant).peaks.larger() / rival_peak_limit;
      slow += price_of_inverting * std::log(std::clamp(excess, 1.0, max_sensitivity_peak / rival_peak_limit));
    }
    for (auto test = tests_.begin() + (tests_.empty() ? 0 : 1); test != tests_.end(); ++test) {
      if (passes(*test)) continue;
      std::rotate(tests_.begin(), test, test + 1);  // it will probably stop the next design too
      return;
    }
    if (!still_best(0)) return;
    best_ = trial;
  }

  const Lqg* lqg_;
  const TestBench* bench_;
  const TestBench* sketch_;
  CostWeights weights_;
  bool keep_weights_;
  double most_chatter_;
  std::vector<Index> tests_;
  Knobs low_{}, high_{};
  double allowed_ = 1;
  Trial best_;
  std::map<double, std::optional<Eigen::MatrixXd>> gains_;
  std::map<Knobs, std::optional<Eigen::MatrixXd>> observers_;
  std::map<Knobs, std::optional<SchurForm>> forms_;
};

}  // namespace probedyn::detail
