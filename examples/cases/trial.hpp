#pragma once

#include <cstdint>
#include <string>

#include "cases/case.hpp"
#include "probedyn/design/named_designer.hpp"
#include "probedyn/learn/named_learner.hpp"
#include "probedyn/models/linear.hpp"
#include "probedyn/models/mlp.hpp"

namespace examples {

/// Returns `use(make)`, where `make(options)` gives a new explorer of the case's model.
template <class Use>
auto with_explorers(const Case& task, const std::string& learner, const std::string& policy, Use use) {
  using namespace probedyn;
  const auto explorer = [&](const auto& model, const ExplorerOptions& options) {
    return Explorer(NamedLearner(learner, model), NamedDesigner(policy, model, task.period, options.seed),
                    options);
  };
  if (task.hidden.empty())
    return use([&](const ExplorerOptions& options) { return explorer(linear_model(task.layout), options); });
  return use([&](const ExplorerOptions& options) {
    return explorer(neural_model(task.layout, {.hidden = task.hidden, .seed = options.seed}), options);
  });
}

}  // namespace examples
