#pragma once

#include <algorithm>
#include <cstdint>

#include "probedyn/models/dynamics.hpp"

namespace probedyn::detail {

/// Finds the share d of a sample by which the inputs come late. To first order the plant then sees
/// (1 − d) u + d u_before, so a model's error is proportional to f(x, u_before) − f(x, u).
template <DynamicsModel M>
class InputLag {
 public:
  using State = typename M::State;
  using Input = typename M::Input;

  explicit InputLag(const M& model)
      : last_(Input::Zero(model.inputs())),
        before_(last_),
        late_(State::Zero(model.states())),
        prompt_(late_),
        sums_(Eigen::MatrixXd::Zero(model.outputs(), 3)) {}

  double share() const { return share_; }
  void rest_at(const Input& u) { last_ = u; }

  /// Takes the input that was sent, and sets the one that acted. One that is not known counts as the last.
  void blend(const Input& sent, Input& acted) {
    before_ = last_;
    if (sent.allFinite()) last_ = sent;
    acted = last_ + static_cast<typename M::Scalar>(share_) * (before_ - last_);
  }

  /// After blend(): the drift `seen` at x was `predicted`, and `usual` is each learned row's mean squared
  /// error. Returns true once, when a lag is found. All that was learned before has then been misled.
  bool learn(const M& model, const State& x, const State& seen, const State& predicted,
             const Eigen::VectorXd& usual) {
    if (!found_ && count_ >= longest_search) return false;
    model.drift(x, before_, late_);
    model.drift(x, last_, prompt_);
    sums_ *= 1 - forgotten / static_cast<double>(++count_ + least_search);
    for (Index k = 0; k < model.outputs(); ++k) {
      const Index row = model.learned_rows()[k];
      const double slope = late_(row) - prompt_(row), error = seen(row) - predicted(row);
      const double effect = error + share_ * slope, weight = 1 / (usual(k) + error * error);
      const Eigen::Vector3d terms(slope * slope, slope * effect, effect * effect);
      if ((weight * terms).allFinite()) sums_.row(k) += weight * terms.transpose();
    }
    if (count_ < least_search || !(sums_.col(0).sum() > 0)) return false;
    const double fitted = std::clamp(sums_.col(1).sum() / sums_.col(0).sum(), 0.0, 1.0);
    if (found_) return share_ = fitted, false;
    bool telling = false;
    for (Index k = 0; k < sums_.rows(); ++k) {
      const double correlation = sums_(k, 1) / std::sqrt(sums_(k, 0) * sums_(k, 2));
      telling = telling || correlation > least_correlation;
    }
    if (fitted < least_share || !telling) return false;
    share_ = fitted, count_ = 0;
    sums_.setZero();
    return found_ = true;
  }

  void serialise(Archive auto& archive) { archive.sized(last_, sums_, share_, count_, found_); }

 private:
  static constexpr std::int64_t least_search = 40, longest_search = 500;  // samples
  static constexpr double forgotten = 2;  // the sums weigh each sample by this power of its number
  // A young model's errors follow the inputs a little anyway, so the lag must explain a good part of them.
  static constexpr double least_share = 0.1, least_correlation = 0.55;

  Input last_, before_;
  State late_, prompt_;
  Eigen::MatrixXd sums_;
  double share_ = 0;
  std::int64_t count_ = 0;
  bool found_ = false;
};

}  // namespace probedyn::detail
