// Each kernel against plain Eigen, on each path and at every remainder of a packet and of a tile.
#include "numerics/kernel_path.hpp"
#include "probedyn/core/random.hpp"
#include "probedyn/numerics/kernels/complex_arrays.hpp"
#include "probedyn/numerics/kernels/kronecker.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"
#include "probedyn/numerics/kernels/padded_cholesky.hpp"
#include "probedyn/numerics/kernels/trial_steps.hpp"
#include "probedyn/numerics/kernels/triangular.hpp"
#include "probedyn/numerics/symmetric.hpp"
#include "support/catch.hpp"

namespace kernels_test {
using namespace probedyn;
using Eigen::MatrixXd;
namespace padded = detail::padded;

constexpr Index sizes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 16, 17, 18, 21, 24, 27};

MatrixXd times(const MatrixXd& A, const MatrixXd& B) { return A * B; }
MatrixXd flipped(const MatrixXd& A) { return A.transpose(); }
MatrixXd sandwich(const MatrixXd& T, const MatrixXd& M) { return times(times(T, M), flipped(T)); }

MatrixXd lower_part(MatrixXd A) {
  for (Index j = 1; j < A.cols(); ++j) A.col(j).head(std::min(j, A.rows())).setZero();
  return A;
}

MatrixXd random_symmetric(Random& random, Index n) {
  const MatrixXd A = random.normal(n, n);
  return A + flipped(A);
}

bool close(const MatrixXd& found, const MatrixXd& truth, double tolerance = 1e-13) {
  return (found - truth).norm() <= tolerance * (1 + truth.norm());
}

/// The entries are right, and the padding is zero, as the inner product of whole matrices needs.
bool holds(const padded::Matrix& found, const MatrixXd& truth) {
  return close(found.map(), truth) && dot(found, found) == Approx(truth.squaredNorm());
}

TEST_CASE("padded sums, products and transposes agree with Eigen") {
  const testing::KernelPath path(GENERATE(false, true));
  Random random(1);
  for (const Index rows : sizes) {
    for (Index cols = 1; cols < 12; ++cols) {
      CAPTURE(rows, cols);
      const MatrixXd A = random.normal(rows, 6), B = random.normal(cols, 6), C = random.normal(rows, cols);
      const MatrixXd AB = times(A, flipped(B));
      const padded::Matrix out(C), other(cols, rows);
      multiply_add(out, padded::Matrix(A), padded::Matrix(B).transposed(), -2);
      CHECK(holds(out, C - 2 * AB));
      multiply(out, padded::Matrix(A), padded::Matrix(flipped(B)));
      CHECK(holds(out, AB));
      CHECK(close(detail::product_of(A, B, true), AB));
      CHECK(close(detail::product_of(flipped(A), C), times(flipped(A), C)));
      add_scaled(out, -2, padded::Matrix(C));
      CHECK(holds(out, AB - 2 * C));
      copy_block(out, -1, padded::Matrix(C));
      set_scaled(out, -1, out);
      CHECK(holds(out, C));
      transpose(other, out);
      CHECK(holds(other, flipped(C)));
      CHECK(padded::dot(A.data(), C.data(), rows) == Approx(A.col(0).dot(C.col(0))));
    }
  }
}

TEST_CASE("a linear recursion meets its equation at every step") {
  const testing::KernelPath path(GENERATE(false, true));
  Random random(2);
  constexpr Index steps = 6;
  for (const Index n : sizes) {
    for (const Index signals : {0, 1, 5}) {
      CAPTURE(n, signals);
      const MatrixXd M = 0.2 * random.normal(n, n + signals), Z = random.normal(signals, steps);
      MatrixXd X = random.normal(n, steps + padded::widest);
      const MatrixXd start = X.col(0);
      run_recursion({X.data(), n, steps + 1, n}, padded::Matrix(M), Z.data());
      CHECK(X.col(0) == start);
      CHECK(close(X.middleCols(1, steps),
                  times(M.leftCols(n), X.leftCols(steps)) + times(M.rightCols(signals), Z)));
    }
  }
}

TEST_CASE("the kernels for symmetric and triangular matrices agree with Eigen") {
  const testing::KernelPath path(GENERATE(false, true));
  Random random(2);
  for (const Index n : sizes) {
    CAPTURE(n);
    const MatrixXd A = random.normal(n, n), L = lower_part(A), M = random_symmetric(random, n);
    const padded::Matrix out(A), work(n, n);
    symmetrise(out);
    CHECK(holds(out, 0.5 * MatrixXd(A + flipped(A))));
    transpose(out, padded::Matrix(A), true);
    CHECK(holds(out, flipped(L)));
    multiply_symmetric(out, padded::Matrix(times(A, M)), padded::Matrix(A).transposed());
    CHECK(holds(out, sandwich(A, M)));
    out.assign(M);
    congruence_by_lower(out, padded::Matrix(L), out, work, 3);
    CHECK(holds(out, 3 * sandwich(L, M)));

    const MatrixXd identity = MatrixXd::Identity(n, n), dominant = identity + 0.05 * A;
    out.assign(identity);
    work.assign(dominant);
    for (Index k = 0; k < n; ++k) eliminate(work, out, k);
    CHECK(close(times(dominant, out.map()), identity));
  }
}

TEST_CASE("the padded Cholesky factor solves its system, and refuses an indefinite one") {
  const testing::KernelPath path(GENERATE(false, true));
  Random random(3);
  for (const Index n : {1, 2, 3, 4, 5, 7, 8, 12, 13, 16, 21, 68, 70, 133, 196, 293}) {
    CAPTURE(n);
    const MatrixXd A = random.normal(n, 6), b = random.normal(n, 1);
    MatrixXd H = times(A, flipped(A)) + MatrixXd::Identity(n, n);
    const padded::Matrix factor(H), x(b), reciprocal(n, 1);
    REQUIRE(padded::cholesky(factor, reciprocal.data));
    const MatrixXd L = lower_part(factor.map());
    CHECK(close(times(L, flipped(L)), H));
    if (n % 4 == 0) {
      forward_substitute(factor, reciprocal.data, x.data);
      back_substitute(factor, reciprocal.data, x.data);
      CHECK(close(times(H, x.map()), b, 1e-11));
    }
    H(n - 1, n - 1) -= 1.001 * L(n - 1, n - 1) * L(n - 1, n - 1);
    CHECK_FALSE(padded::cholesky(padded::Matrix(H), padded::Matrix(n, 1).data));
  }
}

TEST_CASE("a sum of Kronecker products has the entries of its formula, and touches no others") {
  const testing::KernelPath path(GENERATE(false, true));
  const bool lower = GENERATE(false, true);
  constexpr Index depth = 3, margin = 5;
  Random random(4);
  for (const Index p : {1, 2, 3, 4, 5, 6, 7, 9, 14, 19}) {
    CAPTURE(p, lower);
    const Index q = lower ? p : 3;
    const MatrixXd A = random.normal(p, q * depth), B = random.normal(p, q * depth);
    MatrixXd truth = random.normal(p * (p + 1) / 2 + 2 * margin, q * (q + 1) / 2);
    const padded::Matrix H(truth);
    for (Index l = 0, column = 0; l < q; ++l) {
      for (Index k = l; k < q; ++k, ++column) {
        const MatrixXd sum = times(A.middleCols(k * depth, depth), flipped(B.middleCols(l * depth, depth))) +
                             times(A.middleCols(l * depth, depth), flipped(B.middleCols(k * depth, depth)));
        for (Index j = 0, row = margin; j < p; ++j) {
          for (Index i = j; i < p; ++i, ++row) {
            if (!lower || j >= l) truth(row, column) = sum(i, j);
          }
        }
      }
    }
    set_kronecker_sum(H.block(margin, 0, 0, 0), padded::Matrix(A), padded::Matrix(B), depth, lower);
    CHECK(holds(H, truth));
  }
}

TEST_CASE("trial steps pass as far as the eigenvalues allow") {
  const testing::KernelPath path(GENERATE(false, true));
  Random random(5);
  for (const Index n : sizes) {
    const MatrixXd identity = MatrixXd::Identity(n, n), root = identity + 0.2 * MatrixXd(random.normal(n, n));
    MatrixXd steps[2];
    for (MatrixXd& step : steps) {  // each reaches the boundary at the length 1
      step = random_symmetric(random, n);
      step -= (1 + symmetric_eigenvalues(step)(0)) * identity;
    }
    const padded::Matrix X(sandwich(root, identity)), step_X(sandwich(root, steps[0])), step_Z(steps[1]);
    padded::Matrix work;
    prepare_trials(work, n);
    for (int passing = 0; passing <= 4; ++passing) {
      CAPTURE(n, passing);
      const std::array expected = {passing, 4 - passing};
      padded::TrialLengths lengths;
      for (int e = 0; e < 8; ++e) lengths[e / 4][e % 4] = 1 + 1e-3 * (e % 4 - expected[e / 4] + 0.5);
      std::array count = {4, 4};
      count_definite({X, step_X, step_Z}, lengths, work, count);
      CHECK(count == expected);
    }
  }
}

template <Real Scalar>
void check_triangular(Index n, double tolerance) {
  namespace triangular = detail::triangular;
  Random random(n);
  const Index rows = (n + 7) / 8 * 8;
  const auto stored = [](const MatrixXd& M, Index height, Index width) -> Matrix<Scalar> {
    MatrixXd whole = MatrixXd::Zero(height, width);
    whole.topLeftCorner(M.rows(), M.cols()) = M;
    return whole.cast<Scalar>();
  };
  const auto agrees = [&](const Matrix<Scalar>& found, const MatrixXd& truth) {
    return close(found.template cast<double>(),
                 stored(truth, found.rows(), found.cols()).template cast<double>(), tolerance);
  };
  const MatrixXd U = flipped(lower_part(random.normal(n, n))), V = random.normal(n, 3);
  Matrix<Scalar> S = stored(U, rows, n), in = stored(V, n, 3), out(n, 3), total(n, 1);
  triangular::multiply_transposed(S.data(), rows, n, in.data(), out.data(), 3, n);
  CHECK(agrees(out, times(flipped(U), V)));
  triangular::multiply(S.data(), rows, n, &in(0, 2), total.data());
  CHECK(agrees(total, times(U, V.col(2))));

  MatrixXd recursion = MatrixXd::Zero(n, n);
  for (Index j = 0; j < n; ++j) {
    for (Index k = 0; k <= j; ++k) recursion(k, j) = k == j ? V(j, 1) : -V(j, 2) * V(k, 0);
  }
  triangular::sweep(S.data(), rows, n, &in(0, 1), &in(0, 2), in.data(), total.data());
  CHECK(agrees(S, times(U, recursion)));
  CHECK(agrees(total, times(U, V.col(0))));

  Matrix<Scalar> H = stored(U, rows, rows);
  triangular::add_square(H.data(), rows, n, stored(V, rows, 3).data(), 3);
  for (Index j = 0; j < rows; ++j) std::fill_n(&H(j, j) + 1, rows - j - 1, Scalar(0));
  CHECK(agrees(H, U + flipped(lower_part(times(V, flipped(V))))));
}

TEST_CASE("the kernels of a triangular square root agree with Eigen, in float and double") {
  const testing::KernelPath path(GENERATE(false, true));
  for (Index n = 1; n < 44; ++n) {
    CAPTURE(n);
    check_triangular<double>(n, 1e-14);
    check_triangular<float>(n, 1e-6);
  }
}

template <Real Scalar>
void check_unpadded(Index n, double tolerance) {
  Random random(n);
  const auto draw = [&](Index rows, Index cols) -> Matrix<Scalar> {
    return random.normal(rows, cols).cast<Scalar>();
  };
  const auto wide = [](const Matrix<Scalar>& M) -> MatrixXd { return M.template cast<double>(); };
  const Matrix<Scalar> A = draw(n, 6), B = draw(2, 6), x = draw(n, 1), in = draw(5, 1);
  Matrix<Scalar> C = draw(n + 1, 2), out(n, 1), dots(6, 1), spread(n, 6);
  MatrixXd expected = wide(C);
  expected.topRows(n) += times(wide(A), flipped(wide(B)));
  detail::add_product(detail::patch(C).corner(n, 2), detail::patch(A), detail::patch(B).transposed());
  CHECK(close(wide(C), expected, tolerance));
  detail::column_dots(dots.data(), detail::patch(A), x.data());
  CHECK(close(wide(dots), times(flipped(wide(A)), wide(x)), tolerance));
  detail::set_sum(out.data(), x.data(), Scalar(3), A.data(), n);
  CHECK(close(wide(out), wide(x) + 3 * wide(A).col(0), tolerance));

  MatrixXd extended = MatrixXd::Ones(6, 1);
  extended.topRows(5) = wide(in);
  expected = times(wide(A), extended);
  for (Index i = 0; i < n; ++i) expected(i) = std::tanh(expected(i));
  detail::tanh_layer(out.data(), A.data(), n, 5, in.data());
  CHECK(close(wide(out), expected, tolerance));
  for (Index i = 0; i < n; ++i) expected(i) = x(i) * (1 - expected(i) * expected(i));
  detail::through_tanh(out.data(), x.data(), out.data(), n);
  CHECK(close(wide(out), expected, tolerance));
  detail::layer_gradient(spread.data(), x.data(), n, 5, in.data());
  CHECK(close(wide(spread), times(wide(x), flipped(extended)), tolerance));
}

TEST_CASE("the kernels without padding agree with Eigen, in float and double") {
  const testing::KernelPath path(GENERATE(false, true));
  for (Index n = 1; n < 44; ++n) {
    CAPTURE(n);
    check_unpadded<double>(n, 1e-14);
    check_unpadded<float>(n, 2e-6);
  }
}

TEST_CASE("complex products and rotations agree with std::complex") {
  const testing::KernelPath path(GENERATE(false, true));
  Random random(1);
  for (Index n = 1; n < 22; ++n) {
    std::vector<std::complex<double>> a(3 * n), b(a.size()), out(n, {1, 2});
    for (auto* values : {&a, &b}) {
      for (auto& value : *values) value = {random.normal(), random.normal()};
    }
    detail::add_complex_products(out.data(), -2, detail::parts_of(a.data(), n, 3, n),
                                 detail::parts_of(b.data(), n, 3, n));
    const MatrixXd before = random.normal(n, 2);
    MatrixXd after = before;
    detail::rotate(&after(0, 0), &after(0, 1), 0.6, 0.8, n);
    for (Index i = 0; i < n; ++i) {
      const auto sum = a[i] * b[i] + a[n + i] * b[n + i] + a[2 * n + i] * b[2 * n + i];
      CHECK(std::abs(out[i] - std::complex(1.0, 2.0) + 2.0 * sum) < 1e-13);
      const auto turned = std::complex(before(i, 0), before(i, 1)) * std::complex(0.6, -0.8);
      CHECK(std::abs(std::complex(after(i, 0), after(i, 1)) - turned) < 1e-14);
    }
  }
}

template <Real Scalar>
double worst_tanh_error() {
  std::vector<Scalar> x(6001), y(x.size());
  for (std::size_t k = 0; k < x.size(); ++k)
    x[k] = static_cast<Scalar>(std::sinh((static_cast<double>(k) - 3000) / 400) / 8);
  detail::tanh_layer<Scalar>(y.data(), x.data(), std::ssize(x), 0, nullptr);
  double worst = 0;
  for (std::size_t k = 0; k < x.size(); ++k)
    worst = std::max(worst, std::abs(y[k] - std::tanh(double{x[k]})));
  return worst;
}

TEST_CASE("the vectorised tanh is right to rounding") {
  const testing::KernelPath path(GENERATE(false, true));
  CHECK(worst_tanh_error<double>() < 1e-15);
  CHECK(worst_tanh_error<float>() < 5e-7);
}

}  // namespace kernels_test
