#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "probedyn/models/dynamics.hpp"

namespace probedyn {

inline constexpr Index max_states = 1024;
inline constexpr Index max_inputs = 256;
inline constexpr Index max_features = 65536;

/// How a model is put together around its learned part g:
///
///     f(x, u) = known(x, u) + output_scale * g((features(x, u) - centre) / feature_scale)   in the learned
///     rows.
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
  std::vector<Index> learned_rows{};  ///< the rows of f that have a learned part; if empty, all but `rates`

  /// The typical size of each feature and of each learned part. If empty, a network's come from the data, and
  /// any other model's are ones.
  std::vector<double> feature_scale{};
  std::vector<double> output_scale{};
  std::vector<double> feature_centre{};  ///< goes with feature_scale; zeros if empty

  /// Pairs of states {position, speed}: the first's row of f is the second.
  std::vector<std::array<Index, 2>> rates{};
  bool raw_angles = false;  ///< makes each angle one feature, as it is

  /// By default a model with `known` or `rates` is a differential equation, and any other takes Euler steps.
  std::optional<Integration> integration{};

  bool is_angle(Index state) const { return listed(angles, state); }
  bool is_ignored(Index state) const { return listed(ignored_states, state); }

  bool has_rate(Index state) const {
    return std::any_of(rates.begin(), rates.end(), [state](const auto& pair) { return pair[0] == state; });
  }

  Index count_outputs() const {
    return learned_rows.empty() ? states - std::ssize(rates) : std::ssize(learned_rows);
  }

  Index count_features() const {
    if (features) return feature_count;
    Index count = ignore_inputs ? 0 : inputs;
    for (Index i = 0; i < std::min(states, max_states); ++i)
      count += is_ignored(i) ? 0 : is_angle(i) && !raw_angles ? 2 : 1;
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
    std::vector<Index> positions, speeds;
    for (const auto& [position, speed] : rates) positions.push_back(position), speeds.push_back(speed);
    for (std::vector<Index> list : {angles, ignored_states, learned_rows, positions, speeds}) {
      std::sort(list.begin(), list.end());
      if (!list.empty() && (list.front() < 0 || list.back() >= states ||
                            std::adjacent_find(list.begin(), list.end()) != list.end())) {
        return {Status::invalid_option,
                "angles, ignored_states, learned_rows and rates must name distinct states, from 0"};
      }
    }
    if (count_outputs() < 1) return {Status::wrong_size, "`rates` leaves no row to learn"};
    if (count_features() < 1) return {Status::wrong_size, "the model has no features; is feature_count set?"};
    if (Outcome outcome = check_scale("feature_scale", feature_scale, count_features()); !outcome)
      return outcome;
    const auto finite = [](double entry) { return std::isfinite(entry); };
    if (!feature_centre.empty() &&
        (feature_centre.size() != feature_scale.size() || !std::ranges::all_of(feature_centre, finite)))
      return {Status::invalid_option, "feature_centre needs a finite entry for each of feature_scale"};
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
