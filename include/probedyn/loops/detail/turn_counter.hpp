#pragma once

#include <cmath>
#include <vector>

#include "probedyn/core/coordinates.hpp"

namespace probedyn::detail {

/// Makes angles whose sensors wrap count whole turns.
class TurnCounter {
 public:
  struct Angle {
    Index reading = 0;
    double home = 0;  ///< the first reading goes into the turn nearest to this; NaN leaves it as it is
    double last = home;

    void serialise(Archive auto& archive) { archive(home, last); }
  };

  std::vector<Angle> angles;

  template <Dense Y>
  void count(Y& y) const {
    for (const Angle& angle : angles)
      y(angle.reading) = unwrapped(y(angle.reading), static_cast<typename Y::Scalar>(angle.last));
  }

  /// Later readings follow from this one, where it was `believed`, that is, not NaN.
  template <Dense Y>
  void follow(const Y& y, const Y& believed) {
    for (Angle& angle : angles)
      angle.last = std::isnan(believed(angle.reading)) ? angle.last : y(angle.reading);
  }

  void restart() {
    for (Angle& angle : angles) angle.last = angle.home;
  }

  void serialise(Archive auto& archive) { archive.sized(angles); }
};

}  // namespace probedyn::detail
