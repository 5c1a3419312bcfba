#include "rig/exploring.hpp"

#include <numbers>

#include "probedyn/io/checkpoint.hpp"

namespace examples::rig {
namespace {

constexpr Index warm_up_samples = 24;
constexpr Index last_review = 10'000;  // samples
constexpr Index relearned_each_step = 4;
constexpr double signal_period = 50;  // samples, for the policies that need a natural period

}  // namespace

Exploring::Exploring(const Settings& settings)
    : settings_(&settings),
      prober_(settings),
      meter_(settings),
      stretch_(warm_up_samples),
      squared_error_(VectorXd::Zero(settings.states)),
      squared_change_(squared_error_) {}

void Exploring::build_explorer() {
  const Settings& settings = *settings_;
  const Network network =
      probedyn::neural_model(scales_.layout(settings), {.hidden = settings.hidden, .seed = settings.seed});
  const VectorXd limits = to_vector(settings.state_limits);
  const probedyn::Box box{to_list(-limits - scales_.centre), to_list(limits - scales_.centre)};
  explorer_.emplace(probedyn::GaussNewton(network),
                    Policy(settings.policy, network, signal_period * settings.dt, settings.seed),
                    probedyn::ExplorerOptions{.dt = settings.dt,
                                              .inputs = settings.input_limits(),
                                              .region = box,
                                              .state_limits = box,
                                              .seed = settings.seed + static_cast<std::uint64_t>(measured_)});
  if (!explorer_->check()) throw std::runtime_error(explorer_->check().message);
}

VectorXd Exploring::decide(const Samples&, const VectorXd& x, const Patience&) {
  if (!explorer_) return prober_.propose(x);
  VectorXd u(settings_->inputs);
  static_cast<void>(explorer_->propose(x - scales_.centre, u));  // u is safe whatever the status
  // The explorer falls back on the safe input, which lets an integrating or unstable plant run past its
  // limits.
  return settings_->limited() ? prober_.guard(x, u) : u;
}

void Exploring::learn(const Samples& samples, const VectorXd& x, const VectorXd& applied,
                      const VectorXd& next) {
  VectorXd change = next - x;
  for (const Index i : settings_->angles) change(i) = std::remainder(change(i), 2 * std::numbers::pi);
  prober_.observe(x, applied, x + change);
  if (explorer_) {
    score(explorer_->model(), x, applied, change);
    // A sample that is refused as wild changes nothing, and shows in the count of those learned.
    static_cast<void>(explorer_->observe(x - scales_.centre, applied, next - scales_.centre));
    relearn(*explorer_, samples, relearned_each_step);
  }
  if (measured_ > last_review) return;
  meter_.add(x, applied, change / settings_->dt);
  if (meter_.count() == stretch_) review_scales(samples);
}

void Exploring::review_scales(const Samples& samples) {
  const Scales found = meter_.scales();
  stretch_ = measured_ += meter_.count();
  if (explorer_ && scales_.near(found)) return;
  scales_ = found;
  build_explorer();
  relearned_ = 0;
  unlearned_ = samples.size();
}

void Exploring::relearn(Explorer& explorer, const Samples& samples, Index count) {
  const Index n = settings_->states;
  const Index end = std::min({relearned_ + count, unlearned_, samples.size() - 1});
  for (; relearned_ < end; ++relearned_) {
    const VectorXd sample = samples[relearned_];
    // The explorer refuses the NaN of a seam.
    static_cast<void>(explorer.observe(sample.head(n) - scales_.centre, sample.tail(settings_->inputs),
                                       samples[relearned_ + 1].head(n) - scales_.centre));
  }
}

void Exploring::score(const Network& network, const VectorXd& x, const VectorXd& applied,
                      const VectorXd& change) {
  if (relearned_ < unlearned_) return;
  const VectorXd error = change - settings_->dt * network.drift(x - scales_.centre, applied);
  scored_ = std::min(scored_ + 1, 50.0);
  squared_error_ += (error.cwiseAbs2() - squared_error_) / scored_;
  squared_change_ += (change.cwiseAbs2() - squared_change_) / scored_;
}

void Exploring::interrupt() {
  if (explorer_) static_cast<void>(explorer_->resume_from(to_vector(settings_->safe_input)));
}

Findings Exploring::conclude(const Samples& samples, const std::filesystem::path& folder, bool) {
  if (!explorer_ && meter_.count() > 1) review_scales(samples);
  if (!explorer_) return {{{"samples_learned", 0}}, "Too few samples for a network.\n"};
  relearn(*explorer_, samples, samples.size());
  const std::filesystem::path file = folder / network_name;
  if (const auto saved = probedyn::save(file, explorer_->model()); !saved)
    throw std::runtime_error(saved.message);

  Findings found{{{"policy", settings_->policy},
                  {"samples_learned", explorer_->samples()},
                  {"network", file.string()},
                  {"hidden", settings_->hidden},
                  {"centre", to_list(scales_.centre)}},
                 "The network learned from " + std::to_string(explorer_->samples()) +
                     " samples: " + file.string() + "\n"};
  if (scored_ == 0) return found;
  const VectorXd error = squared_error_.cwiseSqrt();
  const VectorXd change = squared_change_.cwiseSqrt();
  found.json["one_step_rmse"] = to_list(error);
  found.json["no_change_rmse"] = to_list(change);
  found.summary +=
      "Recent one-step error:   " + brief(error) + "\nIf no change is assumed: " + brief(change) + "\n";
  return found;
}

}  // namespace examples::rig
