#pragma once

#include <algorithm>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

/// Ages a window of `lags` values, newest first and each of `width` numbers, by one sample. The newest stays
/// until the caller replaces it.
inline void age_window(double* window, Index width, Index lags) {
  if (lags > 1) std::copy_backward(window, window + width * (lags - 1), window + width * lags);
}

/// A window that owns its values, from age 0 to `longest`. Only the constructor allocates.
class DelayLine {
 public:
  DelayLine() = default;
  DelayLine(Index size, Index longest) : values_(Eigen::MatrixXd::Zero(size, longest + 1)) {}

  /// As if the signal had always had this value.
  template <Dense Value>
  void fill(const Value& value) {
    values_.colwise() = value;
  }

  template <Dense Value>
  void push(const Value& value) {
    repeat();
    values_.col(0) = value;
  }

  /// Pushes the newest value again.
  void repeat() { age_window(values_.data(), values_.rows(), values_.cols()); }

  Eigen::MatrixXd::ConstColXpr operator[](Index age) const { return values_.col(age); }
  const Eigen::MatrixXd& values() const { return values_; }  ///< a column for each age

  void serialise(Archive auto& archive) { archive.sized(values_); }

 private:
  Eigen::MatrixXd values_;
};

}  // namespace probedyn
