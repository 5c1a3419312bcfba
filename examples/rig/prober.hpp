#pragma once

#include "probedyn/core/random.hpp"
#include "rig/settings.hpp"

namespace examples::rig {

/// Excites a plant of which nothing is known, not even its units: random inputs, held for a few samples, that
/// start at 2% of the bound and grow while the state has room.
///
/// It guards them as the explorer does, with a rough linear fit in place of the network. An input whose
/// predicted path leaves the room is weakened, reversed or strengthened. That can hold a mildly unstable
/// plant until the data allow a certificate. It is best effort.
class Prober {
 public:
  explicit Prober(const Settings& settings);

  /// A guarded random input.
  VectorXd propose(const VectorXd& x);

  /// Guards another designer's input.
  VectorXd guard(const VectorXd& x, const VectorXd& u) const;

  void observe(const VectorXd& x, const VectorXd& applied, const VectorXd& next);

  /// Whether the fit says that the plant runs away under a constant input.
  bool unstable() const { return growth_rate_ > 0.01; }

  void serialise(probedyn::Archive auto& archive) {
    archive(random_, excitation_, amplitude_, origin_, moments_, count_, strongest_, fit_, growth_rate_,
            recoverable_);
  }

 private:
  struct Strain {
    bool inside = true;      // whether a path stays in its room
    double total = 0;        // Σ (x / room)² along it
    double first_usage = 0;  // of the state limits, after one step
  };

  bool settles() const { return growth_rate_ < -0.005; }
  int horizon() const;
  VectorXd room_of(double share) const;
  VectorXd keep_within(double share, const VectorXd& x, const VectorXd& u) const;
  Strain strain(const VectorXd& room, const VectorXd& x, const VectorXd& u) const;
  void refit();

  const Settings* settings_;
  probedyn::InputSet<double> allowed_;
  probedyn::Random random_;
  VectorXd excitation_;  // in [-1, 1] / sqrt(inputs)
  double amplitude_;     // a share of the bound
  VectorXd origin_;      // the first [x; u; next x], from which the moments are taken
  MatrixXd moments_;     // Σ v vᵀ, with v = [1; [x; u; next x] − origin]
  Index count_ = 0;
  double strongest_ = 0;     // input so far, from the safe one
  MatrixXd fit_;             // next x = fit [1; x; u]; empty until the data allow
  double growth_rate_ = -1;  // of the fit, each sample
  VectorXd recoverable_;     // the room of an unstable plant, whatever its limits
};

}  // namespace examples::rig
