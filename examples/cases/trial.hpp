#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "cases/case.hpp"
#include "cases/policies.hpp"
#include "probedyn/learn/adam.hpp"
#include "probedyn/learn/sgd.hpp"
#include "probedyn/loops/explorer.hpp"
#include "probedyn/models/linear.hpp"
#include "probedyn/models/mlp.hpp"

namespace examples {

inline const std::vector<std::string> learner_names{"gauss-newton", "filter", "sgd", "adam"};

/// Any of the library's learners, chosen by name at run time. `filter` is Gauss-Newton without refits.
template <probedyn::DynamicsModel M>
class NamedLearner {
 public:
  using ModelType = M;

  NamedLearner(const std::string& name, const M& model) : learner_(make(name, model)) {}

  const probedyn::Outcome& check() const {
    return visit([](auto& learner) -> auto& { return learner.check(); });
  }
  const M& model() const {
    return visit([](auto& learner) -> auto& { return learner.model(); });
  }
  const probedyn::Information<double>& information() const {
    return visit([](auto& learner) -> auto& { return learner.information(); });
  }
  const Eigen::VectorXd& residual_variance() const {
    return visit([](auto& learner) -> auto& { return learner.residual_variance(); });
  }

  probedyn::Status update(const typename M::State& x, const typename M::Input& u,
                          const typename M::State& drift) {
    return std::visit([&](auto& learner) { return learner.update(x, u, drift); }, learner_);
  }

 private:
  using Any = std::variant<probedyn::GaussNewton<M>, probedyn::Sgd<M>, probedyn::Adam<M>>;

  static Any make(const std::string& name, const M& model) {
    if (name == "gauss-newton") return probedyn::GaussNewton(model);
    if (name == "filter") return probedyn::GaussNewton(model, {.refit_effort = 0});
    if (name == "sgd") return probedyn::Sgd(model);
    if (name == "adam") return probedyn::Adam(model);
    throw std::invalid_argument("unknown learner " + name);
  }

  template <class Read>
  decltype(auto) visit(Read read) const {
    return std::visit(read, learner_);
  }

  Any learner_;
};

/// Returns `use(explorer)` for a new explorer of the case's model.
template <class Use>
auto with_explorer(const Case& task, const std::string& learner, const std::string& policy,
                   const probedyn::ExplorerOptions& options, Use use) {
  const auto run = [&](const auto& model) {
    probedyn::Explorer explorer(NamedLearner(learner, model),
                                Policy(policy, model, task.period, options.seed), options);
    return use(explorer);
  };
  if (task.hidden.empty()) return run(probedyn::linear_model(task.layout));
  return run(probedyn::neural_model(task.layout, {.hidden = task.hidden, .seed = options.seed}));
}

}  // namespace examples
