#pragma once

#include <array>
#include <concepts>
#include <limits>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "probedyn/models/detail/erased_model.hpp"

namespace probedyn {

/// Any FilteredModel, chosen at run time, so that what takes a model is compiled once for all of them.
///
/// It saves the same bytes as the model that it wraps, and if that has dynamic sizes a seeded run is the same
/// bit for bit. It allocates only when it is built or copied. One that was moved from may only be assigned
/// to.
class AnyModel {
 public:
  using Scalar = double;
  using State = Eigen::VectorXd;
  using Input = Eigen::VectorXd;
  static constexpr int fixed_states = Dynamic;
  static constexpr int fixed_inputs = Dynamic;

  template <class M>
    requires(!std::same_as<M, AnyModel> && FilteredModel<M>)
  explicit AnyModel(const M& model) : held_(std::make_unique<detail::HeldModel<M>>(model)) {}

  AnyModel(const AnyModel& other) : held_(other.held_->clone()) {}
  AnyModel(AnyModel&&) noexcept = default;
  AnyModel& operator=(const AnyModel& other) { return *this = AnyModel(other); }
  AnyModel& operator=(AnyModel&&) noexcept = default;
  ~AnyModel() = default;

  /// The wrapped model, or null if it is not an M.
  template <FilteredModel M>
  const M* get_if() const {
    return held_->type() == &detail::type_tag<M> ? &static_cast<const detail::HeldModel<M>&>(*held_).model
                                                 : nullptr;
  }

  // The members of a DynamicsModel.
  const Outcome& check() const { return held_->check(); }
  Index states() const { return held_->states(); }
  Index inputs() const { return held_->inputs(); }
  Index outputs() const { return held_->outputs(); }
  const Coordinates& coordinates() const { return held_->coordinates(); }
  Integration integration() const { return held_->integration(); }
  const std::vector<std::array<Index, 2>>& rates() const { return held_->rates(); }
  const std::vector<Index>& learned_rows() const { return held_->learned_rows(); }
  const Eigen::VectorXd& output_scale() const { return held_->output_scale(); }
  const Eigen::VectorXd& parameters() const { return std::as_const(*held_).parameters(); }
  Eigen::VectorXd& parameters() { return held_->parameters(); }
  const Prior<double>& prior() const { return held_->prior(); }
  void drift(const State& x, const Input& u, State& f) const { held_->drift(x, u, f); }
  void jacobian(const State& x, const Input& u, Eigen::MatrixXd& J, Index first = 0) const {
    held_->jacobian(x, u, J, first);
  }
  void linearise(const State& x, const Input& u, Eigen::MatrixXd& A, Eigen::MatrixXd& B,
                 State* f = nullptr) const {
    held_->linearise(x, u, A, B, f);
  }

  /// f(x, u) as a value; NaN if the model or the sizes are wrong.
  State drift(const State& x, const Input& u) const {
    State f = State::Constant(states(), std::numeric_limits<double>::quiet_NaN());
    if (check() && x.size() == states() && u.size() == inputs()) drift(x, u, f);
    return f;
  }

  /// A model of another type is copied, which allocates.
  void adopt(const AnyModel& other) {
    if (held_->type() == other.held_->type()) return held_->adopt(*other.held_);
    *this = other;
  }

  /// Of a model that has no `serialise`, the parameters are saved.
  template <bool Loading>
  void serialise(detail::ByteArchive<Loading>& archive) {
    held_->serialise(archive);
  }

  // Those of a FeatureModel.
  const detail::ErasedModel& regressor() const { return *held_; }
  bool linear() const { return held_->linear(); }
  Index features() const { return held_->features(); }
  bool has_feature(Index state) const { return held_->has_feature(state); }
  bool learns_inputs() const { return held_->learns_inputs(); }
  void raw_features(const State& x, const Input& u, Eigen::VectorXd& z) const {
    held_->raw_features(x, u, z);
  }
  void encode(const State& x, const Input& u, Eigen::VectorXd& z) const { held_->encode(x, u, z); }
  void target(const State& x, const Input& u, const State& observed, Eigen::VectorXd& y) const {
    held_->target(x, u, observed, y);
  }
  bool needs_scales() const { return held_->needs_scales(); }
  Rescaling<double> calibrate(const Scales<double>& scales, bool keep) {
    return held_->calibrate(scales, keep);
  }
  bool prior_follows_scales() const { return held_->prior_follows_scales(); }
  void recall_scales(Scales<double>& scales) const { held_->recall_scales(scales); }

 private:
  std::unique_ptr<detail::ErasedModel> held_;
};

/// That of the wrapped model.
inline Result<ModelDescription> description_of(const AnyModel& model) { return model.regressor().describe(); }

}  // namespace probedyn
