#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "probedyn/core/input_limits.hpp"

namespace probedyn::detail {

/// How hard the inputs push, and for how long they have pushed the same way. An input's share is its distance
/// from the safe input, over the farthest that it can go.
class InputWatch {
 public:
  static constexpr double large = 0.75;  ///< a share

  double push = 0;      ///< the length of the shares
  Index lead = 0;       ///< the input that has been large or at an end for longest, or else the largest
  Index pressed = 0;    ///< samples for which it has
  bool at_end = false;  ///< whether it can go no farther

  template <Real Scalar, int Size>
  explicit InputWatch(const InputSet<Scalar, Size>& allowed) {
    for (Index j = 0; j < allowed.safe().size(); ++j) {
      const double low = allowed.lowest(j), high = allowed.highest(j), safe = allowed.safe()(j);
      const double unit = 1 / std::max(high - safe, safe - low), slack = (high - low) / 100;
      channels_.push_back({safe, unit, low + slack, high - slack});
    }
  }

  double share(Index j) const { return channels_[j].share; }
  double lately(Index j) const { return channels_[j].lately; }  ///< the share, smoothed
  double safe(Index j) const { return channels_[j].safe; }
  double reach(Index j) const { return 1 / channels_[j].unit; }  ///< a share of 1
  double end(Index j, bool upper) const { return upper ? channels_[j].high : channels_[j].low; }
  double value(Index j) const { return channels_[j].safe + share(j) / channels_[j].unit; }

  /// An input that is not known counts as the last one. One that was `overlaid` by a test ends no push.
  template <Dense U>
  void take(const U& applied, bool overlaid) {
    double square = 0, most = -1;
    for (Index j = 0; j < applied.size(); ++j) {
      Channel& channel = channels_[j];
      const double u = std::isfinite(applied(j)) ? applied(j) : value(j);
      const double share = (u - channel.safe) * channel.unit;
      const bool ended = u <= channel.low || u >= channel.high;
      const bool held = (ended || std::abs(share) >= large) && std::abs(share - channel.share) < large;
      channel.pressed = (overlaid ? channel.pressed > 0 : held) ? channel.pressed + 1 : 0;
      channel.share = share;
      channel.lately += (share - channel.lately) / 4;
      square += share * share;
      const double rank = static_cast<double>(channel.pressed) + std::abs(share);
      if (rank > most) most = rank, lead = j, pressed = channel.pressed, at_end = ended;
    }
    push = std::sqrt(square);
  }

  void restart() {
    for (Channel& channel : channels_) channel.pressed = 0;
  }

  void serialise(Archive auto& archive) {
    for (Channel& channel : channels_) archive(channel.share, channel.lately, channel.pressed);
  }

 private:
  struct Channel {
    double safe, unit, low, high;
    double share = 0, lately = 0;
    Index pressed = 0;
  };

  std::vector<Channel> channels_;
};

}  // namespace probedyn::detail
