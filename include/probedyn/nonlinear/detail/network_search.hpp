#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "probedyn/nonlinear/detail/network_start.hpp"
#include "probedyn/nonlinear/detail/windows.hpp"

namespace probedyn::detail {

/// What every network that is tried on one log shares.
struct NetworkTask {
  LinearPart linear;
  Scaling scaling;
  Batch batch;  ///< in the plant's units
  double dt = 1;
  Index horizon = 0;
  std::vector<NetworkShape> shapes{};
  std::uint64_t seed = 0;
  unsigned threads = 1;
  double effort = 1;
  Progress* progress = nullptr;

  Index rows() const { return rows_of(batch); }

  /// The most rows that any shape can be fitted to at once.
  Index most_rows() const {
    Index largest = 1;
    for (const NetworkShape& shape : shapes) largest = std::max(largest, shape.parameters(linear));
    return max_kept_slopes / (largest * linear.noise.size());
  }

  /// Sets a fit on the whole log.
  void use_log(NetworkShooting& fit, Index fold = HeldOut::folds - 1) const {
    fit.use(windows_of(fit.fitted, batch, horizon, most_rows()), held_out(fold));
  }

  /// A short log is held out in five blocks or more, so that they sample all of it.
  HeldOut held_out(Index fold = HeldOut::folds - 1) const {
    return {std::max<Index>(rows() / (HeldOut::folds * HeldOut::folds), 1), fold};
  }

  /// Start number k. Each has its own weights, and the shapes take turns.
  NetworkShooting start(std::size_t k) const {
    return network_start(linear, scaling, dt, shapes[k % shapes.size()], Random(seed, k));
  }

  NetworkShooting linear_start() const { return network_start(linear, scaling, dt, {}, Random()); }
};

/// The least fall of a score that counts as one.
inline constexpr double worthwhile_score = 0.01;

inline double held_out_score(const NetworkShooting& fit) { return score_of(fit.held_out_error()); }

/// Sets the noise that the fit's Kalman filter assumes, from its errors.
inline void set_noise(NetworkShooting& fit) {
  Imperfections& flaws = fit.fitted.imperfections;
  constexpr double process_share = 0.1;
  const Eigen::ArrayXd squares = output_spreads(fit.fitted).square();
  const Eigen::ArrayXd shares = (fit.fitted_error() / squares).min(1);
  flaws.sensor = shares * squares;
  flaws.process = process_share * shares.mean() * fit.fitted.model.output_scale().cwiseAbs2();
}

/// How long a network may be trained.
struct Allowance {
  double iterations;
  double work;   ///< in multiplications
  double share;  ///< of the whole fit, for its progress
};

/// Iterates until the held-out error has stopped falling, and goes back to where it was least.
inline void train(NetworkShooting& fit, const Allowance& allowance, Progress& progress) {
  constexpr int fewest = 3, patience = 25;
  const int most = static_cast<int>(
      std::clamp<double>(allowance.work / fit.iteration_work(), fewest, allowance.iterations));
  NetworkShooting best = fit;
  double bar = held_out_score(fit);
  int done = 0;
  for (int last_gain = 0; done < most && done < last_gain + patience; ++done) {
    fit.iterate();
    progress.add(allowance.share / most);
    if (held_out_score(fit) < held_out_score(best)) best = fit;
    if (held_out_score(fit) < bar - worthwhile_score) bar = held_out_score(fit), last_gain = done;
  }
  progress.add(allowance.share * (most - done) / most);
  fit = std::move(best);
  set_noise(fit);
}

inline void keep_best(std::vector<NetworkShooting>& fits, std::size_t count) {
  while (fits.size() > count) fits.erase(std::ranges::max_element(fits, {}, held_out_score));
}

/// One round of a race: so many networks train on so many rows.
struct Round {
  std::size_t runners;
  Index rows;
  int iterations;
  double work;  ///< of all together
};

/// Successive halving: many starts train briefly on part of the batch, and the best on ever more of it.
inline NetworkShooting race(const NetworkTask& task, std::vector<NetworkShooting> fits, const Batch& batch,
                            std::span<const Round> rounds, double share) {
  double all_work = 0;
  for (const Round& round : rounds) all_work += round.work;
  for (const Round& round : rounds) {
    keep_best(fits, round.runners);
    const auto runners = static_cast<double>(fits.size());
    const Index rows = std::min(round.rows, task.most_rows());
    parallel_for(fits.size(), task.threads, [&](std::size_t k) {
      NetworkShooting& fit = fits[k];
      fit.threads = std::max(task.threads / static_cast<unsigned>(fits.size()), 1U);
      if (fit.rows() < std::min(rows, rows_of(batch)))
        fit.use(windows_of(fit.fitted, batch, task.horizon, rows), {rows_of(batch)});
      train(fit,
            {round.iterations * std::max(task.effort, 1.0), task.effort * round.work / runners,
             share * round.work / all_work / runners},
            *task.progress);
    });
  }
  keep_best(fits, 1);
  return std::move(fits.front());
}

inline NetworkShooting fit_long_log(const NetworkTask& task) {
  constexpr std::array rounds{Round{8, 8'000, 30, 1.4e11}, Round{4, 16'000, 40, 1.2e11},
                              Round{2, 32'000, 60, 1.3e11}, Round{1, 120'000, 200, 1.3e11}};
  std::vector<NetworkShooting> fits;
  fits.reserve(rounds[0].runners);
  while (fits.size() < rounds[0].runners) fits.push_back(task.start(fits.size()));
  return race(task, std::move(fits), task.batch, rounds, 1);
}

}  // namespace probedyn::detail
