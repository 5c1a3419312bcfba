#include <filesystem>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/plot.hpp"
#include "support/process.hpp"
#include "support/program.hpp"

namespace support_test {

using namespace examples;

bool has_gnuplot() { return testing::run({"sh", "-c", "command -v gnuplot"}).status == 0; }

struct Flags {
  CommonOptions common;
  int steps = 0;
  std::vector<long> widths;
  int status = 0;

  explicit Flags(std::vector<std::string> words) {
    CLI::App app("", "test");
    app.add_option("--steps", steps)->check(CLI::Range(90, 1000));
    app.add_option("--widths", widths)->delimiter(',');
    add_common_options(app, common);
    words.insert(words.begin(), "test");
    std::vector<char*> argv(words.size());
    for (std::size_t k = 0; k < words.size(); ++k) argv[k] = words[k].data();
    status = run_program(app, static_cast<int>(argv.size()), argv.data(), common, [] { return Exit::done; });
  }
};

TEST_CASE("whole numbers in flags are decimal") {
  const Flags flags({"--seed", "010", "--steps", "0100", "--widths", "08,-016,+0"});
  CHECK(flags.status == 0);
  CHECK(flags.common.seed == 10);
  CHECK(flags.steps == 100);
  CHECK(flags.widths == std::vector<long>{8, -16, 0});
  for (const char* seed : {"0x10", "-1", "1.5", "18446744073709551616"})
    CHECK(Flags({"--seed", seed}).status == 2);
}

TEST_CASE("a figure that fails leaves no picture, and the others are drawn as valid text") {
  SKIP_UNLESS(has_gnuplot(), "no gnuplot");
  const testing::Scratch scratch;
  scratch.write("refused.svg", "from an earlier run");
  const Series line{.name =
                        "level \xB0"
                        "C",
                    .x = {1, 2},
                    .y = {3, 4}};
  CHECK(!draw(scratch / "", {{.name = "refused", .panels = {{.key = "nowhere", .series = {line}}}},
                             {.name = "ragged", .panels = {{.series = {{.x = {1}, .y = {3, 4}}}}}},
                             {.name = "good", .panels = {{.series = {line}}}}}));
  CHECK(!std::filesystem::exists(scratch / "refused.svg"));
  CHECK(testing::read_file(scratch / "good.svg")
            .find("level \xEF\xBF\xBD"
                  "C") != std::string::npos);
}

TEST_CASE("receding_horizon draws a few trials, and keeps its results when a plot fails") {
  SKIP_UNLESS(has_gnuplot(), "no gnuplot");
  const std::string trials = GENERATE("1", "3");
  const testing::Scratch scratch;
  const std::vector<std::string> command{
      testing::example("receding_horizon"), "--trials", trials, "--json", "--out", scratch / "out"};
  const testing::Finished drawn = testing::run(command);
  CHECK(drawn.status == 0);
  CHECK(testing::read_file(scratch / "out/total_cost.svg").find("greedy") != std::string::npos);

  std::filesystem::remove(scratch / "out/total_cost.gp");
  std::filesystem::create_directory(scratch / "out/total_cost.gp");
  const testing::Finished failed = testing::run(command);
  CHECK(failed.status == 0);
  CHECK(failed.out == drawn.out);
  CHECK(failed.err.find("total_cost.svg was not drawn") != std::string::npos);
}

}  // namespace support_test
