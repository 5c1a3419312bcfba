#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "probedyn/core/coordinates.hpp"
#include "probedyn/core/random.hpp"

namespace probedyn {

/// How hardware presents a plant.
struct Sampling {
  double dt = 0;                  ///< s
  double max_input = unlimited;   ///< each input is clipped to this size
  std::vector<Index> measured{};  ///< the states that have a sensor; the first half if empty
  std::vector<Index> angles{};    ///< the states whose readings wrap to [-pi, pi]
  double noise = 0;               ///< the standard deviation of each reading
  double resolution = 0;          ///< the step of each reading; 0 for none
  int delay = 0;                  ///< samples before an input acts
  int substeps = 4;               ///< of Runge-Kutta, in a sample
};

/// dx/dt = drift(x, u), with fixed sizes.
template <class P>
concept ContinuousPlant = requires(const P& plant, const typename P::State& x, const typename P::Input& u) {
  { plant.drift(x, u) } -> std::convertible_to<typename P::State>;
};

/// The drift of two joints, given the entries 00, 01 and 11 of their mass matrix and the forces on them.
inline Eigen::Vector4d accelerate(const Eigen::Vector4d& x, const Eigen::Vector3d& mass,
                                  const Eigen::Vector2d& force) {
  const double determinant = mass(0) * mass(2) - mass(1) * mass(1);
  return {x(2), x(3), (mass(2) * force(0) - mass(1) * force(1)) / determinant,
          (mass(0) * force(1) - mass(1) * force(0)) / determinant};
}

/// A plant in continuous time behind its sensors: held and delayed inputs, noise, quantisation and wrapping.
/// It starts at the plant's start(), or else at zero. It stands in for hardware, so it shares no integrator
/// with the models.
template <ContinuousPlant P>
class SampledPlant {
 public:
  using State = typename P::State;
  using Input = typename P::Input;

  State state = State::Zero();  ///< the truth

  explicit SampledPlant(const P& plant = {}, std::uint64_t seed = 0)
      : SampledPlant(plant, plant.sampling(), seed) {}

  SampledPlant(P plant, Sampling sampling, std::uint64_t seed = 0)
      : plant_(std::move(plant)),
        sampling_(std::move(sampling)),
        random_(seed, noise_stream),
        waiting_(std::max(sampling_.delay, 0), Input::Zero()) {
    for (Index i = 0, count = sampling_.measured.empty() ? state.size() / 2 : 0; i < count; ++i)
      sampling_.measured.push_back(i);
    if constexpr (requires { state = plant_.start(); }) state = plant_.start();
  }

  P& plant() { return plant_; }
  const Sampling& sampling() const { return sampling_; }

  Eigen::VectorXd read() {
    Eigen::VectorXd reading(sampling_.measured.size());
    for (Index s = 0; s < reading.size(); ++s) {
      const Index i = sampling_.measured[s];
      double value = state(i) + sampling_.noise * random_.normal();
      if (sampling_.resolution > 0) value = sampling_.resolution * std::round(value / sampling_.resolution);
      reading(s) = std::ranges::count(sampling_.angles, i) > 0 ? wrapped(value) : value;
    }
    return reading;
  }

  /// Sends u, waits for one sample, and reads.
  Eigen::VectorXd step(const Input& u) {
    waiting_.push_back(u.cwiseMax(-sampling_.max_input).cwiseMin(sampling_.max_input));
    const Input& acting = waiting_.front();
    const double h = sampling_.dt / sampling_.substeps;
    for (int done = 0; done < sampling_.substeps; ++done) {
      const State a = plant_.drift(state, acting), b = plant_.drift(state + h / 2 * a, acting);
      const State c = plant_.drift(state + h / 2 * b, acting), d = plant_.drift(state + h * c, acting);
      state += h / 6 * (a + 2 * (b + c) + d);
    }
    waiting_.pop_front();
    return read();
  }

 private:
  static constexpr std::uint64_t noise_stream = 2;

  P plant_;
  Sampling sampling_;
  Random random_;
  std::deque<Input> waiting_;
};

}  // namespace probedyn
