#pragma once

namespace probedyn {

struct SupervisorOptions {
  bool enabled = true;  ///< without it nothing is stopped, and every sample is learned from
  double patience = 1;  ///< a factor on the waits for an answer and for a stalled plant, from 0.1 to 1000
};

}  // namespace probedyn
