#pragma once

#include "probedyn/core/precompiled.hpp"

#ifdef PROBEDYN_COMPILED
#include "probedyn/models/any_model.hpp"
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a template's name

/// For the models that probedyn::compiled holds: AnyModel, and networks and mechanisms in double.
#define PROBEDYN_PRECOMPILE_FOR_MODELS(Class)            \
  PROBEDYN_PRECOMPILE_CLASS(Class<AnyModel>);            \
  PROBEDYN_PRECOMPILE_CLASS(Class<NeuralModel<double>>); \
  PROBEDYN_PRECOMPILE_CLASS(Class<MechanismModel<double>>)

// NOLINTEND(bugprone-macro-parentheses)
