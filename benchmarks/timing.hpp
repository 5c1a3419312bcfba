#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>
#include <vector>

#include "support/statistics.hpp"

namespace benchmarks {

using Json = nlohmann::ordered_json;

/// The times of a run's steps, in microseconds.
class Laps {
 public:
  std::vector<double> times;

  /// Times the call as a new step.
  template <std::invocable Call>
  void step(Call call) {
    times.push_back(0);
    add(call);
  }

  /// Counts the call into the latest step. The wall clock is the finer, but the processor's leaves out
  /// waiting.
  template <std::invocable Call>
  void add(Call call) {
    const std::clock_t busy = std::clock();
    const auto start = std::chrono::steady_clock::now();
    benchmark::DoNotOptimize(call());
    const std::chrono::duration<double, std::micro> passed = std::chrono::steady_clock::now() - start;
    const double worked = 1e6 * static_cast<double>(std::clock() - busy + 1) / CLOCKS_PER_SEC;
    times.back() += std::min(passed.count(), worked);
  }
};

/// A run repeats exactly, so each step's least time over replays leaves the machine's other work out.
template <std::invocable<Laps&> Run>
std::vector<double> least_times(Run run, int replays = 3) {
  std::vector<double> least;
  for (int replay = 0; replay < replays; ++replay) {
    Laps laps;
    run(laps);
    if (replay == 0) least = laps.times;
    for (std::size_t t = 0; t < least.size(); ++t) least[t] = std::min(least[t], laps.times.at(t));
  }
  return least;
}

/// Writes to the path that the program was given, if any. Returns its exit status.
inline int finish(int argc, char** argv, const Json& json) {
  if (argc < 2) return 0;
  std::ofstream file(argv[1]);
  return file << json.dump(1) << '\n' << std::flush ? 0 : 1;
}

}  // namespace benchmarks
