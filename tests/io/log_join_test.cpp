#include <algorithm>
#include <cmath>
#include <string>

#include "io/log_texts.hpp"

namespace log_join_test {

using namespace probedyn;
using namespace log_texts;
using log_texts::open;
using log_texts::read;

/// The signals x, y and u at each of `steps` instants, as the tests of joining expect them.
struct Signals {
  int steps;

  static int value(int signal, int k) { return (7 * k * k + 31 * signal + k) % 101; }

  /// A row for each reading. `lag` is the share of a step by which u is stamped late.
  std::string scattered(bool named, bool sorted_by_signal, double lag) const {
    std::string text = named ? "timestamp,signal,value\n" : "timestamp,x,y,u\n";
    for (int row = 0; row < 3 * steps; ++row) {
      const int signal = sorted_by_signal ? row / steps : row % 3;
      const int k = sorted_by_signal ? row % steps : row / 3;
      const double late = (signal == 2 ? lag : 0.02 * signal) + 0.04 * std::sin(row);
      const std::string before =
          named ? std::string(",") + "xyu"[signal] + "," : std::string(signal + 1, ',');
      text += detail::brief(1.7e9 + 0.1 * (k + late), 15) + before + std::to_string(value(signal, k)) +
              std::string(named ? 0 : 2 - signal, ',') + "\n";
    }
    return text;
  }

  std::string table() const {
    std::string text = "x,y,u\n";
    for (int k = 0; k < steps; ++k) {
      for (int signal = 0; signal < 3; ++signal) text += std::to_string(value(signal, k)) + ",,\n"[signal];
    }
    return text;
  }
};

TEST_CASE("signals on rows of their own give the samples of the plain table") {
  const bool named = GENERATE(false, true);
  const bool sorted_by_signal = GENERATE(false, true);
  const auto [steps, lag] = GENERATE(std::pair{50, -0.1}, std::pair{50, 0.5}, std::pair{6000, 0.1});
  CAPTURE(named, sorted_by_signal, steps, lag);
  const LogColumns columns{{"x", "y"}, {"u"}, ""};
  const Signals signals{steps};
  const std::string text = signals.scattered(named, sorted_by_signal, lag);
  const std::string plain = signals.table();
  CHECK((read({plain, text, plain}, columns) == read({plain, plain, plain}, columns)));
  CHECK(std::abs(open({text}, columns)->sample_time() - 0.1) < 1e-3);
  CHECK(says(notes(text, columns), "joined at the time stamps of \"x\""));
}

TEST_CASE("a joined input is the one in force over the step") {
  const std::string head = "t,name,value\n";
  const std::string x = "0,x,1\n1,x,2\n2,x,3\n3,x,4\n";
  CHECK(read({head + x + "0,u,5\n2.1,u,6\n9,mode,off\n"}) == "|1:5 2:5 3:6 4:6");
  CHECK(read({head + x + "0,u,2\n0.5,u,4\n1,u,0\n1.5,u,1\n2,u,7\n2.5,u,7\n3,u,1\n"}) == "|1:3 2:0.5 3:7 4:1");
  CHECK(read({head + x + "0,u,5\n1,u,NaN\n2,u,6\n"}) == "|1:5|3:6 4:6");
  CHECK(read({head + x + "0,u,5\n" + x + "0,u,6\n1,u,7\n"}).find("equally often") != std::string::npos);
  CHECK(read({head + x + "0,u,5\n3,u,4\n" + x + "1,u,7\n"}) == "|1:5 2:5 3:5 4:4|2:7 3:7 4:7");
  CHECK(read({"0,x,1\n0,u,5\n1,x,2\n1,u,6\n"}, {{"x"}, {"u"}, "1"}) == "|1:5 2:6");

  CHECK(says(notes(head + x + "0,u,5\n2,U,6\n"), "other signals were passed over: \"U\""));

  std::string lossy = head;
  for (int k = 0; k < 30; ++k) {
    lossy +=
        std::to_string(k) + ",x," + std::to_string(k) + "\n" + (k == 27 ? "" : std::to_string(k) + ",u,0\n");
  }
  CHECK(read({lossy}).ends_with("26:0|28:0 29:0"));
}

TEST_CASE("rows that cannot be joined name the cause") {
  CHECK(says(read({"t,name,value\n0,x,1\n0,v,2\n"}), "no signal is named \"u\"; there are \"x\", \"v\""));
  CHECK(says(read({"t,name,raw,scaled\n0,x,1,2\n0,u,2,4\n"}), "name that one \"value\""));
  CHECK(says(read({"name,value\nx,1\nu,2\n"}, by_name), "name the time column"));
  CHECK(says(read({"x,u\n1,\n,2\n3,\n,4\n"}, by_name), "name a time column"));
  CHECK(says(read({"t,x,u\n0,1,\n1,2,\n2,3,\n50,,1\n51,,2\n"}), "do not overlap"));
  CHECK(says(read({"t,x,u\n2,1,\n2,,1\n1,2,\n1,,1\n0,3,\n0,,1\n"}), "backwards"));
  CHECK(says(read({"t,x,u\n0,,1\n0,1,\n1,2,\n5,3,\n25,4,\n99,5,\n"}), "even steps"));
  CHECK(says(read({"t,name,value\n0,x,1\n0,u,high\n"}), "line 3, column 3 (value)"));
}

TEST_CASE("a file for each signal is joined by time") {
  const std::string state = "t,x\n0,1\n1,2\n2,3\n3,4\n",
                    input = "t;u\n0;5\n0.5;7\n1;1\n1.5;1\n2;2\n2.5;4\n3;0\n3.5;0\n";
  CHECK(read({state, input}, by_name) == "|1:6 2:1 3:3 4:0");
  CHECK(read({input, state}, by_name) == "|1:6 2:1 3:3 4:0");
  CHECK(says(read({state, "u\n1\n2\n3\n"}, by_name), "needs a time column"));
  CHECK(says(read({state, state}, by_name), "log0.csv"));
}

}  // namespace log_join_test
