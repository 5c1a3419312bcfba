// Files saved by released versions must keep loading. Never regenerate one: add a file for each new format.
#include "probedyn/io/checkpoint.hpp"
#include "probedyn/loops/explorer.hpp"
#include "support/catch.hpp"
#include "support/pendulum.hpp"

namespace stored_checkpoints_test {
using namespace probedyn;

TEST_CASE("an explorer saved in format 1 loads, with what it had learned") {
  const std::string path = PROBEDYN_SOURCE_DIR "/tests/loops/explorer_format_1.bin";
  auto model = testing::pendulum_network(0, {2});
  Explorer explorer(model, {.dt = 0.05, .inputs = {.max_norm = 1}});
  CHECK(load(path, explorer).message.empty());
  CHECK(explorer.samples() == 80);
  CHECK(testing::pendulum_error(explorer.model()) < 0.1);
  CHECK(load_model(path, model).message.empty());
  CHECK(model.parameters() == explorer.model().parameters());
}

}  // namespace stored_checkpoints_test
