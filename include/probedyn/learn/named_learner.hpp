#pragma once

#include <string>
#include <variant>
#include <vector>

#include "probedyn/core/wording.hpp"
#include "probedyn/learn/adam.hpp"
#include "probedyn/learn/gauss_newton.hpp"
#include "probedyn/learn/sgd.hpp"

namespace probedyn {

inline const std::vector<std::string> learner_names{"gauss-newton", "filter", "sgd", "adam"};

/// Any of the library's learners, chosen by name at run time. `filter` is Gauss-Newton without refits.
template <DynamicsModel M>
class NamedLearner {
 public:
  using ModelType = M;

  NamedLearner(const std::string& name, const M& model)
      : outcome_(detail::check_name("learner", name, learner_names)), learner_(make(name, model)) {}

  const Outcome& check() const {
    return outcome_ ? visit([](auto& learner) -> auto& { return learner.check(); }) : outcome_;
  }
  const M& model() const {
    return visit([](auto& learner) -> auto& { return learner.model(); });
  }
  const Information<typename M::Scalar>& information() const {
    return visit([](auto& learner) -> auto& { return learner.information(); });
  }
  const Vector<typename M::Scalar>& residual_variance() const {
    return visit([](auto& learner) -> auto& { return learner.residual_variance(); });
  }

  Status update(const typename M::State& x, const typename M::Input& u, const typename M::State& drift) {
    if (!outcome_) return outcome_.status;
    return std::visit([&](auto& learner) { return learner.update(x, u, drift); }, learner_);
  }

  void serialise(Archive auto& archive) {
    std::visit([&](auto& learner) { archive(learner); }, learner_);
  }

 private:
  using Any = std::variant<GaussNewton<M>, Sgd<M>, Adam<M>>;

  static Any make(const std::string& name, const M& model) {
    if (name == "filter") return GaussNewton(model, {.refit_effort = 0});
    if (name == "sgd") return Sgd(model);
    if (name == "adam") return Adam(model);
    return GaussNewton(model);
  }

  template <class Read>
  decltype(auto) visit(Read read) const {
    return std::visit(read, learner_);
  }

  Outcome outcome_;
  Any learner_;
};

}  // namespace probedyn
