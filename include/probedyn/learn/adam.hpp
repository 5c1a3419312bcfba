#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "probedyn/learn/detail/gram.hpp"
#include "probedyn/learn/learner.hpp"

namespace probedyn {

struct AdamOptions {
  double rate = 0.03;
  Index window = 100;  ///< the number of latest samples in the loss, up to 100000
};

/// One step of Adam (Kingma and Ba) for each sample, on the mean squared error of a replay window, in units
/// of the output scales.
template <DynamicsModel M>
class Adam {
 public:
  using ModelType = M;
  using Scalar = typename M::Scalar;

  explicit Adam(M model, const AdamOptions& options = {})
      : model_(std::move(model)),
        regressor_(model_),
        outcome_(check_model(model_)),
        rate_(static_cast<Scalar>(options.rate)),
        gram_(model_),
        sample_(model_) {
    if (!(rate_ > 0 && std::isfinite(rate_)) || options.window < 1 || options.window > 100000) {
      outcome_ = {Status::invalid_option,
                  "the rate must be positive and finite, and the window from 1 to 100000"};
      return;
    }
    z_.setZero(sample_.z.size(), options.window);
    y_.setZero(model_.outputs(), options.window);
    descent_ = mean_ = square_ = Vector<Scalar>::Zero(model_.parameters().size());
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
    z_.col(slot_) = sample_.z;
    y_.col(slot_) = sample_.y;
    slot_ = (slot_ + 1) % z_.cols();
    stored_ = std::min(stored_ + 1, z_.cols());

    descent_.setZero();
    for (Index i = 0; i < stored_; ++i) {
      sample_.linearise(regressor_(model_), model_.parameters(), &z_(0, i), &y_(0, i));
      for (Index k = 0; k < model_.outputs(); ++k) descent_ += sample_.error(k) * sample_.J.col(k);
    }
    descent_ *= 2 / static_cast<Scalar>(stored_ * model_.outputs());

    mean_ += (1 - beta1) * (descent_ - mean_);
    square_ += (1 - beta2) * (descent_.cwiseAbs2() - square_);
    mean_weight_ += (1 - beta1) * (1 - mean_weight_);
    square_weight_ += (1 - beta2) * (1 - square_weight_);
    model_.parameters().array() +=
        rate_ / mean_weight_ * mean_.array() / ((square_.array() / square_weight_).sqrt() + Scalar(1e-8));
    return Status::ok;
  }

  void serialise(Archive auto& archive) {
    archive.expect(std::string("adam"), rate_, z_.cols());
    archive(model_, gram_, z_, y_, mean_, square_, slot_, stored_, mean_weight_, square_weight_);
  }

 private:
  static constexpr Scalar beta1 = Scalar(0.9);
  static constexpr Scalar beta2 = Scalar(0.999);

  M model_;
  RegressorOf<M> regressor_;
  Outcome outcome_;
  Scalar rate_;
  detail::Gram<Scalar> gram_;
  detail::Sample<Scalar> sample_;
  Matrix<Scalar> z_, y_;
  Vector<Scalar> descent_, mean_, square_;
  Index slot_ = 0, stored_ = 0;
  Scalar mean_weight_ = 0, square_weight_ = 0;  // 1 - beta^steps
};

}  // namespace probedyn
