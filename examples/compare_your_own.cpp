// The curves and plots of `explore`, for a plant and a designer of your own. Its one argument is a folder for
// them.
#include <cstdio>

#include "probedyn/design/named_designer.hpp"
#include "probedyn/loops/learning_curves.hpp"
#include "probedyn/models/drift_error.hpp"
#include "probedyn/models/mlp.hpp"
#include "support/curves.hpp"

using namespace probedyn;

/// A mass on a spring that hardens.
struct Duffing {
  using State = Eigen::Vector2d;
  using Input = Vector<double, 1>;

  static State drift(const State& x, const Input& u) {
    return {x(1), -x(0) * (1 + x(0) * x(0)) - 0.4 * x(1) + u(0)};
  }
  static PlantSettings settings() { return {.dt = 0.05, .sigma = 0.001, .gamma = 1, .start = {0, 0}}; }
};

/// Pushes the way that the mass moves, but for a random push now and then.
struct Pump {
  template <DynamicsModel M>
  void choose(const Situation<M>& now, typename M::Input& excitation) {
    excitation(0) = now.random.uniform() < 0.3 ? now.random.uniform(-1, 1) : now.x(1) > 0 ? 1 : -1;
  }
};

int main(int argc, char** argv) {
  const Duffing plant;
  const DriftError error(plant, grid_points(3, {{0, 1.5, 9}, {1, 2, 9}, {2, 1, 3}}));
  std::vector<LearningCurves> all;
  const auto compare = [&](const std::string& name, auto designer_for) {
    const auto explorer = [&](std::uint64_t seed) {
      const auto model = neural_model<double>({.states = 2, .inputs = 1}, {.seed = seed});
      return Explorer(GaussNewton(model), designer_for(model), explorer_options_for(plant, seed));
    };
    Result<LearningCurves> curves =
        learning_curves(name, plant, explorer, error, {.steps = 300, .trials = 20});
    if (curves) all.push_back(*curves);
    if (!curves) std::fprintf(stderr, "%s: %s\n", name.c_str(), curves.message().c_str());
  };
  compare("pump", [](const auto&) { return Pump(); });
  for (const std::string name : {"lookahead", "random"})
    compare(name, [&](const auto& model) { return NamedDesigner(name, model); });
  if (all.size() < 3) return 1;

  const examples::CurveLabels labels{
      .plant = "Duffing", .states = {"position", "speed"}, .dt = Duffing::settings().dt};
  examples::print_curves(labels, all);
  if (argc > 1) examples::write_curves(argv[1], labels, all);
}
