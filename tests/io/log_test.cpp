#include "probedyn/io/log.hpp"

#include <Eigen/LU>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "io/log_texts.hpp"
#include "support/process.hpp"
#include "support/shared.hpp"

namespace log_test {

using namespace probedyn;
using namespace log_texts;
using log_texts::open;
using log_texts::read;

TEST_CASE("a log saved in the ordinary ways reads the same") {
  const std::string text = GENERATE(
      as<std::string>(), "t,x,u\n0,1.5,-2\n0.1,2.25,3\n0.2,4,0.5\n", "t,x,u\n0,1.5,-2\n0.1,2.25,3\n0.2,4,0.5",
      "t;x;u\n0;1,5;-2\n0,1;2,25;3\n0,2;4;0,5\n", "t\tx\tu\n0\t1,5\t-2\n0,1\t2,25\t3\n0,2\t4\t0,5\n",
      "\"t\",\"x\",\"u\"\n\"0\",\"1,5\",\"-2\"\n\"0,1\",\"2,25\",\"3\"\n\"0,2\",\"4\",\"0,5\"\n",
      "\xEF\xBB\xBFt,x,u\r\n0,1.5,-2\r\n0.1,2.25,3\r\n0.2,4,0.5\r\n",
      "t,x,u\r0,1.5,-2\r0.1,2.25,3\r0.2,4,0.5\r", "t,x,u,\n0,1.5,-2,\n0.1,2.25,3,\n0.2,4,0.5,\n,,,\n",
      "t|x|u\n0|1.5|-2\n0.1|2.25|3\n0.2|4|0.5\n",
      "t,note,x,u,more\n0,\"a, \"\"b\"\"\nc\",1.5,-2\n0.1,5\" pipe,2.25,3,x,y\n0.2,,4,0.5,7,8\n",
      "Run of x and u over t; \"rig 2\n\nrate,10\nt,x,u\n0,1.5,-2\n0.1,2.25,3\n0.2,4,0.5\nEnd of log\n",
      "t,x,u,note\n0,1.5,-2\n0.1,2.25,3,late\n0.2,4,0.5",
      "sep=;\nT ; X ; U\ns;m;V\n0 ; +1.5 ; -2\n\n;;\n0.1;225E-2;3\n0.2;4.;.5\n",
      "# t x u\n0   1.5  -2\n# paused, 3, 4\n  0.1 2.25 3\n0.2 4 0.5\n",
      "u,t,x\n-2,2024-02-29T23:59:59.9Z,1.5\n3,2024-03-01T00:00:00Z,2.25\n0.5,2024-03-01T00:00:00.1Z,4\n",
      "t,x,u\n0,1.5,-2\n0.11,2.25,3\n0.2,4,0.5\n0.3,7", "t,x,u\n0,1.5,-2\n0.1,2.25,3\n0.2,4,0.5\n0.3,7,1e-",
      "t,x,u\n0,1.5,-2\n0.1,2.25,3\n0.2,4,0.5\n0.");
  CAPTURE(text);
  CHECK(read({text}) == "|1.5:-2 2.25:3 4:0.5");
  CHECK(read({text}, {{"x"}, {"u"}, ""}).ends_with("4:0.5"));
}

TEST_CASE("text as serial monitors and historians write it reads as the clean file does") {
  const std::string text =
      GENERATE(as<std::string>(), "x:1.5,u:0\nx:2.25,u:1\nx:4,u:0\n", "x=1.5 u=0\nx=2.25 u=1\nx=4 u=0\n",
               "x,u\n1.5,off\n2.25,on\n4,off\n", "x;u\n1,5;FALSE\n2,25;TRUE\n4;FALSE\n",
               "12:00:00.100 -> x,u\n12:00:00.200 -> 1.5,0\n12:00:00.300 -> 2.25,1\n12:00:00.400 -> 4,0\n",
               "x,u\nunavailable,0\n1.5,0\n2.25,1\n4,0\n");
  CAPTURE(text);
  CHECK(read({text}, by_name) == "|1.5:0 2.25:1 4:0");
}

TEST_CASE("resets, gaps, missing values and files end a segment") {
  const std::string timed = "t,x,u\n0,1,0\n1,2,0\n2,3,0\n0,4,0\n1,5,0\n3,6,0\n4.2,7,0\n5,8,0\n";
  CHECK(read({timed}) == "|1:0 2:0 3:0|4:0 5:0|6:0 7:0 8:0");
  CHECK(read({timed}, {{"x"}, {"u"}, ""}) == read({timed}));
  CHECK(read({"t,x,u\n0,1,0\n1,2,0\n", "u;x;t\n0;3;2\n0;4;3\n"}) == "|1:0 2:0|3:0 4:0");

  const std::string seam = GENERATE(as<std::string>(), ",0", "NaN,0", "9,#N/A", "9", "", ",", "x,u");
  CHECK(read({"x,u\n1,0\n2,0\n" + seam + "\n3,0\n4,0\n"}, {{"x"}, {"u"}, ""}) == "|1:0 2:0|3:0 4:0");
}

TEST_CASE("a sample is located by its file and line") {
  const Result<Log> log =
      open({"# a title\nt,x,u\n0,1,2\n1,,3\n\n2,4,5\n3,6,7\n", "t,x,u\n0,8,9\n1,1,1\n"}, {{"x"}, {"u"}, "t"});
  REQUIRE(log);
  const SamplePlaces places = log->locate({0, 1, 4, 5});
  REQUIRE(places.size() == 3);
  CHECK(places.at(0).line == 3);
  CHECK(places.at(1).line == 6);
  CHECK(places.at(4).line == 3);
  CHECK(places.at(4).file.ends_with("log1.csv"));
}

TEST_CASE("double spacing and a column that is no clock make no seams") {
  const LogColumns untimed{{"x"}, {"u"}, ""};
  CHECK(read({"x,u\r\r\n1,0\r\r\n2,0\r\r\n3,0\r\r\n"}, untimed) == "|1:0 2:0 3:0");
  CHECK(read({"time,x,u\nMon,1,0\nMon,2,0\nTue,3,0\n"}, untimed) == "|1:0 2:0 3:0");
  CHECK(read({"time,x,u\n0,1,0\n0,2,0\n0,3,0\n1,4,0\n"}, untimed) == "|1:0 2:0 3:0 4:0");
}

TEST_CASE("a log that cannot be read safely names the place and the cause") {
  CHECK(
      says(read({"title\r\nt,x,u\r\n0,1,0\r\n1,1.2.3,0\r\n"}), "log0.csv, line 4, column 2 (x): \"1.2.3\""));
  CHECK(says(read({"t,x,u\n0,1,0\n1,inf,0\n"}), "line 3, column 2"));
  CHECK(says(read({"t,x,u\n0,1,0\nwas,it,on\n1,2,0\n"}), "line 3, column 2"));
  CHECK(says(read({"My log\nt;y;u\n0;1;0\n"}), "no column is named \"x\"; there are \"t\", \"y\", \"u\""));
  CHECK(says(read({"A title\na;b;c\n0;1;0\n"}), "there are \"a\", \"b\", \"c\""));
  CHECK(says(read({"t,x,x,u\n0,1,2,0\n"}), "columns 2 and 3"));
  CHECK(says(read({"t,x,u\n0,1,0\n"}, {{"x"}, {"x"}, ""}), "twice"));
  CHECK(says(read({"t,x,u\n0,1,2\n0,1,1,25,3\n"}), "line 3: the row has more numbers"));
  CHECK(says(read({"t,x,u\n1,0.0,1.5,2\n2,0.1,1.5,3\n"}), "more numbers"));
  CHECK(says(read({"t;x;u\n0;1.234;0,5\n"}), "one decimal mark"));
  CHECK(says(read({"t,x,u\n0,\"1,234\",5\n1,987,5\n"}), "thousands"));
  CHECK(says(read({"t,x,u,note\n0,1,0,\"open\n1,2,0,a\n2,3,0,b\n"}), "line 2: a quote"));
  CHECK(says(read({"t,x,u\n2,1,0\n1,2,0\n0,3,0\n"}), "backwards"));
  CHECK(says(read({"t,x,u\n0,1,0\n0,2,0\n0,3,0\n"}), "even steps"));
  CHECK(says(read({"t,x,u\n0,1,0\n1,2,0\n", "t,x,u\n0,1,0\n2,2,0\n"}), "earlier file"));
  CHECK(says(read({"t,x,u\n"}), "no row"));
  CHECK(says(read({"t,x,u\n0,1,\n1,2,\n"}), "column \"u\" has no number"));
  CHECK(says(read({"0,1,5\n1,2,3\n"}), "no header"));
  CHECK(says(read({"0.5 1\n1.5 2\n"}), "give them by number, from 1 to 2"));
  CHECK(says(read({std::string("\xFF\xFEt\0,\0", 6)}), "UTF-16"));
  CHECK(read_log({"absent.csv"}, {{"x"}, {"u"}, ""}).status() == Status::io_error);
}

TEST_CASE("columns are found by number, with a header or without") {
  const std::string text = GENERATE(
      as<std::string>(), "0 1.5 -2\n0.1 2.25 3\n0.2 4 0.5\n", "0,1.5,-2\n0.1,2.25,3\n0.2,4,0.5",
      "0, 1.5, -2\n0.1, 2.25, 3\n0.2, 4, 0.5\n", "0;1,5;-2\n0,1;2,25;3\n0,2;4;0,5\n",
      "0 1,5 -2\n0,1 2,25 3\n0,2 4 0,5\n", "  0\t 1.5\t -2\t\n  0.1\t 2.25\t 3\t\n  0.2\t 4\t 0.5\t\n",
      "0\t1.5 -2\n0.1\t2.25 3\n0.2\t4 0.5\n",
      "\xEF\xBB\xBF"
      "0,1.5,-2\r\n0.1,2.25,3\r\n0.2,4,0.5\r\n",
      "rate,10,20\n\n0,1.5,-2\n0.1,2.25,3\n0.2,4,0.5\n",
      "% run 2 of 3\n3 3\n0 1.5 -2\n0.1 2.25 3\n0.2 4 0.5\n", "t,x,u\n0,1.5,-2\n0.1,2.25,3\n0.2,4,0.5\n",
      "Title\nt;x;u\ns;\xB0"
      "C;V\n0;1,5;-2\n0,1;2,25;3\n0,2;4;0,5\nEnd\n",
      "10:00:00.0,1.5,-2,ok\n10:00:00.1,2.25,3,ok\n10:00:00.2,4,0.5,ok\n");
  CAPTURE(text);
  CHECK(read({text}, {{"2"}, {"3"}, ""}) == "|1.5:-2 2.25:3 4:0.5");
  const Result<Log> timed = open({text}, {{"2"}, {"3"}, "1"});
  REQUIRE(timed);
  CHECK(std::abs(timed->sample_time() - 0.1) < 1e-9);
}

TEST_CASE("a number never chooses another column in silence") {
  const LogColumns first_two{{"1"}, {"2"}, ""};
  CHECK(read({"0 1\n1 2\n2 1\n"}, first_two) == "|0:1 1:2 2:1");
  CHECK(read({"t,x,u\n0,5,6\n1,7,8\n"}, {{"x"}, {"3"}, ""}) == "|5:6 7:8");
  CHECK(says(notes("t,x,u\n0,5,6\n1,7,8\n", {{"2"}, {"3"}, ""}), "column 2 is \"x\", column 3 is \"u\""));
  for (const std::string header : {"time,1,2\n", "0,1,2\n"}) {
    CHECK(read({header + "0,5,6\n1,7,8\n"}, first_two) == "|5:6 7:8");
    CHECK(says(notes(header + "0,5,6\n1,7,8\n", first_two), "taken as the header's names"));
    CHECK(says(read({header + "0,5,6\n1,7,8\n"}, {{"2"}, {"3"}, ""}), "no column is named \"3\""));
  }
  CHECK(read({"101,102\n5,6\n7,8\n"}, {{"102"}, {"101"}, ""}) == "|6:5 8:7");
  CHECK(read({"1 5 9\n2 6 9\n  7 9\n4 8 9\n5 9 9\n6 0 9\n"}, first_two) == "|1:5 2:6|4:8 5:9 6:0");
  CHECK(says(notes("idle 6\n7 8\n1 2\n", first_two), "column 1 is \"idle\""));
  CHECK(says(notes("idle 6.5\n7 8\n1 2\n", first_two), "start on line 2"));
  CHECK(says(read({"5 6\n7 8\n"}, {{"1"}, {"3"}, ""}), "no column 3; they are counted from 1 to 2"));
  CHECK(says(read({"5 6\n7 8\n"}, {{"0"}, {"1"}, ""}), "no column 0"));
  CHECK(says(read({"x,u\noff,6.5\n7,8\n1,2\n"}, first_two), "line 2, column 1 (x)"));
  CHECK(says(read({"x,u\n5,6\n"}, {{"x"}, {"1"}, ""}), "twice"));
  CHECK(says(read({"5,6\n7,8\noff,9\n1,2\n3,4\n"}, first_two), "line 3, column 1: \"off\""));
}

TEST_CASE("the reported log with no header gives its plant") {
  NEEDS_SHARED();
  const Result<Log> log = read_log({testing::shared("reported/no_header.dat")}, {{"1"}, {"2"}, ""});
  REQUIRE(log);
  Eigen::Matrix2d gram = Eigen::Matrix2d::Zero();
  Eigen::Vector2d moment = Eigen::Vector2d::Zero();
  Eigen::Vector2d last = Eigen::Vector2d::Zero();
  REQUIRE(log->replay([&](const Eigen::VectorXd& sample, bool) {
    gram += last * last.transpose();
    moment += last * sample(0);
    last = sample;
  }));
  CHECK((gram.inverse() * moment - Eigen::Vector2d(0.95, 0.1)).norm() < 0.005);
}

TEST_CASE("a clock is used under its usual names, or a note says that none was") {
  std::string rows;
  for (int k = 0; k < 20; ++k) rows += std::to_string(k < 18 ? 2 * k : 2 * k + 10) + ",1,0\n";
  const std::string name = GENERATE(as<std::string>(), "T", "time_s", "timestamp", "Time Stamp", "TimeUS",
                                    "%time", "t_ms", "T [s]", "Time (\xB5s)", "sampling_time", "millis");
  CAPTURE(name);
  const Result<Log> log = open({name + ",x,u\n" + rows}, by_name);
  REQUIRE(log);
  CHECK(log->sample_time() == 2);
  CHECK(detail::is_utf8(log->time_column()));
  CHECK(read({name + ",x,u\n" + rows}, by_name).ends_with("1:0|1:0 1:0"));
  CHECK(says(notes("k,x,u\n" + rows), "no time column was used"));
  CHECK(says(notes("T [C],x,u\n" + rows), "no time column was used"));
  CHECK(says(notes("T,x,u\n" + rows), "\"T\" was taken as the clock"));
}

/// Of a log with these stamps, and a state that counts its rows.
std::string stamped(int rows, const std::function<double(int)>& stamp) {
  std::string text = "time,x,u\n";
  for (int k = 0; k < rows; ++k) text += std::to_string(stamp(k)) + "," + std::to_string(k) + ",0\n";
  return text;
}

TEST_CASE("even rows with coarse or late stamps keep their sample time, and only a pause parts them") {
  const double dt = GENERATE(10.0, 12.5, 20.0, 22.0);
  const int rows = GENERATE(600, 70'000), kind = GENERATE(0, 1);
  Random random(1);
  double last = 0;
  const std::string text = stamped(rows, [&](int k) {
    const double time = dt * k + (k < 300 ? 0 : 1000);
    return kind == 0 ? 16 * std::ceil(time / 16)
                     : last = std::max(last, time - 0.5 * dt * std::log(random.uniform()));
  });
  CAPTURE(dt, rows, kind);
  CHECK(open({text}, by_name)->sample_time() == Approx(dt).epsilon(0.01));
  CHECK(says(notes(text), "coarse or late"));
  CHECK(std::ranges::count(read({text}, by_name), '|') == Approx(2).margin(kind * 0.005 * rows));
}

TEST_CASE("rows that are lost, short episodes and rows that come twice are no coarse stamps") {
  Random random(GENERATE(range(1U, 11U)));
  double time = 0;
  const std::string lossy = stamped(1000, [&](int) { return time += random.uniform() < 0.2 ? 2 : 1; });
  const std::string episodes = stamped(1000, [&](int k) { return time += k % 5 == 0 ? 10 : 1; });
  // A logger that is out of step with its plant.
  std::string twice = "time,x,u\n", skipping = twice;
  const auto row = [](int k) { return std::to_string(k) + "," + std::to_string(std::sin(0.1 * k)) + ",0\n"; };
  for (int k = 0; k < 1000; ++k) twice += row(3 * k / 4), skipping += row(5 * k / 4);
  for (const std::string& text : {lossy, episodes, twice, skipping})
    CHECK(open({text}, by_name)->sample_time() == 1);
}

TEST_CASE("after an ambiguous date the time of day serves alone") {
  const std::string text =
      "time,x,u\n1/2/2024 11:59:57 PM,1,0\n1/2/2024 11:59:58 PM,2,0\n1/2/2024 11:59:59 PM,3,0\n"
      "1/3/2024 12:00:07 AM,4,0\n1/3/2024 12:00:08 AM,5,0\n";
  CHECK(read({text}, by_name) == "|1:0 2:0 3:0|4:0 5:0");
  CHECK(open({text}, by_name)->sample_time() == 1);
}

TEST_CASE("an empty first time costs its row, and not the clock") {
  const std::string text = "t,x,u\n,9,9\n1,1,0\n2,2,0\n3,3,0\n7,4,0\n8,5,0\n";
  CHECK(read({text}, by_name) == "|1:0 2:0 3:0|4:0 5:0");
  CHECK(read({text}) == read({text}, by_name));
  CHECK(open({text}, by_name)->skipped_rows() == 1);
  CHECK(notes(text).empty());
  CHECK(says(read({text + "late,6,0\n"}, by_name), "line 8, column 1 (t)"));
}

TEST_CASE("a temperature named T is no clock, and costs no row") {
  const double rise = GENERATE(30.0, -30.0);
  std::string text = "T,x,u,time\n";
  for (int k = 0; k < 100; ++k) {
    const std::string temperature = detail::brief(50 - rise * std::exp(-k / 80.0), 6);
    text += (k == 40 ? "" : k == 60 ? "fault" : temperature) + ",1,0," + std::to_string(3 * k) + "\n";
  }
  CHECK(open({text}, by_name)->time_column() == "time");
  text.replace(text.find("time"), 4, "n");
  CHECK(open({text}, by_name)->sample_time() == 0);
  CHECK(says(notes(text), "\"T\" does not read as an even clock"));
  const std::string samples = read({text}, by_name);
  CHECK(std::ranges::count(samples, ':') == 100);
  CHECK(std::ranges::count(samples, '|') == 1);
}

TEST_CASE("binary files and other encodings are named, in valid text") {
  const std::string mat = "MATLAB 5.0 MAT-file, Platform: GLNXA64" + std::string(86, ' ') +
                          std::string("\0\1IM\x0f\0\x9c\xff", 8);
  CHECK(says(read({mat}), "is a MAT file"));
  CHECK(says(read({mat}, {{"1"}, {"2"}, ""}), "is a MAT file"));
  CHECK(says(read({"%PDF-1.5 and then some \xff\xfe" + std::string(9, '\0')}), "binary"));

  const std::string latin =
      "x \xB0"
      "C,u\n1,2\n3,4\n";
  for (const std::string name : {"x \xC2\xB0"
                                 "C",
                                 "x \xB0"
                                 "C"}) {
    const std::string message = read({latin}, {{name}, {"u"}, ""});
    CHECK(says(message, "not UTF-8"));
    CHECK(message.find(" \xB0") == std::string::npos);
  }
  CHECK(read({latin}, {{"1"}, {"u"}, ""}) == "|1:2 3:4");
  CHECK(says(notes(latin, {{"1"}, {"u"}, ""}),
             "\"x \xEF\xBF\xBD"
             "C\""));
}

TEST_CASE("sizes past the limits are refused") {
  const std::vector<std::string> many(max_log_columns, "x");
  CHECK(read_log({"absent.csv"}, {many, {"u"}, ""}).status() == Status::too_large);
  CHECK(open({std::string(2 << 20, 'x')}, by_name).status() == Status::too_large);
  CHECK(says(read({"t,x,u\n0,1,\"" + std::string(6 << 20, 'x')}), "over 4 MB"));
}

TEST_CASE("the known fault with decimal commas") {
  const nlohmann::json faults = testing::reference("known_faults.json");
  const auto fault =
      *std::ranges::find_if(faults["cases"], [](const auto& c) { return c["id"] == "csv_locale"; });
  const Eigen::MatrixXd rows = testing::matrix(fault["expected"]["rows"]);
  const std::string expected = "|" + detail::brief(rows(0, 1)) + ":" + detail::brief(rows(0, 2)) + " " +
                               detail::brief(rows(1, 1)) + ":" + detail::brief(rows(1, 2));
  const std::string with_points = fault["input"]["also"];
  CHECK(read({fault["input"]["text"].get<std::string>()}) == expected);
  CHECK(read({with_points.substr(0, with_points.rfind('\n') + 1)}) == expected);
}

TEST_CASE("rows that spill to disk come back in order, twice") {
  detail::RowStore store(1000);
  std::vector<double> row(1000);
  for (int k = 0; k < 2500; ++k) {
    row.back() = k;
    if (!store.push_back(row)) FAIL("row " << k);
  }
  for (int pass = 0; pass < 2; ++pass) {
    int in_order = 0;
    REQUIRE(store.for_each([&](const double* values) { in_order += values[999] == in_order ? 1 : 0; }));
    CHECK(in_order == 2500);
  }
  REQUIRE(store.truncate(1500));
  for (int k = 1500; k < 2200; ++k) {
    row.back() = -k;
    if (!store.push_back(row)) FAIL("row " << k);
  }
  int k = 0;
  REQUIRE(store.for_each([&](const double* values) { k += values[999] == (k < 1500 ? k : -k) ? 1 : 0; }));
  CHECK(k == 2200);
}

}  // namespace log_test
