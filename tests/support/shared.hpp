#pragma once

#include <Eigen/Core>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "support/catch.hpp"

/// Starts a test that reads third-party data, which users do not have.
#define NEEDS_SHARED() \
  SKIP_UNLESS(std::filesystem::exists(testing::shared("reference")), "no third-party data")

namespace testing {

inline std::filesystem::path shared(const std::string& relative) {
  return std::filesystem::path(PROBEDYN_SHARED_DIR) / relative;
}

/// A file of tests/reference.
inline nlohmann::json reference(const std::string& name) {
  return nlohmann::json::parse(std::ifstream(PROBEDYN_SOURCE_DIR "/tests/reference/" + name));
}

inline nlohmann::json shared_reference(const std::string& name) {
  return nlohmann::json::parse(std::ifstream(shared("reference/" + name)));
}

/// A row-major nested array as a matrix, or a flat array as a column.
inline Eigen::MatrixXd matrix(const nlohmann::json& rows) {
  const bool nested = rows.at(0).is_array();
  Eigen::MatrixXd result(rows.size(), nested ? rows[0].size() : 1);
  for (Eigen::Index i = 0; i < result.rows(); ++i) {
    for (Eigen::Index j = 0; j < result.cols(); ++j)
      result(i, j) = (nested ? rows[i][j] : rows[i]).get<double>();
  }
  return result;
}

}  // namespace testing
