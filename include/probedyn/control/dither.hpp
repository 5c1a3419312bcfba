#pragma once

#include <cmath>

#include "probedyn/core/random.hpp"
#include "probedyn/numerics/symmetric.hpp"

namespace probedyn {

enum class EpochStrategy {
  rrl,  ///< robust exploration: dither where what it teaches repays its cost in later epochs
  nom   ///< no dither
};

/// Noise added to a controller's input: d⁺ = pole d + √(1 − pole²) root e, with e standard normal. Its
/// covariance is root rootᵀ.
struct Dither {
  Eigen::MatrixXd root;  ///< square
  double pole = 0;

  static Dither none(Index inputs) { return {Eigen::MatrixXd::Zero(inputs, inputs)}; }

  static Dither white(const Eigen::MatrixXd& covariance) {
    Dither dither = none(covariance.rows());
    const Eigen::MatrixXd factor = semidefinite_factor(covariance);
    dither.root.leftCols(factor.cols()) = factor;
    return dither;
  }

  Eigen::MatrixXd covariance() const { return square_of(root); }

  void advance(Random& random, Eigen::VectorXd& d) const {
    const double fresh = std::sqrt(1 - pole * pole);
    d *= pole;
    for (Index j = 0; j < root.cols(); ++j) d += fresh * random.normal() * root.col(j);
  }

  void serialise(Archive auto& archive) {
    archive.sized(root, pole);
    archive.require(pole >= 0 && pole < 1);
  }
};

}  // namespace probedyn
