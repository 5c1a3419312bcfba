#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "probedyn/core/random.hpp"
#include "probedyn/loops/detail/joint_goal.hpp"
#include "probedyn/numerics/symmetric.hpp"

namespace probedyn::detail {

/// Moves that each start when the last is half done, so that no joint need rest between them.
struct Moves {
  static constexpr double duration = 0.7, interval = duration / 2;  ///< s
  static constexpr double peak_speed = 2.11;                        ///< of two, over the mean of one

  Approach latest, earlier = latest;

  void add_to(JointGoal& goal, double time) const { latest.add_to(goal, time), earlier.add_to(goal, time); }
  void serialise(Archive auto& archive) { archive(latest, earlier); }
};

/// Chooses where a robot's next move ends, so as to leave the least variance in its torques over all the
/// motions that its limits allow. That is tr(W P), for the covariance P and the mean W of y yᵀ over the
/// slopes y of those torques. It weighs one candidate in each call, so that no sample takes long: some at
/// random, and then the best with one joint drawn anew.
class MoveDesigner {
 public:
  using Signal = Eigen::VectorXd;

  /// Where each joint may end, and how fast it may go.
  struct Room {
    const Signal &low, &high, &speeds;
  };

  MoveDesigner(Index joints, int candidates, std::uint64_t seed)
      : candidates_(candidates),
        random_(seed, move_stream),
        move_{JointGoal(joints), 0, Moves::duration},
        moment_(joints),
        best_(moment_.q),
        end_(best_),
        u_(best_),
        slopes_(Eigen::MatrixXd::Zero(TorqueLearner::unknowns(joints), joints)),
        samples_(Eigen::MatrixXd::Zero(slopes_.rows(), instants * joints)),
        shifts_(samples_),
        weighted_(samples_),
        weights_(Eigen::MatrixXd::Zero(slopes_.rows(), slopes_.rows())),
        covariance_(weights_) {}

  /// Where the best so far ends.
  const Signal& best() const { return best_; }

  void begin(const Signal& from) { best_ = from, gain_ = -unlimited, weighed_ = 0; }

  /// Adds a random motion to W, until it has enough.
  void survey(const TorqueLearner& learner, const Room& room) {
    if (surveyed_ >= places) return;
    for (Index j = 0; j < u_.size(); ++j) {
      moment_.q(j) = random_.uniform(room.low(j), room.high(j));
      moment_.v(j) = room.speeds(j) * random_.uniform(-1, 1);
      moment_.a(j) = room.speeds(j) / Moves::interval * random_.uniform(-1, 1);
    }
    learner.slopes(moment_.q, moment_.v, moment_.a, slopes_);
    add_product(patch(weights_), patch(slopes_), patch(slopes_).transposed());
    ++surveyed_;
  }

  /// The moves under way end at `from`.
  void weigh(const TorqueLearner& learner, const InputSet<double>& inputs, const Moves& moves,
             const Signal& from, const Room& room) {
    if (weighed_ >= candidates_) return;
    if (weighed_ == 0) expect(learner, moves, from);
    draw(from, room);
    move_.first.rest_at(u_ = from - end_);
    for (Index k = 0; k < instants; ++k) {
      const double share = shares[k];
      moment_.rest_at(end_);
      move_.add_to(moment_, share * Moves::duration);
      moves.latest.add_to(moment_, moves.latest.start + Moves::interval + share * Moves::duration);
      learner.inputs_for(moment_.q, moment_.v, moment_.a, u_);
      for (Index j = 0; j < u_.size(); ++j) {
        if (u_(j) < torque_share * inputs.lowest(j) || u_(j) > torque_share * inputs.highest(j)) return;
      }
      take_sample(learner, k);
    }
    find_shifts(learner);
    write_product(weighted_, weights_, shifts_);
    const double gain = dot(weighted_.data(), shifts_.data(), shifts_.size());
    ++weighed_;
    if (gain > gain_) gain_ = gain, best_ = end_;
  }

  void serialise(Archive auto& archive) {
    archive.sized(random_, best_, weights_, covariance_, gain_, weighed_, surveyed_);
  }

 private:
  static constexpr std::uint64_t move_stream = 6;
  static constexpr Index instants = 3;
  // Of a move's time: the greatest acceleration, speed and braking.
  static constexpr std::array<double, instants> shares{0.21, 0.5, 0.79};
  static constexpr int places = 200, random_candidates = 10;
  static constexpr double least_share = 0.3, torque_share = 0.8;

  /// Sets the k-th block of samples_ to the slopes at moment_.
  void take_sample(const TorqueLearner& learner, Index k) {
    learner.slopes(moment_.q, moment_.v, moment_.a, slopes_);
    samples_.middleCols(k * u_.size(), u_.size()) = slopes_;
  }

  /// Sets shifts_ to the S for which samples_ would take S Sᵀ from P.
  void find_shifts(const TorqueLearner& learner) {
    const Index rows = samples_.rows();
    write_product(shifts_, covariance_, samples_);
    for (Index c = 0; c < samples_.cols(); ++c) {
      double* const shift = &shifts_(0, c);
      for (Index k = 0; k < c; ++k)
        add_scaled(shift, -dot(&shifts_(0, k), &samples_(0, c), rows), &shifts_(0, k), rows);
      const double variance =
          std::max(dot(shift, &samples_(0, c), rows), 0.0) + learner.usual_error(c % u_.size());
      set_scaled(shift, 1 / std::sqrt(variance), shift, rows);
    }
  }

  /// P as it will be when the next move starts.
  void expect(const TorqueLearner& learner, const Moves& moves, const Signal& from) {
    covariance_ = learner.covariance();
    for (Index k = 0; k < instants; ++k) {
      moment_.rest_at(from);
      moves.add_to(moment_, moves.latest.start + (static_cast<double>(k) + 0.5) / instants * Moves::interval);
      take_sample(learner, k);
    }
    find_shifts(learner);
    add_product(patch(covariance_), patch(weighted_ = -shifts_), patch(shifts_).transposed());
  }

  void draw(const Signal& from, const Room& room) {
    end_ = best_;
    const bool refines = weighed_ >= random_candidates;
    for (Index j = 0; j < from.size(); ++j) {
      if (refines && j != weighed_ % from.size()) continue;
      const double farthest = room.speeds(j) * Moves::duration / Moves::peak_speed;
      // The best moves have most joints at their limits.
      const double share = refines && random_.below(2) == 0 ? 1 : random_.uniform(least_share, 1);
      const double step = std::copysign(farthest * share, random_.uniform(-1, 1));
      const bool fits = from(j) + step >= room.low(j) && from(j) + step <= room.high(j);
      end_(j) = std::clamp(std::clamp(from(j) + (fits ? step : -step), room.low(j), room.high(j)),
                           from(j) - farthest, from(j) + farthest);
    }
  }

  int candidates_, weighed_ = 0, surveyed_ = 0;
  Random random_;
  Approach move_;
  JointGoal moment_;
  Signal best_, end_, u_;
  Eigen::MatrixXd slopes_, samples_, shifts_, weighted_;
  Eigen::MatrixXd weights_, covariance_;  // W and P
  double gain_ = -unlimited;
};

}  // namespace probedyn::detail
