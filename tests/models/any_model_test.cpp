#include "probedyn/models/any_model.hpp"

#include "probedyn/io/checkpoint.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/plants/sampled.hpp"
#include "support/allocations.hpp"
#include "support/own_model.hpp"
#include "support/pendulum.hpp"

namespace any_model_test {
using namespace probedyn;
using detail::to_bytes;
using Eigen::VectorXd;

static_assert(FilteredModel<AnyModel> && FeatureModel<AnyModel> && FeatureModel<testing::Network>);

const ExplorerOptions options{.dt = 0.05, .inputs = {.max_norm = 1}, .seed = 3};
const auto joint = mechanism_model({.joints = 1, .angles = {0}});

/// The checkpoint after a run that must not allocate.
template <class L>
std::string run(L loop, std::vector<Index> measured) {
  SampledPlant<Pendulum<double>> plant({}, {.dt = 0.05, .measured = std::move(measured), .noise = 1e-3});
  VectorXd reading = plant.read(), u(1);
  std::size_t allocations = 0;
  for (int t = 0; t < 150; ++t) {
    allocations += testing::allocations_in([&] { static_cast<void>(loop.propose(reading, u)); });
    const VectorXd next = plant.step(u);
    allocations += testing::allocations_in([&] { static_cast<void>(loop.observe(reading, u, next)); });
    reading = next;
  }
  CHECK(allocations == 0);
  CHECK(loop.samples() > 100);
  return to_bytes(loop);
}

template <FilteredModel M>
void check_same_run(const M& model) {
  const std::string bytes = run(Explorer(model, options), {0, 1});
  Explorer any(AnyModel(model), options);
  CHECK((run(any, {0, 1}) == bytes));
  CHECK(detail::from_bytes(bytes, checkpoint_version, any, ""));
  CHECK((to_bytes(any) == bytes));
}

TEST_CASE("a seeded run on AnyModel is that on the wrapped model, byte for byte") {
  check_same_run(neural_model<double>({.states = 2, .inputs = 1, .angles = {0}}));
  check_same_run(testing::pendulum_linear());
  check_same_run(joint);
  CHECK((run(Explorer(AnyModel(joint), Sensors{}, options), {0}) ==
         run(Explorer(joint, Sensors{}, options), {0})));
}

TEST_CASE("AnyModel is a value, and gives its model back") {
  const bool is_rigid = GENERATE(false, true);
  const auto network = testing::pendulum_network();
  const AnyModel model = is_rigid ? AnyModel(joint) : AnyModel(network);
  const MechanismModel<double>* mechanism = model.get_if<MechanismModel<double>>();
  CHECK((mechanism != nullptr) == is_rigid);
  CHECK(*description_of(model) == *(is_rigid ? description_of(joint) : description_of(network)));

  AnyModel copy = model;
  copy.parameters().array() += 1;
  CHECK(copy.parameters() != model.parameters());
  CHECK(testing::allocations_in([&] { copy.adopt(model); }) == 0);
  CHECK(copy.parameters() == model.parameters());
  copy.adopt(AnyModel(testing::OwnPendulum{}));
  CHECK(copy.get_if<testing::OwnPendulum>() != nullptr);
  CHECK(description_of(copy).status() == Status::invalid_option);
}

TEST_CASE("AnyModel saves the parameters of a model that cannot save itself") {
  AnyModel saved(testing::OwnPendulum{}), loaded = saved;
  saved.parameters()(1) = 7;
  CHECK(detail::from_bytes(to_bytes(saved), checkpoint_version, loaded, ""));
  CHECK(loaded.parameters() == saved.parameters());
}

TEST_CASE("AnyModel reports a model's failure") {
  const AnyModel model(neural_model<double>({.states = 0, .inputs = 1}));
  CHECK(!model.check());
  CHECK(!Explorer(model, options).check());
  CHECK(!Explorer(model, Sensors{}, options).check());
}

}  // namespace any_model_test
