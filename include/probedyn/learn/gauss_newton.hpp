#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "probedyn/core/random.hpp"
#include "probedyn/learn/detail/refit.hpp"
#include "probedyn/learn/learner.hpp"
#include "probedyn/learn/surprise.hpp"
#include "probedyn/models/precompiled_models.hpp"

namespace probedyn {

struct GaussNewtonOptions {
  /// Each step's share of refitting, in stored samples linearised: 0 for the filter alone, or from 8 to
  /// 10000. The default, from 16 to 28, follows the size of the model, and gives way to the sample time.
  std::optional<double> refit_effort{};
  /// Samples kept for refits, up to 100000; past that, neighbours are merged. 0 picks a size to suit the
  /// model.
  Index buffer = 0;
  /// The factor by which older samples lose weight at each step, from 0.5 to 1. Below 1 it needs refits.
  double forgetting = 1;
  /// Past this many parameters, at most 8192, the information is kept in blocks and refits become replays.
  Index max_full_parameters = default_max_full_parameters;
};

/// The default learner: a square-root Kalman filter on the parameters, corrected by refits on a bounded
/// buffer. For a linear model without forgetting it is exactly recursive least squares, and keeps no buffer.
/// Nothing allocates after construction, and every update does bounded work.
template <DynamicsModel M>
class GaussNewton {
 public:
  using ModelType = M;
  using Scalar = typename M::Scalar;

  [[gnu::noinline]] explicit GaussNewton(const M& model, const GaussNewtonOptions& options = {})
      : GaussNewton(model, detail::prior_of(model), validate(model, options), options) {}

  const Outcome& check() const { return outcome_; }
  const M& model() const { return model_; }
  const Information<Scalar>& information() const { return information_; }
  const Vector<Scalar>& residual_variance() const { return residual_.value; }

  /// Fits the default effort to a sample time, in seconds. An Explorer calls it.
  void pace(double dt) {
    if (refit_ && !options_.refit_effort && dt > 0)
      refit_->pace(regressor_(model_), detail::allowed_work(dt));
  }

  Status update(const typename M::State& x, const typename M::Input& u, const typename M::State& drift);

  void serialise(Archive auto& archive) {
    archive.section("learner", 2, [&](int version) {
      archive.expect(std::string("gauss-newton"), effort_, options_.forgetting);
      archive.sized(model_, information_, residual_, buffer_, random_, change_.usual_error, change_.streak);
      if (refit_) archive(*refit_);
      if (version == 1 && refit_ && refit_->shares()) refit_->abandon();  // its sums mean otherwise
      if (version >= 2) archive.sized(meter_, scales_, measured_, last_error_, carried_);
    });
    if (archive.loading && buffer_.size() > 0) describe_fit();
  }

 private:
  using Refit = detail::Refit<RegressorType<M>>;

  /// Factors by which the scales may be off before they are replaced, and before the network then restarts.
  static constexpr Scalar scale_tolerance = Scalar(1.5), kept_tolerance = 4;
  static constexpr std::int64_t least_kept = 100;  // samples; a younger network always restarts
  static constexpr Scalar least_described = 50;    // samples
  static constexpr SurpriseRule change_rule{.ratio = 4, .memory = 1 / 0.03, .warms_up = false};
  static constexpr Index least_compared = 30;  // samples, before a change is sought
  /// Errors have heavy tails, so these shares of their mean squares already cover about 95% within 2
  /// deviations.
  static constexpr Scalar misfit_weight = Scalar(0.7), noise_weight = Scalar(0.4);

  GaussNewton(M model, const Prior<Scalar>& prior, Outcome outcome, const GaussNewtonOptions& options)
      : model_(std::move(model)),
        outcome_(std::move(outcome)),
        options_(outcome_ ? options : GaussNewtonOptions{.refit_effort = 0}),
        effort_(options_.refit_effort.value_or(default_effort(prior.start.size(), model_.outputs()))),
        exact_(features().linear() && options_.forgetting == 1 &&
               prior.start.size() / model_.outputs() <= options_.max_full_parameters),
        information_(prior.deviation, model_.outputs(), exact_ ? 1 : Scalar(0.01),
                     block_size(prior.start.size())),
        stride_(prior.stride),
        residual_(model_.outputs()),
        sample_(model_),
        buffer_(make_buffer()) {
    if (buffer_.room() > 0 && information_.full()) {
      refit_.emplace(prior, buffer_, sample_.z.size(), model_.outputs(), effort_,
                     static_cast<Scalar>(options_.forgetting), features().needs_scales(),
                     features().linear());
    }
    pace(unlimited);
  }

  decltype(auto) features() const { return features_of(model_); }

  /// Large models need more iterations, and for very small ones they cost next to nothing.
  static double default_effort(Index parameters, Index outputs) {
    const auto q = static_cast<double>(parameters);
    return std::clamp(std::max(q / 5, 1e5 / (q * q * static_cast<double>(outputs))), 16.0, 28.0);
  }

  static Outcome validate(const M& model, const GaussNewtonOptions& options) {
    if (Outcome outcome = check_model(model); !outcome) return outcome;
    const auto invalid = [](const char* message) { return Outcome(Status::invalid_option, message); };
    if (options.refit_effort && options.refit_effort != 0 &&
        !(options.refit_effort >= 8 && options.refit_effort <= 10000)) {
      return invalid("refit_effort must be 0, or from 8 to 10000");
    }
    if (options.buffer != 0 && (options.buffer < 8 || options.buffer > 100000))
      return invalid("buffer must be 0, or from 8 to 100000");
    if (!(options.forgetting >= 0.5 && options.forgetting <= 1))
      return invalid("forgetting must be from 0.5 to 1");
    if (options.max_full_parameters < 0 || options.max_full_parameters > 8192)
      return invalid("max_full_parameters must be from 0 to 8192");
    if (options.forgetting < 1 &&
        (options.refit_effort == 0 || model.parameters().size() > options.max_full_parameters)) {
      return invalid("forgetting needs refits, and no more parameters than max_full_parameters");
    }
    return {};
  }

  /// The outputs of a linear model share no parameter, so a block for each loses nothing.
  Index block_size(Index parameters) const {
    return exact_ ? parameters / model_.outputs()
                  : Information<Scalar>::block_for(parameters, options_.max_full_parameters);
  }

  detail::SampleBuffer<Scalar> make_buffer() const {
    const Index size = std::min(model_.parameters().size(), options_.max_full_parameters);
    const Index capacity = options_.buffer > 0
                               ? options_.buffer
                               : std::clamp<Index>(5 * size / 2, 96, std::max<Index>(144, size));
    if (exact_ || effort_ == 0) return {sample_.z.size(), model_.outputs(), 0, 0};
    return {sample_.z.size(), model_.outputs(), capacity, std::max(capacity, size) + 64};
  }

  typename Refit::Filter refit_view() {
    return {regressor_(model_), buffer_, sample_, model_.parameters(), information_};
  }

  /// Measures the sample in sample_. Returns whether that changed the model's scales.
  bool follow_scales(const typename M::State& x, const typename M::Input& u)
    requires FeatureModel<M>
  {
    model_.raw_features(x, u, sample_.z);
    meter_.add_features(sample_.z);
    for (Index k = 0; k < model_.outputs(); ++k)
      meter_.add_output(k, sample_.y(k) * model_.output_scale()(k));
    const Scales<Scalar>& found = meter_.scales();
    if (measured_++ > 0 && found.near(scales_, scale_tolerance)) return model_.encode(x, u, sample_.z), false;
    // A network that was fitted in units far from these is no better a start than its weights as they are.
    const bool keep = model_.prior_follows_scales()
                          ? measured_ > 1
                          : measured_ > least_kept && found.near(scales_, kept_tolerance);
    scales_ = found;
    const auto [gain, shift, output_gain] = model_.calibrate(scales_, keep);
    buffer_.rescale(gain, shift, output_gain);
    for (Vector<Scalar>* variance : {&residual_.value, &change_.usual_error, &carried_})
      variance->array() *= output_gain.array().square();
    last_error_.array() *= output_gain.array();
    if (keep) information_.noise().array() *= output_gain.array().square();
    if (refit_ && model_.prior_follows_scales()) refit_->follow(model_.prior());
    if (refit_) refit_->abandon();
    return true;
  }

  /// Misfit lasts from one sample to the next, and noise does not.
  void describe_fit() {
    for (Index k = 0; k < model_.outputs() && residual_.count(k) >= least_described; ++k) {
      const Scalar misfit = std::clamp<Scalar>(misfit_weight * carried_(k), 0, residual_.value(k));
      information_.describe_fit(
          k, std::min<Scalar>(noise_weight * residual_.value(k) / information_.noise()(k), 1), misfit);
    }
  }

  /// Whether this is the second error in a row that is far beyond both the recent errors and the model's
  /// uncertainty.
  bool plant_changed() {
    change_.error = sample_.error.cwiseAbs2();
    const bool suspect = buffer_.size() >= least_compared && change_.suspect([&](Index k) {
      information_.gain(&sample_.J(0, k), 1);
      return !(change_.error(k) > information_.last_variance());
    });
    if (!suspect) change_.accept();
    return suspect && ++change_.streak == 2;
  }

  void filter() {
    const auto correct = [&](Index k, const Scalar* j, Scalar variance) -> const auto& {
      const Vector<Scalar>& gain = information_.add(j, variance);
      // An error that the parameters' own uncertainty explains says nothing of the noise.
      const Scalar leverage = information_.last_variance() / information_.noise()(k);
      if (leverage >= 100) return gain;
      const Scalar error = sample_.error(k) / std::sqrt(1 + leverage);
      residual_.add(k, error * error);
      carried_(k) += (error * std::exchange(last_error_(k), error) - carried_(k)) / residual_.count(k);
      return gain;
    };
    const Index outputs = model_.outputs(), count = refit_ ? refit_->filtered() : outputs;
    const detail::OutputWindow window{count < outputs ? random_.below(outputs) : 0, count};
    detail::kalman_step(sample_, model_.parameters(), information_,
                        detail::distrust<Scalar>(features().linear()), stride_, window, correct);
    if (exact_) information_.calibration() = residual_.value;
  }

  /// Blocks cannot hold what a sample says across blocks, so stored samples are fitted again, with the blocks
  /// as a preconditioner. That adds no information.
  void replay() {
    if (buffer_.over_capacity()) buffer_.merge_one(regressor_(model_), model_.parameters());
    for (int done = 0; done < effort_ / 3; ++done) {
      const Index i = random_.below(buffer_.size());
      sample_.linearise(regressor_(model_), model_.parameters(), buffer_.z(i), buffer_.y(i));
      detail::kalman_step(sample_, model_.parameters(), information_,
                          detail::distrust<Scalar>(features().linear()), stride_, {0, model_.outputs()},
                          [&](Index, const Scalar* j, Scalar variance) -> const auto& {
                            return information_.gain(j, variance);
                          });
    }
  }

  M model_;
  RegressorOf<M> regressor_{model_};
  Outcome outcome_;
  GaussNewtonOptions options_;
  double effort_;
  bool exact_;
  Information<Scalar> information_;
  Vector<Scalar> stride_;
  detail::ResidualVariance<Scalar> residual_;
  detail::Sample<Scalar> sample_;
  detail::SampleBuffer<Scalar> buffer_;
  std::optional<Refit> refit_;
  Random random_;
  Surprise<Scalar> change_{model_.outputs(), change_rule};
  ScaleMeter<Scalar> meter_{sample_.z.size(), model_.outputs()};
  Scales<Scalar> scales_{sample_.z.size(), model_.outputs()};
  std::int64_t measured_ = 0;
  Vector<Scalar> last_error_ = Vector<Scalar>::Zero(model_.outputs());
  Vector<Scalar> carried_ = last_error_;  // the mean product of successive errors
};

template <DynamicsModel M>
Status GaussNewton<M>::update(const typename M::State& x, const typename M::Input& u,
                              const typename M::State& drift) {
  if (!outcome_) return outcome_.status;
  if (const Status status = sample_.read(model_, regressor_(model_), x, u, drift); status != Status::ok)
    return status;
  if constexpr (FeatureModel<M>) {
    if (model_.needs_scales() && follow_scales(x, u))
      static_cast<void>(sample_.read(model_, regressor_(model_), x, u, drift));
  }
  if (options_.forgetting < 1 && plant_changed()) refit_->restart(refit_view());
  filter();
  if (buffer_.room() == 0) return Status::ok;
  buffer_.add(sample_.z, sample_.y);
  if (refit_) {
    refit_->advance(refit_view());
  } else {
    replay();
  }
  describe_fit();
  return Status::ok;
}

PROBEDYN_PRECOMPILE_FOR_MODELS(GaussNewton);

}  // namespace probedyn
