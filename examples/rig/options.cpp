#include "rig/options.hpp"

#include <algorithm>
#include <cmath>

#include "probedyn/design/named_designer.hpp"
#include "probedyn/estimate/sensors.hpp"
#include "probedyn/io/read_c_header.hpp"
#include "probedyn/io/read_path.hpp"
#include "probedyn/models/detail/mechanism_terms.hpp"
#include "probedyn/numerics/matrix_checks.hpp"
#include "rig/text.hpp"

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
  auto* states =
      app.add_option("--states", settings.states, "Numbers that the plant writes each sample")->check(size);
  app.add_option("--positions", settings.states,
                 "Joint positions that a mechanism writes, in place of --states")
      ->excludes(states)
      ->check(CLI::Range(1, probedyn::max_joints))
      ->group("explore and control");
  app.add_option("--inputs", settings.inputs, "Numbers that it reads in reply")->check(size);
  app.add_option("--urdf", request.urdf_file,
                 "A robot arm's geometry, in place of --positions, --angles and --inputs")
      ->excludes(states, "--positions", "--inputs")
      ->group("explore and control");
  app.add_option("--joints", request.joints, "Its joints that are read and driven, in order [all that move]")
      ->needs("--urdf")
      ->group("explore and control");
  app.add_option("--gravity", request.gravity,
                 "In its base's frame; 0,0,0 if its drives hold it up [0,0,-9.81]")
      ->needs("--urdf")
      ->group("explore and control");
  app.add_option("--dt", settings.dt, "Sample time, s")->required();
  app.add_option("--steps", settings.steps, "Samples in the whole run")
      ->required()
      ->check(CLI::Range(std::int64_t{1}, max_steps));
  app.add_option("--max-input", settings.max_input, "Bound on the input's norm");
  app.add_option("--input-min", settings.input_box.lower, "Lower bound on each input");
  app.add_option("--input-max", settings.input_box.upper, "Upper bound on each input");
  app.add_option("--max-change", settings.max_change,
                 "Largest change of each input from one sample to the next");
  auto* symmetric = app.add_option("--state-limits", request.state_limits,
                                   "Bound on each state's absolute value, or inf; best effort");
  app.add_option("--state-min", settings.state_box.lower, "Lower limit of each state, or -inf")
      ->excludes(symmetric);
  app.add_option("--state-max", settings.state_box.upper, "Upper limit of each state, or inf")
      ->excludes(symmetric);
  app.add_option("--safe-input", settings.safe_input, "Input in trouble and at the end [zeros]");
  app.add_option("--stabiliser", request.stabiliser,
                 "Keeps an unstable plant while it is explored: a controller.h, or for each input in turn "
                 "its P gains, "
                 "its D gains and any steady value")
      ->excludes("--urdf");
  app.add_option("--patience", settings.patience,
                 "Factor on the waits for an answer and for a stalled plant [1]");
  app.add_option("--timeout", request.link.timeout, "Seconds of silence that end the run [2 + 2 dt]");
  app.add_flag("--lock-step", request.link.lock_step,
               "The plant waits for every reply, so planning may pause it");
  app.add_flag("--resume", request.resume, "Go on with the run in the --out folder");
  app.add_option("--save-every", request.save_interval, "Seconds between checkpoints")->capture_default_str();
}

void add_loop_options(CLI::App& app, Request& request) {
  Settings& settings = request.settings;
  const auto allow_free = [](const std::string& word) { return word == "free" ? "nan" : word; };
  const CLI::Range samples(std::int64_t{10}, max_steps);
  app.add_option("--policy", settings.policy, "Designer of the inputs [lookahead]")
      ->check(CLI::IsMember(probedyn::designer_names))
      ->group("explore");
  for (CLI::Option* option :
       {app.add_option("--hidden", settings.hidden,
                       "Width of each layer [from the sizes; none for --positions]")
            ->check(CLI::Range(1, 128)),
        app.add_option("--actuated", settings.actuated,
                       "The joint that each input drives, counted from 1 [1,2,...]")
            ->needs("--positions"),
        app.add_option("--speed-limits", settings.speed_limits,
                       "Bound on the size of each joint's speed, or inf; best effort"),
        app.add_option("--model", request.model_file, "The dynamics.json to start from")
            ->excludes("--hidden"),
        app.add_option("--delay", settings.delay, "Samples before an input acts [from the data]")}) {
    option->group("explore and control");
  }
  app.add_option("--angles", settings.angles, "States that are angles, counted from 1");
  app.add_option("--turn", settings.turn, "What the angles' sensors read over one turn [2 pi]")
      ->needs("--angles");
  add_name_option(app, settings.name);
  app.add_option("--target", settings.target, "Value to bring each state or position to, or free")
      ->transform(allow_free)
      ->group("control");
  app.add_option("--follow", request.path_file,
                 "Table of times and of the readings to have then, in place of --target")
      ->excludes("--target")
      ->group("control");
  app.add_option("--tolerance", settings.tolerance, "How near to it counts as there [from the data]")
      ->group("control and regulate");
  for (CLI::Option* option :
       {app.add_option("--strategy", settings.strategy, "rrl plans a dither, nom has none [rrl]")
            ->check(CLI::IsMember({"rrl", "nom"})),
        app.add_option("--q", settings.q, "Weight of each state's square [tuned]"),
        app.add_option("--r", settings.r, "Weight of each input's square [tuned]"),
        app.add_flag("--plain-gain", settings.plain_gain,
                     "Run the certified K, which leaves an offset under a load"),
        app.add_option("--setpoint", settings.set_point, "Value to hold each state at, or free [zeros]")
            ->transform(allow_free),
        app.add_option("--lags", settings.lags, "Samples of each signal in the model [from the data]")
            ->check(CLI::Range(1, 32)),
        app.add_option("--delta", settings.delta, "Probability that an epoch's set misses the plant [0.05]"),
        app.add_option("--initial", settings.initial, "Samples before the first design [from the sizes]")
            ->check(samples),
        app.add_option("--epoch", settings.epoch, "Samples between designs [half of those so far]")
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

void check_numbers(const Request& request, bool bounded) {
  constexpr double tiny = 1e-50;
  constexpr double huge = 1e50;
  const Settings& s = request.settings;
  require_list("--dt", {s.dt}, 1, 1e-12, 1e7, "positive, from 1e-12 to 1e7 seconds");
  if (bounded) require_list("--max-input", {s.max_input}, 1, tiny, huge, "positive and finite");
  require(bounded || (!s.input_box.lower.empty() && !s.input_box.upper.empty()),
          "give --max-input, or --input-min and --input-max");
  require_list("--input-min", s.input_box.lower, s.inputs, -huge, huge, "finite");
  require_list("--input-max", s.input_box.upper, s.inputs, -huge, huge, "finite");
  require_list("--max-change", s.max_change, s.inputs, tiny, huge, "positive and finite");
  require_list("--state-min", s.state_box.lower, s.states, -probedyn::unlimited, huge, "numbers");
  require_list("--state-max", s.state_box.upper, s.states, -huge, probedyn::unlimited, "numbers");
  require_list("--turn", {s.turn}, 1, tiny, huge, "positive and finite");
  require_list("--tolerance", s.tolerance, s.states, tiny, probedyn::unlimited, "positive");
  require_list("--speed-limits", s.speed_limits, s.states, tiny, probedyn::unlimited, "positive");
  require_list("--patience", {s.patience}, 1, 0.1, 1000, "from 0.1 to 1000");
  require_list("--delay", {s.delay.value_or(0)}, 1, 0, probedyn::max_given_delay, "from 0 to 64 samples");
  require_list("--timeout", {request.link.timeout}, 1, tiny, 1e8, "positive, and at most 1e8 seconds");
  require_list("--save-every", {request.save_interval}, 1, 0, huge, "zero or positive");
  require_list("--delta", {s.delta}, 1, 1e-12, 0.5, "from 1e-12 to 0.5");
  require_list("--state-limits", request.state_limits, s.states, tiny, probedyn::unlimited, "positive");
  require_list("--safe-input", s.safe_input, s.inputs, -huge, huge, "finite");
  require_list("--q", s.q, s.states, 0, huge, "zero or positive");
  require_list("--r", s.r, s.inputs, tiny, huge, "positive");
  for (auto [flag, held] : {std::pair("--setpoint", s.set_point), std::pair("--target", s.target)}) {
    std::ranges::replace_if(held, [](double value) { return std::isnan(value); }, 0);
    require_list(flag, held, s.states, -huge, huge, "finite, or free");
  }
  require((s.states + s.inputs) * std::max<Index>(s.lags, 1) <= probedyn::max_states_and_inputs,
          "--states plus --inputs, times any --lags, is limited to 64");
  require(s.hidden.size() <= 4, "--hidden is limited to 4 layers");
  require(to_vector(s.safe_input).norm() <= s.max_input, "--safe-input is longer than --max-input");
}

/// Checks a list of numbers from 1 to `count`, and makes them count from 0.
void count_from_zero(const std::string& flag, std::vector<Index>& numbers, Index count) {
  for (Index& number : numbers) {
    require(number >= 1 && number <= count, flag + " must be from 1 to --states or --positions");
    --number;
  }
}

void complete_limits(Request& request) {
  Settings& settings = request.settings;
  if (!request.state_limits.empty()) settings.state_box = probedyn::Box::symmetric(request.state_limits);
  settings.state_box.lower.resize(settings.states, -probedyn::unlimited);
  settings.state_box.upper.resize(settings.states, probedyn::unlimited);
  settings.safe_input.resize(settings.inputs, 0);
  for (auto* list : {&settings.state_box.lower, &settings.state_box.upper, &settings.target,
                     &settings.set_point, &settings.tolerance, &settings.speed_limits}) {
    if (!list->empty()) *list = to_list(to_vector(*list).cwiseProduct(settings.units()));
  }
  if (!request.path_file.empty()) {
    settings.path = value_of(probedyn::read_path(request.path_file, settings.states), "--follow: ");
    settings.path.points.array().colwise() *= settings.units().array();
    settings.target = to_list(settings.path.points.col(0));
  }
  require(bool(settings.state_box.check("", settings.states)), "--state-min must be below --state-max");
  require(bool(settings.input_box.check("", settings.inputs)), "--input-min must be below --input-max");
  require(
      probedyn::Bounds<double>(settings.input_box, settings.inputs).contains(to_vector(settings.safe_input)),
      "--safe-input, which is zeros unless given, must lie between --input-min and --input-max");
  require(settings.inside_limits(settings.set_point), "--setpoint must lie inside the state limits");
  require(settings.inside_limits(settings.target), (request.path_file.empty() ? "--target" : "--follow") +
                                                       std::string(" must lie inside the state limits"));
}

void complete_model(Settings& settings, bool exploring) {
  count_from_zero("--angles", settings.angles, settings.states);
  std::ranges::sort(settings.angles);
  require(std::ranges::adjacent_find(settings.angles) == settings.angles.end(),
          "--angles names a state twice");
  if (!settings.mechanism) {
    if (!settings.hidden.empty()) return;
    const probedyn::MlpOptions network = probedyn::default_network(settings.states, settings.inputs);
    settings.hidden = network.hidden, settings.shortcut = network.shortcut && exploring;
    return;
  }
  require(settings.actuated.empty() ? settings.inputs <= settings.states
                                    : std::ssize(settings.actuated) == settings.inputs,
          "--actuated needs the joint of each input");
  for (Index i = std::ssize(settings.actuated); i < settings.inputs; ++i) settings.actuated.push_back(i + 1);
  count_from_zero("--actuated", settings.actuated, settings.states);
}

/// Sets the sizes, and the input limits that were not given.
void read_robot(const CLI::App& app, Request& request) {
  for (const std::string flag : {"--angles", "--actuated", "--hidden", "--model", "--policy"})
    require(app.count(flag) == 0, flag + " does not go with --urdf");
  Settings& settings = request.settings;
  settings.urdf =
      value_of(probedyn::read_urdf(request.urdf_file, request.joints, request.gravity), "--urdf: ");
  const probedyn::Robot& robot = settings.urdf->robot();
  settings.states = settings.inputs = robot.size();
  settings.mechanism = true;
  std::vector<double> efforts(robot.size());
  std::ranges::transform(robot.joints, efforts.begin(), &probedyn::Joint::max_torque);
  if (app.count("--max-input") > 0 || !std::isfinite(to_vector(efforts).sum())) return;
  if (settings.input_box.lower.empty()) settings.input_box.lower = probedyn::Box::symmetric(efforts).lower;
  if (settings.input_box.upper.empty()) settings.input_box.upper = efforts;
}

void read_model(const std::string& file, Settings& settings) {
  const auto& stored = settings.model = value_of(probedyn::read_dynamics(file), "--model: ");
  const probedyn::ModelDescription& model = stored->model;
  const std::vector<Index> measured = stored->discretisation.completed(model.states, model.inputs).measured;
  std::vector<Index> angles;
  for (Index s = 0; s < std::ssize(measured); ++s) {
    if (std::ranges::count(model.angles, measured[s]) > 0) angles.push_back(s);
  }
  const bool mechanism = model.kind == probedyn::ModelDescription::Kind::mechanism;
  require(std::ssize(measured) == settings.states && model.inputs == settings.inputs &&
              mechanism == settings.mechanism,
          "--model: " + file + " is for " + (mechanism ? "--positions " : "--states ") +
              std::to_string(measured.size()) + " --inputs " + std::to_string(model.inputs));
  require(angles == settings.angles, "--model: " + file + " has other --angles");
  settings.hidden = model.hidden;
}

/// Gains hold the target, or else zero. Like an exported controller, they are in the sensors' units.
void read_stabiliser(const std::string& text, Settings& s) {
  const std::optional<VectorXd> gains = read_numbers(text, ",");
  if (!gains) {
    const probedyn::FeedbackLaw law = value_of(probedyn::read_c_header(text), "--stabiliser: " + text + ": ");
    require(law.outputs() == s.states, "--stabiliser: " + text + " takes another number of readings");
    s.stabiliser = in_units(law, s.units().cwiseInverse());
    return;
  }
  const Index width = gains->size() / s.inputs;
  require(width * s.inputs == gains->size() && width / 2 == s.states,
          "--stabiliser needs, for each input, " + std::to_string(s.states) +
              " P gains, as many D gains, and optionally a steady value");
  const MatrixXd rows = gains->reshaped(width, s.inputs).transpose();
  const VectorXd scale = s.units().cwiseInverse(),
                 held = to_vector(s.target.empty() ? s.set_point : s.target);
  probedyn::OperatingPoint point{VectorXd::Zero(s.states), to_vector(s.safe_input)};
  if (held.size() > 0) point.x = held.array().isNaN().select(0, held);
  if (width % 2 == 1) point.u = rows.rightCols(1);
  s.stabiliser = value_of(pd_law(rows.leftCols(s.states) * scale.asDiagonal(),
                                 rows.middleCols(s.states, s.states) * scale.asDiagonal(), point, s.dt),
                          "--stabiliser: ");
  for (const Index i : s.angles) s.stabiliser->periods(i) = 2 * std::numbers::pi;
}

}  // namespace

void add_options(CLI::App& app, Request& request) {
  app.add_option("mode", request.mode,
                 "explore learns a model; control reaches and holds a target; regulate learns a checked "
                 "linear controller")
      ->required()
      ->check(CLI::IsMember({"explore", "control", "regulate"}));
  add_plant_options(app, request);
  add_loop_options(app, request);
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
  for (const CLI::Option* option : app.get_options()) {
    const std::string& modes = option->get_group();
    const bool shared = !modes.starts_with("explore") && !modes.starts_with("control") && modes != "regulate";
    require(option->count() == 0 || shared || modes.find(request.mode) != std::string::npos,
            option->get_name() + " is a flag of rig " + modes);
  }
  settings.mechanism = app.count("--positions") > 0;
  if (!request.urdf_file.empty()) read_robot(app, request);
  require(settings.inputs > 0, "--inputs is required");
  require(settings.speed_limits.empty() || settings.mechanism,
          "--speed-limits requires --positions or --urdf");
  require(settings.states > 0, "give --states, or --positions for a mechanism");
  require(request.mode != "control" || !settings.target.empty() || !request.path_file.empty(),
          "rig control needs --target or --follow");
  require(request.mode != "explore" || settings.mechanism || !settings.delay,
          "rig explore takes --delay only with --positions");
  if (app.count("--timeout") == 0) request.link.timeout = 2 + 2 * settings.dt;
  check_numbers(request, app.count("--max-input") > 0);
  settings.seed = request.common.seed;
  complete_model(settings, request.mode == "explore" && request.model_file.empty());
  if (!request.model_file.empty()) read_model(request.model_file, settings);
  complete_limits(request);
  if (!request.stabiliser.empty()) read_stabiliser(request.stabiliser, settings);
}

}  // namespace examples::rig
