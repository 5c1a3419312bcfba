#ifdef PROBEDYN_HAS_MATIO
#include "probedyn/io/mat.hpp"

#include "io/log_texts.hpp"

namespace mat_test {

using namespace probedyn;

TEST_CASE("a MAT file's vectors, matrices and structs are columns") {
  const testing::Scratch scratch;
  const std::string path = scratch / "run.MAT";
  mat_t* file = Mat_CreateVer(path.c_str(), nullptr, GENERATE(MAT_FT_MAT5, MAT_FT_DEFAULT));
  const auto variable = [](const char* name, std::array<std::size_t, 2> sizes, std::vector<double> values) {
    return Mat_VarCreate(name, MAT_C_DOUBLE, MAT_T_DOUBLE, 2, sizes.data(), values.data(), 0);
  };
  std::array<const char*, 2> fields{"volts", nullptr};
  matvar_t* drive = Mat_VarCreateStruct2("drive", 2, std::array<std::size_t, 2>{1, 1}.data(), fields.data());
  Mat_VarSetStructFieldByIndex(drive, 0, 0, variable("volts", {1, 3}, {7, 8, 0.1}));
  for (matvar_t* each : {variable("t", {3, 1}, {0, 0.5, 1}), variable("y", {2, 3}, {1, 2, 3, 4, 5, 6}),
                         variable("gains", {1, 4}, {1, 2, 3, 4}), drive}) {
    REQUIRE(Mat_VarWrite(file, each, MAT_COMPRESSION_ZLIB) == 0);
    Mat_VarFree(each);
  }
  Mat_Close(file);

  const Result<Log> log = read_log({path}, {{"y.2"}, {"drive.volts"}}, open_mat_or_text);
  REQUIRE(log);
  CHECK(log->sample_time() == 0.5);
  std::vector<double> values;
  REQUIRE(log->replay([&](const Eigen::VectorXd& sample, bool) {
    values.insert(values.end(), sample.begin(), sample.end());
  }));
  CHECK(values == std::vector<double>{2, 7, 4, 8, 6, 0.1});
  CHECK(log_texts::says(read_log({path}, {{"y.1"}, {"gains"}}, open_mat_or_text).message(),
                        "differ in length"));
  CHECK(log_texts::says(read_log({path}, {{"y.1"}, {"volts"}}, open_mat_or_text).message(), "drive.volts"));
}

}  // namespace mat_test
#endif
