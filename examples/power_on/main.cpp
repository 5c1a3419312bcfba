// Takes simulated mechanisms from power-on to balanced, from their position sensors alone.
#include <cstdio>

#include "cases/hard_tasks.hpp"
#include "cases/mechanism_tasks.hpp"
#include "power_on/animation.hpp"
#include "probedyn/io/replace_file.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/statistics.hpp"
#include "support/trials.hpp"

namespace {

struct Flags {
  examples::CommonOptions common;
  std::string plant = "furuta", filmed;
  std::size_t trials = 1;
  unsigned threads = 0;
  double seconds = 10;
};

struct Run {
  double held_from = probedyn::unlimited;  // s; the plant must then stay for at least 2 s, until the run ends
  double usage = 0;                        // of the limit
  bool claimed = false;                    // whether the loop says that the target is held
  examples::Figure figure;
};

examples::Figure blank_figure(const examples::MechanismTask& task) {
  examples::Figure figure{.name = "power_on"};
  for (const std::string& label : task.labels) {
    figure.panels.push_back({.x_label = "time from power-on (s)", .y_label = label, .series = {{}, {}, {}}});
  }
  figure.panels[1].key = "bottom right";
  figure.panels[1].series = {{"exploring"}, {"moving"}, {"holding"}};
  return figure;
}

Run run_once(const examples::MechanismTask& task, double seconds, std::uint64_t seed, bool traced) {
  auto plant = task.plant(seed);
  auto loop = task.loop(seed);
  Run run{.figure = blank_figure(task)};
  Eigen::VectorXd reading = plant.read(), u;
  double arrival = 0;
  auto last_stage = loop.stage();
  for (double time = 0; time < seconds; time += task.sampling.dt) {
    static_cast<void>(loop.propose(reading, u));  // u is safe whatever the status
    // A point also ends the line of the stage before, so that the curves have no gaps.
    for (std::size_t panel = 0; traced && panel < 3; ++panel) {
      for (std::size_t stage = 0; stage < 3; ++stage) {
        const bool shown =
            stage == static_cast<std::size_t>(loop.stage()) || stage == static_cast<std::size_t>(last_stage);
        examples::Series& series = run.figure.panels[panel].series[stage];
        series.x.push_back(time);
        series.y.push_back(!shown ? NAN : panel < 2 ? plant.state(static_cast<Eigen::Index>(panel)) : u(0));
      }
    }
    last_stage = loop.stage();
    const Eigen::VectorXd next = plant.step(u);
    static_cast<void>(loop.observe(reading, u, next));  // the estimate coasts over a reading that is left out
    reading = next;
    if (!task.at_target(plant.state)) arrival = time + task.sampling.dt;
    run.usage = std::max(run.usage, std::abs(plant.state(0)) / task.limit);
  }
  if (arrival <= seconds - 2) run.held_from = arrival;
  run.claimed = loop.reached();
  return run;
}

examples::Exit run_all(const Flags& flags) {
  std::vector<Run> runs(flags.trials);
  examples::run_trials(flags.plant, flags.trials, flags.threads, [&](std::size_t trial) {
    const std::uint64_t seed = flags.common.seed + trial;
    runs[trial] = run_once(examples::task_named(flags.plant, seed), flags.seconds, seed, trial == 0);
  });
  std::vector<double> times, usages;
  for (const Run& run : runs) times.push_back(run.held_from), usages.push_back(run.usage);
  const auto held = std::ranges::count_if(times, [](double time) { return std::isfinite(time); });
  const double usage = std::ranges::max(usages);
  const bool drawn = !flags.common.out.empty() && examples::draw(flags.common.out, {runs.front().figure});
  if (flags.common.json) {
    examples::print_json({{"plant", flags.plant},
                          {"trials", flags.trials},
                          {"held", held},
                          {"claimed", std::ranges::count_if(runs, &Run::claimed)},
                          {"median_s", examples::median(times)},
                          {"held_from_s", times},
                          {"usage", usages}});
    return examples::Exit::done;
  }
  std::printf("%s, from power-on with no model: %d of %d held, from a median of %.1f s on.\n",
              flags.plant.c_str(), static_cast<int>(held), static_cast<int>(flags.trials),
              examples::median(times));
  if (usage > 0) std::printf("The first joint went at most %.0f%% of the way to its limit.\n", 100 * usage);
  if (drawn) std::printf("Plot: %s\n", (flags.common.out / "power_on.svg").c_str());
  return examples::Exit::done;
}

/// Raises the plant, holds it for a moment, and then takes it to the second target.
template <probedyn::ContinuousPlant P>
examples::Exit film(const Flags& flags, examples::Film film, const Eigen::VectorXd& second) {
  constexpr double longest = 60, pause = 1.5;  // s
  probedyn::SampledPlant<P> plant({}, flags.common.seed);
  auto loop = examples::loop_for(P{}, flags.common.seed);
  film.captions = {"No model yet: exploring", "Planning and moving", "Holding", "A new target"};
  const double dt = plant.sampling().dt;
  std::vector<double> arrivals;
  for (double time = 0, held = 0; time < longest && arrivals.size() < 2 && !loop.fault(); time += dt) {
    plant.step(loop.step(plant.read()));
    held = loop.reached() ? held + dt : 0;
    if (held > pause) arrivals.push_back(dt * static_cast<double>(*loop.reached_at()));
    if (held > pause && arrivals.size() == 1) static_cast<void>(loop.set_target(second));
    if (time < film.frame_time * static_cast<double>(film.frames.size())) continue;
    const bool cart = film.rail > 0;
    film.frames.push_back({cart ? plant.state(0) : 0, loop.target()(0),
                           plant.state.segment(cart ? 1 : 0, std::ssize(film.lengths)),
                           arrivals.empty() || loop.reached() ? static_cast<std::size_t>(loop.stage()) : 3});
  }
  const std::filesystem::path picture = flags.common.out / (flags.filmed + ".svg");
  if (const auto saved = probedyn::replace_file(picture, film.svg()); !saved)
    throw std::runtime_error(saved.message);
  if (flags.common.json) {
    examples::print_json({{"plant", flags.filmed}, {"held_from_s", arrivals}, {"picture", picture.string()}});
  } else {
    std::printf("%s, from power-on with no model: %zu of 2 targets held", flags.filmed.c_str(),
                arrivals.size());
    for (const double time : arrivals) std::printf(", from %.1f s", time);
    std::printf(".\nAnimation: %s\n", picture.c_str());
  }
  return examples::Exit::done;
}

examples::Exit film(const Flags& flags) {
  const auto list = [](const Eigen::Vector2d& lengths) { return std::vector{lengths(0), lengths(1)}; };
  if (flags.filmed == "acrobot")
    return film<probedyn::DoublePendulum>(flags, {.lengths = list(probedyn::DoublePendulum().length)},
                                          Eigen::Vector2d(0, 0));
  return film<probedyn::TwoPoles>(flags, {examples::two_poles_rail, list(probedyn::TwoPoles().poles.length)},
                                  Eigen::Vector3d(0.7, std::numbers::pi, 0));
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Takes a simulated mechanism from power-on to balanced, from its position sensors alone.",
               "power_on");
  Flags flags;
  app.option_defaults()->always_capture_default();
  app.add_option("--plant", flags.plant, "The mechanism; random draws a new one for each trial")
      ->check(CLI::IsMember({"furuta", "cartpole", "random"}));
  app.add_option("--trials", flags.trials, "Runs, each with its own seed")->check(CLI::Range(1, 100'000));
  app.add_option("--seconds", flags.seconds, "Length of a run, in the plant's time")
      ->check(CLI::Range(3.0, 3600.0));
  app.add_option("--threads", flags.threads, "Threads; 0 uses every core")->check(CLI::Range(0, 1024));
  examples::add_common_options(app, flags.common);
  app.add_option("--film", flags.filmed, "Draws this mechanism moving instead, with a change of target")
      ->check(CLI::IsMember({"two-poles", "acrobot"}))
      ->needs("--out")
      ->excludes("--plant", "--trials", "--seconds");
  return examples::run_program(app, argc, argv, flags.common,
                               [&] { return flags.filmed.empty() ? run_all(flags) : film(flags); });
}
