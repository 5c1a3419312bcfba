// Compares robust exploration (rrl) with robust LQR alone (nom) and with undirected dither (greedy).

#include <algorithm>
#include <cstdio>
#include <string>

#include "report.hpp"
#include "support/program.hpp"
#include "support/trials.hpp"

int main(int argc, char** argv) {
  using namespace examples;
  using namespace examples::horizon;
  CLI::App app("Learns and regulates an unstable linear plant over ten epochs, by three methods.");
  CommonOptions common;
  Settings settings;
  int count = 100;
  unsigned threads = 0;
  bool whole_run = false;
  std::string confidence = "exact";
  std::string protocol = "continuous";
  app.add_option("--trials", count, "Trials of each method")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  app.add_option("--confidence", confidence, "The credible set's constant")
      ->check(CLI::IsMember({"exact", "chi-square"}))
      ->capture_default_str();
  app.add_option("--protocol", protocol, "published resets the state in each epoch, as the authors did")
      ->check(CLI::IsMember({"continuous", "published"}))
      ->capture_default_str();
  app.add_option("--delta", settings.confidence.delta, "The probability that a set misses the true plant")
      ->capture_default_str();
  app.add_flag("--whole-run", whole_run, "Make delta hold for all ten sets of a run together");
  app.add_option("--threads", threads, "Threads; 0 uses every core")
      ->check(CLI::Range(0, 1024))
      ->capture_default_str();
  add_common_options(app, common);

  return run_program(app, argc, argv, common, [&] {
    settings.published = protocol == "published";
    settings.confidence.constant =
        confidence == "exact" ? ConfidenceConstant::exact : ConfidenceConstant::chi_square;
    settings.confidence.designs = whole_run ? epochs : 1;
    const auto c_delta = confidence_constant(3, 5, settings.confidence);
    if (!c_delta) throw BadInput(c_delta.message());

    Trials trials(count);
    run_trials("receding_horizon", trials.size(), threads,
               [&](std::size_t k) { trials[k] = run_trial(settings, common.seed + k); });
    const auto refused = std::ranges::count_if(trials, [](const Trial& trial) { return trial[nom].empty(); });
    const bool drawn = !common.out.empty() && refused < count && write_files(common.out, trials, common.seed);
    if (common.json) {
      print_json({{"trials", count},
                  {"seed", common.seed},
                  {"protocol", protocol},
                  {"confidence", confidence},
                  {"c_delta", *c_delta},
                  {"refused_trials", refused},
                  {"methods", methods_json(trials)}});
    } else {
      if (refused < count) print_summary(trials);
      if (refused > 0)
        std::printf("\nIn %ld trials the initial data allowed no certified gain.\n",
                    static_cast<long>(refused));
      if (drawn) std::printf("\nTables and plots are in %s\n", common.out.c_str());
    }
    return refused == 0 ? Exit::done : Exit::no_answer;
  });
}
