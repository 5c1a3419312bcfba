#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <utility>
#include <vector>

#include "probedyn/core/box.hpp"
#include "probedyn/core/random.hpp"

namespace probedyn {

/// How a plant is sampled and driven.
struct PlantSettings {
  double dt = 0;                ///< s
  double sigma = 0;             ///< deviation of the noise added to each state at each step
  double gamma = 0;             ///< |u| <= gamma
  std::vector<double> start{};  ///< the first state
  Box saturation{};             ///< the state is clamped to this box after it is reported
};

/// A simulated system: a continuous-time drift f(x, u), and its usual settings.
template <class P>
concept Plant = Real<typename P::State::Scalar> &&
                requires(const P& plant, const typename P::State& x, const typename P::Input& u) {
                  { plant.drift(x, u) } -> std::convertible_to<typename P::State>;
                  { plant.settings() } -> std::convertible_to<PlantSettings>;
                };

/// Steps x' = x + dt f(x, u) + sigma N(0, I).
template <Plant P>
class Simulator {
 public:
  using State = typename P::State;
  using Input = typename P::Input;
  using Scalar = typename State::Scalar;

  explicit Simulator(const P& plant, std::uint64_t seed = 0) : Simulator(plant, plant.settings(), seed) {}

  Simulator(P plant, PlantSettings settings, std::uint64_t seed = 0)
      : plant_(std::move(plant)),
        settings_(std::move(settings)),
        state_(State::Zero(State::SizeAtCompileTime == Dynamic ? std::ssize(settings_.start)
                                                               : Index{State::SizeAtCompileTime})),
        saturation_(settings_.saturation, state_.size()),
        random_(seed, noise_stream),
        status_(validate()) {
    if (status_ == Status::ok)
      state_ = Eigen::VectorXd::Map(settings_.start.data(), state_.size()).template cast<Scalar>();
  }

  Status status() const { return status_; }  ///< why the settings cannot be used, if so
  const PlantSettings& settings() const { return settings_; }
  const State& state() const { return state_; }

  /// Applies u, shortened to gamma if it is longer. `next` is the state before it is clamped; state() is
  /// after.
  Status step(const Input& u, State& next) {
    if (status_ != Status::ok) return status_;
    if (!u.allFinite()) return Status::non_finite;
    const auto gamma = static_cast<Scalar>(settings_.gamma);
    const Scalar length = u.norm();
    next =
        state_ + static_cast<Scalar>(settings_.dt) *
                     (length > gamma ? plant_.drift(state_, u * (gamma / length)) : plant_.drift(state_, u));
    if (settings_.sigma > 0) {
      for (Scalar& entry : next) entry += static_cast<Scalar>(settings_.sigma * random_.normal());
    }
    state_ = next;
    saturation_.clamp(state_);
    return Status::ok;
  }

  void serialise(Archive auto& archive) { archive(state_, random_); }

 private:
  static constexpr std::uint64_t noise_stream = 2;

  Status validate() const {
    if (!(settings_.dt > 0 && std::isfinite(settings_.dt))) return Status::invalid_time_step;
    if (!(settings_.gamma > 0)) return Status::invalid_input_bound;
    if (!(settings_.sigma >= 0 && std::isfinite(settings_.sigma))) return Status::invalid_option;
    if (std::ssize(settings_.start) != state_.size()) return Status::wrong_size;
    return settings_.saturation.check("saturation", state_.size()).status;
  }

  P plant_;
  PlantSettings settings_;
  State state_;
  Bounds<Scalar, State::SizeAtCompileTime> saturation_;
  Random random_;
  Status status_;
};

}  // namespace probedyn
