#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

#include <utility>
#include <vector>

#include "probedyn/control/certify.hpp"
#include "probedyn/control/equilibrium.hpp"
#include "probedyn/core/input_limits.hpp"
#include "probedyn/loops/receding_horizon.hpp"

namespace probedyn {

struct BridgeOptions {
  CostWeights weights{};
  InputLimits inputs{};  ///< `hold` must be 1
  std::vector<double>
      radius{};         ///< how far from the equilibrium each state may be for a sample to count as local
  double dither = 0.1;  ///< the deviation of the dither while collecting, as a share of the inputs' reach
  Index collect = 200;  ///< local samples before each attempt at a first certificate
  std::vector<Index> epoch_lengths = {100, 100, 100, 100};
  Confidence confidence{};
  std::uint64_t seed = 0;
};

/// From a learned model's equilibrium to robust regulation. It collects local data under the model's LQR gain
/// with dither, and once they earn a certificate it passes control to the receding-horizon loop. The learned
/// model plays no part in the certificate: every epoch's set comes from the local data, under certify()'s
/// checks.
///
/// The caller owns the loop: replan() if plan_due(), propose(), apply, observe().
class Bridge {
 public:
  using Sample = LeastSquares::Sample;

  /// Returns a Result<Bridge>.
  static auto create(const Equilibrium& equilibrium, const BridgeOptions& options) {
    using Created = Result<Bridge>;
    const auto nominal = lqr(equilibrium.A, equilibrium.B, options.weights);
    if (!nominal) return Created(nominal.outcome());
    if (Outcome outcome = check(equilibrium, options); !outcome) return Created(outcome);
    const Index n = equilibrium.A.rows();
    // The loop's own data and noise are not used: each plan gets its set from certify().
    auto loop = RecedingHorizon::create(LeastSquares::for_plant(n, equilibrium.B.cols()),
                                        {.weights = options.weights,
                                         .noise_covariance = Eigen::MatrixXd::Identity(n, n),
                                         .epoch_lengths = options.epoch_lengths,
                                         .confidence = options.confidence,
                                         .seed = options.seed});
    if (!loop) return Created(loop.outcome());
    return Created(Bridge(equilibrium, options, nominal->K, *std::move(loop)));
  }

  /// Whether a certified policy is in control. Before that the nominal gain is, and it has no guarantee.
  bool certified() const { return loop_.policy_epoch() >= 0; }
  bool finished() const { return loop_.finished(); }
  bool plan_due() const { return certified() ? loop_.plan_due() : collected_ >= options_.collect; }
  const CertifiedPolicy& policy() const { return loop_.policy(); }

  /// The state and the input about which the gain acts: u = u0 + K (x - x0).
  OperatingPoint centre() const { return {equilibrium_.x + point_.x, point_.u}; }

  /// The range of the states behind the certificate, which says nothing of the plant outside it.
  const Box& covered() const { return covered_; }

  /// Whether x is within `radius` of the equilibrium. Outside it, go back to the planner.
  bool near(const Sample& x) const {
    bool inside = x.size() == equilibrium_.x.size();
    for (Index i = 0; inside && i < x.size(); ++i) inside = std::abs(deviation(x, i)) <= options_.radius[i];
    return inside;
  }

  /// Sets u, which keeps the input limits whatever the status. Allocates nothing.
  template <Dense Input>
  Status propose(const Sample& x, Input& u) {
    const Status status = x.size() != offset_.size() ? Status::wrong_size
                          : x.allFinite()            ? Status::ok
                                                     : Status::non_finite;
    previous_ = input_;
    input_ = limits_.safe();
    if (status == Status::ok) feedback(x);
    limits_.project(previous_, input_);
    if (Input::SizeAtCompileTime != Dynamic && u.size() != input_.size()) return Status::wrong_size;
    u = input_;
    return status;
  }

  /// Stores the state and the input really applied from it, if the state is local. Call it once for every
  /// sample, in order. The store grows, so this may allocate.
  Status observe(const Sample& x, const Sample& applied) {
    if (x.size() != offset_.size() || applied.size() != input_.size()) return Status::wrong_size;
    if (!x.allFinite() || !applied.allFinite()) {
      data_.end_segment();
      return Status::non_finite;
    }
    if (certified()) loop_.skip();
    if (!near(x) || finished()) {
      data_.end_segment();
      return Status::ok;
    }
    for (Index i = 0; i < x.size(); ++i) {
      offset_(i) = deviation(x, i);
      seen_.lower[i] = std::min(seen_.lower[i], equilibrium_.x(i) + offset_(i));
      seen_.upper[i] = std::max(seen_.upper[i], equilibrium_.x(i) + offset_(i));
    }
    ++collected_;
    return data_.add(offset_, applied);
  }

  /// Checks the local data and plans the epoch. On a failure the gain in use stays, and the outcome says why.
  Outcome replan() {
    collected_ = 0;
    const auto found =
        certify(data_, {.weights = options_.weights, .lags = 1, .confidence = options_.confidence});
    const Outcome verdict = !found               ? found.outcome()
                            : found->certificate ? Outcome()
                                                 : Outcome(found->verdict == Verdict::model_inadequate
                                                               ? Status::model_inadequate
                                                               : Status::insufficient_data,
                                                           found->reason);
    const EpochPlan plan =
        verdict ? plan_epoch(loop_.snapshot(), *found->set) : EpochPlan(loop_.epoch(), verdict);
    if (loop_.adopt(plan) != Status::ok) return plan.outcome();
    point_ = *found->operating_point;
    covered_ = seen_;
    return {};
  }

 private:
  static constexpr std::uint64_t dither_stream = 5;

  Bridge(const Equilibrium& equilibrium, const BridgeOptions& options, Eigen::MatrixXd nominal,
         RecedingHorizon loop)
      : equilibrium_(equilibrium),
        options_(options),
        limits_(options.inputs, equilibrium.u.size()),
        nominal_(std::move(nominal)),
        loop_(std::move(loop)),
        data_(equilibrium.x.size(), equilibrium.u.size()),
        random_(options.seed, dither_stream),
        point_{Eigen::VectorXd::Zero(equilibrium.x.size()), equilibrium.u},
        seen_(Box::symmetric(std::vector<double>(equilibrium.x.size(), -unlimited))),
        covered_(seen_),
        offset_(point_.x),
        input_(limits_.safe()),
        previous_(input_) {}

  static Outcome check(const Equilibrium& equilibrium, const BridgeOptions& options) {
    if (equilibrium.x.size() != equilibrium.A.rows() || equilibrium.u.size() != equilibrium.B.cols() ||
        std::ssize(options.radius) != equilibrium.x.size()) {
      return {Status::wrong_size,
              "x, u, A and B must agree in size, and radius needs one entry for each state"};
    }
    const bool positive =
        std::all_of(options.radius.begin(), options.radius.end(), [](double radius) { return radius > 0; });
    if (!positive || !(options.dither > 0 && options.dither <= 1) || options.collect < 1 ||
        options.inputs.hold != 1) {
      return {Status::invalid_option,
              "radius and collect must be positive, dither in (0, 1], and the hold 1"};
    }
    return options.inputs.check(equilibrium.u.size());
  }

  double deviation(const Sample& x, Index i) const {
    const bool angle =
        std::find(equilibrium_.angles.begin(), equilibrium_.angles.end(), i) != equilibrium_.angles.end();
    return angle ? wrapped(x(i) - equilibrium_.x(i)) : x(i) - equilibrium_.x(i);
  }

  void feedback(const Sample& x) {
    for (Index i = 0; i < x.size(); ++i) offset_(i) = deviation(x, i) - point_.x(i);
    if (loop_.propose(offset_, input_) != Status::ok) {
      input_ = nominal_.lazyProduct(offset_);
      for (Index i = 0; i < input_.size(); ++i)
        input_(i) += options_.dither * limits_.reach()(i) * random_.normal();
    }
    input_ += point_.u;
  }

  Equilibrium equilibrium_;
  BridgeOptions options_;
  InputSet<double> limits_;
  Eigen::MatrixXd nominal_;
  RecedingHorizon loop_;
  Recording data_;  // states are relative to the equilibrium
  Random random_;
  OperatingPoint point_;  // likewise
  Box seen_, covered_;
  Index collected_ = 0;
  Eigen::VectorXd offset_, input_, previous_;
};

}  // namespace probedyn
