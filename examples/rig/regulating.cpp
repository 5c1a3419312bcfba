#include "rig/regulating.hpp"

#include <algorithm>
#include <cstdio>

#include "probedyn/io/model_json.hpp"

namespace examples::rig {
namespace {

constexpr std::size_t planned_epochs = 5;  // the last stands for all that follow
constexpr std::uint64_t dither_stream = 0x646974686572;

nlohmann::ordered_json to_json(const EpochDesign& design) {
  nlohmann::ordered_json json = {{"verdict", design.verdict}, {"verdict_reason", design.reason}};
  if (!design.policy) return json;
  const EpochPolicy& policy = *design.policy;
  json["lags"] = policy.lags;
  json["K"] = probedyn::matrix_to_json(policy.K);
  json["Sigma"] = probedyn::matrix_to_json(policy.dither_root * policy.dither_root.transpose());
  json["cost"] = policy.cost;
  json["operating_point"] = {{"x", to_list(policy.point.x)}, {"u", to_list(policy.point.u)}};
  json["q"] = to_list(policy.q);
  json["r"] = to_list(policy.r);
  return json;
}

}  // namespace

Regulating::Regulating(const Settings& settings)
    : settings_(&settings),
      limiter_(settings.input_limits(), settings.inputs),
      prober_(settings.states, settings.inputs, settings.dt, settings.input_limits(), settings.state_box,
              settings.seed),
      random_(settings.seed, dither_stream),
      controller_(layout()) {}

/// No epoch is longer than the data before it, so that a policy from few samples is soon replaced.
std::int64_t Regulating::epoch_length(std::int64_t start) const {
  if (settings_->epoch > 0) return settings_->epoch;
  return std::min(start, std::max<std::int64_t>(100, settings_->steps / 10));
}

/// The checks gain power with the samples, so the first design waits for the initial data. An unstable plant
/// cannot wait.
bool Regulating::design_due() const {
  const std::int64_t since = step_ - last_design_;
  if (policy_) return since >= epoch_length(last_design_);
  const Index channels = settings_->states + settings_->inputs;
  const std::int64_t fewest = 22 + channels;
  if (prober_.unstable()) return step_ >= fewest && since > last_design_ / 16;
  const std::int64_t initial =
      settings_->initial > 0
          ? settings_->initial
          : std::max(fewest, std::min<std::int64_t>(settings_->steps / 4, 100 + 25 * channels));
  return step_ >= initial && (last_design_ < initial || since > last_design_ / 4);
}

void Regulating::start_design(const Samples& samples) {
  std::vector<double> lengths;
  for (std::int64_t start = step_; start < settings_->steps;) {
    const std::int64_t left = settings_->steps - start;
    const std::int64_t length =
        lengths.size() + 1 < planned_epochs ? std::min(left, epoch_length(start)) : left;
    lengths.push_back(static_cast<double>(length));
    start += length;
  }
  // The warning comes from the designing thread too, since a terminal can block.
  designing_ =
      std::async(std::launch::async, [settings = settings_, samples, lengths, last = policy_, step = step_] {
        EpochDesign design = design_epoch(*settings, samples, lengths, last);
        if (last && !design.policy) {
          std::fputs(("rig: step " + std::to_string(step) + ": keeping the last certified policy. " +
                      design.reason + "\n")
                         .c_str(),
                     stderr);
        }
        return design;
      });
}

void Regulating::adopt(const EpochDesign& design, const Samples& samples) {
  last_design_ = step_;
  if (!policy_) epochs_.clear();
  epochs_.push_back({step_, design});
  if (!design.policy) return;
  policy_ = design.policy;
  // The number of lags may have changed, so the controller is new, and is shown the latest samples. It
  // refuses the NaN of a seam.
  controller_ = probedyn::LaggedController(layout());
  static_cast<void>(controller_.set_policy(design.policy->K, design.policy->point));
  for (Index k = std::max<Index>(samples.size() - design.policy->lags, 0); k < samples.size(); ++k) {
    if (controller_.step(samples[k].head(settings_->states)) != probedyn::Status::ok) controller_.reset();
    static_cast<void>(controller_.report_applied(samples[k].tail(settings_->inputs)));
  }
}

VectorXd Regulating::decide(const Samples& samples, const VectorXd& x, const Patience& patience) {
  if (!designing_.valid() && design_due()) start_design(samples);
  if (designing_.valid()) {
    const auto ready = [&](int milliseconds) {
      return designing_.wait_for(std::chrono::milliseconds(milliseconds)) == std::future_status::ready;
    };
    while (!ready(0) && patience()) ready(1);
    if (ready(0)) adopt(std::exchange(designing_, {}).get(), samples);
  }
  if (!policy_) return limiter_.pass(prober_.propose(x));

  // Near a state limit the dither fades out, and the certified gain alone is the fallback.
  const double dither_share = std::clamp(3 - 4 * settings_->usage(x), 0.0, 1.0);
  static_cast<void>(controller_.step(x));
  const VectorXd wanted = controller_.input() + dither_share * policy_->dither_root *
                                                    random_.normal(policy_->dither_root.cols(), 1);
  VectorXd u = limiter_.pass(wanted);
  clipped_ += u == wanted ? 0 : 1;
  static_cast<void>(controller_.report_applied(u));
  return u;
}

void Regulating::learn(const Samples&, const VectorXd& x, const VectorXd& applied, const VectorXd& next) {
  if (!applied.allFinite()) return;
  ++step_;
  if (policy_) {
    static_cast<void>(controller_.report_applied(applied));
  } else {
    prober_.observe(x, applied, next);
  }
}

/// The verdict of a complete run is identify's on all its samples, and otherwise that of the latest epoch.
/// But a mere lack of data, as when the model has gained a lag, does not refute an earlier certificate.
EpochDesign Regulating::final_design(const Samples& samples, bool completed) const {
  std::vector<Epoch> all = epochs_;
  if (completed) all.push_back({step_, design_epoch(*settings_, samples, {}, policy_)});
  if (all.empty()) return {"insufficient_data", "The run ended before the initial data were complete."};
  const auto decisive = std::find_if(all.rbegin(), all.rend(), [](const Epoch& epoch) {
    return epoch.design.verdict != "insufficient_data";
  });
  if (!policy_ || decisive == all.rend() || decisive == all.rbegin()) return all.back().design;
  EpochDesign design = decisive->design;
  design.reason +=
      " That was at step " + std::to_string(decisive->step) + "; later data allowed no new certificate.";
  return design;
}

Findings Regulating::conclude(const Samples& samples, const std::filesystem::path&, bool completed) {
  const EpochDesign last = final_design(samples, completed);
  Findings found{.json = to_json(last), .answered = last.policy.has_value()};
  found.json["strategy"] = settings_->strategy;
  found.json["clipped_inputs"] = clipped_;
  auto& listed = found.json["epochs"] = nlohmann::ordered_json::array();
  for (const auto& [step, design] : epochs_) {
    if (!policy_) break;
    listed.push_back({{"step", step}, {"kept_last_policy", !design.policy}});
    listed.back().update(to_json(design));
    found.summary +=
        "From step " + std::to_string(step) + ": " +
        (design.policy ? "certified, cost of a step at most " + probedyn::detail::brief(design.policy->cost)
                       : design.verdict + ", so the last certified policy was kept") +
        "\n";
  }
  if (!policy_) found.summary += "No gain was applied.\n";
  if (clipped_ > 0) {
    found.summary +=
        std::to_string(clipped_) + " inputs were cut to the input limits, which no certificate covers.\n";
  }
  found.summary += "Verdict: " + last.verdict + ". " + last.reason + "\n";
  for (Index i = 0; last.policy && i < settings_->inputs; ++i) {
    found.summary += (i == 0 ? "K = " : "    ") + brief(last.policy->K.row(i).transpose()) + "\n";
  }
  return found;
}

}  // namespace examples::rig
