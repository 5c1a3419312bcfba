#pragma once

#include <algorithm>

#include "probedyn/core/random.hpp"

namespace probedyn {

/// The excitation of a plant that nothing is known of yet: blocks of push, pull, pull, push, each half as
/// long again as the last and in a new direction. A block leaves even a free mass at rest where it was.
template <Real Scalar, int Inputs = Dynamic>
class Opening {
 public:
  using Input = Vector<Scalar, Inputs>;

  explicit Opening(Index inputs) : direction_(Input::Zero(inputs)) {}

  void restart() { quarter_ = played_ = 0; }

  /// Sets a vector of length 1, or a shorter one in the first blocks if they are to be `rising`.
  void choose(Random& random, bool rising, Input& excitation) {
    if (played_ == 4 * quarter_) {
      quarter_ = std::min(quarter_ + 1 + quarter_ / 2, longest_quarter);
      played_ = 0;
      random.fill_direction(direction_);
    }
    const Index part = played_++ / quarter_;
    const Scalar size =
        rising ? std::min<Scalar>(first_size * static_cast<Scalar>(quarter_ * quarter_), 1) : 1;
    excitation = (part == 0 || part == 3 ? size : -size) * direction_;
  }

  void serialise(Archive auto& archive) {
    archive.sized(direction_, quarter_, played_);
    archive.require(quarter_ >= 0 && quarter_ <= longest_quarter && played_ >= 0 && played_ <= 4 * quarter_);
  }

 private:
  static constexpr Index longest_quarter = 1000;  // choices
  static constexpr Scalar first_size = Scalar(0.1);

  Input direction_;
  Index quarter_ = 0, played_ = 0;
};

}  // namespace probedyn
