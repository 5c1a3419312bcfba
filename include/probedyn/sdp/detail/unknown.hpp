#pragma once

#include <vector>

#include "probedyn/numerics/kernels/padded.hpp"
#include "probedyn/sdp/problem.hpp"

namespace probedyn::sdp::detail {

namespace padded = probedyn::detail::padded;
using padded::View;

/// The solver's state for one variable. Its unknowns are the y_ij, i ≥ j, of X = Σ y_ij (e_i e_jᵀ + e_j
/// e_iᵀ), column by column; doubling the diagonal in this way spares every formula a special case.
struct Unknown {
  Index size = 0;
  Index offset = 0;  ///< of its unknowns among its stage's
  padded::Matrix value;
  padded::Matrix step;
  padded::Matrix search;  ///< along which the step is being refined
  padded::Matrix best;    ///< the most accurate value so far
  padded::Matrix guess;   ///< the start, whose diagonal also sets the variable's scale
};

using Unknowns = std::vector<Unknown>;

/// Adds to `packed` the gradient of weight tr(M X) by the unknowns of X.
PROBEDYN_OUTLINE void add_packed(double* packed, double weight, const double* M, Index size, Index stride) {
  for (Index j = 0; j < size; ++j) {
    for (Index i = j; i < size; ++i) *packed++ += weight * (M[i + j * stride] + M[j + i * stride]);
  }
}

inline void add_packed(double* packed, double weight, const Eigen::MatrixXd& M) {
  add_packed(packed, weight, M.data(), M.rows(), M.rows());
}

inline void add_packed(double* packed, double weight, const View& M) {
  add_packed(packed, weight, M.data, M.rows, M.stride);
}

PROBEDYN_OUTLINE void unpack(View X, const double* packed) {
  for (Index j = 0; j < X.cols; ++j) {
    X(j, j) = 2 * *packed++;
    for (Index i = j + 1; i < X.rows; ++i) X(i, j) = X(j, i) = *packed++;
  }
}

/// tr(C X).
PROBEDYN_OUTLINE double trace_with(const Eigen::MatrixXd& C, const View& X) {
  double sum = 0;
  for (Index j = 0; j < C.cols(); ++j) {
    for (Index i = 0; i < C.rows(); ++i) sum += C(i, j) * X(i, j);
  }
  return sum;
}

}  // namespace probedyn::sdp::detail
