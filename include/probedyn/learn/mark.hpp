#pragma once

namespace probedyn {

/// What the caller knows about a sample. Only a `clean` one is learned from.
enum class Mark {
  clean,
  reset,      ///< the plant was put into the next state; plans start afresh
  dropped,    ///< a sample is missing between the two states
  saturated,  ///< a state or its sensor hit a stop
};

}  // namespace probedyn
