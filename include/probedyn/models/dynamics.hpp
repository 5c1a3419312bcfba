#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <vector>

#include "probedyn/core/coordinates.hpp"
#include "probedyn/core/result.hpp"
#include "probedyn/models/regressor.hpp"

namespace probedyn {

/// What a drift f(x, u) means from one sample to the next, with the input held between them.
enum class Integration {
  euler,        ///< x' = x + dt f(x, u)
  runge_kutta,  ///< dx/dt = f(x, u), solved by the classical fourth-order method
};

/// Something that can be simulated.
///
///     Scalar, State, Input       float or double, and Eigen vectors of it
///     states(), inputs()         the sizes; fixed_states and fixed_inputs are the same, or Dynamic
///     coordinates()              which states are angles
///     integration()              what the drift means
///     drift(x, u, f)             sets f, which has its size, to f(x, u)
template <class D>
concept Drift = Real<typename D::Scalar> && requires(const D& model, const typename D::State& x,
                                                     const typename D::Input& u, typename D::State& f) {
  { model.states() } -> std::convertible_to<Index>;
  { model.inputs() } -> std::convertible_to<Index>;
  { model.coordinates() } -> std::convertible_to<const Coordinates&>;
  { model.integration() } -> std::same_as<Integration>;
  model.drift(x, u, f);
};

/// A Drift that can be planned on.
///
///     check()                    why it cannot be used, if so
///     linearise(x, u, A, B)      sets A and B, which have their sizes, to df/dx and df/du
template <class D>
concept Dynamics = Drift<D> && std::copyable<D> &&
                   requires(const D& model, const typename D::State& x, const typename D::Input& u,
                            Matrix<typename D::Scalar, D::fixed_states, D::fixed_states>& A,
                            Matrix<typename D::Scalar, D::fixed_states, D::fixed_inputs>& B) {
                     { model.check() } -> std::convertible_to<Outcome>;
                     model.linearise(x, u, A, B);
                   };

/// Dynamics with parameters theta to learn. With the members above, these are all that any learner, designer
/// or loop needs; saving one also takes `serialise` (core/archive.hpp). Only prior() and check() may
/// allocate.
///
///     parameters()                 theta, to read and to write
///     prior()                      the belief about it before any data. Learners centre it on parameters()
///     outputs(), learned_rows()    the rows of f that depend on it
///     output_scale()               the typical size of each, which is its unit
///     jacobian(x, u, J, first)     fills a column of J for each, from `first`: its gradient in theta, over
///                                  its unit
///     rates()                      the pairs {position, speed} where the first's row of f is the second
///     adopt(other)                 takes what a copy of this model has learned
template <class M>
concept DynamicsModel =
    Dynamics<M> && std::same_as<typename M::State, Vector<typename M::Scalar, M::fixed_states>> &&
    std::same_as<typename M::Input, Vector<typename M::Scalar, M::fixed_inputs>> &&
    requires(M& changed, const M& model, const typename M::State& x, const typename M::Input& u,
             Matrix<typename M::Scalar>& J) {
      { model.coordinates() } -> std::same_as<const Coordinates&>;
      { model.parameters() } -> std::same_as<const Vector<typename M::Scalar>&>;
      { changed.parameters() } -> std::same_as<Vector<typename M::Scalar>&>;
      { model.prior() } -> std::convertible_to<Prior<typename M::Scalar>>;
      { model.outputs() } -> std::convertible_to<Index>;
      { model.learned_rows() } -> std::same_as<const std::vector<Index>&>;
      { model.output_scale() } -> std::same_as<const Vector<typename M::Scalar>&>;
      model.jacobian(x, u, J, Index{});
      { model.rates() } -> std::same_as<const std::vector<std::array<Index, 2>>&>;
      changed.adopt(model);
    };

/// A DynamicsModel in double, which a Kalman filter's covariance needs.
template <class M>
concept FilteredModel = DynamicsModel<M> && std::same_as<typename M::Scalar, double>;

/// The model's own check(), and whether its members agree with each other.
template <DynamicsModel M>
Outcome check_model(const M& model) {
  if (Outcome outcome = model.check(); !outcome) return outcome;
  const auto is_state = [&](Index i) { return i >= 0 && i < model.states(); };
  const auto are_states = [&](const auto& list) { return std::all_of(list.begin(), list.end(), is_state); };
  if (!are_states(model.learned_rows()) || !are_states(model.coordinates().angles()) ||
      !std::all_of(model.rates().begin(), model.rates().end(), are_states)) {
    return {Status::wrong_size, "the model's learned rows, angles and rates must be among its states"};
  }
  const Index outputs = model.outputs();
  if (outputs < 1 || std::ssize(model.learned_rows()) != outputs || model.output_scale().size() != outputs ||
      !(model.output_scale().array() > 0).all()) {
    return {Status::wrong_size, "the model needs a learned row and a positive scale for each output"};
  }
  Prior<typename M::Scalar> prior = model.prior();
  prior.start.setZero(model.parameters().size());
  return prior.check();
}

}  // namespace probedyn
