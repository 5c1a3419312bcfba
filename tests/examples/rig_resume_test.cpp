#include <chrono>
#include <filesystem>
#include <thread>

#include "probedyn/io/log.hpp"
#include "rig_harness.hpp"

namespace rig_resume_test {

using namespace rig_harness;
using testing::read_file;
using testing::Scratch;

const Arguments resume{"--resume"};

Arguments run_in(const std::string& folder, const std::string& mode, int steps) {
  return Arguments{mode, "--out", folder, "--lock-step", "--state-limits", "2,2"} + sizes(2, 1, steps, 1);
}

/// The log and the checkpoint.
std::string files_of(const std::string& folder) {
  return read_file(folder + "/log.csv") + read_file(folder + "/checkpoint.bin");
}

TEST_CASE("a resumed rig run continues bit for bit") {
  constexpr int steps = 180;
  const std::string mode = GENERATE("explore", "regulate");
  const Scratch scratch;
  Terminal straight(run_in(scratch / "straight", mode, steps));
  REQUIRE(stable_plant().finish(straight, steps).status == 0);

  // Stops in the warm-up, while a network relearns, and under a policy. A kill leaves the log to be played.
  LinearPlant plant = stable_plant();
  Arguments arguments = run_in(scratch / "broken", mode, steps);
  int done = 0;
  for (const auto& [stop, signal] : {std::pair{10, SIGKILL}, {26, SIGINT}, {70, SIGKILL}, {120, SIGTERM}}) {
    Terminal terminal(done == 0 ? arguments : arguments + resume);
    plant.serve(terminal, stop - done);
    LinearPlant ahead = plant;
    ahead.serve(terminal, signal == SIGKILL ? 2 : 1);  // a row is written when the next state arrives
    terminal.signal(signal);
    terminal.finish();
    done = stop;
  }
  Terminal last(arguments + resume);
  REQUIRE(plant.finish(last, steps - done).status == 0);
  CHECK((files_of(scratch / "broken") == files_of(scratch / "straight")));
}

TEST_CASE("rig marks a seam where the plant moved during a stop") {
  const Scratch scratch;
  Terminal first(run_in(scratch / "run", "explore", 40));
  stable_plant().finish(first, 40);
  const std::string before = read_file(scratch / "run/log.csv");
  Terminal second(run_in(scratch / "run", "explore", 90) + resume);
  CHECK(stable_plant().finish(second, 50).report["steps"] == 90);
  CHECK(read_file(scratch / "run/log.csv").starts_with(before));
  const auto identified = testing::run({testing::example("identify"), scratch / "run/log.csv", "--states",
                                        "x1,x2", "--inputs", "u1", "--lags", "1", "--json"});
  CHECK(json::parse(identified.out)["segments"] == 2);
  CHECK(json::parse(identified.out)["transitions"] == 90);
}

TEST_CASE("rig leaves an earlier run untouched unless it can resume it") {
  const Scratch scratch;
  const std::string folder = scratch / "run";
  Arguments again = run_in(folder, "explore", 30);
  Terminal first(again);
  LinearPlant plant = stable_plant();
  plant.serve(first, 10);
  CHECK(run_rig(again + resume + Arguments{"--command", "cat"}).err.find("in use") != std::string::npos);
  plant.finish(first, 20);

  std::string words;
  SECTION("a new run") { words = "--resume"; }
  SECTION("other settings") {
    again = again + resume + Arguments{"--seed", "1"};
    words = "other sizes or settings";
  }
  SECTION("a truncated checkpoint") {
    std::filesystem::resize_file(folder + "/checkpoint.bin", 100);
    again = again + resume;
    words = "truncated";
  }
  SECTION("a shortened log") {
    std::filesystem::resize_file(folder + "/log.csv", 300);
    again = again + resume;
    words = "fewer rows";
  }
  const std::string before = files_of(folder);
  const Result result = run_rig(again + Arguments{"--command", "cat"});
  CHECK(result.status == 2);
  CHECK(result.err.find(words) != std::string::npos);
  CHECK((files_of(folder) == before));
}

TEST_CASE("rig makes a new folder for each run without --out") {
  const Scratch scratch;
  const Arguments command =
      Arguments{"sh", "-c", R"(cd "$0" && exec "$@")", scratch / ""} +
      rig_command(Arguments{"explore", "--command", plant_command("servo_plant")} + sizes(3, 2, 5, 1));
  const std::string first = parsed(testing::run(command)).report["log"];
  const std::string second = parsed(testing::run(command)).report["log"];
  CHECK(first != second);
  for (const std::string& log : {first, second}) CHECK(rows_of(read_file(scratch / log)).size() == 6);
}

/// Checkpoints follow one another without a pause, so that many kills land inside one.
TEST_CASE("killing rig at 50 random moments leaves a checkpoint that loads and a log that reads") {
  const Scratch scratch;
  probedyn::Random random(5);
  for (int kill = 0; kill < 50; ++kill) {
    const std::string folder = scratch / std::to_string(kill / 5);  // each run is killed five times
    const Arguments arguments =
        run_in(folder, kill / 5 % 2 == 0 ? "explore" : "regulate", 400) + Arguments{"--save-every", "0"};
    const auto rows = [&] { return rows_of(read_file(folder + "/log.csv")).size(); };
    const std::size_t before = rows();
    // rig replies only once its checkpoint has loaded.
    Terminal terminal(kill % 5 == 0 ? arguments : arguments + resume);
    LinearPlant plant = stable_plant();
    plant.random = probedyn::Random(kill);
    const auto steps = static_cast<std::size_t>(3 + random.below(40));
    plant.serve(terminal, static_cast<int>(steps));
    terminal.write(examples::rig::write_numbers(plant.x, ' ') + '\n');
    std::this_thread::sleep_for(std::chrono::microseconds(random.below(2) * random.below(1500)));
    terminal.signal(SIGKILL);
    REQUIRE(terminal.finish().status == 128 + SIGKILL);

    CHECK(rows() >= before + steps - 1);
    CHECK(probedyn::read_log({folder + "/log.csv"}, {{"x1", "x2"}, {"u1"}}).message().empty());
    if (kill % 5 < 4) continue;
    Terminal last(arguments + resume);
    CHECK(last.exchange(plant.x).size() == 1);
  }
}

}  // namespace rig_resume_test
