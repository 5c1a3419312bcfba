#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "probedyn/design/detail/model_sizes.hpp"
#include "probedyn/design/setting.hpp"
#include "probedyn/models/stepper.hpp"

namespace probedyn {

/// Independent inputs, uniform in the ball.
struct RandomInputs {
  template <DynamicsModel M>
  void choose(const Situation<M>& now, typename M::Input& excitation) const {
    now.random.fill_direction(excitation);
    excitation *= static_cast<typename M::Scalar>(
        std::pow(now.random.uniform(), 1 / static_cast<double>(excitation.size())));
  }

  void serialise(Archive auto& archive) { archive.expect(std::string("random")); }
};

struct HeldRandomOptions {
  double redraw = 0.1;            ///< the chance of a new input at each choice
  bool random_amplitude = false;  ///< uniform in the ball, in place of on its surface
};

/// A random input that is kept for a random time.
template <DynamicsModel M>
class HeldRandom {
 public:
  explicit HeldRandom(const M& model, const HeldRandomOptions& options = {})
      : built_for_(model), options_(options), held_(M::Input::Zero(model.inputs())) {}

  Outcome check(const M& model) const {
    return options_.redraw > 0 && options_.redraw <= 1
               ? built_for_.check(model)
               : Outcome(Status::invalid_option, "redraw must be above 0 and at most 1");
  }

  void choose(const Situation<M>& now, typename M::Input& excitation) {
    if (now.restarted || now.random.uniform() < options_.redraw) {
      options_.random_amplitude ? RandomInputs().choose(now, held_) : now.random.fill_direction(held_);
    }
    excitation = held_;
  }

  void serialise(Archive auto& archive) {
    archive.expect(std::string("held-random"), options_.redraw, options_.random_amplitude);
    archive(held_);
  }

 private:
  detail::ModelSizes built_for_;
  HeldRandomOptions options_;
  typename M::Input held_;
};

/// Spreads the trajectory over the state space: of several full-size inputs it takes the one whose predicted
/// next state is farthest from the mean of the last 100 states.
template <DynamicsModel M>
class Uniform {
 public:
  using Scalar = typename M::Scalar;

  explicit Uniform(const M& model)
      : built_for_(model),
        history_(Matrix<Scalar>::Zero(model.states(), 100)),
        stepper_(model),
        mean_(M::State::Zero(model.states())),
        next_(mean_),
        candidate_(M::Input::Zero(model.inputs())),
        input_(candidate_) {}

  Outcome check(const M& model) const { return built_for_.check(model); }

  void choose(const Situation<M>& now, typename M::Input& excitation) {
    history_.col(slot_) = now.x;
    slot_ = (slot_ + 1) % history_.cols();
    stored_ = std::min(stored_ + 1, history_.cols());
    mean_ = history_.rowwise().sum() / static_cast<Scalar>(stored_);

    const Index count = excitation.size() == 1 ? 2 : 8 * excitation.size();
    const double turn = now.random.uniform();
    Scalar farthest = 0;
    for (Index k = 0; k < count; ++k) {
      direction(k, count, turn, now.random);
      now.setting.input_for(now.x, candidate_, now.previous, input_);
      stepper_.advance(now.model, now.setting.dt * static_cast<Scalar>(now.setting.hold), next_ = now.x,
                       input_);
      const Scalar distance = (next_ - mean_).squaredNorm();
      if (k == 0 || distance > farthest) {
        farthest = distance;
        excitation = candidate_;
      }
    }
  }

  void serialise(Archive auto& archive) {
    archive.expect(std::string("uniform"));
    archive(history_, slot_, stored_);
  }

 private:
  /// Opposite pairs: evenly spaced on the circle for two inputs, and random otherwise.
  void direction(Index k, Index count, double turn, Random& random) {
    if (k % 2 == 1) {
      candidate_ *= -1;
    } else if (candidate_.size() == 2) {
      const double angle = std::numbers::pi * (turn + static_cast<double>(k) / static_cast<double>(count));
      candidate_(0) = static_cast<Scalar>(std::cos(angle));
      candidate_(candidate_.size() - 1) = static_cast<Scalar>(std::sin(angle));
    } else {
      random.fill_direction(candidate_);
    }
  }

  detail::ModelSizes built_for_;
  Matrix<Scalar> history_;
  Index slot_ = 0, stored_ = 0;
  Stepper<M> stepper_;
  typename M::State mean_, next_;
  typename M::Input candidate_, input_;
};

}  // namespace probedyn
