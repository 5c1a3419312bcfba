#pragma once

#include <array>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "probedyn/core/byte_archive.hpp"
#include "probedyn/models/description.hpp"
#include "probedyn/models/feature_model.hpp"

namespace probedyn::detail {

/// Its address names a type, without RTTI.
template <class T>
inline char type_tag = 0;

/// A FeatureModel and its regressor, behind virtual calls.
class ErasedModel {
 public:
  using Scalar = double;
  using Values = Eigen::VectorXd;
  using Slopes = Eigen::MatrixXd;

  virtual ~ErasedModel() = default;
  virtual std::unique_ptr<ErasedModel> clone() const = 0;
  virtual const void* type() const = 0;
  virtual Result<ModelDescription> describe() const = 0;
  virtual void serialise(ByteWriter& archive) = 0;
  virtual void serialise(ByteReader& archive) = 0;

  virtual const Outcome& check() const = 0;
  virtual Index states() const = 0;
  virtual Index inputs() const = 0;
  virtual Index outputs() const = 0;
  virtual const Coordinates& coordinates() const = 0;
  virtual Integration integration() const = 0;
  virtual const std::vector<std::array<Index, 2>>& rates() const = 0;
  virtual const std::vector<Index>& learned_rows() const = 0;
  virtual const Values& output_scale() const = 0;
  virtual const Values& parameters() const = 0;
  virtual Values& parameters() = 0;
  virtual const Prior<double>& prior() const = 0;
  virtual void drift(const Values& x, const Values& u, Values& f) const = 0;
  virtual void jacobian(const Values& x, const Values& u, Slopes& J, Index first) const = 0;
  virtual void linearise(const Values& x, const Values& u, Slopes& A, Slopes& B, Values* f) const = 0;
  virtual void adopt(const ErasedModel& same_type) = 0;

  virtual bool linear() const = 0;
  virtual Index features() const = 0;
  virtual bool has_feature(Index state) const = 0;
  virtual bool learns_inputs() const = 0;
  virtual void raw_features(const Values& x, const Values& u, Values& z) const = 0;
  virtual void encode(const Values& x, const Values& u, Values& z) const = 0;
  virtual void target(const Values& x, const Values& u, const Values& observed, Values& y) const = 0;
  virtual bool needs_scales() const = 0;
  virtual Rescaling<double> calibrate(const Scales<double>& scales, bool keep) = 0;
  virtual bool prior_follows_scales() const = 0;
  virtual void recall_scales(Scales<double>& scales) const = 0;

  virtual void evaluate(const double* theta, const double* z, double* y) const = 0;
  virtual void differentiate(const double* theta, const double* z, double* y, double* J,
                             Index stride) const = 0;
  virtual bool separable() const = 0;
  virtual void shared_gradient(const double* theta, const double* z, double* shared) const = 0;
  virtual void output_factors(const double* theta, double* F, Index stride) const = 0;
};

/// Arguments of a fixed size are converted on the stack, and those of a dynamic size are passed as they are.
template <FilteredModel M>
class HeldModel final : public ErasedModel {
 public:
  M model;

  explicit HeldModel(const M& given) : model(given), outcome_(check_model(given)), regressor_(given) {
    if (outcome_) prior_ = given.prior();
    if constexpr (!FeatureModel<M>) unchanged_ = {features(), outputs()};
    f_.setZero(states());
    A_.setZero(states(), states());
    B_.setZero(states(), inputs());
  }

  std::unique_ptr<ErasedModel> clone() const override { return std::make_unique<HeldModel>(*this); }
  const void* type() const override { return &type_tag<M>; }
  Result<ModelDescription> describe() const override {
    if constexpr (requires { description_of(model); }) {
      return description_of(model);
    } else {
      return {Status::invalid_option, "the model is a type of your own, which is code and not data"};
    }
  }
  void serialise(ByteWriter& archive) override { transfer(archive); }
  void serialise(ByteReader& archive) override { transfer(archive); }

  const Outcome& check() const override { return outcome_; }
  Index states() const override { return model.states(); }
  Index inputs() const override { return model.inputs(); }
  Index outputs() const override { return model.outputs(); }
  const Coordinates& coordinates() const override { return model.coordinates(); }
  Integration integration() const override { return model.integration(); }
  const std::vector<std::array<Index, 2>>& rates() const override { return model.rates(); }
  const std::vector<Index>& learned_rows() const override { return model.learned_rows(); }
  const Values& output_scale() const override { return model.output_scale(); }
  const Values& parameters() const override { return model.parameters(); }
  Values& parameters() override { return model.parameters(); }
  const Prior<double>& prior() const override {
    if constexpr (std::same_as<decltype(model.prior()), const Prior<double>&>) {
      return model.prior();
    } else {
      return prior_;
    }
  }
  void drift(const Values& x, const Values& u, Values& f) const override {
    model.drift(x, u, either(f, f_));
    copy_out(f, f_);
  }
  void jacobian(const Values& x, const Values& u, Slopes& J, Index first) const override {
    model.jacobian(x, u, J, first);
  }
  void linearise(const Values& x, const Values& u, Slopes& A, Slopes& B, Values* f) const override {
    if constexpr (requires { model.linearise(x, u, A_, B_, &f_); }) {
      model.linearise(x, u, either(A, A_), either(B, B_), f ? &either(*f, f_) : nullptr);
      if (f) copy_out(*f, f_);
    } else {
      if (f) drift(x, u, *f);
      model.linearise(x, u, either(A, A_), either(B, B_));
    }
    copy_out(A, A_);
    copy_out(B, B_);
  }
  void adopt(const ErasedModel& same_type) override {
    model.adopt(static_cast<const HeldModel&>(same_type).model);
  }

  bool linear() const override { return features_of(model).linear(); }
  Index features() const override { return features_of(model).features(); }
  bool has_feature(Index state) const override { return features_of(model).has_feature(state); }
  bool learns_inputs() const override { return features_of(model).learns_inputs(); }
  void raw_features(const Values& x, const Values& u, Values& z) const override {
    features_of(model).raw_features(x, u, z);
  }
  void encode(const Values& x, const Values& u, Values& z) const override {
    features_of(model).encode(x, u, z);
  }
  void target(const Values& x, const Values& u, const Values& observed, Values& y) const override {
    features_of(model).target(x, u, observed, y);
  }
  bool needs_scales() const override { return features_of(model).needs_scales(); }
  Rescaling<double> calibrate(const Scales<double>& scales, bool keep) override {
    if constexpr (FeatureModel<M>) {
      return model.calibrate(scales, keep);
    } else {
      return {unchanged_.reach, unchanged_.centre, unchanged_.output};
    }
  }
  bool prior_follows_scales() const override { return features_of(model).prior_follows_scales(); }
  void recall_scales(Scales<double>& scales) const override { features_of(model).recall_scales(scales); }

  void evaluate(const double* theta, const double* z, double* y) const override {
    regressor_(model).evaluate(theta, z, y);
  }
  void differentiate(const double* theta, const double* z, double* y, double* J,
                     Index stride) const override {
    regressor_(model).differentiate(theta, z, y, J, stride);
  }
  bool separable() const override {
    if constexpr (may_separate) return regressor_(model).separable();
    return false;
  }
  void shared_gradient(const double* theta, const double* z, double* shared) const override {
    if constexpr (may_separate) regressor_(model).shared_gradient(theta, z, shared);
  }
  void output_factors(const double* theta, double* F, Index stride) const override {
    if constexpr (may_separate) regressor_(model).output_factors(theta, F, stride);
  }

 private:
  static constexpr bool may_separate = SeparableRegressor<RegressorType<M>>;

  /// An output argument as the model wants it: the caller's own, or a `spare` to be copied out.
  template <Dense Given, Dense Wanted>
  static Wanted& either(Given& given, Wanted& spare) {
    if constexpr (std::same_as<Given, Wanted>) {
      return given;
    } else {
      return spare;
    }
  }

  template <Dense Given, Dense Wanted>
  static void copy_out(Given& given, const Wanted& spare) {
    if constexpr (!std::same_as<Given, Wanted>) given = spare;
  }

  void transfer(Archive auto& archive) {
    if constexpr (requires { model.serialise(archive); }) {
      model.serialise(archive);
    } else {
      archive.sized(model.parameters());
    }
  }

  Outcome outcome_;
  Prior<double> prior_;
  RegressorOf<M> regressor_;
  Scales<double> unchanged_{0, 0};
  mutable typename M::State f_;
  mutable Matrix<double, M::fixed_states, M::fixed_states> A_;
  mutable Matrix<double, M::fixed_states, M::fixed_inputs> B_;
};

}  // namespace probedyn::detail
