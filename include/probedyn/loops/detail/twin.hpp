#pragma once

#include <algorithm>
#include <utility>

#include "probedyn/control/output_feedback.hpp"
#include "probedyn/core/delay_line.hpp"
#include "probedyn/core/input_limits.hpp"
#include "probedyn/core/random.hpp"
#include "probedyn/statespace/model.hpp"

namespace probedyn::detail {

/// A model in closed loop with its own copy of a controller: what the real loop should do. Only the
/// constructor allocates.
class Twin {
 public:
  OutputFeedback controller{{}};

  Twin() = default;
  Twin(StateSpaceModel model, const FeedbackLaw& law)
      : controller(law),
        model_(std::move(model)),
        noise_root_(ridged_factor(model_.noise)),
        past_(model_.inputs(), std::max<Index>(std::ranges::max(model_.delays), 0)),
        x_(Eigen::VectorXd::Zero(model_.order())),
        next_(x_),
        error_(Eigen::VectorXd::Zero(model_.outputs())),
        y_(error_),
        u_(law.point.u),
        previous_(u_) {
    past_.fill(model_.input_offset);
  }

  const StateSpaceModel& model() const { return model_; }
  const Eigen::VectorXd& y() const { return y_; }
  const Eigen::VectorXd& u() const { return u_; }

  const Eigen::VectorXd& error() const { return error_; }  ///< of the latest prediction

  /// Keeps step with the real loop, as the model's predictor.
  void follow(const Eigen::VectorXd& y, const Eigen::VectorXd& u) {
    read();
    error_ = y - y_;
    y_ = y;
    static_cast<void>(controller.step(y));
    u_ = u;
    advance();
  }

  /// One sample on its own, with the model's noise if there is a generator.
  void step(const Eigen::VectorXd& dither, const InputSet<double>& inputs, Random* noise) {
    error_.setZero();
    for (Index i = 0; noise != nullptr && i < error_.size(); ++i)
      error_ += noise->normal() * noise_root_.col(i);
    read();
    y_ += error_;
    static_cast<void>(controller.step(y_));
    previous_ = u_;
    inputs.project(previous_);
    u_ = controller.input() + dither;
    inputs.project(previous_, u_);
    advance();
  }

  void serialise(Archive auto& archive) {
    StateSpaceModel model = model_;
    FeedbackLaw law = controller.law();
    archive(model.A, model.B, model.C, model.K, model.noise, model.drift, model.input_offset,
            model.output_offset, model.delays, law);
    if constexpr (std::remove_reference_t<decltype(archive)>::loading) {
      if (!fit_together(model, law)) return archive.require(false);
      *this = Twin(std::move(model), law);
    }
    archive.sized(controller, past_, x_, y_, u_);
  }

 private:
  static bool fit_together(const StateSpaceModel& model, const FeedbackLaw& law) {
    constexpr Index longest_delay = 100'000;
    const Index n = model.order(), p = law.outputs(), m = law.inputs();
    return check(law) && law.commanded == m && std::ssize(model.delays) == m &&
           std::ranges::max(model.delays) <= longest_delay &&
           first_failure({check_matrix("", model.A, n, n), check_matrix("", model.B, n, m),
                          check_matrix("", model.C, p, n), check_matrix("", model.K, n, p),
                          check_matrix("", model.noise, p, p), check_matrix("", model.drift, n, 1),
                          check_matrix("", model.input_offset, m, 1),
                          check_matrix("", model.output_offset, p, 1)});
  }

  void read() {
    y_ = model_.output_offset;
    for (Index k = 0; k < x_.size(); ++k) y_ += x_(k) * model_.C.col(k);
  }

  void advance() {
    static_cast<void>(controller.report_applied(u_));
    past_.push(u_);
    next_ = model_.drift;
    for (Index k = 0; k < x_.size(); ++k) next_ += x_(k) * model_.A.col(k);
    for (Index i = 0; i < error_.size(); ++i) next_ += error_(i) * model_.K.col(i);
    for (Index j = 0; j < u_.size(); ++j)
      next_ += (past_[model_.loop_delay(j)](j) - model_.input_offset(j)) * model_.B.col(j);
    x_.swap(next_);
  }

  StateSpaceModel model_;
  Eigen::MatrixXd noise_root_;
  DelayLine past_;  // the inputs
  Eigen::VectorXd x_, next_, error_, y_, u_, previous_;
};

}  // namespace probedyn::detail
