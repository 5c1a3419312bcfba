#pragma once

#include <algorithm>
#include <concepts>
#include <functional>
#include <utility>
#include <vector>

#include "probedyn/models/model.hpp"
#include "probedyn/numerics/dual.hpp"

namespace probedyn {

template <int States = Dynamic, int Inputs = Dynamic>
struct FunctionOptions {
  Index states = States;  ///< needed with dynamic sizes only
  Index inputs = Inputs;
  std::vector<Index> angles{};         ///< states whose differences are wrapped to [-pi, pi]
  std::vector<double> start{};         ///< the first guess of theta, which also sets its size
  std::vector<double> deviation{};     ///< how wrong each guess may be; 10 max(1, |guess|) if empty
  std::vector<double> output_scale{};  ///< the typical size of each row of f; ones if empty
  Integration integration = Integration::runge_kutta;
};

/// A user's `function(x, u, theta, f)`, which fills f and is written for any scalar type: a generic lambda
/// will do.
template <class F, class Scalar, int States, int Inputs>
concept DriftFunction =
    std::copy_constructible<F> &&
    std::invocable<const F&, const Vector<Dual<Scalar, 0>, States>&, const Vector<Dual<Scalar, 0>, Inputs>&,
                   const Vector<Dual<Scalar, 0>>&, Vector<Dual<Scalar, 0>, States>&>;

/// That function as a regressor of z = (x, u), differentiated in forward mode, eight directions at a time.
template <Real S, int States, int Inputs>
class Autodiff {
 public:
  using Scalar = S;
  static constexpr bool linear = false;

  template <DriftFunction<S, States, Inputs> F>
  Autodiff(const F& function, FunctionOptions<States, Inputs> options)
      : options_(std::move(options)), plain_(function, options_), dual_(function, options_) {}

  Outcome check() const { return {}; }
  Index inputs() const { return options_.states + options_.inputs; }
  Index outputs() const { return options_.states; }

  Prior<Scalar> prior() const {
    const auto vector = [](const std::vector<double>& list) -> Vector<Scalar> {
      return Eigen::VectorXd::Map(list.data(), std::ssize(list)).cast<Scalar>();
    };
    Prior<Scalar> prior{vector(options_.start), vector(options_.deviation)};
    if (options_.deviation.empty()) prior.deviation = 10 * prior.start.cwiseAbs().cwiseMax(1);
    if (prior.deviation.size() == prior.start.size())
      prior.stride = stride_share * prior.start.cwiseAbs().cwiseMax(prior.deviation / 10);
    return prior;
  }

  void evaluate(const Scalar* theta, const Scalar* z, Scalar* y) const {
    plain_.load(theta, z);
    plain_.run();
    for (Index k = 0; k < outputs(); ++k) y[k] = plain_.f(k).value / scale(k);
  }

  void differentiate(const Scalar* theta, const Scalar* z, Scalar* y, Scalar* J, Index stride) const {
    dual_.load(theta, z);
    derivatives(dual_.theta.size(), [&](Index i) -> auto& { return dual_.theta(i); }, J, stride);
    for (Index k = 0; k < outputs(); ++k) y[k] = dual_.f(k).value / scale(k);
  }

  void slope(const Scalar* theta, const Scalar* z, Scalar* D) const {
    dual_.load(theta, z);
    const Index n = options_.states;
    derivatives(inputs(), [&](Index i) -> auto& { return i < n ? dual_.x(i) : dual_.u(i - n); }, D, inputs());
  }

 private:
  static constexpr Index directions = 8;
  static constexpr Scalar stride_share = Scalar(0.2);  // of a parameter's size

  template <class T>
  struct Call {
    Vector<T, States> x, f;
    Vector<T, Inputs> u;
    Vector<T> theta;
    std::function<void(const Vector<T, States>&, const Vector<T, Inputs>&, const Vector<T>&,
                       Vector<T, States>&)>
        function;

    template <class F>
    Call(const F& user_function, const FunctionOptions<States, Inputs>& options) : function(user_function) {
      x.setZero(States == Dynamic ? std::clamp<Index>(options.states, 0, max_states) : States);
      f = x;
      u.setZero(Inputs == Dynamic ? std::clamp<Index>(options.inputs, 0, max_inputs) : Inputs);
      theta.setZero(std::ssize(options.start));
    }

    void load(const Scalar* parameters, const Scalar* z) {
      for (T& entry : theta) entry = T(*parameters++);
      for (T& entry : x) entry = T(*z++);
      for (T& entry : u) entry = T(*z++);
    }

    void run() {
      f.setZero();
      function(x, u, theta, f);
    }
  };

  Scalar scale(Index k) const {
    return options_.output_scale.empty() ? 1 : static_cast<Scalar>(options_.output_scale[k]);
  }

  /// out[k * stride + i] = d y_k / d variable(i), for `size` variables
  template <std::invocable<Index> Variable>
  void derivatives(Index size, Variable variable, Scalar* out, Index stride) const {
    for (Index first = 0; first < size; first += directions) {
      const Index count = std::min(directions, size - first);
      for (Index i = 0; i < count; ++i) variable(first + i).slope[i] = 1;
      dual_.run();
      for (Index i = 0; i < count; ++i) {
        variable(first + i).slope[i] = 0;
        for (Index k = 0; k < outputs(); ++k) out[k * stride + first + i] = dual_.f(k).slope[i] / scale(k);
      }
    }
  }

  FunctionOptions<States, Inputs> options_;
  mutable Call<Dual<Scalar, 0>> plain_;
  mutable Call<Dual<Scalar, directions>> dual_;
};

/// A model whose whole drift is the user's differential equation. Call sin, exp and the like without std::
/// inside it.
template <Real Scalar, int States = Dynamic, int Inputs = Dynamic, DriftFunction<Scalar, States, Inputs> F>
Model<Autodiff<Scalar, States, Inputs>, States, Inputs> function_model(
    const F& function, const FunctionOptions<States, Inputs>& options) {
  return {{.states = options.states,
           .inputs = options.inputs,
           .angles = options.angles,
           .output_scale = options.output_scale,
           .raw_angles = true,
           .integration = options.integration},
          {function, options}};
}

}  // namespace probedyn
