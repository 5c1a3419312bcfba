#include <filesystem>

#include "rig_harness.hpp"

namespace rig_link_test {

using namespace rig_harness;
using testing::read_file;
using testing::Scratch;

Arguments small_run(const Scratch& scratch, int steps = 100, const std::string& mode = "explore") {
  return Arguments{mode, "--out", scratch / "run", "--lock-step"} + sizes(2, 1, steps, 1);
}

std::vector<VectorXd> logged(const Scratch& scratch) { return rows_of(read_file(scratch / "run/log.csv")); }

bool says(const Result& result, const std::string& words) {
  return result.err.find(words) != std::string::npos;
}

TEST_CASE("rig logs every sample, and ends on the safe input") {
  const Scratch scratch;
  Terminal terminal(small_run(scratch, 60) + Arguments{"--safe-input", "0.25"});
  LinearPlant plant = stable_plant();
  LinearPlant twin = plant;
  const std::vector<VectorXd> inputs = plant.serve(terminal, 60);
  CHECK(terminal.exchange(plant.x)(0) == 0.25);
  const Result result = terminal.finish();
  CHECK(result.status == 0);
  CHECK(result.report == json::parse(read_file(scratch / "run/report.json")));
  CHECK(result.report["steps"] == 60);
  const std::vector<VectorXd> rows = logged(scratch);
  REQUIRE(rows.size() == 61);
  for (int k = 0; k < 60; twin.step(inputs[k++])) {
    CHECK(rows[k](0) == Approx(0.05 * k));
    CHECK(rows[k].segment(1, 2) == twin.x);
    CHECK(rows[k].tail(1) == inputs[k]);
    CHECK(inputs[k].norm() <= 1);
  }
}

TEST_CASE("rig stops safely when the plant fails or the user interrupts") {
  struct Trouble {
    std::string status, words, sent;
    int signal = 0;
  };
  const Trouble trouble = GENERATE(
      Trouble{"plant_nonsense", "\"error ?\", is not numbers", "error \xff\n"},
      Trouble{"plant_nonsense", "not numbers", "1,5 2\n"},
      Trouble{"plant_nonsense", "has 4 numbers", "1 2 3 4\n"}, Trouble{"plant_nonsense", "NaN", "nan 0\n"},
      Trouble{"plant_nonsense", "no line end", std::string(66'000, '1')},
      Trouble{"interrupted", "signal", "", SIGINT}, Trouble{"interrupted", "signal", "", SIGTERM});
  const Scratch scratch;
  Terminal terminal(small_run(scratch, 100, GENERATE("explore", "regulate")) +
                    Arguments{"--state-limits", "9,9"});
  stable_plant().serve(terminal, 20);
  terminal.write(trouble.sent);
  if (trouble.signal != 0) terminal.signal(trouble.signal);
  CHECK(terminal.read().isZero(0));
  const Result result = terminal.finish();
  CHECK(result.status == (trouble.signal != 0 ? 1 : 3));
  CHECK(result.report["status"] == trouble.status);
  CHECK(says(result, trouble.words));
  CHECK(logged(scratch).size() == 20);
}

TEST_CASE("rig gives up on a silent plant") {
  const Scratch scratch;
  Terminal terminal(small_run(scratch) + Arguments{"--timeout", "0.1"}, "1 2\n3");
  terminal.read();
  CHECK(terminal.read().isZero(0));
  const Result result = terminal.finish();
  CHECK(result.status == 3);
  CHECK(result.report["status"] == "plant_silent");
  CHECK(says(result, "unfinished \"3\""));
}

TEST_CASE("rig notices a device that is unplugged") {
  const Scratch scratch;
  Terminal terminal(small_run(scratch));
  stable_plant().serve(terminal, 5);
  terminal.hang_up();
  CHECK(terminal.finish().report["status"] == "plant_exited");
  CHECK(logged(scratch).size() == 5);
}

TEST_CASE("rig reports how a child plant ended, and gives it the safe input last") {
  const Scratch scratch;
  SECTION("it exits") {
    const Result result =
        run_rig(small_run(scratch) + Arguments{"--command", "sh -c 'echo 1 2; read u; exit 7'"});
    CHECK(result.status == 3);
    CHECK(result.report["reason"] == "the plant exited with status 7");
  }
  SECTION("it reads to the end") {
    const std::string script =
        scratch.write("my plant.sh", "while echo 0 0; read u; do echo $u >> \"$1\"; done");
    const std::string command = "sh '" + script + "' '" + scratch / "inputs" + "'";
    CHECK(run_rig(small_run(scratch, 40) + Arguments{"--command", command}).status == 0);
    const std::vector<VectorXd> inputs = rows_of(read_file(scratch / "inputs"));
    REQUIRE(inputs.size() == 41);
    CHECK(inputs.back().isZero(0));
  }
}

TEST_CASE("rig reads what devices really send") {
  const Scratch scratch;
  Terminal terminal(small_run(scratch, 3), "ready\r\n");
  terminal.write("\r\n# a comment\r\n +1.0\t2e0 \r\n");
  terminal.read();
  terminal.write("3 4 0.125\n");  // with the input that really acted
  terminal.read();
  terminal.write("5 6\n7 8\n");  // the plant has moved on without a reply
  terminal.read();
  CHECK(terminal.read().isZero(0));
  const Result result = terminal.finish();
  CHECK(result.report["overruns"] == 1);
  CHECK(result.report["late_replies"] >= 1);
  const std::vector<VectorXd> rows = logged(scratch);
  REQUIRE(rows.size() == 4);
  CHECK(rows[0] == Eigen::Vector4d(0, 1, 2, 0.125));
  CHECK(std::isfinite(rows[1](3)));
  CHECK(std::isnan(rows[2](3)));
}

TEST_CASE("rig refuses bad flags, and leaves no files") {
  using Case = std::pair<Arguments, std::string>;
  const Scratch scratch;
  const auto [flags, words] =
      GENERATE(Case{{}, "--command or --device"}, Case{{"--command", "./no-such-plant"}, "cannot run"},
               Case{{"--command", "cat | cat"}, "sh -c"}, Case{{"--device", "/dev/null"}, "no serial device"},
               Case{{"--command", "cat", "--state-limits", "1"}, "needs 2 values"},
               Case{{"--command", "cat", "--state-limits", "1,nan"}, "positive"},
               Case{{"--command", "cat", "--safe-input", "2"}, "longer than"},
               Case{{"--command", "cat", "--lags", "2"}, "rig regulate"},
               Case{{"--command", "cat", "--resume"}, "there is no"});
  const Result result = run_rig(small_run(scratch) + flags);
  CHECK(result.status == 2);
  CHECK(says(result, words));
  CHECK(!std::filesystem::exists(scratch / "run/log.csv"));
}

}  // namespace rig_link_test
