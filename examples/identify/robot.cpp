#include "identify/robot.hpp"

#include <algorithm>
#include <limits>

#include "identify/folder.hpp"
#include "probedyn/control/detail/log_caveats.hpp"
#include "probedyn/io/robot_c.hpp"
#include "probedyn/io/urdf.hpp"
#include "support/table.hpp"

namespace examples {
namespace {

using namespace probedyn;

Robot robot_to_fit(const Request& request, const RobotRequest& flags, Robot robot) {
  const std::size_t n = robot.joints.size();
  std::vector<std::string> names(n);
  std::ranges::transform(robot.joints, names.begin(), &Joint::name);
  const std::string each = " one for each of " + detail::joined(names, ", ");
  if (request.columns.states.size() != n || request.columns.inputs.size() != n)
    throw BadInput("--states and --inputs need" + each + "; --joints chooses the joints");
  if (flags.gains.size() > 1 && flags.gains.size() != n) throw BadInput("--gains needs one value, or" + each);
  for (std::size_t j = 0; j < n && !flags.gains.empty(); ++j)
    robot.joints[j].gain = flags.gains[j % flags.gains.size()];
  if (const Outcome valid = robot.check(); !valid) throw BadInput("--gains: " + valid.message);
  return robot;
}

JointMotion read_motion(const std::vector<std::filesystem::path>& files, const LogColumns& columns,
                        const LogOpener& open, const Robot& robot, double cutoff,
                        std::vector<std::string>& notes) {
  const Log log = value_of(read_log(files, columns, open));
  const std::string context = files.front().string() + ": ";
  if (log.sample_time() == 0)
    throw BadInput(context + "--urdf needs a clock in seconds; name its column with --time, or give --dt");
  if (log.sample_time() >= 1)
    throw BadInput(context + "--urdf needs a clock in seconds, but this advances by " +
                   detail::brief(log.sample_time()));
  JointMotion motion = value_of(joint_motion(robot, log, {log.sample_time(), cutoff, log.steps()}), context);
  const SamplePlaces places = log.locate(motion.screening.ends(detail::most_named_stretches));
  for (const auto& more :
       {log.notes(),
        detail::screening_caveats(motion.screening, places, {.names = {columns.states, columns.inputs}})})
    notes.insert(notes.end(), more.begin(), more.end());
  return motion;
}

void write_trajectory(const Request& request, const Robot& robot, const JointTrajectory& next) {
  std::vector<Cell> cells{"time"};
  for (const char* suffix : {"", "_speed", "_acceleration"}) {
    for (const Joint& joint : robot.joints) cells.emplace_back(joint.name + suffix);
  }
  Table table(request.common.out / "next_trajectory.csv", cells);
  for (Index t = 0; t < next.q.cols(); ++t) {
    cells = {static_cast<double>(t) * next.dt};
    for (const Eigen::MatrixXd* signal : {&next.q, &next.v, &next.a}) {
      for (const double value : signal->col(t)) cells.emplace_back(value);
    }
    table.row(cells);
  }
  table.close();
}

void write_inputs(const Request& request, const RobotFindings& found) {
  const InputComparison& compared = found.held_out ? *found.held_out : found.fitted;
  const std::vector<std::string>& names = request.columns.inputs;
  std::vector<Cell> cells{"time"};
  Figure figure{.name = "inputs", .columns = names.size() > 3 ? 2 : 1};
  for (std::size_t j = 0; j < names.size(); ++j) {
    cells.insert(cells.end(), {names[j], names[j] + "_needed"});
    figure.panels.push_back(
        {.title = found.fit.robot.joints[j].name + (found.held_out ? ", validation log" : ", fitted log"),
         .x_label = "time [s]",
         .y_label = names[j],
         .series = {{.name = "logged"}, {.name = "model", .style = Style::dashed}}});
  }
  Table table(request.common.out / "inputs.csv", cells);
  for (Index t = 0; t < compared.logged.cols(); ++t) {
    const bool gap = t > 0 && found.times[t] - found.times[t - 1] > 2 * found.motion.spacing;
    cells = {found.times[t]};
    for (Index j = 0; j < compared.logged.rows(); ++j) {
      for (const bool logged : {true, false}) {
        const double value = (logged ? compared.logged : compared.needed)(j, t);
        Series& series = figure.panels[j].series[logged ? 0 : 1];
        cells.emplace_back(value);
        series.x.push_back(found.times[t]);
        series.y.push_back(gap ? std::numeric_limits<double>::quiet_NaN() : value);
      }
    }
    table.row(cells);
  }
  table.close();
  draw(request.common.out, {figure});
}

void write_robot_outputs(const Request& request, const Urdf& urdf, RobotFindings& found) {
  const std::filesystem::path& out = request.common.out;
  if (found.skilled()) {
    const Result<std::string> text = urdf.text_with(found.fit.robot);
    Outcome written = text ? replace_file(out / "robot.urdf", *text) : text.outcome();
    if (written)
      written =
          export_dynamics(out, found.fit.robot, found.motion.dt, exported_name(request.name, "dynamics"));
    if (!written) throw std::runtime_error(written.message);
    const Result<JointTrajectory> next = next_trajectory(
        found.fit, found.motion, {.seed = request.common.seed, .effort = request.fitting.effort});
    next ? write_trajectory(request, found.fit.robot, found.next.emplace(*next))
         : found.notes.push_back("There is no next trajectory: " + next.message() + ".");
  }
  write_inputs(request, found);
}

}  // namespace

void add_robot_options(CLI::App& app, RobotRequest& robot) {
  app.add_option("--urdf", robot.urdf,
                 "Fit this robot: --states are its joints' positions, --inputs their torques or currents")
      ->type_name("FILE");
  app.add_option("--joints", robot.joints,
                 "With --urdf, the logged joints in order; others are locked at zero [all]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  app.add_option("--gains", robot.gains,
                 "With --urdf, the torque for a unit of each input, or of all [fitted]")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--gravity", robot.gravity,
                 "With --urdf, in the base's frame; 0,0,0 if the inputs leave it out [0,0,-9.81]")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--cutoff", robot.cutoff, "With --urdf, the smoothing filter's frequency in Hz [chosen]");
}

bool asks_for_robot(const CLI::App& app) {
  const std::vector<std::string> own{"--urdf", "--joints", "--gains", "--gravity", "--cutoff"};
  const std::vector<std::string> shared{"logs",    "--states", "--inputs",  "--time", "--validate",
                                        "--delta", "--effort", "--threads", "--dt",   "--from",
                                        "--to",    "--name",   "--seed",    "--json", "--out"};
  const bool asks = app.count("--urdf") > 0;
  for (const CLI::Option* option : app.get_options()) {
    const std::string name = option->get_name();
    if (option->count() == 0 || std::ranges::count(shared, name) > 0 ||
        asks == (std::ranges::count(own, name) > 0))
      continue;
    throw BadInput(name + (asks ? " does not go with --urdf" : " goes with --urdf"));
  }
  return asks;
}

Exit run_robot(const Request& request, const RobotRequest& flags) {
  std::vector<std::filesystem::path> given = request.all_logs();
  given.push_back(flags.urdf);
  const std::string stem = exported_name(request.name, "dynamics");
  const OutputFolder folder(request.common.out,
                            {"robot.urdf", stem + ".h", stem + ".c", "next_trajectory.csv", "inputs.csv",
                             "inputs.svg", "inputs.gp"},
                            given);
  const Urdf urdf = value_of(read_urdf(flags.urdf, flags.joints, flags.gravity), "--urdf: ");
  const Robot robot = robot_to_fit(request, flags, urdf.robot());
  RobotFindings found;
  found.motion = read_motion(request.logs, request.columns, request.open, robot, flags.cutoff, found.notes);
  found.fit =
      value_of(fit_robot(robot, found.motion, {!flags.gains.empty(), request.options.confidence.delta}));
  found.fitted = compare_inputs(found.fit.robot, found.motion, found.fit.lag);
  found.times = found.motion.times;
  if (!request.validation_logs.empty()) {
    const JointMotion other = read_motion(request.validation_logs, request.whole_files(), request.open, robot,
                                          found.motion.cutoff, found.notes);
    found.held_out = compare_inputs(found.fit.robot, other, found.fit.lag);
    found.times = other.times;
  }
  found.files = folder.fill([&] { write_robot_outputs(request, urdf, found); });
  report_robot(request, found);
  return found.skilled() ? Exit::done : Exit::no_answer;
}

}  // namespace examples
