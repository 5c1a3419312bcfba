#include "probedyn/io/model_json.hpp"

#include "probedyn/core/random.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace model_json_test {
using namespace probedyn;

const std::string plant = R"("A": [[1, 2], [3, 4]], "B": [[5], [6]], "Q": [[1, 0], [0, 1]], "R": 1)";
const std::string uncertain = plant + R"(, "D": [[1, 0, 0], [0, 1, 0], [0, 0, 1]], "sigma_w": 0.5)";

Result<ModelFile> read_text(const std::string& text) {
  const testing::Scratch scratch;
  return read_model(scratch.write("model.json", text));
}

TEST_CASE("a model file reads back exactly") {
  Random random(1);
  ModelFile model{{random.normal(2, 2), random.normal(2, 1), random.normal(3, 3), 17.2, random.normal(2, 2)},
                  {random.normal(2, 2), random.normal(1, 1)}};
  model.policy = {random.normal(1, 2), random.normal(1, 1)};
  model.identified = {{"states", {"angle \"a\"", "rate"}}, {"lags", 2}};
  const testing::Scratch scratch;
  REQUIRE(write_model(scratch / "model.json", model));
  const auto read = read_model(scratch / "model.json");
  REQUIRE(read);
  CHECK(read->set.gram == model.set.gram);
  CHECK(read->policy->K == model.policy->K);
  CHECK(model_to_json(*read) == model_to_json(model));
}

TEST_CASE("D, sigma_w and lambda are converted to the general set") {
  const auto model = read_text("\xEF\xBB\xBF{" + uncertain +
                               R"(, "c_delta": 8, "epoch_lengths": [10, 20], "multipliers": [1]})");
  REQUIRE(model);
  CHECK(model->set.A(0, 1) == 2);
  CHECK(model->set.gram(0, 0) == 2);
  CHECK(model->set.noise_covariance(1, 1) == 0.25);
  CHECK(model->multipliers == std::vector<double>{4});
  CHECK(model_to_json(*model)["multipliers"][0] == 1);
  CHECK(model_to_json(*model)["D"][0][0] == 1);
}

TEST_CASE("a faulty model file gets a message that names the cause") {
  const auto refuses = [](const std::string& text, Status status, const std::string& cause) {
    const auto model = read_text(text);
    INFO(model.message());
    CHECK(model.status() == status);
    CHECK(model.message().find(cause) != std::string::npos);
  };
  refuses("", Status::parse_error, "line 1");
  refuses("{\n\"A\": NaN}", Status::parse_error, "line 2");
  refuses("[1]", Status::parse_error, "object");
  refuses(std::string(1000, '['), Status::parse_error, "nested");
  refuses("{" + plant + R"(, "sigma": 1})", Status::parse_error, "unknown key \"sigma\"");
  refuses("{" + plant + R"(, "R": 2})", Status::parse_error, "twice");
  refuses("{" + plant + R"(, "version": 2, "new": 1})", Status::newer_file, "version 2");
  refuses("{" + plant + R"(, "K": [[1, 2]]})", Status::parse_error, "K needs D");
  refuses("{" + plant + R"(, "sigma_w": 1})", Status::parse_error, "D is missing");
  refuses("{" + uncertain + R"(, "gram": 1})", Status::parse_error, "either");
  refuses("{" + uncertain + R"(, "epoch_lengths": [1]})", Status::parse_error, "c_delta is missing");
  refuses("{" + uncertain + R"(, "K": [[1, 2], [3]]})", Status::wrong_size, "rows of K");
  refuses("{" + uncertain + R"(, "K": [[1, null]]})", Status::parse_error, "K must be");
  refuses("{" + plant + R"(, "D": 1, "sigma_w": -1})", Status::invalid_option, "sigma_w");
  const testing::Scratch scratch;
  CHECK(read_model(scratch / "absent.json").status() == Status::io_error);
  CHECK(read_model(scratch / "").status() == Status::io_error);
}

}  // namespace model_json_test
