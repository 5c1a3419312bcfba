#pragma once

#include <array>
#include <concepts>
#include <vector>

#include "probedyn/core/coordinates.hpp"
#include "probedyn/core/result.hpp"

namespace probedyn {

/// What a drift f(x, u) means from one sample to the next, with the input held between them.
enum class Integration {
  euler,        ///< x' = x + dt f(x, u)
  runge_kutta,  ///< dx/dt = f(x, u), solved by the classical fourth-order method
};

/// Something that can be simulated.
///
///     states(), inputs()         the sizes; fixed_states and fixed_inputs are the same, or Dynamic
///     coordinates()              which states are angles
///     integration()              what the drift means
///     drift(x, u, f)             f(x, u)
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
///     linearise(x, u, A, B)      df/dx and df/du
template <class D>
concept Dynamics = Drift<D> && std::copyable<D> &&
                   requires(const D& model, const typename D::State& x, const typename D::Input& u,
                            Matrix<typename D::Scalar, D::fixed_states, D::fixed_states>& A,
                            Matrix<typename D::Scalar, D::fixed_states, D::fixed_inputs>& B) {
                     { model.check() } -> std::convertible_to<Outcome>;
                     model.linearise(x, u, A, B);
                   };

/// Dynamics with parameters theta to learn. Model is the library's.
///
///     parameters()                 theta
///     outputs(), learned_rows()    the rows of f that depend on it
///     output_scale()               the unit of each
///     jacobian(x, u, J, first)     fills a column of J for each: its gradient in theta, over its unit
template <class M>
concept DynamicsModel = Dynamics<M> && requires(const M& model, const typename M::State& x,
                                                const typename M::Input& u, Matrix<typename M::Scalar>& J) {
  { model.parameters() } -> std::convertible_to<const Vector<typename M::Scalar>&>;
  { model.outputs() } -> std::convertible_to<Index>;
  { model.learned_rows() } -> std::convertible_to<const std::vector<Index>&>;
  { model.output_scale() } -> std::convertible_to<const Vector<typename M::Scalar>&>;
  model.jacobian(x, u, J, Index{});
};

}  // namespace probedyn
