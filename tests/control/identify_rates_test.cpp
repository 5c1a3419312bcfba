#include <array>
#include <cstdio>

#include "control/simulated_logs.hpp"
#include "support/catch.hpp"

namespace identify_rates_test {

using namespace probedyn;
using testing::Flaw;

struct Tally {
  int logs = 0;
  std::array<int, 3> verdicts{};
  int rescued = 0;  ///< certified and stable, with more than one lag
  int destabilised = 0;
  int covered = 0;
  int with_set = 0;

  int certified() const { return verdicts[0]; }

  void print(const char* name) const {
    std::printf(
        "%-14s logs %d certified %d (with lags %d, destabilising %d) insufficient %d inadequate %d covered "
        "%d/%d\n",
        name, logs, certified(), rescued, destabilised, verdicts[1], verdicts[2], covered, with_set);
  }
};

/// The truth in the lagged state: the further lags have no effect.
bool holds_truth(const Identification& result, const CredibleSet& set, const testing::SimulatedPlant& plant) {
  LaggedModel truth = result.fit.model;
  truth.coefficients.setZero();
  truth.coefficients.leftCols(truth.layout.states) = plant.logged_A();
  truth.coefficients.rightCols(truth.layout.inputs) = plant.logged_B();
  return contains(set, truth.A(), truth.B());
}

Tally survey(Flaw flaw, int logs, Index shortest, Index longest, Index most_states = 4,
             RobustMethod method = RobustMethod::sdp) {
  Tally tally{logs};
  Random random(static_cast<std::uint64_t>(flaw));
  for (int seed = 0; seed < logs; ++seed) {
    testing::SimulatedPlant plant(flaw, seed, most_states);
    const double ratio = static_cast<double>(longest) / static_cast<double>(shortest);
    const Recording log =
        plant.record(std::lround(static_cast<double>(shortest) * std::pow(ratio, random.uniform())));
    const auto result = identify(log, {.weights = plant.weights(), .method = method});
    REQUIRE(result);
    ++tally.verdicts.at(static_cast<std::size_t>(result->verdict));
    if (const auto& set = result->set; set && flaw == Flaw::none) {
      ++tally.with_set;
      tally.covered += holds_truth(*result, *set, plant) ? 1 : 0;
    }
    if (const auto& certificate = result->certificate) {
      const bool stable = plant.stabilised_by(result->fit.model.layout, certificate->policy.K);
      tally.destabilised += stable ? 0 : 1;
      tally.rescued += stable && result->fit.model.layout.lags > 1 ? 1 : 0;
    }
  }
  return tally;
}

TEST_CASE("logs that meet the assumptions are certified, and their sets hold the plant") {
  const Tally tally = survey(Flaw::none, 20, 300, 600, 3);
  CHECK(tally.certified() >= 18);
  CHECK(tally.covered >= 17);
  CHECK(tally.destabilised == 0);
}

TEST_CASE("lags rescue logs with sensor noise or a delay") {
  const Tally tally =
      survey(GENERATE(Flaw::sensor_noise, Flaw::delay), 4, 1000, 1000, 2, RobustMethod::riccati);
  CHECK(tally.rescued >= 2);
  CHECK(tally.destabilised == 0);
}

TEST_CASE("verdicts on logs that meet the assumptions", "[.long]") {
  const Tally tally = survey(Flaw::none, 2000, 500, 5000, 6);
  tally.print("500-5000");
  CHECK(tally.certified() >= 1800);
  CHECK(tally.covered >= 0.94 * tally.with_set);
  survey(Flaw::none, 2000, 40, 200).print("40-200");
  survey(Flaw::none, 200, 1000, 10'000, 16).print("16 states");
}

TEST_CASE("verdicts on logs that break the assumptions", "[.long]") {
  constexpr std::array names{"none", "sensor noise", "encoder", "delay", "saturation", "no dither"};
  for (const auto& [shortest, longest] : {std::pair{1000, 10'000}, std::pair{100, 1000}}) {
    for (std::size_t kind = 1; kind < names.size(); ++kind) {
      const Tally tally = survey(static_cast<Flaw>(kind), 200, shortest, longest);
      tally.print(names[kind]);
      CHECK(tally.destabilised <= 2);
    }
  }
}

}  // namespace identify_rates_test
