#pragma once

#include <optional>
#include <string>
#include <vector>

#include "probedyn/control/certify.hpp"
#include "probedyn/learn/screening.hpp"
#include "probedyn/statespace/friction.hpp"
#include "probedyn/statespace/uncertainty.hpp"

namespace probedyn {

/// What identify() makes of a log.
struct Identification : Certification {
  Screening screening;
  std::optional<StateSpaceFit> state_space;     ///< unless the data are too few
  std::optional<PlausiblePlants> plants;        ///< likewise, but not for an output-error model
  std::optional<CheckedController> controller;  ///< exactly if certified or validated
  std::vector<std::string> caveats;             ///< what the user should know beside the verdict
  std::size_t data_caveats = 0;  ///< how many of the first of those are about the data, whatever the model
  std::optional<Friction> friction{};  ///< if the data show dry friction or a dead zone
  bool without_friction = false;       ///< the models are of its effective input
};

}  // namespace probedyn
