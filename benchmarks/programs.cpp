// Times each program as a user runs it, on one thread and with its files, at a usual size and at ten times
// that. Run as `bench_programs --plant STATES`, it is the plant that rig explores, and with `--arm` the arm
// that it controls.
#include <chrono>
#include <cstdio>
#include <exception>
#include <string>

#include "features/problems.hpp"
#include "features/table.hpp"
#include "probedyn/io/model_json.hpp"
#include "rig/client.hpp"
#include "support/process.hpp"

namespace {

using namespace benchmarks;
using std::to_string;
using Words = std::vector<std::string>;

struct Timed {
  double microseconds;
  Json report;
};

Timed run(const std::string& program, Words words) {
  words.insert(words.begin(), testing::example(program));
  words.emplace_back("--json");
  const auto start = std::chrono::steady_clock::now();
  const testing::Finished finished = testing::run(words);
  const std::chrono::duration<double, std::micro> passed = std::chrono::steady_clock::now() - start;
  if (finished.status != 0) throw std::runtime_error(program + " failed: " + finished.err + finished.out);
  return {passed.count(), Json::parse(finished.out)};
}

/// The whole run is the step.
void time_program(Table& table, const std::string& name, Index size, const char* unit, const Words& words) {
  const double time = run(name.substr(0, name.find(' ')), words).microseconds;
  table.line(name, size, unit, time, time);
}

/// The mean has the plant's time and the run's start and end in it. The longest is rig's longest reply.
void time_rig(Table& table, Index size, const char* unit, Index steps, Words words,
              const std::string& more = "") {
  const testing::Scratch scratch;
  words.insert(words.end(), {"--steps", to_string(steps), "--out", scratch / "run"});
  const Timed timed = run("rig", words);
  table.line("rig " + words[0] + more, size, unit, timed.microseconds / static_cast<double>(steps),
             timed.report["longest_reply_us"]);
}

void time_rigs(Table& table, const std::string& self) {
  for (const Index states : {2, 12, 20}) {
    time_rig(table, states, "states", 1500,
             {"explore", "--command", '"' + self + "\" --plant " + to_string(states), "--states",
              to_string(states), "--inputs", to_string(PendulumRow(states, 0).inputs()), "--dt", "0.02",
              "--max-input", "1"});
  }
  const auto plant = [](const char* name) { return '"' + testing::example(name) + '"'; };
  for (const Index steps : {2'000, 20'000}) {
    time_rig(table, steps, "steps", steps,
             {"regulate", "--command", plant("servo_plant"), "--states", "3", "--inputs", "2", "--dt", "0.02",
              "--max-input", "3"});
  }
  const testing::Scratch scratch;
  const Words furuta{"control",
                     "--command",
                     plant("mechanism_plant"),
                     "--positions",
                     "2",
                     "--inputs",
                     "1",
                     "--angles",
                     "2",
                     "--dt",
                     "0.004",
                     "--max-input",
                     "5",
                     "--state-limits",
                     "1.57,inf"};
  const auto with = [](Words words, const Words& more) {
    return words.insert(words.end(), more.begin(), more.end()), words;
  };
  run("rig", with(furuta, {"--target", "0,3.14159", "--steps", "1500", "--out", scratch / "first"}));
  const std::string path = scratch.write("path.csv", "t,arm,pole\n3,0,3.14159\n8,0.5,3.14159\n");
  for (const Index steps : {4'000, 40'000}) {
    const auto time = [&](const std::string& name, const Words& words) {
      time_rig(table, steps, "steps", steps, words, name);
    };
    time("", with(furuta, {"--target", "0,3.14159"}));
    time(" --follow", with(furuta, {"--follow", path}));
    time(" --model", with(furuta, {"--target", "0,3.14159", "--model", scratch / "first/dynamics.json"}));
    time(", two poles", {"control", "--command", plant("mechanism_plant") + " --plant two-poles",
                         "--positions", "3", "--inputs", "1", "--angles", "2,3", "--dt", "0.01",
                         "--max-input", "12", "--target", "0,3.14159,0"});
    time(" --urdf", {"control", "--command", '"' + self + "\" --arm", "--urdf",
                     scratch.write("arm.urdf", testing::arm_urdf), "--dt", "0.002", "--target", "0.5,-0.5"});
  }
}

/// A motor's log in three kinds of file, which gives its friction and PID gains; and an arm's.
void time_files(Table& table, Index rows) {
  const testing::Scratch scratch;
  const MatrixXd log = motor_log(rows);
  {
    std::ofstream speed(scratch / "speed.csv"), volts(scratch / "volts.csv"),
        mat(scratch / "log.mat", std::ios::binary);
    speed << "time,speed\n", volts << "time,volts\n";
    for (Index t = 0; t < rows; ++t)
      speed << t << ',' << log(t, 0) << '\n', volts << t << ',' << log(t, 1) << '\n';
    // A MAT file of level 4: the type, the shape, no imaginary part, the name's length, and the name.
    const std::array<std::int32_t, 5> header{0, static_cast<std::int32_t>(rows), 2, 0, 2};
    mat.write(reinterpret_cast<const char*>(header.data()), sizeof header).write("y", 2);
    mat.write(reinterpret_cast<const char*>(log.data()), 8 * log.size());
  }
  time_program(table, "identify of a file a signal, with PID", rows, "rows",
               {scratch / "speed.csv", scratch / "volts.csv", "--states", "speed", "--inputs", "volts"});
  time_program(table, "identify of a MAT file, with PID", rows, "rows",
               {scratch / "log.mat", "--states", "y.1", "--inputs", "y.2"});
  write_arm_log(scratch / "arm.csv", rows);
  time_program(table, "identify --urdf", rows, "rows",
               {scratch / "arm.csv", "--urdf", scratch.write("arm.urdf", testing::arm_urdf), "--states",
                "q1,q2", "--inputs", "u1,u2"});
}

void time_identify(Table& table, const std::string& model, Index rows, Words words) {
  const testing::Scratch scratch;
  write_row_log(scratch / "log.csv", rows);
  words.insert(words.end(),
               {scratch / "log.csv", "--states", "first,second", "--inputs", "torque", "--time", "time"});
  time_program(table, "identify" + model, rows, "rows", words);
}

void time_robust_lqr(Table& table, Index states) {
  using probedyn::matrix_to_json;
  const probedyn::CredibleSet set = random_set(states);
  const probedyn::CostWeights weights = unit_weights(states, set.B.cols());
  const Json model = {{"A", matrix_to_json(set.A)},
                      {"B", matrix_to_json(set.B)},
                      {"Q", matrix_to_json(weights.Q)},
                      {"R", matrix_to_json(weights.R)},
                      {"gram", matrix_to_json(set.gram)},
                      {"c_delta", set.c_delta},
                      {"noise_covariance", matrix_to_json(set.noise_covariance)}};
  const testing::Scratch scratch;
  time_program(table, "robust_lqr", states, "states", {scratch.write("model.json", model.dump())});
}

void time_experiments(Table& table, Index factor) {
  const auto time = [&](const std::string& name, const char* flag, Index usual, Words words) {
    words.insert(words.end(), {std::string("--") + flag, to_string(factor * usual), "--threads", "1"});
    time_program(table, name, factor * usual, flag, words);
  };
  time("explore", "steps", 500, {"--trials", "10"});
  time("power_on", "seconds", 5, {});
  time("swing_up", "trials", 2, {});
  time("receding_horizon", "trials", 5, {});
}

struct RowClient {
  static constexpr double dt = PendulumRow::dt;

  PendulumRow row;
  Index inputs = row.inputs();

  const VectorXd& measure() const { return row.x; }
  void step(const VectorXd& u) { row.step(u); }
};

struct ArmClient : testing::ArmPlant {
  Index inputs = 2;

  VectorXd measure() const { return read(); }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 3 && std::string(argv[1]) == "--plant") {
    RowClient plant{{std::stoi(argv[2]), 0}};
    examples::rig::serve(plant, examples::rig::Pace::lock_step);
    return 0;
  }
  if (argc == 2 && std::string(argv[1]) == "--arm") {
    ArmClient plant{
        {probedyn::RigidDynamics(testing::as_built(probedyn::parse_urdf(testing::arm_urdf)->robot()))}};
    examples::rig::serve(plant, examples::rig::Pace::lock_step);
    return 0;
  }
  Table table("programs");
  time_rigs(table, argv[0]);
  for (const Index factor : {1, 10}) {
    time_identify(table, "", 5'000 * factor, {});
    time_identify(table, " --model output_error", 5'000 * factor, {"--model", "output_error"});
    for (const std::string model : {"mlp", "mechanism"})
      time_identify(table, " --model " + model, 500 * factor,
                    {"--model", model, "--effort", "0.1", "--threads", "1"});
    time_files(table, 4'000 * factor);
    time_robust_lqr(table, 2 * factor);
    time_experiments(table, factor);
  }
  return finish(argc, argv, table.json);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
