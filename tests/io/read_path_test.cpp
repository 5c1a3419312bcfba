#include "probedyn/io/read_path.hpp"

#include "support/catch.hpp"
#include "support/process.hpp"

namespace read_path_test {
using namespace probedyn;

Result<Reference> path_of(const std::string& text) {
  const testing::Scratch scratch;
  return read_path(scratch.write("path.csv", text), 2);
}

TEST_CASE("a path reads the same however it is saved, and is interpolated") {
  const Result<Reference> path = path_of(GENERATE(as<std::string>(), "t,a,b\n1,0,4\n3,0.5,2\n",
                                                  "Pick and place\r\n\r\nT;A;B\r\n1;0;4\r\n\r\n3;0,5;2\r\n",
                                                  "\xEF\xBB\xBFt\ta\tb\n1\t0\t4\n# up\n3\t.5\t2"));
  REQUIRE(path.message().empty());
  Eigen::VectorXd point;
  for (const auto& [time, a, b] : {std::array{0.0, 0.0, 4.0}, {2.0, 0.25, 3.0}, {9.0, 0.5, 2.0}}) {
    path->at(time, point);
    CHECK(point == Eigen::Vector2d(a, b));
  }
}

TEST_CASE("a malformed path is refused by its cause") {
  const auto [text, words] = GENERATE(
      table<std::string, std::string>({{"t,a\n0,1\n1,2\n", "needs the time and 2 readings"},
                                       {"t,a,b\n0,1,1\n1,2,2\n1,3,3\n", "line 4: the time does not rise"},
                                       {"t,a,b\n0,1,1\n1,2,2\n2,up,3\n3,4,4\n", "line 4"},
                                       {"", "no table"}}));
  const std::string message = path_of(text).message();
  CAPTURE(message);
  CHECK(message.find(words) != std::string::npos);
}

}  // namespace read_path_test
