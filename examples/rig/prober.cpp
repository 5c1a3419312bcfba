#include "rig/prober.hpp"

#include <algorithm>
#include <cmath>

#include "probedyn/numerics/symmetric.hpp"

namespace examples::rig {
namespace {

constexpr double first_amplitude = 0.02;
constexpr double full_amplitude = 0.7;
constexpr double probing_room = 0.6;    // of the way to a state limit
constexpr double guarded_room = 0.9;    // likewise, for another designer's input
constexpr double recovery_share = 0.2;  // of the input bound, that an unstable plant's room may call on
constexpr std::uint64_t probing_stream = 0x70726f6265;

/// The logarithm of A's spectral radius, roughly: how its powers grow from the 128th to the 256th. A double
/// integrator gives 0.005.
double growth_rate(MatrixXd A) {
  double log_norm = 0;  // of the power of A, which is kept at unit norm
  double before = 0;
  for (int squaring = 0; squaring <= 8; ++squaring) {
    const double norm = A.norm();
    if (norm == 0) return -probedyn::unlimited;
    before = log_norm;
    log_norm = 2 * log_norm + std::log(norm);
    A /= norm;
    A = A * A;
  }
  return (log_norm - before) / 128;
}

}  // namespace

Prober::Prober(const Settings& settings)
    : settings_(&settings),
      allowed_(settings.input_limits(), settings.inputs),
      random_(settings.seed, probing_stream),
      excitation_(VectorXd::Zero(settings.inputs)),
      amplitude_(first_amplitude),
      moments_(MatrixXd::Zero(1 + 2 * settings.states + settings.inputs,
                              1 + 2 * settings.states + settings.inputs)),
      recoverable_(VectorXd::Zero(settings.states)) {}

VectorXd Prober::propose(const VectorXd& x) {
  const auto within = [&](double share) { return (x.array().abs() <= room_of(share).array()).all(); };
  double growth = settings_->limited() ? 1.1 : 1.25;
  if (!within(probing_room / 2)) growth = within(probing_room) ? 1 : 0.8;
  amplitude_ = std::clamp(amplitude_ * growth, first_amplitude, full_amplitude);
  // Uniform levels, since two would hide a saturating actuator from the checks.
  for (double& level : excitation_) {
    if (fit_.size() == 0 || random_.uniform() < 0.5)
      level = random_.uniform(-1, 1) / std::sqrt(excitation_.size());
  }
  VectorXd u =
      allowed_.safe() + (!within(1) && settles() ? 0 : amplitude_) * settings_->max_input * excitation_;
  allowed_.project(u);
  return keep_within(probing_room, x, u);
}

VectorXd Prober::guard(const VectorXd& x, const VectorXd& u) const { return keep_within(guarded_room, x, u); }

/// Bounds on |x| that lie this share of the way from the mean state to the limits.
VectorXd Prober::room_of(double share) const {
  const Index n = settings_->states;
  const Eigen::ArrayXd limits = to_vector(settings_->state_limits);
  Eigen::ArrayXd home = Eigen::ArrayXd::Zero(n);
  if (count_ > 0) home = (origin_.head(n) + moments_.col(0).segment(1, n) / count_).array().abs();
  // The mean of a plant that drifts is no place of rest.
  if (!settles()) home.setZero();
  return share * limits + (1 - share) * (home < limits).select(home, 0);
}

VectorXd Prober::keep_within(double share, const VectorXd& x, const VectorXd& u) const {
  const VectorXd& safe = allowed_.safe();
  if (fit_.size() == 0 || (settles() && u == safe) || !(settings_->limited() || unstable())) return u;
  VectorXd room = room_of(share);
  if (unstable()) room = (recoverable_.array() > 0).select(room.cwiseMin(recoverable_), room);
  const Strain asked = strain(room, x, u);
  if (asked.inside) return u;

  VectorXd push = u - safe;
  if (push.isZero(0)) push = first_amplitude * settings_->max_input * excitation_;
  // Only a plant that will not come back by itself is worth a stronger input than was asked for, and
  // the fit says little about inputs far beyond those that it has seen.
  const double strong = settles() ? 0 : std::min(settings_->max_input, 2 * strongest_) / push.norm();
  // The far end of a path is a guess, and must not be bought with a first step that nears a limit.
  const double first_allowed = std::max(probing_room, strain(room, x, safe).first_usage + 0.05);
  VectorXd best = u;
  double least = asked.total;
  for (const double factor : {-1.0, 0.3, -0.3, 0.0, strong / 2, -strong / 2, strong, -strong}) {
    VectorXd rival = safe + factor * push;
    allowed_.project(rival);
    const Strain found = strain(room, x, rival);
    if (std::abs(factor) > 1 && found.first_usage > first_allowed) continue;
    if (found.inside) return rival;
    if (found.total < least) best = rival;
    least = std::min(least, found.total);
  }
  return best;
}

/// Two time constants of the slowest or the fastest-growing mode.
int Prober::horizon() const { return static_cast<int>(std::clamp(2 / std::abs(growth_rate_), 5.0, 50.0)); }

/// Of the predicted path when the safe input follows u.
Prober::Strain Prober::strain(const VectorXd& room, const VectorXd& x, const VectorXd& u) const {
  VectorXd z(fit_.cols());
  z << 1, x, u;
  VectorXd next(x.size());
  Strain strain;
  for (int t = 0; t < horizon(); ++t) {
    next.noalias() = fit_ * z;
    z << 1, next, allowed_.safe();
    if (t == 0) strain.first_usage = settings_->usage(next);
    strain.inside = strain.inside && (next.array().abs() <= room.array()).all();
    strain.total += next.cwiseQuotient(room).squaredNorm();
  }
  return strain;
}

void Prober::observe(const VectorXd& x, const VectorXd& applied, const VectorXd& next) {
  VectorXd v(moments_.rows());
  v << 1, x, applied, next;
  if (count_++ == 0) origin_ = v.tail(v.size() - 1);
  v.tail(origin_.size()) -= origin_;
  strongest_ = std::max(strongest_, (applied - allowed_.safe()).norm());
  moments_.noalias() += v * v.transpose();
  const Index regressors = 1 + x.size() + applied.size();
  if (count_ >= regressors + 3 && (count_ < 100 || count_ % 8 == 0)) refit();
}

void Prober::refit() {
  const Index n = settings_->states;
  const Index p = moments_.rows() - n;
  MatrixXd gram = moments_.topLeftCorner(p, p);
  gram.diagonal() = (gram.diagonal().array() > 0).select(gram.diagonal() * (1 + 1e-9), 1);
  const std::optional<MatrixXd> inverse = probedyn::invert_definite(gram);
  if (!inverse) return;
  fit_ = moments_.bottomLeftCorner(n, p) * *inverse;
  fit_.col(0) += origin_.tail(n) - fit_.rightCols(p - 1) * origin_.head(p - 1);
  const VectorXd scale = gram.diagonal().segment(1, n).cwiseSqrt();
  const MatrixXd A = fit_.middleCols(1, n);
  growth_rate_ = growth_rate(scale.cwiseInverse().asDiagonal() * A * scale.asDiagonal());

  // What the inputs can do to a state within the horizon, they can also undo.
  MatrixXd response = recovery_share * settings_->max_input * fit_.rightCols(settings_->inputs);
  recoverable_ = origin_.head(n).cwiseAbs();
  for (int t = 0; t < horizon(); ++t, response = A * response) recoverable_ += response.rowwise().norm();
}

}  // namespace examples::rig
