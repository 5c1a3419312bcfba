#pragma once

#include <cstdio>
#include <stdexcept>
#include <string>

#include "probedyn/core/result.hpp"
#include "probedyn/core/types.hpp"
#include "timing.hpp"

namespace benchmarks {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// A failed call must not pass for a fast one.
inline bool require(const probedyn::Outcome& outcome) {
  if (!outcome) throw std::runtime_error(outcome.message);
  return true;
}

/// One line for each feature and size.
class Table {
 public:
  Json json;

  Table() { std::printf("%-40s %8s %-11s %12s %12s\n", "feature", "size", "", "mean us", "longest us"); }

  /// Each step that `run` times stands for `batch` calls. Returns the line's JSON.
  template <std::invocable<Laps&> Run>
  Json& add(const std::string& feature, Index size, const char* unit, Run run, int batch = 1) {
    const std::vector<double> times = least_times(run);
    const double mean = examples::mean(times) / batch, longest = examples::quantile(times, 1) / batch;
    std::printf("%-40s %8ld %-11s %12.3f %12.3f\n", feature.c_str(), static_cast<long>(size), unit, mean,
                longest);
    std::fflush(stdout);
    return json["features"].emplace_back(Json{
        {"feature", feature}, {"size", size}, {"unit", unit}, {"mean_us", mean}, {"longest_us", longest}});
  }

  /// For a call that is one step by itself.
  template <std::invocable Call>
  void add_call(const std::string& feature, Index size, const char* unit, Call call) {
    add(feature, size, unit, [&](Laps& laps) { laps.step([&] { return require(call()); }); });
  }

  /// For a call that is too quick for the clock.
  template <std::invocable Call>
  void add_quick(const std::string& feature, Index size, const char* unit, Call call) {
    constexpr int batch = 20, steps = 100;
    const auto calls = [&] {
      for (int done = 0; done < batch; ++done) call(), benchmark::ClobberMemory();
      return batch;
    };
    const auto run = [&](Laps& laps) {
      for (int t = 0; t < steps; ++t) laps.step(calls);
    };
    add(feature, size, unit, run, batch);
  }
};

}  // namespace benchmarks
