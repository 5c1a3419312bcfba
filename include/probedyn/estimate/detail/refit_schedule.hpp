#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/estimate/detail/innovation_fit.hpp"

namespace probedyn::detail {

/// Keeps the stored readings, and decides when to refit which hypothesis to them.
template <FilteredModel M>
class RefitSchedule {
 public:
  ReadingLog log;

  /// What it needs to know of the plant.
  struct News {
    const std::vector<SensorRecord>& records;
    std::int64_t samples;
    bool urgent;  ///< any new row is then worth an iteration
  };

  /// With no capacity it fits nothing, and the arguments need not be sound.
  RefitSchedule(const M& model, double dt, const Sensors& sensors, Index lags, Index capacity)
      : log(std::ssize(sensors.measured), model.states(), model.inputs(), lags, capacity),
        lags_(lags),
        finds_delay_(!sensors.delay),
        blank_(model, capacity > 0 ? prior_of(model) : Prior<double>{}, std::ssize(sensors.measured)),
        fitted_(blank_),
        working_(blank_),
        rival_(blank_) {
    blank_.flaws.delay = fitted_.flaws.delay = working_.flaws.delay = sensors.delay.value_or(0);
    if (capacity > 0) fit_.emplace(model, dt, sensors, log.room());
  }

  const Hypothesis<M>& fitted() const { return fitted_; }
  Index delay() const { return std::clamp<Index>(std::lround(fitted_.flaws.delay), 0, lags_); }
  bool informed() const { return informed_; }
  Index row_work() const { return fit_->row_work(); }

  /// Takes the model as fitted already, so that every fit starts from it and keeps its scales.
  void trust_start(const Imperfections& flaws) {
    take_as_fitted(blank_, flaws, flaws.delay);
    fitted_.adopt(blank_);
    working_.adopt(blank_);
  }

  /// Starts from the model and what is known of it. Rivals still start from nothing, and so take over if the
  /// plant is no longer that one.
  void recall(const Knowledge& known) {
    constexpr double share_of_value = 0.05, share_of_prior = 0.01;
    Eigen::VectorXd deviations = known.deviations;
    if (deviations.size() == 0)
      deviations = share_of_value * blank_.model.parameters().cwiseAbs() +
                   share_of_prior * blank_.model.prior().deviation;
    take_as_fitted(working_, known.imperfections, known.delay);
    working_.prior.narrow(deviations);
    working_.posterior.root() = SquareRoot<double>(deviations);
    working_.recalled = true;
    fitted_.adopt(working_);
  }

  template <Dense X>
  void add(const Eigen::VectorXd& reading, const X& guess, const Eigen::MatrixXd& recent, bool seam) {
    log.add(reading, guess, recent, seam);
    ++arrivals_;
  }

  /// Drops the readings, and all that was fitted to them.
  void forget() {
    log.clear();
    fit_->abandon();
    fitted_.adopt(blank_);
    working_.adopt(blank_);
    contest_ = {};
    arrivals_ = 0;
    informed_ = false;
  }

  /// Does this many multiplications of refitting, if there is reason to.
  void advance(Index work, const News& news) {
    credit_ = std::min<Index>(credit_, 0) + work;
    while (credit_ > 0 && (fit_->busy() || start_iteration(news))) {
      if (fit_->advance(in_hand(), log, credit_)) finish_iteration(news.samples);
    }
  }

  void settle(int iterations, const News& news) {
    for (int done = 0; done < iterations && (fit_->busy() || start_iteration(news)); ++done) {
      Index credit = std::numeric_limits<Index>::max();
      fit_->advance(in_hand(), log, credit);
      finish_iteration(news.samples);
    }
  }

  void serialise(Archive auto& archive) {
    archive.sized(blank_, fitted_, working_, rival_, contest_, log, credit_, arrivals_, moved_, informed_);
    if (fit_) archive(*fit_);
    archive.require(contest_.rows >= 0 && contest_.rows <= log.size());
  }

 private:
  static constexpr double telling_effect = 60;    // of the inputs, as a chi-squared
  static constexpr double telling_movement = 25;  // of a reading, in deviations of its noise
  static constexpr double poor_share = 0.1;       // of a row's size, left unexplained
  static constexpr double close_spacing = 0.04, wide_spacing = 0.5;  // of rivals, as shares of the samples
  static constexpr Index short_log = 400;
  static constexpr Index least_rival_iterations = 8, most_rival_iterations = 24;
  static constexpr double winning_margin = 10;  // in twice the log evidence

  /// The rival is fitted to the first `rows` of the log, where the working fit's surprise was `bar`.
  struct Contest {
    Index rows = 0, called = 0;
    std::int64_t called_at = 0;
    double bar = 0, last = 0;
    bool turn = false;

    void serialise(Archive auto& archive) { archive(rows, called, called_at, bar, last, turn); }
  };

  void take_as_fitted(Hypothesis<M>& fit, const std::optional<Imperfections>& flaws, double delay) const {
    delay = finds_delay_ ? delay : fit.flaws.delay;
    if (flaws) fit.flaws = *flaws, fit.iterations = 2;
    fit.flaws.delay = delay;
    fit.scales.output = fit.model.output_scale();
    features_of(fit.model).recall_scales(fit.scales);
    fit.found = fit.scales;
  }

  /// A settled fit waits for news: a few more rows, or a filter that is surprised.
  bool start_iteration(const News& news) {
    const auto moved =
        std::ranges::count_if(news.records, [](const auto& record) { return record.largest_jump > 0; });
    if (moved == 0 && log.over_capacity()) log.drop(0);
    if (moved == 0) return false;
    if (std::exchange(moved_, moved) < moved && !working_.recalled) {
      working_.adopt(blank_);
      contest_ = {};
    }
    const Index patience = news.urgent ? 1 : 1 + log.size() / 32;
    const bool wanted = !working_.settled || arrivals_ >= patience;
    contest_.turn = contest_.rows > 0 && !(contest_.turn && wanted);
    if (contest_.turn) return fit_->begin(rival_, log, contest_.rows, news.records), true;
    if (!wanted) return false;
    arrivals_ = 0;
    fit_->begin(working_, log, log.size(), news.records);
    return true;
  }

  Hypothesis<M>& in_hand() { return contest_.turn ? rival_ : working_; }

  void finish_iteration(std::int64_t samples) {
    const Hypothesis<M>& fit = in_hand();
    const bool sound = std::isfinite(fit.surprise + fit.flaws.process.sum() + fit.flaws.spread.sum());
    if (contest_.turn) return judge_rival(sound);
    const bool shortened = make_room();
    if (!sound) return working_.adopt(blank_);
    fit_->set_standard(working_);
    if (working_.iterations < 2) return;
    fitted_.adopt(working_);
    informed_ = informed_ || (fitted_.input_effect > telling_effect && fitted_.movement > telling_movement &&
                              log.size() >= 2 * ReadingLog::warm_up);
    if (contest_.rows == 0 && !shortened) call_rival(samples);
  }

  /// Only an iteration of the working fit has weighed every stretch. Returns whether any was dropped.
  bool make_room() {
    const bool full = log.over_capacity();
    for (; log.over_capacity(); contest_.rows = 0) {
      const Index index = fit_->least_worth();
      log.drop(index);
      fit_->dropped(index);
    }
    return full;
  }

  /// Gauss-Newton can stall far from the truth, above all under a wrong delay. So fits from the prior, one
  /// for each delay in turn, challenge the working one while the log is short, and while that fits badly.
  void call_rival(std::int64_t samples) {
    const bool poor = working_.unexplained() > poor_share;
    const Index rows = log.size() - arrivals_;
    const double spacing = poor && rows < short_log   ? 0
                           : poor || rows < short_log ? close_spacing
                                                      : wide_spacing;
    if (rows < 2 * ReadingLog::warm_up ||
        static_cast<double>(samples - contest_.called_at) <= spacing * static_cast<double>(samples))
      return;
    contest_.rows = rows;
    contest_.called_at = samples;
    contest_.bar = working_.surprise;
    contest_.last = unlimited;
    rival_.adopt(blank_);
    const Index turn = contest_.called++;
    if (finds_delay_)
      rival_.flaws.delay = static_cast<double>(turn % 2 == 0 ? delay() : turn / 2 % (max_found_delay + 1));
  }

  void judge_rival(bool sound) {
    const double gap = rival_.surprise - contest_.bar, gain = contest_.last - rival_.surprise;
    contest_.last = rival_.surprise;
    const bool hopeless = rival_.iterations >= least_rival_iterations && gap + winning_margin > 10 * gain;
    const bool won = sound && rival_.iterations > 2 && gap < -winning_margin;
    if (won) working_.adopt(rival_);
    if (won || !sound || hopeless || rival_.iterations >= most_rival_iterations) contest_.rows = 0;
  }

  Index lags_;
  bool finds_delay_;
  Hypothesis<M> blank_, fitted_, working_, rival_;
  Contest contest_;
  std::optional<InnovationFit<M>> fit_;
  Index credit_ = 0;
  Index arrivals_ = 0;  // rows since the last iteration began
  Index moved_ = 0;     // sensors that have moved
  bool informed_ = false;
};

}  // namespace probedyn::detail
