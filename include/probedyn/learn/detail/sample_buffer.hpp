#pragma once

#include <algorithm>
#include <limits>
#include <utility>

#include "probedyn/models/regressor.hpp"

namespace probedyn::detail {

/// Weighted samples in bounded memory. Past its capacity it merges neighbours, so that it keeps covering
/// every place that was visited, however long the plant then idles in one of them.
template <Real Scalar>
class SampleBuffer {
 public:
  /// `spare` more samples may wait to be merged.
  SampleBuffer(Index features, Index outputs, Index capacity, Index spare)
      : capacity_(capacity),
        z_(Matrix<Scalar>::Zero(features, capacity + spare)),
        y_(Matrix<Scalar>::Zero(outputs, capacity + spare)),
        weight_(Vector<Scalar>::Zero(capacity + spare)),
        predicted_(outputs) {}

  Index size() const { return size_; }
  Index room() const { return weight_.size(); }
  bool over_capacity() const { return size_ > capacity_; }
  const Scalar* z(Index i) const { return &z_(0, i); }
  const Scalar* y(Index i) const { return &y_(0, i); }
  Scalar weight(Index i) const { return weight_(i); }

  void clear() { size_ = 0; }

  void add(const Vector<Scalar>& z, const Vector<Scalar>& y) {
    if (size_ == room()) return;
    z_.col(size_) = z;
    y_.col(size_) = y;
    weight_(size_++) = 1;
  }

  /// For new units: see Rescaling.
  void rescale(const Vector<Scalar>& gain, const Vector<Scalar>& shift, const Vector<Scalar>& output_gain) {
    for (Index i = 0; i < size_; ++i) {
      z_.col(i) = (z_.col(i) - shift).cwiseQuotient(gain);
      y_.col(i).array() *= output_gain.array();
    }
  }

  /// Multiplies the weights by `factor`. The floor keeps old samples as weak evidence where no new one
  /// speaks.
  void discount(Scalar factor, Scalar floor) {
    weight_.head(size_) = (factor * weight_.head(size_)).cwiseMax(floor);
  }

  /// Merges the closest pair among three: the newest sample and two taken in turn, each with its neighbour.
  /// The merged sample sits at their centre and has their mean residual; a mean target would be biased by
  /// curvature.
  template <Regression R>
  void merge_one(const R& regressor, const Vector<Scalar>& theta) {
    Pair pair = nearest_to(size_ - 1);
    for (int other = 0; other < 2; ++other) {
      turn_ = (turn_ + 37) % size_;
      const Pair rival = nearest_to(turn_);
      if (rival.distance < pair.distance) pair = rival;
    }
    for (const Index i : {pair.kept, pair.dropped}) {
      regressor.evaluate(theta.data(), z(i), predicted_.data());
      y_.col(i) -= predicted_;
    }
    weight_(pair.kept) += weight_(pair.dropped);
    const Scalar share = weight_(pair.dropped) / weight_(pair.kept);
    z_.col(pair.kept) += share * (z_.col(pair.dropped) - z_.col(pair.kept));
    regressor.evaluate(theta.data(), z(pair.kept), predicted_.data());
    y_.col(pair.kept) += share * (y_.col(pair.dropped) - y_.col(pair.kept)) + predicted_;
    --size_;
    z_.col(pair.dropped) = z_.col(size_);
    y_.col(pair.dropped) = y_.col(size_);
    weight_(pair.dropped) = weight_(size_);
  }

  void serialise(Archive auto& archive) {
    archive.expect(capacity_, room());
    archive.sized(size_, turn_, z_, y_, weight_);
    archive.require(size_ >= 0 && size_ <= room() && turn_ >= 0 && turn_ <= room());
  }

 private:
  struct Pair {
    Index dropped, kept;
    Scalar distance;
  };

  Pair nearest_to(Index sample) const {
    Pair best{sample, sample == 0 ? 1 : 0, std::numeric_limits<Scalar>::infinity()};
    const Scalar* from = z(sample);
    for (Index other = 0; other < size_; ++other) {
      const Scalar* to = z(other);
      Scalar distance = 0;
      for (Index i = 0; i < z_.rows(); ++i) distance += (from[i] - to[i]) * (from[i] - to[i]);
      if (distance < best.distance && other != sample) best = {sample, other, distance};
    }
    return best;
  }

  Index capacity_;
  Index size_ = 0;
  Index turn_ = 0;
  Matrix<Scalar> z_, y_;
  Vector<Scalar> weight_, predicted_;
};

}  // namespace probedyn::detail
