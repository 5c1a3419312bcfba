#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "probedyn/numerics/square_root.hpp"

namespace probedyn {

/// Up to this many parameters the information matrix is kept whole, at a cost that grows with their square.
inline constexpr Index default_max_full_parameters = 1024;

/// What the data have taught about the parameters: M = prior + sum of j j' / r over samples and outputs,
/// where j is a column of Model::jacobian and r is that output's noise variance. It is kept as a square root
/// of P = M^-1. For many parameters only small blocks on the diagonal are kept, so that cost is linear
/// in their number.
template <Real Scalar>
class Information {
 public:
  /// The size of the blocks for that many parameters.
  static Index block_for(Index parameters, Index max_full = default_max_full_parameters) {
    return parameters <= max_full ? parameters : 32;
  }

  /// P = diag(deviation)^2, and r = noise for every output. A `block` of 0 stands for block_for(parameters).
  Information(const Vector<Scalar>& deviation, Index outputs, Scalar noise = 1, Index block = 0)
      : noise_(Vector<Scalar>::Constant(outputs, noise)),
        calibration_(Vector<Scalar>::Ones(outputs)),
        noise_share_(calibration_),
        misfit_(Vector<Scalar>::Zero(outputs)),
        whitened_(deviation.size()),
        gain_(deviation.size()) {
    const Index size = deviation.size();
    const Index step = block > 0 ? block : block_for(size);
    for (Index start = 0; start < size; start += step) {
      blocks_.emplace_back(deviation.segment(start, std::min(step, size - start)));
    }
  }

  bool full() const { return blocks_.size() == 1; }

  /// r, in units of the output scales squared.
  const Vector<Scalar>& noise() const { return noise_; }
  Vector<Scalar>& noise() { return noise_; }

  /// For a learner that gathers M with r = 1: each output's noise variance, as estimated since. Ones
  /// otherwise.
  Vector<Scalar>& calibration() { return calibration_; }

  /// For a learner that inflates r: the share of it that the residuals bear out, which is what counts among
  /// the data, and the variance that the model cannot express there. One and zero otherwise.
  void describe_fit(Index k, Scalar noise_share, Scalar misfit) {
    noise_share_(k) = noise_share;
    misfit_(k) = misfit;
  }

  /// The variance of output k's prediction, from its column of whiten().
  Scalar variance(Index k, Scalar leverage) const {
    const Scalar share = (noise_share_(k) * far_leverage + leverage) / (far_leverage + leverage);
    return calibration_(k) * noise_(k) * leverage * share + misfit_(k);
  }

  /// P, of which only the blocks are known. It allocates.
  Matrix<Scalar> covariance() const {
    Matrix<Scalar> P = Matrix<Scalar>::Zero(gain_.size(), gain_.size());
    Index start = 0;
    for (Index b = 0; const SquareRoot<Scalar>& block : blocks_) {
      const Scalar factor = std::ssize(blocks_) == noise_.size() ? calibration_(b++) : calibration_.mean();
      const Matrix<Scalar> S = block.factor();
      P.block(start, start, S.rows(), S.rows()) = factor * S.lazyProduct(S.transpose());
      start += S.rows();
    }
    return P;
  }

  /// The square root, when full().
  SquareRoot<Scalar>& root() { return blocks_.front(); }

  /// Sets the first `count` columns of A, which has the shape of J, so that A' A = R^-1/2 J' P J R^-1/2.
  /// Column c belongs to output c modulo the number of outputs. log det(I + A' A) is what those samples would
  /// add to log det M.
  void whiten(const Matrix<Scalar>& J, Index count, Matrix<Scalar>& A) const {
    project(J, count, A);
    for (Index k = 0; k < noise_.size(); ++k) {
      const Scalar weight = 1 / std::sqrt(noise_(k));
      for (Index c = k; c < count; c += noise_.size())
        detail::set_scaled(&A(0, c), weight, &A(0, c), A.rows());
    }
  }

  /// The same without R, for columns that are already in units of their noise.
  void project(const Matrix<Scalar>& J, Index count, Matrix<Scalar>& A) const {
    Index start = 0;
    for (const SquareRoot<Scalar>& block : blocks_) {
      block.whiten(&J(start, 0), &A(start, 0), count, J.rows());
      start += block.size();
    }
  }

  /// The multiplications that those take for each column.
  Index column_work() const { return blocks_.empty() ? 0 : gain_.size() * blocks_.front().size() / 2; }

  /// Adds j j' / variance to M. Returns the Kalman gain P j / (variance + j' P j), with P as it was.
  const Vector<Scalar>& add(const Scalar* j, Scalar variance) {
    return sweep(j, variance, [&](SquareRoot<Scalar>& block, Index start) {
      block.condition(&whitened_(start), variance, &gain_(start));
    });
  }

  /// The same gain, with M left alone.
  const Vector<Scalar>& gain(const Scalar* j, Scalar variance) {
    return sweep(j, variance, [&](SquareRoot<Scalar>& block, Index start) {
      block.colour(&whitened_(start), &gain_(start));
    });
  }

  /// j' P j at the last call of add() or gain().
  Scalar last_variance() const { return last_variance_; }

  void serialise(Archive auto& archive) {
    archive.expect(blocks_.size(), noise_.size());
    for (SquareRoot<Scalar>& block : blocks_) archive(block);
    archive.sized(noise_, calibration_);
  }

 private:
  /// Past this leverage a point is far from the data, and the doubt about it is the prior's.
  static constexpr Scalar far_leverage = 100;

  template <class Visit>
  const Vector<Scalar>& sweep(const Scalar* j, Scalar variance, Visit visit) {
    Index start = 0;
    for (SquareRoot<Scalar>& block : blocks_) {
      block.whiten(j + start, &whitened_(start));
      visit(block, start);
      start += block.size();
    }
    last_variance_ = detail::dot(whitened_.data(), whitened_.data(), whitened_.size());
    detail::set_scaled(gain_.data(), 1 / (variance + last_variance_), gain_.data(), gain_.size());
    return gain_;
  }

  std::vector<SquareRoot<Scalar>> blocks_;
  Vector<Scalar> noise_, calibration_, noise_share_, misfit_, whitened_, gain_;
  Scalar last_variance_ = 0;
};

}  // namespace probedyn
