#include "rig/options.hpp"

#include <algorithm>
#include <cmath>

#include "cases/policies.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace examples::rig {
namespace {

constexpr std::int64_t max_steps = 1'000'000'000;

void add_plant_options(CLI::App& app, Request& request) {
  Settings& settings = request.settings;
  Endpoint& endpoint = request.link.endpoint;
  const CLI::Range size(Index{1}, probedyn::max_states_and_inputs - 1);
  auto* command = app.add_option("--command", endpoint.command, "Program, with arguments, that is the plant");
  auto* device = app.add_option("--device", endpoint.device, "Serial device of the plant")->excludes(command);
  app.add_option("--baud", endpoint.baud, "The device's rate [as it is set]")
      ->needs(device)
      ->check(CLI::Range(50, 20'000'000));
  app.add_option("--states", settings.states, "Numbers that the plant writes each sample")
      ->required()
      ->check(size);
  app.add_option("--inputs", settings.inputs, "Numbers that it reads in reply")->required()->check(size);
  app.add_option("--dt", settings.dt, "Sample time, s")->required();
  app.add_option("--steps", settings.steps, "Samples in the whole run")
      ->required()
      ->check(CLI::Range(std::int64_t{1}, max_steps));
  app.add_option("--max-input", settings.max_input, "Bound on the input's norm")->required();
  app.add_option("--state-limits", settings.state_limits,
                 "Bound on each state's absolute value, or inf; best effort");
  app.add_option("--safe-input", settings.safe_input, "Input in trouble and at the end [zeros]");
  app.add_option("--timeout", request.link.timeout, "Seconds of silence that end the run [2 + 2 dt]");
  app.add_flag("--lock-step", request.link.lock_step,
               "The plant waits for every reply, so planning may pause it");
  app.add_flag("--resume", request.resume, "Go on with the run in the --out folder");
  app.add_option("--save-every", request.save_interval, "Seconds between checkpoints")->capture_default_str();
}

void add_loop_options(CLI::App& app, Settings& settings) {
  const CLI::Range samples(std::int64_t{10}, max_steps);
  for (CLI::Option* option :
       {app.add_option("--policy", settings.policy, "Designer of the inputs [lookahead]")
            ->check(CLI::IsMember(policy_names)),
        app.add_option("--hidden", settings.hidden, "Width of each layer [from the sizes]")
            ->check(CLI::Range(1, 128)),
        app.add_option("--angles", settings.angles, "States in radians that wrap around, counted from 1")}) {
    option->group("explore");
  }
  for (CLI::Option* option :
       {app.add_option("--strategy", settings.strategy, "rrl plans a dither, nom has none [rrl]")
            ->check(CLI::IsMember({"rrl", "nom"})),
        app.add_option("--q", settings.q,
                       "Weight of each state's square [ones, adjusted to units and limits]"),
        app.add_option("--r", settings.r, "Weight of each input's square [ones]"),
        app.add_option("--setpoint", settings.set_point, "Value to hold each state at [zeros]"),
        app.add_option("--lags", settings.lags, "Samples of each signal in the model [from the data]")
            ->check(CLI::Range(1, 32)),
        app.add_option("--delta", settings.delta, "Probability that an epoch's set misses the plant [0.05]"),
        app.add_option("--initial", settings.initial, "Samples before the first design [from the sizes]")
            ->check(samples),
        app.add_option("--epoch", settings.epoch, "Samples between designs [a tenth of --steps]")
            ->check(samples)}) {
    option->group("regulate");
  }
}

void require(bool holds, const std::string& message) {
  if (!holds) throw BadInput(message);
}

/// A list is empty, or has `size` entries from `low` to `high`.
void require_list(const std::string& flag, const std::vector<double>& values, Index size, double low,
                  double high, const std::string& kind) {
  require(values.empty() || std::ssize(values) == size,
          flag + " needs " + std::to_string(size) + " values, but has " + std::to_string(values.size()));
  require(std::ranges::all_of(values, [&](double value) { return value >= low && value <= high; }),
          flag + " must be " + kind);
}

void check_numbers(const Request& request) {
  constexpr double tiny = 1e-50;
  constexpr double huge = 1e50;
  const Settings& s = request.settings;
  require_list("--dt", {s.dt}, 1, 1e-12, 1e7, "positive, from 1e-12 to 1e7 seconds");
  require_list("--max-input", {s.max_input}, 1, tiny, huge, "positive and finite");
  require_list("--timeout", {request.link.timeout}, 1, tiny, 1e8, "positive, and at most 1e8 seconds");
  require_list("--save-every", {request.save_interval}, 1, 0, huge, "zero or positive");
  require_list("--delta", {s.delta}, 1, 1e-12, 0.5, "from 1e-12 to 0.5");
  require_list("--state-limits", s.state_limits, s.states, tiny, probedyn::unlimited, "positive");
  require_list("--safe-input", s.safe_input, s.inputs, -huge, huge, "finite");
  require_list("--q", s.q, s.states, 0, huge, "zero or positive");
  require_list("--r", s.r, s.inputs, tiny, huge, "positive");
  require_list("--setpoint", s.set_point, s.states, -huge, huge, "finite");
  require((s.states + s.inputs) * std::max<Index>(s.lags, 1) <= probedyn::max_states_and_inputs,
          "--states plus --inputs, times any --lags, is limited to 64");
  require(s.hidden.size() <= 4, "--hidden is limited to 4 layers");
  require(to_vector(s.safe_input).norm() <= s.max_input, "--safe-input is longer than --max-input");
}

}  // namespace

void add_options(CLI::App& app, Request& request) {
  app.add_option("mode", request.mode,
                 "explore learns a network; regulate learns a certified linear controller")
      ->required()
      ->check(CLI::IsMember({"explore", "regulate"}));
  add_plant_options(app, request);
  add_loop_options(app, request.settings);
  for (CLI::Option* option : app.get_options()) {
    if (option->get_items_expected_max() > 1) option->delimiter(',')->allow_extra_args(false);
  }
  add_common_options(app, request.common);
  app.get_option("--out")->description("Folder for the log, the checkpoint and a plot [a new rig-DATE-TIME]");
}

void complete(const CLI::App& app, Request& request) {
  Settings& settings = request.settings;
  const Endpoint& endpoint = request.link.endpoint;
  require(!endpoint.command.empty() || !endpoint.device.empty(), "give the plant with --command or --device");
  require(!request.resume || !request.common.out.empty(), "--resume needs --out, the folder of the run");
  const std::string other_mode = request.mode == "explore" ? "regulate" : "explore";
  for (const CLI::Option* option : app.get_options()) {
    require(option->count() == 0 || option->get_group() != other_mode,
            option->get_name() + " is a flag of rig " + other_mode);
  }
  if (app.count("--timeout") == 0) request.link.timeout = 2 + 2 * settings.dt;
  check_numbers(request);

  settings.seed = request.common.seed;
  settings.state_limits.resize(settings.states, probedyn::unlimited);
  settings.safe_input.resize(settings.inputs, 0);
  if (settings.hidden.empty())
    settings.hidden = {std::clamp<Index>(2 * (settings.states + settings.inputs), 8, 16)};
  require(settings.set_point.empty() || settings.usage(to_vector(settings.set_point)) < 1,
          "--setpoint must lie inside --state-limits");
  for (Index& angle : settings.angles) {
    require(angle >= 1 && angle <= settings.states, "--angles must be from 1 to --states");
    --angle;
  }
  std::ranges::sort(settings.angles);
  require(std::ranges::adjacent_find(settings.angles) == settings.angles.end(),
          "--angles names a state twice");
}

}  // namespace examples::rig
