#pragma once

#include <algorithm>
#include <concepts>
#include <type_traits>

#include "probedyn/models/dynamics.hpp"

namespace probedyn {

/// A DynamicsModel that shows its learned part, y = g(z; theta), as Model does. Learners then store samples
/// as (z, y), and find the scales. It is optional: any other model has z = (x, u), and keeps its own units.
template <class M>
concept FeatureModel = DynamicsModel<M> && requires(M& changed, const M& model, const typename M::State& x,
                                                    const typename M::Input& u, Vector<typename M::Scalar>& v,
                                                    Scales<typename M::Scalar>& scales) {
  requires Regression<std::remove_cvref_t<decltype(model.regressor())>>;  // g
  { model.linear() } -> std::same_as<bool>;                               // see Regressor
  { model.features() } -> std::convertible_to<Index>;                     // the size of z
  { model.has_feature(Index{}) } -> std::same_as<bool>;                   // whether z depends on that state
  { model.learns_inputs() } -> std::same_as<bool>;                        // and on the inputs
  model.raw_features(x, u, v);                                            // z, in the plant's units
  model.encode(x, u, v);                                                  // z
  model.target(x, u, x, v);                                               // the y that gives a drift
  { model.needs_scales() } -> std::same_as<bool>;  // whether calibrate() has anything to set
  { changed.calibrate(scales, true) } -> std::same_as<Rescaling<typename M::Scalar>>;
  { model.prior_follows_scales() } -> std::same_as<bool>;  // if so, prior() allocates nothing
  model.recall_scales(scales);                             // those that the prior follows, if it keeps them
};

/// What stands for the features of a model that shows none.
template <DynamicsModel M>
struct PlainFeatures {
  using Scalar = typename M::Scalar;
  using State = typename M::State;
  using Input = typename M::Input;

  const M& model;

  bool linear() const { return false; }
  Index features() const { return model.states() + model.inputs(); }
  bool has_feature(Index /*state*/) const { return true; }
  bool learns_inputs() const { return true; }
  void raw_features(const State& x, const Input& u, Vector<Scalar>& z) const {
    std::copy(u.begin(), u.end(), std::copy(x.begin(), x.end(), z.begin()));
  }
  void encode(const State& x, const Input& u, Vector<Scalar>& z) const { raw_features(x, u, z); }
  void target(const State& /*x*/, const Input& /*u*/, const State& observed, Vector<Scalar>& y) const {
    for (Index k = 0; k < y.size(); ++k) y(k) = observed(model.learned_rows()[k]) / model.output_scale()(k);
  }
  bool needs_scales() const { return false; }
  bool prior_follows_scales() const { return false; }
  void recall_scales(Scales<Scalar>& /*scales*/) const {}
};

/// The model itself if it is a FeatureModel, and otherwise its PlainFeatures.
template <DynamicsModel M>
decltype(auto) features_of(const M& model) {
  if constexpr (FeatureModel<M>) {
    return model;
  } else {
    return PlainFeatures<M>{model};
  }
}

/// Called with a model, gives its g. For a model that shows none, it evaluates a copy at other parameters.
template <DynamicsModel M>
class RegressorOf {
 public:
  using Scalar = typename M::Scalar;

  explicit RegressorOf(const M& model)
      : copy_(model),
        x_(M::State::Zero(model.states())),
        f_(x_),
        u_(M::Input::Zero(model.inputs())),
        J_(Matrix<Scalar>::Zero(model.parameters().size(), model.outputs())) {}

  const RegressorOf& operator()(const M& model) const {
    copy_.adopt(model);
    return *this;
  }

  void evaluate(const Scalar* theta, const Scalar* z, Scalar* y) const {
    std::copy_n(theta, J_.rows(), copy_.parameters().data());
    std::copy_n(z, x_.size(), x_.data());
    std::copy_n(z + x_.size(), u_.size(), u_.data());
    copy_.drift(x_, u_, f_);
    for (Index k = 0; k < J_.cols(); ++k) y[k] = f_(copy_.learned_rows()[k]) / copy_.output_scale()(k);
  }

  void differentiate(const Scalar* theta, const Scalar* z, Scalar* y, Scalar* J, Index stride) const {
    evaluate(theta, z, y);
    copy_.jacobian(x_, u_, J_, 0);
    for (Index k = 0; k < J_.cols(); ++k) std::copy_n(&J_(0, k), J_.rows(), J + k * stride);
  }

 private:
  mutable M copy_;
  mutable typename M::State x_, f_;
  mutable typename M::Input u_;
  mutable Matrix<Scalar> J_;
};

template <FeatureModel M>
class RegressorOf<M> {
 public:
  explicit RegressorOf(const M& /*model*/) {}
  const auto& operator()(const M& model) const { return model.regressor(); }
};

template <DynamicsModel M>
using RegressorType = std::remove_cvref_t<std::invoke_result_t<const RegressorOf<M>&, const M&>>;

}  // namespace probedyn
