#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "probedyn/control/greedy_dither.hpp"
#include "probedyn/control/lqr.hpp"
#include "probedyn/loops/receding_horizon.hpp"

/// The experiment of Umenberger, Ferizbegovic, Schön and Hjalmarsson, "Robust exploration in linear quadratic
/// reinforcement learning".
namespace examples::horizon {

using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;

inline constexpr Index epochs = 10;
inline constexpr Index epoch_length = 100;
inline constexpr double sigma_w = 0.5;

struct Plant {
  MatrixXd A{{1.1, 0.5, 0}, {0, 0.9, 0.1}, {0, -0.2, 0.8}};
  MatrixXd B{{0, 1}, {0.1, 0}, {0, 2}};
  MatrixXd noise_covariance = sigma_w * sigma_w * MatrixXd::Identity(3, 3);
  CostWeights weights{MatrixXd::Identity(3, 3), MatrixXd{{0.1, 0}, {0, 1}}};

  VectorXd step(const VectorXd& x, const VectorXd& u, Random& noise) const {
    return A * x + B * u + sigma_w * noise.normal(3, 1);
  }
};

struct Settings {
  Confidence confidence;
  bool published = false;  ///< each epoch starts from zero, and its last transition is not learned from
};

enum Method { nom, rrl, greedy };
inline const std::array<std::string, 3> method_names = {"nom", "rrl", "greedy"};

struct Epoch {
  double true_cost;        ///< the length times the policy's long-run cost on the true plant
  double worst_case_cost;  ///< the length times its bound on the set at the epoch's start
  double information;      ///< of that set
  bool covered;            ///< that set holds the true plant
  bool kept_policy;        ///< planning failed, so the last policy went on
};

/// The epochs of each method; none if the initial data allow no certificate.
using Trial = std::array<std::vector<Epoch>, 3>;

enum Stream : std::uint64_t { initial_stream, noise_stream };

/// The fifth transition of each of 500 open-loop runs from rest, under white inputs.
inline LeastSquares initial_data(const Plant& plant, std::uint64_t seed) {
  Random random(seed, initial_stream);
  auto data = LeastSquares::for_plant(3, 2);
  for (int run = 0; run < 500; ++run) {
    VectorXd x = VectorXd::Zero(3);
    for (int t = 0; t < 4; ++t) x = plant.step(x, random.normal(2, 1), random);
    const VectorXd u = random.normal(2, 1);
    if (data.add(x, u, plant.step(x, u, random)) != Status::ok)
      throw std::runtime_error("the plant diverged");
  }
  return data;
}

inline Epoch assess(const Plant& plant, const CredibleSet& set, const CertifiedPolicy& running,
                    bool kept_policy) {
  constexpr double unbounded = std::numeric_limits<double>::infinity();
  const auto cost = policy_cost(plant.A, plant.B, plant.noise_covariance, plant.weights, running.policy);
  const auto bound = kept_policy ? worst_case_cost(set, plant.weights, running.policy) : running;
  return {cost ? epoch_length * *cost : unbounded, bound ? epoch_length * bound->cost : unbounded,
          *information(set), contains(set, plant.A, plant.B), kept_policy};
}

inline void run_epoch(const Plant& plant, const Settings& settings, RecedingHorizon& loop, VectorXd& x,
                      Random& noise) {
  if (settings.published) x.setZero();
  VectorXd u(2);
  for (Index t = 0; t < epoch_length; ++t) {
    if (settings.published && t + 1 == epoch_length) return loop.skip();
    if (loop.propose(x, u) != Status::ok) throw std::runtime_error("the plant diverged");
    const VectorXd next = plant.step(x, u, noise);
    if (loop.observe(x, u, next) != Status::ok) throw std::runtime_error("the plant diverged");
    x = next;
  }
}

/// The methods share the initial data and the process noise. `greedy` may spend what `rrl` did in each epoch.
inline Trial run_trial(const Settings& settings, std::uint64_t seed) {
  const Plant plant;
  const LeastSquares data = initial_data(plant, seed);
  Trial trial;
  for (const Method method : {nom, rrl, greedy}) {
    auto loop = RecedingHorizon(data, {.weights = plant.weights,
                                       .noise_covariance = plant.noise_covariance,
                                       .epoch_lengths = std::vector<Index>(epochs, epoch_length),
                                       .strategy = method == rrl ? EpochStrategy::rrl : EpochStrategy::nom,
                                       .confidence = settings.confidence,
                                       .seed = 3 * seed + method});
    Random noise(seed, noise_stream);
    VectorXd x = VectorXd::Zero(3);
    for (Index epoch = 0; epoch < epochs; ++epoch) {
      const EpochSnapshot snapshot = loop.snapshot();
      const auto set = snapshot.set();
      if (!set) throw std::runtime_error(set.message());
      const auto budget = [&] { return trial[rrl][epoch].worst_case_cost / epoch_length; };
      const Status adopted =
          loop.adopt(method == greedy ? EpochPlan(epoch, greedy_dither(*set, plant.weights, budget()))
                                      : plan_epoch(snapshot, *set));
      if (loop.policy_epoch() < 0) return {};
      trial[method].push_back(assess(plant, *set, loop.policy(), adopted != Status::ok));
      run_epoch(plant, settings, loop, x, noise);
    }
  }
  return trial;
}

}  // namespace examples::horizon
