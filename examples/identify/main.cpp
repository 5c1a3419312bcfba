// From CSV logs to a checked controller, or to a refusal that says what to do next. See docs/identify.md.

#include <algorithm>
#include <cmath>
#include <limits>

#include "identify/folder.hpp"
#include "identify/robot.hpp"
#include "probedyn/io/identify_logs.hpp"
#include "support/trials.hpp"

#ifdef PROBEDYN_HAS_MATIO
#include "probedyn/io/mat.hpp"
#endif

namespace examples {
namespace {

using namespace probedyn;

/// The lists on the command line, before they are checked against the columns.
struct Lists {
  std::vector<double> q;
  std::vector<double> r;
  std::vector<std::string> set_point;
  std::vector<std::string> disturbances;
  std::vector<std::string> angles;
  std::vector<Index> delays;
};

template <class T>
CLI::Option* add_list(CLI::App& app, const std::string& flag, std::vector<T>& values,
                      const std::string& help) {
  return app.add_option(flag, values, help)->delimiter(',')->allow_extra_args(false);
}

void add_options(CLI::App& app, Request& request, Lists& lists) {
  app.add_option("logs", request.logs, "CSV logs")->required()->type_name("LOG.csv");
  add_list(app, "--states", request.columns.states, "Columns that the plant gives, by name or number")
      ->required()
      ->type_name("A,B");
  add_list(app, "--inputs", request.columns.inputs, "Columns that drive it")->required()->type_name("U,V");
  add_list(app, "--disturbances", lists.disturbances, "Columns that drive it but cannot be commanded")
      ->type_name("D,E");
  add_list(app, "--angles", lists.angles, "States that are angles")->type_name("A,B");
  app.add_option("--turn", request.options.turn, "What their sensors read over one turn [from their wraps]");
  app.add_option("--dt", request.columns.dt, "Sample time of a log that has no clock");
  app.add_option("--from", request.columns.from, "Time from which the logs are used");
  app.add_option("--to", request.columns.to, "Time up to which they are used");
  add_name_option(app, request.name);
  app.add_option("--time", request.columns.time, "Column whose resets and gaps end a segment [t or time]");
  app.add_option("--lags", request.options.lags, "Samples of each column in the certificate's model [chosen]")
      ->check(CLI::Range(Index{1}, max_lagged_regressors / 2));
  app.add_option("--order", request.options.order, "States of the state-space model [chosen]");
  add_list(app, "--delay", lists.delays,
           "Samples before each input, then each disturbance, acts; -1 if it shows in its own row [chosen]");
  add_list(app, "--q", lists.q,
           "Weight of each state's square in the cost [ones for K; the controller is tuned]");
  add_list(app, "--r", lists.r, "Weight of each input's square in the cost [ones]");
  add_list(app, "--setpoint", lists.set_point,
           "Value to hold each state at, or 'free' [near the log's mean]");
  InputLimits& limits = request.limits;
  add_list(app, "--input-min", limits.box.lower,
           "Lower bound that controller.h keeps on each input, or -inf");
  add_list(app, "--input-max", limits.box.upper, "Upper bound on each input, or inf");
  app.add_option("--max-input", limits.max_norm, "Bound on the input's norm");
  add_list(app, "--max-change", limits.max_change,
           "Largest change of each input from one sample to the next");
  add_list(app, "--safe-input", limits.safe,
           "Input when the readings are lost [zeros; with no bound, that of the operating point]");
  app.add_option("--delta", request.options.confidence.delta, "Probability that the set misses the plant")
      ->capture_default_str();
  app.add_option("--validate", request.validation_logs,
                 "Log to measure prediction errors on; may be repeated")
      ->allow_extra_args(false)
      ->type_name("LOG.csv");
  app.add_option("--model", request.model, "Any but linear only predicts, and gets no gain; mlp is a network")
      ->check(CLI::IsMember({"linear", "output_error", "mlp", "mechanism"}))
      ->capture_default_str();
  add_list(app, "--actuated", request.actuated,
           "For a mechanism, the joint that each input drives, from 1 [1,2,...]");
  app.add_option("--effort", request.fitting.effort, "Factor on the work of fitting a nonlinear model")
      ->check(CLI::Range(0.01, 100.0))
      ->capture_default_str();
  app.add_option("--threads", request.fitting.threads, "Threads for a nonlinear model; 0 uses every core")
      ->check(CLI::Range(0, 1024));
  app.add_flag("--plain-gain", request.options.plain_gain,
               "Export the certified K itself, which leaves an offset under a load");
  app.add_flag("--uncertified-gain", request.uncertified_gain,
               "Without a certificate, give the fitted model's LQR gain, which may destabilise the plant");
  add_common_options(app, request.common);
}

void require_one_each(const std::string& flag, std::size_t given, const std::vector<std::string>& columns) {
  if (given == 0 || given == columns.size()) return;
  throw BadInput(flag + " needs one value for each of " + detail::joined(columns, ", ") + ", but has " +
                 std::to_string(given));
}

Eigen::MatrixXd diagonal(const std::vector<double>& weights) {
  return Eigen::VectorXd::Map(weights.data(), std::ssize(weights)).asDiagonal();
}

void check_limits(const InputLimits& limits, const std::vector<std::string>& inputs) {
  require_one_each("--input-min", limits.box.lower.size(), inputs);
  require_one_each("--input-max", limits.box.upper.size(), inputs);
  require_one_each("--max-change", limits.max_change.size(), inputs);
  require_one_each("--safe-input", limits.safe.size(), inputs);
  const Index m = std::ssize(inputs);
  if (!limits.box.check("", m)) throw BadInput("--input-min must be below --input-max");
  if (!(limits.max_norm > 0)) throw BadInput("--max-input must be positive");
  if (!std::ranges::all_of(limits.max_change, [](double change) { return change > 0; }))
    throw BadInput("--max-change must be positive");
  Eigen::VectorXd safe = Eigen::VectorXd::Zero(m);
  std::ranges::copy(limits.safe, safe.data());
  if (!safe.allFinite()) throw BadInput("--safe-input must be finite");
  if (!Bounds<double>(limits.box, m).contains(safe))
    throw BadInput("--safe-input, which is zeros unless given, must lie between --input-min and --input-max");
  if (safe.norm() > limits.max_norm) throw BadInput("--safe-input is longer than --max-input");
}

/// Checks the flags of --model mechanism, and counts its joints from 0.
void complete_nonlinear_options(Request& request) {
  std::vector<Index>& actuated = request.actuated;
  if (request.model != "mechanism") {
    if (!actuated.empty()) throw BadInput("--actuated goes with --model mechanism");
    return;
  }
  const Index joints = std::ssize(request.columns.states), inputs = std::ssize(request.columns.inputs);
  if (joints > max_joints) throw BadInput("--model mechanism takes at most 6 joint positions as --states");
  if (actuated.empty() ? inputs > joints : std::ssize(actuated) != inputs)
    throw BadInput("--actuated needs the joint of each input");
  for (Index& joint : actuated) {
    if (joint < 1 || joint > joints)
      throw BadInput("--actuated: a joint is a place in --states, counted from 1");
    --joint;
  }
  const auto& delays = request.options.delays;
  if (delays && (std::ranges::min(*delays) != std::ranges::max(*delays) || delays->front() < 0 ||
                 delays->front() > max_given_delay))
    throw BadInput("--delay: a mechanism has one delay for all inputs, from 0 to 64 samples");
}

void complete_options(Request& request, const Lists& lists) {
  LogColumns& columns = request.columns;
  IdentifyOptions& options = request.options;
  if (const Outcome named = request.name_columns(lists.disturbances, lists.angles); !named)
    throw BadInput("--angles: " + named.message);
  const std::vector commanded(columns.inputs.begin(), columns.inputs.end() - options.disturbances);
  require_one_each("--q", lists.q.size(), columns.states);
  require_one_each("--r", lists.r.size(), commanded);
  require_one_each("--setpoint", lists.set_point.size(), columns.states);
  check_limits(request.limits, commanded);
  require_one_each("--delay", lists.delays.size(), columns.inputs);
  if (!lists.delays.empty()) options.delays = lists.delays;
  for (const double q : lists.q) {
    if (!(q >= 0)) throw BadInput("--q: a weight must be zero or positive");
  }
  for (const double r : lists.r) {
    if (!(r > 0)) throw BadInput("--r: a weight must be positive");
  }
  options.weights = {diagonal(lists.q), diagonal(lists.r)};
  options.set_point.resize(std::ssize(lists.set_point));
  for (Index k = 0; k < options.set_point.size(); ++k) {
    const std::string& text = lists.set_point[k];
    const auto value = text == "free" ? std::numeric_limits<double>::quiet_NaN() : detail::parse_number(text);
    if (!value) throw BadInput("--setpoint: " + detail::shown(text) + " is neither a number nor 'free'");
    options.set_point(k) = *value;
  }
  const Index p = std::ssize(columns.states);
  const Index m = std::ssize(columns.inputs);
  const Outcome valid =
      first_failure({check(options, p, m), check(StateSpaceOptions{options.order, options.delays}, p, m)});
  if (!valid) throw BadInput(valid.message);
  complete_nonlinear_options(request);
  request.fitting.seed = request.common.seed;
  request.traces = !request.common.out.empty() || !request.common.json;
}

Findings find(LogJob job, const Log& log) {
  std::optional<ProgressLine> line;
  if (job.nonlinear()) job.fitting.progress = std::ref(line.emplace("Fitting"));
  return {value_of(identify_logs(job, log))};
}

Exit run(const Request& request) {
  const OutputFolder folder(request.common.out, output_names(request), request.all_logs());
  const Log log = value_of(read_log(request.logs, request.columns, request.open));
  Findings findings = find(request, log);
  findings.files = folder.fill([&] { write_outputs(request, log, findings); });
  request.common.json ? print_json(to_json(request, log, findings)) : print_summary(request, log, findings);
  return findings.answered() ? Exit::done : Exit::no_answer;
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  CLI::App app("Fits a model to CSV logs, checks it, and gives a controller or says what to do next.",
               "identify");
  examples::Request request;
#ifdef PROBEDYN_HAS_MATIO
  request.open = probedyn::open_mat_or_text;
#endif
  examples::Lists lists;
  examples::RobotRequest robot;
  examples::add_options(app, request, lists);
  examples::add_robot_options(app, robot);
  return examples::run_program(app, argc, argv, request.common, [&] {
    if (examples::asks_for_robot(app)) return examples::run_robot(request, robot);
    examples::complete_options(request, lists);
    return examples::run(request);
  });
}
