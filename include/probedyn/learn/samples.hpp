#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/result.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

/// Receives one sample [x(t); u(t)], where u(t) acts from t to t + 1, and whether a seam lies before it.
using SampleVisitor = std::function<void(const Eigen::VectorXd& sample, bool starts_segment)>;

/// Evenly spaced, finite samples that can be played any number of times, in the same order.
template <class T>
concept SampleSource = requires(const T& source, const SampleVisitor& visit) {
  { source.states() } -> std::convertible_to<Index>;
  { source.inputs() } -> std::convertible_to<Index>;
  { source.replay(visit) } -> std::same_as<Outcome>;
};

/// Refers to any source, so that code over it is compiled once.
class AnySource {
 public:
  template <SampleSource Source>
  explicit AnySource(const Source& source)
      : states_(source.states()),
        inputs_(source.inputs()),
        replay_([&source](const SampleVisitor& visit) { return source.replay(visit); }) {}

  Index states() const { return states_; }
  Index inputs() const { return inputs_; }
  Outcome replay(const SampleVisitor& visit) const { return replay_(visit); }

 private:
  Index states_;
  Index inputs_;
  std::function<Outcome(const SampleVisitor&)> replay_;
};

/// Samples kept in memory.
class Recording {
 public:
  Recording(Index states, Index inputs) : states_(states), inputs_(inputs) {}

  /// A copy keeps the room that was reserved.
  Recording(const Recording& other) : Recording(other.states_, other.inputs_) {
    reserve(static_cast<Index>(other.starts_.capacity()));
    catch_up_with(other, other.size());
  }
  Recording& operator=(const Recording& other) { return *this = Recording(other); }
  Recording(Recording&&) = default;
  Recording& operator=(Recording&&) = default;

  Index states() const { return states_; }
  Index inputs() const { return inputs_; }
  Index size() const { return static_cast<Index>(starts_.size()); }

  /// Appends the measured state and the input applied from then on. A sample that is not finite is a missing
  /// one: it ends the segment.
  template <Dense State, Dense Input>
  Status add(const State& x, const Input& u) {
    if (x.size() != states_ || u.size() != inputs_) return Status::wrong_size;
    if (!x.allFinite() || !u.allFinite()) {
      end_segment();
      return Status::ok;
    }
    for (Index i = 0; i < states_; ++i) values_.push_back(static_cast<double>(x(i)));
    for (Index i = 0; i < inputs_; ++i) values_.push_back(static_cast<double>(u(i)));
    starts_.push_back(seam_ ? 1 : 0);
    seam_ = false;
    return Status::ok;
  }

  /// Marks a reset or a gap: the next sample does not follow from the last.
  void end_segment() { seam_ = true; }

  /// Makes room for this many samples, so that add() does not allocate.
  void reserve(Index samples) {
    values_.reserve(samples * width());
    starts_.reserve(samples);
  }

  /// Removes the samples from `first` up to `end`, and leaves a seam there.
  void erase(Index first, Index end) {
    if (first >= end) return;
    ++erasures_;
    values_.erase(values_.begin() + first * width(), values_.begin() + end * width());
    starts_.erase(starts_.begin() + first, starts_.begin() + end);
    first < size() ? void(starts_[first] = 1) : end_segment();
  }

  /// Becomes a copy of a source that may be growing, by at most this many samples a call. Returns whether
  /// it is one. It must start empty.
  bool catch_up_with(const Recording& source, Index most) {
    if (std::exchange(erasures_, source.erasures_) != source.erasures_ || size() > source.size()) clear();
    const Index first = size(), end = first + std::min(most, source.size() - first);
    values_.insert(values_.end(), source.values_.begin() + first * width(),
                   source.values_.begin() + end * width());
    starts_.insert(starts_.end(), source.starts_.begin() + first, source.starts_.begin() + end);
    seam_ = source.seam_;
    return end == source.size();
  }

  /// Removes all samples, and keeps their room.
  void clear() {
    values_.clear();
    starts_.clear();
    seam_ = true;
  }

  /// [x; u] of sample k, and whether a seam lies before it.
  Eigen::Map<const Eigen::VectorXd> operator[](Index k) const {
    return {values_.data() + k * width(), width()};
  }
  bool starts_segment(Index k) const { return starts_[k] != 0; }

  Outcome replay(const SampleVisitor& visit) const {
    Eigen::VectorXd sample(width());
    for (Index k = 0; k < size(); ++k) visit(sample = (*this)[k], starts_segment(k));
    return {};
  }

  void serialise(Archive auto& archive) {
    archive.section("recording", 1, [&](int) {
      archive.expect(states_, inputs_);
      archive(values_, starts_, seam_);
      archive.require(std::ssize(values_) == size() * width());
    });
  }

 private:
  Index width() const { return states_ + inputs_; }

  Index states_;
  Index inputs_;
  std::vector<double> values_;
  std::vector<char> starts_;
  bool seam_ = true;
  Index erasures_ = 0;
};

/// The columns' names, for messages. Those left out are x1, x2, ... and u1, u2, ...
struct ChannelNames {
  std::vector<std::string> states;
  std::vector<std::string> inputs;

  /// The name of entry `channel` of [x; u].
  std::string of(Index channel, Index state_count) const {
    const bool is_state = channel < state_count;
    const std::vector<std::string>& given = is_state ? states : inputs;
    const auto k = static_cast<std::size_t>(is_state ? channel : channel - state_count);
    return k < given.size() ? given[k] : (is_state ? "x" : "u") + std::to_string(k + 1);
  }
};

}  // namespace probedyn
