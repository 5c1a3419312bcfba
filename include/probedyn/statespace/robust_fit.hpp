#pragma once

#include <algorithm>

#include "probedyn/learn/screening.hpp"
#include "probedyn/statespace/fit.hpp"

namespace probedyn {
namespace detail {

/// `stretch` counts the samples of the source.
inline void leave_out(Dataset& data, const BadStretch& stretch) {
  const Index begin = data.column_of(stretch.begin), end = data.column_of(stretch.end);
  if (begin < end) data.leave_out(begin, end, stretch.channel < data.y.rows());
}

}  // namespace detail

/// The samples of a source that are sound, in memory.
template <SampleSource Source>
Result<Dataset> load_dataset(const Source& source, const Screening& screening) {
  Result<Dataset> data = load_dataset(Screened(source, screening, true));
  if (!data) return data;
  for (const BadStretch& stretch : screening.stretches) detail::leave_out(*data, stretch);
  data->standardise();
  return data;
}

/// As fit_state_space, but samples that the model cannot explain are taken out of `data`, added to
/// `screening`, and the model is fitted again.
PROBEDYN_HEAVY Result<StateSpaceFit> fit_without_outliers(Dataset& data, Screening& screening,
                                                          const StateSpaceOptions& options = {});

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/statespace/detail/misses.hpp"
#endif
