// Runs the task loop with its defaults on plants of random kind, build, drive, rate, friction and start.
#include <cstdio>
#include <map>

#include "cases/bench_run.hpp"
#include "cases/surveyed.hpp"
#include "probedyn/core/parallel.hpp"
#include "timing.hpp"

int main(int argc, char** argv) {
  constexpr std::uint64_t first_seed = 800'000;  // no default was tuned on these
  std::vector<examples::BenchRun> runs(500);
  probedyn::parallel_for(runs.size(), 0, [&](std::size_t k) {
    runs[k] = examples::run_bench(examples::surveyed_task(first_seed + k), first_seed + k);
  });

  struct Tally {
    int runs = 0, held = 0, stopped = 0, false_successes = 0, past_limit = 0;
  };
  std::map<std::string, Tally> tallies;
  for (std::size_t k = 0; k < runs.size(); ++k) {
    const examples::BenchRun& run = runs[k];
    for (Tally* tally : {&tallies[examples::surveyed_task(first_seed + k).name], &tallies["total"]}) {
      ++tally->runs, tally->held += run.held && run.claimed, tally->stopped += bool(run.fault);
      tally->false_successes += run.claimed && !run.held, tally->past_limit += run.usage > 1.1;
    }
  }
  benchmarks::Json json;
  std::printf("%-22s %5s %5s %8s %16s %17s\n", "plant, drive", "runs", "held", "stopped", "false successes",
              "10% past a limit");
  for (const auto& [name, tally] : tallies) {
    std::printf("%-22s %5d %5d %8d %16d %17d\n", name.c_str(), tally.runs, tally.held, tally.stopped,
                tally.false_successes, tally.past_limit);
    json["survey"].push_back({{"plant", name},
                              {"runs", tally.runs},
                              {"held", tally.held},
                              {"stopped", tally.stopped},
                              {"false_successes", tally.false_successes},
                              {"past_limit", tally.past_limit}});
  }
  return benchmarks::finish(argc, argv, json);
}
