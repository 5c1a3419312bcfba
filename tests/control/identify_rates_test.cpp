#include <array>
#include <cstdio>

#include "control/simulated_logs.hpp"
#include "support/catch.hpp"

namespace identify_rates_test {

using namespace probedyn;
using testing::Flaw;

struct Tally {
  int logs = 0;
  std::array<int, 4> verdicts{};
  int rescued = 0;  ///< certified and stable, with more than one lag
  int destabilised = 0;
  int covered = 0;
  int with_set = 0;

  int certified() const { return verdicts[0]; }

  void add(const Certification& result, const auto& stabilises) {
    ++verdicts.at(static_cast<std::size_t>(result.verdict));
    if (!result.certificate) return;
    const bool stable = stabilises(result.certificate->policy.K);
    destabilised += stable ? 0 : 1;
    rescued += stable && result.fit.model.layout.lags > 1 ? 1 : 0;
  }

  void print(const char* name) const {
    std::printf(
        "%-14s logs %d certified %d (with lags %d, destabilising %d) validated %d insufficient %d inadequate "
        "%d covered "
        "%d/%d\n",
        name, logs, certified(), rescued, destabilised, verdicts[3], verdicts[1], verdicts[2], covered,
        with_set);
  }
};

/// The truth in the lagged state: the further lags have no effect.
LaggedModel padded(const Certification& result, const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
  LaggedModel truth = result.fit.model;
  truth.coefficients.setZero();
  truth.coefficients.leftCols(A.cols()) = A;
  truth.coefficients.rightCols(B.cols()) = B;
  return truth;
}

/// `whole` runs identify(), and not only the proof.
Tally survey(bool whole, Flaw flaw, int logs, Index shortest, Index longest, Index most_states = 4,
             std::optional<RobustMethod> method = {}) {
  Tally tally{logs};
  Random random(static_cast<std::uint64_t>(flaw));
  for (int seed = 0; seed < logs; ++seed) {
    testing::SimulatedPlant plant(flaw, seed, most_states);
    const double ratio = static_cast<double>(longest) / static_cast<double>(shortest);
    const Recording log =
        plant.record(std::lround(static_cast<double>(shortest) * std::pow(ratio, random.uniform())));
    const IdentifyOptions options{.weights = plant.weights(), .method = method};
    const Certification result = whole ? *identify(log, options) : *certify(log, options);
    tally.add(result,
              [&](const Eigen::MatrixXd& K) { return plant.stabilised_by(result.fit.model.layout, K); });
    if (const auto& set = result.set; set && flaw == Flaw::none) {
      const LaggedModel truth = padded(result, plant.logged_A(), plant.logged_B());
      ++tally.with_set;
      tally.covered += contains(*set, truth.A(), truth.B()) ? 1 : 0;
    }
  }
  return tally;
}

TEST_CASE("logs that meet the assumptions are certified, and their sets hold the plant") {
  const Tally tally = survey(false, Flaw::none, 20, 300, 600, 3);
  CHECK(tally.certified() >= 18);
  CHECK(tally.covered >= 17);
  CHECK(tally.destabilised == 0);
}

TEST_CASE("short logs that meet the assumptions are seldom taken for flawed ones") {
  const Tally tally = survey(false, Flaw::none, 20, 100, 160, 4, RobustMethod::riccati);
  CHECK(tally.rescued + tally.verdicts[2] <= 2);
}

TEST_CASE("lags rescue logs with sensor noise or a delay") {
  const Tally tally =
      survey(false, GENERATE(Flaw::sensor_noise, Flaw::delay), 4, 1000, 1000, 2, RobustMethod::riccati);
  CHECK(tally.rescued >= 2);
  CHECK(tally.destabilised == 0);
}

/// An unstable scalar plant under feedback, whose sensor noise may be many times its motion.
Tally survey_drowned_plants(int logs) {
  Tally tally{logs};
  for (int seed = 0; seed < logs; ++seed) {
    Random random(seed, 1);
    const auto draw = [&](double low, double high) { return low * std::pow(high / low, random.uniform()); };
    const double a = 1 + draw(0.005, 0.2);
    const double b = draw(0.05, 1);
    const double gain = (1 - a - draw(0.05, 0.5)) / b;
    const Eigen::Vector3d sizes{{draw(0.05, 1), draw(0.2, 2), draw(0.02, 0.3)}};  // sensor, dither, process
    Recording log(1, 1);
    double x = 0;
    for (Index t = std::lround(draw(200, 4000)); t > 0; --t) {
      const Vector<double, 1> y(x + sizes(0) * random.normal());
      const Vector<double, 1> u(gain * y(0) + sizes(1) * random.normal());
      static_cast<void>(log.add(y, u));
      x = a * x + b * u(0) + sizes(2) * random.normal();
    }
    const Identification result = *identify(log, {.method = RobustMethod::riccati});
    const LaggedModel truth = padded(result, Eigen::MatrixXd{{a}}, Eigen::MatrixXd{{b}});
    tally.add(result,
              [&](const Eigen::MatrixXd& K) { return testing::is_stable(truth.A() + truth.B() * K); });
  }
  return tally;
}

TEST_CASE("verdicts on unstable plants drowned in sensor noise", "[.long]") {
  const Tally tally = survey_drowned_plants(200);
  tally.print("drowned");
  CHECK(tally.destabilised == 0);
}

TEST_CASE("verdicts on logs that meet the assumptions", "[.long]") {
  const Tally tally = survey(true, Flaw::none, 500, 500, 5000, 6);
  tally.print("500-5000");
  CHECK(tally.certified() >= 450);
  CHECK(tally.covered >= 0.95 * tally.with_set);
  CHECK(tally.destabilised == 0);
  const Tally brief = survey(true, Flaw::none, 500, 40, 200);
  brief.print("40-200");
  const Tally wide = survey(true, Flaw::none, 50, 1000, 10'000, 16);
  wide.print("16 states");
  CHECK(brief.destabilised + wide.destabilised == 0);
  CHECK(wide.certified() >= 45);
}

TEST_CASE("verdicts on logs that break the assumptions", "[.long]") {
  constexpr std::array names{"none", "sensor noise", "encoder", "delay", "saturation", "no dither"};
  for (std::size_t kind = 1; kind < names.size(); ++kind) {
    const Tally tally = survey(true, static_cast<Flaw>(kind), 50, 200, 5000);
    tally.print(names[kind]);
    CHECK(tally.destabilised == 0);
  }
}

}  // namespace identify_rates_test
