#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "probedyn/learn/detail/gram.hpp"
#include "probedyn/learn/learner.hpp"

namespace probedyn {

struct SgdOptions {
  /// eta. The loss is in physical units, so the default is 0.01 over the largest output scale squared.
  std::optional<double> rate{};
};

/// Blanke and Lelarge's online regression, as printed: theta <- theta - eta grad |f(x, u) - drift|^2.
template <DynamicsModel M>
class Sgd {
 public:
  using ModelType = M;
  using Scalar = typename M::Scalar;

  explicit Sgd(M model, const SgdOptions& options = {})
      : model_(std::move(model)),
        regressor_(model_),
        outcome_(check_model(model_)),
        rate_(
            static_cast<Scalar>(options.rate.value_or(0.01 / model_.output_scale().cwiseAbs2().maxCoeff()))),
        gram_(model_),
        sample_(model_) {
    if (!(rate_ > 0 && std::isfinite(rate_)))
      outcome_ = {Status::invalid_option, "the rate must be positive and finite"};
  }

  const Outcome& check() const { return outcome_; }
  const M& model() const { return model_; }
  const Information<Scalar>& information() const { return gram_.information; }
  const Vector<Scalar>& residual_variance() const { return gram_.residual.value; }

  Status update(const typename M::State& x, const typename M::Input& u, const typename M::State& drift) {
    if (!outcome_) return outcome_.status;
    if (const Status status = sample_.read(model_, regressor_(model_), x, u, drift); status != Status::ok)
      return status;
    gram_.add(sample_);
    for (Index k = 0; k < model_.outputs(); ++k) {
      const Scalar scale = model_.output_scale()(k);
      model_.parameters() += (2 * rate_ * scale * scale * sample_.error(k)) * sample_.J.col(k);
    }
    return Status::ok;
  }

  void serialise(Archive auto& archive) {
    archive.expect(std::string("sgd"), rate_);
    archive(model_, gram_);
  }

 private:
  M model_;
  RegressorOf<M> regressor_;
  Outcome outcome_;
  Scalar rate_;
  detail::Gram<Scalar> gram_;
  detail::Sample<Scalar> sample_;
};

}  // namespace probedyn
