#pragma once

#include <cmath>
#include <concepts>
#include <string>
#include <vector>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/result.hpp"
#include "probedyn/models/scales.hpp"

namespace probedyn {

/// The limit on the size of a Jacobian: parameters times outputs.
inline constexpr Index max_jacobian_size = 2'000'000;

/// The belief about the parameters before any data: independent, and centred where learning starts.
template <Real Scalar>
struct Prior {
  Vector<Scalar> start{};
  Vector<Scalar> deviation{};

  /// Optional, one label from 0 for each parameter. Without labels the prior is Gaussian. With them it has
  /// heavy tails, and refits rescale each group's deviations to suit the data.
  std::vector<int> group{};
  Scalar freedom = Scalar(0.5);  ///< of those tails, a Student-t law. The less, the sparser the fit
  /// Optional: how far each parameter may move at once. A long step can cross a pole of a user's function.
  Vector<Scalar> stride{};

  Outcome check() const {
    const Index size = start.size();
    if (size < 1 || deviation.size() != size || (stride.size() != 0 && stride.size() != size) ||
        (!group.empty() && std::ssize(group) != size)) {
      return {Status::wrong_size, "the prior needs a start and a deviation for each parameter"};
    }
    bool sound = freedom > 0;
    for (Index i = 0; i < size; ++i) {
      sound = sound && std::isfinite(start(i)) && std::isfinite(deviation(i)) && deviation(i) > 0 &&
              (group.empty() || (group[i] >= 0 && group[i] < size));
    }
    if (sound) return {};
    return {Status::invalid_option,
            "the prior needs a finite start, positive deviations and groups counted from 0"};
  }
};

/// The part of a Regressor that a learner calls.
template <class R>
concept Regression = Real<typename R::Scalar> &&
                     requires(const R& regressor, const typename R::Scalar* in, typename R::Scalar* out) {
                       regressor.evaluate(in, in, out);
                       regressor.differentiate(in, in, out, out, Index{});
                     };

/// A function y = g(z; theta) with its derivatives: the learned part of a Model. It holds no parameters.
/// Vectors are passed as pointers, and matrices are column-major with one column an output.
///
///     check()                                   why it cannot be used, if so
///     inputs(), outputs()                       the sizes of z and y
///     prior()                                   its start has the size q of theta
///     evaluate(theta, z, y)
///     differentiate(theta, z, y, J, stride)     also J[k * stride + i] = dy_k / dtheta_i
///     slope(theta, z, D)                        D[k * inputs() + i] = dy_k / dz_i
///                                               and, if it takes a last argument y, sets that too
///     linear                                    whether y is linear in theta, which holds an equal run
///                                               of parameters for each output in turn
///
/// It may also have one of two members, by which learners fit it to the sizes that they measure:
///
///     rescale(theta, gain, shift, output_gain)  keeps the function, when the old z is gain * z + shift
///                                               and the new y is output_gain * y
///     suit(scales, theta)                       sets its prior from them; prior() then returns a reference
template <class R>
concept Regressor = Regression<R> && std::copyable<R> &&
                    requires(const R& regressor, const typename R::Scalar* in, typename R::Scalar* out) {
                      { R::linear } -> std::convertible_to<bool>;
                      { regressor.check() } -> std::convertible_to<Outcome>;
                      { regressor.inputs() } -> std::convertible_to<Index>;
                      { regressor.outputs() } -> std::convertible_to<Index>;
                      { regressor.prior() } -> std::convertible_to<Prior<typename R::Scalar>>;
                      regressor.slope(in, in, out);
                    };

/// One whose prior follows the scales.
template <class R>
concept SuitedRegressor =
    Regressor<R> && requires(R& regressor, const Scales<typename R::Scalar>& scales,
                             typename R::Scalar* theta) { regressor.suit(scales, theta, true); };

/// One whose gradient may split as dy_k / dtheta_i = shared_i F_ik, where F does not depend on z, as a
/// network's with one hidden layer does. A refit then pays for one output and gets them all.
///
///     separable()                          whether it does
///     shared_gradient(theta, z, shared)
///     output_factors(theta, F, stride)     laid out as J is
template <class R>
concept SeparableRegressor =
    Regression<R> && requires(const R& regressor, const typename R::Scalar* in, typename R::Scalar* out) {
      { regressor.separable() } -> std::same_as<bool>;
      regressor.shared_gradient(in, in, out);
      regressor.output_factors(in, out, Index{});
    };

}  // namespace probedyn
