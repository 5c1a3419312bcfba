#pragma once

#include <algorithm>
#include <vector>

#include "probedyn/learn/detail/residual_features.hpp"
#include "probedyn/learn/residual_checks.hpp"

// How check_residuals() gathers and scores its sums.

namespace probedyn::detail {

/// Gathers the transitions into blocks, so that the sums are matrix products.
class ResidualTests {
 public:
  ResidualTests(const LaggedFit& fit, const ChannelNames& names, CheckScope scope)
      : fit_(&fit),
        scope_(scope),
        layout_(fit.model.layout),
        noises_(fit.noise_whitening.rows()),
        probes_(fit, names),
        residuals_(noises_, layout_.lags + std::clamp<Index>(48 / noises_, 3, 20), fit.transitions, noises_),
        inputs_(layout_.inputs, std::clamp<Index>(64 / layout_.inputs, 4, 40), fit.transitions, noises_),
        whiteness_(test(residuals_.groups("the residuals", 1), 2 * max_lagged_regressors)),
        past_inputs_(test(inputs_.groups("the inputs", layout_.lags), max_lagged_regressors)),
        nonlinearity_(test(probes_.nonlinear_groups(), 160)),
        drift_(test(probes_.drift_groups(), 160)),
        z_(block_size, layout_.regressors()),
        next_(block_size, layout_.states),
        elapsed_(block_size) {}

  void add(const Eigen::VectorXd& z, const Eigen::VectorXd& next, bool first) {
    in_segment_ = first ? 0 : in_segment_ + 1;
    z_.row(rows_) = z - fit_->mean;
    next_.row(rows_) = next;
    elapsed_(rows_) = static_cast<double>(in_segment_);
    if (++rows_ == block_size) flush();
  }

  ResidualChecks finish() {
    if (rows_ > 0) flush();
    ResidualChecks checks{.white_noises = noises_};
    const auto record = [](ResidualCheck& check, const Evidence& evidence) {
      check.p_value = evidence.p_value;
      check.strongest = evidence.strongest;
    };
    record(checks.whiteness, whiteness_.evidence(noises_));
    record(checks.past_inputs, past_inputs_.evidence(noises_));
    if (scope_ == CheckScope::all) {
      record(checks.nonlinearity, nonlinearity_.evidence(noises_));
      record(checks.drift, drift_.evidence(noises_));
    }
    if (!checks.whiteness.passed() && fit_->coarse_noises < noises_) {
      checks.white_noises = fit_->coarse_noises;
      record(checks.whiteness,
             checks.white_noises > 0 ? whiteness_.evidence(checks.white_noises) : Evidence());
    }
    return checks;
  }

 private:
  static constexpr Index block_size = 256;

  ScoreTest test(const std::vector<FeatureGroup>& groups, Index most_features) const {
    return {1 + fit_->whitening.rows(), groups, std::min(most_features, fit_->degrees_of_freedom() / 2),
            noises_};
  }

  void flush() {
    const Eigen::MatrixXd z = z_.topRows(rows_);
    Eigen::MatrixXd regressors(rows_, 1 + fit_->whitening.rows());
    regressors << Eigen::VectorXd::Ones(rows_), product_of(z, fit_->whitening, true);
    Eigen::MatrixXd errors = next_.topRows(rows_);
    errors.rowwise() -= (fit_->model.offset + fit_->model.coefficients * fit_->mean).transpose();
    errors = product_of(errors - product_of(z, fit_->model.coefficients, true), fit_->noise_whitening, true);

    const Eigen::ArrayXd elapsed = elapsed_.head(rows_);
    const Eigen::MatrixXd oldest_inputs =
        z.middleCols(layout_.position(layout_.states, layout_.lags - 1), layout_.inputs);
    whiteness_.add(regressors, residuals_.features(errors, elapsed), errors);
    past_inputs_.add(regressors, inputs_.features(oldest_inputs, elapsed), errors);
    rows_ = 0;
    if (scope_ == CheckScope::lags) return;

    const Eigen::MatrixXd signals = probes_.signals(z);
    Eigen::ArrayXd time(z.rows());
    for (double& t : time) t = 2 * static_cast<double>(done_++) / static_cast<double>(fit_->transitions) - 1;
    nonlinearity_.add(regressors, probes_.nonlinear_features(signals, nonlinearity_.features()), errors);
    drift_.add(regressors, probes_.drift_features(signals, time), errors);
  }

  const LaggedFit* fit_;
  CheckScope scope_;
  LagLayout layout_;
  Index noises_;
  Probes probes_;
  History residuals_;
  History inputs_;
  ScoreTest whiteness_;
  ScoreTest past_inputs_;
  ScoreTest nonlinearity_;
  ScoreTest drift_;
  Eigen::MatrixXd z_;
  Eigen::MatrixXd next_;
  Eigen::ArrayXd elapsed_;
  Index rows_ = 0;
  Index done_ = 0;
  Index in_segment_ = 0;
};

template <class>
Result<ResidualChecks> test_residuals(const AnySource& source, const LaggedFit& fit,
                                      const ChannelNames& names, CheckScope scope) {
  ResidualTests tests(fit, names, scope);
  const auto add = [&](const Eigen::VectorXd& z, const Eigen::VectorXd& next, bool first) {
    tests.add(z, next, first);
  };
  if (Outcome outcome = for_each_transition(source, fit.model.layout, add); !outcome) return outcome;
  return tests.finish();
}
PROBEDYN_PRECOMPILE(test_residuals);

}  // namespace probedyn::detail
