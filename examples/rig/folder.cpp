#include "rig/folder.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <fstream>

#include "probedyn/learn/samples.hpp"
#include "rig/loop.hpp"
#include "support/plot.hpp"

namespace examples::rig {
namespace {

namespace fs = std::filesystem;

fs::path new_folder() {
  std::array<char, 32> stem{};
  const std::time_t now = std::time(nullptr);
  std::strftime(stem.data(), stem.size(), "rig-%Y%m%d-%H%M%S", std::localtime(&now));
  for (int attempt = 1;; ++attempt) {
    fs::path folder = stem.data() + (attempt == 1 ? "" : "-" + std::to_string(attempt));
    std::error_code error;
    if (fs::create_directory(folder, error)) return folder;
    if (error && error != std::errc::file_exists) {
      throw BadInput("cannot create " + folder.string() + " for the log: " + error.message() +
                     "; give --out");
    }
  }
}

/// Whether the folder holds the log of a run that got no sample, and so nothing worth keeping.
bool holds_empty_run(const fs::path& folder) {
  std::ifstream log(folder / log_name);
  std::string header;
  return std::getline(log, header) && header.starts_with("t,x1,") &&
         log.peek() == std::ifstream::traits_type::eof();
}

}  // namespace

fs::path claim_folder(const Request& request) {
  const fs::path& folder = request.common.out;
  if (folder.empty()) return new_folder();
  if (request.resume) {
    for (const char* name : {checkpoint_name, log_name}) {
      if (!fs::exists(folder / name)) throw BadInput("--resume: there is no " + (folder / name).string());
    }
    return folder;
  }
  std::vector<std::string> names{log_name,       checkpoint_name, network_name,
                                 mechanism_name, report_name,     "robot.urdf"};
  for (const char* name : {"controller.h", "dynamics.json", "dynamics.c", "dynamics.h", "task.c", "task.h"})
    names.push_back(request.settings.exported(name));
  for (const std::string& name : names) {
    if (!fs::exists(folder / name) || holds_empty_run(folder)) continue;
    throw BadInput((folder / name).string() +
                   " exists; add --resume to go on with that run, or give another --out");
  }
  return folder;
}

void abandon_folder(const Request& request, const fs::path& folder) {
  std::error_code ignored;
  for (const char* name : {checkpoint_name, log_name}) fs::remove(folder / name, ignored);
  if (request.common.out.empty()) fs::remove(folder, ignored);
}

void plot_signals(const fs::path& folder, const Settings& settings, LogFile& log, std::int64_t rows) {
  constexpr std::int64_t most_points = 4000;
  const Index channels = settings.states + settings.inputs;
  const std::array<std::string, 3> stages{"exploring", "moving", "holding"};
  Figure figure{.name = "signals", .columns = channels > 4 ? 2 : 1};
  for (Index i = 0; i < channels; ++i) {
    figure.panels.push_back({.x_label = "time (s)",
                             .y_label = probedyn::ChannelNames().of(i, settings.states),
                             .series = std::vector<Series>(stages.size())});
  }
  std::int64_t seen = 0;
  std::size_t stage = 0;
  log.read([&](const Row& row) {
    if (seen++ % (1 + rows / most_points) != 0) return;
    // A point also ends the line of the stage before, so that the curves have no gaps.
    const std::size_t before = stage;
    if (const auto* found = std::ranges::find(stages, row.stage); found != stages.end())
      stage = found - stages.begin();
    figure.panels.front().series[stage].name = stages[stage];
    for (Index i = 0; i < channels; ++i) {
      const auto add = [&](std::size_t to, double value) {
        figure.panels[i].series[to].x.push_back(static_cast<double>(row.tick) * settings.dt);
        figure.panels[i].series[to].y.push_back(value);
      };
      const double value = i < settings.states ? row.x(i) : row.u(i - settings.states);
      if (before != stage) add(before, value), add(before, NAN);
      add(stage, value);
    }
  });
  for (Panel& panel : figure.panels) {
    for (std::size_t k = 0; k < stages.size(); ++k) panel.series[k].colour = static_cast<int>(k);
    std::erase_if(panel.series, [](const Series& series) { return series.x.empty(); });
  }
  draw(folder, {figure});
}

}  // namespace examples::rig
