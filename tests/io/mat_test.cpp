#ifdef PROBEDYN_HAS_MATIO
#include "probedyn/io/mat.hpp"

#include "io/log_texts.hpp"

namespace mat_test {

using namespace probedyn;

matvar_t* variable(const char* name, std::vector<std::size_t> sizes, std::vector<double> values) {
  return Mat_VarCreate(name, MAT_C_DOUBLE, MAT_T_DOUBLE, static_cast<int>(sizes.size()), sizes.data(),
                       values.data(), 0);
}

void save(const std::string& path, const std::vector<matvar_t*>& variables, mat_ft version = MAT_FT_MAT5,
          matio_compression compression = MAT_COMPRESSION_ZLIB) {
  mat_t* file = Mat_CreateVer(path.c_str(), nullptr, version);
  REQUIRE(file != nullptr);
  for (matvar_t* each : variables) {
    REQUIRE(Mat_VarWrite(file, each, compression) == 0);
    Mat_VarFree(each);
  }
  Mat_Close(file);
}

std::vector<double> values_of(const Result<Log>& log) {
  REQUIRE(log);
  std::vector<double> values;
  REQUIRE(log->replay([&](const Eigen::VectorXd& sample, bool) {
    values.insert(values.end(), sample.begin(), sample.end());
  }));
  return values;
}

TEST_CASE("a MAT file's vectors, matrices and structs are columns") {
  const testing::Scratch scratch;
  const std::string path = scratch / "run.MAT";
  const mat_ft version = GENERATE(MAT_FT_MAT5, MAT_FT_MAT73);
  std::array<const char*, 2> fields{"volts", nullptr};
  matvar_t* drive = Mat_VarCreateStruct2("drive", 2, std::array<std::size_t, 2>{1, 1}.data(), fields.data());
  Mat_VarSetStructFieldByIndex(drive, 0, 0, variable("volts", {1, 3}, {7, 8, 0.1}));
  save(path,
       {variable("t", {3, 1}, {0, 0.5, 1}), variable("y", {2, 3}, {1, 2, 3, 4, 5, 6}),
        variable("gains", {1, 4}, {1, 2, 3, 4}), drive},
       version);

  const Result<Log> log = read_log({path}, {{"y.2"}, {"drive.volts"}}, open_mat_or_text);
  CHECK(values_of(log) == std::vector<double>{2, 7, 4, 8, 6, 0.1});
  CHECK(log->sample_time() == 0.5);
  CHECK(log_texts::says(read_log({path}, {{"y.1"}, {"gains"}}, open_mat_or_text).message(),
                        "differ in length"));
  CHECK(log_texts::says(read_log({path}, {{"y.1"}, {"volts"}}, open_mat_or_text).message(), "drive.volts"));
}

TEST_CASE("a MAT file's signals are found in another letter case, and as Simulink shapes them") {
  const testing::Scratch scratch;
  const std::string path = scratch / "run.mat";
  save(path, {variable("Y", {2, 1, 3}, {1, 2, 3, 4, 5, 6}), variable("U", {1, 1, 3}, {7, 8, 9}),
              variable("longer", {5, 4}, std::vector<double>(20)),
              variable("cube", {2, 2, 3}, std::vector<double>(12))});
  CHECK(values_of(read_log({path}, {{"y.2"}, {"u"}}, open_mat_or_text)) ==
        std::vector<double>{2, 7, 4, 8, 6, 9});
  CHECK(
      log_texts::says(read_log({path}, {{"cube"}, {"u"}}, open_mat_or_text).message(), "not a real vector"));
}

TEST_CASE("a MAT file that is cut short is refused") {
  const testing::Scratch scratch;
  const std::string path = scratch / "run.mat";
  const mat_ft version = GENERATE(MAT_FT_MAT4, MAT_FT_MAT5, MAT_FT_MAT73);
  const matio_compression compression = GENERATE(MAT_COMPRESSION_NONE, MAT_COMPRESSION_ZLIB);
  std::vector<double> values(100);
  for (std::size_t t = 0; t < values.size(); ++t) values[t] = std::sin(static_cast<double>(t));
  save(path, {variable("y", {100, 1}, values), variable("u", {100, 1}, values)}, version, compression);
  REQUIRE(read_log({path}, {{"y"}, {"u"}}, open_mat_or_text));
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 100);
  const Result<Log> log = read_log({path}, {{"y"}, {"u"}}, open_mat_or_text);
  CHECK_FALSE(log);
  if (version == MAT_FT_MAT5) CHECK(log_texts::says(log.message(), "cut short"));
}

TEST_CASE(
    "a MAT file that claims more numbers than it has bytes is refused, but a sparse matrix is no such "
    "claim") {
  const testing::Scratch scratch;
  const std::string path = scratch / "run.mat";
  const auto read = [&] { return read_log({path}, {{"y.1"}, {"y.2"}}, open_mat_or_text); };
  std::vector<mat_uint32_t> rows{0}, starts{0, 1};
  double entry = 1;
  mat_sparse_t sparse{1, rows.data(), 1, starts.data(), 2, 1, &entry};
  std::array<std::size_t, 2> sides{200'000'000, 1};
  save(path,
       {variable("y", {3, 2}, {1, 2, 3, 4, 5, 6}),
        Mat_VarCreate("S", MAT_C_SPARSE, MAT_T_DOUBLE, 2, sides.data(), &sparse, 0)},
       MAT_FT_MAT5, MAT_COMPRESSION_NONE);
  CHECK(values_of(read()) == std::vector<double>{1, 4, 2, 5, 3, 6});

  constexpr std::streamoff first_side = 160;  // after the header, two tags and the flags
  std::fstream(path, std::ios::binary | std::ios::in | std::ios::out).seekp(first_side + 2).put(1);
  CHECK(log_texts::says(read().message(), "is damaged"));
}

TEST_CASE("a wrong byte in a MAT file stops no program, and changes no number that was compressed") {
  const testing::Scratch scratch;
  const std::string path = scratch / "run.mat";
  const matio_compression compression = GENERATE(MAT_COMPRESSION_NONE, MAT_COMPRESSION_ZLIB);
  std::array<const char*, 3> fields{"y", "u", nullptr};
  matvar_t* run = Mat_VarCreateStruct2("run", 2, std::array<std::size_t, 2>{1, 1}.data(), fields.data());
  for (std::size_t k = 0; k < 2; ++k)
    Mat_VarSetStructFieldByIndex(run, k, 0, variable(fields[k], {4, 1}, {0.1, 0.7, 0.3, std::sqrt(k)}));
  save(path, {run}, MAT_FT_MAT5, compression);
  const auto read = [&] { return read_log({path}, {{"run.y"}, {"run.u"}}, open_mat_or_text); };
  const std::vector<double> saved = values_of(read());
  int refused = 0;
  for (std::streamoff at = 128; at < static_cast<std::streamoff>(std::filesystem::file_size(path)); ++at) {
    const auto flip = [&] {
      std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
      const int byte = file.seekg(at).get();
      file.seekp(at).put(static_cast<char>(byte ^ 0x41));
    };
    CAPTURE(at);
    flip();
    const Result<Log> log = read();
    refused += log ? 0 : 1;
    if (log && compression == MAT_COMPRESSION_ZLIB) CHECK(values_of(log) == saved);
    flip();
  }
  CHECK(refused > 0);
}

}  // namespace mat_test
#endif
