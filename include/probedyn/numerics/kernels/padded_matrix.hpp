#pragma once

#include <algorithm>
#include <cstdint>

#include "probedyn/numerics/kernels/dispatch.hpp"

namespace probedyn::detail::padded {

/// The most doubles in a SIMD packet. Columns are padded to a multiple of it on every processor.
inline constexpr Index widest = 4;

constexpr Index round_up(Index size) { return (size + widest - 1) / widest * widest; }

/// The right-hand factor of a product, whose entries are read one at a time, so that it may be transposed.
struct Strided {
  const double* data;
  Index row_step;
  Index col_step;
};

/// Column-major entries that belong to someone else.
struct View {
  double* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;

  double& operator()(Index i, Index j) const { return data[i + j * stride]; }
  double* col(Index j) const { return data + j * stride; }
  View block(Index i, Index j, Index height, Index width) const {
    return {data + i + j * stride, height, width, stride};
  }
  View middle_rows(Index first, Index count) const { return block(first, 0, count, cols); }
  View middle_cols(Index first, Index count) const { return block(0, first, rows, count); }
  operator Strided() const { return {data, 1, stride}; }
  Strided transposed() const { return {data, stride, 1}; }
  Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<>> map() const {
    return {data, rows, cols, Eigen::OuterStride<>(stride)};
  }
  PROBEDYN_OUTLINE Eigen::MatrixXd values() const { return map(); }
  PROBEDYN_OUTLINE void assign(const Eigen::MatrixXd& from) const {
    for (Index j = 0; j < cols; ++j) {
      for (Index i = 0; i < rows; ++i) (*this)(i, j) = from(i, j);
    }
  }
};

/// A View that owns its entries.
class Matrix : public View {
 public:
  Matrix() = default;
  Matrix(Index height, Index width) { reset(height, width); }
  explicit Matrix(const Eigen::MatrixXd& values) : Matrix(values.rows(), values.cols()) { assign(values); }
  Matrix(Matrix&&) noexcept = default;
  Matrix& operator=(Matrix&&) noexcept = default;

  /// Zeros of the given size. Allocates only to grow.
  PROBEDYN_OUTLINE void reset(Index height, Index width) {
    const Index step = round_up(height);
    const Index size = step * width + 2 * widest + line;  // kernels reach up to a packet beyond either end
    if (storage_.size() < size) storage_.resize(size);
    std::fill_n(storage_.data(), size, 0.0);
    double* first = storage_.data() + widest;
    first += (0 - reinterpret_cast<std::uintptr_t>(first)) / sizeof(double) % line;
    static_cast<View&>(*this) = {first, height, width, step};
  }

 private:
  static constexpr Index line = 8;  ///< the doubles in a cache line, which no packet should straddle

  Eigen::VectorXd storage_;
};

}  // namespace probedyn::detail::padded
