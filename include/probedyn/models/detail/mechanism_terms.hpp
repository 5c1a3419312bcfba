#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "probedyn/core/types.hpp"

namespace probedyn {

inline constexpr int max_joints = 6;

namespace detail {

/// A function of one combination k . q of the joints: cos or sin over angles, or a power of one other joint.
struct Factor {
  enum class Kind { power, cosine, sine };

  Kind kind = Kind::power;
  std::array<int, max_joints> k{};
  int joint = 0;  // of a power
  int exponent = 0;

  bool operator==(const Factor&) const = default;
};

/// The series for a mechanism's mass matrix M(q) and potential V(q): which functions of q enter where.
///
/// They are exact for planar chains of hinges, in relative or absolute angles, on a cart or not, for the
/// rotary pendulum, and for a planar arm on a turntable. With more than two joints, those are counted from
/// the base outwards, which rules most products out.
class MechanismTerms {
 public:
  static constexpr int potential = -1;

  /// The product of two factors.
  struct Shape {
    int first, second;
  };

  /// A coefficient times a shape, in entry (row, column) of M or, with row == potential, in V.
  struct Term {
    int shape, row, column;
    int owner;            // the joint whose inertia is its unit
    double plausibility;  // its prior width, beside that of a term that is usually there
  };

  std::vector<Factor> factors;
  std::vector<Shape> shapes;
  std::vector<Term> terms;

  MechanismTerms() = default;

  MechanismTerms(int joints, const std::vector<Index>& angles, const std::vector<Index>& actuated)
      : joints_(joints) {
    for (int i = 0; i < joints; ++i) {
      angle_[i] = std::ranges::count(angles, i) > 0;
      rank_[i] = i + (std::ranges::count(actuated, i) > 0 ? 0 : joints);
    }
    for (int row = 0; row < joints; ++row) {
      for (int column = row; column < joints; ++column) add_inertia(row, column);
    }
    add_potential();
  }

  bool is_angle(int joint) const { return angle_[joint]; }

  /// The first driven joint.
  int leader() const { return static_cast<int>(std::min_element(&rank_[0], &rank_[joints_]) - &rank_[0]); }

 private:
  using Wave = std::array<int, max_joints>;

  static constexpr double usual = 1, common = 0.3, rare = 0.03;
  /// Of a sine beside its cosine: a sensor's zero is mostly at rest, or along the link before.
  static constexpr double shifted = 0.3;

  static Wave wave(int i, int times_i, int j = 0, int times_j = 0) {
    Wave k{};
    k[i] += times_i;
    k[j] += times_j;
    return k;
  }

  static Factor power(int joint, int exponent) {
    return {Factor::Kind::power, wave(joint, 1), joint, exponent};
  }

  /// The sum of the angles from `first` to `last`.
  Wave run(int first, int last) const {
    Wave k{};
    for (int i = first; i <= last; ++i) k[i] = angle_[i] ? 1 : 0;
    return k;
  }

  void add_inertia(int row, int column) {
    const bool small = joints_ <= 2;
    if (row != column) add({}, {}, row, column, usual);
    for (int i = 0; i < joints_; ++i) {
      // In a chain, an entry depends only on the joints beyond its first.
      const bool beyond = i > row;
      if (!beyond && !small) continue;
      // Unless the joints are in another order, or the chain is closed.
      const bool swapped = !beyond && rank_[i] > std::min(rank_[row], rank_[column]);
      const double weight = beyond || swapped ? usual : rare;
      if (!angle_[i]) {
        for (const int exponent : {1, 2}) add(power(i, exponent), {}, row, column, rare * weight);
        continue;
      }
      add_wave(wave(i, 1), row, column, weight * (row == column && !angle_[row] ? common : usual));
      if (small || row == column) add_wave(wave(i, 2), row, column, weight * (row == column ? common : rare));
      for (int j = i + 1; beyond && j < joints_; ++j) {
        if (!angle_[j]) continue;
        add_wave(run(i, j), row, column, common);
        if (j == i + 1) add_wave(wave(i, 1, j, -1), row, column, rare);
        if (j != i + 1 || column != 0) continue;
        for (const int times : {1, 2}) add_wave(wave(i, 2, j, times), row, column, rare);
      }
    }
    if (row == column || !angle_[row] || !angle_[column]) return;
    add_wave(wave(row, 1, column, -1), row, column, common);  // absolute angles
    if (small) add_wave(wave(row, 1, column, 1), row, column, rare);
  }

  void add_potential() {
    for (int i = 0; i < joints_; ++i) {
      if (angle_[i]) {
        add_wave(wave(i, 1), potential, 0, usual);
        add_wave(wave(i, 2), potential, 0, rare * common);
      } else {
        add(power(i, 2), {}, potential, 0, common);
        for (const int exponent : {3, 4}) add(power(i, exponent), {}, potential, 0, rare * common);
      }
      for (int j = i + 1; j < joints_; ++j) {
        if (angle_[i] && angle_[j]) {
          add_wave(run(i, j), potential, 0, usual);
          if (j == i + 1) add_wave(wave(i, 1, j, -1), potential, 0, common);
        } else if (angle_[i] || angle_[j]) {
          add_wave(wave(angle_[i] ? i : j, 1), potential, 0, rare, power(angle_[i] ? j : i, 1));
        } else {
          add(power(i, 1), power(j, 1), potential, 0, common);
        }
      }
    }
  }

  void add_wave(const Wave& k, int row, int column, double plausibility, const Factor& times = {}) {
    index_of(times);  // so that each sine comes right after its cosine
    add({Factor::Kind::cosine, k}, times, row, column, plausibility);
    add({Factor::Kind::sine, k}, times, row, column, plausibility * shifted);
  }

  /// A term belongs to the last undriven joint that it involves, or else to the last. Each joint's equation
  /// is then free of the unit of its own inertia, which the data may hardly show.
  void add(const Factor& first, const Factor& second, int row, int column, double plausibility) {
    int owner = -1;
    for (int i = 0; i < joints_; ++i) {
      const bool involved =
          first.k[i] != 0 || second.k[i] != 0 || (row != potential && (i == row || i == column));
      if (involved && (owner < 0 || rank_[i] > rank_[owner])) owner = i;
    }
    const Shape shape{index_of(first), index_of(second)};
    const auto same = [&](const Shape& other) {
      return other.first == shape.first && other.second == shape.second;
    };
    const auto index = static_cast<int>(std::ranges::find_if(shapes, same) - shapes.begin());
    if (index == std::ssize(shapes)) shapes.push_back(shape);
    terms.push_back({index, row, column, owner, plausibility});
  }

  int index_of(const Factor& factor) {
    const auto index = static_cast<int>(std::ranges::find(factors, factor) - factors.begin());
    if (index == std::ssize(factors)) factors.push_back(factor);
    return index;
  }

  int joints_ = 0;
  std::array<bool, max_joints> angle_{};
  std::array<int, max_joints> rank_{};
};

}  // namespace detail
}  // namespace probedyn
