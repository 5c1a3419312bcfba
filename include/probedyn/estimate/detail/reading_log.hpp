#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn::detail {

/// The input that acts after `delay` samples, from the latest ones, newest first, a column each. A fraction
/// blends two. `slope` is its derivative in the delay.
template <Dense Recent, Dense U>
void delayed_input(const Recent& recent, double delay, U& u, U& slope) {
  const Index whole = std::clamp<Index>(static_cast<Index>(delay), 0, recent.cols() - 2);
  slope = recent.col(whole + 1) - recent.col(whole);
  u = recent.col(whole) + (delay - static_cast<double>(whole)) * slope;
}

/// Readings in their order, in bounded memory. When it is full, whole stretches are dropped, so that what
/// taught most stays however long the plant then idles.
class ReadingLog {
 public:
  static constexpr Index stretch = 64;  // rows
  static constexpr Index warm_up = 8;   // rows, before the first fit

  ReadingLog(Index readings, Index states, Index inputs, Index lags, Index capacity)
      : inputs_(inputs),
        capacity_((capacity + stretch - 1) / stretch),
        order_(capacity_ + std::max<Index>(capacity_ / 4, 4)),
        readings_(Eigen::MatrixXd::Zero(readings, room())),
        guesses_(Eigen::MatrixXd::Zero(states, room())),
        recent_(Eigen::MatrixXd::Zero(inputs * lags, room())),
        seams_(room()) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  Index size() const { return size_; }
  Index room() const { return std::ssize(order_) * stretch; }
  bool over_capacity() const { return size_ > capacity_ * stretch; }

  /// NaN where a sensor gave nothing.
  auto reading(Index row) const { return readings_.col(slot(row)); }
  auto reading(Index row) { return readings_.col(slot(row)); }

  /// The state as it was estimated then, from which a filter can start.
  auto guess(Index row) const { return guesses_.col(slot(row)); }
  auto guess(Index row) { return guesses_.col(slot(row)); }

  /// The inputs that were sent before this reading, newest first.
  auto recent(Index row) const {
    return Eigen::MatrixXd::Map(&recent_(0, slot(row)), inputs_, recent_.rows() / inputs_);
  }

  /// Whether this row does not follow from the one before.
  bool seam(Index row) const { return row == 0 || seams_[slot(row)] != 0; }

  template <Dense X>
  void add(const Eigen::VectorXd& reading, const X& guess, const Eigen::MatrixXd& recent, bool seam) {
    const bool missed = std::exchange(missed_, size_ == room());
    if (missed_) return;
    const Index at = slot(size_++);
    readings_.col(at) = reading;
    guesses_.col(at) = guess;
    std::copy_n(recent.data(), recent.size(), &recent_(0, at));
    seams_[at] = seam || missed ? 1 : 0;
  }

  /// A row goes by that is not stored.
  void skip() { missed_ = true; }

  /// Drops all rows.
  void clear() { size_ = 0; }

  /// Drops a stretch that is not the last.
  void drop(Index index) {
    seams_[slot((index + 1) * stretch)] = 1;
    std::rotate(order_.begin() + index, order_.begin() + index + 1, order_.end());
    size_ -= stretch;
  }

  void serialise(Archive auto& archive) {
    archive.section("readings", 1, [&](int) {
      archive.sized(size_, missed_, order_, readings_, guesses_, recent_, seams_);
      const auto stored = [&](Index index) { return index >= 0 && index < std::ssize(order_); };
      archive.require(size_ >= 0 && size_ <= room() && std::ranges::all_of(order_, stored));
    });
  }

 private:
  Index slot(Index row) const { return order_[row / stretch] * stretch + row % stretch; }

  Index inputs_, capacity_;
  std::vector<Index> order_;  // where each stretch is stored
  Eigen::MatrixXd readings_, guesses_, recent_;
  std::vector<int> seams_;
  Index size_ = 0;
  bool missed_ = false;  // whether the last row was skipped, or found no room
};

}  // namespace probedyn::detail
