#pragma once

#include <vector>

#include "probedyn/control/output_feedback.hpp"
#include "probedyn/statespace/model.hpp"

// A true plant, and its loop with a controller.

namespace testing {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using probedyn::Index;
using probedyn::detail::identity;
using probedyn::detail::times;

/// x⁺ = A x + B u(t − delay), y = C x.
struct LinearPlant {
  MatrixXd A, B, C;
  Index delay = 0;

  probedyn::StateSpaceModel model() const {
    const Index p = C.rows();
    return {A,
            B,
            C,
            MatrixXd::Zero(A.rows(), p),
            identity(p),
            VectorXd::Zero(A.rows()),
            VectorXd::Zero(B.cols()),
            VectorXd::Zero(p),
            std::vector<Index>(B.cols(), delay)};
  }
};

/// The loop of a plant and a law as one matrix, with the plant's inputs multiplied by `gain`.
inline MatrixXd loop_matrix(const probedyn::StateSpaceModel& plant, const probedyn::FeedbackLaw& law,
                            double gain = 1) {
  const probedyn::StandardForm form = probedyn::standard_form(plant);
  const Index n = form.A.rows();
  const MatrixXd all = identity(n + law.order() + law.pending());
  MatrixXd known = all.bottomRows(law.order() + law.pending());
  known.topRows(law.order()) =
      times(law.A, known.topRows(law.order())) + times(times(law.L, form.C), all.topRows(n));
  MatrixXd u = MatrixXd::Zero(law.inputs(), all.cols());
  u.topRows(law.commanded) = times(law.gain.leftCols(known.rows()), known);
  MatrixXd loop = all;
  loop.topRows(n) = times(form.A, all.topRows(n)) + gain * times(form.B, u);
  loop.middleRows(n, law.order()) = known.topRows(law.order());
  for (Index j = 0, first = n + law.order(); j < law.inputs(); first += law.delays[j++]) {
    const Index delay = law.delays[j];
    loop.middleRows(n, law.order()) +=
        times(law.B.col(j), delay > 0 ? all.row(first + delay - 1) : MatrixXd(u.row(j)).row(0).eval());
    for (Index k = 0; k < delay; ++k)
      loop.row(first + k) = k == 0 ? u.row(j).eval() : all.row(first + k - 1).eval();
  }
  return loop;
}

/// A pole at 1 that the controller neither moves nor needs, such as that of an unused bias, is no
/// instability.
inline bool stabilises(const probedyn::FeedbackLaw& law, const probedyn::StateSpaceModel& plant,
                       double gain = 1) {
  return probedyn::spectral_radius(loop_matrix(plant, law, gain)) < 1 + 1e-9;
}

}  // namespace testing
