#include "probedyn/io/log.hpp"

#include <string>
#include <vector>

#include "support/process.hpp"
#include "support/shared.hpp"

namespace log_test {

using namespace probedyn;

/// The samples as text, with a bar before each segment, or the error.
std::string read(const std::vector<std::string>& texts, const LogColumns& columns = {{"x"}, {"u"}, "t"}) {
  const testing::Scratch scratch;
  std::vector<std::filesystem::path> files;
  files.reserve(texts.size());
  for (const std::string& text : texts) {
    files.emplace_back(scratch.write("log" + std::to_string(files.size()) + ".csv", text));
  }
  const Result<Log> log = read_log(files, columns);
  if (!log) return log.message();
  std::string samples;
  REQUIRE(log->replay([&](const Eigen::VectorXd& sample, bool starts) {
    samples += (starts ? "|" : " ") + detail::brief(sample(0), 9) + ":" + detail::brief(sample(1), 9);
  }));
  return samples;
}

bool says(const std::string& message, const std::string& part) {
  UNSCOPED_INFO(message);
  return message.find(part) != std::string::npos;
}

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

TEST_CASE("resets, gaps, missing values and files end a segment") {
  const std::string timed = "t,x,u\n0,1,0\n1,2,0\n2,3,0\n0,4,0\n1,5,0\n3,6,0\n4.2,7,0\n5,8,0\n";
  CHECK(read({timed}) == "|1:0 2:0 3:0|4:0 5:0|6:0 7:0 8:0");
  CHECK(read({timed}, {{"x"}, {"u"}, ""}) == read({timed}));
  CHECK(read({"t,x,u\n0,1,0\n1,2,0\n", "u;x;t\n0;3;2\n0;4;3\n"}) == "|1:0 2:0|3:0 4:0");

  const std::string seam = GENERATE(as<std::string>(), ",0", "NaN,0", "9,#N/A", "9", "", ",", "x,u");
  CHECK(read({"x,u\n1,0\n2,0\n" + seam + "\n3,0\n4,0\n"}, {{"x"}, {"u"}, ""}) == "|1:0 2:0|3:0 4:0");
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
  CHECK(says(read({"0,1,2\n1,2,3\n"}), "no header"));
  CHECK(says(read({std::string("\xFF\xFEt\0,\0", 6)}), "UTF-16"));
  CHECK(read_log({"absent.csv"}, {{"x"}, {"u"}, ""}).status() == Status::io_error);
}

TEST_CASE("the known fault with decimal commas") {
  NEEDS_SHARED();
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
}

}  // namespace log_test
