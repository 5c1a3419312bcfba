#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/numerics/kernels/complex_arrays.hpp"
#include "probedyn/statespace/model.hpp"

namespace probedyn {

/// Frequencies in radians a sample, and their points on the unit circle.
struct FrequencyGrid {
  Eigen::ArrayXd omega;
  Eigen::ArrayXcd z;

  explicit FrequencyGrid(const std::vector<double>& frequencies)
      : omega(Eigen::ArrayXd::Map(frequencies.data(), std::ssize(frequencies))), z(delay(-1)) {}

  Index size() const { return omega.size(); }

  /// z^−samples.
  Eigen::ArrayXcd delay(Index samples) const {
    Eigen::ArrayXcd turned = Eigen::ArrayXcd::Ones(size());
    for (Index k = 0; k < size() && samples != 0; ++k) {
      turned(k) = std::polar(1.0, -omega(k) * static_cast<double>(samples));
    }
    return turned;
  }

  /// z^−1, z^−2 and so on, in at least `count` columns. They are kept, so a grid serves one thread.
  const Eigen::ArrayXXcd& delays(Index count) const {
    const Index known = powers_.cols();
    if (known < count) powers_.conservativeResize(size(), count);
    for (Index k = known; k < count; ++k) powers_.col(k) = delay(k + 1);
    return powers_;
  }

 private:
  mutable Eigen::ArrayXXcd powers_;
};

/// A complex matrix at each frequency of a grid. Each entry is an array over the grid, so that small matrices
/// cost no more than their arithmetic.
class Response {
 public:
  Response() = default;
  Response(Index points, Index rows, Index cols)
      : rows_(rows), cols_(cols), values_(Eigen::ArrayXXcd::Zero(points, rows * cols)) {}
  /// The same real matrix at every frequency.
  Response(Index points, const Eigen::MatrixXd& M) : Response(points, M.rows(), M.cols()) {
    for (Index k = 0; k < M.size(); ++k) values_.col(k).setConstant(M(k % rows_, k / rows_));
  }

  Index points() const { return values_.rows(); }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Eigen::ArrayXXcd::ColXpr operator()(Index i, Index j) { return values_.col(i + rows_ * j); }
  Eigen::ArrayXXcd::ConstColXpr operator()(Index i, Index j) const { return values_.col(i + rows_ * j); }

  /// For the kernels: a column for each entry of a row, or of a column.
  detail::Patch<double> row_parts(Index i) const {
    return detail::parts_of(values_.data() + i * points(), points(), cols_, rows_ * points());
  }
  detail::Patch<double> column_parts(Index j) const {
    return detail::parts_of(values_.data() + j * rows_ * points(), points(), rows_, points());
  }

  Response columns(Index first, Index count) const {
    Response part(points(), rows_, count);
    part.values_ = values_.middleCols(first * rows_, count * rows_);
    return part;
  }

  void scale_column(Index j, const Eigen::ArrayXcd& factor) {
    for (Index i = 0; i < rows_; ++i) (*this)(i, j) *= factor;
  }
  void scale_row(Index i, const Eigen::ArrayXcd& factor) {
    for (Index j = 0; j < cols_; ++j) (*this)(i, j) *= factor;
  }

  friend Response operator+(Response a, const Response& b) {
    a.values_ += b.values_;
    return a;
  }
  friend Response operator-(Response a, const Response& b) {
    a.values_ -= b.values_;
    return a;
  }
  friend Response operator*(const Response& a, const Response& b) {
    Response product(a.points(), a.rows_, b.cols_);
    // Some frequencies at a time, whose entries stay in the cache.
    constexpr Index cached = 8192, fewest = 32;
    const Index stride =
        std::max(cached / std::max<Index>(a.values_.cols() + b.values_.cols(), 1), fewest) / 8 * 8;
    const detail::ComplexTile next{2 * a.points(), 2 * a.points() * a.rows_, 2 * a.points() * b.rows_};
    for (Index first = 0; first < a.points(); first += stride) {
      const auto part = [&](const detail::Patch<double>& whole) {
        return whole.block(2 * first, 0, 2 * std::min(stride, a.points() - first), whole.cols);
      };
      for (Index j = 0; j < b.cols_; ++j) {
        for (Index i = 0; i < a.rows_; ++i) {
          const auto left = part(a.row_parts(i)), right = part(b.column_parts(j));
          if ((i | 1) == a.rows_ || (j | 1) == b.cols_) {  // the odd row or column
            detail::add_complex_products(&product(i, j)(first), 1, left, right);
          } else if (i % 2 + j % 2 == 0) {
            detail::add_complex_products<2>(&product(i, j)(first), 1, left, right, next);
          }
        }
      }
    }
    return product;
  }
  friend Response operator*(const Response& a, const Eigen::MatrixXd& M) {
    Response product(a.points(), a.rows_, M.cols());
    const Index height = a.points() * a.rows_;
    detail::set_product(detail::parts_of(product.values_.data(), height, M.cols(), height),
                        detail::parts_of(a.values_.data(), height, a.cols_, height), detail::patch(M));
    return product;
  }
  friend Response operator*(const Eigen::MatrixXd& M, const Response& a) {
    Response product(a.points(), M.rows(), a.cols_);
    for (Index j = 0; j < a.cols_; ++j)
      detail::set_product(product.column_parts(j), a.column_parts(j), detail::patch(M).transposed());
    return product;
  }

  Response adjoint() const {
    Response turned(points(), cols_, rows_);
    for (Index j = 0; j < cols_; ++j) {
      for (Index i = 0; i < rows_; ++i) turned(j, i) = (*this)(i, j).conjugate();
    }
    return turned;
  }

  /// The sum of the entries' squared moduli.
  Eigen::ArrayXd squared_norm() const {
    Eigen::ArrayXd sum = Eigen::ArrayXd::Zero(points());
    for (Index k = 0; k < values_.cols(); ++k) sum += values_.col(k).abs2();
    return sum;
  }

  /// The largest singular value: exact up to two columns, and by power iteration beyond.
  Eigen::ArrayXd gain() const {
    constexpr int iterations = 8;
    if (rows_ == 1 || cols_ == 1) return squared_norm().sqrt();
    const Response square = adjoint() * *this;
    if (cols_ == 2) {
      const Eigen::ArrayXd gap = (square(0, 0) - square(1, 1)).real() / 2;
      return (squared_norm() / 2 + (gap.square() + square(0, 1).abs2()).sqrt()).sqrt();
    }
    Response direction(points(), cols_, 1);
    for (Index i = 0; i < cols_; ++i)
      direction(i, 0).setConstant(std::polar(1.0, static_cast<double>(i * i)));
    Eigen::ArrayXd length;
    for (int k = 0; k < iterations; ++k) {
      direction = square * direction;
      length = direction.squared_norm().sqrt() + 1e-150;
      for (Index i = 0; i < cols_; ++i) direction(i, 0) *= length.inverse();
    }
    return length.sqrt();
  }

  /// The inverse and the determinant, by Gauss-Jordan elimination with a pivot for each frequency.
  std::pair<Response, Eigen::ArrayXcd> inverse() const {
    Response work = *this;
    Response result(points(), detail::identity(rows_));
    Eigen::ArrayXcd determinant = Eigen::ArrayXcd::Ones(points());
    for (Index k = 0; k < rows_; ++k) {
      for (Index i = k + 1; i < rows_; ++i) {
        for (Index w = 0; w < points(); ++w) {
          if (std::norm(work(i, k)(w)) <= 16 * std::norm(work(k, k)(w))) continue;
          determinant(w) = -determinant(w);
          for (Index j = 0; j < rows_; ++j) {
            std::swap(work(i, j)(w), work(k, j)(w));
            std::swap(result(i, j)(w), result(k, j)(w));
          }
        }
      }
      determinant *= work(k, k);
      const Eigen::ArrayXcd pivot = reciprocal(work(k, k));
      work.scale_row(k, pivot);
      result.scale_row(k, pivot);
      for (Index i = 0; i < rows_; ++i) {
        if (i == k) continue;
        const Eigen::ArrayXcd factor = work(i, k);
        for (Index j = k; j < rows_; ++j) work.subtract_multiple(i, j, factor, k);
        for (Index j = 0; j < rows_; ++j) result.subtract_multiple(i, j, factor, k);
      }
    }
    return {std::move(result), std::move(determinant)};
  }

  static Eigen::ArrayXcd reciprocal(Eigen::ArrayXcd values) {
    for (std::complex<double>& value : values) value = std::conj(value) * (1 / std::norm(value));
    return values;
  }

 private:
  /// Entry (i, j) −= factor × entry (k, j).
  void subtract_multiple(Index i, Index j, const Eigen::ArrayXcd& factor, Index k) {
    detail::add_complex_products((*this)(i, j).data(), -1, detail::parts_of(factor.data(), points()),
                                 detail::parts_of((*this)(k, j).data(), points()));
  }

  Index rows_ = 0;
  Index cols_ = 0;
  Eigen::ArrayXXcd values_;
};

/// C (z I − A)⁻¹ B, by substitution through the real Schur form of A. It is NaN if there is none.
inline Response frequency_response(const std::optional<detail::SchurForm>& form, const Eigen::MatrixXd& B,
                                   const Eigen::MatrixXd& C, const FrequencyGrid& grid) {
  const Index n = B.rows();
  if (!form) return {grid.size(), Eigen::MatrixXd::Constant(C.rows(), B.cols(), std::nan(""))};
  const Eigen::MatrixXd& T = form->T;
  Response left(grid.size(), detail::times(C, form->scales.asDiagonal() * form->U));
  for (Index j = 0; j < n;) {
    const Index width = j + 1 < n && T(j + 1, j) != 0 ? 2 : 1;
    const Eigen::ArrayXcd first = grid.z - T(j, j);
    const Eigen::ArrayXcd second = grid.z - T(j + width - 1, j + width - 1);
    const Eigen::ArrayXcd divide = Response::reciprocal(
        width == 1 ? first : Eigen::ArrayXcd(first * second - T(j, j + 1) * T(j + 1, j)));
    for (Index i = 0; i < C.rows(); ++i) {
      for (Index column = j; column < j + width; ++column) {
        const auto row = left.row_parts(i);
        detail::add_product(row.block(0, column, row.rows, 1), row.corner(row.rows, j),
                            detail::patch(T).block(0, column, j, 1));
      }
      if (width == 2) {
        const Eigen::ArrayXcd own = left(i, j);
        left(i, j) = own * second + T(j + 1, j) * left(i, j + 1);
        left(i, j + 1) = (left(i, j + 1) * first + T(j, j + 1) * own) * divide;
      }
      left(i, j) *= divide;
    }
    j += width;
  }
  return left * detail::times(form->U.transpose(), form->scales.cwiseInverse().asDiagonal() * B);
}

inline Response frequency_response(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B,
                                   const Eigen::MatrixXd& C, const FrequencyGrid& grid) {
  return frequency_response(detail::schur_form(A), B, C, grid);
}

/// A plant as M y = N u + e. Both factors are stable, even if the plant is not.
struct Factors {
  Response M;
  Response N;
};

/// With the delays that a controller meets.
inline Factors factors(const StateSpaceModel& model, const FrequencyGrid& grid) {
  const Index p = model.outputs();
  Eigen::MatrixXd drive(model.order(), p + model.inputs());
  drive << model.K, model.B;
  const Response both = frequency_response(model.A - detail::times(model.K, model.C), drive, model.C, grid);
  Factors found{Response(grid.size(), detail::identity(p)) - both.columns(0, p),
                both.columns(p, model.inputs())};
  for (Index j = 0; j < model.inputs(); ++j) found.N.scale_column(j, grid.delay(model.loop_delay(j)));
  return found;
}

/// From the inputs to the outputs, with the delays that a controller meets.
inline Response frequency_response(const StateSpaceModel& model, const FrequencyGrid& grid) {
  Response G = frequency_response(model.A, model.B, model.C, grid);
  for (Index j = 0; j < model.inputs(); ++j) G.scale_column(j, grid.delay(model.loop_delay(j)));
  return G;
}

/// C (I − A)⁻¹ B. It is large, and of either sign, where the plant integrates.
inline Eigen::MatrixXd steady_gain(const StateSpaceModel& model) {
  const Response G = frequency_response(model, FrequencyGrid({0.0}));
  Eigen::MatrixXd gain(G.rows(), G.cols());
  for (Index j = 0; j < G.cols(); ++j) {
    for (Index i = 0; i < G.rows(); ++i) gain(i, j) = G(i, j)(0).real();
  }
  return gain;
}

}  // namespace probedyn
