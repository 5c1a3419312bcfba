#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include "support/process.hpp"
#include "support/shared.hpp"
#include "support/statistics.hpp"

namespace robust_programs_test {
using nlohmann::json;
using testing::example;
using testing::matrix;

testing::Finished run_model(const json& model, std::vector<std::string> flags = {"--json"}) {
  const testing::Scratch scratch;
  flags.insert(flags.begin(), {example("robust_lqr"), scratch.write("model.json", model.dump())});
  return testing::run(flags);
}

json model_of(const json& entry) {
  json model;
  for (const char* key :
       {"A", "B", "Q", "R", "D", "sigma_w", "K", "Sigma", "epoch_lengths", "multipliers", "c_delta"}) {
    if (entry.contains(key)) model[key] = entry[key];
  }
  return model;
}

void check_case(const json& entry) {
  INFO(entry["name"]);
  const json expected =
      entry.value("expected", json{{"status", "optimal"}, {"cost", entry.value("cost", 0.0)}});
  const auto finished = run_model(model_of(entry));
  const json answer = json::parse(finished.out);
  REQUIRE(answer["status"] == expected["status"]);
  CHECK(finished.status == (expected["status"] == "optimal" ? 0 : 3));
  const auto close = [&](const char* key, double tolerance) {
    CHECK(answer[key].get<double>() / expected[key].get<double>() == Approx(1).epsilon(tolerance));
  };
  if (expected.contains("cost")) close("cost", 1e-6);
  if (expected.contains("lambda")) close("lambda", 1e-3);
  if (expected.contains("K")) {
    const Eigen::MatrixXd K = matrix(expected["K"]);
    CHECK((matrix(answer["K"]) - K).cwiseAbs().maxCoeff() < 1e-3 * K.cwiseAbs().maxCoeff());
  }
  if (expected["status"] == "optimal") return;
  CHECK_FALSE(answer.contains("K"));
  if (entry["critical_scale"].is_null()) {
    CHECK(answer["information_factor"].is_null());
  } else {
    CHECK(answer["information_factor"].get<double>() ==
          Approx(entry["critical_scale"].get<double>()).epsilon(1e-5));
  }
}

TEST_CASE("robust_lqr gives every reference case its status and cost") {
  for (const std::string name : {"robust_lqr", "worst_case_cost", "lookahead", "sdp_benchmark"}) {
    const json reference = testing::reference(name + ".json");
    for (const json& entry : reference["cases"]) check_case(entry);
  }
}

TEST_CASE("robust_lqr agrees with the numbers that Umenberger and others saved") {
  NEEDS_SHARED();
  for (const std::string name : {"robust_lqr", "worst_case_cost", "lookahead"}) {
    const json reference = testing::shared_reference(name + ".json");
    for (const json& entry : reference["cases"]) {
      if (entry["source"] == "authors_mosek") check_case(entry);
    }
  }
}

TEST_CASE("robust_lqr does the job that the keys ask for") {
  json model = {{"A", {{2}}}, {"B", {{1}}}, {"Q", {{0}}}, {"R", {{1}}}};
  CHECK(json::parse(run_model(model).out)["X"][0][0].get<double>() == Approx(3));
  model.update({{"Q", {{1}}}, {"gram", {{20, 0}, {0, 20}}}, {"c_delta", 1}, {"noise_covariance", {{1}}}});
  const json riccati = json::parse(run_model(model, {"--json", "--method", "riccati"}).out);
  CHECK(riccati["cost"].get<double>() == Approx(json::parse(run_model(model).out)["cost"].get<double>()));
  CHECK(riccati["worst_plant"]["cost"].get<double>() == Approx(riccati["cost"].get<double>()));

  const testing::Scratch scratch;
  model["epoch_lengths"] = {10, 100};
  CHECK(run_model(model, {"--out", scratch / "out"}).out.find("planned cost") != std::string::npos);
  CHECK(testing::read_file(scratch / "out/matrices.csv").find("Sigma,1,1,") != std::string::npos);
  CHECK(run_model(model, {"--method", "riccati"}).status == 2);
}

TEST_CASE("robust_lqr tells bad input from a problem without an answer") {
  const auto stuck = run_model({{"A", {{2}}}, {"B", {{0}}}, {"Q", {{1}}}, {"R", {{1}}}});
  CHECK(stuck.status == 3);
  CHECK(json::parse(stuck.out)["status"] == "not_stabilisable");
  const auto indefinite = run_model({{"A", {{2}}}, {"B", {{1}}}, {"Q", {{-1}}}, {"R", {{1}}}});
  CHECK(indefinite.status == 2);
  CHECK(indefinite.out.empty());
  CHECK(indefinite.err.find("not_semidefinite: Q") != std::string::npos);
}

json run_horizon(std::vector<std::string> flags) {
  flags.insert(flags.begin(), {example("receding_horizon"), "--json"});
  const auto finished = testing::run(flags);
  REQUIRE(finished.status == 0);
  return json::parse(finished.out)["methods"];
}

TEST_CASE("receding_horizon agrees with the authors' totals") {
  NEEDS_SHARED();
  const json published = testing::shared_reference("receding_horizon_published.json")["methods"];
  const json methods =
      run_horizon({"--trials", "100", "--protocol", "published", "--confidence", "chi-square"});
  for (const std::string method : {"nom", "rrl", "greedy"}) {
    for (const std::string total : {"true_cost", "worst_case_cost"}) {
      INFO(method << " " << total);
      const json& theirs = published[method]["total_" + total];
      const std::vector<double> ours = methods[method][total];
      const double mean = examples::mean(ours);
      double variance = 0;
      for (const double value : ours) variance += std::pow(value - mean, 2) / 99;
      const double score = (mean - theirs["mean"].get<double>()) /
                           std::hypot(std::sqrt(variance / 100), theirs["standard_error"].get<double>());
      CHECK((method == "rrl" ? score : std::abs(score)) < 3);
    }
  }
}

TEST_CASE("receding_horizon's exploration pays, and a trial depends on its seed alone") {
  const testing::Scratch scratch;
  const json methods = run_horizon({"--trials", "20", "--out", scratch / "out"});
  for (const char* total : {"true_cost", "worst_case_cost"})
    CHECK(examples::mean(methods["rrl"][total]) < examples::mean(methods["nom"][total]));
  CHECK(methods["rrl"]["coverage"] > 0.8);
  CHECK(std::filesystem::exists(scratch / "out/epochs.csv"));
  CHECK(run_horizon({"--trials", "1", "--seed", "7", "--threads", "1"})["greedy"]["true_cost"][0] ==
        methods["greedy"]["true_cost"][7]);
  CHECK(testing::run({example("receding_horizon"), "--delta", "1"}).status == 2);
  CHECK(testing::run({example("receding_horizon"), "--trials", "2", "--delta", "1e-200"}).status == 3);
}

TEST_CASE("the short robust-control examples run") {
  for (const char* name : {"data_to_gain", "background_planning"}) {
    const auto finished = testing::run({example(name)});
    CHECK(finished.status == 0);
    CHECK(finished.out.find("at most") != std::string::npos);
  }
}

}  // namespace robust_programs_test
