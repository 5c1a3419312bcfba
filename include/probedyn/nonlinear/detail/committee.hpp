#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/nonlinear/detail/network_search.hpp"

// Networks that fit a short log equally well differ widely beyond it, and its held-out rows are too few to
// tell which is right. Their consensus is better than most of them. So one network is taught that, on made-up
// inputs.

namespace probedyn::detail {

struct Committee {
  std::vector<NetworkShooting> members;
  Index networks = 0;  ///< the members that are not the linear model
  /// Mean squares on the rows that each was kept from.
  Eigen::ArrayXd held_out_error, linear_error;
};

/// The best few starts for each fold of the held-out rows. The linear model takes the seat of one that it
/// beats.
inline Committee elect(const NetworkTask& task, double share) {
  constexpr std::size_t folds = HeldOut::folds, starts_for_a_seat = 4;
  constexpr double most_starts = 16, iterations = 100, usual_iterations = 40, usual_work = 3e11;
  NetworkShooting sample = task.start(task.shapes.size() / 2);
  task.use_log(sample);
  const double work = task.effort * usual_work,
               affordable = work / (folds * usual_iterations * sample.iteration_work());
  const auto starts =
      static_cast<std::size_t>(std::max(std::min(affordable, task.effort * most_starts), 1.0));
  const std::size_t jobs = folds * starts, seats = (starts + starts_for_a_seat - 1) / starts_for_a_seat;

  std::vector<std::vector<NetworkShooting>> fits(folds);
  for (std::size_t k = 0; k < jobs; ++k) fits[k / starts].push_back(task.start(k));
  parallel_for(jobs, task.threads, [&](std::size_t k) {
    NetworkShooting& fit = fits[k / starts][k % starts];
    task.use_log(fit, static_cast<Index>(k / starts));
    train(fit, {iterations, work / static_cast<double>(jobs), share / static_cast<double>(jobs)},
          *task.progress);
  });

  const Eigen::ArrayXd zeros = Eigen::ArrayXd::Zero(task.linear.noise.size());
  Committee committee{{}, 0, zeros, zeros};
  for (std::size_t fold = 0; fold < folds; ++fold) {
    NetworkShooting linear = task.linear_start();
    task.use_log(linear, static_cast<Index>(fold));
    committee.linear_error += linear.held_out_error() / static_cast<double>(folds);
    keep_best(fits[fold], seats);
    for (const NetworkShooting& fit : fits[fold]) {
      const bool better = held_out_score(fit) < held_out_score(linear) - worthwhile_score;
      committee.networks += better ? 1 : 0;
      committee.members.push_back(better ? fit : linear);
      committee.held_out_error +=
          committee.members.back().held_out_error() / static_cast<double>(folds * seats);
    }
  }
  return committee;
}

/// Pieces of the log's inputs in a new order, some of them backwards, and each a little larger or smaller.
inline Eigen::MatrixXd made_up_inputs(const NetworkTask& task, Index length, Random& random) {
  constexpr double stretch = 0.2;
  const Index m = task.linear.B.cols();
  const Eigen::VectorXd centre = task.scaling.centre.tail(m);
  Eigen::MatrixXd u(m, length);
  for (Index t = 0; t < length;) {
    const Segment& from = task.batch[random.below(std::ssize(task.batch))];
    const Index count = std::min(1 + random.below((from.length() + 1) / 2), length - t);
    const Index first = random.below(from.length() - count + 1);
    const bool backwards = random.below(2) == 0;
    const double gain = 1 + random.uniform(-stretch, stretch);
    for (Index k = 0; k < count; ++k)
      u.col(t++) = centre + gain * (from.u.col(first + (backwards ? count - 1 - k : k)) - centre);
  }
  return u;
}

/// The mean of the middle half of the members' free runs, from a random row of the log under made-up inputs.
/// It ends where they no longer agree, or leave the region of the data.
inline Segment consensus(const NetworkTask& task, const Committee& committee, Index length, Random& random) {
  constexpr double widest_disagreement = 0.5, farthest = 5;  // in spreads of an output
  const Index p = task.linear.noise.size(), count = std::ssize(committee.members), quarter = count / 4;
  const Segment& origin = task.batch[random.below(std::ssize(task.batch))];
  const Index lead = warm_up_rows(origin.length()), row = lead + random.below(origin.length() - lead);
  Segment made{Eigen::MatrixXd(p, length), made_up_inputs(task, length, random)};
  Eigen::MatrixXd runs(count, p * length);
  for (Index k = 0; k < count; ++k) {
    Follower follower(committee.members[k].fitted);
    follower.arrive_at(origin, row);
    Eigen::VectorXd x = follower.state();
    for (Index t = 0; t < length; ++t) {
      for (Index s = 0; s < p; ++s) runs(k, t * p + s) = std::isnan(x(s)) ? HUGE_VAL : x(s);
      follower.advance(x, made.u.col(t));
    }
  }
  for (Index column = 0; column < runs.cols(); ++column) {
    const Index s = column % p, t = column / p;
    std::sort(&runs(0, column), &runs(0, column) + count);
    const auto middle = runs.col(column).segment(quarter, count - 2 * quarter);
    made.y(s, t) = middle.mean();
    const double spread = task.scaling.spread(s);
    if (middle(middle.size() - 1) - middle(0) <= widest_disagreement * spread &&
        std::abs(made.y(s, t) - task.scaling.centre(s)) <= farthest * spread)
      continue;
    return {made.y.leftCols(t), made.u.leftCols(t)};
  }
  return made;
}

/// The log, and then the committee's runs.
inline Batch lessons(const NetworkTask& task, const Committee& committee) {
  const auto made_up_rows = static_cast<Index>(8'000 * std::clamp(task.effort, 0.25, 4.0));
  constexpr Index longest = 400, shortest = 10, most_runs = 200;
  Batch batch = task.batch;
  if (task.linear.K.size() > 0) return batch;  // made-up inputs would not hold such a plant
  Random random(task.seed, ~std::uint64_t{0});
  for (Index run = 0, rows = 0; run < most_runs && rows < made_up_rows; ++run) {
    Segment made = consensus(task, committee, std::min(task.horizon, longest), random);
    if (made.length() < shortest) continue;
    rows += made.length();
    batch.push_back(std::move(made));
  }
  return batch;
}

/// Races the members that are nearest to the lessons already.
inline NetworkShooting distil(const NetworkTask& task, const Committee& committee, const Batch& lessons,
                              double share) {
  constexpr Index all = 120'000;
  constexpr std::array rounds{Round{6, all, 15, 4e10}, Round{2, all, 60, 6e10}};
  std::vector<NetworkShooting> fits = committee.members;
  parallel_for(fits.size(), task.threads, [&](std::size_t k) {
    fits[k].use(windows_of(fits[k].fitted, lessons, task.horizon, task.most_rows()), {all});
  });
  return race(task, std::move(fits), lessons, rounds, share);
}

}  // namespace probedyn::detail
