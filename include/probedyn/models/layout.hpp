#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "probedyn/core/result.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

inline constexpr Index max_states = 1024;
inline constexpr Index max_inputs = 256;
inline constexpr Index max_features = 65536;

/// How a model is put together around its learned part g:
///
///     f(x, u) = known(x, u) + output_scale * g(features(x, u) / feature_scale)   in the learned rows.
///
/// Unless `features` is given, the features are the states in order, each angle as its cosine then its sine,
/// followed by the inputs.
template <Real Scalar, int States = Dynamic, int Inputs = Dynamic>
struct Layout {
  using State = Vector<Scalar, States>;
  using Input = Vector<Scalar, Inputs>;

  Index states = States;  ///< needed with dynamic sizes only
  Index inputs = Inputs;

  std::vector<Index> angles{};          ///< states in radians, whose differences are wrapped to [-pi, pi]
  std::vector<Index> ignored_states{};  ///< states that are not features
  bool ignore_inputs = false;           ///< set when `known` holds the whole effect of the inputs

  /// Fills `feature_count` features of the user's own.
  std::function<void(const State& x, const Input& u, Vector<Scalar>& z)> features{};
  Index feature_count = 0;

  /// Fills the known part of f, which is zero on entry.
  std::function<void(const State& x, const Input& u, State& f)> known{};
  std::vector<Index> learned_rows{};  ///< the rows of f that have a learned part; all if empty

  std::vector<double> feature_scale{};  ///< the typical size of each feature; ones if empty
  std::vector<double> output_scale{};   ///< the typical size of each learned part; ones if empty

  bool is_angle(Index state) const { return listed(angles, state); }
  bool is_ignored(Index state) const { return listed(ignored_states, state); }

  Index count_outputs() const { return learned_rows.empty() ? states : std::ssize(learned_rows); }

  Index count_features() const {
    if (features) return feature_count;
    Index count = ignore_inputs ? 0 : inputs;
    for (Index i = 0; i < std::min(states, max_states); ++i) count += is_ignored(i) ? 0 : is_angle(i) ? 2 : 1;
    return count;
  }

  Outcome check() const {
    if (states < 1 || inputs < 1 || (States != Dynamic && states != States) ||
        (Inputs != Dynamic && inputs != Inputs)) {
      return {Status::wrong_size, "states and inputs must be positive, and equal to any fixed size"};
    }
    if (states > max_states || inputs > max_inputs || count_features() > max_features) {
      return {Status::too_large, "a model has at most 1024 states, 256 inputs and 65536 features"};
    }
    for (std::vector<Index> list : {angles, ignored_states, learned_rows}) {
      std::sort(list.begin(), list.end());
      if (!list.empty() && (list.front() < 0 || list.back() >= states ||
                            std::adjacent_find(list.begin(), list.end()) != list.end())) {
        return {Status::invalid_option,
                "angles, ignored_states and learned_rows must name distinct states, from 0"};
      }
    }
    if (count_features() < 1) return {Status::wrong_size, "the model has no features; is feature_count set?"};
    if (Outcome outcome = check_scale("feature_scale", feature_scale, count_features()); !outcome)
      return outcome;
    return check_scale("output_scale", output_scale, count_outputs());
  }

 private:
  static bool listed(const std::vector<Index>& list, Index state) {
    return std::find(list.begin(), list.end(), state) != list.end();
  }

  static Outcome check_scale(const std::string& name, const std::vector<double>& scale, Index size) {
    if (!scale.empty() && std::ssize(scale) != size) {
      return {Status::wrong_size, name + " needs " + std::to_string(size) + " entries, or none"};
    }
    const auto usable = [](double entry) { return entry > 0 && std::isnormal(static_cast<Scalar>(entry)); };
    if (std::all_of(scale.begin(), scale.end(), usable)) return {};
    return {Status::invalid_option, name + " must be positive and finite"};
  }
};

}  // namespace probedyn
