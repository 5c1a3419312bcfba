#pragma once

#include <algorithm>
#include <concepts>
#include <functional>
#include <utility>
#include <vector>

#include "probedyn/models/model.hpp"

// Eigen 3.4 needs its core before this module.
#include <unsupported/Eigen/AutoDiff>

namespace probedyn {

template <int States = Dynamic, int Inputs = Dynamic>
struct FunctionOptions {
  Index states = States;  ///< needed with dynamic sizes only
  Index inputs = Inputs;
  std::vector<Index> angles{};         ///< states whose differences are wrapped to [-pi, pi]
  std::vector<double> start{};         ///< the first guess of theta, which also sets its size
  std::vector<double> deviation{};     ///< how wrong each guess may be; 10 max(1, |guess|) if empty
  std::vector<double> output_scale{};  ///< the typical size of each row of f; ones if empty
};

/// A user's `function(x, u, theta, f)`, which fills f and is written for any scalar type: a generic lambda
/// will do.
template <class F, class Scalar, int States, int Inputs>
concept DriftFunction = std::copy_constructible<F> &&
                        std::invocable<const F&, const Vector<Scalar, States>&, const Vector<Scalar, Inputs>&,
                                       const Vector<Scalar>&, Vector<Scalar, States>&>;

/// That function as a regressor of z = (x, u), differentiated in forward mode, four directions at a time.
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
    return prior;
  }

  void evaluate(const Scalar* theta, const Scalar* z, Scalar* y) const {
    plain_.load(theta, z);
    plain_.run();
    for (Index k = 0; k < outputs(); ++k) y[k] = plain_.f(k) / scale(k);
  }

  void differentiate(const Scalar* theta, const Scalar* z, Scalar* y, Scalar* J, Index stride) const {
    dual_.load(theta, z);
    derivatives(dual_.theta, J, stride);
    for (Index k = 0; k < outputs(); ++k) y[k] = dual_.f(k).value() / scale(k);
  }

  void slope(const Scalar* theta, const Scalar* z, Scalar* D) const {
    dual_.load(theta, z);
    derivatives(dual_.x, D, inputs());
    derivatives(dual_.u, D + options_.states, inputs());
  }

 private:
  static constexpr Index directions = 4;
  using Dual = Eigen::AutoDiffScalar<Vector<Scalar, directions>>;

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

  /// out[k * stride + i] = d y_k / d variables(i)
  template <Dense V>
  void derivatives(V& variables, Scalar* out, Index stride) const {
    for (Index first = 0; first < variables.size(); first += directions) {
      const Index count = std::min(directions, variables.size() - first);
      for (Index i = 0; i < count; ++i) variables(first + i).derivatives()(i) = 1;
      dual_.run();
      for (Index i = 0; i < count; ++i) {
        variables(first + i).derivatives()(i) = 0;
        for (Index k = 0; k < outputs(); ++k)
          out[k * stride + first + i] = dual_.f(k).derivatives()(i) / scale(k);
      }
    }
  }

  FunctionOptions<States, Inputs> options_;
  mutable Call<Scalar> plain_;
  mutable Call<Dual> dual_;
};

/// A model whose whole drift is the user's function. Call sin, exp and the like without std:: inside it.
template <Real Scalar, int States = Dynamic, int Inputs = Dynamic, DriftFunction<Scalar, States, Inputs> F>
Model<Autodiff<Scalar, States, Inputs>, States, Inputs> function_model(
    const F& function, const FunctionOptions<States, Inputs>& options) {
  return {{.states = options.states,
           .inputs = options.inputs,
           .angles = options.angles,
           .features = [](const auto& x, const auto& u, auto& z) { z << x, u; },
           .feature_count = options.states + options.inputs,
           .output_scale = options.output_scale},
          {function, options}};
}

}  // namespace probedyn
