#pragma once

#include <string>
#include <vector>

#include "models.hpp"
#include "probedyn/control/exploration_plan.hpp"
#include "probedyn/control/lqr.hpp"
#include "waiting.hpp"

namespace bindings {

struct SetRecipe {
  static constexpr std::size_t positional = 3, required = 4;
  Transitions data;
  MatrixXd noise_covariance;
  Confidence confidence;

  void fields(auto visit) {
    data.fields(visit);
    visit("noise_covariance", noise_covariance);
    visit("delta", confidence.delta);
    visit("designs", confidence.designs);
  }
};

inline void bind_robust(nb::module_& module) {
  using Values = Given<MatrixXd>;
  constexpr auto copied = nb::rv_policy::copy;
  nb::class_<CredibleSet>(
      module, "CredibleSet",
      "The plants [A B] + D with D gram D' <= c_delta noise_covariance: those that the data allow.")
      .def(
          "__init__",
          [](CredibleSet* self, const Values& A, const Values& B, const Values& gram, double c_delta,
             const Values& noise) {
            CredibleSet set{A, B, gram, c_delta, noise};
            require(check(set));
            new (self) CredibleSet(std::move(set));
          },
          "A"_a, "B"_a, "gram"_a, "c_delta"_a, "noise_covariance"_a)
      .def_ro("A", &CredibleSet::A, copied)
      .def_ro("B", &CredibleSet::B, copied)
      .def_ro("gram", &CredibleSet::gram, copied)
      .def_ro("c_delta", &CredibleSet::c_delta)
      .def_ro("noise_covariance", &CredibleSet::noise_covariance, copied)
      .def("__repr__",
           [](const CredibleSet& self) {
             return nb::str("<CredibleSet: {} states, {} inputs>").format(self.states(), self.inputs());
           })
      .def(
          "__reduce__",
          [](const CredibleSet& self) {
            return nb::object(nb::make_tuple(
                nb::type<CredibleSet>(),
                nb::make_tuple<copied>(self.A, self.B, self.gram, self.c_delta, self.noise_covariance)));
          },
          reduce_signature);
  nb::class_<CertifiedPolicy>(
      module, "CertifiedPolicy",
      "u = K x + dither of covariance Sigma. On no plant of its set does a step cost more than `cost`.")
      .def_prop_ro(
          "K", [](const CertifiedPolicy& self) -> const MatrixXd& { return self.policy.K; }, copied)
      .def_prop_ro(
          "Sigma", [](const CertifiedPolicy& self) -> const MatrixXd& { return self.policy.Sigma; }, copied)
      .def_ro("cost", &CertifiedPolicy::cost)
      .def("__repr__",
           [](const CertifiedPolicy& self) {
             return nb::str("<CertifiedPolicy: cost {:.6g}>").format(self.cost);
           })
      .def("__getstate__", [](const CertifiedPolicy& self) { return pickled(self); })
      .def("__setstate__", [](CertifiedPolicy* self, const nb::bytes& state) {
        new (self) CertifiedPolicy(unpickled(state, CertifiedPolicy()));
      });

  define<SetRecipe>(
      module, "credible_set", "CredibleSet",
      "The set that holds the true linear plant with probability 1 - delta. A row is a transition.",
      [](const SetRecipe& r) {
        return value_of(credible_set(r.data.fitted(), r.noise_covariance, r.confidence));
      });
  module.def(
      "robust_lqr",
      [](const CredibleSet& set, const Values& Q, const Values& R, const std::string& method) {
        return value_of(patiently([set, weights = CostWeights{Q, R},
                                   way = choice<RobustMethod>("method", method, {"sdp", "riccati"})] {
          return robust_lqr(set, weights, way);
        }));
      },
      "plants"_a, "Q"_a, "R"_a, "method"_a = "sdp",
      "The checked gain whose bound on the worst cost over the set is least.");
  module.def(
      "plan_exploration",
      [](const CredibleSet& set, const Values& Q, const Values& R, const std::vector<double>& lengths) {
        return value_of(patiently([set, lengths, weights = CostWeights{Q, R}] {
                 return plan_exploration(set, weights, lengths);
               }))
            .first;
      },
      "plants"_a, "Q"_a, "R"_a, "epoch_lengths"_a,
      "The checked policy for the first epoch, with the dither that lowers the worst cost of them all.");
  module.def(
      "policy_cost",
      [](const Values& A, const Values& B, const Values& noise, const Values& Q, const Values& R,
         const CertifiedPolicy& given) { return value_of(policy_cost(A, B, noise, {Q, R}, given.policy)); },
      "A"_a, "B"_a, "noise_covariance"_a, "Q"_a, "R"_a, "policy"_a,
      "The long-run mean cost of a step on a known plant.");
}

}  // namespace bindings
