#pragma once

#include <cstdio>
#include <stdexcept>
#include <string>
#include <utility>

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

  /// `key` names the list in the JSON.
  explicit Table(std::string key) : key_(std::move(key)) {
    std::printf("%-40s %8s %-11s %12s %12s\n", "feature", "size", "", "mean us", "longest us");
  }

  /// Each step that `run` times stands for `batch` calls. Returns the line's JSON.
  template <std::invocable<Laps&> Run>
  Json& add(const std::string& feature, Index size, const char* unit, Run run, int batch = 1) {
    return add_times(feature, size, unit, least_times(run), batch);
  }

  Json& add_times(const std::string& feature, Index size, const char* unit, const std::vector<double>& times,
                  int batch = 1) {
    return line(feature, size, unit, examples::mean(times) / batch, examples::quantile(times, 1) / batch);
  }

  /// The times are in microseconds.
  Json& line(const std::string& feature, Index size, const char* unit, double mean, double longest) {
    std::printf("%-40s %8ld %-11s %12.3f %12.3f\n", feature.c_str(), static_cast<long>(size), unit, mean,
                longest);
    std::fflush(stdout);
    return json[key_].emplace_back(Json{
        {"feature", feature}, {"size", size}, {"unit", unit}, {"mean_us", mean}, {"longest_us", longest}});
  }

  /// For a call that is one step by itself.
  template <std::invocable Call>
  void add_call(const std::string& feature, Index size, const char* unit, Call call, int replays = 3) {
    const auto run = [&](Laps& laps) { laps.step([&] { return require(call()); }); };
    add_times(feature, size, unit, least_times(run, replays));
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

 private:
  std::string key_;
};

}  // namespace benchmarks
