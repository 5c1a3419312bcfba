#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "probedyn/io/model_json.hpp"

namespace bench {

/// A look-ahead program with its known optimum.
struct Case {
  std::string name;
  probedyn::CredibleSet set;
  probedyn::CostWeights weights;
  std::vector<double> lengths;
  std::vector<double> multipliers;
  double cost;
};

inline std::vector<Case> read_cases(const std::filesystem::path& path) {
  std::vector<Case> cases;
  const auto file = nlohmann::ordered_json::parse(std::ifstream(path));
  for (auto entry : file.at("cases")) {
    const std::string name = entry.at("name");
    const double cost = entry.at("cost");
    entry.erase("name");
    entry.erase("cost");
    const probedyn::ModelFile model = *probedyn::model_from_json(entry);
    cases.push_back({name, model.set, model.weights, model.epoch_lengths,
                     model.multipliers.value_or(std::vector<double>{}), cost});
  }
  return cases;
}

}  // namespace bench
