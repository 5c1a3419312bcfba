#pragma once

#include <functional>
#include <set>

#include "probedyn/control/design_controller.hpp"
#include "probedyn/control/identification.hpp"
#include "probedyn/statespace/robust_fit.hpp"

namespace probedyn {

namespace detail {

/// Finds some samples in their files.
using Locator = std::function<SamplePlaces(const std::set<Index>& samples)>;

PROBEDYN_HEAVY Result<Identification> identify_samples(const AnySource& source,
                                                       const IdentifyOptions& options, const Locator& locate);

}  // namespace detail

/// From samples to a checked controller, or to a refusal that says what to do next. A refusal is a verdict,
/// and no failure: the call fails only for bad options or a source that cannot be read. Memory does not grow
/// with the number of samples.
template <SampleSource Source>
Result<Identification> identify(const Source& source, const IdentifyOptions& options = {}) {
  const Outcome valid = first_failure(
      {check(options, source.states(), source.inputs()),
       check(StateSpaceOptions{options.order, options.delays}, source.states(), source.inputs())});
  if (!valid) return valid;
  return detail::identify_samples(AnySource(source), options,
                                  [&]([[maybe_unused]] const std::set<Index>& rows) {
                                    if constexpr (requires { source.locate(rows); })
                                      return SamplePlaces(source.locate(rows));
                                    return SamplePlaces();
                                  });
}

}  // namespace probedyn

#ifdef PROBEDYN_DEFINITIONS
#include "probedyn/control/detail/identify_stages.hpp"
#endif
